"""New files that hold all the texts of a stored file whose path is gone.

Such a file may be the stored one, moved or compressed, or someone else's equal answer. Only the
user knows which, so the call is refused until --equal-files says.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.errors import InputError, listed, notify
from coocdb.options.ingest import AddOptions
from coocdb.runtime.arrays import Integers, pc, to_numpy, whole
from coocdb.runtime.engine import literal
from coocdb.sources.formats import COMPRESSED
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents
from coocdb.writes.add.classify import stored_text_keys
from coocdb.writes.add.labels import Provenance
from coocdb.writes.add.sources import (
    StoredFile,
    Survey,
    ancestors,
    as_table,
    documents_of,
    nearest,
    stored_files,
)
from coocdb.writes.change import Change

_NAMES_IN_A_COMMAND = 50


class EqualFiles(NamedTuple):
    """Pairs of a gone file and a new one, and the gone files' documents with their `pair`."""

    pairs: list[tuple[StoredFile, StoredFile]]
    documents: pa.Table


def find_equal_files(
    session: Session,
    survey: Survey,
    known: Set[str],
    keys_of: Callable[[Sequence[str]], pa.Table],
) -> EqualFiles | None:
    """Pair new files one to one with gone files whose texts they have, each at its place.

    A file is new if its ids are places and it is not `known`, which means that none of them is
    stored. `keys_of` hashes the texts of the named files, as `Executor.keys_of` does.
    """
    names = survey.summary.openings.keys() - known
    if not (
        new := [file for file in survey.files_read.values() if file.name in names and file.path]
    ):
        return None
    # Only the stored files that start like a new one are compared, and only if they have text.
    prefix = survey.labeller.prefix
    alike = stored_files(session, "opening_like", files=as_table(new), prefix=prefix)
    if not (gone := [file for file in alike if _is_gone(survey, file)]):
        return None
    documents = documents_of(session, gone).filter(~pc.field("is_upload"))
    with_text = documents["file"].filter(pc.greater(documents["length"], 0))
    documents = documents.filter(pc.is_in(documents["file"], with_text))
    if not len(documents):
        return None
    if None not in (openings := {file.opening for file in gone}):  # None may be any opening
        new = [file for file in new if file.opening in openings]
    old_keys = to_numpy(stored_text_keys(session, Documents.of(documents), prefix)["place_key"])
    matcher = _Matcher(new, keys_of([file.name for file in new]))
    matches = matcher.match(gone, _by_file(old_keys, to_numpy(documents["file"]), len(gone)))
    if not matches:
        return None
    pair = pc.index_in(documents["file"], pa.array(matches, pa.int64()))
    pairs = [(gone[old], new[match]) for old, match in matches.items()]
    return EqualFiles(pairs, documents.append_column("pair", pair).filter(pair.is_valid()))


def have_moved(equal: EqualFiles, survey: Survey, options: AddOptions) -> bool:
    """Tell whether the equal files count as moved, or refuse the call if the user has to say.

    Without --equal-files, they have moved only if --sync names their old places, and none of their
    documents is protected: changed by `update`, merged, or of unrecorded origin.
    """
    if options.equal_files:
        return options.equal_files == "moved"
    protected = set(equal.documents["pair"].filter(equal.documents["is_protected"]).to_pylist())
    in_doubt = [
        (old, new)
        for pair, (old, new) in enumerate(equal.pairs)
        if pair in protected or not (options.sync and survey.is_named(old.name, Provenance()))
    ]
    if in_doubt:
        old, new = in_doubt[0]
        more = f" (files like this: {len(in_doubt):,})" if in_doubt[1:] else ""
        raise InputError(
            f"{new.name + new.suffix!r} has all the texts of the stored {old.name + old.suffix!r}, "
            f"which is gone{more}. If it is that file, moved or compressed, give --equal-files "
            "moved. If it is another file, give --equal-files new"
        )
    return True


def rename(change: Change, equal: EqualFiles) -> None:
    """Give the documents of moved files their new sources and ids."""
    documents, news = equal.documents, [new for _, new in equal.pairs]
    sources = pa.array([new.name for new in news]).take(documents["pair"])
    stems = pa.array([new.prefix + new.name + new.suffix for new in news]).take(documents["pair"])
    ids = pc.binary_join_element_wise(stems, documents["place"], "")
    change.rename(pa.table({"number": documents["number"], "id": ids, "source": sources}))
    change.session.run("sources.delete", files=as_table([old for old, _ in equal.pairs]))


def list_files_left_behind(
    session: Session, survey: Survey, equal: EqualFiles, syncs: bool
) -> None:
    """Tell the user which stored files of the moved files' old folders are still gone."""
    folders = {_old_folder(old.name, new.name) for old, new in equal.pairs}
    files = stored_files(session, "all", prefix=survey.labeller.prefix)
    nearby = {f.name for f in files if f.path and nearest(f"./{f.name}", folders) is not None}
    if syncs:  # --sync removes the gone files under the paths that it names
        nearby = {name for name in nearby if not survey.is_named(name, Provenance())}
    if gone := set(filter(survey.is_gone, nearby)):
        gone &= {name for (name,) in session.rows("sources.file_names")}
    if names := sorted(gone):
        condition = f"source IN ({', '.join(map(literal, names[:_NAMES_IN_A_COMMAND]))})"
        # Double quotes read better, but a shell gives these characters a meaning inside them.
        quoted = shlex.quote(condition) if re.search(r'["$`\\!]', condition) else f'"{condition}"'
        which = "them" if len(names) <= _NAMES_IN_A_COMMAND else f"the first {_NAMES_IN_A_COMMAND}"
        notify(
            f"these stored files of the old folder are still gone: {listed(names)}. "
            f"To remove {which}, run `coocdb remove STORE --where {quoted}`"
        )


def _old_folder(old: str, new: str) -> str:
    """Return the folder that a file has left, after "./". For a/in/x and b/in/x, that is ./a."""
    folders = list(zip(ancestors(f"./{old}"), ancestors(f"./{new}"), strict=False))[1:]
    for before, after in folders:
        if before == after or before.rpartition("/")[2] != after.rpartition("/")[2]:
            return before
    return folders[-1][0]


def _is_gone(survey: Survey, file: StoredFile) -> bool:
    """Tell whether a file is gone, or is a sheet that its workbook no longer has."""
    if sheet := survey.summary.sheets.get(file.name):
        is_read = file.suffix == survey.files_read[file.name].suffix
        return not is_read and file.sheet not in ("", *sheet.all_names)
    return survey.is_gone(file.name)


class _Matcher:
    """Finds the new files that have all the rows of an old one.

    Comparing every pair would take quadratic time. So an old file is compared only with the new
    files that have its rarest row, and first with those of the same name.
    """

    def __init__(self, files: Sequence[StoredFile], keys: pa.Table) -> None:
        # A row is the hash of a text and its place, and its owner is its file's position.
        owners, rows = to_numpy(keys["file"]), to_numpy(whole(keys["place_key"]))
        order = np.argsort(rows, stable=True)
        self._files, self._rows, self._owners = files, rows[order], owners[order]
        self._rows_of = _by_file(rows, owners, len(files))
        self._taken: set[int] = set()

    def match(self, old: Sequence[StoredFile], rows_of: Sequence[Integers]) -> dict[int, int]:
        """Return the position of a new file for each position of an old file that has a match."""
        # Longer files choose first, since fewer new files fit them.
        by_size = sorted(range(len(old)), key=lambda at: -len(rows_of[at]))
        rarest = {at: self._rarest(rows_of[at]) for at in by_size if len(rows_of[at])}
        matches: dict[int, int] = {}
        for depth in (2, 1, 0):  # the same folder and name, the same name, any name
            candidates: dict[tuple[int, int], dict[str, list[int]]] = {}
            for at, span in rarest.items():
                if at not in matches:
                    if span not in candidates:
                        candidates[span] = self._by_name(span, depth)
                    namesakes = candidates[span][_tail(old[at].name, depth)]
                    if (found := self._take(namesakes, rows_of[at])) is not None:
                        matches[at] = found
        return dict(sorted(matches.items()))

    def _rarest(self, rows: Integers) -> tuple[int, int]:
        """Return where the rarest of these rows starts and stops among the sorted new rows."""
        starts, stops = self._rows.searchsorted(rows), self._rows.searchsorted(rows, "right")
        at = np.argmin(stops - starts)
        return int(starts[at]), int(stops[at])

    def _by_name(self, span: tuple[int, int], depth: int) -> dict[str, list[int]]:
        """Group the files that have one row by name. The shortest file of a group comes last."""
        groups = defaultdict(list)
        owners = self._owners[slice(*span)].tolist()
        for at in sorted(owners, key=lambda at: (len(self._rows_of[at]), at), reverse=True):
            groups[_tail(self._files[at].name, depth)].append(at)
        return groups

    def _take(self, candidates: list[int], rows: Integers) -> int | None:
        """Take the last of the candidates that has all these rows and is still free."""
        for place in reversed(range(len(candidates))):
            if (at := candidates[place]) in self._taken:
                del candidates[place]
            elif len(rows) == 1 or np.isin(rows, self._rows_of[at]).all():
                self._taken.add(at)
                return at
        return None


def _by_file(values: Integers, files: Integers, count: int) -> list[Integers]:
    """Split values into one array for each of `count` files."""
    order = np.argsort(files, stable=True)
    return np.split(values[order], np.searchsorted(files[order], np.arange(1, count)))


def _tail(name: str, depth: int) -> str:
    """Return the last `depth` parts of a name, without a suffix such as .gz."""
    stem, dot, suffix = name.rpartition(".")
    parts = (stem if dot + suffix.lower() in COMPRESSED else name).split("/")
    return "/".join(parts[-depth:]) if depth else ""
