"""Reads vertical files, as Sketch Engine and the Corpus Workbench use them: a token on each line.

<doc id="a1" year="1987">
<s>
Oil     NN      oil
rose    VBD     rise
</s>
</doc>
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from coocdb.errors import InputError
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Chunk
from coocdb.sources.documents.markup import unescaped
from coocdb.sources.documents.treebanks import documents_of_lines
from coocdb.sources.fields import typed
from coocdb.sources.files.blocks import BlockCutter, LineBlock, lines_before
from coocdb.sources.files.decoding import decode_row
from coocdb.sources.files.lines import FILE_MARKS
from coocdb.sources.files.streams import File
from coocdb.sources.origin import BadValue
from coocdb.sources.plain import ANNOTATIONS

# A line that is a tag, with groups for its slash, name and attributes. The token <3 does not match,
# nor does a token <formula> that has further columns.
_TAG = re.compile(r"<(/?)([^\W\d][\w:.-]*)(\s*/?|\s+[\w:.-]+\s*=.*)>|<[?!][^\t]*>")
_ATTRIBUTE = re.compile(r"""(?<![\w:.-])([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""")
_DECLARED_COLUMNS = re.compile(rb"<!-- #vrt positional-attributes: ([^\r\n]*?) -->")
_NO_VALUE = ("", "_", "__UNDEF__", "<unknown>")  # the last two are CWB's and TreeTagger's
_TAKEN_NAMES = ("id", "text", "tokens", *ANNOTATIONS)


class Layout(NamedTuple):
    """What the start of a file, and the options, say about all of it."""

    element: str  # the name of the element that is a document: doc or text
    columns: tuple[str, ...]
    is_named: bool  # whether the columns were named, rather than the default ones


def chunks(file: File) -> Iterator[Chunk]:
    with file.open() as stream:
        cutter = BlockCutter(file, stream)
        layout = _layout(cutter)
        last_lines = partial(lines_before, _start_of(layout.element))
        yield from cutter.chunks(partial(_parse, layout), last_lines, "; mark documents with <doc>")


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
    """Return a pattern for a line that opens this element."""
    return re.compile(rb"(?i)(?<![^\r\n])[ \t]*+<%s(?:>|\s+[\w:.-]+\s*=)" % element.encode())


@dataclass
class _Document:
    line: int  # of its first line; 0 at the start of a file, which makes its id the bare path
    attributes: dict[str, Any] | None = None  # None for tokens outside any document
    sentences: list[list[list[str]]] = field(
        default_factory=lambda: [[]]
    )  # each token is its cells

    def record(self, columns: tuple[str, ...]) -> dict[str, Any]:
        """Return the document as a row. Its tags or lemmas are left out if they are all blank."""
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


def _parse(layout: Layout, block: LineBlock) -> Batch:
    options, (lines, faults) = block.origin.options, block.lines()
    documents = [_Document(0)]

    def read_line(row: int) -> None:
        line = decode_row(lines[row], options).strip(f" {FILE_MARKS}")
        tag = _TAG.fullmatch(line.strip()) if "<" in line else None
        if not tag:
            if line.strip():
                documents[-1].sentences[-1].append(_cells(line, layout))
        elif (name := (tag[2] or "").lower()) == layout.element:
            if tag[1]:  # a closing tag, after which tokens are outside any document
                documents.append(_Document(block.first_line + row + 1))
            else:
                attributes = _attributes(tag[3], layout, options.id_field)
                documents.append(_Document(block.first_line + row, attributes))
        elif name in ("s", "sentence"):
            documents[-1].sentences.append([])

    faults.each(read_line, range(len(lines)))
    records = [each.record(layout.columns) for each in documents]
    return documents_of_lines(records, [each.line for each in documents], faults)


def _cells(line: str, layout: Layout) -> list[str]:
    """Return a token's cell for each column. With the default columns, it may have fewer."""
    cells, count = [cell.strip() for cell in line.split("\t")], len(layout.columns)
    if layout.is_named:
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
    return [unescaped(cell) for cell in cells] if "&" in line else cells


def _attributes(text: str, layout: Layout, id_field: str | None) -> dict[str, Any]:
    """Return a document's id and fields. One with a reserved name gets a prefix: `doc_tags`."""
    record = {}
    for name, *values in _ATTRIBUTE.findall(text):
        value = unescaped("".join(values))
        if name.lower() == ("id" if id_field is None else id_field.lower()):
            record["id"] = value.strip()
        else:
            prefix = f"{layout.element}_" if name.lower() in _TAKEN_NAMES else ""
            record[prefix + name] = typed(value)
    if id_field and "id" not in record:
        raise BadValue(f"this document has no attribute {id_field!r} for --id-field")
    return record
