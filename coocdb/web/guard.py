"""Checks every request before any route sees it: its host, origin, token and size."""

import ipaddress
import secrets
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coocdb.options.serve import ServeOptions
from coocdb.web.responses import Refusal

_UPLOADS = ("/api/add", "/api/add_files", "/changes/upload")
_CHANGES = ("/api/add", "/api/remove", "/changes/")  # how the paths of all changes start
_MEGABYTE = 10**6
_MOST_BODY_MEGABYTES = 10  # unless it is an upload
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


class Guard:
    """ASGI middleware that refuses what the options do not allow, and adds security headers.

    It sets `request.state.may_change`, and takes the --root-path off the request's path.
    """

    def __init__(
        self,
        app: ASGIApp,
        options: ServeOptions,
        token: str,
        refuse: Callable[[Request, Exception], Response],
    ) -> None:
        self._app, self._options, self._token, self._refuse = app, options, token, refuse
        self._names = {name.lower() for name in ("localhost", options.host, *options.allow_host)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        # Some proxies pass the prefix on, and others have already taken it off.
        if f"{scope['path']}/".startswith((root := unquote(self._options.root_path)) + "/"):
            scope["path"] = scope["path"].removeprefix(root) or "/"
        request, app = Request(scope), self._app
        try:
            self._check_host(request)
            self._check_origin(request)
            if self._is_sign_in_link(request):
                app = self._signing_in(request)
            else:
                self._check_rights(request)
                receive = self._limited(request, receive)
        except Refusal as refusal:
            app = self._refuse(request, refusal)
        await app(scope, receive, send_with_headers)

    def _check_host(self, request: Request) -> None:
        """Refuse unknown host names, since another site can point its name at this machine."""
        host = request.headers.get("host", "")
        try:
            if (name := urlsplit(f"//{host}").hostname or "") not in self._names:
                ipaddress.ip_address(name)
        except ValueError:
            hint = "If that name is its own, start it with --allow-host"
            raise Refusal(403, f"this server does not answer to {host!r}. {hint}") from None

    def _check_origin(self, request: Request) -> None:
        """Refuse all but links from other sites, since pages on other ports get the cookie too."""
        headers, host = request.headers, request.headers["host"].lower()
        own = f"http://{host}", f"https://{host}"
        is_own = headers.get("origin", own[0]).lower() in own
        is_embedded = (
            headers.get("sec-fetch-site") in ("same-site", "cross-site")
            and headers.get("sec-fetch-dest") != "document"
        )
        if not is_own or is_embedded:
            raise Refusal(403, "a page of another site may not send requests here")

    def _is_sign_in_link(self, request: Request) -> bool:
        is_page = request.method == "GET" and not request.scope["path"].startswith("/api/")
        return is_page and self._is_token(request.query_params.get("token", ""))

    def _signing_in(self, request: Request) -> Response:
        """Move the token from the address, which people share, into a cookie."""
        url, root = request.url.remove_query_params("token"), self._options.root_path
        path = url.path.lstrip("/\\")  # a second slash would make it another host's address
        response = RedirectResponse(f"{root}/{path}" + (f"?{url.query}" if url.query else ""), 303)
        is_secure = url.scheme == "https"
        response.set_cookie(
            _cookie_name(request), self._token, path=root or "/", httponly=True, secure=is_secure
        )
        return response

    def _check_rights(self, request: Request) -> None:
        path, options = request.scope["path"], self._options
        scheme, _, sent = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            sent = request.cookies.get(_cookie_name(request), "")
        has_token = self._is_token(sent.strip())
        is_open = path.startswith("/static/") or (options.public and not path.startswith(_CHANGES))
        if not (has_token or is_open):
            raise Refusal(
                401,
                "this needs the token: open the link that `coocdb serve` printed, "
                "or send the header 'Authorization: Bearer TOKEN'",
                {"WWW-Authenticate": "Bearer"},
            )
        if path.startswith(_CHANGES) and not options.allow_changes:
            raise Refusal(403, "this server only reads. Start it with --allow-changes")
        request.state.may_change = has_token and options.allow_changes

    def _is_token(self, sent: str) -> bool:
        return secrets.compare_digest(sent.encode(), self._token.encode())

    def _limited(self, request: Request, receive: Receive) -> Receive:
        """Refuse a body that is too large, by its Content-Length or else while it arrives."""
        is_upload = request.scope["path"] in _UPLOADS
        most = self._options.max_upload if is_upload else _MOST_BODY_MEGABYTES
        hint = ". Send it in parts; or raise --max-upload" if is_upload else ""
        refusal = Refusal(413, f"this request's body may hold at most {most:,} MB{hint}")
        room = most * _MEGABYTE
        if int(request.headers.get("content-length", 0)) > room:
            raise refusal

        async def counted() -> Message:
            nonlocal room
            message = await receive()
            if (room := room - len(message.get("body", b""))) < 0:
                raise refusal
            return message

        return counted


def _cookie_name(request: Request) -> str:
    """Name the cookie after the port, since a browser shares one host's cookies among ports."""
    _, port = request.scope["server"]
    return f"coocdb-{port}"
