"""One run of a case: what the case is given, and the process in which it runs."""

import hashlib
import importlib
import pickle
import shutil
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import coocdb
from benchmarks.case import FUNCTIONS, Case
from benchmarks.measure import Usage, cli


@dataclass(frozen=True)
class Run:
    """The working folder is empty at the start of a run, and is deleted at its end."""

    case: Case
    corpus: Path | None
    glove: Path | None
    scale: float
    repeat: int
    side: str  # "current" or "baseline"
    shared: Path  # a folder that lasts for all cases

    def scaled(self, size: float) -> int:
        return max(1, round(size * self.scale))

    def lines(self, count: int | None = None) -> list[str]:
        """Return the corpus's lines, or exactly `count` of them, starting over if need be."""
        with self.corpus.open(encoding="utf-8") as file:
            lines = (line.rstrip("\n") for line in file if line.strip())
            return list(lines if count is None else islice(cycle(lines), count))

    def add(self, *options: object, to: Path | str = "store.duckdb") -> Usage:
        """Measure `coocdb add` of the corpus to a new store."""
        Path(to).unlink(missing_ok=True)
        by_lines = ["--split", "lines"] if self.corpus.suffix == ".txt" else []
        return cli("add", to, self.corpus, *by_lines, *options)

    def store(self) -> Path:
        """Return a store of the corpus, which all cases share and so must not change."""
        folder = self.shared / self.side
        folder.mkdir(exist_ok=True)
        if not (path := folder / f"{self.corpus.name}.duckdb").exists():
            self.add(to=path)
        return path

    def store_copy(self) -> Path:
        """Return a store of the corpus that this run may change."""
        Path("copy.duckdb").unlink(missing_ok=True)
        return Path(shutil.copy(self.store(), "copy.duckdb")).resolve()

    def folder_for(self, *key: object) -> Path:
        """Return a folder that all runs on this corpus share, if they give the same key."""
        folder = self.shared / hashlib.sha256(repr((self.corpus, key)).encode()).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        return folder

    def peer(self, name: str, measure: Callable[[], object]):
        """Measure a peer once in each repeat, for both checkouts and for every case."""
        path = self.folder_for("peer", name) / str(self.repeat)
        if not path.exists():
            path.write_bytes(pickle.dumps(measure()))
        return pickle.loads(path.read_bytes())


def words_by_frequency(store: coocdb.Store) -> list[str]:
    query = "SELECT word FROM vocabulary ORDER BY frequency DESC, word"
    return store.sql(query)["word"].to_pylist()


def five_words(store: coocdb.Store) -> list[str]:
    """Return words from the commonest one down to a rare one."""
    words = words_by_frequency(store)
    return [words[min(rank, len(words) // 2)] for rank in (0, 10, 100, 1000, len(words))]


def main() -> None:
    """Run the case that the runner sends, and leave its figures in the working folder."""
    run = pickle.load(sys.stdin.buffer)
    importlib.import_module(run.case.module)
    warnings.simplefilter("ignore", coocdb.Notice)
    Path("figures").write_bytes(pickle.dumps(list(FUNCTIONS[run.case](run))))
