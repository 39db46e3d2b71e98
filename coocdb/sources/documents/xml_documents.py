"""Extracts the text of XML.

The elements of TEI and of news feeds are known by name. Any other element is part of a sentence if
it stands in *running text*, which is where its parent has text of its own. Otherwise it is a
paragraph. `markup.py` explains the marks PARAGRAPH, LINE and GAP.
"""

import re
from collections.abc import Iterator
from html.entities import html5
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from coocdb.errors import InputError
from coocdb.sources.batch import MAX_DOCUMENT_BYTES
from coocdb.sources.documents.markup import (
    GAP,
    LINE,
    PARAGRAPH,
    decode_as_declared,
    laid_out,
    names,
)
from coocdb.sources.documents.web_pages import visible_text
from coocdb.sources.origin import Origin

_UNSEEN = names("script style teiHeader facsimile standOff fw del figDesc rdg journal-meta")
# These blocks hold running text, even if all of it is inside other elements.
_PARAGRAPHS = names("p para ab speaker stage u")
_BLOCKS = _PARAGRAPHS | names("div head lg sp list item li table row cell tr td th")
# These elements may start or end within a word, so no space is put around them.
_FORMATTING = names("""
    a b i em strong span sub sup italic bold sc hi emph seg c g pc ex supplied unclear add
""")
# The marks that go before and after these elements.
_EDGES = {
    **dict.fromkeys(("lb", "br"), ("", LINE)),
    **dict.fromkeys(("pb", "cb", "s", "note"), (GAP, GAP)),
    "l": (GAP, LINE),
    "w": (GAP, ""),
}
_SUPERSEDED = names("sic orig abbr")  # in TEI's <choice>, the editor's reading replaces these
_FEEDS, _HTML_IN_FEEDS = names("rss feed RDF"), names("description encoded content summary")
_HTML_TAG = re.compile(r"<(?:/(?:p|div|li|td|h[1-6]|a|b|i|em|strong|span)|br ?/?)>", re.IGNORECASE)
_CODE = names("code codeblock eg literal pre preformat programlisting screen source")
_JOIN = "\x03"  # marks TEI's break="no", a line break within a word
# A hyphen that breaks a word at a line's end: after a letter, and before one that is no capital.
_HYPHENATED = re.compile(rf"[-¬\xad](?<=[^\W\d_].)\s*[{LINE}{_JOIN}]\s*(?=[^\W\d_A-Z])")
_EXPANSION = 10  # entities may expand a file to this many times its size


def text_of(data: bytes, origin: Origin) -> str:
    source = decode_as_declared(data, origin)
    root = _parsed(source.lstrip(), origin)
    if root.tag == "html":
        return visible_text(source, origin)
    for element in root.iter():
        if element.text and _holds_html(element, root):
            element.text = visible_text(element.text, origin).replace("\n", LINE)
    marked = _HYPHENATED.sub("", "".join(_texts_and_marks(root)))
    return laid_out("".join(map(str.strip, marked.split(_JOIN))))


def _holds_html(element: Element, root: Element) -> bool:
    """Tell whether an element's text is escaped HTML, as in feeds and the exports of blogs."""
    if root.tag in _FEEDS and element.tag in _HTML_IN_FEEDS:
        return True
    return element.tag not in _CODE and bool(_HTML_TAG.search(element.text or ""))


def _parsed(source: str, origin: Origin) -> Element:
    """Parse XML, and fetch nothing. The entities of an external DTD are taken to be HTML's."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    room = min(_EXPANSION * len(source) + (1 << 20), MAX_DOCUMENT_BYTES)

    def count_against_limit(characters: int) -> None:
        nonlocal room
        if (room := room - characters) < 0:
            raise InputError(f"{origin.name}: its entities expand to many times its size")

    def start(tag: str, attributes: dict[str, str]) -> None:
        count_against_limit(len(tag) + 3)
        builder.start(tag.rpartition(":")[2], attributes)

    def data(text: str) -> None:
        count_against_limit(len(text))
        builder.data(text)

    parser.buffer_text = True
    parser.UseForeignDTD(True)
    parser.StartElementHandler, parser.CharacterDataHandler = start, data
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.SkippedEntityHandler = lambda name, _: data(html5.get(f"{name};", " "))
    try:
        parser.Parse(source or "<empty/>", True)
    except expat.ExpatError as error:
        raise InputError(
            f"{origin.place(error.lineno)}: this is not XML ({expat.ErrorString(error.code)}). "
            "--input-format html reads markup that is not well-formed"
        ) from error
    return builder.close()


def _texts_and_marks(root: Element) -> Iterator[str]:
    """Yield the text and breaks in order, without recursion, as elements may nest very deep."""
    stack = [_content(root, is_running=False)]
    while stack:
        if (item := next(stack[-1], None)) is None:
            stack.pop()
        elif isinstance(item, str):
            yield item
        else:
            stack.append(_content(*item))


def _content(element: Element, is_running: bool) -> Iterator[str | tuple[Element, bool]]:
    """Yield an element's texts and marks, and each child with whether it is in running text."""
    texts = (element.text, *(child.tail for child in element))
    is_running |= element.tag in _PARAGRAPHS or any(text and text.strip() for text in texts)
    if element.tag == "choice" and len(element):
        yield min(element, key=lambda reading: reading.tag in _SUPERSEDED), True
        return
    yield element.text or ""
    # Two such elements that touch, as in <name>A</name><date>B</date>, get a space between them.
    follows_word = False  # whether an element that is no formatting has just ended
    for child in element:
        if child.tag not in _UNSEEN:
            before, after = _edges(child, is_running)
            is_word = child.tag not in _FORMATTING
            yield before or GAP * (follows_word and is_word)
            yield child, before != PARAGRAPH
            yield after
            follows_word = is_word
        if child.tail:
            follows_word = False
            yield child.tail


def _edges(element: Element, is_running: bool) -> tuple[str, str]:
    """Return the marks that go before and after an element."""
    if element.get("break") == "no":
        return _JOIN, ""
    if element.tag in _EDGES:
        return _EDGES[element.tag]
    return ("", "") if is_running and element.tag not in _BLOCKS else (PARAGRAPH, PARAGRAPH)
