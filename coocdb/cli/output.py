"""Printing rows in the format that was asked for."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coocdb.cli.tables import show_table
from coocdb.cli.terminal import harmless, say, write
from coocdb.errors import OptionError
from coocdb.options.query import FormatOptions, LimitOptions

if TYPE_CHECKING:
    import pyarrow as pa

TABLE_ROWS = 20
_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".parquet")


class Output:
    """Takes --format, --out and --limit out of a command's options, and prints its rows by them."""

    def __init__(
        self, options: dict[str, Any], table_rows: int | None = TABLE_ROWS, is_list: bool = False
    ) -> None:
        """`is_list` allows a .txt file, which gets the first column alone."""
        given = {name: options.pop(name, None) for name in ("format", "out")}
        asked = FormatOptions.of(given)
        self.format: str = asked.format
        self._file = None
        if asked.out is not None:
            from coocdb.exports.targets import check_output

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
        """Whether this is a table for a first look, which shows only some of the rows."""
        return self._cut_at is not None

    def refuse_to_replace(self, source: Path) -> None:
        if self._file and self._file.exists() and source.exists() and source.samefile(self._file):
            raise OptionError(f"--out would replace {source}, which is read: name another file")

    def print(
        self,
        rows: "pa.Table | pa.RecordBatchReader",
        layout: "Callable[[pa.Table], None]" = show_table,
    ) -> None:
        """Print rows that were asked for with `limit`."""
        import pyarrow as pa

        if isinstance(rows, pa.Table):
            rows = rows.slice(0, self.limit).to_reader(1 << 16)
        if self._file:
            from coocdb.exports.row_files import write_rows

            written = write_rows(rows, self._file)
            say(f"wrote {written:,} row{'s' * (written != 1)} to {harmless(str(self._file))}")
            return
        if self.format != "table":
            from coocdb.exports.rows import encoded_rows

            for data in encoded_rows(rows.schema, rows, self.format):
                write(data)
            return
        table = rows.read_all()
        layout(table.slice(0, self._cut_at))
        if self._cut_at is not None and len(table) > self._cut_at:
            say(f"There are more than {self._cut_at} rows: see --limit and --format.")
