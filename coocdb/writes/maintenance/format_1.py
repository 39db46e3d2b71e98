"""The steps of an upgrade that only a store of format 1 needs; `migration.py` has the others.

Format 1 found words by other rules, kept local dates and numbers as text, and did not record the
sizes of its documents.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import spans_of_about, to_numpy, whole
from coocdb.runtime.engine import Sql
from coocdb.storage.file.paths import delete_database
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents
from coocdb.text.tokenizer import tokenize
from coocdb.writes.add.parsing import parse_stored
from coocdb.writes.change import Change

_BATCH_TOKENS = 750_000
_BATCH_BYTES = 8 << 20


class Format1:
    """Reads the documents of a format 1 store for the `change` that fills the new store."""

    def __init__(self, old: Session, change: Change) -> None:
        self._old, self._change, self._new = old, change, change.session
        self._has_new_tokens = False

    def batches(self, documents: Documents) -> Iterator[pa.Table]:
        """Read the documents in order, with the tokens that today's rules find in them."""
        self._old.run("migration.begin_fetching")
        rows = 1  # how many documents to fetch next
        for span in spans_of_about(_BATCH_TOKENS, documents.lengths + 5):
            waiting = documents.numbers[span]
            while len(waiting):
                wanted, waiting = waiting[:rows], waiting[rows:]
                listed = Sql(", ".join(map(str, wanted.tolist())))
                batch = self._old.table("migration.documents_of_format_1", numbers=listed)
                # The sizes of texts and fields are unknown, so each batch is sized by the last.
                rows = max(1, min(2 * rows, len(batch) * _BATCH_BYTES // batch.nbytes))
                yield self._retokenized(batch.sort_by("number"))
        self._old.rows("connection.rollback")

    def _retokenized(self, batch: pa.Table) -> pa.Table:
        """Tokenise the texts again. Supplied tokens, and those of a pattern, stay as they are."""
        stored, options = whole(batch["tokens"]), self._new.catalog.token_options
        is_text = ~to_numpy(batch["given"])
        if not (options.finds_words and is_text.any()):
            return batch
        found = tokenize(whole(batch["text"].filter(is_text)), options)
        of_texts = self._change.lexicon.encode(found.words, found.documents)
        stored = stored.cast(of_texts.type)
        # Take each document's tokens from `of_texts` if it is a text, and otherwise from `stored`.
        places = np.where(is_text, len(stored) + np.cumsum(is_text) - 1, np.arange(len(stored)))
        tokens = pa.concat_arrays([stored, of_texts]).take(places)
        self._has_new_tokens |= not tokens.equals(stored)
        return batch.drop_columns("tokens").append_column("tokens", tokens)

    def parse_fields(self) -> None:
        """Read the local dates and numbers in the fields of the documents, once all are stored."""
        stored = self._new.table("migration.files")
        parse_stored(self._change, Documents.of(stored), stored["file"])

    def finish(self) -> None:
        """Bring what depends on the tokens up to date, if any of them changed."""
        if self._has_new_tokens:
            self._new.catalog.revision += 1  # which makes the vectors stale
            self._new.run("lexicon.prune")
        if path := self._old.path:
            with suppress(OSError):  # a `compact` of format 1 left this file when it was killed
                delete_database(path.with_name(f".{path.name}.compacting"))
