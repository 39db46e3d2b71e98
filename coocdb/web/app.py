"""Puts the application together: its routes, the guard before them, and its error responses."""

import mimetypes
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
from coocdb.web.api import changing_routes, reading_routes
from coocdb.web.calls import Calls
from coocdb.web.guard import Guard
from coocdb.web.managing import Managing
from coocdb.web.pages import Pages
from coocdb.web.responses import for_client, status_of

# On Windows, Python takes these from the registry, where other programs may have set wrong ones.
# A browser runs no script that comes as text/plain.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class Failure(BaseModel):
    error: str


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the token to the description. `Guard` checks it, so FastAPI does not know of it."""
        described = super().openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return described | {"security": [{"token": []}]}


def application(store: Store, options: ServeOptions, token: str) -> ASGIApp:
    calls = Calls(store, options)
    pages = Pages(calls)

    def refuse(request: Request, error: Exception) -> Response:
        """Answer an error with a page if a browser asked for one, and otherwise with JSON."""
        status, message = status_of(error), for_client(_message(error), store.path)
        wants_page = "text/html" in request.headers.get("accept", "")
        if wants_page and not request.scope["path"].startswith("/api/"):
            response = pages.failure(status, message)
        else:
            response = JSONResponse({"error": message}, status)
        response.headers.update(getattr(error, "headers", None) or {})
        return response

    app = _Api(
        title="coocdb",
        version=__version__,
        servers=[{"url": options.root_path or "/"}],
        docs_url=None,  # this page and the next would load scripts from another host
        redoc_url=None,
        redirect_slashes=False,  # such a redirect would lose the --root-path
    )
    for routes in (reading_routes(calls), changing_routes(calls)):
        app.include_router(
            routes, prefix="/api", responses={"4XX": {"model": Failure}, 503: {"model": Failure}}
        )
    for routes in (pages.routes(), Managing(calls, pages).routes()):
        app.include_router(routes, include_in_schema=False)
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (Error, OSError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, refuse)
    return Guard(app, options, token, refuse)


def _message(error: Exception) -> object:
    if not isinstance(error, RequestValidationError):
        return error.detail if isinstance(error, HTTPException) else error
    fault = error.errors()[0]
    place = next((part for part in fault["loc"][1:] if isinstance(part, str)), "the body")
    if fault["type"] == "extra_forbidden":
        return f"{place!r} is no parameter here: see /openapi.json. None names a file of the server"
    if isinstance(fault["input"], bytes):
        return "the body must be JSON, with the header 'Content-Type: application/json'"
    return f"{place}: {fault['msg']}"
