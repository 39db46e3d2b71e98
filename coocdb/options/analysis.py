"""The options of word vectors and plots."""

from typing import Annotated, Any, Literal, get_args

from coocdb.options.base import FilePath, Option, Options
from coocdb.options.query import (
    BootstrapSeed,
    GroupBy,
    MatrixOptions,
    MinPairCount,
    PpmiShift,
    Ranking,
    ResampleBy,
    Resamples,
    Smoothing,
)


class EmbedOptions(Options, heading="Vectors"):
    """How `embed` turns the counts into word vectors."""

    dimensions: Annotated[
        int | None,
        Option("Numbers in each vector. Default: 100, or fewer for a tiny vocabulary.", low=1),
    ] = None
    values: Annotated[
        Literal["sqrt", "count", "binary", "ppmi"],
        Option("What is factorised; sqrt is the counts' root, damped for common words."),
    ] = "sqrt"
    smoothing: Smoothing = 1
    shift: PpmiShift = 1
    exponent: Annotated[
        float, Option("The vectors are U times S to this power.", low=-1, high=1)
    ] = 0.25
    from_scratch: Annotated[bool, Option("Ignore the stored vectors, and their orientation.")] = (
        False
    )
    align_to: Annotated[
        Any, Option("Turn the vectors to match those in this .npz file.", metavar="FILE")
    ] = None
    out: Annotated[
        FilePath | None,
        Option("Also write them here: .vec, .bin, .npz, .parquet or .tsv.", metavar="FILE"),
    ] = None
    bootstrap_seed: BootstrapSeed = None
    resample_by: ResampleBy = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.matrix()  # refuses options that have no effect, such as --shift without PPMI

    def matrix(self) -> MatrixOptions:
        """Return the options of the matrix that is factorised."""
        values = "count" if self.values == "sqrt" else self.values
        return MatrixOptions.of(vars(self), values=values)


CoherenceMeasure = Literal["npmi", "c_v", "umass"]
Metric = Literal["cosine", "dot", "euclidean"]
PlotKind = Literal["words", "network", "heatmap", "zipf", "trend"]
PLOT_KINDS: tuple[str, ...] = get_args(PlotKind)


class PlotOptions(Options, heading="Plot"):
    """What a plot shows. Not every kind of plot has a use for each option."""

    by: Annotated[
        Ranking | None,
        Option("For network, heatmap and trend: count or a measure.", metavar="MEASURE"),
    ] = None
    group_by: GroupBy = None
    min_pair_count: MinPairCount = 0
    limit: Annotated[
        int | None, Option("How many words to pick; for network, pairs.", low=1, high=500)
    ] = None
    title: Annotated[str | None, Option("A title above the plot.", metavar="TEXT")] = None
    x_label: Annotated[
        str | None, Option("For trend: what to call the groups.", metavar="TEXT")
    ] = None
    separately: Annotated[
        bool, Option("For trend: each word's own rate, not pairs with the first.")
    ] = False
    resamples: Resamples = None
    resample_by: ResampleBy = None
