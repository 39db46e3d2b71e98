"""Output files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from coocdb.errors import Error, OptionError
from coocdb.options.arguments import checked_path
from coocdb.options.base import FilePath
from coocdb.runtime.descriptors import is_duckdb_file


def check_output(path: FilePath, extensions: Collection[str], holding: str) -> Path:
    """Refuse a path that cannot be written, before any work is spent on its content."""
    path = checked_path(path, f"the file for {holding}")
    target = Path(os.path.expanduser(path))  # noqa: PTH111 (Path refuses a name such as ~a.csv)
    if target.suffix.lower() not in extensions:
        raise OptionError(
            f"cannot tell a format for {holding} from the name {target}: "
            f"end it with one of {', '.join(extensions)}"
        )
    with _naming(target):
        if not target.parent.is_dir():
            raise Error(f"cannot write {target}: there is no folder {target.parent}")
        _check_replaceable(target)
    return target


@contextmanager
def whole_files(*targets: Path) -> Iterator[list[BinaryIO]]:
    """Open a draft for each target. They take the targets' places only if all goes well."""
    places = [target.resolve() for target in targets]  # a link is written through
    drafts = [place.with_name(f".coocdb-{secrets.token_hex(8)}.part") for place in places]
    with _naming(targets[0]):
        try:
            for target in targets:
                _check_replaceable(target)
            with ExitStack() as stack:
                files: list[BinaryIO] = [stack.enter_context(draft.open("xb")) for draft in drafts]
                for draft, place in zip(drafts, places, strict=True):
                    if place.exists():  # a private file stays private
                        shutil.copymode(place, draft)
                yield files
            # The main file comes last: whoever sees it finds its companions too.
            for draft, place in reversed(list(zip(drafts, places, strict=True))):
                draft.replace(place)
        finally:
            for draft in drafts:
                draft.unlink(missing_ok=True)


def _check_replaceable(target: Path) -> None:
    # Both ways, since the target or a store's folder of parts may be a link.
    for folder in (
        *Path(os.path.normpath(target)).parents,
        *Path(os.path.realpath(target)).parents,
    ):
        if folder.suffix == ".parts":
            store = folder.with_suffix("")
            if store.is_file() and is_duckdb_file(store):
                raise Error(f"cannot write {target}: {folder} holds the parts of a store")
    if not target.exists():
        return
    if not target.is_file():
        raise Error(f"cannot write {target}: it is a folder or a device")
    if is_duckdb_file(target):
        raise Error(f"cannot write {target}: it is a DuckDB database, which would be lost")


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {target}: {error.strerror or error}") from error
