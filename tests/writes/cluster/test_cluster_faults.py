"""A scheduler and workers that are processes of their own, and so can be killed or differ."""

from contextlib import ExitStack
from pathlib import Path

import pytest
from clusters import Processes, make_tasks_small
from support import built, ids, lines, views

import coocdb
from coocdb.writes.cluster import worker

TEXTS = [{"id": str(n), "text": text} for n, text in enumerate(lines(200, words=40, length=8))]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Shared by the tests that leave it as it is."""
    with ExitStack() as stack:
        yield Processes(stack, tmp_path_factory.mktemp("dask"), workers=1)


@pytest.fixture
def store(folder, monkeypatch):
    make_tasks_small(monkeypatch)
    with built(TEXTS[:5], "s.duckdb") as store:
        yield store


def at_step(step, action):
    """A progress callback."""
    return lambda description, *_: description == step and action()


def assert_untouched(store):
    assert len(ids(store)) == 5 and store.check().ok
    assert not Path("s.duckdb.parts").exists()


def test_a_killed_worker_costs_only_its_tasks(cluster, store):
    doomed = cluster.start_worker()
    cluster.client.wait_for_workers(2, timeout=60)
    store.add(TEXTS, scheduler=cluster.client, progress=at_step("Counting", doomed.kill))
    assert doomed.wait(60) and views(store) == views(built(TEXTS))


def test_a_lost_scheduler_leaves_the_store_as_it_was(store, tmp_path_factory):
    with ExitStack() as stack:
        own = Processes(stack, tmp_path_factory.mktemp("dask"), workers=1)
        losing = at_step("Counting", own.scheduler.kill)
        with pytest.raises(coocdb.Error, match=f"lost.*{own.address}"):
            store.add(TEXTS, scheduler=own.address, wait=1, progress=losing)
    assert_untouched(store)


@pytest.mark.parametrize("name", ["coocdb", "Unicode", "icu4py", "duckdb"])
def test_every_task_refuses_a_worker_with_other_code(cluster, store, monkeypatch, name):
    other = worker.versions() | {name: "other"}
    differing = at_step("Reading", lambda: monkeypatch.setattr(worker, "versions", lambda: other))
    with pytest.raises(coocdb.Error, match=f"worker on .* has {name} .*, not other"):
        store.add(TEXTS, scheduler=cluster.client, progress=differing)
    assert_untouched(store)


def test_a_worker_that_lacks_our_functions_is_refused(cluster, store, monkeypatch):
    def newer(question):
        pass

    newer.__module__, newer.__qualname__ = "coocdb.writes.cluster.staging", "_newer"
    monkeypatch.setattr("coocdb.writes.cluster.staging._newer", newer, raising=False)
    monkeypatch.setattr("coocdb.writes.cluster.staging._answer", newer)
    with pytest.raises(coocdb.Error, match="same versions on every worker"):
        store.add(TEXTS, scheduler=cluster.client)
    assert cluster.workers[0].poll() is None
