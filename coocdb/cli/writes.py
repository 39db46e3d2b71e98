"""The commands that change a store."""

import glob
import sys
from collections.abc import Iterable
from typing import Annotated, Any

from coocdb.cli.commands import argument, command
from coocdb.cli.layouts import size_text
from coocdb.cli.output import ReportPrinter, RowPrinter
from coocdb.cli.terminal import say
from coocdb.display.values import harmless
from coocdb.errors import StoreError, listed
from coocdb.options.arguments import resolved
from coocdb.options.ingest import ReportOptions
from coocdb.options.query import FormatOptions
from coocdb.reports import Report
from coocdb.runtime.real_paths import with_home
from coocdb.store import Store

IndexName = Annotated[str, argument("NAME", "The index's name, which is its SQL schema too.")]


@command(
    Store.add_files, ReportOptions, example="add news.duckdb articles/ monday.jsonl", writes=True
)
def add(
    store: Store,
    sources: Annotated[
        list[str], argument("SOURCE...", "Files, folders, or - for standard input.")
    ],
    **options: Any,
) -> None:
    """Add documents and count them. The first add creates the store."""
    printer = ReportPrinter(options)
    try:
        report = store.add_files(_expanded(sources), **options)
    except (KeyboardInterrupt, SystemExit) as stop:
        if hasattr(stop, "report"):  # a stopped feed has committed what it had read
            printer.report(stop.report)
        raise
    printer.report(report)
    if report.ids:
        say(f"would remove ({len(report.ids):,}): {listed(report.ids, 50)}")
    if options.get("dry_run"):
        say("this was a dry run: nothing was changed")


@command(
    Store.update, ReportOptions, example="update news.duckdb n001 --set checked=true", writes=True
)
def update(
    store: Store,
    ids: Annotated[list[str] | None, argument("[ID]...", "The documents' ids.")] = None,
    **options: Any,
) -> None:
    """Change documents' fields, without counting again."""
    printer = ReportPrinter(options)
    report = store.update(ids or None, **options)
    unchanged = f", unchanged {report.skipped:,}" if report.skipped else ""
    printer.report(report, f"updated {report.updated:,}{unchanged}")


@command(
    Store.remove, ReportOptions, example='remove news.duckdb --where "year < 2000"', writes=True
)
def remove(
    store: Store,
    ids: Annotated[list[str] | None, argument("[ID]...", "The documents' ids.")] = None,
    **options: Any,
) -> None:
    """Take documents and their counts out."""
    printer = ReportPrinter(options)
    report = store.remove(ids or None, **options)
    if not options.get("dry_run"):
        printer.report(report, f"removed {report.removed:,}")
        return
    printer.report(report, "\n".join(map(harmless, report.ids)))
    say(f"would remove {report.removed:,}; nothing was changed")


@command(
    Store.merge, ReportOptions, example="merge all.duckdb 2023.duckdb 2024.duckdb", writes=True
)
def merge(
    store: Store,
    others: Annotated[list[str], argument("OTHER...", "The stores to take documents from.")],
    **options: Any,
) -> None:
    """Add other stores' documents, reusing their counts."""
    printer = ReportPrinter(options)
    printer.report(store.merge(_expanded(others), **options))


@command(
    Store.compact, ReportOptions, example="compact news.duckdb --to backup.duckdb", writes=True
)
def compact(store: Store, to: str | None = None, overwrite: bool = False, **options: Any) -> None:
    """Rewrite the file at its smallest, with no trace of removed documents."""
    printer = ReportPrinter(options)
    store.compact(to, overwrite=overwrite)
    if written := to or store.path:
        size = resolved(written).stat().st_size
        text = f"{harmless(str(written))}: {size_text(size)}"
        printer.report(Report(), text, path=str(written), bytes=size)


@command(Store.check, ReportOptions, example="check news.duckdb", writes=True)
def check(store: Store, repair: bool = False, **options: Any) -> None:
    """Count again from the stored tokens, and compare."""
    printer = ReportPrinter(options)
    report = store.check(repair)
    problems = "; ".join(report.problems)
    text = f"repaired: {problems}" if report.repaired else "ok: the counts match the documents"
    printer.print(vars(report) | {"ok": report.ok}, text if report.ok else "")
    if not report.ok:
        raise StoreError(f"{problems}. Fix the store with --repair")


@command(
    Store.add_index, ReportOptions, example="index add news.duckdb narrow --window 2", writes=True
)
def index_add(store: Store, name: IndexName, **options: Any) -> None:
    """Count the stored documents in one more way, kept up to date by every change."""
    printer = ReportPrinter(options)
    store.add_index(name, **options)
    printer.report(Report(), f"added the index {name}", index=name)


@command(Store.indexes, FormatOptions, example="index list news.duckdb")
def index_list(store: Store, **options: Any) -> None:
    """List the indexes and their options."""
    RowPrinter(options).print(store.indexes())


@command(Store.drop_index, ReportOptions, example="index drop news.duckdb narrow", writes=True)
def index_drop(store: Store, name: IndexName, **options: Any) -> None:
    """Drop an index."""
    printer = ReportPrinter(options)
    store.drop_index(name)
    printer.report(Report(), f"dropped the index {name}", index=name)


def _expanded(paths: Iterable[str]) -> list[str]:
    """Expand wildcards in paths on Windows, whose shell leaves that to the program.

    Typer can do this, but it would also expand the stars in SQL and in ids.
    """
    return [match for path in paths for match in _matches(path) or [path]]


def _matches(path: str) -> list[str]:
    if sys.platform != "win32" or not {"*", "?"} & set(path):
        return []
    pattern = with_home(path).replace("[", "[[]")  # on Windows, a bracket is no wildcard
    return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
