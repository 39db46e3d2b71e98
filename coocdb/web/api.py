"""The routes under `/api`. Each calls the method of `Store` that has its name."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Annotated, Any, Literal

import msgspec
import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from coocdb.errors import InputError, OptionError, with_keywords
from coocdb.reports import Report
from coocdb.results.matrix import dense_rows
from coocdb.sources.files.discovery import UploadFolder
from coocdb.store import Store
from coocdb.web.calls import Calls
from coocdb.web.parameters import Parameters, refuse_repeats
from coocdb.web.responses import csv_download, json_response, json_rows
from coocdb.web.uploads import receive_files

Format = Literal["json", "csv"]

# Without a limit, these methods give their best few rows. The others give all.
_LIMITED_BY_DEFAULT = ("similar", "related")
_MOST_COLUMNS = 2000
_BYTE_ORDER_MARK = "\ufeff".encode()
_BINARY = {"type": "string", "format": "binary"}
_FILES = {"type": "object", "properties": {"files": {"type": "array", "items": _BINARY}}}


class Rows(BaseModel):
    rows: list[dict[str, Any]]
    notices: list[str] = []


class SqlBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str = Field(description="One query, which reads only the store.")
    parameters: list[Any] | dict[str, Any] | None = Field(None, description="For ? or $name.")
    limit: NonNegativeInt | None = None


class RemoveBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ids: list[str | int] | None = None
    where: str | None = Field(None, description="A condition, in place of ids.")
    missing_ok: bool | None = None
    dry_run: bool | None = None


def row_commands() -> list[str]:
    """Return the names of the methods of `Store` that give a table, apart from `sql`."""
    methods = inspect.getmembers(Store, inspect.isfunction)
    return [
        name
        for name, method in methods
        if inspect.signature(method).return_annotation == "pa.Table"
        and not name.startswith("_")
        and name != "sql"
    ]


def reading_routes(calls: Calls) -> APIRouter:
    router = APIRouter()
    for name in row_commands():
        _add_row_command(router, calls, Parameters(name, format=(Format, "json")))
    of_info = Parameters("info")
    of_matrix = Parameters("matrix", format=(Format, "json"), limit=(NonNegativeInt | None, None))

    @router.get("/matrix", response_model=Rows, **_described("matrix"))
    async def matrix(request: Request, given: Annotated[of_matrix.model, Query()]) -> Response:  # type: ignore[name-defined]
        def ask() -> pa.Table:
            found = calls.store.matrix(**of_matrix.keywords(request, given))
            if found.shape[1] > _MOST_COLUMNS:
                raise OptionError(f"an answer may have {_MOST_COLUMNS:,} columns: see --max-words")
            return calls.checked_stream(dense_rows(found, calls.limit_for(given.limit))).read_all()

        return await _answer(request, calls, "matrix", given.format, ask)

    @router.get("/info", **_described("info"))
    async def info(request: Request, given: Annotated[of_info.model, Query()]) -> Response:  # type: ignore[name-defined]
        keywords = of_info.keywords(request, given)
        found = await calls.read(request, lambda: calls.store.info(**keywords))
        return json_response(found, request.state.notices)

    @router.post("/sql", response_model=Rows, **_described("sql"))
    async def sql(request: Request, body: SqlBody, format: Format = "json") -> Response:
        refuse_repeats(request)
        return await _answer(request, calls, "sql", format, lambda: calls.sql(**body.model_dump()))

    return router


def changing_routes(calls: Calls) -> APIRouter:
    """Return the routes that change the store. `Guard` has checked that the client may use them."""
    router, store = APIRouter(), calls.store
    of_add, of_files = Parameters("add"), Parameters("add_files")

    async def reported(request: Request, change: Callable[[], Report]) -> Response:
        report, notices = await calls.change(change, request)
        return json_response(asdict(report), notices)

    @router.post("/add", **_described_upload("add", "application/x-ndjson", _BINARY))
    async def add(request: Request, given: Annotated[of_add.model, Query()]) -> Response:  # type: ignore[name-defined]
        keywords = of_add.keywords(request, given)
        # The whole body is received first, so that a slow client does not keep the store locked.
        with TemporaryFile() as body:
            async for chunk in request.stream():
                body.write(chunk)
            body.seek(0)
            return await reported(request, lambda: store.add(_json_lines(body), **keywords))

    @router.post("/add_files", **_described_upload("add_files", "multipart/form-data", _FILES))
    async def add_files(request: Request, given: Annotated[of_files.model, Query()]) -> Response:  # type: ignore[name-defined]
        keywords = of_files.keywords(request, given)
        # A change that is being stopped may still have a file open, which Windows will not delete.
        with TemporaryDirectory(prefix="coocdb-", ignore_cleanup_errors=True) as folder:
            paths, uploads = await receive_files(request, Path(folder)), UploadFolder(folder)
            return await reported(request, lambda: store.add_files(paths, uploads, **keywords))

    @router.post("/remove", response_model=Report, **_described("remove"))
    async def remove(request: Request, body: RemoveBody) -> Response:
        return await reported(request, lambda: store.remove(**body.model_dump()))

    return router


def _add_row_command(router: APIRouter, calls: Calls, parameters: Parameters) -> None:
    name = parameters.name

    @router.get(f"/{name}", response_model=Rows, **_described(name))
    async def command(request: Request, given: Annotated[parameters.model, Query()]) -> Response:  # type: ignore[name-defined]
        keywords = parameters.keywords(request, given)
        if "limit" in keywords or name not in _LIMITED_BY_DEFAULT:
            keywords["limit"] = calls.limit_for(keywords.get("limit"))

        def ask() -> pa.Table:
            return calls.checked(parameters.call(calls.store, keywords))

        return await _answer(request, calls, name, given.format, ask)


async def _answer(
    request: Request, calls: Calls, name: str, format: Format, ask: Callable[[], pa.Table]
) -> Response:
    if format == "csv":
        return await calls.read(request, lambda: csv_download(ask(), name))
    rows = await calls.read(request, lambda: json_rows(ask()))
    return json_response(rows, request.state.notices)


def _described(name: str) -> dict[str, Any]:
    """Return a route's entries for the OpenAPI description, from the method that it calls."""
    text = (inspect.getdoc(getattr(Store, name)) or "").partition("\n\nKeyword Args")[0]
    return {"operation_id": name, "summary": name, "description": with_keywords(text)}


def _described_upload(name: str, media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Describe a route that reads its body itself, so that FastAPI cannot see what it takes."""
    body = {"required": True, "content": {media_type: {"schema": schema}}}
    return _described(name) | {"response_model": Report, "openapi_extra": {"requestBody": body}}


def _json_lines(lines: Iterable[bytes]) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        if line := line.removeprefix(_BYTE_ORDER_MARK).strip():
            try:
                yield msgspec.json.decode(line)
            except (msgspec.DecodeError, ValueError, RecursionError) as error:
                raise InputError(f"line {number} of the body is not JSON: {error}") from error
