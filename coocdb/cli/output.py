"""Prints a command's rows or its report, in the format that the user asked for."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coocdb.cli.tables import show_table
from coocdb.cli.terminal import say, show, write_delimited
from coocdb.display.values import harmless
from coocdb.errors import OptionError, listed
from coocdb.options.ingest import ReportOptions
from coocdb.options.query import FormatOptions, LimitOptions
from coocdb.reports import Report
from coocdb.runtime.descriptors import is_same_file

if TYPE_CHECKING:
    import pyarrow as pa

TABLE_ROWS = 20
_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".parquet")


class RowPrinter:
    """Prints a command's rows as its --format, --out and --limit say."""

    def __init__(
        self, options: dict[str, Any], table_rows: int | None = TABLE_ROWS, is_list: bool = False
    ) -> None:
        """Remove the output options from `options`, so that the rest can go to the store.

        A table with no --limit is cut after `table_rows` rows. `is_list` allows --out to name a
        .txt file, which gets only the first column.
        """
        given = {name: options.pop(name, None) for name in ("format", "out")}
        asked = FormatOptions.of(given)
        self.format: str = asked.format
        self._file = None
        if asked.out is not None:
            from coocdb.exports.files import check_output

            self._file = check_output(asked.out, _EXTENSIONS + (".txt",) * is_list, "rows")
            self.format = self._file.suffix.lower()[1:]
            if given["format"] not in (None, self.format):
                raise OptionError("--out takes its format from the file's name: drop --format")
        self.limit = LimitOptions(limit=options.pop("limit", None)).limit
        self._cut_at = table_rows if self.format == "table" and self.limit is None else None
        if self._cut_at is not None:
            self.limit = self._cut_at + 1  # one more row shows whether there are more

    @property
    def is_cut(self) -> bool:
        """Whether only the first rows are shown, as in a table with no --limit."""
        return self._cut_at is not None

    def refuse_to_replace(self, source: Path) -> None:
        """Refuse an --out that names the file that the command reads."""
        if self._file and is_same_file(source, self._file):
            raise OptionError(f"--out would replace {source}, which is read: name another file")

    def print(
        self,
        rows: "pa.Table | pa.RecordBatchReader",
        layout: "Callable[[pa.Table], None]" = show_table,
    ) -> None:
        """Print or save rows that were fetched with `self.limit`. `layout` prints a table."""
        import pyarrow as pa

        if isinstance(rows, pa.Table):
            rows = rows.slice(0, self.limit).to_reader(1 << 16)
        if self._file:
            from coocdb.exports.rows import write_rows

            written = write_rows(rows, self._file)
            say(f"wrote {written:,} row{'s' * (written != 1)} to {harmless(str(self._file))}")
            return
        if self.format != "table":
            from coocdb.exports.rows import encoded_rows

            for data in encoded_rows(rows.schema, rows, self.format):
                write_delimited(data)
            return
        table = rows.read_all()
        layout(table.slice(0, self._cut_at))
        if self._cut_at is not None and len(table) > self._cut_at:
            say(f"There are more than {self._cut_at} rows: see --limit and --format.")


class ReportPrinter:
    """Prints a report as text or JSON. It removes --format from the command's options."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._format = ReportOptions.of(format=options.pop("format", None)).format

    def print(self, values: dict[str, Any], text: str) -> None:
        """Print `values` for --format json, and otherwise `text`."""
        if text := json.dumps(values) if self._format == "json" else text:
            show(text)

    def report(self, report: Report, text: str | None = None, **more: Any) -> None:
        """Print a report, and list on standard error what the change left out."""
        self.print(vars(report) | more, str(report) if text is None else text)
        if report.without_text:
            say(f"rows with no text, added as empty documents: {report.without_text:,}")
        if names := report.passed_over:
            say(f"passed over ({len(names):,}): {listed(names, 50)}{_metadata_hint(names)}")
        if keys := report.unmatched:
            say(f"rows that match no document ({len(keys):,}): {listed(keys, 50)}")
        if report.withheld:
            say(f"not removed, since their source was not wholly read: {report.withheld:,}")
        if report.bad_rows:
            say("\n  ".join([f"bad rows left out ({len(report.bad_rows):,}):", *report.bad_rows]))


def _metadata_hint(passed_over: list[str]) -> str:
    from coocdb.sources.files.discovery import is_metadata

    hint = ". For fields from a metadata table, run `coocdb update STORE --from FILE --key COLUMN`"
    return hint if any(map(is_metadata, passed_over)) else ""
