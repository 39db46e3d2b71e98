"""Lists the files that some paths stand for, in a stable order, and names them as ids do."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from coocdb.errors import InputError
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.descriptors import open_databases
from coocdb.runtime.real_paths import is_link, real_path, with_home
from coocdb.sources.files.streams import File, Meter, reading
from coocdb.sources.origin import Origin

# What macOS, Windows, Office, Spark, Hadoop, Delta Lake and coocdb leave beside people's files.
_HIDDEN = re.compile(
    r"\.|~\$|_(committed|started)_|.*(_\$folder\$|\.duckdb\.parts)$|(__MACOSX|desktop\.ini|Thumbs\.db"
    r"|_(SUCCESS|(common_|spark_)?metadata|temporary|delta_log|change_data))$"
)
# A folder of a partitioned data set, such as year=1990.
_PARTITION = re.compile(r"[\w %.-]+=")
# A browser saves a page's scripts, adverts and frames in a folder like this, in its own language.
_PAGE_ASSETS = re.compile(
    r"(.+)(\.files|-Dateien|-filer|_(files?|fichiers|archivos|arquivos|ficheiros|bestanden|pliki))"
)
_REMOVAL = re.compile(rb'(?m)^\s*\{\s*"remove"')  # in a Delta table's log, a file that was dropped


def is_hidden(name: str) -> bool:
    return bool(_HIDDEN.match(name))


def partitions(folders: Iterable[str]) -> tuple[str, ...]:
    """Return the folders that are named like year=1990."""
    return tuple(map(printable, filter(_PARTITION.match, folders)))


def printable(name: str) -> str:
    """Spell out the bytes of a file's name that are not UTF-8, since an id must be text."""
    try:
        return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:  # Windows allows half a surrogate pair in a name
        return name.encode(errors="backslashreplace").decode()


def home_of(store_path: Path | None) -> str:
    """Return the store's folder with a final slash, since source names are relative to that."""
    return str(store_path.resolve().parent).rstrip(os.sep) + os.sep if store_path else ""


def source_name(path: str, base: str) -> str:
    """Return a file's name in ids: its path with forward slashes, and without the prefix `base`."""
    return printable(path.removeprefix(base).replace(os.sep, "/"))


def source_path(name: str, base: str) -> str:
    """Return the path of the file that has this source name. It is the reverse of `source_name`."""
    if "\\x" in name:
        name = re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), name)
    return os.path.join(base, name)  # noqa: PTH118


def link_to(source: str, links: Mapping[str, str]) -> str:
    """Return the link in a named folder that led to a file, or to a folder or archive around it."""
    while links and source and source not in links:
        source = source.rpartition("/")[0]
    return links.get(source, "")


class Listing:
    """Finds the files under the paths that a call names, and notes what it passes over.

    It opens none of them. One might be an open database, and closing it would drop DuckDB's lock.
    """

    def __init__(
        self, options: SourceOptions, store_path: Path | None, relative_to: Path | None = None
    ) -> None:
        self.options = options
        self.passed_over: list[str] = []
        self.roots: list[str] = []  # the real paths of the named files and folders
        self.links: dict[str, str] = {}  # see `Input.links`
        self.store_files = {_identity(each, "") for each in open_databases()}
        self.base = home_of(store_path)
        if relative_to:
            self.base = os.path.join(relative_to, "")  # noqa: PTH118
        if store_path is not None:
            store = store_path.resolve()
            own = (store.with_name(store.name + end) for end in ("", ".wal", ".tmp", ".parts"))
            # `os.path.exists` is used because `Path.exists` raises for too long a name.
            self.store_files |= {
                _identity(path.stat(), str(path)) for path in filter(os.path.exists, own)
            }

    def files(self, given: str) -> Iterator[File]:
        """Yield the files that one named path stands for."""
        if given == "-":
            origin = Origin.without_file("standard input", self.options)
            if sys.stdin is None:
                raise InputError("standard input is closed")
            yield File(origin, "", Meter(), sys.stdin.buffer)
            return
        path = with_home(given)
        with reading(Origin(printable(given) or "''", self.options), ValueError):
            status = os.stat(path)  # noqa: PTH116
        name = Path(path).name
        if _identity(status, real_path(path)) in self.store_files:
            raise InputError(f"{given} is the store itself or an open database, not a source")
        if stat.S_ISDIR(status.st_mode):
            self.roots.append(real_path(path))
            yield from self._walk(self.roots[-1], status)
        elif stat.S_ISREG(status.st_mode):
            real = real_path(path)
            self.roots.append(real)
            origin = Origin(self._name(real), self.options)
            yield File(origin, name, Meter(), real, status.st_size)
        else:  # a pipe, as from the shell's <(...)
            origin = Origin.without_file(printable(given), self.options)
            yield File(origin, name, Meter(), path)

    def _walk(self, top: str, top_status: os.stat_result) -> Iterator[File]:
        """Yield the files under a folder, following links but never in a circle."""
        # A stack of the open folders, since they may lie deeper than Python can recurse. Each has
        # its remaining entries, and the folders like year=1990 that it lies in.
        folders = {_identity(top_status, top): (self._entries(top), tuple[str, ...]())}
        while folders:
            entries, within = next(reversed(folders.values()))
            entry = next(entries, None)
            if entry is None:
                folders.popitem()
                continue
            path = real_path(entry.path) if is_link(entry) else entry.path
            try:
                status = os.stat(path)  # noqa: PTH116 (on Windows, entry.stat() has no inode)
            except OSError as error:
                if error.errno == errno.ENAMETOOLONG:
                    raise InputError(
                        f"{self._name(top)} holds folders {len(folders):,} deep, whose paths are "
                        "longer than the system allows. Move them higher up"
                    ) from error
                status = None  # a link to nothing
            if not status or is_hidden(entry.name) or _identity(status, path) in self.store_files:
                self.passed_over.append(self._name(entry.path))
                # For a broken link inside a linked folder, list its target too. Stored documents
                # record only the outermost link, and --sync must not take them for deleted.
                if not status and is_link(entry) and link_to(self.passed_over[-1], self.links):
                    self.passed_over.append(self._name(path))
                continue
            if is_link(entry) and not Path(path).is_relative_to(top):
                link = self._name(entry.path)
                self.links[self._name(path)] = link_to(link, self.links) or link
            if stat.S_ISREG(status.st_mode):
                origin = Origin(self._name(path), self.options, is_named=False, folders=within)
                yield File(origin, entry.name, Meter(), path, status.st_size)
            elif stat.S_ISDIR(status.st_mode) and _identity(status, path) not in folders:
                folders[_identity(status, path)] = (
                    self._entries(path),
                    within + partitions([entry.name]),
                )
            else:
                self.passed_over.append(self._name(entry.path))

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        """Return a folder's entries by name, less a page's assets and a data set's markers."""
        with reading(Origin(self._name(folder), self.options)), os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        if any(each.name == "_delta_log" for each in entries):
            self._refuse_changed_delta_table(folder)
        if any(map(_marks_versioned_table, entries)):
            raise InputError(
                f"{self._name(folder)} is a Hudi or Iceberg table, whose files may hold rows that "
                "it no longer has. Export it, and add that"
            )
        if not self.options.input_format and (assets := _page_assets(entries)):
            self.passed_over += [self._name(each.path) for each in entries if each.name in assets]
            entries = [each for each in entries if each.name not in assets]
        # Among Parquet files or partitions, Arrow and Spark skip names that start with "_".
        marked = [each for each in entries if each.name[0] == "_" and "=" not in each.name]
        if marked and any(_is_data(each) for each in entries):
            self.passed_over += [self._name(each.path) for each in marked]
            return (each for each in entries if each.name[0] != "_" or "=" in each.name)
        return iter(entries)

    def _refuse_changed_delta_table(self, folder: str) -> None:
        """Refuse a Delta table unless its log shows that its files hold no deleted rows."""
        commits = sorted(Path(folder, "_delta_log").glob("[0-9]*.json"))
        is_abridged = bool(commits and commits[0].stem.strip("0"))  # the first is not number 0
        with reading(Origin(self._name(folder), self.options)):
            if is_abridged or any(_REMOVAL.search(each.read_bytes()) for each in commits):
                raise InputError(
                    f"{self._name(folder)} is a Delta table whose files may hold rows that it no "
                    "longer has. Export it, or read it with the package deltalake and add its rows"
                )

    def _name(self, path: str) -> str:
        return source_name(path, self.base)


def _page_assets(entries: list[os.DirEntry[str]]) -> set[str]:
    """Return the names of the folders that belong to a saved web page beside them."""
    names = {each.name for each in entries}
    matches = (_PAGE_ASSETS.fullmatch(each.name) for each in entries if each.is_dir())
    return {m[0] for m in matches if m and names & {f"{m[1]}.html", f"{m[1]}.htm"}}


def _marks_versioned_table(entry: os.DirEntry[str]) -> bool:
    if entry.name == "metadata":
        return any(Path(entry).glob("*.metadata.json"))
    return entry.name == ".hoodie"


def _is_data(entry: os.DirEntry[str]) -> bool:
    """Tell whether an entry is a Parquet file or a folder like year=1990."""
    is_part = entry.name.endswith(".parquet") and entry.name[0] != "_"
    return is_part or bool(partitions([entry.name]) and entry.is_dir())


def _identity(status: os.stat_result, path: str) -> tuple[int, int] | str:
    """Return what tells a file from all others. Some network drives give every file inode 0."""
    return (status.st_dev, status.st_ino) if status.st_ino else path
