"""How a change reaches the stored cells: by an upsert, by a merge, or not yet."""

import random

import duckdb
import pytest
from oracle import Counts
from support import assert_index, built, corpus, lines, rows

import coocdb
from coocdb.indexing import updates
from coocdb.storage import memory
from coocdb.storage.tables import catalog, counts


def stored(store):
    """Return the rows of the base and of the delta, and the cells upserted since the last merge."""
    tables = "(SELECT count(*) FROM _base_1), (SELECT count(*) FROM _delta_1)"
    ((*sizes, base_cells, delta_cells, upserted),) = rows(
        store.sql(f"SELECT {tables}, base_cells, delta_cells, upserted_cells FROM _index")
    )
    assert sizes == [base_cells, delta_cells]
    return base_cells, delta_cells, upserted


def test_an_upsert_adds_changes_and_deletes_cells(folder):
    with built(["owl bee", {"id": "gone", "text": "bee cow"}], "s.duckdb") as store:
        store.add(["owl bee gnu"])
        assert stored(store) == (4, 0, 3)
        store.remove(["gone"])
        assert stored(store) == (3, 0, 4)
    with duckdb.connect("s.duckdb", read_only=True) as client:
        found = client.sql("FROM counts WHERE word < context ORDER BY ALL").fetchall()
    assert found == [("bee", "gnu", 1), ("bee", "owl", 2), ("gnu", "owl", 1)]
    with coocdb.open("s.duckdb") as store:
        store.compact()
        assert stored(store) == (3, 0, 0)


@pytest.mark.parametrize("options", [{"weighting": "harmonic"}, {"direction": "left"}])
@pytest.mark.parametrize("largest", [0, 12, 10**6])
def test_counts_are_exact_after_every_change(monkeypatch, folder, options, largest):
    """With the middle limit, the index outgrows upserts and then shrinks back to them."""
    monkeypatch.setattr(catalog, "_LARGEST_UPSERTED_BASE", largest)
    monkeypatch.setattr(updates, "_DELTA_ALLOWANCE", 40)
    monkeypatch.setattr(counts, "_CELLS_PER_UPSERT", 10)
    documents, present = corpus(8), []
    steps = documents + random.Random(largest).sample(documents, 8) + documents[:2]
    store = coocdb.open("s.duckdb", **options)
    for first, second in zip(steps[::2], steps[1::2], strict=True):
        with store.transaction():  # the second change meets rows that are not committed yet
            for document in (first, second):
                if document in present:
                    store.remove([document.id])
                    present.remove(document)
                else:
                    store.add([document.record()])
                    present.append(document)
        assert_index(store, Counts(present, **options))
        assert stored(store)[1] == 0 or largest < 10**6
    assert store.check()


def test_a_large_index_keeps_changes_pending_and_a_small_one_takes_them_in(monkeypatch):
    store = built(["owl bee cow"])
    with monkeypatch.context() as patch:
        patch.setattr(catalog, "_LARGEST_UPSERTED_BASE", 2)
        store.add(["owl bee"])
        store.add(["bee owl"])
        assert stored(store) == (3, 2, 0)
    store.add(["owl gnu"])
    assert stored(store) == (4, 0, 3)
    assert store.matrix()["owl", "bee"] == 3


def test_the_base_is_written_anew_once_a_fifth_of_it_has_changed(monkeypatch):
    monkeypatch.setattr(updates, "_DELTA_ALLOWANCE", 0)
    texts = lines(26)
    store, upserted = built(texts[:20]), []
    for text in texts[20:]:
        store.add([text])
        base, delta, changed = stored(store)
        assert delta == 0 and changed <= base / 5
        upserted.append(changed)
    assert upserted[0] > 0 and 0 in upserted


def test_a_rolled_back_upsert_leaves_the_cells_as_they_were():
    store = built(["owl bee"])
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.add(["owl bee cow"])
        raise KeyboardInterrupt
    assert stored(store) == (1, 0, 0)
    assert store.matrix()["owl", "bee"] == 1


def test_duckdb_gets_memory_for_deletion_marks_or_else_changes_stay_pending(monkeypatch, folder):
    monkeypatch.setattr(memory, "_BYTES_PER_DELETION_MARK", 100 * 2**20)
    with built(["owl bee cow"], "s.duckdb", memory="2048MiB") as store:
        with store._writing() as session:
            (limit,) = session.connection.sql("SELECT current_setting('memory_limit')").fetchall()
        assert limit == ("556.0 MiB",)  # an eighth of the budget, and three marks
        store.add(["owl bee"])
        assert stored(store) == (3, 0, 1)
    with coocdb.open("s.duckdb", memory="1024MiB") as store:
        store.add(["bee owl"])
        assert stored(store) == (3, 1, 1)
        assert store.matrix()["owl", "bee"] == 3
