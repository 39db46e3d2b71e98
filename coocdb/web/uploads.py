"""Receives uploaded files, and reads their first documents for a preview."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import File, FormParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from coocdb.errors import InputError, OptionError
from coocdb.options.ingest import FORMATS_OF, SourceOptions
from coocdb.sources.batch import NO_DOCUMENTS
from coocdb.sources.files.discovery import read_files
from coocdb.sources.formats import FORMAT_OF_SUFFIX, PACKED
from coocdb.sources.origin import MissingFieldError

_MOST_FILES = 10_000
_NO_COLUMN = "no table has a column of this name"
_EXAMPLE_ROWS = 20


async def receive_files(request: Request, folder: Path) -> list[Path]:
    """Save the files of a `multipart/form-data` body in a folder, and return their paths.

    Each file is closed before the next begins. Starlette's own parser keeps them all open, and
    macOS allows a process only 256.
    """
    paths: dict[Path, None] = {}
    is_complete = False

    def save(upload: File) -> None:
        if len(paths) == _MOST_FILES:
            raise InputError(f"an upload may hold {_MOST_FILES:,} files. Send more in a zip file")
        # Only the last part of the name is kept, so that no file lands outside the folder.
        name = re.split(r"[/\\]", (upload.file_name or b"").decode(errors="replace"))[-1]
        path = folder / Path(name).name
        try:
            path.touch(exist_ok=False)
        except (OSError, ValueError) as error:
            cause = "another file has that name" if path in paths else "give it another name"
            raise InputError(f"the file {name!r} cannot be taken: {cause}") from error
        upload.file_object.seek(0)
        with path.open("wb") as file:
            shutil.copyfileobj(upload.file_object, file)
        paths[path] = None

    def refuse_field(_: object) -> None:
        raise OptionError("the form holds only files: put options in the address, after ?")

    def finish() -> None:
        nonlocal is_complete
        is_complete = True

    kind, attributes = parse_options_header(request.headers.get("content-type"))
    if kind == b"multipart/form-data" and (boundary := attributes.get(b"boundary")):
        try:
            parser = FormParser(kind.decode(), refuse_field, save, finish, boundary)
            async for chunk in request.stream():
                await run_in_threadpool(parser.write, chunk)
        except FormParserError as error:
            raise InputError(f"the body is not multipart/form-data: {error}") from error
    if not (paths and is_complete):
        raise OptionError("send the files as one whole multipart/form-data body")
    return list(paths)


def options_for(path: Path, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that a file's format has a use for. An archive may hold any format."""
    if path.suffix.lower() in PACKED:
        return dict(options)
    format = FORMAT_OF_SUFFIX.get(path.suffix.lower(), "text")
    return {name: v for name, v in options.items() if format in FORMATS_OF.get(name, [format])}


def first_documents(paths: Sequence[Path], options: dict[str, Any]) -> pa.Table:
    """Return the first batch of documents that `add_files` would read with these options."""
    source = read_files(paths, SourceOptions.of(options), None, paths[0].parent)
    tables = (batch.read().documents for batch in source.batches)
    return next(filter(len, tables), NO_DOCUMENTS)


def column_examples(paths: Sequence[Path], options: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the columns of the first table among the files, each with a few of its values.

    A reader lists a table's columns when it is asked for one that the table lacks.
    """
    try:
        first_documents(paths, options | {"text_field": [_NO_COLUMN], "skip_bad": False})
    except MissingFieldError as error:
        names = error.names
    except OptionError:  # no file is a table, so none takes a text field
        return {}
    else:
        return {}
    try:
        as_fields = {"text_field": names[:1], "id_field": "", "skip_bad": True}
        documents = first_documents(paths, options | as_fields)[:_EXAMPLE_ROWS].to_pylist()
    except (InputError, OptionError):  # the preview of the documents will say what is wrong
        documents = []
    rows = [dict.fromkeys(names[:1], d["text"]) | json.loads(d["fields"]) for d in documents]
    return {name: [row[name] for row in rows if row.get(name) not in (None, "")] for name in names}
