"""Serves the explorer's pages. With `panel` or `download`, an address gives a part of one."""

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
from coocdb.web.calls import Calls
from coocdb.web.panels import Panel, Question
from coocdb.web.parameters import refuse_repeats
from coocdb.web.rendering import render
from coocdb.web.responses import (
    Refusal,
    attachment,
    csv_download,
    for_client,
    json_response,
    json_rows,
)
from coocdb.web.summary import Summaries, state_of, token_options_of
from coocdb.web.view import A, B, View

# A page does not wait long for a busy store. It says that it is busy, and reloads itself later.
_WAIT_SECONDS = 2
_SUGGESTIONS = 8
_REGEX_OF_MARK = {"*": ".*", "?": ".", "|": "|"}


@dataclass(frozen=True)
class Page:
    path: str
    template: str
    panels: tuple[Panel, ...] = ()

    @property
    def slices(self) -> list[str]:
        """The slices that its sidebar offers."""
        return {"corpus": [A], "word": [A], "compare": [A, B]}.get(self.template, [])


PAGES = [
    Page(
        "/", "corpus", (panels.FACTS, panels.NETWORK, panels.WORDS, panels.PHRASES, panels.FIELDS)
    ),
    Page("/word", "word", (panels.MATCHES, panels.COLLOCATES, panels.NETWORK)),
    Page("/word/lines", "word", (panels.MATCHES, panels.LINES)),
    Page("/word/trend", "word", (panels.MATCHES, panels.TREND)),
    Page("/word/sketch", "word", (panels.MATCHES, panels.SKETCH)),
    Page("/word/similar", "word", (panels.MATCHES, panels.SIMILAR)),
    Page("/compare", "compare", (panels.TYPICAL_OF_A, panels.TYPICAL_OF_B, panels.SHIFTED)),
    Page("/document", "document", (panels.DOCUMENT,)),
    Page("/sql", "sql", (panels.ANSWER,)),
    Page("/sources", "sources", (panels.SOURCES,)),
]


class Pages:
    def __init__(self, calls: Calls) -> None:
        self._calls, self._store, self._root = calls, calls.store, calls.options.root_path
        self._summaries = Summaries(calls.store)
        self._wait = min(_WAIT_SECONDS, calls.options.wait)

    def routes(self) -> APIRouter:
        router = APIRouter()
        for page in PAGES:
            router.add_api_route(page.path, self._handler(page))
        router.add_api_route("/status", self._status)
        router.add_api_route("/suggestions", self._suggestions)
        return router

    def failure(self, status: int, message: str) -> Response:
        page = render("failure.html", root=self._root, status=status, message=message)
        return HTMLResponse(page, status)

    def frame(self, request: Request, page: Page) -> dict[str, Any]:
        """Return the values for `base.html`. There is no `view` if the store is missing or busy."""
        name = self._store.path.stem if self._store.path else "coocdb"
        frame = {"root": self._root, "name": name, "may_change": request.state.may_change}
        try:
            return frame | {
                "page": page,
                "view": self._view(request, page, self._wait),
                "state": "open",
            }
        except (NoStoreError, BusyError) as error:
            state = "busy" if isinstance(error, BusyError) else "empty"
            return frame | {"page": page, "view": None, "state": state}

    def _handler(self, page: Page) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            refuse_repeats(request, lambda name: name.removeprefix(B).startswith("is."))
            given, read = request.query_params, self._calls.read
            if "download" in given:
                return await read(request, lambda: self._download(request, page))
            if "panel" not in given:
                return HTMLResponse(await read(request, lambda: self._page(request, page)))

            def part() -> Markup:
                panel, view = _named(page, given["panel"]), self._view(request, page)
                return self._panel(Question(self._calls, view, panel, is_quick="quick" in given))

            return HTMLResponse(await read(request, part, gives_way=True))

        return handle

    async def _status(self, request: Request) -> Response:
        """Tell an open page, which asks every few seconds, whether the store has changed."""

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
        """List the commonest words that start with what has been typed so far."""

        def suggest() -> dict[str, Any]:
            query = statement("explorer.suggestions", index=identifier(index))
            try:
                regex = _regex(word, token_options_of(self._store))
                return json_rows(self._store.sql(query, [regex], limit=_SUGGESTIONS, wait=0))
            except Error:  # such as a busy store, which the word's own page will report
                return {"rows": []}

        refuse_repeats(request)
        return json_response(await self._calls.read(request, suggest))

    def _view(self, request: Request, page: Page, wait: float | None = None) -> View:
        summary = self._summaries.current(wait)
        return View(self._root, page.path, request.query_params.multi_items(), summary)

    def _page(self, request: Request, page: Page) -> Markup:
        frame = self.frame(request, page)
        if not (view := frame["view"]) or (not view.summary.documents and page.template != "sql"):
            return render("busy.html" if frame["state"] == "busy" else "empty.html", **frame)

        def show(panel: Panel) -> Markup:
            if panel.turn:
                return render("panels/coming.html", panel=panel, view=view)
            question = Question(self._calls, view, panel, is_quick=True)
            return self._panel(question, may_change=frame["may_change"], raises_unknown=True)

        try:
            return render(f"{page.template}.html", show=show, **frame)
        except UnknownWordError as error:
            return render("unknown.html", error=error, **frame)

    def _panel(
        self, question: Question, may_change: bool = False, raises_unknown: bool = False
    ) -> Markup:
        """Render a panel. If it fails, it keeps its controls and says why, and the page stands."""
        panel = question.panel
        try:
            with collecting_notices() as notices:
                content = panel.ask(question)
            content["notices"] = self._calls.for_client(notices)
        except (Error, Refusal) as error:
            if raises_unknown and isinstance(error, UnknownWordError) and not error.reason:
                raise
            content = {"failure": for_client(error, self._store.path)}
        values = {"panel": panel, "view": question.view, "may_change": may_change}
        return render(f"panels/{panel.template or panel.name}.html", **values, **content)

    def _download(self, request: Request, page: Page) -> Response:
        name, _, format = request.query_params["download"].rpartition(".")
        panel, view = _named(page, name), self._view(request, page)
        question = Question(self._calls, view, panel, is_download=True)
        labels = _labels(page, panel, view)
        if format == "csv" and panel.stream:
            with panel.stream(question) as rows:
                return csv_download(self._calls.checked_stream(rows), " - ".join(labels))
        content = panel.ask(question)
        if format == "csv" and "rows" in content:
            return csv_download(content["rows"], " - ".join(labels))
        if format != "svg" or "picture" not in content:
            raise Refusal(404, f"this cannot be downloaded as {format!r}")
        picture = render(f"pictures/{content['picture']}.svg", view=view, caption=labels, **content)
        headers = attachment(" - ".join(labels), "svg")
        return Response(picture, media_type="image/svg+xml", headers=headers)


def _labels(page: Page, panel: Panel, view: View) -> list[str]:
    """Say what a download holds: its panel, its words, how they were counted, and its slice."""
    if not page.slices:
        subject = " ".join((view.get("id") or view.get("query")).split())
        return [panel.title, subject] if subject else [panel.title]
    is_compared = B in page.slices
    slices = [view.slice_label(side) for side in page.slices]
    labels = [
        "Typical" if panel.template == "typical" else panel.title,
        " near ".join(filter(None, [view.word.removeprefix("="), view.near])).replace(" =", " "),
        view.counting_label(panel.of_pairs or bool(view.near or (is_compared and view.word))),
        " against ".join(slices[::-1] if panel is panels.TYPICAL_OF_B else slices),
    ]
    return [label for label in labels if label]


def _regex(typed: str, options: TokenOptions) -> str:
    """Return a regex for the words that match a pattern, or else that start with the typed text.

    `Store.words` could list them too, but it reads all the text to measure their dispersion.
    """
    pattern = typed if _REGEX_OF_MARK.keys() & set(typed) else typed + "*"
    spellings = "|".join({pattern, pattern.lower(), fold(pattern, options)})
    return "".join(_REGEX_OF_MARK.get(each) or re.escape(each) for each in spellings)


def _named(page: Page, name: str) -> Panel:
    for panel in page.panels:
        if panel.name == name:
            return panel
    raise Refusal(404, f"this page has no part {name!r}")
