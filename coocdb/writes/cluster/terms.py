"""The writer learns terms from the distinct tokens and lemmas, which workers find."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.counting.terms import beside_tokens
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import as_lists, flattened, numbers, whole
from coocdb.writes.cluster.portions import distinct
from coocdb.writes.cluster.staging import Staged, Workplace, stage
from coocdb.writes.cluster.stored import HasDocuments

_FORMS = pa.schema({"token": "int32", "given": "bool", "has_lemmas": "bool", "lemma": "string"})


def columns_for_terms(indexes: Sequence[CountingOptions]) -> list[str]:
    """Empty where no index takes words to other words."""
    return ["tokens", "given", "lemmas"] if any(any(i.word_steps) for i in indexes) else []


def examples(
    place: Workplace, portions: Sequence[HasDocuments], indexes: Sequence[CountingOptions]
) -> list[pa.Table]:
    """Documents of one token each, from which the indexes learn all that they would from these."""
    if not (portions and (columns := columns_for_terms(indexes))):
        return []
    found = place.cluster.map(
        partial(_find_forms, place.folder, columns), portions, "Finding terms"
    )
    forms = place.cluster.reduce(_merge_forms, found).load()
    offsets = pa.array(np.arange(len(forms) + 1, dtype=np.int32))
    lack_lemmas = pa.array(~numbers(forms["has_lemmas"]))
    lemmas = pa.ListArray.from_arrays(offsets, whole(forms["lemma"]), mask=lack_lemmas)
    tokens = as_lists(whole(forms["token"]), numbers(offsets))
    return [pa.table({"tokens": tokens, "given": forms["given"], "lemmas": lemmas})]


def _find_forms(folder: Path, columns: list[str], portion: HasDocuments) -> Staged[pa.Table]:
    forms = [_FORMS.empty_table(), *map(_forms_of, portion.documents(columns))]
    return stage(folder, distinct(pa.concat_tables(forms)))


def _forms_of(documents: pa.Table) -> pa.Table:
    tokens, offsets = flattened(documents["tokens"])
    if not numbers(documents["given"]).any():
        never = np.zeros(len(tokens := tokens.unique()), bool)
        return pa.table([tokens, never, never, pa.nulls(len(tokens), pa.string())], schema=_FORMS)
    flags = documents["given"], documents["lemmas"].is_valid()
    by_token = (np.repeat(numbers(each), np.diff(offsets)) for each in flags)
    return distinct(
        pa.table([tokens, *by_token, beside_tokens(documents, "lemmas")], schema=_FORMS)
    )


def _merge_forms(group: Sequence[Staged[pa.Table]]) -> Staged[pa.Table]:
    return stage(group[0].path.parent, distinct(pa.concat_tables(each.load() for each in group)))
