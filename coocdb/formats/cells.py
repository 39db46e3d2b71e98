"""Text that a spreadsheet can open without running it."""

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
