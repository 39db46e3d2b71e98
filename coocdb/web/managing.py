"""The pages that change the store: adding files after a preview, removing sources, and embedding.

Each change is a `Job` that the server keeps. It runs whether or not a browser stays connected, and
its page says how it ended, so a lost connection can neither undo a change nor hide one.
"""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import QueryParams

from coocdb.errors import BusyError, ConflictError, Error, NoStoreError, OptionError
from coocdb.reports import Report
from coocdb.runtime.engine import literal, statement, template
from coocdb.sources.files.discovery import UploadFolder
from coocdb.sources.key_fields import matching_names
from coocdb.sources.origin import MissingFieldError
from coocdb.stopwords import languages
from coocdb.store import Store
from coocdb.web.calls import Calls
from coocdb.web.fields import decoded
from coocdb.web.pages import Page, Pages
from coocdb.web.rendering import render
from coocdb.web.responses import Refusal, for_client, json_response
from coocdb.web.uploads import column_examples, first_documents, options_for, receive_files
from coocdb.web.view import address

_FINISHED_JOBS_KEPT = 100
_PREVIEWED_DOCUMENTS = 5
_COMPARED_DOCUMENTS = 200
_RETRY_SECONDS = 0.2
_TEXT_OPTIONS = ("split", "encoding", "sheet", "delimiter", "column_names", "decimal_mark")
_FLAGS = ("skip_bad", "ignore_quotes", "trust_quotes")


@dataclass
class Job:
    """A change that was asked for on a page. An upload is one from the moment that it arrives."""

    kind: Literal["add", "remove", "embed"]
    state: Literal["previewed", "running", "done", "failed"] = "previewed"
    folder: TemporaryDirectory[str] | None = None  # holds an upload's files until they are added
    paths: list[Path] = field(default_factory=list)
    form: QueryParams = field(default_factory=QueryParams)  # what it was last started with
    report: Report | None = None
    notices: list[str] = field(default_factory=list)
    error: Exception | None = None
    task: asyncio.Task[None] | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))


class Managing:
    """The routes under `/changes`. `Guard` has checked that the client may use them."""

    def __init__(self, calls: Calls, pages: Pages) -> None:
        self._calls, self._pages, self._store = calls, pages, calls.store
        self._jobs: dict[str, Job] = {}

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/changes")
        shown = {"add": self._preview, "remove": self._confirm_removal, "report": self._report}
        for name, handler in (shown | {"state": self._state}).items():
            router.add_api_route(f"/{name}", handler)
        done = {"upload": self._upload, "add": self._add, "discard": self._discard}
        for name, handler in (done | {"remove": self._remove, "embed": self._embed}).items():
            router.add_api_route(f"/{name}", handler, methods=["POST"])
        return router

    # Adding

    async def _upload(self, request: Request) -> Response:
        job = Job("add")
        job.folder = folder = TemporaryDirectory(prefix="coocdb-", ignore_cleanup_errors=True)
        try:
            job.paths = await receive_files(request, Path(folder.name))
        except BaseException:
            folder.cleanup()
            raise
        self._jobs[job.id] = job
        return json_response({"address": self._address("add", job=job.id)})

    async def _preview(self, request: Request) -> Response:
        job = self._jobs.get(request.query_params.get("job", ""))
        if not job or job.state != "previewed":
            return self._redirect("report", job=request.query_params.get("job"))
        form = request.query_params
        return await self._page(request, "add", lambda: _preview(self._store, job, form), job=job)

    async def _add(self, request: Request) -> Response:
        form = await _form(request)
        if (job := self._jobs.get(form.get("job", ""))) and job.state == "previewed":
            self._start(job, form, lambda: _add_files(self._store, job.paths, form))
        return self._redirect("report", job=form.get("job"))

    async def _discard(self, request: Request) -> Response:
        job = self._jobs.get((await _form(request)).get("job", ""))
        if job and job.folder and job.state == "previewed":
            job.folder.cleanup()
            del self._jobs[job.id]
        if waiting := self._waiting():
            return self._redirect("add", job=waiting[0].id)
        return RedirectResponse(f"{self._calls.options.root_path}/sources", 303)

    # Removing and embedding

    async def _confirm_removal(self, request: Request) -> Response:
        def what_goes() -> dict[str, Any]:
            query = statement("explorer.removal", where=_sources_condition(request.query_params))
            return {"removal": self._store.sql(query).to_pylist()[0]}

        return await self._page(request, "remove", what_goes)

    async def _remove(self, request: Request) -> Response:
        form = await _form(request)

        def remove() -> Report:
            with self._store.transaction():
                report = self._store.remove(where=_sources_condition(form))
                if str(report.removed) != form.get("documents"):
                    raise OptionError("the corpus has changed since you were asked. Ask again")
            return report

        return self._redirect("report", job=self._start(Job("remove"), form, remove).id)

    async def _embed(self, request: Request) -> Response:
        def embed() -> None:
            self._store.embed()

        job = self._start(Job("embed"), await _form(request), embed)
        return self._redirect("report", job=job.id)

    # Jobs

    async def _report(self, request: Request) -> Response:
        job = self._jobs.get(request.query_params.get("job", ""))
        if job and job.state == "previewed":  # it failed, so its form is shown again
            return self._redirect(
                "add", **{k: job.form.getlist(k) for k in job.form} | {"job": job.id}
            )
        # The state is taken first, so that the frame of a finished job shows the changed store.
        return await self._page(request, "report", dict, job=job, job_state=job and job.state)

    async def _state(self, job: str) -> Response:
        is_running = job in self._jobs and self._jobs[job].state == "running"
        return json_response({"is_running": is_running, "progress": self._calls.progress})

    def _start(self, job: Job, form: QueryParams, change: Callable[[], Report | None]) -> Job:
        async def run() -> None:
            while job.state == "running":
                try:
                    job.report, job.notices = await self._calls.change(change)
                    job.state = "done"
                except BusyError:  # it waits its turn for as long as that takes
                    await asyncio.sleep(_RETRY_SECONDS)
                except Exception as error:
                    job.error, job.state = error, "previewed" if job.folder else "failed"
                    if not isinstance(error, Error | Refusal | OSError):
                        raise
            if job.folder and job.state == "done":
                job.folder.cleanup()

        finished = [each.id for each in self._jobs.values() if each.state in ("done", "failed")]
        for id in finished[:-_FINISHED_JOBS_KEPT]:
            del self._jobs[id]
        job.state, job.form, job.error = "running", form, None
        job.task = asyncio.create_task(run())
        self._jobs[job.id] = job
        return job

    def _waiting(self) -> list[Job]:
        return [job for job in self._jobs.values() if job.state == "previewed"]

    async def _page(
        self, request: Request, name: str, ask: Callable[[], dict[str, Any]], **values: Any
    ) -> Response:
        job, waiting = values.get("job"), self._waiting()
        values["waiting"] = [each for each in waiting if each is not job]
        values["job_error"] = job and job.error and _worded(job.error, self._store)

        def page() -> str:
            frame = self._pages.frame(request, Page(f"/changes/{name}", name))
            return render(
                f"changes/{name}.html", form=request.query_params, **frame | values | ask()
            )

        return HTMLResponse(await self._calls.read(request, page))

    def _address(self, name: str, /, **parameters: Any) -> str:
        return address(f"{self._calls.options.root_path}/changes/{name}", parameters)

    def _redirect(self, name: str, /, **parameters: Any) -> Response:
        return RedirectResponse(self._address(name, **parameters), 303)


async def _form(request: Request) -> QueryParams:
    return QueryParams(await request.body())


def _worded(error: Exception, store: Store) -> str:
    if isinstance(error, ConflictError) and "already stored" in str(error):
        cause = str(error).partition(" with other content")[0]
        return (
            f"{cause}, with another text or other fields. Choose “Keep both”, or a file to replace"
        )
    return for_client(error, store.path)


def _sources_condition(given: Mapping[str, str]) -> str:
    """Return the SQL for the documents of one `source`, or of all whose names hold `find`."""
    if "find" in given:
        return f"contains(lower(coalesce(source, '')), lower({literal(given['find'])}))"
    return f"source = {literal(decoded(given['source']))}" if "source" in given else "source ISNULL"


def _reading_options(form: QueryParams) -> dict[str, Any]:
    """Return the keywords of `add_files` that say how files are read, as the form has them."""
    options: dict[str, Any] = {name: form.get(name) or None for name in _TEXT_OPTIONS}
    options |= {name: name in form for name in _FLAGS}
    options |= {name: form.get("dates") == name for name in ("day_first", "month_first")}
    options["text_field"] = [decoded(each) for each in form.getlist("text_field")] or None
    options["id_field"] = decoded(form["id_field"]) if form.get("id_field") else None
    return options


def _preview(store: Store, job: Job, form: QueryParams) -> dict[str, Any]:
    """Read the start of an upload, and look for stored sources that it may be a version of."""
    options = _reading_options(form)
    columns, documents, problem = {}, [], None
    try:
        columns = column_examples(job.paths, options | {"id_field": None})
        options["text_field"] = options["text_field"] or matching_names("text", columns)[:1] or None
        if options["id_field"] is None and columns:
            options["id_field"] = next(iter(matching_names("id", columns)), "")
        documents = first_documents(job.paths, options)[:_COMPARED_DOCUMENTS].to_pylist()
    except Error as error:
        problem = error
    sought = {
        "names": [path.name for path in job.paths],
        "ids": [each["id"] for each in documents if not each["positional"]],
        "texts": [each["text"] for each in documents if each["text"]],
        "chosen": decoded(form.get("existing", "").removeprefix("replace:")),
    }
    try:
        sources = store.sql(template("explorer.likes"), sought, limit=200).to_pylist()
        updated = set(store.sql(template("explorer.updated"))["source"].to_pylist())
    except NoStoreError:
        sources, updated = [], set()
    lacks_column = isinstance(problem, MissingFieldError)
    return {
        "options": options,
        "columns": columns,
        "has_prose": not columns or len({path.suffix for path in job.paths}) > 1,
        "problem": problem and for_client(problem, store.path),
        "needs_text": lacks_column and columns and not options["text_field"],
        "documents": documents[:_PREVIEWED_DOCUMENTS],
        "sources": sources,
        "updated_sources": [each["source"] for each in sources if each["source"] in updated],
        "languages": languages(),
    }


def _add_files(store: Store, paths: list[Path], form: QueryParams) -> Report:
    """Add an upload in one transaction, with what the form says about the stored documents."""
    options = _reading_options(form)
    options["language"] = form.get("language") or None
    existing, folder, report = form.get("existing", ""), paths[0].parent, Report()
    with store.transaction():
        if existing == "namesakes" or existing.startswith("replace:"):
            names = [path.name for path in paths]
            names = names if existing == "namesakes" else [decoded(existing.partition(":")[2])]
            return _replace_sources(store, names, paths, options)
        if existing != "both":
            return store.add_files(paths, UploadFolder(folder), **options)
        # A name of its own makes each file a source of its own, and sets its ids apart.
        try:
            taken = set(store.sql(template("explorer.sources"), {"find": ""})["source"].to_pylist())
        except NoStoreError:
            taken = set()
        for at, path in enumerate(paths):
            stem, dot, rest = path.name.partition(".")
            others = (f"{stem} ({number}){dot}{rest}" for number in count(2))
            if path.name in taken:
                free = next(n for n in others if n not in taken and not (folder / n).exists())
                paths[at] = path = path.rename(folder / free)
            own = options_for(path, options)
            has_own_ids = not all(first_documents([path], own)["positional"].to_pylist())
            own["id_prefix"] = f"{path.name}:" if has_own_ids else ""
            report.include(store.add_files(path, UploadFolder(folder), **own))
    return report


def _replace_sources(
    store: Store, names: list[str], paths: list[Path], options: dict[str, Any]
) -> Report:
    """Put an upload in the place of stored sources, and keep what `update` set in them."""
    # The ids keep their prefix, such as that of “Keep both”, or they would meet another source's.
    prefixes = store.sql(template("explorer.prefixes"), {"names": names})["prefix"].to_pylist()
    if len(prefixes) > 1:
        raise OptionError("the stored ids have different prefixes. Replace one file at a time")
    folder = UploadFolder(paths[0].parent)
    folder.replaces = names
    options = options | {"replace": True, "id_prefix": prefixes[0] if prefixes else ""}
    return store.add_files(paths, folder, **options)
