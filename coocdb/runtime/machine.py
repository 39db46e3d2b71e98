"""Tells whether a matrix fits in this machine's memory."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from coocdb.errors import Error

# A value and a column number, and half as much again while blocks are joined.
_BYTES_PER_CELL = 18
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_bytes() -> float:
    """Return the machine's or the container's memory, or infinity if the system does not say."""
    limit = math.inf
    with suppress(AttributeError, OSError, ValueError):
        limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        limit = min(limit, int(_CONTAINER_LIMIT.read_text()))
    return limit


def fits_in_memory(cells: int) -> bool:
    return cells * _BYTES_PER_CELL <= memory_bytes()


def refuse_matrix(shape: tuple[int, int], cells: int) -> NoReturn:
    raise Error(
        f"this {shape[0]:,} x {shape[1]:,} matrix has up to {cells:,} cells, which need "
        f"{cells * _BYTES_PER_CELL / 1e9:.1f} GB; the machine has {memory_bytes() / 1e9:.1f} GB. "
        "Shrink it with --max-words, --min-count, --words or --where, "
        "or export to .parquet, which streams"
    )
