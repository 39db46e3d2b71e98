"""The rules for ids, applied by the writer to digests that workers make of the contents."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.arrays import Flags, Integers, numbers, run_offsets
from coocdb.db.documents import CONTENT, NONE, Documents, batches, id_hashes, read
from coocdb.db.part_files import read_documents
from coocdb.db.session import Session
from coocdb.db.statements import Statements
from coocdb.db.stored_parts import folder_of, holding
from coocdb.writes.cluster.portions import Portion, without_rows
from coocdb.writes.cluster.staging import Staged, Workplace, stage
from coocdb.writes.cluster.worker import statements
from coocdb.writes.id_policy import BESIDE_CONTENT, IdPolicy
from coocdb.writes.meanings import Meanings

_DIGESTED = [name for name in CONTENT if name != "fields"]


class _Candidates(NamedTuple):
    """The stored documents that may have a portion's ids."""

    documents: Documents
    id_hashes: Integers


@dataclass(frozen=True)
class _Comparison:
    portion: Portion
    candidates: Staged[_Candidates]
    parts: list[Path]  # that hold some of the candidates
    keeps_content: bool


def sift(
    policy: IdPolicy,
    meanings: Meanings,
    place: Workplace,
    portions: Sequence[Portion],
    incomplete: Sequence[str],
    extends: bool,
) -> tuple[list[Portion], list[pa.Table]]:
    """The portions less the skipped documents, and the baskets that the writer has extended."""
    session, portions = policy.change.session, list(portions)
    candidates, comparisons = _candidates(session, place, portions), []
    for at, each in candidates.items():
        parts, _ = holding(session, each.documents.numbers)
        paths = [folder_of(session) / part.name for part in parts]
        comparisons.append(_Comparison(portions[at], stage(place.folder, each), paths, extends))

    extended, left_out = [], {}
    needs_meanings = bool(meanings.notations.with_written_values())
    for at, digests in zip(
        candidates, place.cluster.map(_digest, comparisons, "Comparing"), strict=True
    ):
        incoming, of_parts = digests.load()
        if needs_meanings:
            meanings.note_given(incoming)
        stored = None if extends else _with_digests(session, candidates[at].documents, of_parts)
        kept, skipped = policy.sift(incoming, incomplete, stored)
        if extends:
            extended.append(kept.drop_columns("number"))
        rows = numbers((incoming if extends else skipped)["number"])
        if len(rows) == portions[at].size:
            portions[at] = replace(portions[at], size=0)
        elif len(rows):
            left_out[at] = portions[at], stage(place.folder, rows)
    for at, rest in zip(left_out, place.cluster.map(without_rows, left_out.values()), strict=True):
        portions[at] = rest
    return portions, extended


def _candidates(
    session: Session, place: Workplace, portions: Sequence[Portion]
) -> dict[int, _Candidates]:
    """By the portion's position. One scan of the store serves them all."""
    hashes = [each.load() for each in place.cluster.map(_id_hashes, portions)]
    owners = np.repeat(np.arange(len(hashes), dtype=np.int32), [*map(len, hashes)])
    wanted = pa.table({"id_hash": pa.chunked_array(hashes, pa.uint32()), "portion": owners})
    found = session.table("cluster.candidates", hashes=wanted)
    offsets = run_offsets(numbers(found["portion"])).tolist()
    groups = (found[start:stop] for start, stop in pairwise(offsets))
    return {
        rows["portion"][0].as_py(): _Candidates(Documents.of(rows), numbers(rows["id_hash"]))
        for rows in groups
    }


def _id_hashes(portion: Portion) -> Staged[pa.Array]:
    hashes = [id_hashes(each.batch.documents["id"]) for each in portion.staged]
    return stage(portion.staged.path.parent, pa.chunked_array(hashes).unique())


def _digest(task: _Comparison) -> Staged[tuple[pa.Table, list[pa.Table]]]:
    """The incoming documents that may be stored, numbered by their rows, and those in parts."""
    candidates, folder = task.candidates.load(), task.candidates.path.parent
    hashes = np.unique(candidates.id_hashes)

    def perhaps_stored() -> Iterator[pa.Table]:
        done = 0
        for documents in task.portion.documents():
            rows = pa.arange(done, done := done + len(documents))
            is_wanted = _among(numbers(id_hashes(documents["id"])), hashes)
            if is_wanted.any():
                yield documents.append_column("number", rows).filter(is_wanted)

    if task.keeps_content:
        return stage(folder, (pa.concat_tables(perhaps_stored()), []))
    in_parts = (
        batch.filter(_among(numbers(batch["number"]), candidates.documents.numbers))
        for path in task.parts
        for batch in read_documents(path, _DIGESTED)
    )
    with statements() as session:
        incoming = pa.concat_tables(_digested(session, perhaps_stored()))
        return stage(folder, (incoming, list(_digested(session, filter(len, in_parts)))))


def _among(values: Integers, ordered: Integers) -> Flags:
    is_among: Flags = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return is_among


def _digested(session: Statements, documents: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for batch in documents:
        yield session.table("cluster.digests", documents=batch)


def _with_digests(session: Session, documents: Documents, of_parts: list[pa.Table]) -> pa.Table:
    """Stored documents as the rules for ids compare them."""
    done = np.concatenate([NONE.numbers, *(numbers(each["number"]) for each in of_parts)])
    others = documents[~np.isin(documents.numbers, done)]
    of_file = _digested(session, batches(session, others, _DIGESTED, "Comparing"))
    digests = pa.concat_tables([*of_parts, *of_file]).sort_by("number")
    stored = read(session, documents, ["id", *BESIDE_CONTENT])
    for name in _DIGESTED:
        stored = stored.append_column(name, digests[name])
    return stored
