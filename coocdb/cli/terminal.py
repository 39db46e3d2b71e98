"""Writes results to standard output, and messages to standard error.

Control characters in users' text could command a terminal. `say` and `write_delimited` escape them.
`show` cannot, since its text may have the codes for bold, so its callers must first pass users'
text through `harmless`.
"""

import errno
import io
import re
import sys
from contextlib import suppress

from coocdb.display.values import harmless
from coocdb.errors import Error

# Windows reports a write to a closed pipe as an invalid argument.
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


def redirect_as_utf8() -> None:
    """Write UTF-8 to a file or a pipe, where Python on Windows would use the local code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def say(message: str) -> None:
    """Tell the user something, on standard error."""
    with suppress(OSError):  # a terminal that has hung up must not stop a feed's last commit
        print("\n".join(map(harmless, message.split("\n"))), file=sys.stderr, flush=True)


def show(text: str) -> None:
    """Print a result for people to read. Users' text in it must already be `harmless`."""
    encoding = sys.stdout.encoding or "utf-8"
    _write(text.encode(encoding, "backslashreplace") + b"\n")


def write_delimited(data: bytes) -> None:
    """Print CSV, TSV or JSON Lines: exactly, except that a terminal gets no control codes."""
    if sys.stdout.isatty():
        # Escape everything but the tabs and line feeds, which separate the cells and rows.
        data = re.sub("[^\t\n]+", lambda match: harmless(match[0]), data.decode()).encode()
    _write(data)


def _write(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno in _CLOSED_PIPE:  # as under `head`: the reader has all that it wants
            raise SystemExit(0) from None
        raise Error(f"cannot write to standard output: {error.strerror}") from error
