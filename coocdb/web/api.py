"""The routes that read: each method of `Store` that gives rows, `matrix`, `info` and `sql`."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from coocdb.errors import OptionError, with_keywords
from coocdb.results.matrix import dense_rows
from coocdb.store import Store
from coocdb.web.answers import csv_file, json_response, json_rows
from coocdb.web.calls import Calls
from coocdb.web.parameters import Parameters

Format = Literal["json", "csv"]

# Without a limit these give their best few rows, where the others give all.
_LIMITED_BY_DEFAULT = ("similar", "related")
_MOST_COLUMNS = 2000


class Rows(BaseModel):
    rows: list[dict[str, Any]]
    notices: list[str] = []


class SqlBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str = Field(description="One query, which reads only the store.")
    parameters: list[Any] | dict[str, Any] | None = Field(None, description="For ? or $name.")
    limit: NonNegativeInt | None = None


def row_commands() -> list[str]:
    methods = inspect.getmembers(Store, inspect.isfunction)
    return [
        name
        for name, method in methods
        if inspect.signature(method).return_annotation == "pa.Table"
        and not name.startswith("_")
        and name != "sql"
    ]


def described(name: str) -> dict[str, Any]:
    """A route's names and text in the OpenAPI description, from the method that it calls."""
    text = (inspect.getdoc(getattr(Store, name)) or "").partition("\n\nKeyword Args")[0]
    return {"operation_id": name, "summary": name, "description": with_keywords(text)}


def reading_routes(calls: Calls) -> APIRouter:
    router = APIRouter()
    for name in row_commands():
        _add_command(router, calls, Parameters(name, format=(Format, "json")))
    of_info = Parameters("info")
    of_matrix = Parameters("matrix", format=(Format, "json"), limit=(NonNegativeInt | None, None))

    @router.get("/matrix", response_model=Rows, **described("matrix"))
    async def matrix(request: Request, given: Annotated[of_matrix.model, Query()]) -> Response:  # type: ignore[name-defined]
        def ask(most: int) -> pa.Table:
            found = calls.store.matrix(**of_matrix.keywords(given))
            if found.shape[1] > _MOST_COLUMNS:
                raise OptionError(f"an answer may have {_MOST_COLUMNS:,} columns: see --max-words")
            return calls.gathered(dense_rows(found, most))

        rows = partial(calls.rows, ask, given.limit)
        return await _answer(request, calls, "matrix", given.format, rows)

    @router.get("/info", **described("info"))
    async def info(request: Request, given: Annotated[of_info.model, Query()]) -> Response:  # type: ignore[name-defined]
        found = await calls.read(request, of_info.bound(calls.store, of_info.keywords(given)))
        return json_response(found, request.state.notices)

    @router.post("/sql", response_model=Rows, **described("sql"))
    async def sql(request: Request, body: SqlBody, format: Format = "json") -> Response:
        return await _answer(
            request,
            calls,
            "sql",
            format,
            lambda: calls.sql(body.query, body.parameters, body.limit),
        )

    return router


def _add_command(router: APIRouter, calls: Calls, parameters: Parameters) -> None:
    name = parameters.name

    @router.get(f"/{name}", response_model=Rows, **described(name))
    async def command(request: Request, given: Annotated[parameters.model, Query()]) -> Response:  # type: ignore[name-defined]
        keywords = parameters.keywords(given)
        call, limit = parameters.bound(calls.store, keywords), keywords.get("limit")

        def ask(most: int) -> pa.Table:
            return call() if limit is None and name in _LIMITED_BY_DEFAULT else call(limit=most)

        return await _answer(request, calls, name, given.format, lambda: calls.rows(ask, limit))


async def _answer(
    request: Request, calls: Calls, name: str, format: Format, ask: Callable[[], pa.Table]
) -> Response:
    if format == "csv":
        return await calls.read(request, lambda: csv_file(ask(), name))
    rows = await calls.read(request, lambda: json_rows(ask()))
    return json_response(rows, request.state.notices)
