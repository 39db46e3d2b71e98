"""Text as cells of CSV or TSV: quoted, and safe to open in a spreadsheet."""

import pyarrow as pa
import pyarrow.compute as pc

# A plain signed number is no formula. The quote is here so that the guard can be undone.
_RISKY = r"^(?:['\t\r\n]|\s*[=+\-@])"
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def guard_formulas(
    column: pa.Array | pa.ChunkedArray, delimiter: str
) -> tuple[pa.Array | pa.ChunkedArray, int]:
    """Put a `'` before whatever a spreadsheet might run as a formula. Also count the cells changed.

    A spreadsheet that expects another delimiter ignores the quotes around a cell, and cuts it at
    that delimiter and at line breaks. So a formula may start after any of those too.
    """
    others = ",;\t".replace(delimiter, "")
    inner = f"""([{others}\\r\\n])('*[ "]*[=+\\-@])"""
    has_inner = pc.match_substring_regex(column, inner)
    starts = pc.and_not(
        pc.match_substring_regex(column, _RISKY), pc.match_substring_regex(column, _NUMBER)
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
