"""The look that all plots share, and saving them. Nothing here touches pyplot."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from coocdb.display.values import elided
from coocdb.exports.files import atomic_files, check_output
from coocdb.exports.graphml import write_network
from coocdb.matrices.networks import Network
from coocdb.options.base import FilePath
from coocdb.options.index import CountingOptions
from coocdb.plots.fonts import font_keywords, ignoring_missing_glyphs

INK, MUTED, FAINT = "#222222", "#8a8a8a", "#e6e6e6"
# All are dark enough for lines on white. Colour-blind readers can tell the first five apart.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#6a3d9a"),
    *("#8fa800", "#00bcd4", "#8c564b", "#d0112b", "#1b5e55", "#3030e0"),
)
_MEASURE_NAMES = {
    "per_million": "pairs per million tokens",
    "pmi": "PMI",
    "npmi": "NPMI",
    "t_score": "t-score",
    "log_likelihood": "log-likelihood (G²)",
    "chi_square": "χ²",
    "jaccard": "Jaccard",
    "logdice": "logDice",
    "mi": "MI",
    "mi3": "MI3",
}
_DOTS_PER_INCH = 200
_GRAPH = ".graphml"
# Each image format's metadata leaves out the date, so that the same plot gives the same bytes.
_IMAGE_METADATA: dict[str, dict[str, None]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}


class Plot(Figure):
    """A figure that saves in print quality, and that a notebook shows without pyplot."""

    network: Network | None = None  # the graph that it shows, if any

    def savefig(self, fname: Any, **options: Any) -> None:
        # Journals want TrueType fonts in a PDF. The salt makes an SVG the same on every run.
        settings = matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "coocdb"})
        with settings, ignoring_missing_glyphs():
            options.setdefault("dpi", _DOTS_PER_INCH)
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


def new_plot(width: float, height: float, *, fitted: bool = True) -> Plot:
    """Make a figure of this many inches. `fitted` leaves room for the text around its axes."""
    layout = ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1) if fitted else None
    figure = Plot((width, height), dpi=72, layout=layout)  # so that a pixel is a point
    FigureCanvasAgg(figure)
    return figure


def colour(number: int) -> str:
    """Return the colour of a series or group. Those beyond the palette are grey."""
    return COLOURS[number] if number < len(COLOURS) else MUTED


def tint(number: int) -> str:
    """Return a version of `colour(number)` that is pale enough to write on."""
    red, green, blue = (1 - 0.36 * (1 - part) for part in to_rgb(colour(number)))
    return to_hex((red, green, blue))


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def pair_meaning(counting: CountingOptions) -> str:
    """Say what makes two words a pair, as in "within 5 words", to follow a measure's name."""
    if counting.counts_units:
        return f"in the same {counting.context}"
    if counting.context == "dependency":
        links = {"right": "as head and dependent", "left": "as dependent and head"}
        return links.get(counting.direction, "in a grammatical relation")
    side = "" if counting.direction == "both" else f" to the {counting.direction}"
    return f"within {counting.window} word{'s' * (counting.window > 1)}{side}"


def measure_name(column: str) -> str:
    return _MEASURE_NAMES.get(column, column)


def add_title(figure: Figure, title: str) -> None:
    figure.suptitle(title, fontsize=12, color=INK, **font_keywords([title]))


def add_legend(
    figure: Figure, title: str, entries: Mapping[str, Artist], left: float, top: float, **style: Any
) -> None:
    """Add a legend under a map. `left` is a share of the width, and `top` is in points."""
    style = {"ncols": len(entries), "columnspacing": 1, "handletextpad": 0.5} | style
    # Matplotlib fills one column after another, so reorder the entries to read row by row.
    labels = [label for n in range(style["ncols"]) for label in list(entries)[n :: style["ncols"]]]
    figure.legend(
        [entries[label] for label in labels],
        labels,
        title=title,
        loc="upper left",
        bbox_to_anchor=(left, top / figure.bbox.height),
        alignment="left",
        frameon=False,
        borderaxespad=0,
        fontsize=8,
        title_fontsize=8.5,
        **style,
    )


def style_chart(axes: Axes, x_label: str, y_label: str) -> None:
    font = font_keywords([x_label, y_label])
    axes.set_xlabel(x_label, color=INK, **font)
    axes.set_ylabel(y_label, color=INK, **font)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(which="both", color=MUTED, labelcolor=INK, labelsize=9)
    axes.grid(axis="y", color=FAINT, linewidth=0.6)
    axes.set_axisbelow(True)


def as_labels(words: Iterable[str], longest: int = 28) -> list[str]:
    """Put each word on one line, and shorten those that are longer than `longest`."""
    lines = ("".join(c if c >= " " else " " for c in word) for word in words)
    return [elided(line, longest) for line in lines]


def check_plot_path(path: FilePath, kind: object) -> Path:
    extensions = [*_IMAGE_METADATA, *([_GRAPH] if str(kind) == "network" else [])]
    return check_output(path, extensions, "a plot")


def save(figure: Plot, target: Path) -> None:
    """Save a figure as an image or, if it shows a network, as GraphML."""
    extension = target.suffix.lower()
    if figure.network and extension == _GRAPH:
        write_network(figure.network, target)
        return
    with atomic_files(target) as (file,):
        figure.savefig(file, format=extension[1:], metadata=_IMAGE_METADATA[extension])
