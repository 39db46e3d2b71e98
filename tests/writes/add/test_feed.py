"""`add --commit-every`, and sources that never end."""

import itertools
import json
import os
import signal
import sqlite3
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest
from support import COOCDB, built, column, ids, lines, start, views
from systems import windows_lacks

import coocdb
from coocdb.writes.add.feed import Feed

needs_signals = windows_lacks("signal that ends a blocking read, or that another process can send")


def documents(count=None):
    numbers = itertools.count() if count is None else range(count)
    return ({"id": f"{n:03}", "text": f"owl w{n}"} for n in numbers)


def stored(path):
    try:
        with coocdb.open(path, read_only=True) as store:
            return store.info()["documents"]
    except coocdb.StoreError:
        return 0


def wait_for(path, count):
    deadline = time.monotonic() + 60
    while stored(path) != count:
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def pipe(monkeypatch):
    """Standard input, and the end to write to."""
    read_end, write_end = os.pipe()
    with open(read_end) as reader, open(write_end, "wb", 0) as writer:  # noqa: PTH123
        monkeypatch.setattr("sys.stdin", reader)
        yield writer


@pytest.mark.parametrize("every", [2, "50ms"])
def test_a_silent_generator_has_its_documents_committed(folder, every):
    def feed():
        yield from documents(2)
        wait_for("s.duckdb", 2)
        yield "the last"

    assert coocdb.open("s.duckdb").add(feed(), commit_every=every).added == 3


def test_a_generator_stays_in_its_thread():
    with closing(sqlite3.connect(":memory:")) as database:
        texts = (text for (text,) in database.execute("VALUES ('owl'), ('bee'), ('cow')"))
        assert coocdb.open().add(texts, commit_every=1).added == 3


@pytest.mark.parametrize("name", ["t.txt", "t.csv", "t.jsonl", "table"])
def test_the_store_is_that_of_one_commit(folder, name):
    texts = lines(25, words=20, length=4)
    Path("t.txt").write_text("\n\n".join(texts))
    Path("t.csv").write_text("text,day\n" + "".join(f"{text},31.01.2024\n" for text in texts))
    Path("t.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    stores = coocdb.open(), coocdb.open()
    for store, every in zip(stores, (None, 10), strict=True):
        if name == "table":
            store.add(pa.table({"id": range(25), "text": texts}), commit_every=every)
        else:
            store.add_files(name, split="lines" if name == "t.txt" else None, commit_every=every)
    assert views(stores[0]) == views(stores[1])
    sizes = column(stores[1], "SELECT count(*) FROM documents GROUP BY added_at ORDER BY added_at")
    assert sizes == [10, 10, 5]


def test_a_moved_file_is_recognised_and_replace_removes_nothing(folder):
    store = coocdb.open("s.duckdb")
    Path("a.txt").write_text("owl\nbee\ncow\nelk\nyak\n")
    store.add_files("a.txt", split="lines")
    Path("a.txt").rename("b.txt")
    assert store.add_files(
        "b.txt", split="lines", commit_every=2, equal_files="moved"
    ) == coocdb.Report(moved=5)
    Path("b.txt").write_text("zebu\n")
    report = store.add_files("b.txt", split="lines", commit_every=2, replace=True)
    assert report == coocdb.Report(replaced=1) and len(ids(store)) == 5 and store.check()


def test_a_batch_may_lack_a_field_of_the_condition_or_any_good_row():
    rows = [7, {"text": "owl", "level": 1}, {"text": "bee"}, {"text": "cow", "level": 2}]
    report = coocdb.open().add(rows, where="level > 1", skip_bad=True, commit_every=1)
    assert (report.added, len(report.bad_rows)) == (1, 1)


def test_good_rows_are_committed_before_a_bad_row_or_a_failing_source_is_raised(cli):
    Path("t.jsonl").write_text('{"text": "owl"}\n' * 5 + "oops\n")
    error = cli("add s.duckdb t.jsonl --commit-every 2", status=1).err
    assert "t.jsonl:6" in error and "3 batches stay committed: added 5," in error
    assert stored("s.duckdb") == 5

    def failing():
        yield from documents(3)
        raise ConnectionError

    with pytest.raises(ConnectionError, match="2 batches stay committed") as caught:
        coocdb.open().add(failing(), commit_every=2)
    assert caught.value.report.added == 3
    with pytest.raises(coocdb.InputError, match=r"item 2: .*added 2,"):
        coocdb.open().add(["owl", 7, "bee"], commit_every="1h")


@needs_signals
def test_a_bad_row_ends_a_silent_pipe_at_once(pipe):
    pipe.write(b'{"text": "owl"}\noops\n{"text": "bee"}\n')
    with pytest.raises(coocdb.InputError, match=r":2: .*added 2,"):
        coocdb.open().add_files("-", input_format="jsonl", commit_every="1h")


def test_a_feed_of_nothing_but_bad_rows_makes_no_store(folder):
    with pytest.raises(coocdb.InputError, match="Nothing was committed"):
        coocdb.open("s.duckdb").add([7], commit_every=1)
    assert not Path("s.duckdb").exists()


def test_a_document_that_lacks_a_bad_line_is_not_committed(folder):
    sentence = "# newdoc id = {}\n1\towl\towl\tNOUN\t_\t_\t0\troot\t_\t_\n{}\n"
    Path("t.conllu").write_text(sentence.format("a", "") + sentence.format("b", "2\tbee\n"))
    store = coocdb.open()
    with pytest.raises(coocdb.InputError, match=r"t\.conllu:6"):
        store.add_files("t.conllu", commit_every=5)
    assert ids(store) == ["a"]


@pytest.mark.parametrize("is_stored", [True, False])
def test_500_good_rows_are_committed_when_an_id_conflicts(is_stored):
    first, other = {"id": "x", "text": "owl"}, {"id": "x", "text": "bee"}
    rows, store = list(documents(500)), built([first] * is_stored)
    rows[300:300] = [other] if is_stored else [first, other]
    with pytest.raises(coocdb.InputError, match="'x' is already stored with other content"):
        store.add(rows, commit_every="1h")
    assert len(ids(store)) == 501 and store.check()
    assert column(store, "SELECT text FROM documents WHERE id = 'x'") == ["owl"]


def test_skip_bad_leaves_out_own_ids_that_conflict_in_one_more_try():
    store, others = built(documents(50)), [{**each, "text": "bee"} for each in documents(100)]
    report = store.add(others, commit_every="1h", skip_bad=True)
    assert (report.added, len(report.bad_rows)) == (50, 50) and "'049'" in report.bad_rows[-1]
    assert column(store, "SELECT count(DISTINCT added_at) FROM documents") == [2]


@pytest.mark.parametrize("every", [1, "1h"])
@pytest.mark.parametrize(("option", "kept"), [("skip_bad", "owl"), ("replace", "cow")])
def test_a_repeated_id_has_one_outcome_however_the_commits_fall(every, option, kept):
    store, rows = coocdb.open(), [{"id": "x", "text": text} for text in ("owl", "bee", "cow")]
    store.add(rows, commit_every=every, **{option: True})
    assert column(store, "SELECT text FROM documents") == [kept] and store.check()


def test_skip_bad_never_leaves_out_a_place_that_conflicts(folder):
    store = coocdb.open()
    Path("b.txt").write_text("owl\nbee\n")
    store.add_files("b.txt", split="lines")
    Path("a.txt").write_text("elk\nyak\n")
    Path("b.txt").write_text("cow\nowl\nbee\n")
    with pytest.raises(coocdb.InputError, match=r"b\.txt:1' is already.*not committed: 3"):
        store.add_files(["a.txt", "b.txt"], split="lines", commit_every="1h", skip_bad=True)
    assert column(store, "SELECT text FROM documents ORDER BY id") == ["elk", "yak", "owl", "bee"]


def test_equal_files_are_refused_before_anything_is_committed(folder):
    store = coocdb.open("s.duckdb")
    Path("a.txt").write_text("owl\nbee\ncow\n")
    store.add_files("a.txt", split="lines")
    Path("a.txt").rename("c.txt")
    Path("b.txt").write_text("elk\nyak\n")
    with pytest.raises(coocdb.InputError, match="equal_files"):
        store.add_files(["b.txt", "c.txt"], split="lines", commit_every=1)
    assert ids(store) == ["a.txt:1", "a.txt:2", "a.txt:3"]
    report = store.add_files(["b.txt", "c.txt"], split="lines", commit_every=1, equal_files="new")
    assert report.added == 5


@pytest.mark.filterwarnings("ignore::coocdb.Notice")
@pytest.mark.parametrize("wait", [None, 0.05])
def test_500_good_rows_outwait_a_reader_unless_a_wait_is_given(folder, monkeypatch, wait):
    built([], "s.duckdb").close()
    store = coocdb.open("s.duckdb", wait=wait)
    reading = "import duckdb; c = duckdb.connect('s.duckdb', read_only=True); print(); input()"
    real_sleep, real_clock, polls = time.sleep, time.monotonic, []

    def sleep(seconds):
        """Let a minute pass at each poll, and the reader go after five."""
        polls.append(seconds)
        if len(polls) == 5:
            reader.communicate("\n")
        real_sleep(seconds)

    clock = SimpleNamespace(
        sleep=sleep, monotonic=lambda: real_clock() + 60 * len(polls), time=time.time
    )
    with start(sys.executable, "-u", "-c", reading) as reader:
        reader.stdout.readline()
        monkeypatch.setattr("coocdb.storage.file.locks.time", clock)
        if wait is None:
            assert store.add(documents(500), commit_every="1h").added == 500 and len(polls) >= 5
        else:
            with pytest.raises(coocdb.BusyError, match="not committed: 500"):
                store.add(documents(500), commit_every="1h")


def test_a_feed_command_outwaits_a_writer_that_holds_the_store_when_it_starts(cli, monkeypatch):
    built([], "s.duckdb").close()
    Path("a.txt").write_text("oil rose\n")
    writing, polls = "import duckdb; c = duckdb.connect('s.duckdb'); print(); input()", []

    def sleep(seconds):
        polls.append(seconds)
        if len(polls) == 5:
            writer.communicate("\n")

    clock = SimpleNamespace(sleep=sleep, monotonic=lambda: 60 * len(polls), time=time.time)
    with start(sys.executable, "-u", "-c", writing) as writer:
        writer.stdout.readline()
        monkeypatch.setattr("coocdb.storage.file.locks.time", clock)
        assert cli("add s.duckdb a.txt --split lines --commit-every 1h").out.startswith("added 1,")


@pytest.mark.parametrize(
    ("name", "raised"),
    [
        ("SIGINT", KeyboardInterrupt),
        ("SIGTERM", SystemExit),
        pytest.param("SIGHUP", SystemExit, marks=windows_lacks("SIGHUP")),
    ],
)
def test_a_signal_commits_what_was_read(name, raised):
    number = signal.Signals[name]

    def feed():
        yield from documents(500)
        signal.raise_signal(number)
        time.sleep(60)

    store, handler = coocdb.open(), signal.getsignal(number)
    with pytest.raises(raised):
        store.add(feed(), commit_every="1h")
    assert len(ids(store)) == 500 and signal.getsignal(number) == handler


@needs_signals
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_pipe_is_committed_while_it_stays_open(folder, number):
    with start(*COOCDB, "add", "s.duckdb", "-", "--commit-every", 2, "--format", "json") as adding:
        try:
            adding.stdin.write("owl\nbee\ncow\nhalf a li")
            adding.stdin.flush()
            wait_for("s.duckdb", 2)
            assert coocdb.open("s.duckdb").add(["another writer"], wait=30).added == 1
            adding.send_signal(number)
            assert adding.wait(60) == 128 + number
            assert (json.loads(adding.stdout.read())["added"], adding.stderr.read()) == (3, "")
        finally:
            adding.kill()
    assert stored("s.duckdb") == 4


def test_rows_may_arrive_in_pieces(folder, pipe):
    def produce():
        for piece in (b"id,te", b'xt\na,"owl\n', b"b\xc3", b'\xa9e"\r', b"\nb,cow"):
            pipe.write(piece)
            time.sleep(0.05)
        wait_for("s.duckdb", 1)
        pipe.close()

    threading.Thread(target=produce).start()
    store = coocdb.open("s.duckdb")
    store.add_files("-", input_format="csv", commit_every="10ms")
    assert column(store, "SELECT text FROM documents") == ["owl\nbée", "cow"]


@needs_signals
def test_a_refusal_does_not_wait_for_a_silent_source(pipe):
    pipe.write(b'{"id": "000", "text": "other"}\n')
    with pytest.raises(coocdb.InputError, match=r"other content.*Nothing was committed"):
        built(documents(1)).add_files("-", input_format="jsonl", commit_every="10ms")


def test_a_refusal_does_not_wait_for_an_endless_source(monkeypatch):
    monkeypatch.setattr("coocdb.sources.values.BATCH_ROWS", 10)
    with pytest.raises(coocdb.InputError, match="overwrite at least 1 of"):
        built([{"id": "000", "text": "other"}]).add(documents())


def test_a_fast_source_waits_for_its_commits(monkeypatch):
    monkeypatch.setattr("coocdb.writes.add.feed._MAX_PENDING_BYTES", 20_000)
    store = coocdb.open()

    def feed():
        yield from documents(250)
        assert len(ids(store)) > 150

    assert store.add(feed(), commit_every="1h").added == 250


def test_a_pipe_that_stays_open_gets_a_hint(pipe, monkeypatch):
    hints = []
    monkeypatch.setattr("coocdb.writes.add.feed._SECONDS_BEFORE_A_HINT", 0.01)
    monkeypatch.setattr("coocdb.writes.add.feed.notify", lambda h: (hints.append(h), pipe.close()))
    pipe.write(b"owl\n")
    assert coocdb.open().add_files("-").added == 1
    assert "--commit-every" in hints[0]


def test_what_cannot_go_with_it():
    store = coocdb.open()
    baskets = {"basket_field": "id", "token_field": "text"}
    for options in ({"sync": True, "source": "s"}, {"dry_run": True}, baskets):
        with pytest.raises(coocdb.OptionError, match="cannot go with"):
            store.add(documents(1), commit_every=1, **options)
    with store.transaction(), pytest.raises(coocdb.OptionError, match="transaction"):
        store.add(documents(1), commit_every=1)
    for wrong in (0, -1, 1.5, True, "0s", "soon"):
        with pytest.raises(coocdb.OptionError, match="such as 1000"):
            store.add(documents(1), commit_every=wrong)
    assert store.add([], commit_every=1) == coocdb.Report()


@pytest.mark.parametrize("stop", [signal.SIGINT, MemoryError])
@pytest.mark.parametrize("pieces", [1, 2])
def test_a_feed_that_is_cut_off_holds_no_moved_document_twice(folder, monkeypatch, pieces, stop):
    store, put, count = coocdb.open("s.duckdb"), Feed._put, itertools.count(1)
    Path("a.txt").write_text("owl\nbee\ncow\nelk\nyak\n")
    store.add_files("a.txt", split="lines")
    store.update("a.txt:1", set={"seen": True})
    Path("a.txt").rename("b.txt")
    Path("c.txt").write_text("gnu\nant\nemu\nram\n")

    def stopping(feed, part):
        put(feed, part)
        if next(count) == pieces:
            if stop is MemoryError:
                raise stop
            signal.raise_signal(stop)

    feeding = {"split": "lines", "commit_every": 2, "equal_files": "moved"}
    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, MemoryError)):
        patch.setattr(Feed, "_put", stopping)
        store.add_files(["b.txt", "c.txt"], **feeding)
    assert column(store, "SELECT DISTINCT count(*) FROM documents GROUP BY text") == [1]
    assert store.add_files(["b.txt", "c.txt"], **feeding).moved == 0  # that was committed first
    assert column(store, "SELECT id FROM documents WHERE seen") == ["b.txt:1"]
    assert len(ids(store)) == 9 and store.check()


def test_a_new_file_is_committed_in_steps_though_another_is_gone(folder):
    store = coocdb.open("s.duckdb")
    for name, text in (("a.txt", "owl\nbee\ncow\n"), ("b.txt", "elk\nbee\nyak\n")):
        Path(name).write_text(text)
        store.add_files(name, split="lines", commit_every=1)
        Path(name).unlink()
    assert column(store, "SELECT count(DISTINCT added_at) FROM documents") == [6]


@pytest.mark.parametrize("seconds", [0, 3600])
def test_a_feed_chooses_when_the_deltas_are_merged(monkeypatch, seconds):
    monkeypatch.setattr("coocdb.indexing.updates._DELTA_ALLOWANCE", 0)
    for module in ("add.commits", "change"):
        monkeypatch.setattr(f"coocdb.writes.{module}.SECONDS_BETWEEN_FEED_MERGES", seconds)
    store = built(["owl bee"])

    def feed():
        yield from documents(3)
        assert column(store, "SELECT count(*) FROM _delta_1") == [3 if seconds else 0]
        store.compact()
        store.remove(["000"])
        assert column(store, "SELECT count(*) FROM _delta_1") == [1 if seconds else 0]

    store.add(feed(), commit_every=1)
    assert column(store, "SELECT count(*) FROM _delta_1") == [0] and store.check()
    store.remove(["001"])
    assert column(store, "SELECT count(*) FROM _delta_1") == [0]


@pytest.mark.parametrize("every", [None, 2])
@pytest.mark.parametrize("values", [["owl", "bee"], pa.table({"text": ["owl", "bee"]})])
def test_progress_advances_for_python_values(values, every):
    steps = []
    coocdb.open().add(values, commit_every=every, progress=lambda *step: steps.append(step))
    assert max(done for name, done, _ in steps if name == "Adding") >= 6


@pytest.mark.filterwarnings("ignore")
def test_a_late_row_settles_the_dates_of_earlier_commits(folder):
    Path("t.csv").write_text("text,day\nowl,01/02/2024\nbee,25/04/2024\n")
    store = coocdb.open()
    store.add_files("t.csv", commit_every=1)
    assert column(store, "SELECT month(day) FROM documents") == [2, 4] and store.check()
