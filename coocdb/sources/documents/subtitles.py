"""Extracts the spoken text of subtitle files, with a line for each line that is shown.

A *cue* is one caption with its start and end times. pysubs2 parses the cues, and most patterns here
repair its input where it would otherwise lose or invent words.
"""

import re
from itertools import groupby

import pysubs2

from coocdb.errors import InputError
from coocdb.sources.documents.markup import unescaped
from coocdb.sources.files.decoding import decode
from coocdb.sources.origin import Origin

# A time within a cue, as in <00:01.500>. Automatic captions have one for each word.
_TIME_OF_WORD = re.compile(r"<\d[\d:.]*>")
_RUBY_TEXT = re.compile(r"<rt>[^<]*")  # the pronunciation that is shown above a Japanese word
# A < or { that opens no tag. pysubs2 would drop it, with the words after it.
_NO_MARKUP = re.compile(r"<(?![/A-Za-z])|\{(?!\\|[A-Za-z]:)")
_BAD_TIMES = re.compile(r"\d\S* *-->")  # a line of times that pysubs2 took for text
# The number of a cue that lacks its times. pysubs2 would add it to the text of the cue before.
_NUMBER_WITHOUT_TIMES = re.compile(r"(?<=\n\n)(?<!,\d{3}\n\n)\d+\n(?=.)(?!.*-->)")
_CUE = re.compile(r"(?m)^.*-->.*(?:\n.+)*")

# In ASS and SSA: the line that names the columns, a cue, and a vector drawing within a cue.
_EVENT_FORMAT = re.compile(r"(?im)^[ \t]*Format:(.*\bText)[ \t]*$")
_DIALOGUE = re.compile(r"(?m)^[ \t]*Dialogue:(.*)")
_DRAWING = re.compile(r"\{(?=[^{}]*\\p[1-9])[^{}]*\}[^{]*")


def text_of(data: bytes, origin: Origin) -> str:
    """Return the text of an SRT or WebVTT file."""
    source = _decoded(data, origin)
    is_vtt, timed_words = source.startswith("WEBVTT"), 0
    if is_vtt:
        # Keep only the cues, since pysubs2 would add notes, styles and names to the cue before.
        # End each cue with a tag, since pysubs2 drops a last line that is a number.
        source = _RUBY_TEXT.sub("", "".join(f"{cue}\n</c>\n\n" for cue in _CUE.findall(source)))
        source, timed_words = _TIME_OF_WORD.subn("", source)
    else:
        source = _NUMBER_WITHOUT_TIMES.sub("", source)
    source = _NO_MARKUP.sub(lambda match: f"&#{ord(match[0])};", source)
    cues = pysubs2.SSAFile.from_string(source, format_="vtt" if is_vtt else "srt")
    if source and not cues:
        raise _no_subtitles(origin)
    shown = (line.strip() for cue in cues for line in cue.plaintext.split("\n"))
    lines = [unescaped(line) for line in shown if line and not _BAD_TIMES.match(line)]
    # Automatic captions show each line again as it rolls up, so their repeats are dropped.
    return "\n".join((line for line, _ in groupby(lines)) if timed_words else lines)


def text_of_substation(data: bytes, origin: Origin) -> str:
    """Return the text of an ASS or SSA file. pysubs2 would ignore the file's order of columns."""
    source = _decoded(data, origin)
    header = _EVENT_FORMAT.search(source)
    columns = [name.strip().lower() for name in header[1].split(",")] if header else []
    if source and "start" not in columns:
        raise _no_subtitles(origin)
    cues = []
    for line in _DIALOGUE.finditer(source):
        cells = line[1].split(",", len(columns) - 1)
        if len(cells) < len(columns):
            place = origin.place(source.count("\n", 0, line.start()) + 1)
            raise InputError(f"{place}: expected {len(columns)} cells, found {len(cells)}")
        start = tuple(map(float, re.findall(r"\d+(?:\.\d+)?", cells[columns.index("start")])))
        cues.append((start, pysubs2.SSAEvent(text=_DRAWING.sub("", cells[-1])).plaintext))
    # A cue is repeated for each layer of its outline or shadow, and may stand anywhere in the file.
    in_order = sorted(dict.fromkeys(cues), key=lambda cue: cue[0])
    return "\n".join(filter(None, (s.strip() for _, text in in_order for s in text.split("\n"))))


def _decoded(data: bytes, origin: Origin) -> str:
    return re.sub(r"\r\n?", "\n", decode(data, origin)).strip()


def _no_subtitles(origin: Origin) -> InputError:
    return InputError(f"{origin.name} has no subtitles. --input-format text reads it as it is")
