"""Reads the pairs of words that `score` takes, from a file, a frame or Python values."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from coocdb.errors import InputError, OptionError
from coocdb.options.arguments import checked_path, checked_words, native
from coocdb.options.ingest import TABLES, SourceOptions
from coocdb.runtime.arrays import pc, to_numpy
from coocdb.sources.batch import joined
from coocdb.sources.files.discovery import read_files
from coocdb.sources.formats import COMPRESSED, FORMAT_OF_SUFFIX
from coocdb.sources.key_fields import matching_names
from coocdb.sources.origin import SKIP_BAD_HINT, MissingFieldError
from coocdb.sources.values import as_arrow

PAIRS = pa.schema({"word": pa.string(), "context": pa.string()})


def read_pairs(pairs: Any, encoding: str | None = None) -> pa.Table:
    """Return a table of the schema PAIRS, from a path, a frame, or an iterable of pairs."""
    if isinstance(pairs, str | os.PathLike):
        return _from_file(checked_path(pairs, "the file of pairs"), encoding)
    if encoding is not None:
        raise OptionError("--encoding has no effect here: the pairs are not in a file")
    if (table := as_arrow(pairs, "the pairs")) is not None:
        columns = (table[place].to_pylist() for place in _columns(table.schema.names))
        pairs = zip(*columns, strict=True)
    if not isinstance(pairs := native(pairs), Iterable):
        raise InputError(f"score takes pairs of words, a frame or a path, not {pairs!r}")
    words = [word for number, pair in enumerate(pairs, 1) for word in _pair(pair, number)]
    words = checked_words(words, "each word of a pair")
    return pa.table([words[0::2], words[1::2]], schema=PAIRS)


def _columns(names: list[str]) -> list[int]:
    """Return the positions of the column of words and of the column of contexts.

    In a table of two columns, one of the two names is enough, and with neither the word is first.
    """
    word, context = (next(iter(matching_names(each, names)), None) for each in PAIRS.names)
    if word and context:
        return [names.index(word), names.index(context)]
    if len(names) != 2:
        raise InputError("the pairs need the columns 'word' and 'context', or just two columns")
    return [1, 0] if word == names[1] or context == names[0] else [0, 1]


def _pair(pair: Any, number: int) -> list[Any]:
    if isinstance(pair, dict):
        pair = [pair.get(name) for name in PAIRS.names]
    words = list(pair) if hasattr(pair, "__iter__") and not isinstance(pair, str | bytes) else []
    if len(words) != 2:
        raise InputError(f"pair {number:,} is not a word and a context: {pair!r:.80}")
    return words


def _from_file(path: str, encoding: str | None) -> pa.Table:
    suffixes = [each for each in Path(path.lower()).suffixes if each not in COMPRESSED]
    is_table = bool(suffixes) and FORMAT_OF_SUFFIX.get(suffixes[-1]) in TABLES
    # Read the word as a text and the context as an id. Those are never typed, so 007 and NA stay.
    given = {"text_field": "word", "id_field": "context", "encoding": encoding}
    options = SourceOptions.of(given, input_format=None if is_table else "csv")
    try:
        rows = joined(
            [batch.read() for batch in read_files([path], options, None).batches]
        ).documents
    except MissingFieldError as error:
        raise InputError(f"{path} needs a header with the columns word and context") from error
    except InputError as error:
        raise InputError(error.args[0].removesuffix(SKIP_BAD_HINT)) from error
    words, contexts = (pc.utf8_trim_whitespace(rows[name].fill_null("")) for name in ("text", "id"))
    # A row without a context has been given its place as its id.
    is_partial = to_numpy(rows["positional"]) | to_numpy(pc.equal(words, ""))
    if is_partial.any():
        raise InputError(f"{path}: pair {is_partial.argmax() + 1:,} lacks its word or its context")
    return pa.table([words, contexts], schema=PAIRS)
