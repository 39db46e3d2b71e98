"""What the benchmarks share: timing whole processes and calls, and running GloVe."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

COOCDB = [sys.executable, "-m", "coocdb"]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    processor_seconds: float = 0

    def __add__(self, later: "Measurement") -> "Measurement":
        """One process after another."""
        return Measurement(self.seconds + later.seconds, max(self.peak_bytes, later.peak_bytes))

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.peak_bytes / 1e9:6.2f} GB"


def process(
    command: Sequence[object], stdin: Path | None = None, stdout: Path | None = None, cwd=None
) -> Measurement:
    """Run a command to its end, and measure its wall time and peak resident memory."""
    words = [str(word) for word in command]
    with (
        Path(stdin or os.devnull).open("rb") as source,
        Path(stdout or os.devnull).open("wb") as out,
    ):
        started = time.perf_counter()
        # Forked, not vforked: a child that shares this process's pages would report its peak.
        child = subprocess.Popen(
            words, stdin=source, stdout=out, stderr=subprocess.PIPE, cwd=cwd, preexec_fn=os.getpid
        )
        with child.stderr:
            messages = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - started, status
    if status:
        sys.exit(f"{shlex.join(words)} failed:\n{messages.decode(errors='replace')[-2000:]}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measurement(seconds, peak, usage.ru_utime + usage.ru_stime)


def coocdb(*arguments: object) -> Measurement:
    return process([*COOCDB, *arguments])


def median(measurements: Sequence[Measurement]) -> Measurement:
    """The median time, with the highest peak."""
    seconds = statistics.median(each.seconds for each in measurements)
    return Measurement(seconds, max(each.peak_bytes for each in measurements))


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The median time of a call in this process."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def glove_counts(
    glove: Path, corpus: Path, folder: Path, *options: object, min_count: int = 1
) -> Measurement:
    """Run GloVe's two counting programs, which leave vocab.txt and cooccur.bin in the folder."""
    programs = (glove / "build" if (glove / "build").is_dir() else glove).resolve()
    vocabulary = folder.resolve() / "vocab.txt"
    count_words = [programs / "vocab_count", "-min-count", min_count, "-verbose", 0]
    count_pairs = [programs / "cooccur", "-memory", 1, "-vocab-file", vocabulary, "-verbose", 0]
    first = process(count_words, corpus, vocabulary)
    if len(vocabulary.read_bytes().splitlines()) < 4000:
        count_pairs += ["-max-product", 6]  # or it doubles its first record
    return first + process([*count_pairs, *options], corpus, folder / "cooccur.bin", cwd=folder)
