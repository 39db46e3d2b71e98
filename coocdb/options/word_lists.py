"""Lists of words that options take, from files or as values."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coocdb.errors import InputError, OptionError
from coocdb.options.arguments import (
    between_commas,
    checked_path,
    checked_word,
    checked_words,
    refuse,
)
from coocdb.options.base import FilePath, flag
from coocdb.runtime.descriptors import is_duckdb_file
from coocdb.stopwords import languages, stopwords_of

Synonyms = tuple[tuple[str, tuple[str, ...]], ...]


def read_lines(path: FilePath, what: str) -> list[str]:
    try:
        if Path(path).is_file() and is_duckdb_file(Path(path)):  # opening it would drop its lock
            raise InputError(f"{what}: {path} is a DuckDB database, not a text file")
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{what}: cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{what}: {path} is not UTF-8. Save it as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{what}: {path} is not UTF-8 text. Save it as UTF-8")
    return text.split("\n")


def read_word_file(path: FilePath, option: str) -> list[str]:
    """One entry a line, in the file's order."""
    return list(filter(None, map(str.strip, read_lines(path, flag(option)))))


def named_stopwords(name: FilePath) -> list[str]:
    if os.fspath(name) in languages():
        return stopwords_of(os.fspath(name))
    if not Path(name).exists():
        raise OptionError(
            f"--stopwords {os.fspath(name)!r} is neither a file nor one of the language codes "
            + " ".join(languages())
        )
    return read_word_file(name, "stopwords")


def named_words(name: FilePath, option: str) -> list[str]:
    """A language's stopwords, the words in a file, or words with commas between them."""
    text = os.fspath(name)
    if text in languages():
        return stopwords_of(text)
    if not isinstance(name, str) or os.path.isfile(text) or text.lower().endswith(".txt"):  # noqa: PTH113 (Path raises for too long a name)
        return read_word_file(text, option)
    return between_commas(text)


def checked_synonyms(given: Any) -> Synonyms:
    """Each term with its variants, in order. They come as a dict, as its items, or in a file."""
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
    for line in read_word_file(path, "synonyms"):
        # A colon within a term, as in 9:00, has no space after it.
        term, *variants = re.split(
            r"[:：]\s" if re.search(r"[:：]\s", line) else "[:：]", line, maxsplit=1
        )
        if not (term.strip() and variants):
            raise InputError(
                f"--synonyms: {path} has the line {line[:80]!r}. "
                "Write each as 'term: variant, other variant'"
            )
        found.append((term, re.split("[,，、]", variants[0])))
    return found
