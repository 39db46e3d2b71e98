"""Measuring whole processes, and calls in this process."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

COOCDB = [sys.executable, "-m", "coocdb"]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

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
class Usage:
    """What a process used."""

    seconds: float
    peak_bytes: float
    processor_seconds: float

    def __add__(self, later: "Usage") -> "Usage":
        """Return the usage of two processes that ran one after the other."""
        return Usage(
            self.seconds + later.seconds,
            max(self.peak_bytes, later.peak_bytes),
            self.processor_seconds + later.processor_seconds,
        )

    def __float__(self) -> float:
        return self.seconds


def process(*command: object, stdin: Path | None = None, stdout: Path | None = None) -> Usage:
    """Run a command to its end, and measure it."""
    words = [str(word) for word in command]
    with (
        Path(stdin or os.devnull).open("rb") as source,
        Path(stdout or os.devnull).open("wb") as sink,
    ):
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *words]
        done = subprocess.run(launcher, stdin=source, stdout=sink, stderr=subprocess.PIPE)
    messages = done.stderr.decode(errors="replace")
    if done.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{messages[-2000:]}")
    wall, peak, processor = map(float, messages.splitlines()[-1].split())
    return Usage(wall, peak * (1 if sys.platform == "darwin" else 1024), processor)


def cli(*arguments: object) -> Usage:
    """Run a command of coocdb, and measure it."""
    return process(*COOCDB, *arguments)


def python(program: str, *arguments: object) -> Usage:
    """Run a Python program, given as its text, and measure it."""
    return process(sys.executable, "-c", program, *arguments)


def once(function: Callable, /, *arguments: object, **keywords: object) -> float:
    """Return the seconds that one call takes."""
    started = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - started


def timed(function: Callable, /, *arguments: object, **keywords: object) -> float:
    """Return the median seconds of as many calls as fit in a fifth of a second.

    The first call loads libraries and fills caches, so it counts only if it is a long one.
    """
    if (first := once(function, *arguments, **keywords)) > 2:
        return first
    times = []
    while sum(times) < 0.2 and len(times) < 21:
        times.append(once(function, *arguments, **keywords))
    return statistics.median(times)


def percentile_95(values: list[float]) -> float:
    return sorted(values)[len(values) * 95 // 100]


def expect(condition: object, otherwise: str) -> None:
    """Fail the case if a result is wrong, since its times would then mean nothing."""
    if not condition:
        sys.exit(f"wrong result: {otherwise}")
