"""Finding installed fonts that can write the user's words."""

import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from coocdb.errors import listed, notify


def font_keywords(texts: Iterable[str]) -> dict[str, Any]:
    """Return the keywords that make matplotlib write these texts literally, in a fitting font.

    The user gets a notice if no installed font has some of the characters.
    """
    texts = list(texts)
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    missing = {c for c in set("".join(texts)) if _is_drawn(c) and not usual.get_char_index(ord(c))}
    families = [usual.family_name]
    for family, path in _installed() if missing else ():
        if covered := _covered(path, missing):
            families.append(family)
            if not (missing := missing - covered):
                break
    if missing:
        unwritable = dict.fromkeys(text for text in texts if not missing.isdisjoint(text))
        notify(
            f"no installed font can write {listed(unwritable, 5)}, so the plot shows boxes. "
            "Install one that can, such as Noto, and delete matplotlib's list of fonts "
            "(fontlist-*.json in its cache folder)"
        )
    return {"fontfamily": families, "parse_math": False, "usetex": False}


@contextmanager
def ignoring_missing_glyphs() -> Iterator[None]:
    """Silence matplotlib's warning for each missing character: `font_keywords` gives one notice."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield


def _is_drawn(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cf")


@cache
def _installed() -> list[tuple[str, str]]:
    """List each font family with the file of its plain face, sans-serif families first.

    The font "Last Resort" is left out, since it draws every character as a box.
    """
    faces = sorted(
        (face for face in font_manager.fontManager.ttflist if "Last Resort" not in face.name),
        key=lambda face: ("Sans" not in face.name, face.name, face.weight != 400, face.fname),
    )
    paths: dict[str, str] = {}
    for face in faces:
        if face.style == "normal":
            paths.setdefault(face.name, face.fname)
    return list(paths.items())


def _covered(path: str, characters: set[str]) -> set[str]:
    """Return those of the characters that a font can draw."""
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):  # removed or damaged since matplotlib listed it
        return set()
    return {c for c in characters if font.scalable and font.get_char_index(ord(c))}
