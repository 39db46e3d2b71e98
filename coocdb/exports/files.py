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
from coocdb.runtime.descriptors import is_duckdb_file, may_be_duckdb_file
from coocdb.runtime.real_paths import with_home


def check_output(path: FilePath, extensions: Collection[str], content: str) -> Path:
    """Refuse a path that cannot be written, before any work is spent on its content.

    `content` names what the file is for in messages, such as "a matrix".
    """
    path = checked_path(path, f"the file for {content}")
    target = Path(with_home(path))
    if target.suffix.lower() not in extensions:
        raise OptionError(
            f"cannot tell a format for {content} from the name {target}: "
            f"end it with one of {', '.join(extensions)}"
        )
    with _explaining_errors(target):
        if not target.parent.is_dir():
            raise Error(f"cannot write {target}: there is no folder {target.parent}")
        _check_replaceable(target)
    return target


@contextmanager
def atomic_files(*targets: Path) -> Iterator[list[BinaryIO]]:
    """Open a temporary file for each target, and rename them into place if the block succeeds."""
    places = [target.resolve() for target in targets]  # a link is written through
    temps = [place.with_name(f".coocdb-{secrets.token_hex(8)}.part") for place in places]
    with _explaining_errors(targets[0]):
        try:
            for target in targets:
                _check_replaceable(target)
            with ExitStack() as stack:
                files: list[BinaryIO] = [stack.enter_context(temp.open("xb")) for temp in temps]
                for temp, place in zip(temps, places, strict=True):
                    if place.exists():  # a private file stays private
                        shutil.copymode(place, temp)
                yield files
            # The main file comes last, so whoever sees it finds its companions too.
            for temp, place in reversed(list(zip(temps, places, strict=True))):
                temp.replace(place)
        finally:
            for temp in temps:
                temp.unlink(missing_ok=True)


def _check_replaceable(target: Path) -> None:
    """Refuse a target that is not an ordinary file, or that belongs to a store."""
    # Look with and without following links, since the target or a folder of parts may be one.
    for folder in (
        *Path(os.path.normpath(target)).parents,
        *Path(os.path.realpath(target)).parents,
    ):
        if folder.suffix == ".parts" and may_be_duckdb_file(folder.with_suffix("")):
            raise Error(f"cannot write {target}: {folder} holds the parts of a store")
    if not target.exists():
        return
    if not target.is_file():
        raise Error(f"cannot write {target}: it is a folder or a device")
    if is_duckdb_file(target):
        raise Error(f"cannot write {target}: it is a DuckDB database, which would be lost")


@contextmanager
def _explaining_errors(target: Path) -> Iterator[None]:
    """Turn an OSError into a message that names the target."""
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {target}: {error.strerror or error}") from error
