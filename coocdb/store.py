"""`Store`, the public class that Python programs, the command line and the server all use.

Each method declares its options, checks them, opens a session for reading or writing, and leaves
the work to a function in `writes/`, `queries/`, `analysis/` or `plots/`. It imports that function
when it is called, so that each command starts quickly.
"""

import dataclasses
import html
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self, Unpack

from coocdb.errors import BusyError, NoStoreError, OptionError, StoreError
from coocdb.options.access import NO_LIMIT, AccessOptions
from coocdb.options.analysis import CoherenceMeasure, EmbedOptions, Metric, PlotKind, PlotOptions
from coocdb.options.arguments import (
    checked_flag,
    checked_parameters,
    checked_path,
    checked_text,
    checked_word,
    checked_words,
    one_or_many,
    resolved,
)
from coocdb.options.base import FilePath, Option, Word, Words, declared
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.options.ingest import AddOptions, MissingOk, Replace, SourceOptions, UpdateOptions
from coocdb.options.keywords import (
    AccessKeywords,
    AddKeywords,
    CountingKeywords,
    EmbedKeywords,
    KwicKeywords,
    MatrixKeywords,
    PlotKeywords,
    ScopeKeywords,
    SelectionKeywords,
    StoreKeywords,
    UpdateKeywords,
)
from coocdb.options.query import (
    PAIR_SHAPERS,
    SCOPE_OPTIONS,
    WORD_CHOOSERS,
    Against,
    BothEnds,
    By,
    GroupBy,
    KwicOptions,
    Limit,
    MatrixOptions,
    MinDocuments,
    MinPairCount,
    PerWord,
    Ranking,
    ResampleBy,
    Resamples,
    Resampling,
    ScopeOptions,
    Shuffles,
)
from coocdb.options.signatures import takes
from coocdb.reports import CheckReport, Report
from coocdb.runtime.progress import reporting_to
from coocdb.storage.file.paths import check_name

if TYPE_CHECKING:
    import pyarrow as pa
    from matplotlib.figure import Figure

    from coocdb.matrices.networks import Network
    from coocdb.matrices.stream import MatrixStream
    from coocdb.queries.plan.scope import Scope
    from coocdb.results.matrix import Matrix
    from coocdb.results.vectors import Vectors
    from coocdb.sources.chunks import Input
    from coocdb.storage.session import Session
    from coocdb.storage.tables.catalog import NewStore
    from coocdb.storage.user_sql.statements import Parameters

IN_MEMORY = ":memory:"

_ADD_OPTIONS = (AddOptions, SourceOptions, TokenOptions, CountingOptions)
# Some methods refuse shared options that could have no effect on them. Each of these tables maps
# such options to the reason that the message gives.
_ORDER = {"order": "it orders the rows and columns of a matrix, and this gives none"}
_CONTEXTS = {"contexts": "this works from one list of words, which --words selects"}
_CLOSE_GAPS = {"close_gaps": "it shapes the vectors, so give it to embed"}
_ALL_CONTEXTS = {"close_gaps": "the selection chooses the words to test, not their contexts"}
_TOPIC_WORDS = dict.fromkeys(
    (*WORD_CHOOSERS, "rank_by", "contexts", "close_gaps"), "the topics name the words"
)
_WINDOW_SHAPE = dict.fromkeys(
    ("direction", "weighting", "context_tags"), "coherence asks only which words a window holds"
)
_LINKS_ONLY = dict.fromkeys(
    ["window", "weighting", "boundary", "keep_gaps", "close_gaps", "phrases"],
    "a sketch is of the links between single tokens and their heads",
)
_WEIGHTING = {"weighting": "a line is shown whatever its pair weighs"}
_PAIRS = dict.fromkeys(
    (*PAIR_SHAPERS, "context_tags", "contexts", "close_gaps"), "this counts words, not pairs"
)
_NOT_OF_PHRASES = {
    name: "phrases are found among all tokens, as they were stored"
    for name in declared(*SCOPE_OPTIONS)
    if name not in ("index", "where", "min_count", "stopwords", "hide")
}


class Store:
    """Documents, their tokens and their co-occurrence counts, in a DuckDB file or in memory.

    Each method is the command of the same name, and each keyword the option of the same name.
    `None` is the same as leaving a keyword out. Threads may share a store.
    """

    # Whether a `read_only` store may be opened before another program creates it.
    _may_come_later = False

    @takes(TokenOptions, CountingOptions)
    def __init__(
        self,
        path: FilePath | None = None,
        read_only: bool = False,
        **options: Unpack[StoreKeywords],
    ) -> None:
        """Open a store, as `coocdb.open` does."""
        from coocdb.opening import Opener

        if path is not None:
            path = checked_text(checked_path(path, "the store"), "the store's path")
        self.path = None if path is None or path == IN_MEMORY else resolved(path)
        self.read_only = checked_flag(read_only, "read_only")
        self._given_access = AccessOptions.given(options)
        self._access = AccessOptions.of(options)
        self._progress = options.get("progress")
        self._settings = _settings_in(options)
        self._opener = Opener(self.path)
        self._database = self._opener.database
        self._is_closed = False
        if self.path and (read_only or os.path.lexists(self.path)):
            try:
                self._opener.check(self._access)
                self._refuse_other_options(self._settings)
            except NoStoreError:
                if read_only and not self._may_come_later:
                    raise

    def close(self) -> None:
        """Release the file at once. An idle store also releases it by itself after a moment."""
        self._is_closed = True
        self._opener.close()

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Group the changes in a `with` block, so that either all of them are kept or none is."""
        self._check_usable(write=True)
        with self._database.transaction(self._access):
            yield self

    # Changing a store

    @takes(*_ADD_OPTIONS)
    def add(self, documents: Any, **options: Unpack[AddKeywords]) -> Report:
        """Add strings, token lists or dicts, or an Arrow table or a DataFrame, and count them.

        An id that is stored with the same content is skipped; with other content it is refused,
        unless `replace=True`. The first add creates the store, with its token and counting options.
        """
        from coocdb.sources.values import read_values

        return self._add(partial(read_values, documents), options)

    @takes(*_ADD_OPTIONS)
    def add_files(
        self,
        paths: FilePath | Iterable[FilePath],
        relative_to: FilePath | None = None,
        **options: Unpack[AddKeywords],
    ) -> Report:
        """Add files and folders, as `add` does values. `-` is standard input.

        Ids and sources name a file by its path from the store's folder, or from `relative_to`.
        """
        from coocdb.sources.files.discovery import UploadFolder, read_files

        sources = [checked_path(path, "a source") for path in one_or_many(paths)]
        home = None if relative_to is None else resolved(checked_path(relative_to, "relative_to"))
        upload = relative_to if isinstance(relative_to, UploadFolder) else None
        return self._add(
            lambda reading: read_files(sources, reading, self.path, home, upload), options
        )

    @takes()
    def remove(
        self,
        ids: Words | None = None,
        *,
        where: Annotated[
            str | None, Option("Remove the documents that match this.", metavar="SQL")
        ] = None,
        missing_ok: MissingOk = False,
        dry_run: Annotated[bool, Option("Show what would go, and change nothing.")] = False,
        **options: Unpack[AccessKeywords],
    ) -> Report:
        """Remove documents and their counts, given their ids or an SQL condition, `where`.

        With `missing_ok`, ids that are not stored are passed over. With `dry_run`, the report lists
        the documents that would be removed, and nothing changes.
        """
        from coocdb.writes.edit.remove import remove

        if missing_ok and where is not None:
            raise OptionError("--missing-ok has no effect with --where: it passes over ids")
        if (ids is None) == (where is None):
            raise OptionError("give either the ids of the documents to remove, or --where")
        ids = None if ids is None else checked_words(ids, "an id")
        with (self._reading if dry_run else self._writing)(options) as session:
            return remove(session, ids, where, missing_ok, dry_run)

    @takes(UpdateOptions)
    def update(self, ids: Words | None = None, **options: Unpack[UpdateKeywords]) -> Report:
        """Change the fields of documents, chosen by their ids or by `where`, or from a `table`.

        What it sets lies over the fields of their source. Nothing is counted again. With only
        `day_first`, `month_first` or `decimal_mark`, it settles the values that are in doubt.
        With ids or `where` too, it reads those documents' dates and numbers again.
        """
        from coocdb.writes.edit.metadata import read_metadata
        from coocdb.writes.edit.update import update, update_from

        updating = UpdateOptions.of(options)
        updating.check(has_ids=ids is not None)
        ids = None if ids is None else checked_words(ids, "an id")
        table = None if updating.table is None else read_metadata(updating, self.path)
        with self._writing(options) as session:
            return (
                update_from(session, *table, updating) if table else update(session, ids, updating)
            )

    @takes()
    def merge(
        self,
        others: "Store | FilePath | Iterable[Store | FilePath]",
        *,
        replace: Replace = False,
        id_prefix: Annotated[
            str, Option("Put this before the other stores' ids.", metavar="TEXT")
        ] = "",
        **options: Unpack[AccessKeywords],
    ) -> Report:
        """Add the documents of other stores, given as paths or `Store`s, reusing their counts.

        `replace` replaces documents that are stored with other content, and `id_prefix` goes before
        the others' ids. A store that this creates gets the tokens and indexes of the first of them.
        """
        from coocdb.writes.edit.merge import merge

        opened = partial(open, read_only=True, **vars(self._access_for(options)))
        stores = [
            each if isinstance(each, Store) else opened(path=checked_path(each, "a store"))
            for each in one_or_many(others)
        ]
        if not stores or any(store._database is self._database for store in stores):
            raise OptionError("give at least one store to merge, other than the store itself")
        with self._writing(options, self._new_store_like(stores[0])) as session:
            self._refuse_other_options(self._settings)
            return merge(session, [each._reading() for each in stores], replace, id_prefix)

    @takes(CountingOptions)
    def add_index(
        self,
        name: str,
        *,
        replace: Annotated[
            bool, Option("Define the index anew if it exists, even 'main'.")
        ] = False,
        scheduler: Annotated[Any, Option("Count on this Dask cluster.", metavar="ADDRESS")] = None,
        **options: Unpack[CountingKeywords],
    ) -> None:
        """Count the documents in one more way, and keep these counts up to date from now on.

        With `replace`, an index of the same name is defined anew, even `main`. If `scheduler` is
        given, that Dask cluster does the counting.
        """
        from coocdb.writes.maintenance.indexes import add_index, new_options, rebuild

        with ExitStack() as stack:
            fill: Callable[..., None] = rebuild
            if scheduler is not None:
                from coocdb.writes.cluster.client import connect
                from coocdb.writes.cluster.indexing import fill_index

                cluster = connect(scheduler, self._access_for(options).wait)
                fill = partial(fill_index, stack.enter_context(cluster))
            session = stack.enter_context(self._writing(options))
            add_index(session, name, new_options(session, options), replace, fill)
        if name.lower() == "main":  # which no longer counts as the store was opened to
            self._settings = TokenOptions.given(self._settings)

    @takes()
    def drop_index(self, name: str, **options: Unpack[AccessKeywords]) -> None:
        """Drop an index and its SQL schema."""
        from coocdb.writes.maintenance.indexes import drop_index

        with self._writing(options) as session:
            drop_index(session, checked_text(name, "an index's name"))

    @takes()
    def compact(
        self,
        to: Annotated[FilePath | None, Option("Make a copy instead.", metavar="FILE")] = None,
        *,
        overwrite: Annotated[bool, Option("Let the copy replace any store.")] = False,
        **options: Unpack[AccessKeywords],
    ) -> None:
        """Rewrite the file at its smallest, with no trace of removed documents, or a copy `to`.

        A copy replaces only an earlier copy of this store or, with `overwrite`, any store.
        """
        from coocdb.writes.maintenance.compact import compact, compact_to

        if overwrite and to is None:
            raise OptionError("--overwrite needs --to, the store to replace with the copy")
        access = self._access_for(options)
        self._check_usable(write=to is None)
        if to is None or not self.path:
            with self._writing(options):  # which upgrades a store, or creates one in memory
                pass
        if to is None:
            compact(self._database, access)
        else:
            compact_to(self._opener.database_to_read(access), resolved(to), access, overwrite)

    @takes()
    def check(
        self,
        repair: Annotated[bool, Option("Keep the fresh counts.")] = False,
        **options: Unpack[AccessKeywords],
    ) -> CheckReport:
        """Count the stored tokens again, and report where the stored counts differ.

        With `repair`, the fresh counts replace the stored ones.
        """
        from coocdb.writes.maintenance.check import check

        opening = self._writing if repair else self._reading
        with opening(options, needs_sound_parts=False) as session:
            return check(session, repair)

    # Querying the counts

    @takes(*SCOPE_OPTIONS, refuses=_ORDER)
    def info(self, **options: Unpack[ScopeKeywords]) -> dict[str, Any]:
        """Describe the store: its settings and its numbers of documents, tokens and pairs."""
        from coocdb.queries.info import info

        with self._scope(options) as scope:
            return info(scope)

    @takes()
    def indexes(self, *, limit: Limit = None, **options: Unpack[AccessKeywords]) -> "pa.Table":
        """List each index with its counting options, in at most `limit` rows."""
        from coocdb.queries.info import indexes

        with self._reading(options) as session:
            return indexes(session).slice(0, limit)

    @takes()
    def sql(
        self,
        query: str,
        parameters: "Parameters" = None,
        tables: Mapping[str, Any] | None = None,
        *,
        limit: Limit = None,
        **options: Unpack[AccessKeywords],
    ) -> "pa.Table":
        """Run one SQL query that only reads, and return at most `limit` rows.

        `parameters` holds the values for `?` or `$name` in the query. `tables` gives names to your
        own Arrow, pandas or Polars tables, so that the query can use them.
        """
        with self._query(query, parameters, tables, limit, options) as reader:
            return reader.read_all()

    @takes()
    @contextmanager
    def sql_batches(
        self,
        query: str,
        parameters: "Parameters" = None,
        tables: Mapping[str, Any] | None = None,
        *,
        limit: Limit = None,
        **options: Unpack[AccessKeywords],
    ) -> "Iterator[pa.RecordBatchReader]":
        """Run a query as `sql` does, and stream its rows in batches inside a `with` block.

        `tables` and `limit` mean the same as in `sql`. The store can be read inside the block.
        """
        with self._streamed(self._query(query, parameters, tables, limit, options)) as reader:
            yield reader

    @takes(MatrixOptions, *SCOPE_OPTIONS)
    def matrix(self, **options: Unpack[MatrixKeywords]) -> "Matrix":
        """Return the selected words' counts, or other `values`, as a labelled sparse matrix."""
        from coocdb.results.matrix import Matrix

        with self._matrix_stream(options, must_fit=True) as stream:
            return Matrix.from_stream(stream)

    @takes(MatrixOptions, *SCOPE_OPTIONS)
    def export(self, path: FilePath, **options: Unpack[MatrixKeywords]) -> None:
        """Write what `matrix` would return to a file, in the format that its extension names."""
        from coocdb.exports.matrices import check_matrix_path, write_matrix

        path = checked_path(path, "the file for a matrix")
        must_fit = check_matrix_path(path).suffix.lower() == ".npz"
        if resolved(path) == self.path:
            raise OptionError(f"{path} is the store itself: export to another file")
        with self._matrix_stream(options, must_fit) as stream:
            write_matrix(stream, path)

    @takes(*SCOPE_OPTIONS, refuses=_ORDER)
    def collocates(
        self,
        word: Word,
        *,
        by: By = None,
        min_pair_count: MinPairCount = 0,
        min_documents: MinDocuments = None,
        group_by: GroupBy = None,
        resamples: Resamples = None,
        resample_by: ResampleBy = None,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """Rank the words that occur with `word`, `by` a measure. The default is logdice.

        A pair must occur `min_pair_count` times. With `min_documents`, it must also occur in that
        many documents, and their number becomes a column. `group_by` is an SQL expression over
        `documents`: each of its values is then ranked apart, with up to `limit` rows.

        With `resamples`, `low` and `high` are a 95% bootstrap interval of the measure. The
        documents that share a value of `resample_by` are resampled as one.
        """
        from coocdb.queries.collocates import collocates

        resampling = Resampling.of(resamples, resample_by)
        with self._scope(options) as scope:
            return collocates(
                scope,
                checked_word(word),
                by,
                min_pair_count,
                group_by,
                limit,
                min_documents,
                resampling,
            )

    @takes(*SCOPE_OPTIONS, refuses=_ORDER | _LINKS_ONLY)
    def sketch(
        self,
        word: Word,
        *,
        min_pair_count: MinPairCount = 0,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """List a word's best partners in each grammatical relation, as head and as dependent.

        A pair must occur `min_pair_count` times. `limit` applies to each relation and role.
        """
        from coocdb.queries.collocates import sketch

        given = CountingOptions.checked(options)
        if given.get("context", "dependency") != "dependency":
            raise OptionError("a sketch is of links to heads: drop --context")
        # A sketch counts the links to heads, whatever its index counts.
        direction = given.get("direction", "both")
        links = {"context": "dependency", "direction": direction, "phrases": (), "window": None}
        with self._scope({**options, **links}) as scope:
            return sketch(scope, checked_word(word), min_pair_count, limit)

    @takes(*SCOPE_OPTIONS)
    def pairs(
        self,
        *,
        by: By = None,
        min_pair_count: MinPairCount = 0,
        min_documents: MinDocuments = None,
        per_word: PerWord = None,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """Rank all pairs `by` a measure, and return the first `limit`. The default is the count.

        A pair must occur `min_pair_count` times. With `min_documents`, it must also occur in that
        many documents, and their number becomes a column. Where the counts are symmetric, each pair
        is listed once. With `per_word`, every word is listed with that many of its best contexts.
        """
        with self.pairs_batches(
            by=by,
            min_pair_count=min_pair_count,
            min_documents=min_documents,
            per_word=per_word,
            limit=limit,
            **options,
        ) as reader:
            return reader.read_all()

    @takes(*SCOPE_OPTIONS)
    @contextmanager
    def pairs_batches(
        self,
        *,
        by: By = None,
        min_pair_count: MinPairCount = 0,
        min_documents: MinDocuments = None,
        per_word: PerWord = None,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "Iterator[pa.RecordBatchReader]":
        """Rank pairs as `pairs` does, and stream the rows in batches inside a `with` block.

        `by`, `min_pair_count`, `min_documents`, `per_word` and `limit` mean the same as there.
        """
        from coocdb.queries.pairs import pairs_reader

        @contextmanager
        def rows() -> "Iterator[pa.RecordBatchReader]":
            with (
                reporting_to(options.get("progress") or self._progress),
                self._scope(options) as scope,
                pairs_reader(scope, by, min_pair_count, per_word, limit, min_documents) as reader,
            ):
                yield reader

        with self._streamed(rows()) as reader:
            yield reader

    @takes(*SCOPE_OPTIONS, refuses=_ORDER)
    def score(
        self,
        pairs: Any,
        *,
        encoding: Annotated[
            str | None, Option("The file's encoding, if not UTF-8.", metavar="NAME")
        ] = None,
        by: Annotated[
            Ranking | None,
            Option("The measure that gets the interval. Default: logdice.", metavar="MEASURE"),
        ] = None,
        resamples: Resamples = None,
        resample_by: ResampleBy = None,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """Return the count and the measures of each given pair, up to `limit` of them.

        `pairs` is a list of (word, context) tuples, or a DataFrame or a file with those two
        columns. `encoding` is the file's. A pair that never occurs has the count 0 and no measures.

        With `resamples`, `low` and `high` are a 95% bootstrap interval of the measure `by`. The
        documents that share a value of `resample_by` are resampled as one.
        """
        from coocdb.queries.pairs import score
        from coocdb.sources.pairs import read_pairs

        resampling = Resampling.of(resamples, resample_by)
        if by and not resampling:
            raise OptionError("--by names the measure that gets an interval: add --resamples")
        given = read_pairs(pairs, encoding)
        with self._scope(options) as scope:
            scope.request.check_named_words()
            return score(scope, given.slice(0, limit), by, resampling)

    @takes(*SCOPE_OPTIONS, refuses=_PAIRS)
    def words(
        self,
        word: Word | None = None,
        *,
        size: Annotated[
            int, Option("List runs of this many words within a sentence.", low=1, high=20)
        ] = 1,
        resamples: Resamples = None,
        resample_by: ResampleBy = None,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """List the `limit` commonest words with their rate and dispersion.

        With `size`, runs of that many words are listed instead. If `word` is given, which may be a
        pattern, only its matches are listed, or only the runs that contain one.

        With `resamples`, `low` and `high` are a 95% bootstrap interval of `per_million`. The
        documents that share a value of `resample_by` are resampled as one.
        """
        from coocdb.queries.words import words

        resampling = Resampling.of(resamples, resample_by)
        with self._scope(options) as scope:
            if size > 1:
                scope.request.refuse("stopwords", because="runs of words keep their stopwords")
                because = "it chooses single words, and --size is of runs"
                scope.request.refuse("words", "rank_by", because=because)
            return words(
                scope, None if word is None else checked_word(word), size, limit, resampling
            )

    @takes(*SCOPE_OPTIONS, refuses=_ORDER | _PAIRS)
    def keywords(
        self,
        *,
        against: Against = None,
        both_ends: BothEnds = False,
        group_by: GroupBy = None,
        resamples: Shuffles = None,
        resample_by: ResampleBy = None,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """Rank words by how typical they are of the documents that match `where`.

        Those documents are compared with the ones that match `against`, or else with all others.
        With `group_by`, each group is compared with the rest, and `limit` applies to each group.
        With `both_ends`, half of the rows are the words most typical of the other side.

        With `resamples`, `p` is that of a permutation test, and `q` adjusts it for the number of
        rows that were tested, whatever `limit` is. The documents that share a value of
        `resample_by` are resampled as one.
        """
        from coocdb.queries.keywords import keywords

        resampling = Resampling.of(resamples, resample_by)
        with self._scope(options) as scope:
            return keywords(scope, against, group_by, limit, both_ends, resampling)

    @takes(*SCOPE_OPTIONS, refuses=_NOT_OF_PHRASES)
    def phrases(self, *, limit: Limit = None, **options: Unpack[ScopeKeywords]) -> "pa.Table":
        """Find up to `limit` likely expressions of two to four words.

        Each occurs at least `min_count` times, 5 by default, and none starts or ends with a
        stopword.
        """
        from coocdb.analysis.phrases import phrases

        with self._scope(options) as scope:
            return phrases(scope, limit)

    @takes(KwicOptions, *SCOPE_OPTIONS, refuses=_ORDER | _WEIGHTING)
    def kwic(
        self,
        word: Word,
        offsets: bool = False,
        totals: bool = False,
        *,
        limit: Limit = None,
        **options: Unpack[KwicKeywords],
    ) -> "pa.Table":
        """Return a concordance: a line of the original text for each occurrence of `word`.

        With `near`, there is a line for each time that the two words form a pair. Any `sample` is
        drawn first, then the lines are sorted, and then the first `limit` are kept.

        `offsets` adds columns for where the near word lies in the line, and the word in the text.
        `totals` puts the numbers of all `hits` and of their `documents` in the schema's metadata.
        """
        import pyarrow as pa

        from coocdb.queries.kwic import kwic
        from coocdb.queries.lines import OFFSETS

        shape = KwicOptions.of(options)
        offsets, totals = checked_flag(offsets, "offsets"), checked_flag(totals, "totals")
        with self._scope(options) as scope:
            shape.check(scope.request)
            lines = pa.concat_tables(kwic(scope, checked_word(word), shape, limit, totals))
        return lines if offsets else lines.drop_columns(OFFSETS)

    @takes(KwicOptions, *SCOPE_OPTIONS, refuses=_ORDER | _WEIGHTING)
    @contextmanager
    def kwic_batches(
        self, word: Word, *, limit: Limit = None, **options: Unpack[KwicKeywords]
    ) -> "Iterator[pa.RecordBatchReader]":
        """Stream the first `limit` lines of `kwic` for a `word`, in batches inside a `with` block.

        Lines that are sorted or sampled are all made before the first batch comes.
        """
        from coocdb.queries.kwic import kwic_reader

        shape = KwicOptions.of(options)

        @contextmanager
        def rows() -> "Iterator[pa.RecordBatchReader]":
            progress = options.get("progress") or self._progress
            with reporting_to(progress), self._scope(options) as scope:
                shape.check(scope.request)
                with kwic_reader(scope, checked_word(word), shape, limit) as reader:
                    yield reader

        with self._streamed(rows()) as reader:
            yield reader

    @takes(*SCOPE_OPTIONS, refuses=_ORDER)
    def compare(
        self,
        word: Word | None = None,
        *,
        where: str,
        against: Against = None,
        both_ends: BothEnds = False,
        min_pair_count: MinPairCount = 0,
        resamples: Shuffles = None,
        resample_by: ResampleBy = None,
        limit: Limit = None,
        **options: Unpack[SelectionKeywords],
    ) -> "pa.Table":
        """Rank a word's contexts, or else all pairs, by how typical they are of the slice `where`.

        The slice is compared with the documents that match `against`, or else with all others. A
        pair must occur `min_pair_count` times. At most `limit` rows are returned, and with
        `both_ends` half of them are those most typical of the other side.

        With `resamples`, `p` is that of a permutation test, and `q` adjusts it for the number of
        rows that were tested, whatever `limit` is. The documents that share a value of
        `resample_by` are resampled as one.
        """
        from coocdb.queries.compare import compare, compare_pairs

        if where is None:
            raise OptionError("compare needs a slice to compare with others: give --where")
        resampling = Resampling.of(resamples, resample_by)
        ranking = against, min_pair_count, limit, both_ends, resampling
        with self._scope({**options, "where": where}) as scope:
            if word is None:
                return compare_pairs(scope, *ranking)
            return compare(scope, checked_word(word), *ranking)

    @takes(*SCOPE_OPTIONS, refuses=_ORDER)
    def trend(
        self,
        word: Word,
        context_word: Word | None = None,
        /,
        *,
        group_by: GroupBy,
        resamples: Resamples = None,
        resample_by: ResampleBy = None,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """Count a word, or a pair of words, in each group of documents, such as each decade.

        `group_by` is an SQL expression over `documents`. The first `limit` groups are returned,
        each with the count, the rate per million tokens and, for a pair, its measures.

        With `resamples`, `low` and `high` are a 95% bootstrap interval of that rate. The documents
        that share a value of `resample_by` are resampled as one.
        """
        from coocdb.queries.trend import trend, word_trend

        if group_by is None:
            raise OptionError('trend needs --group-by, such as "year // 10 * 10"')
        resampling = Resampling.of(resamples, resample_by)
        with self._scope(options) as scope:
            scope.request.check_named_words()
            if context_word is None:
                scope.request.check_own_frequencies()
                points = word_trend(scope, [checked_word(word)], group_by, resampling)
            else:
                contexts = [checked_word(context_word)]
                points = trend(scope, checked_word(word), contexts, group_by, resampling)
        return points.remove_column(1).slice(0, limit)

    @takes(*SCOPE_OPTIONS, refuses=_ORDER | _CONTEXTS | _ALL_CONTEXTS)
    def shift(
        self,
        *,
        where: str,
        against: Against = None,
        min_documents: Annotated[
            int, Option("Only words found in this many documents on each side.", low=3, high=10**15)
        ] = 10,
        resample_by: ResampleBy = None,
        limit: Limit = None,
        **options: Unpack[SelectionKeywords],
    ) -> "pa.Table":
        """List the `limit` words whose contexts differ most between the slice `where` and another.

        The other slice is the documents that match `against`, or else all others. Each row has a
        test of the difference, and a few telling contexts of each side. A word must occur in
        `min_documents` on each side. Documents that share a value of `resample_by` count as one.
        """
        from coocdb.analysis.shift import shift

        if where is None:
            raise OptionError("shift needs a slice to compare with others: give --where")
        with self._scope({**options, "where": where}) as scope:
            return shift(scope, against, min_documents, resample_by).slice(0, limit)

    # Vectors, topics and plots

    @takes(EmbedOptions, *SCOPE_OPTIONS)
    def embed(
        self,
        dimensions: int | None = None,
        **options: Unpack[EmbedKeywords],
    ) -> "Vectors":
        """Compute word vectors with this many `dimensions`, and store them.

        The vectors of a `where` slice or of a bootstrap sample are returned but not stored. Unless
        `from_scratch` is given, the computation starts from the stored vectors and keeps their
        orientation. `align_to` takes `Vectors` or a `.npz` file of them.
        """
        from coocdb.analysis.embed import embed

        embedding = EmbedOptions.of(options, dimensions=dimensions)
        request = ScopeOptions.of(options)
        self._check_usable(
            write=request.selection.where is None and embedding.bootstrap_seed is None
        )
        reading, writing = partial(self._reading, options), partial(self._writing, options)
        shaping = {"values", "smoothing", "shift", "exponent", "align_to"}
        is_refresh = not request.given and shaping.isdisjoint(EmbedOptions.given(options))
        return embed(reading, writing, embedding, request, is_refresh)

    @takes()
    def vectors(self, **options: Unpack[AccessKeywords]) -> "Vectors":
        """Return the vectors that `embed` stored, without any words that have been removed."""
        from coocdb.indexing.stored_vectors import load_vectors

        with self._reading(options) as session:
            return load_vectors(session).copy()

    @takes(*SCOPE_OPTIONS, refuses=_ORDER | _CONTEXTS | _CLOSE_GAPS)
    def similar(
        self,
        word: Words,
        *more: Word,
        minus: Annotated[
            Words, Option("Subtract this word's vector. Repeatable.", metavar="WORD")
        ] = (),
        metric: Annotated[Metric, Option("How vectors are compared.")] = "cosine",
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """List the words whose vectors are nearest to those of the given words, by a `metric`.

        The given words' vectors are added up, and those of `minus` are subtracted. `limit` is 20 by
        default. Selection options choose the words that may be returned. With `where`, `index` or a
        counting option, the vectors are computed for this call.
        """
        from coocdb.analysis.word_vectors import similar

        words = checked_words(word) + checked_words(more)
        with self._scope(options) as scope:
            return similar(scope, words, checked_words(minus), metric, limit)

    @takes(*SCOPE_OPTIONS, refuses=_ORDER | _CONTEXTS | _CLOSE_GAPS)
    def related(
        self,
        *,
        id: Annotated[
            Word | None, Option("Find documents like this stored one.", metavar="ID")
        ] = None,
        text: Annotated[
            str | None, Option("Find documents like this text.", metavar="TEXT")
        ] = None,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """List the documents that are most like the stored document `id`, or like a `text`.

        `limit` is 20 by default.
        """
        from coocdb.analysis.related import related

        if (id is None) == (text is None):
            raise OptionError("related needs one thing to compare with: give --id or --text")
        with self._scope(options) as scope:
            return related(scope, None if id is None else str(id), text, limit)

    @takes(*SCOPE_OPTIONS, refuses=_ORDER | _CONTEXTS | _CLOSE_GAPS)
    def cluster(
        self,
        clusters: Annotated[
            int, Option("How many clusters to make.", low=1, high=1000, metavar="K")
        ] = 8,
        *,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """Group the documents into this many `clusters` by what they are about.

        Each of at most `limit` rows has a document's id, its cluster, and the words that describe
        that cluster. Cluster 1 is the largest.
        """
        from coocdb.analysis.clusters import cluster

        with self._scope(options) as scope:
            return cluster(scope, clusters).slice(0, limit)

    @takes(*SCOPE_OPTIONS, refuses=_ORDER | _CONTEXTS)
    def topics(
        self,
        topics: Annotated[
            int | None,
            Option("How many topics to find. Default: up to 15.", low=1, high=500, metavar="K"),
        ] = None,
        *,
        topic_words: Annotated[int, Option("Words to list for each topic.", low=2, high=100)] = 10,
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """Find this many `topics`, which are groups of words that occur together.

        Each of at most `limit` rows has a topic's first `topic_words` words and their coherence.
        """
        from coocdb.analysis.topics import topics as find

        with self._scope(options, picks_words=True) as scope:
            return find(scope, topics, topic_words).slice(0, limit)

    @takes(
        *SCOPE_OPTIONS,
        refuses=_ORDER | _TOPIC_WORDS | _WINDOW_SHAPE,
    )
    def coherence(
        self,
        topics: Iterable[Words] | FilePath,
        *,
        measure: Annotated[
            CoherenceMeasure,
            Option("Its windows have 10 tokens for npmi and 110 for c_v; umass takes documents."),
        ] = "npmi",
        limit: Limit = None,
        **options: Unpack[ScopeKeywords],
    ) -> "pa.Table":
        """Score the first `limit` topics of any model by a `measure` of coherence.

        `topics` holds lists of words, each with its best word first, or names a file with one list
        on each line.
        """
        from coocdb.analysis.coherence import coherence
        from coocdb.options.topic_lists import checked_topics

        lists = checked_topics(topics)
        with self._scope(options) as scope:
            return coherence(scope, lists[:limit], measure)

    @takes(*SCOPE_OPTIONS, refuses=_ORDER)
    def network(
        self,
        *,
        by: By = None,
        min_pair_count: MinPairCount = 0,
        limit: Annotated[int, Option("How many pairs to keep.", low=1, high=500)] = 100,
        **options: Unpack[ScopeKeywords],
    ) -> "Network":
        """Return the graph that `plot` draws, as tables of nodes and edges, without matplotlib.

        The edges are the `limit` strongest pairs `by` a measure. A pair must occur `min_pair_count`
        times.
        """
        from coocdb.analysis.network import network

        with self._scope(options, picks_words=True) as scope:
            return network(scope, by, min_pair_count, limit)

    @takes(PlotOptions, *SCOPE_OPTIONS)
    def plot(
        self,
        kind: PlotKind,
        path: FilePath | None = None,
        **options: Unpack[PlotKeywords],
    ) -> "Figure":
        """Draw a plot of the kind words, network, heatmap, zipf or trend, and return its figure.

        If `path` is given, the plot is also saved there. A network can be saved as `.graphml` too.

        `words` chooses the words, and a single word brings its neighbours with it. Otherwise
        `limit` says how many words are picked. A trend of several words shows how often the first
        occurs with each of the others, unless `separately` is given.
        """
        from coocdb.analysis.plots import plot
        from coocdb.plots.figure import check_plot_path, save

        target = None if path is None else check_plot_path(path, kind)
        drawing = PlotOptions.of(options)
        with self._scope(options, picks_words=True) as scope:
            figure = plot(scope, kind, drawing)
        if target:
            save(figure, target)
        return figure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.path:
            raise StoreError("a store in memory cannot be pickled: copy it to a file with compact")
        options = self._settings | self._given_access
        return partial(Store, **options), (self.path, self.read_only)

    def __repr__(self) -> str:
        return f"<coocdb.Store {self.path or 'in memory'}: {'; '.join(self._facts())}>"

    def _repr_html_(self) -> str:
        facts = "".join(f"<li>{html.escape(fact)}</li>" for fact in self._facts())
        return f"<b>coocdb.Store</b> {html.escape(str(self.path or 'in memory'))}<ul>{facts}</ul>"

    def _facts(self) -> list[str]:
        if self._is_closed:
            return ["closed"]
        try:
            with self._reading({"wait": 0}) as session:
                catalog = session.catalog
        except NoStoreError:
            return ["not created yet"]
        except BusyError:
            return ["held by another process"]
        summaries = {each.name: each.options.summary(in_python=True) for each in catalog.indexes}
        indexes = [f"index {name}: {summary}" for name, summary in summaries.items()]
        return [f"{catalog.documents:,} documents, {catalog.tokens:,} tokens", *indexes]

    def _add(self, read: "Callable[[SourceOptions], Input]", options: AddKeywords) -> Report:
        from coocdb.writes.add.call import add

        self._check_usable(write=True)
        reading, adding = SourceOptions.of(options), AddOptions.of(options)
        settings, source = self._settings | _settings_in(options), read(reading)
        defaults = {"context": "document"} if reading.gives_sets else {}
        new_store = _new_store(defaults | settings)
        access = self._given_access | AccessOptions.given(options)
        if reading.commit_every is not None:  # a feed that gave up would lose what it has read
            access.setdefault("wait", NO_LIMIT)

        @contextmanager
        def writing() -> "Iterator[Session]":
            with self._writing(access, new_store, is_dry_run=adding.dry_run) as session:
                self._refuse_other_options(settings)
                yield session

        if adding.scheduler is None:
            return add(self._database, writing, source, adding, reading)
        from coocdb.writes.cluster.client import connect
        from coocdb.writes.cluster.executor import cluster_executor

        with connect(adding.scheduler, self._access_for(options).wait) as cluster:
            executor = partial(cluster_executor, cluster)
            return add(self._database, writing, source, adding, reading, executor)

    def _streamed(
        self, rows: "AbstractContextManager[pa.RecordBatchReader]"
    ) -> "AbstractContextManager[pa.RecordBatchReader]":
        """Return a stream during which other calls can be made, even on a transaction's cursor."""
        from coocdb.storage.user_sql.statements import spooled

        return spooled(rows) if self._database.is_in_transaction else rows

    @contextmanager
    def _query(
        self,
        query: str,
        parameters: "Parameters",
        tables: Mapping[str, Any] | None,
        limit: int | None,
        options: AccessKeywords,
    ) -> "Iterator[pa.RecordBatchReader]":
        from coocdb.storage.user_sql.statements import query_reader, users_tables

        parameters = checked_parameters(parameters)
        with (
            self._reading(options) as session,
            users_tables(session, {} if tables is None else _arrow_tables(tables)),
            query_reader(session, query, parameters, limit) as reader,
        ):
            yield reader

    @contextmanager
    def _scope(self, options: Mapping[str, Any], picks_words: bool = False) -> "Iterator[Scope]":
        from coocdb.queries.plan.scope import open_scope

        request = ScopeOptions.of(options)
        request.check_selection(picks_words)
        with self._reading(options) as session:
            yield open_scope(session, request)

    @contextmanager
    def _matrix_stream(self, options: MatrixKeywords, must_fit: bool) -> "Iterator[MatrixStream]":
        from coocdb.queries.matrix import matrix_stream

        cells, request = MatrixOptions.of(options), ScopeOptions.of(options)
        request.check_selection()
        with (
            self._reading(options) as session,
            matrix_stream(session, cells, request, must_fit) as stream,
        ):
            yield stream

    def _reading(
        self, options: Mapping[str, Any] | None = None, needs_sound_parts: bool = True
    ) -> "AbstractContextManager[Session]":
        self._check_usable(write=False)
        new_store = None if self.path else _new_store(self._settings)
        return self._opener.call(self._access_for(options), False, new_store, needs_sound_parts)

    def _writing(
        self,
        options: Mapping[str, Any] | None = None,
        new_store: "NewStore | None" = None,
        needs_sound_parts: bool = True,
        is_dry_run: bool = False,
    ) -> "AbstractContextManager[Session]":
        self._check_usable(write=True)
        new_store = new_store or (None if self.path else _new_store(self._settings))
        access = self._access_for(options)
        return self._opener.call(access, True, new_store, needs_sound_parts, is_dry_run)

    def _access_for(self, options: Mapping[str, Any] | None) -> AccessOptions:
        return dataclasses.replace(self._access, **AccessOptions.given(options or {}))

    def _new_store_like(self, other: "Store") -> "NewStore":
        """Return another store's settings, overridden by any that this one was opened with."""
        from coocdb.storage.tables.catalog import NewStore

        with other._reading() as session:
            indexes = {index.name: index.options for index in session.catalog.indexes}
            tokens = dataclasses.replace(
                session.catalog.token_options, **TokenOptions.given(self._settings)
            )
        if CountingOptions.given(self._settings):
            indexes = {"main": CountingOptions().overridden(self._settings)}
        return NewStore(tokens, indexes)

    def _refuse_other_options(self, settings: Mapping[str, Any]) -> None:
        if settings:
            from coocdb.writes.maintenance.indexes import refuse_other_options

            with self._reading(needs_sound_parts=False) as session:
                refuse_other_options(session, settings)

    def _check_usable(self, write: bool) -> None:
        if self._is_closed:
            raise StoreError("this store has been closed: open it again")
        if write and self.read_only:
            raise StoreError(f"{self.path} was opened with read_only=True, so it cannot be changed")
        if self.path:
            check_name(self.path, write)


@takes(TokenOptions, CountingOptions)
def open(
    path: FilePath | None = None, read_only: bool = False, **options: Unpack[StoreKeywords]
) -> Store:
    """Open the store at `path`, or one in memory. A new file is created by the first `add`.

    Token and counting options define a new store, and must agree with an existing one.
    `wait`, `memory` and `progress` set the defaults of every call.
    """
    return Store(path, read_only, **options)


def _new_store(settings: Mapping[str, Any]) -> "NewStore":
    from coocdb.storage.tables.catalog import NewStore

    return NewStore(TokenOptions.of(settings), {"main": CountingOptions().overridden(settings)})


def _settings_in(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Check the token and counting options among the keywords, and return those that are given."""
    checked = TokenOptions.checked(keywords) | vars(CountingOptions().overridden(keywords))
    return {name: value for name, value in checked.items() if keywords.get(name) is not None}


def _arrow_tables(tables: Mapping[str, Any]) -> "dict[str, pa.Table]":
    from coocdb.sources.values import as_arrow

    if not isinstance(tables, Mapping):
        raise OptionError("tables must be a dict of names and tables, such as {'mine': frame}")
    converted = {}
    for name, given in tables.items():
        if (table := as_arrow(given, f"tables[{name!r}]")) is None:
            raise OptionError(f"tables[{name!r}] must be an Arrow, pandas or Polars table")
        converted[checked_text(name, "a name in tables")] = table
    return converted
