"""Finds out whether a call gives any id twice, by letting workers compare the ids' hashes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.counting.sums.cells import count_keys
from coocdb.counting.sums.external_sort import PAST_ALL_KEYS, Sample
from coocdb.runtime.arrays import Integers, numbers
from coocdb.storage.statements import Statements
from coocdb.writes.cluster.shuffle import SharedCells, even_ranges, share
from coocdb.writes.cluster.staging import Staged, Workplace, stage
from coocdb.writes.cluster.worker import statements

_BYTES_PER_ID = 32
_SAMPLE_STEP = 1 << 14

HashedIds = tuple[SharedCells, Sample]


def wide_hashes(session: Statements, ids: pa.ChunkedArray) -> Integers:
    return numbers(session.table("cluster.id_hashes", ids=pa.table({"id": ids}))[0])


def hash_ids(folder: Path, ids: pa.ChunkedArray) -> HashedIds:
    """Share the hashes of some ids, as the keys of cells that count how often each occurs."""
    with statements() as session:
        hashes = wide_hashes(session, ids)
    return share(folder, [count_keys(hashes % PAST_ALL_KEYS)], _SAMPLE_STEP)


def may_have_repeats(place: Workplace, hashed: Sequence[HashedIds]) -> bool:
    shared = [each for each, _ in hashed]
    tasks = 1 + sum(each.size for each in shared) * _BYTES_PER_ID // place.memory
    ranges = even_ranges([sample for _, sample in hashed], tasks)
    return any(place.cluster.map(partial(_has_repeats, stage(place.folder, shared)), ranges))


def _has_repeats(shared: Staged[list[SharedCells]], bounds: tuple[int, int]) -> bool:
    found = [each.between(*bounds) for each in shared.load()]
    hashes = count_keys(np.concatenate([each.keys for each in found]))
    return len(hashes) < sum(each.counts.sum() for each in found)
