"""The commands that read a store's counts."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coocdb.cli.commands import argument, command
from coocdb.cli.layouts import show_concordance, show_info
from coocdb.cli.output import TABLE_ROWS, RowPrinter
from coocdb.cli.tables import show_table
from coocdb.cli.terminal import say, show
from coocdb.display.values import harmless
from coocdb.options.arguments import checked_choice
from coocdb.options.query import (
    FAVOUR_RARE_PAIRS,
    LEAST_COUNTS,
    WORD_CHOOSERS,
    FormatOptions,
    LimitOptions,
)
from coocdb.store import Store

if TYPE_CHECKING:
    import pyarrow as pa

Word = Annotated[str, argument("WORD", "A word.")]

_ROWS_PER_GROUP = 10
# A terminal has room for some of the measures; the other formats have them all.
_SHOWN = ("group", "word", "context", "count", "documents", "tokens", "per_million", "low", "high")
_SHOWN_MEASURES = ("pmi", "log_likelihood", "logdice")


@command(Store.info, example="info news.duckdb --format json")
def info(
    store: Store,
    format: Annotated[str, typer.Option(help="How to print it.", metavar="table|json")] = "table",
    **options: Any,
) -> None:
    """Describe the corpus, the matrix and the store."""
    checked_choice(format, ("table", "json"), "--format")
    described = store.info(**options)
    if format == "json":
        show(json.dumps(described, indent=2))
    else:
        show_info(described)


@command(
    Store.sql,
    FormatOptions,
    example="""sql news.duckdb "SELECT * FROM counts WHERE word = 'energy'\"""",
)
def sql(
    store: Store,
    query: Annotated[str, argument("QUERY", "One query, which may only read.")],
    **options: Any,
) -> None:
    """Query documents, tokens, vocabulary, counts, associations and vectors."""
    output = RowPrinter(options)
    with store.sql_batches(query, limit=output.limit) as rows:
        output.print(rows)


@command(
    Store.matrix, LimitOptions, FormatOptions, example="matrix news.duckdb --words oil,gas,coal"
)
def matrix(store: Store, **options: Any) -> None:
    """Print a labelled matrix, of the top 20 words by default."""
    from coocdb.results.matrix import dense_rows

    lists_its_rows = options.keys() & {"max_words", "words", "words_file"}
    has_word_rows = options.get("rows", "words") == "words"
    output = RowPrinter(options, None if lists_its_rows and has_word_rows else TABLE_ROWS)
    if not options.keys() & {*WORD_CHOOSERS, "sql"}:
        if options.get("close_gaps") or options.get("values") == "tfidf":
            say(f"The matrix is of the top {TABLE_ROWS} words alone, which shapes these values.")
        options["max_words"] = TABLE_ROWS
    output.print(
        dense_rows(store.matrix(**options), output.limit), partial(show_table, is_grid=True)
    )


@command(Store.export, example="export news.duckdb ppmi.npz --values ppmi --min-count 5")
def export(
    store: Store,
    file: Annotated[str, argument("FILE", ".npz, .mtx, .parquet, .csv, .tsv, .graphml, .bin")],
    **options: Any,
) -> None:
    """Write a matrix, in the format of the file's extension."""
    store.export(file, **options)
    say(f"wrote {harmless(file)}")


@command(
    Store.collocates,
    FormatOptions,
    example='collocates news.duckdb energy --where "year >= 2000"',
)
def collocates(store: Store, word: Word, **options: Any) -> None:
    """A word's contexts, ranked by logdice by default. With --group-by, a table has 10 a group."""
    if "group_by" in options:
        output = _by_group(options)
    else:
        output = RowPrinter(options)
        options["limit"] = output.limit
    rows = _without_rare_pairs(output, options, partial(store.collocates, word))
    _print_scores(output, rows, options.get("by"))


@command(Store.sketch, FormatOptions, example="sketch treebank.duckdb house --lemmas")
def sketch(store: Store, word: Word, **options: Any) -> None:
    """A word's best partners in each grammatical relation. A table has 10 of each."""
    output = _by_group(options)
    output.print(store.sketch(word, **options))


@command(Store.pairs, FormatOptions, example="pairs news.duckdb --by log_likelihood")
def pairs(store: Store, **options: Any) -> None:
    """The top pairs, ranked by count by default."""
    output = RowPrinter(options)
    if output.format == "table":
        rows = _without_rare_pairs(output, options, partial(store.pairs, limit=output.limit))
        _print_scores(output, rows, options.get("by"))
        return
    with store.pairs_batches(limit=output.limit, **options) as rows:
        _print_scores(output, rows, options.get("by"))


@command(Store.score, FormatOptions, example="score news.duckdb pairs.csv --out scored.csv")
def score(
    store: Store,
    file: Annotated[str, argument("FILE", "A table with the columns word and context.")],
    **options: Any,
) -> None:
    """The count and the measures of each pair in a file."""
    output = RowPrinter(options)
    output.refuse_to_replace(Path(file))
    _print_scores(output, store.score(file, limit=output.limit, **options), options.get("by"))


@command(Store.words, FormatOptions, example="words news.duckdb --size 3")
def words(
    store: Store,
    word: Annotated[
        str | None, argument("[PATTERN]", "List its matches, or runs with one.")
    ] = None,
    **options: Any,
) -> None:
    """The commonest words or runs of words, with their rate and how evenly they are spread."""
    output = RowPrinter(options)
    output.print(store.words(word, limit=output.limit, **options))


@command(Store.keywords, FormatOptions, example='keywords news.duckdb --where "year >= 2010"')
def keywords(store: Store, **options: Any) -> None:
    """The words that tell a slice, or each group, from the other documents."""
    if "group_by" in options:
        _by_group(options).print(store.keywords(**options))
    else:
        _print_ranking(options, store.keywords)


@command(Store.phrases, FormatOptions, example="phrases news.duckdb --out phrases.txt")
def phrases(store: Store, **options: Any) -> None:
    """Likely expressions of two to four words, each seen 5 times or --min-count."""
    output = RowPrinter(options, is_list=True)
    output.print(store.phrases(limit=output.limit, **options))


@command(Store.kwic, FormatOptions, example="kwic news.duckdb energy --sort R1,R2 --show year")
def kwic(store: Store, word: Word, **options: Any) -> None:
    """The lines of text behind a count."""
    output = RowPrinter(options)
    if output.format != "table":
        with store.kwic_batches(word, limit=output.limit, **options) as rows:
            output.print(rows)
        return
    lines = store.kwic(word, offsets=True, totals=True, limit=output.limit, **options)
    output.print(lines, show_concordance)
    hits, documents = (int(lines.schema.metadata[key]) for key in (b"hits", b"documents"))
    term = lines.schema.metadata[b"term"].decode()
    about = "" if term.lower() == word.lower() else f" of the term {term!r}"
    say(f"{hits:,} hit{'s' * (hits != 1)}{about} in {documents:,} document{'s' * (documents != 1)}")


@command(
    Store.compare,
    FormatOptions,
    example='compare news.duckdb energy --where "year >= 2010" --against "year < 2010"',
)
def compare(
    store: Store,
    word: Annotated[str | None, argument("[WORD]", "A word.")] = None,
    **options: Any,
) -> None:
    """A word's contexts, or else whole pairs, that tell --where from the other documents."""
    _print_ranking(options, partial(store.compare, word))


@command(
    Store.trend,
    FormatOptions,
    example='trend news.duckdb energy solar --group-by "year // 10 * 10"',
)
def trend(
    store: Store,
    word: Word,
    context_word: Annotated[str | None, argument("[CONTEXT]", "Its context.")] = None,
    **options: Any,
) -> None:
    """A word's or a pair's count and rate per million tokens in each group."""
    output = RowPrinter(options)
    _print_scores(output, store.trend(word, context_word, **options), None)


def _by_group(options: dict[str, Any]) -> RowPrinter:
    """Return a printer that cuts no rows, and leave the limit in `options` for the store.

    The store applies it to each group.
    """
    limit = options.pop("limit", None)
    output = RowPrinter(options, table_rows=None)
    options["limit"] = _ROWS_PER_GROUP if limit is None and output.format == "table" else limit
    return output


def _print_ranking(options: dict[str, Any], ask: "Callable[..., pa.Table]") -> None:
    """Print a comparison. A table with no --limit shows the rows most typical of both sides."""
    output = RowPrinter(options)
    if not output.is_cut:
        output.print(ask(limit=output.limit, **options))
        return
    rows, half = ask(limit=output.limit, **options | {"both_ends": True}), TABLE_ROWS // 2
    if len(rows) <= TABLE_ROWS:
        output.print(rows)
        return
    output.print(rows.take([*range(half), *range(len(rows) - half, len(rows))]))
    say(f"These are the first {half} rows and the last {half}: see --limit and --format.")


def _without_rare_pairs(
    output: RowPrinter, options: dict[str, Any], ask: "Callable[..., pa.Table]"
) -> "pa.Table":
    """Run `ask`, and leave rare pairs out of a table whose measure favours them."""
    by, is_filtered = options.get("by"), options.keys() & {"min_pair_count", "min_documents"}
    if output.format == "table" and by in FAVOUR_RARE_PAIRS and not is_filtered:
        for least in LEAST_COUNTS:
            if len(rows := ask(min_pair_count=least, **options)):
                say(
                    f"Pairs with a count below {least} are hidden, since {by} favours rare ones. "
                    "--min-pair-count 0 shows all."
                )
                return rows
    return ask(**options)


def _print_scores(
    output: RowPrinter, rows: "pa.Table | pa.RecordBatchReader", by: str | None
) -> None:
    """Print scored pairs. A table has only the usual measures and the one that ranks them."""
    shown = [name for name in rows.schema.names if name in (*_SHOWN, *_SHOWN_MEASURES, by)]
    output.print(rows, lambda table: show_table(table.select(shown)))
