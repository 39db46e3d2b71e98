"""Reads from a store what each kind of plot shows, and has `plots/` draw it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa

from coocdb.analysis.network import network
from coocdb.analysis.plotted_words import PlottedWords
from coocdb.analysis.word_vectors import vectors_for
from coocdb.errors import OptionError, UnknownWordError, listed, notify
from coocdb.options.analysis import PLOT_KINDS, PlotOptions
from coocdb.options.arguments import checked_choice
from coocdb.options.base import flag
from coocdb.options.query import ALL, MatrixOptions, Resampling
from coocdb.plots.charts import plot_heatmap, plot_zipf
from coocdb.plots.figure import Plot, add_title, as_labels, measure_name, pair_meaning
from coocdb.plots.network import plot_network
from coocdb.plots.trend import group_label, plot_trend
from coocdb.plots.words import check_size, plot_vectors
from coocdb.queries.matrix import scope_matrix
from coocdb.queries.plan.counts import counts_of
from coocdb.queries.plan.scope import Scope
from coocdb.queries.trend import trend, word_trend
from coocdb.results.matrix import Matrix
from coocdb.runtime.arrays import pc
from coocdb.storage.user_sql.slices import Expression

_KINDS_THAT_TAKE = {
    "by": ("network", "heatmap", "trend"),
    "group_by": ("trend",),
    "x_label": ("trend",),
    "separately": ("trend",),
    "resamples": ("trend",),
    "resample_by": ("trend",),
    "min_pair_count": ("network", "heatmap"),
    "contexts": ("network", "heatmap", "zipf", "trend"),
    "order": ("heatmap",),
    "close_gaps": ("network", "heatmap", "zipf", "trend"),
    "limit": ("words", "network", "heatmap", "trend"),
}


def plot(scope: Scope, kind: str, options: PlotOptions) -> Plot:
    """Draw one kind of plot, and refuse the options that it has no use for."""
    checked_choice(kind, PLOT_KINDS, "the kind of plot")
    for name, kinds in _KINDS_THAT_TAKE.items():
        if kind not in kinds and (scope.request.gives(name) or getattr(options, name, None)):
            raise OptionError(f"{flag(name)} has no meaning for plot {kind}")
    plotted, selection = PlottedWords(scope), scope.selection
    is_chosen = selection.max_words or (selection.words and not plotted.centre)
    if options.limit and is_chosen and kind != "network":
        raise OptionError("--limit has no effect here: the words are already chosen")
    draw = {
        "words": _words,
        "network": _network,
        "heatmap": _heatmap,
        "zipf": _zipf,
        "trend": _trend,
    }
    figure = draw[kind](plotted, options)
    if options.title:
        add_title(figure, options.title)
    return figure


def _words(plotted: PlottedWords, options: PlotOptions) -> Plot:
    """Draw a map of the selected words' vectors, or of one word and its nearest neighbours."""
    limit, centre, typed = options.limit, plotted.centre, plotted.scope.selection.words
    words = plotted.words(limit or 60) if centre is None else [centre]
    vectors = vectors_for(plotted.scope)
    if centre is not None:
        if centre not in vectors:
            raise UnknownWordError(centre, reason="it is too rare or too new to have a vector")
        nearest = vectors.similar(centre, among=plotted.candidates(), limit=(limit or 30) - 1)
        words += nearest["word"].to_pylist()
    if typed and (lacking := [w for w in words if w not in vectors]):
        notify(f"{listed(lacking)} left out, as too rare or too new to have a vector")
    rows = list(dict.fromkeys(vectors.row_of(word) for word in words if word in vectors))
    return plot_vectors([vectors.words[row] for row in rows], vectors.array[rows], centre)


def _network(plotted: PlottedWords, options: PlotOptions) -> Plot:
    graph = network(plotted.scope, options.by, options.min_pair_count, options.limit or 100)
    return plot_network(graph, plotted.scope.counting, plotted.centre)


def _heatmap(plotted: PlottedWords, options: PlotOptions) -> Plot:
    selection, measure = plotted.scope.selection, options.by or "npmi"
    words = plotted.words(options.limit or 28)
    check_size(len(words))
    contexts = None if plotted.centre else selection.contexts
    scope = plotted.selecting(words, contexts)
    scope = scope.with_options(scope.request.replacing(order=selection.order))
    cells = MatrixOptions.of(values=measure, min_pair_count=options.min_pair_count)
    with scope_matrix(scope, cells) as stream:
        check_size(len(stream.contexts))
        matrix = Matrix.from_stream(stream)
    is_ordered = (selection.words and not plotted.centre) or plotted.scope.request.gives("order")
    return plot_heatmap(matrix.csr, matrix.words, matrix.contexts, measure, regroup=not is_ordered)


def _zipf(plotted: PlottedWords, options: PlotOptions) -> Plot:
    plotted.scope.request.check_selection()
    with counts_of(plotted.scope) as counts:
        spectra = {
            "words": counts.scope.session.table("info.word_spectrum", **counts.placeholders),
            "pairs": counts.scope.session.table("info.pair_spectrum", **counts.placeholders),
        }
    # Refuse an empty plot. This kind has no upper limit on its words.
    check_size(min(len(spectra["words"]), 1))
    return plot_zipf(spectra)


def _trend(plotted: PlottedWords, options: PlotOptions) -> Plot:
    """Draw a line for each word's own rate, or for the first word's pair with each context."""
    selection, group_by = plotted.scope.selection, options.group_by
    if not selection.words or group_by is None:
        raise OptionError(
            "plot trend needs --words, a word perhaps followed by its contexts, "
            'and --group-by, such as "year // 10 * 10"'
        )
    scope, column = plotted.selecting(None), options.by or "per_million"
    resampling = Resampling.of(options.resamples, options.resample_by)
    if resampling and column == "count":
        raise OptionError("--resamples gives intervals of rates and measures: drop --by count")
    # One word by itself is drawn with its own rate, unless an option asks for its pairs.
    asks_for_pairs = options.limit or options.by not in (None, "count") or selection.contexts
    if options.separately or (plotted.centre and not asks_for_pairs):
        if asks_for_pairs:
            raise OptionError("--separately draws no pairs: drop --by, --limit and --contexts")
        plotted.scope.request.check_own_frequencies()
        points = _series(
            scope, selection.words, lambda s, each: word_trend(s, each, group_by, resampling)
        )
        heading = ""
        y_label = "occurrences" if column == "count" else "occurrences per million tokens"
    else:
        if plotted.centre:
            word, *contexts = map(plotted.typed, plotted.words((options.limit or 4) + 1))
        else:
            word, *contexts = selection.words
            contexts += () if selection.contexts == ALL else selection.contexts or ()
        points = _series(
            scope, contexts, lambda s, each: trend(s, word, each, group_by, resampling, column)
        )
        heading = f"“{as_labels([scope.about(word).terms[word].text])[0]}” with"
        y_label = f"{measure_name(column)},\n{pair_meaning(scope.counting)}"
    if resampling:
        y_label += ",\nwith 95% intervals"
    names = points[1]  # the column `word` or `context`, which names the line of each point
    trends = {name: points.filter(pc.equal(names, name)) for name in names.unique().to_pylist()}
    known = {name: rows.filter(pc.is_valid(rows["group"])) for name, rows in trends.items()}
    if not any(map(len, known.values())):
        raise OptionError(
            f"there is nothing to plot: {selection.words[0]!r} has no contexts, or no groups"
        )
    if any(len(known[name]) < len(rows) for name, rows in trends.items()):
        notify(f"documents for which {group_by!r} is NULL are left out")
    fields = Expression(scope.session, group_by, "--group-by").names
    is_condition = pa.types.is_boolean(points["group"].type)
    return plot_trend(
        known,
        column,
        heading=heading,
        x_label=options.x_label or group_label(group_by, fields, is_condition),
        y_label=y_label,
    )


def _series(
    scope: Scope, typed: Sequence[str], count: Callable[[Scope, list[str]], pa.Table]
) -> pa.Table:
    """Return the points of each distinct word.

    Patterns are counted one at a time, since their matches may overlap.
    """
    scope = scope.about(*typed)
    words = list({scope.terms[each]: each for each in typed}.values())
    if not scope.patterns or not words:
        return count(scope, words)
    return pa.concat_tables(count(replace(scope, terms={}), [word]) for word in words)
