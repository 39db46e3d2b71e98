"""Reads vertical files, as Sketch Engine and the Corpus Workbench use them: a token on each line.

<doc id="a1" year="1987">
<s>
Oil     NN      oil
rose    VBD     rise
</s>
</doc>
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from coocdb.errors import InputError
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Chunk
from coocdb.sources.documents.treebanks import documents_of_lines
from coocdb.sources.fields import typed
from coocdb.sources.files.blocks import BlockCutter, LineBlock, lines_before
from coocdb.sources.files.decoding import decode_row
from coocdb.sources.files.streams import File
from coocdb.sources.origin import BadValue, Faults
from coocdb.sources.plain import ANNOTATIONS

# A token such as <3, or <formula> with a tab after it, is no tag.
_TAG = re.compile(r"<(/?)([^\W\d][\w:.-]*)(\s*/?|\s+[\w:.-]+\s*=.*)>|<[?!][^\t]*>")
_ATTRIBUTE = re.compile(r"""(?<![\w:.-])([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""")
_REFERENCE = re.compile(r"&#?\w+;")
_DECLARED_COLUMNS = re.compile(rb"<!-- #vrt positional-attributes: ([^\r\n]*?) -->")
_NO_VALUE = ("", "_", "__UNDEF__", "<unknown>")  # the last two are CWB's and TreeTagger's
_TAKEN_NAMES = ("id", "text", "tokens", *ANNOTATIONS)


class Layout(NamedTuple):
    """What the start of a file, and the options, say about all of it."""

    element: str  # the one that is a document
    columns: tuple[str, ...]
    is_named: bool  # whether the columns were named, rather than the default ones


def chunks(file: File) -> Iterator[Chunk]:
    with file.open() as stream:
        cutter = BlockCutter(file, stream)
        layout = _layout(cutter)
        last_lines = partial(lines_before, _start_of(layout.element))
        for block, size, rows in cutter.blocks(last_lines, "; mark documents with <doc>"):
            yield Chunk(VerticalBlock(block, layout), size, rows)


def _layout(cutter: BlockCutter) -> Layout:
    has_documents = cutter.look_for(_start_of("(?:doc|text)"))
    element = "text" if has_documents and not _start_of("doc").search(cutter.buffer) else "doc"
    origin, declared = cutter.file.origin, _DECLARED_COLUMNS.search(cutter.buffer)
    names = origin.options.column_names or (declared and declared[1].decode("latin-1").split())
    columns = [name.strip().lower() for name in names or ("word", "tag", "lemma")]
    if "word" not in columns:
        raise InputError(f"{origin.name}: one of --column-names must be 'word'")
    if "tag" not in columns:  # CWB's name for it
        columns = ["tag" if name == "pos" else name for name in columns]
    return Layout(element, tuple(columns), bool(names))


def _start_of(element: str) -> re.Pattern[bytes]:
    return re.compile(rb"(?i)(?<![^\r\n])[ \t]*+<%s(?:>|\s+[\w:.-]+\s*=)" % element.encode())


@dataclass
class _Document:
    line: int  # of its first line; 0 at the start of a file, which makes its id the bare path
    attributes: dict[str, Any] | None = None  # None for tokens outside any document
    sentences: list[list[list[str]]] = field(default_factory=lambda: [[]])  # of tokens' cells

    def record(self, columns: tuple[str, ...]) -> dict[str, Any]:
        tokens = list(chain.from_iterable(self.sentences))
        if not tokens:
            return {} if self.attributes is None else self.attributes | {"tokens": []}
        at = columns.index("word")
        words = [[cells[at] for cells in sentence] for sentence in self.sentences]
        record = {"tokens": words if len(words) > 1 else words[0], **(self.attributes or {})}
        for name, blank in (("tag", "_"), ("lemma", None)):
            if name in columns:
                at = columns.index(name)
                values = [blank if cells[at] in _NO_VALUE else cells[at] for cells in tokens]
                if values.count(blank) < len(values):
                    record[f"{name}s"] = values
        return record


@dataclass(frozen=True)
class VerticalBlock:
    block: LineBlock
    layout: Layout

    def read(self) -> Batch:
        origin, first_line = self.block.origin, self.block.first_line
        lines, documents = self.block.load().splitlines(), [_Document(0)]

        def take(row: int) -> None:
            line = decode_row(lines[row], origin.options).strip(" \ufeff\x1a")
            tag = _TAG.fullmatch(line.strip()) if "<" in line else None
            if not tag:
                if line.strip():
                    documents[-1].sentences[-1].append(self._cells(line))
            elif (name := (tag[2] or "").lower()) == self.layout.element:
                attributes = None if tag[1] else self._attributes(tag[3])
                documents.append(_Document(first_line + row + len(tag[1]), attributes))
            elif name in ("s", "sentence"):
                documents[-1].sentences.append([])

        faults = Faults(origin, np.arange(len(lines)) + first_line)
        faults.each(take, range(len(lines)))
        records = [each.record(self.layout.columns) for each in documents]
        return documents_of_lines(records, [each.line for each in documents], faults)

    def _cells(self, line: str) -> list[str]:
        """Return a token's cell for each column. With the default columns, it may have fewer."""
        cells, count = [cell.strip() for cell in line.split("\t")], len(self.layout.columns)
        if self.layout.is_named:
            if len(cells) < count:
                raise BadValue(f"expected {count} columns separated by tabs, found {len(cells)}")
        elif any(cells[count:]):
            raise BadValue(
                f"there are {len(cells)} columns. Say which are the word, tag and lemma, "
                "as in --column-names word,lemma,tag"
            )
        elif len(cells) == 1 and " " in line:
            raise BadValue(
                "expected a token, and tabs before its tag and lemma. "
                "If there are only tokens, and they may hold spaces, give --column-names word"
            )
        cells = cells[:count] + [""] * (count - len(cells))
        return [_unescaped(cell) for cell in cells] if "&" in line else cells

    def _attributes(self, text: str) -> dict[str, Any]:
        """Return a document's id and fields. One with a reserved name gets a prefix: `doc_tags`."""
        id_field, record = self.block.origin.options.id_field, {}
        for name, *values in _ATTRIBUTE.findall(text):
            value = _unescaped("".join(values))
            if name.lower() == ("id" if id_field is None else id_field.lower()):
                record["id"] = value.strip()
            else:
                prefix = f"{self.layout.element}_" if name.lower() in _TAKEN_NAMES else ""
                record[prefix + name] = typed(value)
        if id_field and "id" not in record:
            raise BadValue(f"this document has no attribute {id_field!r} for --id-field")
        return record


def _unescaped(text: str) -> str:
    return _REFERENCE.sub(lambda match: html.unescape(match[0]), text)
