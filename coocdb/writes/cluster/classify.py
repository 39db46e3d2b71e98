"""The rules for ids, applied by the writer to digests that workers make of the contents."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import Integers, numbers, run_offsets
from coocdb.storage.session import Session
from coocdb.storage.statements import Statements
from coocdb.storage.tables.documents import NONE, Documents, batches, read
from coocdb.writes.add.classify import BESIDE_CONTENT, TEXT_AND_TOKENS, Classifier
from coocdb.writes.cluster.portions import Portion, without_rows
from coocdb.writes.cluster.repeats import wide_hashes
from coocdb.writes.cluster.staging import Staged, Workplace, stage
from coocdb.writes.cluster.stored import HasDocuments, among, portions_in_parts
from coocdb.writes.cluster.worker import statements


@dataclass(frozen=True)
class _Comparison:
    portion: Portion
    hashes: Staged[Integers]  # of the stored ids that may be among its own, in order
    in_parts: list[HasDocuments]  # those of their documents that lie in parts
    keeps_content: bool


def classify_portions(
    session: Session,
    place: Workplace,
    portions: Sequence[Portion],
    classifier: Classifier,
    incomplete: Sequence[str],
    extends: bool,
) -> tuple[list[Portion], list[pa.Table]]:
    """Return the portions without their skipped documents, and the baskets that were extended."""
    portions = list(portions)
    candidates, comparisons = {}, []
    for at, documents, hashes in stored_candidates(session, place, portions):
        candidates[at], in_parts = documents, portions_in_parts(session, place, documents)
        comparisons.append(
            _Comparison(portions[at], stage(place.folder, hashes), in_parts, extends)
        )

    extended, left_out = [], {}
    for at, digests in zip(
        candidates, place.cluster.map(_digest, comparisons, "Comparing"), strict=True
    ):
        incoming, of_parts = digests.load()
        stored = None if extends else _with_digests(session, candidates[at], of_parts)
        incoming, is_skipped = classifier.classify(incoming, incomplete, stored)
        rows = numbers(incoming["number"])
        if extends:  # the writer has joined these to the stored baskets, and will store them
            extended.append(incoming.filter(~is_skipped).drop_columns("number"))
        else:
            rows = rows[is_skipped]
        if len(rows) == portions[at].size:
            portions[at] = replace(portions[at], size=0)
        elif len(rows):
            left_out[at] = portions[at], stage(place.folder, rows)
    for at, rest in zip(left_out, place.cluster.map(without_rows, left_out.values()), strict=True):
        portions[at] = rest
    return portions, extended


def stored_candidates(
    session: Session, place: Workplace, portions: Sequence[Portion]
) -> Iterator[tuple[int, Documents, Integers]]:
    """A portion's position, the stored documents that may have its ids, and those ids' hashes."""
    hashes = [each.load() for each in place.cluster.map(_id_hashes, portions)]
    owners = np.repeat(np.arange(len(hashes), dtype=np.int32), [*map(len, hashes)])
    wanted = pa.table({"wide_hash": pa.chunked_array(hashes, pa.int64()), "portion": owners})
    found = session.table("cluster.candidates", hashes=wanted)
    for start, stop in pairwise(run_offsets(numbers(found["portion"])).tolist()):
        rows = found[start:stop]
        yield rows["portion"][0].as_py(), Documents.of(rows), np.sort(numbers(rows["wide_hash"]))


def _id_hashes(portion: Portion) -> Staged[pa.Array]:
    with statements() as session:
        hashes = [wide_hashes(session, each.batch.documents["id"]) for each in portion.staged]
    return stage(portion.staged.path.parent, pa.array(np.concatenate(hashes)).unique())


def _digest(task: _Comparison) -> Staged[tuple[pa.Table, list[pa.Table]]]:
    """The incoming documents that may be stored, numbered by their rows, and those in parts."""
    hashes, folder = task.hashes.load(), task.hashes.path.parent

    def perhaps_stored() -> Iterator[pa.Table]:
        done = 0
        for documents in task.portion.documents():
            rows = pa.arange(done, done := done + len(documents))
            if (is_wanted := among(wide_hashes(session, documents["id"]), hashes)).any():
                yield documents.append_column("number", rows).filter(is_wanted)

    with statements() as session:
        if task.keeps_content:
            return stage(folder, (pa.concat_tables(perhaps_stored()), []))
        incoming = pa.concat_tables(_digested(session, perhaps_stored()))
        stored = (batch for part in task.in_parts for batch in part.documents(TEXT_AND_TOKENS))
        return stage(folder, (incoming, list(_digested(session, stored))))


def _digested(session: Statements, documents: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for batch in documents:
        yield session.table("cluster.digests", documents=batch)


def _with_digests(session: Session, documents: Documents, of_parts: list[pa.Table]) -> pa.Table:
    """Stored documents as the rules for ids compare them."""
    done = np.concatenate([NONE.numbers, *(numbers(each["number"]) for each in of_parts)])
    others = documents[~np.isin(documents.numbers, done)]
    of_file = _digested(session, batches(session, others, TEXT_AND_TOKENS, "Comparing"))
    digests = pa.concat_tables([*of_parts, *of_file]).sort_by("number")
    stored = read(session, documents, ["id", *BESIDE_CONTENT])
    for name in TEXT_AND_TOKENS:
        stored = stored.append_column(name, digests[name])
    return stored
