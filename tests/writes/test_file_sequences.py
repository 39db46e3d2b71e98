"""Whatever happens to real files, a store holds the documents that the manual's rules give it.

The model below knows the rules of "Which document is which", and nothing of how they are built.
Set EXAMPLES_FACTOR=20 for a longer search. A failure prints the steps that led to it.
"""

import gzip
import itertools
import json
import os
import random
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import pytest

import coocdb
from coocdb.sources.files.discovery import UploadFolder

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")

FOLDERS = ["a", "a/sub", "b"]
TEXTS = ["owl bee", "cow elk", "yak owl", "gnu"]  # so few that files are often equal
FIELDS = ["who", "note"]
SUSPICIOUS_LOSS = 2  # stands in for the real limit of 100 documents


class RefusedError(Exception):
    pass


@dataclass(frozen=True)
class Document:
    source: str
    text: str
    who: str | None  # the one field that tables have
    came_by: str = "file"  # or "upload" or "merge"
    updates: dict = field(default_factory=dict)  # None stands for a field that was unset

    @property
    def has_own_id(self):
        return ".jsonl" in self.source

    def has_content_of(self, new):
        """A field that `update` has hidden is left out of the comparison."""
        return self.text == new.text and ("who" in self.updates or self.who == new.who)

    def agrees_with(self, new):
        """Two documents agree if the fields that both have are equal."""
        return self.has_content_of(new) or None in (self.who, new.who)

    def shown(self):
        return {
            "source": self.source,
            "text": self.text,
            "who": self.who,
            "note": None,
        } | self.updates


class Call(NamedTuple):
    files: list  # that it reads
    synced: list = ()  # the paths that it names, under --sync
    replace: bool = False
    equal_files: str | None = None
    allow_removals: bool = False


def documents_in(name, rows, came_by="file"):
    """Return the (id, document) pairs of a file whose rows are (own id, text, who)."""
    if ".txt" in name:
        return [(name, Document(name, rows[0][1] if rows else "", None, came_by))]
    return [
        (id if ".jsonl" in name else f"{name}:{place}", Document(name, text, who, came_by))
        for place, (id, text, who) in enumerate(rows, 1)
    ]


def lies_under(name, paths):
    return any(Path(name).is_relative_to(path) for path in paths)


def plain_name(path):
    return Path(path).name.removesuffix(".gz")


def of_file(stored, name):
    """Return the documents that a file on disk gave, also by way of a merge, in order of place."""
    return {id: d for id, d in sorted(stored.items()) if d.source == name and d.came_by != "upload"}


def is_synced(document, paths):
    return document.came_by == "file" and lies_under(document.source, paths)


def possible_moves(stored, files, disk):
    """Return each allowed way to pair gone files one to one with new ones that have their texts."""

    def is_equal(old, new):
        old_ids, incoming = of_file(stored, old), dict(documents_in(new, disk[new]))
        texts = {new + id.removeprefix(old): each.text for id, each in old_ids.items()}
        has_all = all(id in incoming and incoming[id].text == text for id, text in texts.items())
        return has_all and any(texts.values()) and not incoming.keys() & stored.keys()

    def pairings(pairs):
        namesakes = [pair for pair in pairs if len(set(map(plain_name, pair))) == 1]
        for old, new in namesakes or pairs:
            for rest in pairings([(a, b) for a, b in pairs if a != old and b != new]):
                yield {old: new, **rest}
        if not pairs:
            yield {}

    gone = {each.source for each in stored.values() if not each.has_own_id} - disk.keys()
    return pairings([pair for pair in itertools.product(sorted(gone), files) if is_equal(*pair)])


def after_moves(stored, moves, call):
    """Only the user says that a file has moved, unless it is synced and was never updated."""
    stored = dict(stored)
    for old, new in moves.items():
        for id, document in of_file(stored, old).items():
            if not call.equal_files and (document.updates or not is_synced(document, call.synced)):
                raise RefusedError("equal files")
            if call.equal_files == "new":
                if is_synced(document, call.synced):  # it is about to go, and hands nothing on
                    stored[id] = replace(document, text=f"not {new}", updates={})
            else:
                stored[new + id.removeprefix(old)] = replace(stored.pop(id), source=new)
    return stored


def removed_by_sync(stored, given, disk, call):
    """`--sync` removes only under paths that give something, and stops at a suspicious loss."""
    sources = {each.source for each in given.values()}
    giving = [path for path in call.synced if any(lies_under(name, [path]) for name in sources)]
    vanished = {id for id in stored.keys() - given.keys() if is_synced(stored[id], giving)}
    total = sum(is_synced(each, call.synced) for each in stored.values())
    empty = [p for p in [*FOLDERS, *disk] if not any(lies_under(name, [p]) for name in sources)]
    losses = [sum(is_synced(stored[id], [path]) for id in vanished) for path in empty]
    losses.append(len(vanished) if len(vanished) > total / 2 else 0)
    if max(losses) > SUSPICIOUS_LOSS and not call.allow_removals:
        raise RefusedError("suspicious loss")
    return vanished


def trace_rows(left, came):
    """Return where rows went that match one to one, and the (old, new) ids of shifted texts."""
    same_text = [(a, b) for a in left for b in came if left[a].text == came[b].text]
    alike = [(a, b) for a, b in same_text if left[a].agrees_with(came[b])]
    olds, news = Counter(a for a, _ in alike), Counter(b for _, b in alike)
    follows = {a: b for a, b in alike if olds[a] == news[b] == 1}
    shifts = [(a, b) for a, b in same_text if (a, a) not in same_text]
    return follows, shifts + [(a, b) for a, b in follows.items() if a != b]


def updates_after(stored, given, removed):
    """Return the updates by id. They stay with an id, but at a place they follow their text."""
    changed = {id for id in given if id not in stored or not stored[id].has_content_of(given[id])}
    left = {id: d for id, d in stored.items() if id in changed | removed and not d.has_own_id}
    came = {id: given[id] for id in changed if not given[id].has_own_id}
    follows, shifts = trace_rows(left, came)
    shifted = {left[a].source for a, _ in shifts} | {came[b].source for _, b in shifts}
    shifted |= {left[id].source for id in left.keys() - came.keys()}  # later rows may have moved up

    updates = {id: each.updates for id, each in stored.items() if id not in left}
    orphans = []
    for id, old in left.items():
        if id in follows:
            updates[follows[id]] = old.updates
        elif old.source not in shifted:
            updates[id] = old.updates
        else:
            orphans.append(old)
            if id not in {*follows.values(), *(b for _, b in shifts)}:  # perhaps edited in place
                updates[id] = {name: None for name, value in old.updates.items() if value is None}

    # An erased value could come back in an orphan that was edited, or in a row that was pushed
    # out of a place which only seems unchanged.
    went_to = {left[a].source: came[b].source for a, b in follows.items()}
    went_to |= {new.source: new.source for new in came.values()}
    unchanged = [stored[id] for id in given.keys() - changed if not stored[id].has_own_id]
    for id in came.keys() - follows.values():
        new = came[id]
        suspects = [d for d in orphans if d.text == new.text or went_to.get(d.source) == new.source]
        suspects += [d for d in unchanged if d.text == new.text and id in left]
        is_exposed = new.who and "who" not in updates.get(id, {})
        if is_exposed and any(None in old.updates.values() for old in suspects):
            raise RefusedError("an unset cannot follow")
    return updates


def after_adding(stored, pairs, disk, call):
    """Return the documents after a call that reads these (id, document) pairs."""
    given = {}
    for id, new in pairs:
        if id in given and not given[id].has_content_of(new):
            raise RefusedError("one id twice")
        given[id] = new
    for id in given.keys() & stored.keys():
        may_replace = call.replace or is_synced(stored[id], call.synced)
        if not (may_replace or stored[id].has_content_of(given[id])):
            raise RefusedError("other content")
    removed = set()
    if call.synced:
        removed = removed_by_sync(stored, given, disk, call)
    elif call.replace:  # a file loses the places that it no longer has
        removed = {id for id in stored if id.partition(":")[0] in call.files} - given.keys()
    updates = updates_after(stored, given, removed)
    kept = {id: each for id, each in stored.items() if id not in removed}
    return kept | {id: replace(new, updates=updates.get(id, {})) for id, new in given.items()}


def attempt(rule, *arguments):
    """Return the documents that a rule gives, or its reason to refuse."""
    try:
        return rule(*arguments)
    except RefusedError as reason:
        return f"refused: {reason}"


class World:
    """Files on disk, a store, and the model's idea of both."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.disk = {}  # each file's rows, by its path
        self.stored = {}  # the documents, by id
        self.store = coocdb.open("s.duckdb")
        self.store.add([])
        for folder in FOLDERS:
            Path(folder).mkdir()
        kinds = [["txt"], ["csv"], ["txt", "csv", "jsonl"], ["csv"], ["jsonl"], ["csv"]]
        self.kinds = kinds[seed % len(kinds)]
        self.edits_mostly = seed % 2  # so that updated rows often shift
        for _ in range(2 if self.edits_mostly else 4):
            self.create()

    def step(self):
        changes = [self.create, self.rename, self.rename, self.copy, self.swap, self.compress]
        changes += [self.empty, self.delete] + [self.edit] * (20 if self.edits_mostly else 2)
        for change in self.rng.choices(changes, k=self.rng.randint(0, 2)):
            change()
            if not self.disk:
                self.create()
        calls = [self.add, self.sync, self.update, self.upload, self.merge]
        weights = [1, 6, 5, 0.3, 0.1] if self.edits_mostly else [4, 6, 4, 1, 0.5]
        self.rng.choices(calls, weights)[0]()

    # What happens to the files.

    def some_file(self):
        return self.rng.choice(sorted(self.disk))

    def some_name(self, like=None):
        kind = like.partition(".")[2] if like else self.rng.choice(self.kinds)
        return f"{self.rng.choice(FOLDERS)}/{self.rng.choice('xyz')}.{kind}"

    def some_row(self):
        return self.rng.choice("pqrstuvw"), self.rng.choice(TEXTS), self.rng.choice(["ann", "bob"])

    def write(self, name, rows):
        rows = rows[:1] if ".txt" in name else rows
        if ".jsonl" in name:
            rows = list({row[0]: row for row in rows}.values())
            lines = [
                json.dumps({"id": id, "text": text, "who": who}) + "\n" for id, text, who in rows
            ]
        elif ".csv" in name:
            lines = ["text,who\n"] * bool(rows) + [f"{text},{who}\n" for _, text, who in rows]
        else:
            lines = [text for _, text, _ in rows]
        print("write", name, lines)
        content = "".join(lines).encode()
        Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        self.disk[name] = rows

    def delete(self, name=None):
        name = name or self.some_file()
        print("delete", name)
        Path(name).unlink()
        return self.disk.pop(name)

    def create(self):
        self.write(self.some_name(), [self.some_row() for _ in range(self.rng.randint(1, 3))])

    def edit(self):
        """Insert, delete or replace a row."""
        name = self.some_file()
        rows = list(self.disk[name])
        at = self.rng.randint(0, len(rows))
        rows[at : at + self.rng.randint(0, 1)] = [self.some_row()] * self.rng.choice([0, 1, 1])
        self.write(name, rows[:5])

    def copy(self):
        name = self.some_file()
        self.write(self.some_name(like=name), self.disk[name])

    def rename(self):
        name = self.some_file()
        self.write(self.some_name(like=name), self.delete(name))

    def swap(self):
        first, second = self.some_file(), self.some_file()
        rows = self.disk[first], self.disk[second]
        self.write(first, rows[1])
        self.write(second, rows[0])

    def compress(self):
        name = self.some_file()
        self.write(name[:-3] if name.endswith(".gz") else f"{name}.gz", self.delete(name))

    def empty(self):
        self.write(self.some_file(), [])

    # The calls.

    def add(self, sync=False):
        choices = [["a"], ["b"], ["a/sub"], [self.some_file()], *[["a", "b"]] * 3]
        paths = self.rng.choice(choices)
        files = [name for name in sorted(self.disk) if lies_under(name, paths)]
        pairs = [pair for name in files for pair in documents_in(name, self.disk[name])]
        options = {
            "replace": self.rng.random() < 0.25,
            "equal_files": self.rng.choice([None, None, "moved", "new"]),
            "allow_removals": sync and self.rng.random() < 0.4,
        }
        call = Call(files, paths if sync else [], **options)

        def outcome(moves):
            return after_adding(after_moves(self.stored, moves, call), pairs, self.disk, call)

        outcomes = [attempt(outcome, m) for m in possible_moves(self.stored, files, self.disk)]
        if not (sync or call.replace or any(isinstance(each, str) for each in outcomes)):
            options["commit_every"] = self.rng.choice([None, 2])  # a feed must end up alike
        if files:
            self.call("add_files", paths, options | {"sync": sync}, outcomes)

    def sync(self):
        self.add(sync=True)

    def upload(self):
        path = self.some_file()
        folder = self.rng.choice([Path(), Path(path).parent])  # the name may be that of a real file
        name = Path(path).relative_to(folder).as_posix()
        pairs = documents_in(name, self.disk[path], "upload")
        call = Call([name], replace=self.rng.random() < 0.3)
        outcome = attempt(after_adding, self.stored, pairs, self.disk, call)
        options = {"relative_to": UploadFolder(folder), "replace": call.replace}
        self.call("add_files", path, options, [outcome])

    def merge(self):
        name = self.some_file()
        Path("other.duckdb").unlink(missing_ok=True)
        with coocdb.open("other.duckdb") as other:
            other.add_files(name)
        pairs = documents_in(name, self.disk[name], "merge")
        print("other.duckdb has", name)
        outcome = attempt(after_adding, self.stored, pairs, self.disk, Call([name]))
        self.call("merge", "other.duckdb", {}, [outcome])

    def update(self):
        if not self.stored:
            return
        ids = sorted(set(self.rng.choices(sorted(self.stored), k=2)))
        name = self.rng.choice(["note", "note", "who"])
        value = None if name == "who" and self.rng.random() < 0.7 else f"v{self.rng.randrange(100)}"
        updated = {
            id: replace(self.stored[id], updates=self.stored[id].updates | {name: value})
            for id in ids
        }
        options = {"set": {name: value}} if value else {"unset": name}
        if value or all(self.stored[id].shown()[name] for id in ids):
            self.call("update", ids, options, [self.stored | updated])

    def call(self, method, argument, options, outcomes):
        """Make the call, and check that it has one of the outcomes that the rules allow."""
        print(method, argument, {name: value for name, value in options.items() if value})
        before, was_refused = self.everything(), False
        try:
            print("  ", repr(getattr(self.store, method)(argument, **options)))
        except coocdb.InputError as error:
            print("   refused:", error)
            was_refused = True
            assert self.everything() == before
        found = {
            row["id"]: {name: row.get(name) for name in ["source", "text", *FIELDS]}
            for row in self.everything()
        }
        for outcome in outcomes:
            if isinstance(outcome, str):
                expected = outcome
                if was_refused:
                    return
            else:
                expected = {id: each.shown() for id, each in outcome.items()}
                if not was_refused and found == expected:
                    self.stored = outcome
                    return
        assert ("refused" if was_refused else found) == expected

    def everything(self):
        return self.store.sql("FROM documents ORDER BY id").to_pylist()


@pytest.mark.parametrize("seed", range(12 * int(os.environ.get("EXAMPLES_FACTOR", 1))))
def test_the_store_follows_the_rules(folder, monkeypatch, seed):
    monkeypatch.setattr("coocdb.writes.add.removals._UNSUSPICIOUS_LOSS", SUSPICIOUS_LOSS)
    world = World(seed)
    with world.store as store:
        for _ in range(20):
            world.step()
        assert store.check().problems == []
