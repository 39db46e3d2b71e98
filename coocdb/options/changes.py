"""The options of the calls that add and remove documents."""

from dataclasses import dataclass
from typing import Any

from coocdb.errors import OptionError
from coocdb.options.base import Options, option


@dataclass(frozen=True, kw_only=True)
class _Replacing(Options):
    replace: bool = option(False, "Replace documents that are stored with other content.")


@dataclass(frozen=True, kw_only=True)
class MergeOptions(_Replacing):
    """Adding"""

    id_prefix: str = option("", "Put this before the other stores' ids.", metavar="TEXT")


@dataclass(frozen=True, kw_only=True)
class AddOptions(_Replacing):
    """Adding"""

    extend: bool = option(False, "Add rows to the baskets that are already stored.")
    where: str | None = option(None, "Take only documents that match this.", metavar="SQL")
    scheduler: Any = option(
        None, "Read and count on this Dask cluster.", metavar="ADDRESS", cli=str
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replace and self.extend:
            raise OptionError("--replace drops a stored basket and --extend keeps it: give one")


@dataclass(frozen=True, kw_only=True)
class RemoveOptions(Options):
    """Removing"""

    where: str | None = option(None, "Remove the documents that match this.", metavar="SQL")
    missing_ok: bool = option(False, "Pass over ids that are not stored.")
    dry_run: bool = option(False, "Show what would go, and change nothing.")
