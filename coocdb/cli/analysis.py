"""The commands for word vectors, related documents, clusters, topics and plots."""

from typing import TYPE_CHECKING, Annotated, Any, cast

from coocdb.cli.commands import argument, command
from coocdb.cli.output import ReportPrinter, RowPrinter
from coocdb.cli.tables import clipped, show_table
from coocdb.cli.terminal import say, show
from coocdb.display.values import harmless
from coocdb.errors import OptionError
from coocdb.options.analysis import PLOT_KINDS, PlotKind
from coocdb.options.ingest import ReportOptions
from coocdb.options.query import FormatOptions
from coocdb.reports import Report
from coocdb.store import Store

if TYPE_CHECKING:
    import pyarrow as pa

_OPENING_WIDTH = 80


@command(Store.embed, ReportOptions, example="embed news.duckdb --out news.vec", writes=True)
def embed(store: Store, **options: Any) -> None:
    """Compute word vectors and store them, or refresh the stored ones."""
    is_stored = options.keys().isdisjoint({"where", "bootstrap_seed"})
    if not is_stored and "out" not in options:
        part = "--where slice" if "where" in options else "bootstrap sample"
        raise OptionError(f"the vectors of a {part} are not stored: give --out FILE")
    printer = ReportPrinter(options)
    vectors = store.embed(**options)
    printer.report(Report(), "", words=len(vectors), dimensions=vectors.dimensions)
    size = f"{len(vectors):,} vectors of {vectors.dimensions} dimensions"
    if is_stored:
        say(f"stored {size}")
    if "out" in options:
        say(f"wrote {size} to {harmless(str(options['out']))}")


@command(Store.similar, FormatOptions, example="similar news.duckdb wheat --limit 5")
def similar(
    store: Store,
    chosen: Annotated[list[str], argument("WORD...", "One word, or several to add up.")],
    **options: Any,
) -> None:
    """The nearest words by their vectors: 20 by default."""
    output = RowPrinter(options, table_rows=None)
    output.print(store.similar(chosen, limit=output.limit, **options))


@command(Store.shift, FormatOptions, example='shift news.duckdb --where "year >= 2010"')
def shift(store: Store, **options: Any) -> None:
    """The words whose contexts differ most between --where and the other documents."""
    output = RowPrinter(options)
    output.print(store.shift(limit=output.limit, **options))


@command(Store.related, FormatOptions, example='related news.duckdb --text "clean power"')
def related(store: Store, **options: Any) -> None:
    """The documents nearest to a stored one or to a text, among those that match --where."""
    from coocdb.runtime.engine import template

    output = RowPrinter(options, table_rows=None)

    def show_with_openings(rows: "pa.Table") -> None:
        ids = rows["id"].to_pylist()
        found = store.sql(template("related.openings"), {"ids": ids}).to_pydict()
        openings = dict(zip(found["id"], found["opening"], strict=True))
        texts = [clipped(" ".join(openings.get(id, "").split()), _OPENING_WIDTH) for id in ids]
        show_table(rows.append_column("text", [texts]) if any(texts) else rows)

    output.print(store.related(limit=output.limit, **options), show_with_openings)


@command(Store.cluster, FormatOptions, example="cluster news.duckdb --clusters 6")
def cluster(store: Store, **options: Any) -> None:
    """Group documents by what they are about, and name each group by its telling words."""
    output = RowPrinter(options)
    rows = store.cluster(**options)

    def show_with_summary(first_rows: "pa.Table") -> None:
        # Each cluster's words are the same in all its rows, so take them from its first.
        numbered = rows.append_column("row", [range(len(rows))]).drop_null()
        groups = numbered.group_by("cluster").aggregate([("row", "min"), ("row", "count")])
        summary = groups.select(["cluster", "row_count"]).rename_columns(["cluster", "documents"])
        words = rows["words"].take(groups["row_min"])
        show_table(summary.append_column("words", words).sort_by("cluster"))
        show("")
        show_table(first_rows.drop_columns("words"))

    output.print(rows, show_with_summary)


@command(Store.topics, FormatOptions, example="topics news.duckdb --topics 6")
def topics(store: Store, **options: Any) -> None:
    """Groups of words that occur together, each with its NPMI coherence."""
    output = RowPrinter(options, table_rows=None)
    output.print(store.topics(**options))


@command(Store.coherence, FormatOptions, example="coherence news.duckdb topics.txt --measure c_v")
def coherence(
    store: Store,
    file: Annotated[str, argument("FILE", "The words of one topic on each line.")],
    **options: Any,
) -> None:
    """Score any model's topics by how often their words occur together."""
    output = RowPrinter(options, table_rows=None)
    output.print(store.coherence(file, limit=output.limit, **options))


@command(Store.plot, example="plot news.duckdb network pairs.png")
def plot(
    store: Store,
    kind: Annotated[str, argument("|".join(PLOT_KINDS), "What to draw.")],
    file: Annotated[str, argument("FILE", ".png, .svg or .pdf; for a network, also .graphml")],
    chosen: Annotated[
        list[str] | None,
        argument("[WORD]...", "As --words. One alone brings its neighbours."),
    ] = None,
    **options: Any,
) -> None:
    """Draw a map of words, a network or heatmap of pairs, Zipf's law, or a trend."""
    if chosen and "words" in options:
        raise OptionError("give the words after the file or with --words, not both")
    if chosen:
        options["words"] = chosen
    store.plot(cast(PlotKind, kind), file, **options)
    say(f"wrote {harmless(file)}")
