"""The explorer's pages. With `panel` or `download`, a page's address gives one part of it."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from coocdb.errors import BusyError, Error, NoStoreError, UnknownWordError, collecting_notices
from coocdb.options.index import TokenOptions
from coocdb.runtime.engine import identifier, statement
from coocdb.text.folding import fold
from coocdb.web import panels
from coocdb.web.answers import csv_file, download, json_response, json_rows
from coocdb.web.calls import Calls
from coocdb.web.failures import Refusal, for_client
from coocdb.web.outline import Outlines, state_of, token_options_of
from coocdb.web.panels import Panel
from coocdb.web.rendering import render
from coocdb.web.view import View

# Rather than wait long for a busy store, a page says so and comes back.
_WAIT_SECONDS = 2
_SUGGESTIONS = 8
_PATTERN_MARKS = {"*": ".*", "?": ".", "|": "|"}


@dataclass(frozen=True)
class Page:
    path: str
    template: str
    panels: tuple[Panel, ...] = ()


PAGES = [
    Page(
        "/", "corpus", (panels.FACTS, panels.NETWORK, panels.WORDS, panels.PHRASES, panels.FIELDS)
    ),
    Page("/word", "word", (panels.COLLOCATES, panels.NETWORK)),
    Page("/word/lines", "word", (panels.LINES,)),
    Page("/word/trend", "word", (panels.TREND,)),
    Page("/word/sketch", "word", (panels.SKETCH,)),
    Page("/word/similar", "word", (panels.SIMILAR,)),
    Page("/compare", "compare", (panels.TYPICAL_OF_A, panels.TYPICAL_OF_B)),
    Page("/document", "document", (panels.DOCUMENT,)),
    Page("/sql", "sql", (panels.ANSWER,)),
    Page("/add", "add"),
]


class Pages:
    def __init__(self, calls: Calls) -> None:
        self._calls, self._store = calls, calls.store
        self._outlines = Outlines(calls.store)
        self._wait = min(_WAIT_SECONDS, calls.options.wait)

    def routes(self) -> APIRouter:
        router = APIRouter()
        for page in PAGES:
            router.add_api_route(page.path, self._handler(page))
        router.add_api_route("/status", self._status)
        router.add_api_route("/suggestions", self._suggestions)
        return router

    def failure(self, status: int, message: str) -> Response:
        return HTMLResponse(render("failure.html", status=status, message=message), status)

    def _handler(self, page: Page) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            if "download" in request.query_params:
                return await self._calls.read(request, lambda: self._download(request, page))
            return HTMLResponse(await self._calls.read(request, lambda: self._html(request, page)))

        return handle

    async def _status(self, request: Request) -> Response:
        """What open pages poll, to notice changes."""

        def state() -> dict[str, Any]:
            try:
                return state_of(self._store, self._wait)
            except NoStoreError:
                return {"version": "empty"}
            except BusyError:
                return {"busy": True}

        progress = self._calls.progress
        found = {"progress": progress} if progress else await self._calls.read(request, state)
        return json_response(found)

    async def _suggestions(self, request: Request, word: str, index: str = "main") -> Response:
        def suggest() -> dict[str, Any]:
            query = statement("explorer.suggestions", index=identifier(index))
            try:
                regex = _regex(word, token_options_of(self._store))
                return json_rows(self._store.sql(query, [regex], limit=_SUGGESTIONS, wait=0))
            except Error:  # such as a busy store: asking for the word will tell
                return {"rows": []}

        return json_response(await self._calls.read(request, suggest))

    def _view(self, request: Request, page: Page) -> View:
        outline = self._outlines.current(self._wait)
        return View(page.path, request.query_params.multi_items(), outline)

    def _html(self, request: Request, page: Page) -> Markup:
        name = self._store.path.stem if self._store.path else "coocdb"
        frame = {"name": name, "may_change": request.state.may_change, "page": page}
        is_part = "panel" in request.query_params
        try:
            view = self._view(request, page)
        except (NoStoreError, BusyError) as error:
            if is_part:
                raise
            state = "busy" if isinstance(error, BusyError) else "empty"
            return render(f"{state}.html", view=None, state=state, **frame)
        if is_part:
            return self._panel(_named(page, request.query_params["panel"]), view)
        if not view.outline.documents and page.template != "sql":
            return render("empty.html", view=view, **frame)

        def show(panel: Panel) -> Markup:
            if panel.is_slow:
                return render("panels/coming.html", panel=panel, view=view)
            return self._panel(panel, view)

        try:
            return render(f"{page.template}.html", view=view, show=show, **frame)
        except UnknownWordError as error:
            return render("unknown.html", view=view, error=error, **frame)

    def _panel(self, panel: Panel, view: View) -> Markup:
        """A panel says in its own place what went wrong, and the rest of the page stands."""
        try:
            with collecting_notices() as notices:
                content = panel.ask(self._calls, view)
            notices = self._calls.shown(notices)
            name = f"panels/{panel.template or panel.name}.html"
            return render(name, panel=panel, view=view, notices=notices, **content)
        except (Error, Refusal) as error:
            if isinstance(error, UnknownWordError) and not (error.reason or panel.is_slow):
                raise
            message = for_client(error, self._store.path)
            return render("panels/failed.html", panel=panel, view=view, message=message)

    def _download(self, request: Request, page: Page) -> Response:
        name, _, format = request.query_params["download"].rpartition(".")
        panel, view = _named(page, name), self._view(request, page)
        content = panel.ask(self._calls, view)
        if format == "csv":
            return csv_file(content["rows"], panel.name)
        if format != "svg" or "picture" not in content:
            raise Refusal(404, f"this cannot be downloaded as {format!r}")
        picture = render(f"pictures/{content['picture']}.svg", view=view, is_file=True, **content)
        return download(picture, f"{panel.name}.svg", "image/svg+xml")


def _regex(typed: str, options: TokenOptions) -> str:
    """For the words that a pattern matches, or else those that start with what was typed.

    `words` would list a pattern's matches too, but measures their dispersion over all the text.
    """
    pattern = typed if _PATTERN_MARKS.keys() & set(typed) else typed + "*"
    spellings = "|".join({pattern, pattern.lower(), fold(pattern, options)})
    return "".join(_PATTERN_MARKS.get(each) or re.escape(each) for each in spellings)


def _named(page: Page, name: str) -> Panel:
    for panel in page.panels:
        if panel.name == name:
            return panel
    raise Refusal(404, f"this page has no part {name!r}")
