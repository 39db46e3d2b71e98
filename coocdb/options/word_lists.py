"""Reads the lists of words that options take: from files, as typed, or over HTTP.

A list has an entry on each line, or commas between its entries, and may have comments. It may also
be one column of a table. What an entry then stands for is up to `text/entries.py`.
"""

import csv
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import webencodings

from coocdb.errors import InputError, OptionError, notify
from coocdb.options.arguments import checked_path, checked_word, checked_words, refuse
from coocdb.options.base import FilePath, flag
from coocdb.runtime.descriptors import is_duckdb_file
from coocdb.stopwords import languages, stopwords_of

Synonyms = tuple[tuple[str, tuple[str, ...]], ...]

# What R, pandas, spreadsheets and coocdb call a column of words.
_HEADER = re.compile(r"(?i)(?:(?:stop|key)?[ _-]?word|term|token|phrase|value)s?|vocabulary|x|v1|0")
_QUOTED = r'"(?:[^"]|"")*+"'
# A comment starts at a `|` or a lone `#` that follows a space or starts the line, or it is a whole
# line such as `#My list`. So `#tag` and `oil|gas` are entries. The first group matches a quoted
# cell, which is put back, so that no comment starts inside one.
_COMMENT = re.compile(rf"({_QUOTED})|(?:(?<!\S)(?:\||#(?![^\s#]))|^#\w[^\s,;]* +[^\s#|]).*")
_LINE_END = re.compile(r"\r\n?|\n")
_EXCEL_HINT = re.compile("sep=.")  # a first line that tells Excel the separator
_SEPARATORS = "\t;,，、"
_LIKE_A_COMMA = re.compile(rf"({_QUOTED})|[;，、]")  # the group is a quoted cell, as above
# A line is not split if it has no separator or quote, is one mark, or is a number such as 1,000.
_IS_ONE_ENTRY = re.compile(r"""[^\t;,，、"]*|.|[\d.]+(?:,[\d.]+)+""")
# R's write.table puts a quoted row name before each word, and no header above those names.
_HAS_ROW_NAME = re.compile(rf"{_QUOTED}[ \t,;]{_QUOTED}")


def exact(term: str) -> str:
    """Return what a user would type to mean exactly this term."""
    return "=" + term


def exact_term(typed: str) -> str | None:
    """Return the term that a word such as `=govern` names, or None for any other word."""
    return typed[1:] if typed.startswith("=") and typed != "=" else None


def read_lines(path: FilePath, what: str) -> list[str]:
    """Return the lines of a file, without their comments."""
    try:
        if Path(path).is_file() and is_duckdb_file(Path(path)):  # opening it would drop its lock
            raise InputError(f"{what}: {path} is a DuckDB database, not a text file")
        text, _ = webencodings.decode(Path(path).read_bytes(), "utf-8", "strict")
    except OSError as error:
        raise InputError(f"{what}: cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{what}: {path} is not UTF-8. Save it as UTF-8 text") from error
    if "\0" in text:
        raise InputError(f"{what}: {path} is not UTF-8 text. Save it as UTF-8")
    return _lines_in(text)


def read_word_file(path: FilePath, option: str) -> list[str]:
    """Return the entries of a file, in its order."""
    is_table = Path(path).suffix.lower() in (".csv", ".tsv")
    return _entries_in(read_lines(path, flag(option)), f"{flag(option)}: {path}", is_table)


def typed_entries(text: str, option: str) -> list[str]:
    """Return the entries of a value with commas between them, or of a file's pasted text."""
    if _LINE_END.search(text):
        return _entries_in(_lines_in(text), flag(option), is_table=False)
    return list(filter(None, cells(text, flag(option), ",")))


def cells(line: str, place: str, separator: str | None = None) -> list[str]:
    """Split a line as a row of CSV. `place` names the line in an error."""
    delimiter = separator or _separator_of(line)
    try:
        (row,) = csv.reader(
            [line.strip(" ")], delimiter=delimiter, skipinitialspace=True, strict=True
        )
    except csv.Error as error:
        raise OptionError(
            f'{place}: {line[:60]!r} is not a row of CSV, such as "1,000",tonnes: {error}'
        ) from error
    return [cell.strip() for cell in row]


def _separator_of(line: str) -> str:
    """Return the first of the _SEPARATORS that a line has outside quotes."""
    outside = re.sub(_QUOTED, '"', line)
    # R's write.table puts only a space between quoted cells.
    fallback = " " if '" "' in outside else ","
    return next((each for each in _SEPARATORS if each in outside), fallback)


def _lines_in(text: str) -> list[str]:
    """Split text into lines, and drop comments, byte-order marks and DOS's end-of-file mark."""
    lines = _LINE_END.split(text.replace("\ufeff", "").removesuffix("\x1a"))
    return [_COMMENT.sub(r"\1", line) if "#" in line or "|" in line else line for line in lines]


def _entries_in(lines: list[str], place: str, is_table: bool) -> list[str]:
    """Return the column of words if the first line is a header, and otherwise all the cells."""
    lines = [line for line in lines if line.strip() and not _EXCEL_HINT.fullmatch(line)]
    header = cells(lines[0], place) if len(lines) > 1 else []
    column = _column_of_words(header, is_table)
    # Outside a .csv or .tsv file, only R's way of writing a header counts: one name, in quotes.
    if column is not None and (is_table or ('"' in lines[0] and sum(map(bool, header)) == 1)):
        if len(header) == 1 and not _HAS_ROW_NAME.fullmatch(lines[1].strip()):
            return _all_cells(lines[1:], place)
        # One separator serves all rows, so that a word such as `;` in a row is no separator.
        separator = _separator_of(lines[0] if len(header) > 1 else lines[1])
        rows = [cells(line, place, separator) for line in lines[1:]]
        if len(rows[0]) > len(header):  # the first cells are R's row names
            column += 1
        return [cell for row in rows for cell in row[column : column + 1] if cell]
    if is_table and header:
        notify(
            f"{place}: the first line, {lines[0][:40]!r}, is read as part of the list. "
            "If it is a header, call the column of words 'word'"
        )
    if not (entries := _all_cells(lines, place)):
        notify(f"{place} lists no words")
    return entries


def _column_of_words(header: list[str], is_table: bool) -> int | None:
    """Return the position of the column that a header names as that of the words, if any."""
    # R and pandas leave the column of row numbers unnamed. The only other one has the words.
    if is_table and len(header) == 2 and header[1] and not header[0]:
        return 1
    return next((at for at, name in enumerate(header) if _HEADER.fullmatch(name)), None)


def _all_cells(lines: list[str], place: str) -> list[str]:
    return [cell for line in lines for cell in _entries_of_line(line.strip(), place) if cell]


def _entries_of_line(line: str, place: str) -> list[str]:
    """Split a line at its tabs, or if it has none, at all its commas and semicolons."""
    if _IS_ONE_ENTRY.fullmatch(line):
        return [line]
    if "\t" not in line:
        line = _LIKE_A_COMMA.sub(lambda match: match[1] or ",", line)
    return cells(line, place)


def named_stopwords(name: FilePath) -> list[str]:
    """Return a language's stopwords, or the entries of a file."""
    if os.fspath(name) in languages():
        return stopwords_of(os.fspath(name))
    if not Path(name).exists():
        raise OptionError(
            f"--stopwords {os.fspath(name)!r} is neither a file nor one of the language codes "
            + " ".join(languages())
        )
    return read_word_file(name, "stopwords")


def named_words(name: FilePath, option: str) -> list[str]:
    """Return a language's stopwords, the entries of a file, or those that are typed."""
    text = os.fspath(name)
    if text in languages():
        return stopwords_of(text)
    is_file = os.path.isfile(text)  # noqa: PTH113 (Path raises for too long a name)
    if is_file or not isinstance(name, str) or text.lower().endswith((".txt", ".csv")):
        return read_word_file(text, option)
    return typed_entries(text, option)


def checked_synonyms(given: Any) -> Synonyms:
    """Return each term with its variants, sorted, given a dict, a dict's items or a file."""
    if isinstance(given, str | os.PathLike):
        given = _synonyms_in(checked_path(given, "--synonyms"))
    items = list(given.items()) if isinstance(given, Mapping) else given
    is_listed = isinstance(items, list | tuple)
    if not (is_listed and all(isinstance(i, list | tuple) and len(i) == 2 for i in items)):
        refuse("--synonyms", "a file, or a dict with a list of variants for each term", given)
    found: dict[str, set[str]] = {}
    for term, variants in items:
        if not (name := " ".join(checked_word(term, "a term of --synonyms").split())):
            refuse("a term of --synonyms", "a word", term)
        spaced = (" ".join(each.split()) for each in checked_words(variants, "a variant"))
        found.setdefault(name, set()).update(filter(None, spaced))
    return tuple(sorted((term, tuple(sorted(variants))) for term, variants in found.items()))


def _synonyms_in(path: FilePath) -> list[tuple[str, list[str]]]:
    found = []
    for line in filter(None, map(str.strip, read_lines(path, "--synonyms"))):
        # Split at the first colon that has a space after it, so that a term such as 9:00 stays
        # whole. If there is no such colon, split at the first one.
        colon = r"[:：]\s" if re.search(r"[:：]\s", line) else "[:：]"
        term, *variants = re.split(colon, line, maxsplit=1)
        if not (term.strip() and variants):
            raise InputError(
                f"--synonyms: {path} has the line {line[:80]!r}. "
                "Write each as 'term: variant, other variant'"
            )
        found.append((term, cells(variants[0], f"--synonyms: {path}")))
    return found
