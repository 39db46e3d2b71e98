"""What a real Jupyter kernel shows. It runs without ipywidgets, as a fresh install does."""

import shutil
import warnings
from html.parser import HTMLParser
from pathlib import Path
from threading import Timer

import nbformat
import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel

import coocdb

DOCS = Path(__file__).parents[2] / "docs"


class Cells(HTMLParser):
    """The tags of a piece of HTML, and the text of each cell of its table."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.rows = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_data(self, data):
        if self.lasttag == "bdi":
            self.rows[-1][-1] += data


class Kernel:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client

    def run(self, code, on_output=lambda output: None):
        """Run a cell, and return all that it showed, printed or raised."""
        outputs = []

        def collect(message):
            if message["msg_type"] not in ("status", "execute_input"):
                outputs.append(message["content"] | {"type": message["msg_type"]})
                on_output(outputs[-1])

        reply = self.client.execute_interactive(
            code, output_hook=collect, timeout=120, allow_stdin=False
        )
        self.raised = reply["content"].get("ename")
        return outputs

    def value(self, code):
        """The forms in which a cell's value is shown, which must be its only output."""
        (output,) = (each for each in self.run(code) if not is_progress(each))
        assert output["type"] == "execute_result", output
        return output["data"]


def is_progress(output):
    return "display_id" in output.get("transient", {})


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    shutil.copytree(DOCS / "sample", folder / "sample")
    manager, client = start_new_kernel(cwd=folder)
    kernel = Kernel(manager, client)
    assert kernel.run("import sys; sys.modules['ipywidgets'] = None; import coocdb") == []
    yield kernel
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_the_example_notebook_shows_what_it_has_saved(kernel):
    cells = nbformat.read(DOCS / "notebook.ipynb", 4).cells
    for cell in (each for each in cells if each.cell_type == "code"):
        shown = [each for each in kernel.run(cell.source) if not is_progress(each)]
        assert [each["type"] for each in shown] == [each.output_type for each in cell.outputs], (
            shown
        )
        for now, saved in zip(shown, cell.outputs, strict=True):
            assert now["data"].keys() == saved.data.keys()
            if "text/html" in saved.data:
                headings = [Cells(each["data"]["text/html"]).rows[0] for each in (now, saved)]
                assert headings[0] == headings[1]


def test_tables_and_reports_show_as_html_in_which_text_stays_text(kernel):
    text = "<img src=x onerror=alert(1)> costs $5 & oil $6"
    report = kernel.value(f"s = coocdb.open(); s.add([{{'id': '<b>', 'text': {text!r}}}])")
    assert Cells(report["text/html"]).rows == [["added"], ["1"]]
    html = kernel.value("s.kwic('oil', width=20)")["text/html"]
    lines = Cells(html)
    assert lines.rows == [["id", "before", "word", "after"], ["<b>", text[:-7], "oil", "$6"]]
    assert lines.tags.isdisjoint({"img", "b"}) and "mathjax_ignore" in html
    pairs = Cells(kernel.value("s.collocates('oil').select(['context', 'count'])")["text/html"])
    assert ["costs", "1"] in pairs.rows
    assert "text/html" in kernel.value("s.matrix().similar('oil')")


def test_a_long_table_is_cut_and_says_so(kernel):
    html = kernel.value("coocdb.open().sql('FROM range(1234)')")["text/html"]
    assert len(Cells(html).rows) == 51 and "The first 50 of 1,234 rows" in html


def test_other_arrow_tables_look_as_they_did(kernel):
    kernel.run("coocdb.open().sql('SELECT 1')")
    assert kernel.value("import pyarrow; pyarrow.table({'a': [1]})").keys() == {"text/plain"}


@pytest.mark.parametrize("before", ["", "import matplotlib.pyplot as plt; plt.close(plt.figure())"])
def test_a_plot_shows_once(kernel, before):
    kernel.run(f"s = coocdb.open(); s.add(['oil and gas prices']); {before}")
    assert "image/png" in kernel.value("s.matrix().svd(2).plot()")


def test_a_long_call_shows_progress_and_can_be_interrupted(kernel):
    kernel.run("import itertools; s = coocdb.open('stopped.duckdb'); s.add(['oil rose'])")
    bars = []

    def interrupt_at_the_first_bar(output):
        if "<progress" in output.get("data", {}).get("text/html", ""):
            bars.append(output)
            if len(bars) == 1:
                kernel.manager.interrupt_kernel()

    endless = "s.add(f'oil {n} fell' for n in itertools.count())"
    outputs = kernel.run(endless, interrupt_at_the_first_bar)
    assert kernel.raised == "KeyboardInterrupt"
    assert [each for each in outputs if is_progress(each)][-1]["data"] == {"text/html": ""}
    state = "s.add(['gas']).added, s.info()['documents'], s.check().ok"
    assert kernel.value(state)["text/plain"] == "(1, 2, True)"


@pytest.mark.parametrize("where", ["hash(range) = 1", "range < 300_000 OR hash(range) = 1"])
def test_interrupting_a_query_stops_it_before_or_after_its_first_rows(kernel, where):
    query = f"FROM range(1_000_000_000_000) WHERE {where}"
    kernel.run("s = coocdb.open(); s.add(['oil rose']); s.sql('SELECT 1')")
    timer = Timer(0.5, kernel.manager.interrupt_kernel)
    kernel.run(f"print(flush=True); s.sql({query!r})", lambda _: timer.ident or timer.start())
    assert kernel.raised == "KeyboardInterrupt"
    assert kernel.value("s.info()['documents']")["text/plain"] == "1"


def test_two_dimensions_are_plotted_as_they_are():
    store = coocdb.open(window=1)
    store.add([text.split() for text in ["I like deep learning", "I like NLP", "I enjoy flying"]])
    vectors = store.matrix().svd(2)
    (axes,) = vectors.plot().axes
    assert axes.axison and np.allclose(axes.collections[0].get_offsets(), vectors.array)
    assert [label.get_text() for label in axes.texts] == vectors.words


def test_a_flat_list_of_tokens_gets_a_notice():
    with pytest.warns(coocdb.Notice, match=r"each string is a document.*add\(\[tokens\]\)"):
        coocdb.open().add(["I", "like", "deep", "learning", "."])
    with warnings.catch_warnings(action="error"):
        coocdb.open().add(["我喜欢深度学习", "我喜欢飞行"])
        coocdb.open().add([["I", "like"], ["deep"]])


def test_a_store_spells_its_options_as_python_does():
    store = coocdb.open(window=2, stem="en", stopwords=["a", "b"])
    assert "window=2, stem='en', stopwords=<2 entries>" in repr(store)
    store.add(["gas fell"])
    with pytest.raises(coocdb.OptionError, match="`window=2`, but this asks for `window=3`"):
        store.add(["oil rose"], window=3)
