"""How a benchmark case is declared: its corpus, its peer, its figures and their targets."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import benchmarks.cases
from benchmarks.measure import Usage


@dataclass(frozen=True)
class Figure:
    """One row of a case's table. It has at most one of the four targets."""

    label: str
    value: float | Usage  # a `Usage` counts as its seconds, and also shows its peak memory
    peer: float | Usage | None = None
    # For a rate or a score, more is better. For the others, less is.
    unit: Literal["seconds", "bytes", "times", "rate", "score"] = "seconds"
    at_most: float | None = None
    at_least: float | None = None
    times_as_fast: float | None = None  # the peer's value divided by ours is at least this
    times_the_peer: float | None = None  # ours divided by the peer's value is at most this


@dataclass(frozen=True)
class Case:
    name: str
    module: str
    summary: str
    corpus: str | None
    peer: str
    headline: bool
    repeats: int


FUNCTIONS: dict[Case, Callable] = {}


def case(corpus: str | None, peer: str = "Peer", *, headline: bool = False, repeats: int = 3):
    """Declare a function as a case. It takes a `Run`, and yields a `Figure` for each row.

    `corpus` is a file name in the corpora's folder, or None if the case generates its input.
    The function may use only coocdb's public interface, so that it also runs on a baseline.
    """

    def declare(function: Callable) -> Callable:
        name, summary = function.__name__.replace("_", "-"), function.__doc__.partition("\n")[0]
        FUNCTIONS[Case(name, function.__module__, summary, corpus, peer, headline, repeats)] = (
            function
        )
        return function

    return declare


def all_cases() -> dict[str, Case]:
    for module in pkgutil.iter_modules(benchmarks.cases.__path__, "benchmarks.cases."):
        importlib.import_module(module.name)
    return {each.name: each for each in FUNCTIONS}
