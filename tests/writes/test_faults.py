"""Commands that are killed, interrupted or starved of disk space at a known point."""

import signal
import sys
import tarfile
from pathlib import Path

import pytest
from support import ARCHIVE, built, format_of, ids, lines, start, views
from systems import IS_WINDOWS, windows_lacks

import coocdb

STORE = Path("s.duckdb")
pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")

# Stops before a function until standard input is closed. With no signal, it goes on and succeeds.
# Windows cannot send Ctrl-C to a single process, so there any input stands for it.
PAUSING = """
import pkgutil, signal, sys, coocdb.cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
home, _, name = sys.argv.pop(1).rpartition(".")
owner = pkgutil.resolve_name(home)
function = getattr(owner, name)
def paused(*arguments, **keywords):
    print("paused", flush=True)
    if sys.stdin.read():
        signal.raise_signal(signal.SIGINT)
    return function(*arguments, **keywords)
setattr(owner, name, paused)
coocdb.cli.main()
"""
STARVED = """
import resource, sys, coocdb.cli
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv.pop(1)),) * 2)
coocdb.cli.main()
"""
BEFORE_THE_TOTALS = "coocdb.writes.change.save_catalog"
BEFORE_THE_SWAP = "coocdb.storage.file.replacement.Replacement.publish"
AFTER_THE_SWAP = "coocdb.storage.file.replacement.sync"
signals = pytest.mark.parametrize("sent", ["kill", "Ctrl-C"])
needs_a_size_limit = windows_lacks("limit on the size of a process's files")


def interrupt(line, point, sent):
    with start(sys.executable, "-c", PAUSING, point, *line.split()) as process:
        assert process.stdout.readline() == "paused\n"
        if sent == "kill":
            process.kill()
            process.wait()
        elif IS_WINDOWS:
            process.stdin.write(sent)
        else:
            process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert process.returncode == {"kill": 1 if IS_WINDOWS else -9, "Ctrl-C": 130}[sent], errors
    assert not output and "Traceback" not in errors and "error" not in errors


def starve(line, largest_file):
    with start(sys.executable, "-c", STARVED, largest_file, *line.split()) as process:
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1 and errors.startswith("error: ") and "Traceback" not in errors


def contents():
    with coocdb.open(STORE, wait=0) as store:
        assert store.check().problems == []
        return views(store)


def names():
    return sorted(path.name for path in Path().iterdir())


@pytest.fixture
def source(folder):
    Path("new.txt").write_text("elk yak")


@pytest.fixture
def before(source):
    built(lines(20), STORE).close()
    return contents()


@pytest.fixture
def old_store(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extract(STORE.name, filter="data")
    return STORE.read_bytes()


@signals
@pytest.mark.parametrize(
    ("line", "point"),
    [
        ("add s.duckdb new.txt", BEFORE_THE_TOTALS),
        ("compact s.duckdb", BEFORE_THE_SWAP),
        ("compact s.duckdb", AFTER_THE_SWAP),
    ],
)
def test_an_interrupted_change_leaves_no_trace(cli, before, line, point, sent):
    interrupt(line, point, sent)
    assert contents() == before
    if sent == "kill":  # only a command that writes clears away what is left
        cli(line)
    assert names() == ["new.txt", "s.duckdb"]
    cli(line)


@pytest.mark.parametrize("point", [BEFORE_THE_SWAP, AFTER_THE_SWAP, BEFORE_THE_TOTALS])
def test_a_first_add_that_was_killed_can_be_run_again(cli, source, point):
    interrupt("add s.duckdb new.txt", point, "kill")
    if point == BEFORE_THE_SWAP:  # the file is still being made, and may be of any length
        assert not STORE.exists()
    assert cli("add s.duckdb new.txt").out.startswith("added 1,")
    assert names() == ["new.txt", "s.duckdb"]


@signals
def test_an_interrupted_upgrade_leaves_the_old_store(old_store, sent):
    interrupt("compact s.duckdb", BEFORE_THE_TOTALS, sent)
    assert STORE.read_bytes() == old_store
    with coocdb.open(STORE) as store:
        store.compact()
        assert "s1" in ids(store)
    assert names() == ["s.duckdb"]


@needs_a_size_limit
def test_a_disk_too_full_to_upgrade(old_store):
    starve("remove s.duckdb s1", 100_000)
    assert format_of(STORE) == 1 and names() == ["s.duckdb"]


@needs_a_size_limit
def test_a_disk_too_full_to_compact(before):
    starve("compact s.duckdb", 100_000)
    assert contents() == before and names() == ["new.txt", "s.duckdb"]


@needs_a_size_limit
def test_a_disk_too_full_to_create_the_store(source):
    starve("add s.duckdb new.txt", 6000)
    assert names() == ["new.txt"]


def test_a_ctrl_c_that_python_would_ignore_still_ends_the_command():
    script = """
import coocdb.cli
class Interrupted:
    def __del__(self):
        raise KeyboardInterrupt
coocdb.cli.run = lambda arguments: bool(Interrupted()) and print("went on")
coocdb.cli.main()
"""
    with start(sys.executable, "-c", script) as command:
        assert (command.communicate(timeout=60), command.returncode) == (("", ""), 130)
