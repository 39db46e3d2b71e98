"""The commands for word vectors."""

from typing import Annotated, Any

import typer

from coocdb.cli.commands import command
from coocdb.cli.output import OUTPUT, Output
from coocdb.cli.terminal import harmless, say
from coocdb.errors import OptionError
from coocdb.options.embedding import EmbedOptions, SimilarOptions
from coocdb.options.selection import SCOPE_OPTIONS
from coocdb.store import Store


@command(EmbedOptions, *SCOPE_OPTIONS, example="embed news.duckdb --out news.vec", writes=True)
def embed(store: Store, **options: Any) -> None:
    """Compute word vectors and store them, or refresh the stored ones."""
    if "where" in options and "out" not in options:
        raise OptionError("the vectors of a --where slice are not stored: give --out FILE")
    vectors = store.embed(**options)
    size = f"{len(vectors):,} vectors of {vectors.dimensions} dimensions"
    if "where" not in options:
        say(f"stored {size}")
    if "out" in options:
        say(f"wrote {size} to {harmless(str(options['out']))}")


@command(SimilarOptions, *OUTPUT, *SCOPE_OPTIONS, example="similar news.duckdb wheat --limit 5")
def similar(
    store: Store,
    chosen: Annotated[
        list[str], typer.Argument(help="One word, or several to add up.", metavar="WORD...")
    ],
    **options: Any,
) -> None:
    """The nearest words by their vectors: 20 unless told."""
    output = Output(options, table_rows=None)
    output.print(store.similar(chosen, limit=output.limit, **options))
