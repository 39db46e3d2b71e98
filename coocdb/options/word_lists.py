"""Lists of words that an option names: a language's stopwords, or a file."""

import os
import re
from pathlib import Path

from coocdb.errors import InputError, OptionError
from coocdb.options.base import FilePath, flag
from coocdb.text.stopword_lists import languages, stopwords_of


def read_word_file(path: FilePath, option: str, separators: str = r"\n") -> list[str]:
    """One entry a line, in the file's order."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{flag(option)}: cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{flag(option)}: {path} is not UTF-8. Save it as UTF-8") from error
    entries = [entry.strip() for entry in re.split(separators, text)]
    if any("\0" in entry for entry in entries):
        raise InputError(f"{flag(option)}: {path} is not UTF-8 text. Save it as UTF-8")
    return [entry for entry in entries if entry]


def named_stopwords(name: FilePath) -> list[str]:
    if os.fspath(name) in languages():
        return stopwords_of(os.fspath(name))
    if not Path(name).exists():
        raise OptionError(
            f"--stopwords {os.fspath(name)!r} is neither a file nor one of the language codes "
            + " ".join(languages())
        )
    return read_word_file(name, "stopwords")
