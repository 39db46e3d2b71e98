"""Real browsers go through the pages. In Chromium, any error in the console fails the test."""

import csv
import io
import os
import random
import re
import shutil
from datetime import date
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import news_sample
import pytest
from playwright.sync_api import expect, sync_playwright
from serving import ENDLESS, TOKEN, serving
from support import python

import coocdb
from coocdb.web.fields import decoded

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER = os.environ.get("GECKODRIVER") or shutil.which("geckodriver")
ARABIC = "OPEC ارتفعت أسعار النفط اليوم في الأسواق"
MARKUP = "<img src=x onerror=console.error(1)> barrels"
LINKS = {"heads": [3, 3, 0, 3], "relations": ["aux", "aux:pass", "root", "obj"]}
DOCUMENTS = [
    *(
        item
        | {
            "tags": ["red", "green", "blue"][n % 2 : n % 4],
            "note": ["", " ", "two\nlines", "plain"][n % 4],
            "rating": round(1 + n % 41 / 10, 1),
            "day": date(2024, 1 + n % 7, 1 + n % 28),
        }
        for n, item in enumerate(news_sample.ITEMS)
    ),
    {"id": "arabic", "text": ARABIC},
    {"id": "chinese", "text": "今天石油价格上涨了。"},
    {"id": "markup", "text": MARKUP, "section": "<b>"},
    {"id": "parsed", "tokens": ["oil", "oil", "prices", "energy"], "year": 2015, **LINKS},
]
DROP = """files => {
    for (const [name, text] of files) {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }
}"""


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no browser: install Chromium, or set CHROMIUM to its path")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A store that does not exist yet, and a client of its server."""
    with (
        coocdb.open(tmp_path_factory.mktemp("web") / "news.duckdb") as store,
        serving(store, allow_changes=True, root_path="/in") as client,
    ):
        yield store, client


@pytest.fixture
def page(browser, served):
    problems, address = [], str(served[1].base_url)
    with browser.new_context(base_url=address) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("console", lambda said: said.type == "error" and problems.append(said.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda r: r.url.startswith(f"{address}/in/") or problems.append(r.url))
        page.request.get(f"/in/?token={TOKEN}", max_redirects=0)
        page.problems = problems
        yield page
    assert problems == []


@pytest.fixture
def news(served):
    store, _ = served
    if store.add(DOCUMENTS).added:
        store.add_index("stems", stem="en", replace=True)
    return store


def settled(page):
    expect(page.locator("[data-source]")).to_have_count(0)


def test_files_are_dropped_previewed_added_and_taken_out(page):
    page.goto(f"/in/?token={TOKEN}")
    expect(page.get_by_role("heading", name="No documents yet")).to_be_visible()
    assert TOKEN not in page.url
    page.set_viewport_size({"width": 340, "height": 600})
    bad_rows = "n,answer\n1,fine\n" + "3,fine too\n" * 40 + "2,too,many,cells\n" * 30
    page.evaluate(DROP, [["survey.csv", bad_rows], ["notes.txt", "a note"]])
    page.get_by_label("Text: answer").check()
    page.get_by_label("Leave out rows that cannot be read").locator("visible=true").check()
    expect(page.locator(".first-documents")).to_contain_text("fine too")
    expect(page.get_by_label("Language")).to_contain_text("French")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("h1")).to_have_text("Added 41 documents")
    expect(page.locator("h1")).to_be_in_viewport()
    page.locator("#report li").last.scroll_into_view_if_needed()
    assert page.evaluate("scrollY") > 0
    page.keyboard.press("Escape")
    expect(page.locator("h1")).to_have_text("Add notes.txt")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("h1")).to_have_text("Added 1 document")
    for name, documents in [("survey.csv", "41 documents"), ("notes.txt", "1 document")]:
        page.locator("#report").get_by_role("link", name="Sources").click()
        page.get_by_label(f"Remove {name}").click()
        page.get_by_role("button", name="Remove").click()
        expect(page.locator("h1")).to_have_text(f"Removed {documents}")


def test_from_a_word_to_its_document_by_keyboard_and_back(page, news):
    page.goto("/in/sql")
    page.keyboard.press("/")
    page.keyboard.type("ener")
    expect(page.get_by_role("option", name="energy")).to_be_visible()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("energy")
    page.get_by_label("year from").fill("2010")
    page.keyboard.press("Enter")
    page.wait_for_url("**/word?word=energy&from.year=2010&index=main")

    solar = news.kwic("energy", near="solar", where="year >= 2010")
    count = page.locator(".collocates tr", has_text="solar").locator(".count")
    expect(count).to_have_text(str(len(solar)))
    with page.expect_download() as started:
        page.get_by_label("Download Network as SVG").press("Enter")
    assert started.value.suggested_filename == "Network - energy - window 5 - year from 2010.svg"
    assert ">energy</text>" in Path(started.value.path()).read_text(encoding="utf-8")
    count.press("Enter")
    expect(page.locator(".concordance li")).to_have_count(len(solar))
    page.locator(".concordance a").first.press("Enter")
    expect(page.locator("h1")).to_have_text(solar["id"][0].as_py())
    expect(page.locator("#hit")).to_have_text(solar["word"][0].as_py())
    page.go_back()
    expect(page.get_by_label("Near")).to_have_value("solar")
    page.go_back()
    page.go_back()
    expect(page.get_by_label("year from")).to_have_value("")


def test_sql_is_run_and_its_earlier_query_comes_back(page, news):
    page.goto("/in/sql?query=SELECT 1")
    page.get_by_label("The query").fill("SELECT text FROM documents WHERE id = 'markup'")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".answer td")).to_have_text(MARKUP)
    page.go_back()
    expect(page.get_by_label("The query")).to_have_value("SELECT 1")


def test_a_reader_keeps_their_place_and_can_quote_a_line(page, news):
    page.goto("/in/sql?query=FROM range(603)")
    page.get_by_role("link", name="Show more").scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    page.get_by_role("link", name="Show more").click()
    expect(page.locator(".answer td")).to_have_count(400)
    assert page.evaluate("scrollY") == place > 0 and page.url.endswith("rows.answer=400")
    for near in ["", "solar"]:
        page.goto(f"/in/word/lines?word=energy&near={near}")
        page.locator(".line").first.select_text()
        line = news.kwic("energy", near=near or None, width=12).to_pylist()[0]
        selected = page.evaluate("getSelection().toString()").strip()
        assert selected == line["before"] + line["word"] + line["after"]


def test_pages_fit_a_phone_and_follow_the_direction_of_the_text(page, news):
    page.goto("/in/word/lines?word=النفط")
    before, after = (page.locator(side).bounding_box()["x"] for side in (".before", ".after"))
    assert before > after
    page.set_viewport_size({"width": 340, "height": 700})
    for address in ["word?word=石油", "document?id=markup", "word/trend?word=oil", "sources"]:
        page.goto(f"/in/{address}")
        settled(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 340, address


def test_a_page_announces_changes_a_slow_answer_and_a_restart(page, news):
    page.goto("/in/sql")
    python(f"import coocdb; coocdb.open({str(news.path)!r}).add([{{'id': 'z', 'text': 'late'}}])")
    expect(page.locator("#changed")).to_contain_text("245")
    news.remove("z")
    page.get_by_label("The query").fill(f"SELECT {ENDLESS}")
    # While a page is leaving, it can be watched only from within.
    assert page.evaluate(
        """() => new Promise((resolve) => {
            const slow = document.getElementById("slow");
            const watch = new MutationObserver(() => { stop(); resolve(!slow.hidden); });
            watch.observe(slow, {attributes: true});
            document.querySelector("form.query").requestSubmit();
        })"""
    )
    page.context.clear_cookies()  # a restarted server has another token
    expect(page.locator("#restarted")).to_be_visible()
    expect(page.locator("#offline")).to_be_hidden()
    page.close()
    page.problems[:] = [each for each in page.problems if "401" not in each]


# A random walk


def in_slice(document, given, side):
    """Tell whether a document meets the conditions of an address, without any SQL."""
    results = []
    for name, values in given.items():
        operator, _, field = name.removeprefix(side).partition(".")
        if name.startswith(side) and operator in ("is", "from", "to"):
            results.append(meets(document.get(field), operator, values))
    return all(results) != (f"{side}outside" in given) if results else None


def meets(value, operator, typed):
    if value is None:
        return False
    if operator == "is":
        return not {*map(decoded, typed)}.isdisjoint(value if isinstance(value, list) else [value])
    bound = date.fromisoformat(typed[0]) if isinstance(value, date) else float(typed[0])
    return value >= bound if operator == "from" else value <= bound


def in_group(value, group):
    start, _, step = group.partition("/")
    if not isinstance(value, date | int | float):
        return meets(value, "is", [group])
    if not isinstance(value, date):
        return (
            round(float(start) * 100)
            <= round(value * 100)
            < round((float(start) + float(step)) * 100)
        )
    periods = {"day": value.isoformat(), "week": date.fromisocalendar(*value.isocalendar()[:2], 1)}
    months = {"month": 1, "quarter": 3}.get(step, 12)
    first = date(
        value.year - value.year % 10 * (step == "decade"),
        (value.month - 1) // months * months + 1,
        1,
    )
    return str(periods.get(step, first)) == start


def where(given, side=""):
    """Return a condition that lists the ids of a slice's documents."""

    def is_chosen(document):
        own, first = in_slice(document, given, side), in_slice(document, given, "")
        groups = (in_group(document.get(n[3:]), v[0]) for n, v in given.items() if n[:3] == "in.")
        return (not first if side and own is None else own is not False) and all(groups)

    return f"list_contains({[each['id'] for each in DOCUMENTS if is_chosen(each)]}, id)"


def python_call(store, address):
    """Return what Python answers to the question in a download's address, if it is one of these."""
    given = parse_qs(urlsplit(address).query)
    one = {name: values[0] for name, values in given.items()}
    words = {"where": where(given), "index": one.get("index")}
    pairs = words | {"window": int(one["window"]) if "window" in one else None}
    hide, word, near = None if "all_words" in one else "en", one.get("word"), one.get("near")
    match one["download"].removesuffix(".csv"):
        case "words":
            return store.words(hide=hide, **words)
        case "matches":
            return store.words(word, **words)
        case "sketch":
            return store.sketch(word, hide=hide, **words)
        case "collocates" if one.get("by") not in ("pmi", "npmi", "mi", "lift"):
            least = int(one.get("min_pair_count", 0))
            return store.collocates(
                word, by=one.get("by"), min_pair_count=least, hide=hide, **pairs
            )
        case "lines" if "relation" not in one:
            shape = {"sort": one.get("order"), "sample": int(one.get("sample", 0)) or None}
            return store.kwic(word, near=near, width=12, **shape, **pairs if near else words)
        case "trend" if one.get("over") in ("section", "note", "tags"):
            group_by = "unnest(tags)" if one["over"] == "tags" else one["over"]
            return store.trend(word, near, group_by=group_by, **pairs if near else words)
        case "slice-a":
            keywords = (pairs if word else words) | {"against": where(given, "b."), "hide": hide}
            rows = store.compare(word, **keywords) if word else store.keywords(**keywords)
            return (
                rows.filter([each > 0 for each in rows["log_likelihood"].to_pylist()])
                if len(rows)
                else rows
            )
    return None


def check_controls(page):
    """Each control shows the address's value, and each filter of the address is on the page."""
    given = parse_qs(urlsplit(page.url).query)
    controls = page.evaluate(
        """() => [...document.querySelectorAll(".frame :is(input, select):not([type=hidden])")]
            .map((each) => [each.name, each.type, each.value, each.checked])"""
    )
    defaults = {"index": "main", "by": "logdice", "over": "year", "page": "1"}
    for name, kind, value, is_checked in controls:
        if kind == "checkbox":
            assert is_checked == (value in given.get(name, [])), (page.url, name)
        elif name != "over" or name in given:
            assert value == given.get(name, [defaults.get(name, "")])[0], (page.url, name)
    chips = " ".join(page.locator(".chips").all_text_contents())
    for name in given if page.locator(".side").count() and page.locator(".chips").count() else ():
        assert (
            name.partition(".")[0] not in ("is", "from", "to", "in")
            or name.partition(".")[2] in chips
        )


def check_a_count(page, client, rng):
    counts = page.evaluate(
        """() => [...document.querySelectorAll("a.count, svg a[href*='/lines']")]
            .map((a) => [a.getAttribute("href"), (a.querySelector("title") ?? a).textContent])"""
    )
    for address, text in rng.sample(counts, min(len(counts), 2)):
        said = re.search(r'total">([\d,]+) line', client.get(address).text)
        assert (said[1] if said else "0") == text.rpartition(": ")[2], (page.url, address)
    return bool(counts)


def check_a_download(page, client, store):
    for address in hrefs(page, "a.download[href$='.csv']"):
        if (expected := python_call(store, address)) is not None:
            names = [f.name for f in expected.schema if f.type in ("string", "int64")]
            found = csv.DictReader(io.StringIO(client.get(address).text, newline=""))
            rows = [
                ["" if row[n] is None else str(row[n]) for n in names]
                for row in expected.to_pylist()
            ]
            assert [[row[n] for n in names] for row in found] == rows, address
            return True
    return False


def hrefs(page, selector):
    return page.eval_on_selector_all(
        selector, "all => all.map((each) => each.getAttribute('href'))"
    )


def change_a_control(page, rng):
    typed = {
        "from.year": "2005", "to.year": "2015", "from.rating": "1.2", "to.rating": "4.1",
        "from.day": "2024-02-10", "to.day": "2024-06-01", "window": "2", "near": "prices",
        "min_pair_count": "2", "sample": "5", "word": "oil",
    }  # fmt: skip
    area = rng.choice([".side", ".side", "main form:not([method=post])"])
    names = page.eval_on_selector_all(
        f"{area} :is(select, input:not([type=hidden]))", "all => all.map((each) => each.name)"
    )
    # The oracle knows nothing of the time at which documents were added, nor of their sources.
    if not (names := sorted({n for n in names if not re.search("added_at|source|page", n)})):
        return False
    name = rng.choice(names)
    with page.expect_navigation():
        page.eval_on_selector_all(
            f"{area} [name='{name}']:not([type=hidden])",
            """(all, [draw, text]) => {
                const pick = (list) => list[Math.floor(draw * list.length)];
                const control = pick(all);
                if (control.type === "checkbox") control.checked = !control.checked;
                else if (!control.options) control.value = control.value ? "" : text;
                else control.value = pick([...control].filter((o) => o.text !== "added_at")).value;
                control.form.requestSubmit();
            }""",
            [rng.random(), typed.get(name.removeprefix("b."), "")],
        )
    return True


@pytest.mark.filterwarnings("ignore::coocdb.Notice")
def test_a_random_walk_finds_controls_counts_and_downloads_true(page, served, news):
    rng, client = random.Random(int(os.environ.get("SEED", 0))), served[1]
    starts = [
        "word?word=prices&index=stems",
        "word/trend?word=oil&over=note",
        "compare?is.tags=green",
    ]
    starts += [
        "word/sketch?word=prices",
        "word/trend?word=energy&over=rating",
        "word?word=oil pri*",
    ]
    checked = {"counts": 0, "downloads": 0, "back": 0}
    for start in starts * int(os.environ.get("EXAMPLES_FACTOR", 1)):
        page.goto(f"/in/{start}")
        for step in range(6):
            settled(page)
            check_controls(page)
            checked["counts"] += check_a_count(page, client, rng)
            checked["downloads"] += check_a_download(page, client, news)
            if step and rng.random() < 0.25:
                page.go_back()
                checked["back"] += 1
            elif step < 5 and (rng.random() < 0.4 or not change_a_control(page, rng)):
                kind = rng.choice([".tabs a", ".chips a", "a.count", "tbody th a"])
                links = hrefs(page, kind) or hrefs(page, "a.name")
                page.goto(rng.choice([each for each in links if "similar" not in each]))
    assert min(checked.values()) >= 3, checked


@pytest.mark.skipif(not (FIREFOX and GECKODRIVER), reason="needs Firefox and geckodriver")
def test_the_main_paths_in_firefox(served, news, tmp_path):
    from selenium import webdriver
    from selenium.common import StaleElementReferenceException
    from selenium.webdriver import Keys
    from selenium.webdriver.support.wait import WebDriverWait

    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    with webdriver.Firefox(options, webdriver.FirefoxService(GECKODRIVER)) as firefox:
        firefox.set_window_size(1300, 900)
        wait = WebDriverWait(firefox, 60, 0.05, [StaleElementReferenceException]).until

        def find(selector, text=""):
            found = lambda _: firefox.find_elements("css selector", selector)  # noqa: E731
            return wait(lambda _: next((each for each in found(_) if text in each.text), None))

        firefox.get(f"{served[1].base_url}/in/?token={TOKEN}")
        find(".facts dd", "244")
        find("#search").send_keys("energy", Keys.ENTER)
        find("h1", "energy")
        find("[name='from.year']").send_keys("2010", Keys.ENTER)
        find(".chips", "year from 2010")
        count = find(".collocates .count")
        lines = count.text
        count.click()
        find(".total", f"{lines} lines")
        find(".lines .download").click()
        wait(
            lambda _: [
                f for f in tmp_path.glob("Concordance - energy near*.csv") if f.stat().st_size
            ]
        )
        find(".concordance a").click()
        assert find("#hit").text.lower() == "energy"
        for selector in [".total", ".chips li", ".collocates"]:
            firefox.back()
            find(selector)
        wait(lambda _: find("[name='from.year']").get_property("value") == "")
        find(".network svg")

        firefox.get(f"{served[1].base_url}/in/compare?is.section=farming")
        find(".slice-a", "✓")
        find("nav a", "Sources").click()
        (file := tmp_path / "late.csv").write_text("answer\nlate news\n", encoding="utf-8")
        find(".drop input").send_keys(str(file))
        find("[name=text_field]").click()
        find(".first-documents", "late news")
        find("button.primary").click()
        find("h1", "Added 1 document")
        find("#report a", "Sources").click()
        find("[aria-label='Remove late.csv']").click()
        find("button.danger").click()
        find("h1", "Removed 1 document")
