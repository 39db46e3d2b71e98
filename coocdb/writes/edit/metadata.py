"""A table of fields for `update`: reading it, and finding the documents that its keys mean."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.errors import InputError, OptionError, listed, notify
from coocdb.fields.overlay import decoded, encoded, only, same_fields, without
from coocdb.options.ingest import SourceOptions, UpdateOptions
from coocdb.runtime.arrays import pc, to_numpy
from coocdb.sources.batch import joined
from coocdb.sources.files.discovery import read_files
from coocdb.sources.formats import COMPRESSED
from coocdb.sources.origin import SKIP_BAD_HINT, MissingFieldError
from coocdb.sources.values import read_values
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import find_ids


def read_metadata(options: UpdateOptions, store_path: Path | None) -> tuple[pa.Table, str | None]:
    """Read the table. Return each distinct `key` with its `fields`, and any delimiter."""
    # A key is read as a text is, so that 007 stays 007 and no row needs more than its key.
    given = {name: getattr(options, name) for name in ("input_format", "encoding", "sheet")}
    try:
        reading = SourceOptions.of(given, text_field=options.key or "id", id_field="")
        if isinstance(options.table, str | os.PathLike):
            source = read_files([options.table], reading, store_path)
        else:
            source = read_values(options.table, reading)
        batch = joined([part.read() for part in source.batches])
    except (InputError, OptionError) as error:
        # The readers word their messages for `add`, whose options `update` does not have.
        message = error.args[0].replace("--text-field", "--key")
        if isinstance(error, MissingFieldError):
            message = message.partition(". A table without a header")[0]
        raise type(error)(message.removesuffix(SKIP_BAD_HINT)) from error
    rows: dict[str, str] = {}
    has_text = False
    keys = batch.documents["text"].to_pylist()
    for key, fields in zip(keys, batch.documents["fields"].to_pylist(), strict=True):
        if '"text"' in fields.lower() and only(record := decoded(fields), ["text"]):
            fields, has_text = encoded(without(record, ["text"])), True
        if (earlier := rows.setdefault(key or "", fields)) != fields and key:
            _refuse_unless_equal(earlier, fields, f"the key {key!r} is in two rows that differ")
    if has_text:
        notify("the table's column 'text' is left out: to change a text, add it with --replace")
    table = pa.table([list(rows), list(rows.values())], pa.schema({"key": "str", "fields": "str"}))
    return table, next(iter(batch.delimiters.values()), None)


def match_keys(session: Session, rows: pa.Table) -> tuple[pa.Table, list[str]]:
    """Return `number`, `length` and `row` for each document that a key names, and unused keys.

    A key is tried as an id, then as an id without the spaces around it, and last as a file's name.
    """
    at, found = find_ids(session, rows["key"], ["length"], session.catalog.next_document)
    matches = [found.select(["number", "length"]).append_column("row", [at.astype(np.int64)])]
    unmatched: list[str] = []
    if len(others := np.delete(np.arange(len(rows)), at)):
        ids = pc.utf8_trim_whitespace(rows["key"].take(others))
        at, found = find_ids(session, ids, ["length"], session.catalog.next_document)
        matches.append(found.select(["number", "length"]).append_column("row", [others[at]]))
        files, unmatched = _files_named(session, rows, np.delete(others, at))
        by_file = session.table("sources.of_files", files=files)
        # A row for one document says more than a row for its whole file.
        taken = pa.concat_tables(matches)["number"]
        matches.append(by_file.filter(pc.invert(pc.is_in(by_file["number"], taken))))
    table = pa.concat_tables(matches).sort_by("number")
    is_repeat = np.diff(to_numpy(table["number"]), prepend=-1) == 0
    for place in np.flatnonzero(is_repeat):
        a, b = rows.take(table["row"][place - 1 : place + 1]).to_pylist()
        cause = f"the keys {a['key']!r} and {b['key']!r} mean one document, but their rows differ"
        _refuse_unless_equal(a["fields"], b["fields"], cause)
    return table.filter(~is_repeat), unmatched


def _files_named(
    session: Session, rows: pa.Table, places: np.ndarray
) -> tuple[pa.Table, list[str]]:
    """Return the `source` that each of the rows at `places` names, and the keys that name none."""
    sources = defaultdict(set)
    for (source,) in session.rows("sources.file_names") if len(places) else ():
        for name in _names_of(source):
            sources[name].add(source)
    files, unmatched = [], []
    for row, key in zip(places.tolist(), rows["key"].take(places).to_pylist(), strict=True):
        name = key.strip().replace("\\", "/").removeprefix("./")
        fitting = sources.get(name, set())
        if len(fitting) > 1:
            raise InputError(
                f"the key {key!r} fits several files, so nothing was updated: "
                f"{listed(sorted(fitting))}. Give its folder and extension too, or a document's id"
            )
        files += [{"source": source, "row": row} for source in fitting]
        unmatched += [] if fitting else [key]
    return pa.Table.from_pylist(files, pa.schema({"source": "str", "row": "int64"})), unmatched


def _names_of(source: str) -> Iterator[str]:
    """Yield a file's name, with or without its extension, after any number of its folders."""
    *folders, name = source.split("/")
    names = [name]
    while (stem := Path(names[-1]).stem) != names[-1]:
        names.append(stem)
        if Path(names[-2]).suffix.lower() not in COMPRESSED:
            break
    for start in range(len(folders) + 1):
        yield from ("/".join([*folders[start:], each]) for each in names)


def _refuse_unless_equal(fields: str, others: str, cause: str) -> None:
    if not same_fields(fields, others):
        raise InputError(f"{cause}, so nothing was updated")
