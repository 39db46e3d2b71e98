"""Reads bibliographic records, in RIS and in PubMed's format, as rows.

In both formats each line has a tag and a value, as in `TI  - Oil prices`. This module finds the
lines of each record, and rispy or Biopython parses them.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from coocdb.errors import InputError
from coocdb.fields.overlay import Record
from coocdb.runtime import extras
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Chunk
from coocdb.sources.files.blocks import BlockCutter, LineBlock, lines_before, lines_starting
from coocdb.sources.files.decoding import decode_row
from coocdb.sources.files.lines import FILE_MARKS
from coocdb.sources.files.streams import File
from coocdb.sources.origin import BadValue, Faults
from coocdb.sources.rows import read_items

_RIS_END, _PMID = re.compile(rb"ER  -"), re.compile(rb"PMID-")
_RIS_TAG = re.compile(rb"(?:\xef\xbb\xbf)?([A-Z][A-Z0-9])  -")
# A tag in which a mail program or a word processor has put no-break spaces or a dash.
_RETYPED_TAG = re.compile("(?m)^([A-Z][A-Z0-9])(?: |\xa0){2}(?:-|–|—)(?:\xa0| ?)".encode())
# Some databases use the first of these tags in place of the second.
_RIS_STAND_INS = {"T1": "TI", "N2": "AB", "A1": "AU", "Y1": "PY"}
# These override rispy's names for the fields. An ID is unique only in its file, so it must not
# become the document's id.
_RIS_NAMES = {"TY": "type", "IS": "issue", "ID": "reference_id"}
_PUBMED_NAMES = {
    **{"TI": "title", "AB": "abstract", "OT": "keywords", "AU": "authors", "DP": "date"},
    **{"MH": "mesh_terms", "JT": "journal", "LA": "language", "PT": "types", "AD": "affiliations"},
    **{"FAU": "full_authors", "VI": "volume", "IP": "issue", "PG": "pages", "IS": "issn"},
}
# The names of the fields that hold lists.
_LISTS = re.compile(r"keywords|(\w+_)?authors|mesh_terms|types|affiliations|notes|urls")


def chunks(file: File) -> Iterator[Chunk]:
    is_ris = (file.origin.options.input_format or file.suffix) in ("ris", ".ris")
    with file.open() as stream:
        cutter = BlockCutter(file, stream)
        if not cutter.look_for(_RIS_TAG if is_ris else _PMID) and cutter.buffer.strip():
            example = "TY  - JOUR" if is_ris else "PMID- 1"
            raise InputError(
                f"{file.origin.name} has no line such as {example!r}, with which a record starts. "
                "--input-format names a file's format"
            )
        last_lines = partial(lines_starting, _RIS_END) if is_ris else partial(lines_before, _PMID)
        yield from cutter.chunks(partial(_parse, is_ris), last_lines)


def _parse(is_ris: bool, block: LineBlock) -> Batch:
    origin, data = block.origin, block.load()
    lines = (_RETYPED_TAG.sub(rb"\1  - ", data) if is_ris else data).splitlines()
    library = "rispy" if is_ris else "Bio.Medline"
    parser = extras.require(library, "references", f"Reading {origin.name}")
    records = list(_ris_records(lines) if is_ris else _pubmed_records(lines))

    def row(record: range) -> Record:
        texts = [decode_row(lines[at], origin.options).strip(FILE_MARKS) for at in record]
        texts = [text.rstrip() for text in texts if text.strip()]
        fields = _fields((_parse_ris if is_ris else _parse_pubmed)(texts, parser))
        if origin.options.id_field is None and "pmid" in fields:
            fields["id"] = fields["pmid"]
        if not origin.options.text_field:
            fields["text"] = "\n\n".join(filter(None, (fields["title"], fields["abstract"])))
        return fields

    faults = Faults(origin, np.array([each.start for each in records], np.int64) + block.first_line)
    rows = [each or {} for each in faults.each(row, records)]
    return read_items(rows, faults, is_first=block.first_row == 1)


def _ris_records(lines: list[bytes]) -> Iterator[range]:
    """Yield the line numbers of each record, from its first tag to the ER that ends it."""
    start, has_type = None, False
    for at, line in enumerate(lines):
        if not (tag := _RIS_TAG.match(line)):
            continue
        if start is not None and has_type and tag[1] == b"TY":  # the one before lacks its ER
            yield range(start, at)
            start = None
        if start is None:
            start, has_type = at, False
        has_type |= tag[1] == b"TY"
        if tag[1] == b"ER":
            if at > start:
                yield range(start, at + 1)
            start = None
    if start is not None:
        yield range(start, len(lines))


def _pubmed_records(lines: list[bytes]) -> Iterator[range]:
    starts = [at for at, line in enumerate(lines) if line.lstrip(b"\xef\xbb\xbf")[:5] == b"PMID-"]
    return (range(*bounds) for bounds in pairwise([*starts, len(lines)]))


def _parse_ris(lines: list[str], rispy: Any) -> dict[str, list[str]]:
    """Return all the values of each field. A field that rispy does not know is named by its tag."""
    if not lines[-1].startswith("ER  -"):
        raise BadValue("this record does not end with the line 'ER  -', so it may be cut short")
    tags = {line[:2] for line in lines}
    names = rispy.TAG_KEY_MAPPING | _RIS_NAMES
    names |= {tag: names[usual] for tag, usual in _RIS_STAND_INS.items() if usual not in tags}
    parser = rispy.RisParser(mapping={tag: tag for tag in tags} | names, list_tags=tags)
    # rispy passes over all that comes before a TY, which some databases put later or leave out.
    (record,) = parser.parse_lines(iter(["TY  -", *lines]))
    return dict(record)


def _parse_pubmed(lines: list[str], medline: Any) -> dict[str, list[str]]:
    # Join wrapped lines first, or Biopython would make two keywords of one that is wrapped.
    unwrapped = re.sub(r"\n[ \t]+", " ", "\n".join(lines)).split("\n")
    if stray := next((line for line in unwrapped if line[4:5] != "-"), None):
        raise BadValue(f"a line of this record has neither a tag nor an indent: {stray[:40]!r}")
    record = {
        _PUBMED_NAMES.get(tag, tag): values for tag, values in medline.read(unwrapped).items()
    }
    # Most records have their DOI under both of these tags, and some under only one.
    dois = re.findall(r"(?m)^[AL]ID - (.+) \[doi\]", "\n".join(unwrapped))[:1]
    title = record.get("title") or record.get("BTI", [])  # BTI is a book's title
    return record | {"title": title, "year": record.get("date", []), "doi": dois}


def _fields(record: dict[str, list[str]]) -> Record:
    """Give every record the same kinds of value: lists for authors and the like, else text."""
    fields: Record = {"title": None, "abstract": None, "keywords": [], "authors": [], "doi": None}
    for name, values in record.items():
        filled = list(filter(None, [values] if isinstance(values, str) else values))
        if _LISTS.fullmatch(name):
            fields[name] = filled
        elif filled:
            fields[name.lower()] = " ".join(filled)
    year = re.search(r"(?<!\d)\d{4}(?!\d)", fields.get("year") or fields.get("date") or "")
    return fields | {"year": int(year[0]) if year else None}
