"""Builds the server's responses: JSON, files to download, and the status of each error."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import quote

import msgspec
import pyarrow as pa
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from coocdb.errors import BusyError, ConflictError, NoStoreError, StoreError, UnknownWordError
from coocdb.exports.rows import encoded_rows

# An error gets the status of the first entry that fits it, or else 400.
_STATUSES: dict[type[Exception], int] = {
    UnknownWordError: 404,
    NoStoreError: 404,
    ConflictError: 409,
    BusyError: 503,
    StoreError: 503,
    OSError: 503,
}
_ROWS_AT_A_TIME = 1 << 14
_BYTES_AT_A_TIME = 1 << 20
_LONGEST_NAME_BYTES = 200  # file systems allow 255


class Refusal(HTTPException):
    """A request that the server itself turns down."""

    def __str__(self) -> str:
        return self.detail


def status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def for_client(message: object, store: Path | None) -> str:
    """Return a message without the store's folder, which a client need not know."""
    if isinstance(message, OSError):  # as when an upload fills the temporary folder
        return f"the server cannot go on with this: {message.strerror}"
    text = str(message).encode(errors="backslashreplace").decode()
    return text.replace(os.fspath(store), store.name) if store else text


def json_response(content: Any, notices: Sequence[str] = ()) -> Response:
    content = content | {"notices": notices} if notices else content
    return Response(msgspec.json.encode(content, enc_hook=str), media_type="application/json")


def json_rows(rows: pa.Table) -> dict[str, Any]:
    """Return `{"rows": [...]}`, with the values spelled as `--format jsonl` spells them."""
    with refusing_odd_values():
        lines = b"".join(encoded_rows(rows.schema, rows.to_batches(_ROWS_AT_A_TIME), "jsonl"))
    return {"rows": msgspec.Raw(b"[" + lines.rstrip().replace(b"\n", b",") + b"]")}


def csv_download(rows: pa.Table | pa.RecordBatchReader, name: str) -> Response:
    """Write all rows to a temporary file, and return a response that streams that file.

    A response cannot be taken back once it has started. This way an error in the last row still
    refuses the whole download, and a slow client does not keep the store open.
    """
    batches = rows.to_batches(_ROWS_AT_A_TIME) if isinstance(rows, pa.Table) else rows
    with ExitStack() as on_failure, refusing_odd_values():
        file = on_failure.enter_context(SpooledTemporaryFile(_BYTES_AT_A_TIME))
        for lines in encoded_rows(rows.schema, batches, "csv"):
            file.write(lines)
        on_failure.pop_all()
    headers = attachment(name, "csv") | {"Content-Length": str(file.tell())}
    return StreamingResponse(_chunks_of(file), media_type="text/csv", headers=headers)


def attachment(name: str, extension: str) -> dict[str, str]:
    """Return the header that has a browser save a file. The name may hold any text of a user's."""
    safe = re.sub(r'[<>:"/\\|?*%]', "_", "".join(c if c.isprintable() else " " for c in name))
    safe = safe.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip(" .")
    file = f"{safe}.{extension}"
    # The second form is for names in any script (RFC 6266).
    value = f'filename="{file}"' if file.isascii() else f"filename*=UTF-8''{quote(file)}"
    return {"Content-Disposition": f"attachment; {value}"}


@contextmanager
def refusing_odd_values() -> Iterator[None]:
    """Refuse a value that SQL has and Python lacks, such as the date 'infinity'."""
    try:
        yield
    except (OverflowError, ValueError, TypeError, pa.ArrowException) as error:
        raise Refusal(400, f"a value cannot be shown ({error}). Cast it to VARCHAR") from error


def _chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_BYTES_AT_A_TIME):
            yield chunk
