"""A real Chromium goes through the pages. Any error in its console fails the test."""

import os
import shutil
from pathlib import Path

import news_sample
import pytest
from playwright.sync_api import expect, sync_playwright
from serving import ENDLESS, TOKEN, serving
from support import python

import coocdb

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
OTHER_SCRIPTS = [
    {"id": "arabic", "text": "ارتفعت أسعار النفط اليوم في الأسواق"},
    {"id": "chinese", "text": "今天石油价格上涨了。"},
    {"id": "markup", "text": "<img src=x onerror=console.error(1)> barrels", "section": "<b>"},
]

pytestmark = pytest.mark.skipif(
    not CHROMIUM, reason="there is no browser: install Chromium, or set CHROMIUM to its path"
)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A store that does not exist yet, and the address of its server."""
    with (
        coocdb.open(tmp_path_factory.mktemp("web") / "news.duckdb") as store,
        serving(store, allow_changes=True) as client,
    ):
        yield store, str(client.base_url)


@pytest.fixture
def page(browser, served):
    problems, (_, address) = [], served
    with browser.new_context(base_url=address) as context:
        page = context.new_page()
        page.on("console", lambda said: said.type == "error" and problems.append(said.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: sent.url.startswith(address) or problems.append(sent.url))
        yield page
    assert problems == []


@pytest.fixture
def news(served, page):
    store, _ = served
    store.add([*news_sample.ITEMS, *OTHER_SCRIPTS])
    page.request.get(f"/?token={TOKEN}", max_redirects=0)
    return store


def test_files_are_dropped_into_a_store_that_does_not_exist_yet(page):
    page.goto(f"/?token={TOKEN}")
    expect(page.get_by_role("heading", name="No documents yet")).to_be_visible()
    dropped = page.evaluate_handle(
        """text => {
            const dropped = new DataTransfer();
            dropped.items.add(new File([text], "news.jsonl"));
            return dropped;
        }""",
        news_sample.PATH.read_text(encoding="utf-8"),
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    expect(page.locator("#report")).to_contain_text("added 240, skipped 0")
    expect(page.locator(".facts dd").first).to_have_text("240")
    expect(page.locator("[aria-busy], .failure")).to_have_count(0)
    assert TOKEN not in page.url
    word = page.locator(".network svg text").first.text_content()
    page.locator(".network svg circle").first.click()
    expect(page.locator("h1")).to_have_text(word)


def test_from_a_word_to_its_document_by_keyboard_and_back(page, news):
    page.goto("/sql")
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
    assert ">energy</text>" in Path(started.value.path()).read_text(encoding="utf-8")
    count.press("Enter")
    expect(page.locator(".concordance li")).to_have_count(len(solar))
    page.locator(".concordance a").first.press("Enter")
    expect(page.locator("h1")).to_have_text(solar["id"][0].as_py())
    expect(page.locator("#hit")).to_have_text(solar["word"][0].as_py())
    page.go_back()
    expect(page.get_by_label("Near")).to_have_value("solar")
    page.get_by_role("link", name="Trend").press("Enter")
    expect(page.locator(".trend tbody th").first).to_have_text("2010")


def test_slices_are_compared_and_sql_is_run(page, news):
    page.goto("/compare")
    first = page.get_by_role("group", name="Slice A")
    first.get_by_text("section").click()
    first.get_by_label("farming").check()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".slice-a")).to_contain_text("wheat")
    expect(page.locator(".slice-b tbody tr").first).to_be_visible()
    page.get_by_role("link", name="SQL").click()
    page.get_by_label("The query").fill("SELECT text FROM documents WHERE id = 'markup'")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".answer td")).to_have_text(OTHER_SCRIPTS[2]["text"])


def test_pages_fit_a_phone_and_follow_the_direction_of_the_text(page, news):
    page.goto("/word/lines?word=النفط")
    before, after = (page.locator(side).bounding_box()["x"] for side in (".before", ".after"))
    assert before > after
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    for address in ["/word?word=石油", "/document?id=markup", "/word?word=enrgy", "/add"]:
        page.goto(address)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 340, address


def test_a_page_announces_a_change_by_another_process_and_a_slow_answer(page, news):
    page.goto("/sql")
    python(f"import coocdb; coocdb.open({str(news.path)!r}).add(['late news'])")
    expect(page.locator("#changed")).to_contain_text("244")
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
