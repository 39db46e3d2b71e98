"""How word vectors are made, and how they are searched."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from coocdb.options.base import FilePath, Options, option
from coocdb.options.results import MatrixOptions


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
        None, "Turn the vectors to match those in this .npz file.", metavar="FILE", cli=Path
    )
    out: FilePath | None = option(
        None, "Also write them here: .vec, .bin, .npz, .parquet or .tsv.", metavar="FILE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        MatrixOptions(**self.matrix_keywords)  # refuses --smoothing and --shift without PPMI

    @property
    def matrix_keywords(self) -> dict[str, Any]:
        values = "count" if self.values == "sqrt" else self.values
        return {"values": values, "smoothing": self.smoothing, "shift": self.shift}


@dataclass(frozen=True, kw_only=True)
class SimilarOptions(Options):
    """Neighbours"""

    minus: Sequence[str] = option((), "Subtract this word's vector. Repeatable.", metavar="WORD")
    metric: Literal["cosine", "dot", "euclidean"] = option("cosine", "How vectors are compared.")
