"""The options that every call takes: how long it waits, its memory, and its progress."""

import re
from typing import Annotated, Any

from coocdb.errors import OptionError
from coocdb.options.arguments import refuse
from coocdb.options.base import Option, Options

NO_LIMIT = 1e300  # a --wait that never ends, since options refuse infinity
LEAST_MEMORY = 250 * 10**6
_MOST_MEMORY = 10**15
_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?)\s*([kmgt])(i?)b?", re.IGNORECASE)


class AccessOptions(Options, heading="Resources"):
    """How long a call waits for the store, and how much memory it may use."""

    wait: Annotated[
        float, Option("How long to wait for a busy store.", low=0, metavar="SECONDS")
    ] = 60
    memory: Annotated[
        Any,
        Option(
            "Memory to count in; more goes to temporary files.", metavar="SIZE", python="str | int"
        ),
    ] = "2GB"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory_bytes < LEAST_MEMORY:
            refuse("--memory", "at least 250MB", self.memory)
        if self.memory_bytes > _MOST_MEMORY:
            refuse("--memory", "at most 1000TB", self.memory)

    @property
    def memory_bytes(self) -> int:
        if isinstance(self.memory, int):
            return self.memory
        if not (size := _SIZE.fullmatch(str(self.memory).strip())):
            raise OptionError(f"--memory must be a size such as 500MB or 4GB, not {self.memory!r}")
        amount, prefix, binary = size.groups()
        return int(float(amount) * (1024 if binary else 1000) ** ("kmgt".index(prefix.lower()) + 1))


class ProgressOptions(Options, heading="Resources"):
    """Where a call reports its progress. Only Python has this option."""

    progress: Annotated[
        Any,
        Option(
            "Called with (description, done, total) as long steps advance, in place of a bar.",
            python="Callable[[str, int, int | None], object]",
        ),
    ] = None

    def __post_init__(self) -> None:
        if not (self.progress is None or callable(self.progress)):
            refuse("--progress", "a function of (description, done, total)", self.progress)
