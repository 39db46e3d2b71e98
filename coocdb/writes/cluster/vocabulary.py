"""Workers merge their distinct words, so that the writer sees each word once and gives it an id."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import Integers, flattened, offsets_of, to_numpy
from coocdb.storage.tables.lexicon import Lexicon
from coocdb.storage.tables.word_cache import UNKNOWN
from coocdb.writes.add.prepare import Prepared
from coocdb.writes.cluster.client import in_groups
from coocdb.writes.cluster.staging import Staged, Staging, stage


class Vocabulary(NamedTuple):
    words: pa.Array
    frequencies: Integers


# A chain of arrays that maps the words of a vocabulary to the store's ids. Each array gives words
# their positions in the next larger vocabulary, and the last one gives their ids.
WordIds = tuple[Staged[Integers], ...]


def load_ids(chain: WordIds) -> Integers:
    """Follow a chain of arrays, and return the store's id for each word of its first vocabulary."""
    ids = chain[0].load()
    for step in chain[1:]:
        ids = step.load().take(ids)
    return ids


def vocabulary_of(prepared: Prepared) -> Vocabulary:
    assert prepared.words is not None
    tokens, _ = flattened(prepared.batch.documents["tokens"])
    return Vocabulary(prepared.words, np.bincount(to_numpy(tokens), minlength=len(prepared.words)))


def merge_into(
    folder: Path, vocabularies: Sequence[Vocabulary]
) -> tuple[Staged[Vocabulary], list[Integers]]:
    """Stage the union of vocabularies, commonest first, and return where their words are in it."""
    encoded = pa.chunked_array([each.words for each in vocabularies]).dictionary_encode()
    encoded = encoded.combine_chunks()
    words, places = encoded.dictionary, to_numpy(encoded.indices)
    frequencies = np.zeros(len(words), np.int64)
    np.add.at(frequencies, places, np.concatenate([each.frequencies for each in vocabularies]))
    order = np.argsort(-frequencies, stable=True)
    ranks = np.empty(len(words), np.int32)
    ranks[order] = np.arange(len(words))
    ends = offsets_of(np.array([len(each.words) for each in vocabularies]))[1:-1]
    union = Vocabulary(words.take(order), frequencies.take(order))
    return stage(folder, union), np.split(ranks.take(places), ends)


def number_words(
    staging: Staging, lexicon: Lexicon, vocabularies: Sequence[Staged[Vocabulary]]
) -> list[WordIds]:
    """Merge the vocabularies in a tree, and return the mapping of each to the store's ids."""
    if len(vocabularies) == 1:
        words, frequencies = vocabularies[0].load()
        ids = np.full(len(words), UNKNOWN, np.int32)
        used = np.count_nonzero(frequencies)  # the rest occurred only in dropped documents
        ids[:used] = lexicon.enter(words[:used])
        return [(stage(staging.folder, ids),)]
    merges = staging.cluster.map(_merge, in_groups(vocabularies))
    chains = number_words(staging, lexicon, [union for union, _ in merges])
    return [step + rest for (_, steps), rest in zip(merges, chains, strict=True) for step in steps]


def _merge(group: Sequence[Staged[Vocabulary]]) -> tuple[Staged[Vocabulary], list[WordIds]]:
    folder = group[0].path.parent
    union, places = merge_into(folder, [each.load() for each in group])
    return union, [(stage(folder, each),) for each in places]
