"""What differs between languages in the rules for words."""

import re
from functools import cache

# In these languages the lower case of I is ı, and that of İ is i.
_TURKIC = ("az", "crh", "gag", "tr", "tt")
# These words have lost their last vowel, and join the next word with an apostrophe: l'eau.
_ELIDED = {
    "ca": "d l m n s t",
    "co": "ch d l m n s t un",
    "fr": "c ç d j l m n s t qu jusqu lorsqu puisqu quoiqu",
    "ga": "b d m",
    "it": (
        "c d l m n s t v ch gl agl all coll dagl dall degl dell negl nell sugl sull un alcun "
        "ciascun nessun qualcun qualcos quell quest quant tutt anch neanch com cos dov quand senz "
        "bell buon grand mezz sant sott nient vent trent quarant cinquant cent"
    ),
    "oc": "d l m n s t qu",
}


def without_region(code: str) -> str:
    """Return a language code without its region: `pt` for `pt-BR`."""
    return code.replace("_", "-").partition("-")[0]


def has_dotless_i(code: str) -> bool:
    return without_region(code) in _TURKIC


@cache
def elided_forms(code: str) -> tuple[str, ...]:
    return tuple(_ELIDED.get(without_region(code), "").split())


@cache
def elision(code: str) -> re.Pattern[str] | None:
    """Return a pattern for an elided word and its apostrophe, such as French `l'`, or None.

    Its one group is the word without the apostrophe.
    """
    forms = "|".join(elided_forms(code))
    return re.compile(rf"(?i)(?<![^\W_])({forms})'(?=[^\W\d])") if forms else None
