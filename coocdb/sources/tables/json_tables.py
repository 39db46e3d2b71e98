"""Finds the rows of a JSON file that is one object, such as pandas and R write for a table."""

import re
from collections.abc import Collection
from typing import Any

from coocdb.options.ingest import SourceOptions
from coocdb.sources.fields import Record
from coocdb.sources.roles import Roles, lacking, spellings

_SENTENCE = re.compile(r"\S\s.*[.!?]\W*$|.[。！？]$")
_UNSPACED_WORDS = re.compile(r"[\u3040-\u9fff]{6}|\w[。！？，、]")  # of Chinese or Japanese


def rows_in(whole: Record, options: SourceOptions) -> list[Any]:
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
