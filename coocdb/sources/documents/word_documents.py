"""Extracts the text of DOCX: the body, tables, text boxes and notes, with changes accepted."""

import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from coocdb.sources.batch import MAX_DOCUMENT_BYTES
from coocdb.sources.origin import TOO_LARGE, NoTextError, Origin

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
# Deleted text, the old place of moved text, pronunciation guides, and a text box's second copy.
_UNSEEN = (f"{_W}del", f"{_W}moveFrom", f"{_W}rt", _FALLBACK)
# What zipfile, lxml and python-docx raise for a file that they cannot make sense of.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    SyntaxError,
    KeyError,
    ValueError,
    RuntimeError,
)
_LOCKED = b"\xd0\xcf\x11\xe0"  # the start of an OLE file, as encrypted DOCX and old .doc files are
# Strict Open XML, which python-docx does not know, has the same elements in other namespaces.
_STRICT, _TRANSITIONAL = b"http://purl.oclc.org/ooxml/", b"http://schemas.openxmlformats.org/"
_STRICT_NAMESPACE = re.compile(re.escape(_STRICT) + rb"(\w+)")


def text_of(data: bytes, origin: Origin) -> str:
    docx = origin.require("docx", "Reading DOCX")
    if data.startswith(_LOCKED):
        raise NoTextError(origin.name, "it is locked with a password, or in the older format .doc")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            if sum(part.file_size for part in package.infolist()) > MAX_DOCUMENT_BYTES:
                raise NoTextError(origin.name, TOO_LARGE)
            is_strict = _STRICT in package.read("_rels/.rels")
            document = docx.Document(_as_transitional(package) if is_strict else io.BytesIO(data))
        notes = [
            docx.oxml.parse_xml(link.target_part.blob)
            for link in document.part.rels.values()
            if link.reltype.endswith(("/footnotes", "/endnotes"))
        ]
        parts = [document.element, *notes]
    except _DAMAGE as error:
        raise NoTextError(origin.name, "it is damaged, or no DOCX") from error
    return "\n\n".join(paragraph for part in parts for paragraph in _paragraphs(part))


def _as_transitional(package: zipfile.ZipFile) -> io.BytesIO:
    """Return a copy of a Strict Open XML file that has the usual, "transitional" namespaces."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as copy:
        for name in set(package.namelist()):
            part = package.read(name)
            copy.writestr(name, _STRICT_NAMESPACE.sub(_TRANSITIONAL + rb"\1/2006", part))
    return data


def _paragraphs(part: Any) -> Iterator[str]:
    """Return the visible paragraphs in the XML of the body, the footnotes or the endnotes."""
    for element in list(part.iter(*_UNSEEN)):
        element.clear()
    for page_break in part.iter(f"{_W}br"):
        page_break.attrib.clear()  # or python-docx would join the words on its two sides
    # Group the runs of text by their nearest paragraph, since a text box nests paragraphs.
    runs = defaultdict(list)
    for run in part.iter(f"{_W}r"):
        hidden = run.find(f"{_W}rPr/{_W}vanish")
        if hidden is None or not hidden.val:
            runs[next(run.iterancestors(f"{_W}p"), None)].append(run.text)
    return filter(None, ("".join(texts).strip() for texts in runs.values()))
