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

# A child starts with its parent's peak memory, so a small process stands between the two.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - started
print("\\n", seconds, usage.ru_maxrss, usage.ru_utime + usage.ru_stime, file=sys.stderr)
sys.exit(status != 0)
"""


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
        Path(stdout or os.devnull).open("wb") as sink,
    ):
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *words]
        done = subprocess.run(launcher, stdin=source, stdout=sink, stderr=subprocess.PIPE, cwd=cwd)
    messages = done.stderr.decode(errors="replace")
    if done.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{messages[-2000:]}")
    seconds, peak, processor_seconds = map(float, messages.splitlines()[-1].split())
    unit = 1 if sys.platform == "darwin" else 1024
    return Measurement(seconds, int(peak) * unit, processor_seconds)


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
