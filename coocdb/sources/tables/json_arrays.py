"""Reads a JSON file a row at a time: an array of rows, rows one after another, or one object.

A single object may be one document, or a whole table in a layout that `_rows_in` knows.
"""

import codecs
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from coocdb.errors import InputError
from coocdb.fields.overlay import Record
from coocdb.options.ingest import SourceOptions
from coocdb.sources.batch import MAX_DOCUMENT_BYTES, joined
from coocdb.sources.chunks import Chunk, batched
from coocdb.sources.files.blocks import BlockCutter
from coocdb.sources.files.decoding import undecodable
from coocdb.sources.files.streams import File
from coocdb.sources.key_fields import KeyFields, matching_names, missing_field
from coocdb.sources.origin import TOO_LARGE, Faults
from coocdb.sources.rows import read_items
from coocdb.sources.tables.json_lines import not_json

# White space, with the byte-order mark and the Ctrl-Z that ends files from DOS.
_SPACE = r"[ \t\r\n\ufeff\x1a]*"
_START = re.compile(rf"{_SPACE}(\[?){_SPACE}")
# Two patterns each, for rows in an array and for rows one after another: what follows a row, and
# what follows the last row.
_ARRAY = re.compile(rf"{_SPACE}(?:,{_SPACE}|(?=\]))"), re.compile(rf"\]{_SPACE}\Z")
_SERIES = re.compile(_SPACE), re.compile(r"\Z")
_decode = json.JSONDecoder().raw_decode
# No number, keyword or escape is longer than this. So an error this near the end of the buffer may
# only mean that the rest has not been read yet.
_MARGIN = 64
_MORE = "not valid JSON: more follows the array; try --input-format jsonl"

# Several words that end in a full stop or the like.
_SENTENCE = re.compile(r"\S\s.*[.!?]\W*$|.[。！？]$")
_UNSPACED_WORDS = re.compile(r"[\u3040-\u9fff]{6}|\w[。！？，、]")  # of Chinese or Japanese


def chunks(file: File) -> Iterator[Chunk]:
    origin = replace(file.origin, counts_lines=False)
    with file.open() as stream:
        for items, numbers, size in batched(_with_error(_rows(BlockCutter(file, stream)))):
            error = items.pop() if isinstance(items[-1], InputError) else None
            left_out = [origin.left_out(error)] if error else []
            batch = read_items(
                items, Faults(origin, numbers[: len(items)]), is_first=numbers[0] == 1
            )
            yield Chunk(joined([batch, *left_out]), size, len(items))


def _with_error(rows: Iterator[tuple[Any, int]]) -> Iterator[tuple[Any, int]]:
    """Yield the rows, and an error as the last item, so that --skip-bad keeps those before it."""
    try:
        yield from rows
    except InputError as error:
        yield error, 0


def _rows(cutter: BlockCutter) -> Iterator[tuple[Any, int]]:
    """Yield each row, with the number of characters that it took.

    A row that fails to parse near the end of the buffer is tried again once more has been read.
    """
    text, column = _text(cutter), 0  # `column` is where the buffer starts within its first line
    start = _START.match(text)
    assert start
    at, is_array = start.end(), bool(start[1])
    gap, ending = _ARRAY if is_array else _SERIES
    is_first = True
    while not (cutter.is_at_end and ending.match(text, at)):
        try:
            value, end = _decode(text, at)
            after = gap.match(text, end)
            if not after or (not cutter.is_at_end and after.end() + _MARGIN > len(text)):
                stop = after.end() if after else end
                raise json.JSONDecodeError("expected ',' or ']'", text, stop)
            is_whole_file = is_first and not is_array and after.end() == len(text)
            is_one_object = is_whole_file and isinstance(value, dict)
            rows = _rows_in(value, cutter.file.origin.options) if is_one_object else [value]
            for row in rows:
                yield {} if row is None else row, (end - at) // len(rows)
            at, is_first = after.end(), False
            continue
        except json.JSONDecodeError as error:
            error_at = error.pos
            may_be_cut_off = "Unterminated" in error.msg or len(text[error_at:].strip()) < _MARGIN
            error.colno += column if error.lineno == 1 else 0
            cause = _MORE if is_array and text.startswith("]", at) else not_json(error)
        except (ValueError, RecursionError) as error:
            error_at, may_be_cut_off, cause = at, False, not_json(error)
        if len(text) - at > MAX_DOCUMENT_BYTES:
            error_at, may_be_cut_off, cause = at, False, TOO_LARGE
        if cutter.is_at_end or not may_be_cut_off:
            line = cutter.line + text.count("\n", 0, error_at)
            raise InputError(f"{cutter.file.origin.place(line)}: {cause}")
        # Drop the rows that were yielded, and read more.
        lines = text.count("\n", 0, at)
        column = at - text.rfind("\n", 0, at) - 1 + (0 if lines else column)
        cutter.drop(len(text[:at].encode()), lines)
        cutter.fill()
        text, at = _text(cutter), 0


def _text(cutter: BlockCutter) -> str:
    """Decode the buffer, and leave a character that is cut off for when more has been read."""
    try:
        return codecs.utf_8_decode(cutter.buffer, None, cutter.is_at_end)[0]
    except UnicodeDecodeError as error:
        origin, line = cutter.file.origin, cutter.line + cutter.buffer.count(b"\n", 0, error.start)
        raise InputError(f"{origin.place(line)}: {undecodable(origin.options.encoding)}") from error


def _rows_in(whole: Record, options: SourceOptions) -> list[Any]:
    """Return the rows of the table that an object holds. If it holds none, it is the only row."""
    keys, values = KeyFields.of(options), list(whole.values())
    are_objects = all(isinstance(value, dict) for value in values)

    def has_fields(names: Collection[str]) -> bool:
        """Tell whether these keys give the fields to read, where `a` stands for a path `a.b`."""
        roots = {name.partition(".")[0]: name for name in keys.names}
        return not missing_field(
            options, [*names, *(roots[root] for root in roots if root in names)]
        )

    if not missing_field(options, whole):
        if are_objects:  # {column: {label: cell}}
            labels = dict.fromkeys(label for column in values for label in column)
            return _labelled({at: {k: v.get(at) for k, v in whole.items()} for at in labels})
        if _are_columns(whole, keys, options):  # {column: [cell]}
            return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
    if has_fields(whole):
        return [whole]
    if are_objects and any(map(has_fields, values)):  # {label: {column: cell}}
        return _labelled(whole)
    names, data = whole.get("columns"), whole.get("data")  # {"columns": [name], "data": [[cell]]}
    if isinstance(names, list) and isinstance(data, list):
        names = list(map(str, names))
        if all(isinstance(row, list) and len(row) == len(names) for row in data):
            return [dict(zip(names, row, strict=True)) for row in data]
    # The rows beside a description of them: {"schema": ..., "data": [{column: cell}]}
    lists = [v for v in values if isinstance(v, list) and v and {dict}.issuperset(map(type, v))]
    tables = [rows for rows in lists if any(map(has_fields, rows))] or lists
    return tables[0] if len(tables) == 1 else [whole]


def _are_columns(whole: Record, keys: KeyFields, options: SourceOptions) -> bool:
    """Tell whether an object's lists are columns, rather than one document's tokens and tags."""
    values = list(whole.values())
    if not all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return False
    if matching_names(keys.id, whole) or options.separator:
        return True
    cells = [
        cell for role in keys.texts for name in matching_names(role, whole) for cell in whole[name]
    ]
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    # Texts have several words and tokens one. A lone list must also look like whole sentences.
    if not values[1:]:
        return 2 * sum(bool(_SENTENCE.search(text[-200:])) for text in texts) > len(texts)
    return 2 * sum(map(_has_several_words, texts)) >= len(texts) > 0


def _has_several_words(text: str) -> bool:
    return " " in text or len(text) > 20 or bool(_UNSPACED_WORDS.search(text))


def _labelled(rows: dict[str, Record]) -> list[Record]:
    """Return the rows, with each one's label as the field `index` unless the labels just count."""
    if list(rows) == [str(number) for number in range(len(rows))]:
        return list(rows.values())
    return [{"index": label} | row for label, row in rows.items()]
