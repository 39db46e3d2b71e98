"""The Classify step on a cluster, and the search for ids that the input repeats.

Documents are too large to send to the writer, so workers replace the texts and tokens of incoming
and stored documents by digests. The writer's `Classifier` compares the digests as it would the
contents.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.counting.sums.cells import count_keys
from coocdb.counting.sums.external_sort import PAST_ALL_KEYS, Sample
from coocdb.runtime.arrays import Integers, run_offsets, to_numpy
from coocdb.storage.session import Session
from coocdb.storage.statements import Statements
from coocdb.storage.tables.documents import NONE, Documents, batches, read
from coocdb.writes.add.classify import BESIDE_CONTENT, TEXT_AND_TOKENS, Classifier
from coocdb.writes.cluster.partitions import Partition, without_rows
from coocdb.writes.cluster.shuffle import SharedCells, even_ranges, share
from coocdb.writes.cluster.staging import Staged, Staging, stage
from coocdb.writes.cluster.stored import HasDocuments, among, partitions_in_parts
from coocdb.writes.cluster.worker import open_statements

_BYTES_PER_ID = 32
_SAMPLE_STEP = 1 << 14

HashedIds = tuple[SharedCells, Sample]


@dataclass(frozen=True)
class _Comparison:
    """The input of a task that digests one partition, and the stored documents with its ids."""

    partition: Partition
    hashes: Staged[Integers]  # of the stored ids that the partition may have too, sorted
    in_parts: list[HasDocuments]  # the stored documents with those ids that lie in parts
    keeps_content: bool  # --extend needs the items themselves, and not their digests


def classify_partitions(
    session: Session,
    staging: Staging,
    partitions: Sequence[Partition],
    classifier: Classifier,
    incomplete: Sequence[str],
    extends: bool,
) -> tuple[list[Partition], list[pa.Table]]:
    """Return the partitions without their skipped documents, and the baskets that were extended."""
    partitions = list(partitions)
    candidates, comparisons = {}, []
    for at, documents, hashes in stored_candidates(session, staging, partitions):
        candidates[at] = documents
        in_parts = partitions_in_parts(session, staging, documents)
        comparisons.append(
            _Comparison(partitions[at], stage(staging.folder, hashes), in_parts, extends)
        )

    extended, left_out = [], {}
    digested = staging.cluster.map(_digest, comparisons, "Comparing")
    for at, digests in zip(candidates, digested, strict=True):
        incoming, of_parts = digests.load()
        stored = None if extends else _with_digests(session, candidates[at], of_parts)
        incoming, is_skipped = classifier.classify(incoming, incomplete, stored)
        rows = to_numpy(incoming["number"])  # the positions of the documents to leave out
        if extends:  # the writer has joined these to the stored baskets, and will store them
            extended.append(incoming.filter(~is_skipped).drop_columns("number"))
        else:
            rows = rows[is_skipped]
        if len(rows) == partitions[at].size:
            partitions[at] = replace(partitions[at], size=0)
        elif len(rows):
            left_out[at] = partitions[at], stage(staging.folder, rows)
    smaller = staging.cluster.map(without_rows, left_out.values())
    for at, rest in zip(left_out, smaller, strict=True):
        partitions[at] = rest
    return partitions, extended


def stored_candidates(
    session: Session, staging: Staging, partitions: Sequence[Partition]
) -> Iterator[tuple[int, Documents, Integers]]:
    """Yield the stored documents that may have the ids of each partition, going by hashes.

    Each result is the partition's position, those documents, and the sorted hashes of their ids.
    """
    hashes = [each.load() for each in staging.cluster.map(_id_hashes, partitions)]
    owners = np.repeat(np.arange(len(hashes), dtype=np.int32), [*map(len, hashes)])
    wanted = pa.table({"wide_hash": pa.chunked_array(hashes, pa.int64()), "partition": owners})
    found = session.table("cluster.candidates", hashes=wanted)
    for start, stop in pairwise(run_offsets(to_numpy(found["partition"])).tolist()):
        rows = found[start:stop]
        yield rows["partition"][0].as_py(), Documents.of(rows), np.sort(to_numpy(rows["wide_hash"]))


def _id_hashes(partition: Partition) -> Staged[pa.Array]:
    with open_statements() as statements:
        hashes = [_wide_hashes(statements, each.batch.documents["id"]) for each in partition.staged]
    return stage(partition.staged.path.parent, pa.array(np.concatenate(hashes)).unique())


def _digest(task: _Comparison) -> Staged[tuple[pa.Table, list[pa.Table]]]:
    """Digest the incoming documents that may be stored, and their stored copies in parts.

    The `number` of an incoming document is its position in the partition.
    """
    hashes, folder = task.hashes.load(), task.hashes.path.parent

    def perhaps_stored() -> Iterator[pa.Table]:
        done = 0
        for documents in task.partition.documents():
            rows = pa.arange(done, done := done + len(documents))
            if (is_wanted := among(_wide_hashes(statements, documents["id"]), hashes)).any():
                yield documents.append_column("number", rows).filter(is_wanted)

    with open_statements() as statements:
        if task.keeps_content:
            return stage(folder, (pa.concat_tables(perhaps_stored()), []))
        incoming = pa.concat_tables(_digested(statements, perhaps_stored()))
        stored = (batch for part in task.in_parts for batch in part.documents(TEXT_AND_TOKENS))
        return stage(folder, (incoming, _digested(statements, stored)))


def _digested(statements: Statements, documents: Iterable[pa.Table]) -> list[pa.Table]:
    return [statements.table("cluster.digests", documents=batch) for batch in documents]


def _with_digests(session: Session, documents: Documents, of_parts: list[pa.Table]) -> pa.Table:
    """Return stored documents with digests in place of their texts and tokens.

    `of_parts` has the digests that workers made from the parts. The writer makes the others.
    """
    done = np.concatenate([NONE.numbers, *(to_numpy(each["number"]) for each in of_parts)])
    others = documents[~np.isin(documents.numbers, done)]
    of_file = _digested(session, batches(session, others, TEXT_AND_TOKENS, "Comparing"))
    digests = pa.concat_tables([*of_parts, *of_file]).sort_by("number")
    stored = read(session, documents, ["id", *BESIDE_CONTENT])
    for name in TEXT_AND_TOKENS:
        stored = stored.append_column(name, digests[name])
    return stored


def _wide_hashes(statements: Statements, ids: pa.ChunkedArray) -> Integers:
    return to_numpy(statements.table("cluster.id_hashes", ids=pa.table({"id": ids}))[0])


def hash_ids(folder: Path, ids: pa.ChunkedArray) -> HashedIds:
    """Write the sorted hashes of some ids to a shared file, for `may_have_repeats`.

    The hashes pose as the keys of cells, so that the shuffle of cells can serve for them too.
    """
    with open_statements() as statements:
        hashes = _wide_hashes(statements, ids)
    return share(folder, [count_keys(hashes % PAST_ALL_KEYS)], _SAMPLE_STEP)


def may_have_repeats(staging: Staging, hashed: Sequence[HashedIds]) -> bool:
    """Tell whether any hash of an id occurs twice. Each task searches one range of hashes."""
    shared = [each for each, _ in hashed]
    tasks = 1 + sum(each.size for each in shared) * _BYTES_PER_ID // staging.memory
    ranges = even_ranges([sample for _, sample in hashed], tasks)
    return any(staging.cluster.map(partial(_has_repeats, stage(staging.folder, shared)), ranges))


def _has_repeats(shared: Staged[list[SharedCells]], bounds: tuple[int, int]) -> bool:
    found = [each.between(*bounds) for each in shared.load()]
    hashes = count_keys(np.concatenate([each.keys for each in found]))
    return len(hashes) < sum(each.counts.sum() for each in found)
