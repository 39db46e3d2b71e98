"""Reads CoNLL-U: a document for each `# newdoc`, with its sentences, UPOS tags and syntax."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from coocdb.errors import OptionError
from coocdb.runtime import extras
from coocdb.runtime.arrays import Integers
from coocdb.sources.batch import NO_DOCUMENTS, Batch, joined
from coocdb.sources.chunks import Chunk
from coocdb.sources.files.blocks import BlockCutter, LineBlock, lines_before
from coocdb.sources.files.decoding import decode_row
from coocdb.sources.files.streams import File
from coocdb.sources.origin import BadValue, Faults
from coocdb.sources.rows import RawRows

# A whole line `# newdoc` or `# newdoc id = X`. The group is X.
_NEWDOC = re.compile(rb"#[ \t]*newdoc(?:[ _\t]*id)?[ \t]*(?:=[ \t]*([^\r\n]*))?(?![^\r\n])")
_COLUMNS = ("id", "form", "lemma", "upos")


def chunks(file: File) -> Iterator[Chunk]:
    if file.origin.options.token_field not in (None, "form", "lemma"):
        raise OptionError(f"--token-field must be form or lemma for {file.origin.name}")
    with file.open() as stream:
        last_lines = partial(lines_before, _NEWDOC)
        yield from BlockCutter(file, stream).chunks(_parse, last_lines, "; add '# newdoc' lines")


class _Token(NamedTuple):
    row: int  # its line's number within the block, from 0
    id: int
    token: str
    tag: str
    lemma: str | None
    head: int | None
    relation: str | None


@dataclass
class _Document:
    line: int  # of its `# newdoc`; 0 where it has none, which makes its id the bare path
    id: bytes | None = None
    sentences: list[list[_Token]] = field(default_factory=lambda: [[]])

    def record(self) -> dict[str, Any]:
        """Return the document as a row. A list of annotations is left out if it is all blank."""
        words = list(chain.from_iterable(self.sentences))
        tokens = [[word.token for word in sentence] for sentence in self.sentences]
        record = {"id": self.id, "tokens": tokens if words or self.line else None}
        for name, blank in (("tag", "_"), ("lemma", None), ("head", None), ("relation", None)):
            values = [getattr(word, name) for word in words]
            if values.count(blank) < len(values) and (name != "relation" or "heads" in record):
                record[f"{name}s"] = values
        return record


def _parse(block: LineBlock) -> Batch:
    options, (lines, faults) = block.origin.options, block.lines()
    parser = extras.require("conllu.parser", "conllu", f"Reading {block.origin.name}")
    documents = [_Document(0)]

    def read_line(row: int) -> None:
        text = decode_row(lines[row], options).lstrip("\ufeff")
        if newdoc := _NEWDOC.match(lines[row]):
            documents.append(_Document(block.first_line + row, (newdoc[1] or b"").strip()))
        elif not text.strip():
            documents[-1].sentences.append([])
        elif not text.startswith("#"):
            _add_word(documents[-1], row, text, parser, options.token_field or "form")

    faults.each(read_line, range(len(lines)))
    for document in documents:
        document.sentences = [_with_heads_placed(each, faults) for each in document.sentences]
    records = [document.record() for document in documents]
    return documents_of_lines(records, [document.line for document in documents], faults)


def documents_of_lines(records: list[dict[str, Any]], starts: list[int], faults: Faults) -> Batch:
    """Return the batch for documents that each span many lines, and begin at the lines `starts`.

    `faults` has the bad lines. A document that had one is listed in `Batch.incomplete`.
    """

    def batch_of(chosen: Integers) -> Batch:
        numbers = np.array(starts)[chosen]
        rows = [dict(records[at]) for at in chosen]
        return RawRows(
            Faults(faults.origin, numbers).without_field_options(), numbers, rows
        ).batch()

    batch = batch_of(np.arange(len(records)))
    bad_lines = replace(faults.batch(batch.documents), documents=NO_DOCUMENTS)
    damaged = batch_of(np.unique(np.searchsorted(starts, list(faults.causes), "right") - 1))
    return replace(joined([bad_lines, batch]), incomplete=damaged.documents["id"].to_pylist())


def _add_word(document: _Document, row: int, line: str, parser: Any, token_field: str) -> None:
    if (columns := line.count("\t") + 1) < 10:
        raise BadValue(f"expected 10 columns separated by tabs, found {columns}")
    try:
        word = parser.parse_line(line, _COLUMNS)
    except parser.ParseException as error:
        raise BadValue(f"not valid CoNLL-U: {error}") from error
    # Skip ids such as 1-2, for a contraction whose words follow, and 1.1, for an implied word.
    if isinstance(word["id"], int):
        token = word["form"] if word[token_field] == "_" else word[token_field]
        lemma = None if word["lemma"] == "_" and word["form"] != "_" else word["lemma"]
        head, relation = (each.strip() for each in line.split("\t")[6:8])
        if not (head.isdecimal() or head in ("_", "")):
            raise BadValue(f"the head must be the id of a word, 0 or _, not {head[:40]!r}")
        link = int(head) if head.isdecimal() else None, None if relation == "_" else relation
        document.sentences[-1].append(_Token(row, word["id"], token, word["upos"], lemma, *link))


def _with_heads_placed(sentence: list[_Token], faults: Faults) -> list[_Token]:
    """Turn each head from a word's id into that word's position in the sentence.

    The two differ after a bad line, and where ids start again because a blank line is missing.
    """
    placed: list[_Token] = []
    starts = [at for at, word in enumerate(sentence) if not at or word.id <= sentence[at - 1].id]
    for start, stop in pairwise([*starts, len(sentence)]):
        words = sentence[start:stop]
        places = {word.id: start + at for at, word in enumerate(words, 1)} | {0: 0}
        for word in words:
            is_sound = word.head is None or (word.head in places and word.head != word.id)
            if not is_sound and not _touches_bad_line(words, faults):
                faults.add(word.row, f"the head {word.head} is no other word of this sentence")
            head = places[word.head] if is_sound and word.head is not None else None
            placed.append(word if head == word.head else word._replace(head=head))
    return placed


def _touches_bad_line(words: list[_Token], faults: Faults) -> bool:
    """Tell whether a bad line lies among these words or next to them, and so may be a lost head."""
    first, last = (int(faults.places[word.row]) for word in (words[0], words[-1]))
    return any(line in faults.causes for line in range(first - 1, last + 2))
