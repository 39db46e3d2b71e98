"""Prints the results that are not plain tables: a store's description, and a concordance."""

import re
import shutil
import sys
from typing import TYPE_CHECKING, Any

from coocdb.cli.tables import bold, clipped, padded, width_of
from coocdb.cli.terminal import show
from coocdb.display.values import cell_text, harmless
from coocdb.options.index import CountingOptions, TokenOptions, spelled

if TYPE_CHECKING:
    import pyarrow as pa

_SPACES = re.compile(r"\s+")
# A long row of one mark, as in a table of contents, is shortened to three.
_LEADER = re.compile(r"([.·_=*-])(?: ?\1){5,}")
_LONGEST_LABEL = 28


def show_info(info: dict[str, Any]) -> None:
    """Print what `Store.info` returns, with a line for each figure."""

    def share(name: str) -> str:
        return "" if info[name] is None else f" ({info[name]:.1%} seen once)"

    tokens = vars(TokenOptions.of(info["settings"]))
    sparse, dense = size_text(info["sparse_bytes"]), size_text(info["dense_bytes"])
    lines = {
        "documents": f"{info['documents']:,}",
        "tokens": f"{info['tokens']:,}",
        "words": f"{info['words']:,}{share('words_seen_once')}",
        "pairs": f"{info['pairs']:,}{share('pairs_seen_once')}",
        "density": f"{info['density']:.3g}",
        "zipf slope": "none" if info["zipf_slope"] is None else f"{info['zipf_slope']:.2f}",
        "matrix": f"{sparse} sparse, {dense} dense",
        "tokenizing": " ".join(spelled(name, value) for name, value in tokens.items() if value),
        "counting": CountingOptions.of(info["settings"]).summary(),
        "indexes": ", ".join(info["indexes"]),
        "vectors": _vectors(info["vectors"]),
        "size": f"{size_text(info['size'] or 0)}, format version {info['format_version']}",
    }
    show("\n".join(f"{name:<12}{harmless(value)}" for name, value in lines.items()))


def size_text(size: int) -> str:
    """Return a number of bytes as people read it, such as "1.5 MB"."""
    from rich.filesize import decimal

    return decimal(size)


def _vectors(vectors: dict[str, Any] | None) -> str:
    if vectors is None:
        return "none"
    age = "older than the documents" if vectors["stale"] else "current"
    return f"{vectors['words']:,} words, {vectors['dimensions']} dimensions, {age}"


def show_concordance(lines: "pa.Table") -> None:
    """Print concordance lines with their words aligned. The word and the --near word are bold."""
    rows = lines.to_pylist()
    labels = []  # the id and any fields, each with its header first
    for name in lines.column_names[: lines.column_names.index("before")]:
        cells = [harmless(name), *(cell_text(row[name]) for row in rows)]
        cells = [clipped(cell, _LONGEST_LABEL, keep_end=name in ("id", "source")) for cell in cells]
        width = max(map(width_of, cells))
        labels.append([padded(cell, width) for cell in cells])
    heading, *ids = map("  ".join, zip(*labels, strict=True))
    id_width = width_of(heading)
    room = sys.maxsize
    if sys.stdout.isatty():
        longest_word = max((width_of(row["word"]) for row in rows), default=0)
        room = max((shutil.get_terminal_size().columns - id_width - longest_word - 2) // 2, 10)
    sides = [_sides(row, room) for row in rows]
    left_width = max((width for _, width, _ in sides), default=0)
    header = bold(f"{heading}  {padded('', left_width)}word")
    laid_out = [
        f"{id}  {' ' * (left_width - width)}{left}{right}".rstrip()
        for id, (left, width, right) in zip(ids, sides, strict=True)
    ]
    show("\n".join([header, *laid_out]))


def _sides(row: dict[str, Any], room: int) -> tuple[str, int, str]:
    """Return the text left of the word, its width, and the word with the text right of it.

    Each side is shortened to `room` columns.
    """
    start, end, at = row["near_start"], row["near_end"], len(row["before"])
    after_at = at + len(row["word"])
    left = _pieces(row["before"], start, end)
    right = _pieces(row["after"], start - after_at, end - after_at)
    # The left side is reversed for `_within`, which expects text that runs away from the word.
    left = [piece[::-1] for piece in _within([piece[::-1] for piece in left[::-1]], room)][::-1]
    right = _within(right, room)
    word = bold(harmless(row["word"]))
    return _highlighted(left), width_of("".join(left)), word + _highlighted(right)


def _within(pieces: list[str], room: int) -> list[str]:
    """Shorten one side of a line to `room` columns, while keeping the --near word in sight.

    `pieces` are the text between the two words, the --near word, and the text beyond it.
    """
    between, near, beyond = pieces
    if not near:
        return [clipped(between + beyond, room), "", ""]
    if width_of(between + near) > room:
        between = clipped(between, room - width_of(near) - 1) + " "
    spare = room - width_of(between + near)
    return [between, near, clipped(beyond, spare) if spare > 0 else ""]


def _pieces(text: str, start: int, end: int) -> list[str]:
    """Cut text into three printable pieces: before the --near word, that word, and after it."""
    is_inside = 0 <= start < end <= len(text)
    pieces = [text[:start], text[start:end], text[end:]] if is_inside else [text, "", ""]
    return [harmless(_LEADER.sub(r"\1\1\1", _SPACES.sub(" ", piece))) for piece in pieces]


def _highlighted(pieces: list[str]) -> str:
    return pieces[0] + (bold(pieces[1]) if pieces[1] else "") + pieces[2]
