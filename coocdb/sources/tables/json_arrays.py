"""Reads JSON a row at a time: an array of rows, rows one after another, or one object."""

import codecs
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from coocdb.errors import InputError
from coocdb.options.ingest import SourceOptions
from coocdb.sources.batch import MAX_DOCUMENT_BYTES, joined
from coocdb.sources.chunks import Chunk, batched
from coocdb.sources.fields import Record
from coocdb.sources.files.blocks import BlockCutter
from coocdb.sources.files.decoding import undecodable
from coocdb.sources.files.streams import File
from coocdb.sources.origin import TOO_LARGE, Faults
from coocdb.sources.roles import Roles, lacking, spellings
from coocdb.sources.rows import read_items
from coocdb.sources.tables.json_lines import not_json

_SPACE = r"[ \t\r\n\ufeff\x1a]*"
_START = re.compile(rf"{_SPACE}(\[?){_SPACE}")
# What follows a row, and what follows the last one: in an array, and without one.
_ARRAY = re.compile(rf"{_SPACE}(?:,{_SPACE}|(?=\]))"), re.compile(rf"\]{_SPACE}\Z")
_SERIES = re.compile(_SPACE), re.compile(r"\Z")
_decode = json.JSONDecoder().raw_decode
# No number, keyword or escape is longer, so an error this near the end may be just the end.
_MARGIN = 64
_MORE = "not valid JSON: more follows the array; try --input-format jsonl"

_SENTENCE = re.compile(r"\S\s.*[.!?]\W*$|.[。！？]$")
_UNSPACED_WORDS = re.compile(r"[\u3040-\u9fff]{6}|\w[。！？，、]")  # of Chinese or Japanese


def chunks(file: File) -> Iterator[Chunk]:
    origin = replace(file.origin, counts_lines=False)
    with file.open() as stream:
        for items, numbers, size in batched(_with_error(_rows(BlockCutter(file, stream)))):
            error = items.pop() if isinstance(items[-1], InputError) else None
            faults = Faults(origin, numbers[: len(items)])
            left_out = [origin.left_out(error)] if error else []
            batch = read_items(items, numbers[: len(items)], faults, is_first=numbers[0] == 1)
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
    text, column = _text(cutter), 0
    start = _START.match(text)
    assert start
    at, (gap, ending) = start.end(), _ARRAY if start[1] else _SERIES
    first = None if start[1] else at  # where a value starts that may be the whole file
    while not (cutter.is_at_end and ending.match(text, at)):
        try:
            value, end = _decode(text, at)
            after = gap.match(text, end)
            if not after or (not cutter.is_at_end and after.end() + _MARGIN > len(text)):
                raise json.JSONDecodeError(
                    "expected ',' or ']'", text, after.end() if after else end
                )
            is_whole = at == first and after.end() == len(text) and isinstance(value, dict)
            rows = _rows_in(value, cutter.file.origin.options) if is_whole else [value]
            for row in rows:
                yield {} if row is None else row, (end - at) // len(rows)
            at = after.end()
            continue
        except json.JSONDecodeError as error:
            place, may_go_on = error.pos, "Unterminated" in error.msg
            error.colno += column if error.lineno == 1 else 0
            cause = _MORE if start[1] and text.startswith("]", at) else not_json(error)
            may_go_on |= len(text[place:].strip()) < _MARGIN
        except (ValueError, RecursionError) as error:
            place, may_go_on, cause = at, False, not_json(error)
        if len(text) - at > MAX_DOCUMENT_BYTES:
            place, may_go_on, cause = at, False, TOO_LARGE
        if cutter.is_at_end or not may_go_on:
            line = cutter.line + text.count("\n", 0, place)
            raise InputError(f"{cutter.file.origin.place(line)}: {cause}")
        lines = text.count("\n", 0, at)
        column = at - text.rfind("\n", 0, at) - 1 + (0 if lines else column)
        cutter.drop(len(text[:at].encode()), lines)
        cutter.fill()
        text, at, first = _text(cutter), 0, 0 if at == first else None


def _text(cutter: BlockCutter) -> str:
    try:
        return codecs.utf_8_decode(cutter.buffer, None, cutter.is_at_end)[0]
    except UnicodeDecodeError as error:
        origin, line = cutter.file.origin, cutter.line + cutter.buffer.count(b"\n", 0, error.start)
        raise InputError(f"{origin.place(line)}: {undecodable(origin.options.encoding)}") from error


def _rows_in(whole: Record, options: SourceOptions) -> list[Any]:
    """Return the rows of the table that an object holds. If it holds none, it is the only row."""
    roles, values = Roles.of(options), list(whole.values())
    are_objects = all(isinstance(value, dict) for value in values)

    def has_fields(names: Collection[str]) -> bool:
        roots = {name.partition(".")[0]: name for name in roles.names}
        return not lacking(options, [*names, *(roots[root] for root in roots if root in names)])

    if not lacking(options, whole):
        if are_objects:  # {column: {label: cell}}
            labels = dict.fromkeys(label for column in values for label in column)
            return _labelled({at: {k: v.get(at) for k, v in whole.items()} for at in labels})
        if _are_columns(whole, roles, options):  # {column: [cell]}
            return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
    if has_fields(whole):
        return [whole]
    if are_objects and any(map(has_fields, values)):  # {label: {column: cell}}
        return _labelled(whole)
    names, data = whole.get("columns"), whole.get("data")
    if isinstance(names, list) and isinstance(data, list):
        names = list(map(str, names))
        if all(isinstance(row, list) and len(row) == len(names) for row in data):
            return [dict(zip(names, row, strict=True)) for row in data]
    # The rows beside a description of them: {"schema": ..., "data": [{column: cell}]}
    lists = [v for v in values if isinstance(v, list) and v and {dict}.issuperset(map(type, v))]
    tables = [rows for rows in lists if any(map(has_fields, rows))] or lists
    return tables[0] if len(tables) == 1 else [whole]


def _are_columns(whole: Record, roles: Roles, options: SourceOptions) -> bool:
    """Tell whether an object's lists are columns, rather than one document's tokens and tags."""
    values = list(whole.values())
    if not all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return False
    if spellings(roles.id, whole) or options.separator:
        return True
    cells = [
        cell for role in roles.texts for name in spellings(role, whole) for cell in whole[name]
    ]
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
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
