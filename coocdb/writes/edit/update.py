"""Changing the fields of stored documents. Nothing is counted again."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from coocdb.fields.overlay import LAYERS, Layers, edit_layers, encoded
from coocdb.options.ingest import LocaleOptions, SourceOptions, UpdateOptions
from coocdb.reports import Report
from coocdb.runtime.arrays import Integers, pc, to_numpy, whole
from coocdb.sources.fields import constants
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, batches, pad_rows
from coocdb.writes.add.parsing import parse_again, parse_constants, parse_table
from coocdb.writes.change import Change
from coocdb.writes.edit.metadata import match_keys
from coocdb.writes.edit.remove import chosen


def update(session: Session, ids: Sequence[str] | None, options: UpdateOptions) -> Report:
    """Set and unset fields or, given neither, read dates and numbers as the options say."""
    documents = chosen(session, ids, options.where, options.missing_ok, "updated")
    if not (options.set or options.unset):
        only_doubts = ids is None and options.where is None
        return parse_again(session, documents, options, only_doubts)
    patch = encoded(dict.fromkeys(options.unset or ()) | constants(SourceOptions(set=options.set)))
    parsed_json, unparsed = parse_constants(patch, options)
    sizes = np.full(len(documents), len(patch.encode()))
    report = _edit(session, documents, lambda layers: layers.patched(patch, parsed_json), sizes)
    report.unparsed = unparsed
    return report


def update_from(
    session: Session, rows: pa.Table, delimiter: str | None, options: LocaleOptions
) -> Report:
    """Give each row's `fields` to the documents that its `key` stands for."""
    matches, unmatched = match_keys(session, rows)
    parsed_json, unparsed = parse_table(rows["fields"], delimiter, options)
    sizes = to_numpy(pc.binary_length(rows["fields"]).take(matches["row"])).astype(np.int64)
    # One row may stand for all the documents of a file, so it is copied only a batch at a time.
    patches = (
        pa.DictionaryArray.from_arrays(whole(matches["row"]), whole(each))
        for each in (rows["fields"], parsed_json)
    )
    report = _edit(session, Documents.of(matches), Layers.patched, sizes, *patches)
    report.unmatched, report.unparsed = unmatched, unparsed
    return report


def _edit(
    session: Session,
    documents: Documents,
    edit: Callable[..., Layers],
    patch_sizes: Integers,
    *more: pa.DictionaryArray,
) -> Report:
    """Apply `edit` to the fields of each document, and finish the change.

    `edit` takes a document's `Layers`, and then its entry in each array of `more`. `patch_sizes`
    says how many bytes of fields each document is given.
    """
    change, report, done = Change(session), Report(), 0
    growth = 2 * patch_sizes  # a patch is stored both in `fields` and in `overlay`
    pad_rows(session, documents.numbers, growth)  # once, and not for each batch
    for batch in batches(session, documents, LAYERS, "Updating", growth):
        given = (each.slice(done, len(batch)).dictionary_decode() for each in more)
        edited = edit_layers(batch, edit, *given)
        report.updated += change.set_fields(batch, edited)
        done += len(batch)
    report.skipped = len(documents) - report.updated
    # The digests of earlier calls cover the old values, and could confirm a guess of an erased one.
    session.run("changes.forget_calls")
    change.finish()
    return report
