"""Extracts the text of a PDF file.

PDFium gives each page's lines, in the file's order and with their positions. Pages that are scanned
or garbled are reported, running heads are dropped, and the other lines are joined into paragraphs
by the gaps between them. Positions are in points, from the page's lower left corner.
"""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, pairwise
from typing import Any, NamedTuple

from coocdb.sources.batch import MAX_DOCUMENT_BYTES
from coocdb.sources.documents.plain_text import Excerpt
from coocdb.sources.origin import TOO_LARGE, NoTextError, Origin
from coocdb.text.folding import unicode_pattern

_PDFIUM = threading.Lock()  # PDFium must never run on two threads, even for different files
# A line without its outer spaces. Where a word is broken at a hyphen, PDFium writes \x02 or \ufffe
# in place of the hyphen and the line end, and the second group matches that.
_LINE = re.compile(r"([^\s\x02\ufffe](?:[^\r\n\x02\ufffe]*[^\s\x02\ufffe])?)([\x02\ufffe]?)")
_SENTENCE_END = re.compile(r"[.!?:…。！？؟।][\"'”’»)\]]*$")
_OUTER_NUMBER = re.compile(r"^\d{1,5}(?= )|(?<= )\d{1,5}$")
_WIDE_STEP = 1.25  # a gap of this many times the usual line spacing ends a paragraph
_WIDER_STEP = 2.5  # the same in the middle of a sentence, where the text may just be set loosely
_SHORT_LINE = 0.2  # a line is short if it leaves this share of the usual width empty
_STAMP_CHARACTERS = 100  # the most text that a scanned page has, as in a library's stamp
_SCANNED_SHARE = 0.5  # how much of such a page its pictures cover
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
_NO_LETTER = re.compile("[\ue000-\uf8ff\ufffd]")  # for private use, or unknown
_OF_NUMBERS = re.compile(r"[\s\d.,-]")
_SAMPLED_CHARACTERS = 50
_NO_TEXT = "it has no text. If it is scanned, run OCR on it first"
_GARBLED = "its fonts do not say which letters they show. Run OCR on it first"
_SCANNED = "a picture with little or no text. If it is scanned, run OCR on it first"

# Patterns for the `regex` package. In scripts without spaces, such as Chinese and Thai, the line
# ends and spaces that the layout puts between characters are removed.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=SA}]"
_IDEOGRAPH = r"[\p{Han}\p{Hiragana}\p{Katakana}ー]"
_LAYOUT_SPACE = rf"(?<={_UNSPACED})\n(?={_UNSPACED})|(?<={_IDEOGRAPH}) (?={_IDEOGRAPH})"
# Words of Arabic, Hebrew and the like. Whether PDFium reverses their letters depends on how the
# file was made, and can change within a word, so they are never kept.
_RIGHT_TO_LEFT = r"(?:[[\p{Bidi_Class=R}\p{Bidi_Class=AL}]&&\p{L}]\p{M}*)+"
_QUOTED_SHARE = 0.05  # if such words are more of the text than this, the file is refused
_DISORDERED = (
    "its text runs from right to left, and such letters come out of a PDF in a wrong order. "
    "Add the file that it was made from, or its text from an OCR program"
)
_QUOTATIONS = "just the words that run from right to left, which would come out in a wrong order"


class Line(NamedTuple):
    text: str
    page: int
    left: float
    right: float
    bottom: float
    height: float


def text_of(data: bytes, origin: Origin) -> Excerpt:
    """Return a PDF file's text, with the pages that could not be read and why."""
    pdfium = origin.require("pypdfium2", "Reading PDF")
    pages, size, unread = [], 0, {}
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as document:
            for number in range(len(document)):
                with closing(document[number]) as page:
                    characters = page.get_textpage()
                    pages.append(list(_lines(characters, number, pdfium.raw)))
                    if _is_garbled(characters, pages[-1], pdfium.raw):
                        pages[-1], unread[number] = [], _GARBLED
                    elif _is_scanned(page, pages[-1], pdfium.raw):
                        unread[number] = _SCANNED
                if (size := size + sum(len(line.text) for line in pages[-1])) > MAX_DOCUMENT_BYTES:
                    raise NoTextError(origin.name, TOO_LARGE)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        cause = "it is locked with a password" if is_locked else "it is damaged, or no PDF"
        raise NoTextError(origin.name, cause) from error
    if not size:
        raise NoTextError(origin.name, _GARBLED if _GARBLED in unread.values() else _NO_TEXT)
    spacing = _usual_spacing(list(chain(*pages)))
    lines = _without_running_heads(pages, spacing)
    text = _joined(lines, spacing)
    if not text.isascii():
        right_to_left = unicode_pattern(_RIGHT_TO_LEFT)
        text, whole = right_to_left.sub("", text), text
        if len(whole) - len(text) > _QUOTED_SHARE * len(whole):
            raise NoTextError(origin.name, _DISORDERED)
        unread |= {line.page: _QUOTATIONS for line in lines if right_to_left.search(line.text)}
        text = unicode_pattern(_LAYOUT_SPACE).sub("", text)
    return Excerpt(text, {f"{origin.name}#page={at + 1}": why for at, why in unread.items()})


def _is_garbled(characters: Any, lines: list[Line], raw: Any) -> bool:
    """Tell whether a page's fonts lack a map to Unicode, so that its text is numbers of glyphs.

    `characters` is PDFium's text page, and `raw` its low-level API.
    """
    text = " ".join(line.text for line in lines)
    # Glyph numbers show as control characters with few spaces, or as private-use characters.
    if len(_CONTROL.findall(text)) > 0.01 * len(text) and text.count(" ") < 0.06 * len(text):
        return True
    letters = _OF_NUMBERS.sub("", text)
    if 2 * len(_NO_LETTER.findall(letters)) > len(letters):
        return True
    # Some fonts without a map, as from TeX, number their glyphs as ASCII. Enough vowels show that.
    small, capital = (sum(map(letters.count, vowels)) for vowels in ("aeiouy", "AEIOUY"))
    if small >= 0.1 * len(letters) or capital >= 0.25 * len(letters):
        return False
    # Otherwise ask PDFium about a sample of the characters.
    count = characters.count_chars()
    sample = range(0, count, max(count // _SAMPLED_CHARACTERS, 1))
    unmapped = sum(raw.FPDFText_HasUnicodeMapError(characters, at) == 1 for at in sample)
    return 2 * unmapped > len(sample)


def _is_scanned(page: Any, lines: list[Line], raw: Any) -> bool:
    """Tell whether a page is pictures, with no more text than a stamp or a page number."""
    if sum(len(line.text) for line in lines) > _STAMP_CHARACTERS:
        return False
    area = 0.0
    for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        # An image's area is the determinant of its matrix, scaled by the forms that contain it.
        matrix, form = image.get_matrix(), image.container
        while form:
            matrix, form = matrix.multiply(form.get_matrix()), form.container
        area += abs(matrix.a * matrix.d - matrix.b * matrix.c)
    return bool(area > page.get_width() * page.get_height() * (_SCANNED_SHARE if lines else 0))


def _lines(page: Any, number: int, raw: Any) -> Iterator[Line]:
    text, at, units = page.get_text_range(errors="replace"), 0, 0

    def box(offset: int) -> Any:
        """Return a character's box. PDFium counts in UTF-16, and counts hidden characters too."""
        nonlocal at, units
        at, units = offset, units + len(text[at:offset].encode("utf-16-le")) // 2
        index = raw.FPDFText_GetCharIndexFromTextIndex(page, units)
        return page.get_charbox(max(index, 0), loose=True)

    for line in _LINE.finditer(text):
        first, last = box(line.start()), box(line.end(1) - 1)
        # Take the height from the taller end, since the other may be a footnote's raised number.
        _, bottom, _, top = max(first, last, key=lambda each: each[3] - each[1])
        left, right = min(first[0], last[0]), max(first[2], last[2])
        yield Line(line[1] + "-" * len(line[2]), number, left, right, bottom, max(top - bottom, 1))


def _step(above: Line, below: Line) -> float:
    """Return the distance from one line down to another, in heights of a line."""
    return (above.bottom - below.bottom) / min(above.height, below.height)


def _usual_width(lines: list[Line]) -> float:
    return sorted(line.right - line.left for line in lines)[len(lines) * 3 // 4]


def _usual_spacing(lines: list[Line]) -> float:
    """Return the distance between the lines of a paragraph, in heights of a line."""
    shortest = _usual_width(lines) * (1 - _SHORT_LINE)  # formulas and tables would mislead
    steps = [
        _step(line, following)
        for line, following in pairwise(lines)
        if line.right - line.left >= shortest
        and not (_SENTENCE_END.search(line.text) or following.text[0].isupper())
    ]
    steps = sorted(step for step in steps if 0.5 < step < 3)
    return steps[len(steps) // 4] if steps else 1.2


def _without_running_heads(pages: list[list[Line]], spacing: float) -> list[Line]:
    """Drop the lines that stand apart at the top or foot of many pages, and repeat or count up."""
    outer = []
    for page in pages:
        if len(lines := sorted(page, key=lambda line: -line.bottom)) > 1:
            ends = (lines[0], _step(*lines[:2])), (lines[-1], _step(*lines[-2:]))
            outer += [line for line, step in ends if step > _WIDE_STEP * spacing]
    wordings = {line: re.sub(r"\d+", "", line.text).strip(" -–—/") for line in outer}
    repeats = Counter(key for line in wordings for key in _head_keys(line, wordings[line]))

    def is_running(line: Line, wording: str) -> bool:
        times = max(repeats[key] for key in _head_keys(line, wording))
        if not wording:  # a page's number
            return times > 1 or line.text == str(line.page + 1)
        return times >= max(3, len(pages) // 3) and not _SENTENCE_END.search(wording)

    heads = {line for line, wording in wordings.items() if is_running(line, wording)}
    return [line for line in chain(*pages) if line not in heads]


def _head_keys(line: Line, wording: str) -> set[tuple[object, int]]:
    """Return the keys by which a line matches the running heads of other pages.

    Each key has the line's height on the page, and either its words or how far a number at its
    start or end is from the page's own number.
    """
    offsets = [int(number) - line.page for number in _OUTER_NUMBER.findall(line.text)]
    return {(key, round(line.bottom)) for key in (wording, *offsets)}


def _joined(lines: list[Line], spacing: float) -> str:
    """Join lines into paragraphs, and mend the words that were broken at a line's end."""
    if not lines:
        return ""
    width = _usual_width(lines)
    compounds = {each for line in lines for each in re.findall(r"\b\w+-\w+", line.text.lower())}
    pieces = []
    for line, following in pairwise(lines):
        if broken := re.search(r"\b(\w+)[-‐\xad]$", line.text):
            rest = re.split(r"\W", following.text, maxsplit=1)[0]
            # The hyphen stays in a name or a number, and where the document writes it elsewhere.
            is_word = broken[1][-1].isalpha() and (
                rest[:1].islower() or (broken[1] + rest).isupper()
            )
            keeps = not is_word or f"{broken[1]}-{rest}".lower() in compounds
            pieces.append(line.text if keeps else line.text[:-1])
        else:
            ends = _ends_paragraph(line, following, spacing, width)
            pieces.append(line.text + ("\n\n" if ends else "\n"))
    return "".join(pieces) + lines[-1].text


def _ends_paragraph(line: Line, following: Line, spacing: float, width: float) -> bool:
    """Tell whether a paragraph ends with `line`, by the gap, an indent or the room left on it."""
    is_below = line.page == following.page and _step(line, following) > 0
    ends_sentence, room = _SENTENCE_END.search(line.text), width - (line.right - line.left)
    start = following.text[0]
    runs_on = start.isalpha() and not (
        start.isupper() or ends_sentence or room > _SHORT_LINE * width
    )
    if is_below and _step(line, following) > (_WIDER_STEP if runs_on else _WIDE_STEP) * spacing:
        return True
    if not is_below:  # another page or column, where no gap would show
        return room > (line.height if ends_sentence else width / 2)
    is_indented = following.left > line.left + line.height / 2
    return bool(ends_sentence) and (is_indented or room > _SHORT_LINE * width)
