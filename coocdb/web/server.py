"""Runs the application on uvicorn, which then takes over the process."""

import os
import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlencode

import uvicorn

from coocdb.errors import Error, OptionError, showing_flags
from coocdb.options.serve import ServeOptions
from coocdb.runtime.parallel import CORES
from coocdb.store import Store
from coocdb.web.app import application

if sys.platform == "linux":
    import resource

# The memory that the process needs besides its queries': for libraries, stacks and allocators.
_BASE_BYTES, _BYTES_PER_CORE = 3 * 10**9, 200 * 10**6


def serve(store: Store, options: ServeOptions, announce: Callable[[str], object]) -> None:
    """Announce the link once it works, and answer requests until the process is interrupted."""
    token = os.environ.get("COOCDB_TOKEN") or secrets.token_urlsafe(24)
    if not (token.isascii() and token.isprintable() and token == token.strip()):
        raise OptionError("COOCDB_TOKEN must be printable ASCII, with no space at either end")
    with _listening(options.host, options.port) as listener, showing_flags(False):
        config = uvicorn.Config(
            application(store, options, token),
            log_level="error",  # a log of requests would hold the token
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
        _cap_memory(_BASE_BYTES + CORES * _BYTES_PER_CORE + 2 * options.memory_bytes)
        announce(f"http://{_address(listener)}{options.root_path}/?{urlencode({'token': token})}")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if not host:  # which would mean every address
        raise OptionError("--host must be an address, such as 127.0.0.1")
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Error(f"cannot listen on {host!r}: {cause}. See --host and --port") from error
    # Connections inherit this. Without it, each answer on an open one waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _address(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _cap_memory(nbytes: int) -> None:
    """Limit the whole process, since DuckDB's own limit misses huge strings and NumPy's arrays."""
    if sys.platform == "linux":
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > nbytes:
            resource.setrlimit(resource.RLIMIT_DATA, (nbytes, hard))
