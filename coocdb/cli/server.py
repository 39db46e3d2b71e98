"""The command that serves a store."""

from typing import Any

from coocdb.cli.commands import command
from coocdb.cli.terminal import say, show
from coocdb.display.values import harmless
from coocdb.options.arguments import resolved
from coocdb.options.serve import ServeOptions
from coocdb.store import Store


class _ServedStore(Store):
    """A store that need not exist yet, since a server may start before a feed's first commit."""

    _may_come_later = True


@command(None, ServeOptions, example="serve news.duckdb --allow-changes")
def serve(path: str, **given: Any) -> None:
    """Explore a store in the browser, and query it over HTTP."""
    from coocdb.web import server

    options = ServeOptions.of(given)

    def announce(link: str) -> None:
        if not resolved(path).exists():
            say(f"warning: there is no store at {harmless(path)} yet. Adding documents creates one")
        say(f"Serving {harmless(path)} until Ctrl-C. Open this link:")
        show(link)

    with _ServedStore(
        path, not options.allow_changes, wait=options.wait, memory=options.memory
    ) as store:
        server.serve(store, options, announce)
