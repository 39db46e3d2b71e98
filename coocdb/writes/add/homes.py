"""The folders that a store has lain in, which tell what its sources' names once meant."""

from collections.abc import Iterator
from pathlib import Path

from coocdb.sources.files.listing import home_of, source_name, source_path
from coocdb.storage.session import Session


def note_home(session: Session, first_new: int) -> None:
    """Record the folder that files are named from now on, if it is another than before."""
    home = source_name(home_of(session.path), "")
    if home and session.rows("identity.home") != [(home,)]:
        session.run("identity.leave_home", until=first_new)
        session.run("identity.add_home", path=home)


class FormerHomes:
    def __init__(self, session: Session) -> None:
        self._home = home_of(session.path)
        rows = session.rows("identity.former_homes")
        self._former = [(source_path(path, ""), until) for path, until in rows]
        self.until: int = max((until for _, until in rows), default=0)
        self._renamed = {home: _renamed(Path(home), Path(self._home)) for home, _ in self._former}

    def paths(self, source: str, number: int) -> Iterator[str]:
        """Where the file may be that was stored under this name, by the document of this number.

        A relative name is of a file that stayed behind, and a whole path of one that came along.
        """
        for home, until in self._former:
            if number < until:
                path = Path(source_path(source, home))
                if not Path(source).is_absolute():
                    yield str(path)
                elif (moved := self._renamed[home]) and path.is_relative_to(moved[0]):
                    yield str(moved[1] / path.relative_to(moved[0]))


def _renamed(old: Path, new: Path) -> tuple[Path, Path] | None:
    """The outermost folder around the store that is gone, and what it has become."""
    found = None
    while old.name == new.name != "" and not old.parent.exists():
        found = old, new = old.parent, new.parent
    return found
