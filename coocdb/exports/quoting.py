"""Text as cells of CSV or TSV: quoted, and safe to open in a spreadsheet."""

import pyarrow as pa
import pyarrow.compute as pc

# A plain signed number is no formula. The quote is here so that the guard can be undone.
_RISKY = r"^(?:['\t\r\n]|\s*[=+\-@])"
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def guard_formulas(
    column: pa.Array | pa.ChunkedArray,
) -> tuple[pa.Array | pa.ChunkedArray, int]:
    """The column with a `'` before each risky cell, and how many those were."""
    risky = pc.and_not(
        pc.match_substring_regex(column, _RISKY), pc.match_substring_regex(column, _NUMBER)
    )
    count = pc.sum(risky).as_py() or 0
    if not count:
        return column, 0
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column), count


def quoted(text: pa.Array, delimiter: str) -> pa.Array:
    """Cells in double quotes, where they are empty or would break their row."""
    needs_quotes = pc.match_substring_regex(text, f'^$|["\r\n{delimiter}]')
    if not pc.any(needs_quotes).as_py():
        return text
    quote, nothing = pa.scalar('"', text.type), pa.scalar("", text.type)
    doubled = pc.replace_substring(text, '"', '""')
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise(quote, doubled, quote, nothing), text
    )
