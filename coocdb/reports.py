"""What the calls that change or check a store give back."""

from dataclasses import dataclass, field

from coocdb.display.notebooks import table_html
from coocdb.errors import listed


@dataclass
class Report:
    """How many documents a call added, skipped, replaced, removed, updated and found moved."""

    added: int = 0
    skipped: int = 0
    replaced: int = 0
    removed: int = 0
    without_text: int = 0  # rows that had no text, and are empty documents
    passed_over: list[str] = field(default_factory=list)  # files that are no text, and other sheets
    bad_rows: list[str] = field(default_factory=list)  # what skip_bad left out, and why
    ids: list[str] = field(default_factory=list)  # what a dry run would remove
    moved: int = 0  # stored documents that took the new name of their file
    updated: int = 0  # stored documents whose fields changed
    unmatched: list[str] = field(default_factory=list)  # keys of a table that fit no document
    updates_dropped: list[str] = field(default_factory=list)  # ids that lost what `update` set
    unparsed: list[str] = field(default_factory=list)  # values that an option could not read
    withheld: int = 0  # documents that were not removed, since their source was not wholly read

    def include(self, other: "Report") -> None:
        """Add what another call did."""
        for name, value in vars(other).items():
            vars(self)[name] += value

    def __str__(self) -> str:
        rare = [name for name in ("moved", "updated") if getattr(self, name)]
        names = ("added", "skipped", "replaced", "removed", *rare)
        return ", ".join(f"{name} {getattr(self, name):,}" for name in names)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if value)
        return f"Report({shown or 'added=0'})"

    def _repr_html_(self) -> str:
        shown = {name: value for name, value in vars(self).items() if value} or {"added": 0}
        texts = [listed(each) if isinstance(each, list) else f"{each:,}" for each in shown.values()]
        return table_html([*shown], [texts])


@dataclass
class CheckReport:
    """How a store differs from a fresh count of its tokens. True if it is now sound."""

    problems: list[str]
    repaired: bool = False

    @property
    def ok(self) -> bool:
        return self.repaired or not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def _repr_html_(self) -> str:
        heading = "repaired" if self.repaired else "ok" if self.ok else "problems"
        lines = self.problems or ["The counts match the documents."]
        return table_html([heading], [[line] for line in lines])
