"""The options of the server: who may reach it, and how much a request may take."""

import re
from collections.abc import Sequence
from typing import Annotated

from coocdb.errors import OptionError
from coocdb.options.access import AccessOptions
from coocdb.options.base import Option


class ServeOptions(AccessOptions, heading="Server"):
    """Who may reach the server, and how much one request may take."""

    wait: Annotated[
        float, Option("How long a request waits for a busy store.", low=0, metavar="SECONDS")
    ] = 10
    host: Annotated[str, Option("The address to listen on.", metavar="ADDRESS")] = "127.0.0.1"
    port: Annotated[int, Option("The port; 0 takes any free one.", low=0, high=65535)] = 8000
    allow_changes: Annotated[
        bool, Option("Let those who have the token add and remove documents.")
    ] = False
    public: Annotated[bool, Option("Let anyone read, without the token.")] = False
    allow_host: Annotated[
        Sequence[str],
        Option("Also answer to this host name, as behind a proxy. Repeatable.", metavar="NAME"),
    ] = ()
    root_path: Annotated[
        str, Option("The path that a proxy puts before every address.", metavar="/PREFIX")
    ] = ""
    time_limit: Annotated[
        float, Option("Stop a query after this long.", low=0.1, metavar="SECONDS")
    ] = 30
    max_rows: Annotated[int, Option("The most rows in an answer.", low=1000, high=10**9)] = 100_000
    max_upload: Annotated[int, Option("The largest upload, in megabytes.", low=1, metavar="MB")] = (
        1000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("root_path", self.root_path.rstrip("/"))
        if not re.fullmatch(r"(/[\w.~@+%-]+)*", self.root_path, re.ASCII):
            raise OptionError(
                f"--root-path must be a path such as /user/ada/proxy/8000, not {self.root_path!r}"
            )
