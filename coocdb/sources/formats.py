"""Lists the formats of files: which suffixes each has, and which module reads it."""

import importlib
from collections.abc import Iterator
from typing import NamedTuple

from coocdb.sources.chunks import Chunk
from coocdb.sources.documents.plain_text import extracted
from coocdb.sources.files.streams import File


class Format(NamedTuple):
    """How a format is read. `reader` is a module whose `chunks(file)` cuts a file into documents.

    Where a file is one document, `text_of` names the module's function from bytes to text instead.
    It is called as `function(data, origin)` on any thread or worker, and raises `InputError`.
    """

    suffixes: str
    reader: str
    text_of: str | None = None
    is_binary: bool = False


FORMATS = {
    "text": Format(".txt .text .md", "documents.plain_text"),
    "jsonl": Format(".jsonl .ndjson", "tables.json_lines"),
    "json": Format(".json", "tables.json_arrays"),
    "csv": Format(".csv", "tables.delimited"),
    "tsv": Format(".tsv .tab", "tables.delimited"),
    "parquet": Format(".parquet .pq", "tables.parquet", is_binary=True),
    "xlsx": Format(".xlsx .xlsm .xls .ods", "tables.workbooks", is_binary=True),
    "conllu": Format(".conllu", "documents.treebanks"),
    "vertical": Format(".vert .vrt", "documents.vertical"),
    "ris": Format(".ris", "tables.references"),
    "pubmed": Format(".nbib", "tables.references"),
    "html": Format(".html .htm .xhtml .shtml", "documents.web_pages", "text_of"),
    "xml": Format(".xml .tei .nxml .rss .atom", "documents.xml_documents", "text_of"),
    "srt": Format(".srt", "documents.subtitles", "text_of"),
    "vtt": Format(".vtt", "documents.subtitles", "text_of"),
    "ass": Format(".ass .ssa", "documents.subtitles", "text_of_substation"),
    "docx": Format(".docx", "documents.word_documents", "text_of", is_binary=True),
    "pdf": Format(".pdf", "documents.pdf_documents", "text_of", is_binary=True),
    "baskets": Format("", "tables.basket_lines"),
}
FORMAT_OF_SUFFIX = {
    suffix: name for name, format in FORMATS.items() for suffix in format.suffixes.split()
}

# The codec for each suffix. Those in TARRED hold a tar archive.
TARRED = {".tgz": "gzip", ".tbz2": "bz2", ".tbz": "bz2", ".txz": "xz", ".tzst": "zstd"}
COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd", **TARRED}
PACKED = frozenset({*COMPRESSED, ".zip", ".tar"})

_AS_DOCX = "Convert it to DOCX, as with `soffice --headless --convert-to docx FILE`"
_AS_CSV = "Save it as CSV or Parquet with the program that wrote it"
_AS_ROWS = "Parse it with Python's module {}, and give the messages to Store.add"
# Formats whose text coocdb cannot extract. Each message goes after "it is", and says what to do.
UNREAD = {
    ".rtf": f"Rich Text. {_AS_DOCX}",
    ".odt": f"an OpenDocument text. {_AS_DOCX}",
    ".doc": f"in Word's older format. {_AS_DOCX}",
    ".epub": "an EPUB book. Convert it to text, as with `pandoc FILE -o book.txt -t plain`",
    ".bib": "BibTeX. Export the references as RIS",
    ".mbox": f"a mailbox. {_AS_ROWS.format('mailbox')}",
    ".eml": f"an e-mail. {_AS_ROWS.format('email')}",
    **dict.fromkeys((".ppt", ".pptx", ".odp"), "a presentation. Export it as PDF"),
    **dict.fromkeys((".7z", ".rar"), "a 7-Zip or RAR archive. Unpack it first"),
    **dict.fromkeys((".sav", ".dta", ".rds", ".rdata"), f"data of SPSS, Stata or R. {_AS_CSV}"),
}

# Files that are no plain text, though some begin as if they were. A file with an unknown suffix is
# judged by its first bytes.
_NOT_TEXT = (
    ".ps .eps .rtf .doc .odt .ppt .pptx .epub .png .jpg .jpeg .gif .svg .webp .bmp "
    ".tif .tiff .ico .mp3 .mp4 .wav .7z .rar .duckdb .wal .sqlite .npz .npy .pkl .pyc"
)
NOT_TEXT = frozenset(_NOT_TEXT.split()).difference(FORMAT_OF_SUFFIX)


def read_as(format: Format, file: File) -> Iterator[Chunk]:
    """Cut a file into chunks. Readers are imported on first use, as some are slow to load."""
    reader = importlib.import_module(f"coocdb.sources.{format.reader}")
    if format.text_of:
        yield from extracted(file, getattr(reader, format.text_of))
    else:
        yield from reader.chunks(file)
