"""After any changes, and after any merge, a store equals one built afresh."""

import random
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from clusters import cluster_of_threads, make_tasks_small
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from oracle import Counts, Document, ignored, tokens
from support import (
    PARSED,
    assert_index,
    built,
    counting_options,
    examples,
    ids,
    inflected_corpus,
    inflected_document,
    random_document,
    rows,
    seeds,
    term_options,
    tiny_sizes,
    views,
)

import coocdb

any_options = st.one_of(counting_options, term_options, term_options)
END_LINE = "*** END OF THE PROJECT GUTENBERG EBOOK OWLS ***"
_IGNORED = st.sampled_from(["none", "tags", "gutenberg", "numbers", r"\[\w+\]"])
token_options = st.fixed_dictionaries(
    {"ignore": st.lists(_IGNORED, max_size=3), "keep_hyphens": st.booleans()}
)
some_ids = st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=4, unique=True)


# Each means the same whatever comes with it, so a fresh store must read it alike.
VALUES = [7, -3, 2**60 + 1, 2.5, "9,5", "1,234.5", "007", "12", True, None, "NA", "", "owl"]
VALUES += ["2024-01-31", "31.01.2024", "1/31/2024", "1/2/24", "31 Jan 2024 9:05 PM", "09:05"]
VALUES += ["2024-01-31T10:00:00", "2024-01-31T10:00:00Z", [], [1], [0.5], ["a"], {"a": 1}]
some_fields = st.dictionaries(st.sampled_from(["x", "X", "y", "source"]), st.sampled_from(VALUES))
pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")


@dataclass(frozen=True)
class WithFields(Document):
    fields: dict = field(default_factory=dict)

    def record(self):
        return super().record() | self.fields


@dataclass(frozen=True)
class Wrapped(Document):
    """A text with tags, numbers, notes and hyphens among its words, and a licence after them."""

    def record(self):
        record = super().record()
        return record | {"text": f"{record['text']}\n\n{END_LINE}\n\nOwl licence."}

    def tokenized(self, options):
        def split(text):
            return [(token, None) for token in tokens(text, **options)]

        paragraphs = [
            [split(" ".join(word for word, _ in sentence)) for sentence in paragraph]
            for paragraph in self.paragraphs
        ]
        if "gutenberg" not in ignored(options["ignore"]):
            paragraphs += [[split(END_LINE)], [split("Owl licence.")]]
        return Document(self.id, paragraphs, self.year)


def wrapped_document(name, rng):
    def sentence():
        odd = rng.choices(["<br />", "<i>bee</i>", "42", "[owl]", "owl-bee", "cow"], k=3)
        return [(word, None) for word in ["owl", *odd, "bee"]]

    return Wrapped(name, [[sentence(), sentence()], [sentence()]], rng.randint(2000, 2002))


class InterruptionError(Exception):
    pass


def afresh(documents, indexes, **token_options):
    store = built(documents, **indexes["main"], **token_options)
    for name in indexes.keys() - {"main"}:
        store.add_index(name, **indexes[name])
    return store


def made(names, seed):
    rng = random.Random(seed)
    kinds = [random_document, inflected_document, wrapped_document]
    return [rng.choice(kinds)(name, rng) for name in names]


class Changes(RuleBasedStateMachine):
    store = None
    cluster = None  # a Dask client, for the changes that are `spread`

    @initialize(
        options=any_options,
        splitting=token_options,
        tiny=st.booleans(),
        on_disk=st.booleans(),
        seed=seeds,
    )
    def create(self, options, splitting, tiny, on_disk, seed):
        self.token_options = splitting
        self.stack = ExitStack()
        self.stack.enter_context(tiny_sizes(tiny))
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.path = folder / "s.duckdb" if on_disk or self.cluster else None
        self.indexes = {"main": options}
        self.overlays = {}  # what `update` set, by id
        self.synced = set()  # the ids whose latest source is the named one
        self.documents = {each.id: each for each in [PARSED, *made("abcd", seed)]}
        self.store = coocdb.open(self.path, **options, **splitting)
        self.store.add([each.record() for each in self.documents.values()], scheduler=self.cluster)

    def scheduler(self, spread):
        return self.cluster if spread else None

    def forget(self, names):
        self.documents = {id: each for id, each in self.documents.items() if id not in names}
        self.overlays = {id: each for id, each in self.overlays.items() if id not in names}
        self.synced -= set(names)

    def updated_records(self):
        for id, document in self.documents.items():
            overlay = self.overlays.get(id, {})
            record = document.record() | overlay
            yield {k: v for k, v in record.items() if v is not None or k not in overlay}

    @rule(
        names=some_ids,
        seed=seeds,
        replacing=st.booleans(),
        every=st.sampled_from([None, None, 1, 3, "1ms"]),
        spread=st.booleans(),
    )
    def add(self, names, seed, replacing, every=None, spread=True):
        batch = [new if replacing else self.documents.get(new.id, new) for new in made(names, seed)]
        added = sum(each.id not in self.documents for each in batch)
        skipped = sum(each == self.documents.get(each.id) for each in batch)
        records = (each.record() for each in batch)
        how = {"scheduler": self.cluster} if spread and self.cluster else {"commit_every": every}
        report = self.store.add(records, replace=replacing, **how)
        assert (report.added, report.skipped) == (added, skipped)
        assert report.replaced == len(batch) - added - skipped
        self.documents |= {each.id: each for each in batch}
        self.synced -= set(names)

    @rule(names=some_ids, seed=seeds, edited=some_ids, spread=st.booleans())
    def sync(self, names, seed, edited, spread):
        batch = [n if n.id in edited else self.documents.get(n.id, n) for n in made(names, seed)]
        records, gone = [each.record() for each in batch], self.synced - set(names)
        # Overwriting the document of another source needs `replace` too.
        others = {id: each for id, each in self.documents.items() if id not in self.synced}
        overwrites = any(others.get(each.id, each) is not each for each in batch)
        syncing = {"source": "crm", "sync": True, "replace": overwrites}
        expected = self.store.add(records, dry_run=True, **syncing)
        report = self.store.add(records, scheduler=self.scheduler(spread), **syncing)
        assert (sorted(expected.ids), report.removed) == (sorted(gone), len(gone))
        assert report == replace(expected, ids=[])
        self.forget(gone)
        self.documents |= {each.id: each for each in batch}
        self.synced = set(names)

    @rule(
        names=st.lists(st.sampled_from("abcdpqrs"), min_size=1, unique=True),
        fields=st.dictionaries(st.sampled_from(["y", "z"]), st.sampled_from(VALUES), min_size=1),
        from_table=st.booleans(),
    )
    def update(self, names, fields, from_table):
        if from_table:
            self.store.update(table=[{"id": name, **fields} for name in names])
        else:
            self.store.update(names, set=fields, missing_ok=True)
        for name in self.documents.keys() & names:
            self.overlays[name] = self.overlays.get(name, {}) | fields

    @rule(records=st.dictionaries(st.sampled_from("pqrs"), some_fields, min_size=1))
    def add_fields(self, records):
        batch = [WithFields(id, [], 2000, "text", fields) for id, fields in records.items()]
        self.store.add([each.record() for each in batch], replace=True, scheduler=self.cluster)
        self.documents |= {each.id: each for each in batch}

    @rule(id=st.sampled_from("pqrs"))
    def remove_fields(self, id):
        self.remove([id])

    @rule(names=some_ids)
    def remove(self, names):
        assert self.store.remove(names, missing_ok=True).removed == len(
            self.documents.keys() & names
        )
        self.forget(names)

    @rule(year=st.integers(2000, 2002))
    def remove_where(self, year):
        self.store.remove(where=f"year = {year}")
        self.forget([id for id, each in self.documents.items() if each.year == year])

    @rule(seed=seeds, conflict=st.booleans())
    def fail_to_add(self, seed, conflict):
        def records():
            yield from (each.record() for each in made("vwxyz", seed))
            yield {"id": "novel", "text": "a word seen nowhere else", "field": 1}
            if not conflict:
                raise InterruptionError
            yield replace(PARSED, year=1).record()

        with pytest.raises(coocdb.Error if conflict else InterruptionError):
            self.store.add(records(), scheduler=self.cluster)

    @rule(options=any_options)
    def redefine_main(self, options):
        self.store.add_index("main", replace=True, **options)
        self.indexes["main"] = options

    @rule(options=any_options)
    def add_or_drop_index(self, options):
        if self.indexes.pop("other", None):
            self.store.drop_index("other")
        else:
            self.store.add_index("other", scheduler=self.cluster, **options)
            self.indexes["other"] = options

    @rule(names=some_ids, seed=seeds, options=any_options, kept=st.booleans())
    def transaction(self, names, seed, options, kept):
        before = dict(self.documents), dict(self.indexes), dict(self.overlays), set(self.synced)
        with suppress(InterruptionError), self.store.transaction():
            self.add(names, seed, replacing=True)
            self.add_or_drop_index(options)
            self.remove(names[:1])
            if not kept:
                self.documents, self.indexes, self.overlays, self.synced = before
                raise InterruptionError

    @rule(compact=st.booleans())
    def reopen(self, compact):
        if compact:
            self.store.compact()
        if self.path:
            self.store.close()
            self.store = coocdb.open(self.path)

    @rule()
    def agrees_with_the_oracle(self):
        assert ids(self.store) == sorted(self.documents)
        documents = [
            each.tokenized(self.token_options) if isinstance(each, Wrapped) else each
            for each in self.documents.values()
        ]
        for name, options in self.indexes.items():
            assert_index(self.store, Counts(documents, **options), name)

    def teardown(self):
        if self.store:
            with self.stack, self.store:
                self.agrees_with_the_oracle()
                fresh = afresh([], self.indexes, **self.token_options)
                records = list(self.updated_records())
                fresh.add([each for each in records if each["id"] not in self.synced])
                fresh.add([each for each in records if each["id"] in self.synced], source="crm")
                assert views(self.store) == views(fresh)
                assert self.store.check().problems == []


TestChanges = Changes.TestCase
TestChanges.settings = settings(examples(12), stateful_step_count=14)


def test_changes_on_a_cluster_among_local_ones(monkeypatch):
    make_tasks_small(monkeypatch)
    with cluster_of_threads() as client:
        monkeypatch.setattr(Changes, "cluster", client)
        unshrunk = settings(examples(3), stateful_step_count=12, phases=[Phase.generate])
        run_state_machine_as_test(Changes, settings=unshrunk)  # shrinking would take minutes


@examples(5)
@given(seeds, any_options, any_options, st.booleans(), st.booleans())
def test_merging_parts_equals_building_the_whole(seed, main, other, is_alike, tiny):
    documents, rng = inflected_corpus(8, seed)[1:], random.Random(seed)
    parts = [[PARSED, *rng.sample(documents, rng.randint(0, 6))] for _ in range(3)]
    indexes = {"main": main, "other": other}
    with tiny_sizes(tiny):
        store = afresh(parts[0], indexes)
        others = [afresh(parts[1], indexes if is_alike else {"main": other}), built(parts[2])]
        others[0].add([{"id": "passing", "text": "owl gnu"}])
        others[0].remove("passing")
        report = store.merge(others)
    whole = {each.id: each for part in parts for each in part}
    assert report.added == len(whole) - len(parts[0])
    assert report.added + report.skipped == len(parts[1]) + len(parts[2])
    assert views(store) == views(afresh(whole.values(), indexes))
    assert store.check().problems == []


def test_merge_creates_a_store_like_the_first(cli):
    with built([{"id": "a", "text": "Owl bee"}], "a.duckdb", window=2, keep_case=True) as first:
        first.add_index("whole", context="document")
        indexes = rows(first.indexes())
    built([{"id": "b", "text": "bee cow"}], "b.duckdb", keep_case=True).close()
    assert "added 2" in cli("merge all.duckdb a.duckdb b.duckdb").out
    assert "skipped 1" in cli("merge all.duckdb b.duckdb").out
    with coocdb.open("all.duckdb") as store:
        assert rows(store.indexes()) == indexes
        assert store.matrix(index="whole")["Owl", "bee"] == store.matrix()["bee", "cow"] == 1


def test_merge_follows_the_rules_of_ids():
    store, other = built([{"id": "a", "text": "old words"}]), built([{"id": "a", "text": "a b"}])
    with pytest.raises(coocdb.Error, match=r"'a'.*`replace`"):
        store.merge(other)
    assert store.merge(other, replace=True).replaced == 1
    assert views(store) == views(other)


def test_merge_names_the_token_option_that_differs():
    with pytest.raises(coocdb.Error, match="`keep_case`"):
        built(["a b"]).merge(built(["a b"], keep_case=True))


def test_a_store_is_not_merged_into_itself(tmp_path):
    built(["a b"], tmp_path / "s.duckdb", window=2).close()
    with pytest.raises(coocdb.Error, match="itself"), coocdb.open(tmp_path / "s.duckdb") as store:
        store.merge(tmp_path / "s.duckdb")
