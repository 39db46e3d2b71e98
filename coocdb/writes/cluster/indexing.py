"""`index add` on a cluster, and finding the distinct tokens from which indexes learn terms."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.counting.counter import IndexCounter
from coocdb.counting.rules import columns_for
from coocdb.counting.terms import beside_tokens
from coocdb.indexing import updates
from coocdb.indexing.segment_ends import store_ends
from coocdb.indexing.terms import TermTables
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import as_lists, flattened, to_numpy, whole
from coocdb.storage.session import Session
from coocdb.storage.tables import counts
from coocdb.storage.tables.catalog import Index, save_catalog
from coocdb.storage.tables.documents import not_in_parts
from coocdb.storage.tables.lexicon import Lexicon
from coocdb.writes.cluster.cells import count_partitions, store_cells
from coocdb.writes.cluster.client import Cluster
from coocdb.writes.cluster.staging import Staged, Staging, open_staging, stage
from coocdb.writes.cluster.stored import HasDocuments, partitions_in_file, whole_parts

# A form is all that decides a token's stem or lemma: the token, and what was given with it.
_FORMS = pa.schema({"token": "int32", "given": "bool", "has_lemmas": "bool", "lemma": "string"})


def fill_index(cluster: Cluster, session: Session, index: Index) -> None:
    """Count all the stored documents into an index, as `rebuild` does on one machine."""
    tables, options = TermTables(Lexicon(session)), index.options
    counter = IndexCounter(options, session.resources)
    counts.clear(session, index)
    store_ends(session, cluster.map)
    with open_staging(session, cluster) as staging:
        if columns := _columns_for_terms([options]):
            partitions = _all_documents(session, staging, columns)
            tables.learn(options, examples(staging, partitions, [options]))
        rules = [tables.rules(options)]
        partitions = _all_documents(session, staging, columns_for(rules))
        for counted in count_partitions(staging, partitions, rules):
            store_cells(session, staging, index, counter, counted)
    updates.apply(session, index, counter)
    save_catalog(session, session.catalog)


def _all_documents(session: Session, staging: Staging, columns: list[str]) -> list[HasDocuments]:
    in_file = partitions_in_file(session, staging, not_in_parts(session), columns)
    return [*whole_parts(session, staging), *in_file]


def _columns_for_terms(indexes: Sequence[CountingOptions]) -> list[str]:
    """Return the columns that terms are made from, or none if no index stems or lemmatises."""
    return ["tokens", "given", "lemmas"] if any(any(i.word_steps) for i in indexes) else []


def examples(
    staging: Staging, partitions: Sequence[HasDocuments], indexes: Sequence[CountingOptions]
) -> list[pa.Table]:
    """Return a one-token document for each distinct token and lemma of the partitions.

    The indexes learn the same terms from these as they would from all the documents.
    """
    if not (partitions and (columns := _columns_for_terms(indexes))):
        return []
    found = staging.cluster.map(
        partial(_find_forms, staging.folder, columns), partitions, "Finding terms"
    )
    forms = staging.cluster.reduce(_merge_forms, found).load()
    offsets = pa.array(np.arange(len(forms) + 1, dtype=np.int32))
    lack_lemmas = pa.array(~to_numpy(forms["has_lemmas"]))
    lemmas = pa.ListArray.from_arrays(offsets, whole(forms["lemma"]), mask=lack_lemmas)
    tokens = as_lists(whole(forms["token"]), to_numpy(offsets))
    return [pa.table({"tokens": tokens, "given": forms["given"], "lemmas": lemmas})]


def _find_forms(folder: Path, columns: list[str], partition: HasDocuments) -> Staged[pa.Table]:
    forms = [_FORMS.empty_table(), *map(_forms_of, partition.documents(columns))]
    return stage(folder, _distinct(pa.concat_tables(forms)))


def _forms_of(documents: pa.Table) -> pa.Table:
    """Return the distinct forms in a batch. Tokens that were found in texts have no lemmas."""
    tokens, offsets = flattened(documents["tokens"])
    if not to_numpy(documents["given"]).any():
        tokens = tokens.unique()
        never = np.zeros(len(tokens), bool)
        return pa.table([tokens, never, never, pa.nulls(len(tokens), pa.string())], schema=_FORMS)
    flags = documents["given"], documents["lemmas"].is_valid()
    by_token = (np.repeat(to_numpy(each), np.diff(offsets)) for each in flags)
    return _distinct(
        pa.table([tokens, *by_token, beside_tokens(documents, "lemmas")], schema=_FORMS)
    )


def _merge_forms(group: Sequence[Staged[pa.Table]]) -> Staged[pa.Table]:
    return stage(group[0].path.parent, _distinct(pa.concat_tables(each.load() for each in group)))


def _distinct(rows: pa.Table) -> pa.Table:
    return rows.group_by(rows.column_names, use_threads=False).aggregate([])
