"""The options of word vectors, related documents, clusters, topics and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from coocdb.errors import OptionError
from coocdb.options.base import FilePath, Options, option
from coocdb.options.query import GroupOptions, MatrixOptions, Ranking, RankingOptions


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(Options):
    """Vectors"""

    dimensions: int | None = option(
        None, "Numbers in each vector. Default: 100, or fewer for a tiny vocabulary.", low=1
    )
    values: Literal["sqrt", "count", "binary", "ppmi"] = option(
        "sqrt", "What is factorised; sqrt is the counts' root, damped for common words."
    )
    smoothing: float = option(1, "For ppmi: the power of each context's sum.", low=0, high=1)
    shift: float = option(1, "For ppmi: subtract the log of this.", low=1e-9)
    exponent: float = option(0.25, "The vectors are U times S to this power.", low=-1, high=1)
    from_scratch: bool = option(False, "Ignore the stored vectors, and their orientation.")
    align_to: Any = option(
        None, "Turn the vectors to match those in this .npz file.", metavar="FILE"
    )
    out: FilePath | None = option(
        None, "Also write them here: .vec, .bin, .npz, .parquet or .tsv.", metavar="FILE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.matrix()  # refuses --smoothing and --shift without PPMI

    def matrix(self) -> MatrixOptions:
        values = "count" if self.values == "sqrt" else self.values
        return MatrixOptions(values=values, smoothing=self.smoothing, shift=self.shift)


@dataclass(frozen=True, kw_only=True)
class SimilarOptions(Options):
    """Neighbours"""

    minus: Sequence[str] = option((), "Subtract this word's vector. Repeatable.", metavar="WORD")
    metric: Literal["cosine", "dot", "euclidean"] = option("cosine", "How vectors are compared.")


PlotKind = Literal["words", "network", "heatmap", "zipf", "trend"]
PLOT_KINDS: tuple[str, ...] = get_args(PlotKind)


@dataclass(frozen=True, kw_only=True)
class RelatedOptions(Options):
    """Question"""

    id: str | None = option(None, "Find documents like this stored one.", metavar="ID", word=True)
    text: str | None = option(None, "Find documents like this text.", metavar="TEXT")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.id is None) == (self.text is None):
            raise OptionError("related needs one thing to compare with: give --id or --text")


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(Options):
    """Question"""

    clusters: int = option(8, "How many clusters to make.", low=1, high=1000, metavar="K")


@dataclass(frozen=True, kw_only=True)
class TopicOptions(Options):
    """Question"""

    topics: int | None = option(
        None, "How many topics to find. Default: up to 15.", low=1, high=500, metavar="K"
    )
    topic_words: int = option(10, "Words to list for each topic.", low=2, high=100)


@dataclass(frozen=True, kw_only=True)
class CoherenceOptions(Options):
    """Question"""

    measure: Literal["npmi", "c_v", "umass"] = option(
        "npmi", "Its windows have 10 tokens for npmi and 110 for c_v; umass takes documents."
    )


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(RankingOptions):
    """Network"""

    limit: int = option(100, "How many pairs to keep.", low=1, high=500)


@dataclass(frozen=True, kw_only=True)
class PlotOptions(GroupOptions, RankingOptions):
    """Plot"""

    by: Ranking | None = option(
        None, "For network, heatmap and trend: count or a measure.", metavar="MEASURE"
    )
    limit: int | None = option(None, "How many words to pick; for network, pairs.", low=1, high=500)
    title: str | None = option(None, "A title above the plot.", metavar="TEXT")
    x_label: str | None = option(None, "For trend: what to call the groups.", metavar="TEXT")
    separately: bool = option(False, "For trend: each word's own rate, not pairs with the first.")
