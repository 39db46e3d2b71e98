"""Reads a page's address, which alone decides what the page shows, and makes links from it.

| Parameters | Meaning |
|---|---|
| `from.year=1990`, `is.section=energy` | The conditions of the slice, which is A on Compare |
| `outside=1` | The slice is all documents that do not meet those conditions |
| The same with `b.` before them | Slice B, which A is compared with |
| `in.year=1990/10` | One group of a trend. It narrows both slices, whatever `outside` says |
| `index`, `window`, `all_words` | How words are counted, and whether function words are shown |

These stay from page to page. All others, such as `word`, belong to one page.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from coocdb.errors import OptionError
from coocdb.indexing.listed_terms import PATTERN_MARKS
from coocdb.options.index import CountingOptions
from coocdb.storage.tables.catalog import MAIN
from coocdb.web.fields import OPERATORS, Field
from coocdb.web.summary import Summary

A, B = "", "b."  # what the parameters of each slice start with

_ON_EVERY_PAGE = ("index", "window", "all_words", "outside", "b.outside")
_OF_THE_REQUEST = ("token", "panel", "download", "quick")


class Choice(NamedTuple):
    """One condition in an address, such as `from.year=1990`."""

    parameter: str
    operator: str
    field: str
    values: list[str]


class Filter(NamedTuple):
    """Something that narrows an answer, in words, with the address that is without it."""

    label: str
    without: str


class View:
    """The parameters of one page's address."""

    def __init__(
        self, root: str, path: str, given: Iterable[tuple[str, str]], summary: Summary
    ) -> None:
        self.root, self.path, self.summary = root, path, summary
        self.given: dict[str, list[str]] = {}
        for name, value in given:
            if value and name not in _OF_THE_REQUEST:
                self.given.setdefault(name, []).append(value)
        # What has no effect now is dropped, so that it cannot take effect unseen on a later page.
        is_idle = {
            "outside": not self.choices(A),
            "b.outside": not self.choices(B),
            "window": self.counting.context != "window",
            "relation": not self.near,
            "role": not self.near or "relation" not in self.given,
        }
        self.given = {name: each for name, each in self.given.items() if not is_idle.get(name)}

    def get(self, name: str, default: str = "") -> str:
        return self.given.get(name, [default])[0]

    def number(self, name: str, label: str) -> int | None:
        """Return a whole number of the address, if it is there. An error calls it by `label`."""
        if (text := self.get(name)) and not (text.isdecimal() and len(text) < 10):
            raise OptionError(f"{label} must be a whole number, not {text!r}")
        return int(text) if text else None

    @property
    def word(self) -> str:
        return self.get("word").strip()

    @property
    def near(self) -> str | None:
        return self.get("near").strip() or None

    @property
    def is_pattern(self) -> bool:
        return not (self.word.startswith("=") or PATTERN_MARKS.isdisjoint(self.word))

    @property
    def index(self) -> str:
        return self.get("index", MAIN)

    @property
    def counting(self) -> CountingOptions:
        """The chosen index's options. An unknown index is left for the store to refuse."""
        return self.summary.indexes.get(self.index, self.summary.indexes[MAIN])

    def typed(self, term: str) -> str:
        """Return what to type to get exactly this term of an answer, such as a stem."""
        if term.casefold().split() == self.word.casefold().split() and self.is_pattern:
            return self.word
        is_ambiguous = self.counting.makes_terms and " " not in term
        return f"={term}" if is_ambiguous or {*PATTERN_MARKS, "="} & set(term) else term

    # Slices

    def choices(self, side: str, groups: bool = False) -> list[Choice]:
        """Return the conditions of a slice, or with `groups` the groups that narrow both."""
        found = []
        for name, values in self.given.items():
            operator, dot, field = name.removeprefix(side).partition(".")
            if name.startswith(side) and dot and operator in OPERATORS:
                found.append(Choice(name, operator, field, values))
        return [each for each in found if (each.operator == "in") == groups]

    def where(self, side: str = A) -> str | None:
        """Return the SQL for a slice. Without conditions of its own, B is all that A leaves."""

        def conditions(choices: list[Choice]) -> list[str]:
            return [self.field(c.field).condition(c.operator, c.values) for c in choices]

        is_rest = side == B and not self.choices(B)
        side = A if is_rest else side
        chosen = conditions(self.choices(side))
        if chosen and bool(self.get(f"{side}outside")) != is_rest:
            chosen = [f"({' AND '.join(chosen)}) IS NOT TRUE"]
        return " AND ".join(chosen + conditions(self.choices(A, groups=True))) or None

    def field(self, name: str) -> Field:
        if name == "source":  # which a link may name even where it is not offered
            return Field(name, "label")
        if name not in self.summary.fields:
            raise OptionError(f"no document has a field {name!r}")
        return self.summary.fields[name]

    def swapped(self) -> dict[str, Any]:
        """Return the changes to this address that make slice B the page's own, and A the other."""
        if not self.choices(B):
            return {"outside": None if self.get("outside") else "1"}
        names = ["outside", *(c.parameter.removeprefix(s) for s in (A, B) for c in self.choices(s))]
        return {new + n: self.given.get(old + n) for n in names for old, new in [(A, B), (B, A)]}

    # The keywords for `Store`

    @property
    def word_keywords(self) -> dict[str, Any]:
        """The keywords for a question about single words."""
        return {"index": None if self.index == MAIN else self.index, "where": self.where()}

    @property
    def pair_keywords(self) -> dict[str, Any]:
        """The keywords for a question about pairs."""
        return self.word_keywords | {"window": self.number("window", "the window")}

    @property
    def hide(self) -> str | None:
        """The list of function words that rankings leave out, if any."""
        return None if self.get("all_words") else self.summary.stopwords

    # The same in words

    def filters(self, side: str = A) -> list[Filter]:
        """Return all that narrows a slice."""
        choices = self.choices(side)
        labels = {f"{side}outside": "all but"} if self.get(f"{side}outside") else {}
        for each in self.choices(A, groups=True) + choices:
            try:
                labels[each.parameter] = self.field(each.field).described(*each[1::2])
            except OptionError:  # the panels say what is wrong, and it must stay removable
                labels[each.parameter] = f"{each.field} {each.values[0]}"
        # "all but" applies only to what follows it.
        order = sorted(labels, key=lambda name: not name.startswith("in."))
        return [Filter(labels[name], self.changed({name: None})) for name in order]

    def settings(self) -> list[Filter]:
        """Return the choices of counting that differ from the store's own."""
        role = "head" if self.get("role") == "head" else "dependent"
        labels = {
            "index": self.index != MAIN and f"index {self.index}",
            "window": self.get("window") and f"window {self.get('window')}",
            "relation": self.get("relation") and f"as the {role} in {self.get('relation')}",
        }
        return [Filter(str(v), self.changed({name: None})) for name, v in labels.items() if v]

    def slice_label(self, side: str = A) -> str:
        if side == B and not self.choices(B):
            return ", ".join(["all other documents", *(each.label for each in self.filters(B))])
        return ", ".join(each.label for each in self.filters(side)) or "all documents"

    def counting_label(self, of_pairs: bool) -> str:
        """Describe the index and, for an answer about pairs, what makes a pair."""
        labels = [each.label for each in self.settings() if not each.label.startswith("window")]
        if of_pairs and not self.get("relation"):
            context, window = self.counting.context, self.get("window") or self.counting.window
            kinds = {"window": f"window {window}", "dependency": "grammatical links"}
            labels.append(kinds.get(context, f"same {context}"))
        return ", ".join(labels)

    # Links

    def link(self, path: str, more: Mapping[str, Any] | None = None, /, **named: Any) -> str:
        """Return the address of another page, with the same slices and counting."""
        return address(self.root + path, self.lasting | dict(more or {}) | named)

    def changed(self, more: Mapping[str, Any]) -> str:
        """Return this address with other parameters, from its first rows. None takes one out."""
        return address(self.root + self.path, self.question | dict(more))

    def extended(self, more: Mapping[str, Any]) -> str:
        """Return this whole address with more parameters."""
        return address(self.root + self.path, self.given | dict(more))

    @property
    def lasting(self) -> dict[str, list[str]]:
        """The parameters that stay from page to page."""
        choices = self.choices(A) + self.choices(B) + self.choices(A, groups=True)
        names = {*_ON_EVERY_PAGE, *(each.parameter for each in choices)}
        return {name: values for name, values in self.given.items() if name in names}

    @property
    def question(self) -> dict[str, list[str]]:
        """All parameters but those that say how far the reader has come."""
        return {k: v for k, v in self.given.items() if k.partition(".")[0] not in ("page", "rows")}

    def outside_sidebar(self, sides: Iterable[str]) -> dict[str, list[str]]:
        """Return the parameters that have no control in a sidebar with these slices."""
        names = {"index", "window", "all_words", *(f"{side}outside" for side in sides)}
        for side in sides:
            for field in self.summary.fields.values():
                ends = ["from"] if field.kind == "time" else ["from", "to"]
                names |= {f"{side}{o}.{field.name}" for o in (ends if field.is_ordered else ["is"])}
        return {name: values for name, values in self.question.items() if name not in names}


def address(path: str, parameters: Mapping[str, Any]) -> str:
    query = urlencode({k: v for k, v in parameters.items() if v not in (None, "", [])}, doseq=True)
    return f"{path}?{query}" if query else path
