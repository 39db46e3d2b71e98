"""Whether a call gives any id twice, which workers find out from the ids' hashes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.counting.sums.cells import count_keys
from coocdb.runtime.arrays import Integers, numbers
from coocdb.storage.statements import Statements
from coocdb.writes.cluster.shuffle import PAST_ALL_KEYS, RunFile, Sample, key_ranges, write_run
from coocdb.writes.cluster.staging import Staged, Workplace, stage
from coocdb.writes.cluster.worker import statements

_BYTES_PER_ID = 32
_SAMPLE_STEP = 1 << 14

HashedIds = tuple[RunFile, Sample]


def wide_hashes(session: Statements, ids: pa.ChunkedArray) -> Integers:
    return numbers(session.table("cluster.id_hashes", ids=pa.table({"id": ids}))[0])


def hash_ids(folder: Path, ids: pa.ChunkedArray) -> HashedIds:
    with statements() as session:
        hashes = wide_hashes(session, ids)
    return write_run(folder, [count_keys(hashes % PAST_ALL_KEYS)], _SAMPLE_STEP)


def may_have_repeats(place: Workplace, hashed: Sequence[HashedIds]) -> bool:
    runs = [run for run, _ in hashed]
    tasks = 1 + sum(run.cells for run in runs) * _BYTES_PER_ID // place.memory
    ranges = key_ranges([sample for _, sample in hashed], tasks)
    return any(place.cluster.map(partial(_has_repeats, stage(place.folder, runs)), ranges))


def _has_repeats(runs: Staged[list[RunFile]], bounds: tuple[int, int]) -> bool:
    found = [run.between(*bounds) for run in runs.load()]
    hashes = count_keys(np.concatenate([run.keys for run in found]))
    return len(hashes) < sum(run.counts.sum() for run in found)
