"""Extracts what is said in subtitles, a line for each line shown."""

import html
import re
from itertools import groupby

import pysubs2

from coocdb.errors import InputError
from coocdb.sources.files.decoding import decode
from coocdb.sources.origin import Origin

# Automatic captions time each word, and show each line again as it rolls up.
_TIME_OF_WORD = re.compile(r"<\d[\d:.]*>")
_RUBY_TEXT = re.compile(r"<rt>[^<]*")
# What pysubs2 would take for the start of a tag, and drop with the words after it.
_NO_MARKUP = re.compile(r"<(?![/A-Za-z])|\{(?!\\|[A-Za-z]:)")
_REFERENCE = re.compile(r"&#?\w+;")
_BAD_TIMES = re.compile(r"\d\S* *-->")
# pysubs2 finds cues by their times, and would take such a number for a word of the cue before.
_NUMBER_WITHOUT_TIMES = re.compile(r"(?<=\n\n)(?<!,\d{3}\n\n)\d+\n(?=.)(?!.*-->)")
_CUE = re.compile(r"(?m)^.*-->.*(?:\n.+)*")

_EVENT_FORMAT = re.compile(r"(?im)^[ \t]*Format:(.*\bText)[ \t]*$")
_DIALOGUE = re.compile(r"(?m)^[ \t]*Dialogue:(.*)")
_DRAWING = re.compile(r"\{(?=[^{}]*\\p[1-9])[^{}]*\}[^{]*")


def text_of(data: bytes, origin: Origin) -> str:
    source = _source(data, origin)
    is_vtt, timed_words = source.startswith("WEBVTT"), 0
    if is_vtt:
        # pysubs2 would take notes, styles and the names of cues for the end of the cue before.
        # It also drops a cue's last line if that is a number, so each cue ends in a tag.
        source = _RUBY_TEXT.sub("", "".join(f"{cue}\n</c>\n\n" for cue in _CUE.findall(source)))
        source, timed_words = _TIME_OF_WORD.subn("", source)
    else:
        source = _NUMBER_WITHOUT_TIMES.sub("", source)
    source = _NO_MARKUP.sub(lambda match: f"&#{ord(match[0])};", source)
    cues = pysubs2.SSAFile.from_string(source, format_="vtt" if is_vtt else "srt")
    if source and not cues:
        raise _no_subtitles(origin)
    shown = (line.strip() for cue in cues for line in cue.plaintext.split("\n"))
    lines = [
        _REFERENCE.sub(lambda match: html.unescape(match[0]), line)
        for line in shown
        if line and not _BAD_TIMES.match(line)
    ]
    return "\n".join((line for line, _ in groupby(lines)) if timed_words else lines)


def text_of_substation(data: bytes, origin: Origin) -> str:
    """Read ASS and SSA by the file's own order of columns, which pysubs2 would not heed."""
    source = _source(data, origin)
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


def _source(data: bytes, origin: Origin) -> str:
    return re.sub(r"\r\n?", "\n", decode(data, origin)).strip()


def _no_subtitles(origin: Origin) -> InputError:
    return InputError(f"{origin.name} has no subtitles. --input-format text reads it as it is")
