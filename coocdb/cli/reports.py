"""Printing what a command changed or checked, for people or for programs."""

import json
from typing import Any

from coocdb.cli.terminal import say, show
from coocdb.errors import listed
from coocdb.options.ingest import ReportOptions
from coocdb.reports import Report


class Printer:
    """Takes --format out of a command's options, and prints its report by it."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._format = ReportOptions.of(format=options.pop("format", None)).format

    def print(self, values: dict[str, Any], text: str) -> None:
        if text := json.dumps(values) if self._format == "json" else text:
            show(text)

    def report(self, report: Report, text: str | None = None, **more: Any) -> None:
        self.print(vars(report) | more, str(report) if text is None else text)
        if report.without_text:
            say(f"rows with no text, added as empty documents: {report.without_text:,}")
        if names := report.passed_over:
            say(f"passed over ({len(names):,}): {listed(names, 50)}{_metadata_hint(names)}")
        if keys := report.unmatched:
            say(f"rows that match no document ({len(keys):,}): {listed(keys, 50)}")
        if report.bad_rows:
            say("\n  ".join([f"bad rows left out ({len(report.bad_rows):,}):", *report.bad_rows]))


def _metadata_hint(passed_over: list[str]) -> str:
    from coocdb.sources.files.discovery import is_metadata

    hint = ". For fields from a metadata table, run `coocdb update STORE --from FILE --key COLUMN`"
    return hint if any(map(is_metadata, passed_over)) else ""
