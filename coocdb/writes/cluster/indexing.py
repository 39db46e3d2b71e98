"""`index add` on a cluster."""

from coocdb.counting.counter import IndexCounter
from coocdb.counting.rules import columns_for
from coocdb.indexing import updates
from coocdb.indexing.segment_ends import store_ends
from coocdb.indexing.terms import TermTables
from coocdb.storage.session import Session
from coocdb.storage.tables import counts
from coocdb.storage.tables.catalog import Index, save_catalog
from coocdb.storage.tables.documents import not_in_parts
from coocdb.storage.tables.lexicon import Lexicon
from coocdb.writes.cluster.cells import count_portions, store_cells
from coocdb.writes.cluster.client import Cluster
from coocdb.writes.cluster.staging import Workplace, workplace
from coocdb.writes.cluster.stored import HasDocuments, portions_in_file, whole_parts
from coocdb.writes.cluster.terms import columns_for_terms, examples


def fill_index(cluster: Cluster, session: Session, index: Index) -> None:
    """Fill an index from the stored tokens."""
    tables, options = TermTables(Lexicon(session)), index.options
    counter = IndexCounter(options, session.resources)
    counts.clear(session, index)
    store_ends(session, cluster.map)
    with workplace(session, cluster) as place:
        if columns := columns_for_terms([options]):
            portions = _all_documents(session, place, columns)
            tables.learn(options, examples(place, portions, [options]))
        rules = [tables.rules(options)]
        portions = _all_documents(session, place, columns_for(rules))
        for counted in count_portions(place, portions, rules):
            store_cells(session, place, index, counter, counted)
    updates.apply(session, index, counter)
    save_catalog(session, session.catalog)


def _all_documents(session: Session, place: Workplace, columns: list[str]) -> list[HasDocuments]:
    in_file = portions_in_file(session, place, not_in_parts(session), columns)
    return [*whole_parts(session, place), *in_file]
