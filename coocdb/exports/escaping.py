"""Keeping users' text as text in files.

CSV and TSV cells are quoted, and guarded against being run as formulas. Formats that have no quotes
get their words percent-encoded, as in a URL, so that different words stay different.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from coocdb.errors import notify

WHITESPACE = r"[\s\x00]"

# This marks an empty or a shortened word. UTF-8 never has this byte, so no real word clashes.
_NO_CHARACTER = "%FF"
# A spreadsheet may run a cell that starts like this, so the cell gets a `'` unless it is a plain
# number. A cell that already starts with `'` gets another, so that a reader can undo the guard.
_FORMULA_START = r"^(?:['\t\r\n]|\s*[=+\-@])"
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def escape_words(
    words: Sequence[str], forbidden: str, path: Path, most_bytes: int | None = None
) -> list[str]:
    """Percent-encode the matches of the regex `forbidden`, and tell the user if any word changed.

    `urllib.parse.unquote` undoes this, except for an empty word and one that was cut short.
    """
    # A word's own "%" is encoded too, where a reader would take it for the start of a code.
    pattern = re.compile(f"{forbidden}|%(?=[0-9A-Fa-f]{{2}})")
    escaped = [
        pattern.sub(_encoded, word) if pattern.search(word) else word or _NO_CHARACTER
        for word in words
    ]
    if most_bytes is not None:
        escaped = [_shortened(word, most_bytes, line) for line, word in enumerate(escaped, 1)]
    changed = [(old, new) for old, new in zip(words, escaped, strict=True) if old != new]
    if changed:
        old, new = (word if len(word) <= 40 else f"{word[:20]}…{word[-12:]}" for word in changed[0])
        notify(
            f"{path}: escaped {len(changed):,} of the words, which this format cannot hold "
            f"as they are; {old!r} is written {new!r}"
        )
    return escaped


def _encoded(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode())


def _shortened(word: str, most_bytes: int, line: int) -> str:
    """Cut a word that is too long, and end it with its line's number to keep it unique."""
    if len(data := word.encode()) <= most_bytes:
        return word
    ending = f"{_NO_CHARACTER}{line}"
    return data[: most_bytes - len(ending)].decode(errors="ignore") + ending


def guard_formulas(
    column: pa.Array | pa.ChunkedArray, delimiter: str
) -> tuple[pa.Array | pa.ChunkedArray, int]:
    """Put a `'` before whatever a spreadsheet might run as a formula. Also count the cells changed.

    A spreadsheet that expects another delimiter ignores the quotes around a cell, and cuts it at
    that delimiter and at line breaks. So a formula may start after any of those too.
    """
    other_delimiters = ",;\t".replace(delimiter, "")
    # Group 1 is where such a spreadsheet would cut the cell, and group 2 starts a formula.
    inner = f"""([{other_delimiters}\\r\\n])('*[ "]*[=+\\-@])"""
    has_inner = pc.match_substring_regex(column, inner)
    starts = pc.and_not(
        pc.match_substring_regex(column, _FORMULA_START), pc.match_substring_regex(column, _NUMBER)
    )
    count = pc.sum(pc.or_(starts, has_inner)).as_py() or 0
    if not count:
        return column, 0
    column = pc.replace_substring_regex(column, inner, r"\1'\2")
    return pc.if_else(starts, pc.utf8_replace_slice(column, 0, 0, "'"), column), count


def quoted(text: pa.Array, delimiter: str) -> pa.Array:
    """Put double quotes around the cells that are empty or would break their row."""
    needs_quotes = pc.match_substring_regex(text, f'^$|["\r\n{delimiter}]')
    if not pc.any(needs_quotes).as_py():
        return text
    quote, nothing = pa.scalar('"', text.type), pa.scalar("", text.type)
    doubled = pc.replace_substring(text, '"', '""')
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise(quote, doubled, quote, nothing), text
    )
