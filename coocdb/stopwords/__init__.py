"""The built-in stopwords: short lists of function words, spelled as the tokenizer gives them."""

from functools import cache
from pathlib import Path

from coocdb.errors import OptionError

_FOLDER = Path(__file__).parent


@cache
def languages() -> tuple[str, ...]:
    """Return the codes of the languages that have a list."""
    return tuple(sorted(path.stem for path in _FOLDER.glob("*.txt")))


def stopwords_of(code: str) -> list[str]:
    if code not in languages():
        raise OptionError(f"no stopwords for {code!r}. There are: {', '.join(languages())}")
    return (_FOLDER / f"{code}.txt").read_text(encoding="utf-8").split()
