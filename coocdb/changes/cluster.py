"""Reading and counting on a Dask cluster, with the same code as on one machine."""

import logging
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from coocdb.changes.crew import Crew
from coocdb.counting.counter import Counter, Work, count, counters_for
from coocdb.counting.runs import EMPTY, Run, joined
from coocdb.counting.tally import Resources
from coocdb.errors import Error
from coocdb.extras import require
from coocdb.parallel import Workers, threads

# Workers sum this many batches before they answer, which leaves the writer less to merge.
_BATCHES_PER_TASK = 16
_TASK_MEMORY = 500 * 10**6
_CONNECT_SECONDS = 10
_POLL_SECONDS = 1


@contextmanager
def cluster_crew(scheduler: Any, wait: float) -> Iterator[Crew]:
    """The workers of a scheduler, given by its address or as a `Client`."""
    distributed = require("distributed", "dask", "--scheduler")
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            # Failures are told once, by the error; Dask would log a traceback for each.
            for name in ("distributed", "distributed.client"):
                logging.getLogger(name).setLevel(logging.CRITICAL)
            timeout = min(max(wait, 1), _CONNECT_SECONDS)
            try:
                client = distributed.Client(scheduler, timeout=timeout, set_as_default=False)
            except (OSError, ValueError) as error:
                raise Error(f"cannot reach the Dask scheduler at {scheduler}: {error}") from error
            stack.enter_context(client)
        cluster = _Cluster(client, wait)
        workers = Workers(cluster, max(cluster.threads(), 2))

        def count_remotely(work: Iterable[Work], counters: Sequence[Counter]) -> None:
            remaining = iter(work)
            groups = iter(lambda: list(islice(remaining, _BATCHES_PER_TASK)), [])
            for sums in workers.map(_count_group, groups):
                for counter, summed in zip(counters, sums, strict=True):
                    counter.units += summed.units
                    counter.add_words(summed.words)
                    counter.pairs.add(summed.cells)

        yield Crew(workers, count_remotely)


@dataclass(frozen=True)
class _Sum:
    cells: Run
    words: pa.Table
    units: int


def _count_group(group: list[Work]) -> list[_Sum]:
    resources = Resources(threads(1), _TASK_MEMORY)
    counters = counters_for([rules.options for rules in group[0][1]], resources)
    count(group, counters, resources)
    return [
        _Sum(joined([EMPTY, *c.pairs.blocks()]).narrowed(), c.words(), c.units) for c in counters
    ]


class _Cluster:
    """A Dask client as an executor. Dask itself runs a lost worker's tasks again elsewhere."""

    def __init__(self, client: Any, wait: float) -> None:
        self.client = client
        self.wait = wait
        self.address = client.scheduler.address if client.scheduler else "the client"

    def threads(self) -> int:
        with self.reporting_loss():
            return sum(self.client.nthreads().values())

    def submit(self, function: Callable[[Any], Any], item: Any, /) -> "_Task":
        with self.reporting_loss(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return _Task(self, self.client.submit(partial(function, item), pure=False))

    @contextmanager
    def reporting_loss(self) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except (Exception, CancelledError) as error:
            # A task's own failures to read are coocdb errors, so any OSError is the connection's.
            is_lost = self.client.status != "running" or isinstance(error, CancelledError | OSError)
            cause = "lost the Dask scheduler" if is_lost else "a task failed on the Dask cluster"
            raise Error(f"{cause} at {self.address}, so nothing was added: {error}") from error


@dataclass(frozen=True)
class _Task:
    cluster: _Cluster
    future: Any

    def result(self) -> Any:
        last_staffed = time.monotonic()
        while True:
            with self.cluster.reporting_loss(), suppress(TimeoutError):
                return self.future.result(timeout=_POLL_SECONDS)
            if self.cluster.threads():
                last_staffed = time.monotonic()
            elif time.monotonic() - last_staffed > self.cluster.wait:
                raise Error(
                    f"the Dask scheduler at {self.cluster.address} has no workers, so nothing "
                    f"was added. Start some with: dask worker {self.cluster.address}"
                )

    def cancel(self) -> None:
        self.future.release()
