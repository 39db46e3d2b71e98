"""The application: its routes behind the guard, and its answers to failures."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from coocdb import __version__
from coocdb.errors import Error
from coocdb.options.serve import ServeOptions
from coocdb.store import Store
from coocdb.web.api import reading_routes
from coocdb.web.calls import Calls
from coocdb.web.changes import changing_routes
from coocdb.web.failures import for_client, status_of
from coocdb.web.guard import Guard
from coocdb.web.pages import Pages


class Failure(BaseModel):
    error: str


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """The guard asks for the token before any route does, so FastAPI knows nothing of it."""
        described = super().openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return described | {"security": [{"token": []}]}


def application(store: Store, options: ServeOptions, token: str) -> ASGIApp:
    calls = Calls(store, options)
    pages = Pages(calls)

    def refuse(request: Request, error: Exception) -> Response:
        status, message = status_of(error), for_client(_message(error), store.path)
        if request.scope["path"].startswith("/api/") or not _wants_a_page(request):
            response: Response = JSONResponse({"error": message}, status)
        else:
            response = pages.failure(status, message)
        response.headers.update(getattr(error, "headers", None) or {})
        return response

    # FastAPI's own pages for the description load their scripts from another host.
    app = _Api(title="coocdb", version=__version__, docs_url=None, redoc_url=None)
    for routes in (reading_routes(calls), changing_routes(calls)):
        app.include_router(
            routes, prefix="/api", responses={"4XX": {"model": Failure}, 503: {"model": Failure}}
        )
    app.include_router(pages.routes(), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (Error, OSError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, refuse)
    return Guard(app, options, token, refuse)


def _wants_a_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _message(error: Exception) -> str:
    if isinstance(error, OSError):  # as when an upload fills the temporary folder
        return f"the server cannot go on with this: {error.strerror}"
    if not isinstance(error, RequestValidationError):
        return error.detail if isinstance(error, HTTPException) else str(error)
    fault = error.errors()[0]
    place = next((part for part in fault["loc"][1:] if isinstance(part, str)), "the body")
    if fault["type"] == "extra_forbidden":
        return f"{place!r} is no parameter here: see /openapi.json. None names a file of the server"
    if isinstance(fault["input"], bytes):
        return "the body must be JSON, with the header 'Content-Type: application/json'"
    return f"{place}: {fault['msg']}"
