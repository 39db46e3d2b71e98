"""The options that change a store: how files and values become documents, and what is kept."""

import io
import re
from collections.abc import Mapping, Sequence, Set
from typing import Annotated, Any, Literal, get_args

from coocdb.errors import OptionError
from coocdb.options.base import Option, Options, flag
from coocdb.runtime.user_regex import UserRegex


class LocaleOptions(Options, heading="Sources"):
    """How dates and numbers are written in a file."""

    day_first: Annotated[bool, Option("Read dates such as 01/02/2024 with the day first.")] = False
    month_first: Annotated[bool, Option("Read them with the month first.")] = False
    decimal_mark: Annotated[
        Literal["point", "comma"] | None,
        Option("Read numbers such as 1,234 and 1.234 with this decimal mark."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.day_first and self.month_first:
            raise OptionError("--day-first and --month-first contradict each other: give one")


_Prose = Literal["html", "xml", "srt", "vtt", "ass", "docx", "pdf"]
InputFormat = Literal[
    "text",
    "jsonl",
    "json",
    "csv",
    "tsv",
    "parquet",
    "xlsx",
    "ris",
    "pubmed",
    "conllu",
    "vertical",
    "baskets",
    _Prose,
]

# The formats whose rows are plain cells under a header, and then all that have rows of fields.
_GRIDS = ("csv", "tsv", "xlsx")
TABLES = ("jsonl", "json", "parquet", *_GRIDS, "ris", "pubmed")

# For each option that only some formats use, those formats. A call's other files ignore it.
FORMATS_OF = {
    "split": ("text", *get_args(_Prose)),
    "split_at": ("text", *get_args(_Prose)),
    "text_field": TABLES,
    "id_field": (*TABLES, "vertical"),
    "basket_field": TABLES,
    "token_field": (*TABLES, "conllu"),
    "order_field": TABLES,
    "separator": (*TABLES, "baskets"),
    "delimiter": ("csv", "tsv"),
    "ignore_quotes": ("csv", "tsv"),
    "trust_quotes": ("csv", "tsv"),
    "column_names": (*_GRIDS, "vertical"),
    "sheet": ("xlsx",),
}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
# A value of --commit-every: a number of documents, or a time with its unit.
_INTERVAL = re.compile(
    rf"(?P<documents>\d{{1,18}})|(?P<time>\d*\.?\d+) ?(?P<unit>{'|'.join(_SECONDS)})", re.ASCII
)
# The options that say how a file is read, and so mean nothing for Python values.
_FOR_FILES = (
    "split split_at input_format encoding delimiter ignore_quotes trust_quotes column_names sheet"
)


Sheet = Annotated[str | None, Option("The sheet of a workbook, if not the first.", metavar="NAME")]


class SourceOptions(LocaleOptions, heading="Sources"):
    """How files and Python values become documents."""

    split: Annotated[
        Literal["lines", "paragraphs"] | None,
        Option("Make a document of each line or paragraph of a text file."),
    ] = None
    split_at: Annotated[
        str | None,
        Option(
            "Start a document at each match in a text file. Named groups become fields.",
            metavar="REGEX",
        ),
    ] = None
    text_field: Annotated[
        Sequence[str] | None,
        Option(
            "The field that holds the text, if not 'text'. Repeatable.",
            metavar="FIELD",
            python="str | Iterable[str]",
        ),
    ] = None
    id_field: Annotated[
        str | None,
        Option(
            "The field that holds the id, if not 'id'. With '', rows are numbered.", metavar="FIELD"
        ),
    ] = None
    id_prefix: Annotated[str, Option("Put this before every id.", metavar="TEXT")] = ""
    set: Annotated[
        Sequence[str] | Mapping[str, Any] | None,
        Option(
            "Give every document this field. Repeatable.",
            metavar="FIELD=VALUE",
            mapping=True,
            python="str | Iterable[str] | Mapping[str, Any]",
        ),
    ] = None
    input_format: Annotated[InputFormat | None, Option("Read as this, whatever the extension.")] = (
        None
    )
    encoding: Annotated[
        str | None, Option("The text's encoding, if not UTF-8.", metavar="NAME")
    ] = None
    skip_bad: Annotated[bool, Option("Leave out rows that cannot be read, and list them.")] = False
    basket_field: Annotated[
        str | None, Option("Rows with the same value here make one basket.", metavar="FIELD")
    ] = None
    token_field: Annotated[
        str | None,
        Option(
            "The field that holds a basket's item or a list of tokens; for CoNLL-U, form or lemma.",
            metavar="FIELD",
        ),
    ] = None
    order_field: Annotated[
        str | None,
        Option(
            "Make each basket a session, with its items in this field's order.", metavar="FIELD"
        ),
    ] = None
    separator: Annotated[
        str | None,
        Option(
            "What separates the items in --token-field or in a line of baskets.", metavar="TEXT"
        ),
    ] = None
    delimiter: Annotated[
        str | None,
        Option("What separates cells, if not a comma, semicolon, tab or bar.", metavar="CHARACTER"),
    ] = None
    ignore_quotes: Annotated[
        bool, Option("In CSV and TSV, a quote is a character like any other.")
    ] = False
    trust_quotes: Annotated[
        bool, Option("A quoted cell is one cell, even if its lines look like rows.")
    ] = False
    column_names: Annotated[
        Sequence[str] | None,
        Option(
            "Name the columns of a table without a header, or of a vertical file.",
            metavar="A,B,C",
            commas=True,
        ),
    ] = None
    sheet: Sheet = None
    source: Annotated[
        str | None,
        Option(
            "A name for a pipe, or for Python values, which --sync knows by it.", metavar="NAME"
        ),
    ] = None
    commit_every: Annotated[
        Any,
        Option(
            "Commit after this long, such as 5s or 2m, or after this many documents.",
            metavar="5s|N",
            python="str | int",
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("delimiter", "separator"):
            if getattr(self, name) in (r"\t", "tab"):
                self._set(name, "\t")
        self._check_characters()
        self._check_fields()
        self._check_split_at()
        text_fields = self.text_field or ["text"]
        _check_set(self.set, [*text_fields, self.id_field or "id", self.order_field or ""])
        if self.source is not None and not self.source.strip():
            raise OptionError("--source needs a name")
        _ = self.commit_interval  # raises if --commit-every is not valid
        if self.input_format:
            self.check_formats({self.input_format})

    @property
    def assignments(self) -> dict[str, Any]:
        """The fields that --set gives. Values that were written as FIELD=VALUE are still text."""
        return _assignments(self.set)

    @property
    def commit_interval(self) -> tuple[int | None, float | None]:
        """The value of --commit-every as (documents, seconds). At most one of them is set."""
        if self.commit_every is None:
            return None, None
        found = _INTERVAL.fullmatch(str(self.commit_every).strip().lower())
        if not found or not float(found["documents"] or found["time"]):
            raise OptionError(
                "--commit-every must be a time such as 500ms, 5s, 2m or 1h, or a number of "
                f"documents such as 1000, not {self.commit_every!r}"
            )
        if found["documents"]:
            return int(found["documents"]), None
        return None, float(found["time"]) * _SECONDS[found["unit"]]

    @property
    def gives_sets(self) -> bool:
        """Whether each document is a set of items, in no order."""
        is_basket = self.basket_field and not self.order_field
        return bool(is_basket or self.separator or self.input_format == "baskets")

    def check_formats(self, formats: Set[str]) -> None:
        """Refuse an option that none of a call's formats has a use for."""
        for name, fitting in FORMATS_OF.items():
            if getattr(self, name) not in (None, False) and formats.isdisjoint(fitting):
                raise OptionError(
                    f"{flag(name)} is for {', '.join(fitting)} files, but the input is read as "
                    f"{', '.join(sorted(formats))}. Leave it out, or see --input-format"
                )

    def check_values(self) -> None:
        """Refuse an option that Python values have no use for."""
        for name in _FOR_FILES.split():
            if getattr(self, name):
                raise OptionError(f"{name} is for files: use add_files, or leave it out")

    def _check_characters(self) -> None:
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)  # raises unless it is a text encoding
            except (LookupError, ValueError) as error:
                raise OptionError(
                    f"--encoding must be a name such as cp1252 or utf-16, not {self.encoding!r}"
                ) from error
        if self.ignore_quotes and self.trust_quotes:
            raise OptionError("--ignore-quotes and --trust-quotes contradict each other: give one")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise OptionError(f"--delimiter must be one ASCII character or 'tab', not {mark!r}")

    def _check_split_at(self) -> None:
        if self.split_at is None:
            return
        if self.split is not None:
            raise OptionError("--split and --split-at both divide text files: give one")
        if not self.split_at:
            raise OptionError("--split-at needs a regex")
        if "text" in map(str.lower, UserRegex(self.split_at, "--split-at").group_names):
            raise OptionError("--split-at can have no group 'text': the text follows each match")

    def _check_fields(self) -> None:
        if self.basket_field is not None:
            if not self.basket_field or not self.token_field:
                raise OptionError("--basket-field needs --token-field, the field with the item")
            for name in ("text_field", "id_field", "split", "split_at"):
                if getattr(self, name) is not None:
                    raise OptionError(f"{flag(name)} has no meaning with --basket-field")
        if self.order_field is not None and not (self.order_field and self.basket_field):
            raise OptionError("--order-field needs --basket-field, the field with the session")
        if self.separator is not None:
            if not self.separator or not (self.token_field or self.input_format == "baskets"):
                raise OptionError(
                    "--separator is the text between the items of --token-field or of "
                    "--input-format baskets. For that between cells, use --delimiter"
                )
            if self.order_field:
                raise OptionError("--separator makes a set, which has no order for --order-field")
        named = [self.id_field, self.basket_field, self.token_field, self.order_field]
        named += self.text_field or ()
        for name in filter(None, named):
            if named.count(name) > 1:
                raise OptionError(f"the field {name!r} is named twice: it can serve once")


def _assignments(given: Sequence[str] | Mapping[str, Any] | None) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    pairs = (str(each).partition("=") for each in given or ())
    return {name.strip(): value for name, _, value in pairs}


def _check_set(given: Sequence[str] | Mapping[str, Any] | None, reserved: Sequence[str]) -> None:
    """Refuse a --set that is malformed, or that names a field twice or a `reserved` one."""
    if not isinstance(given, Mapping):
        for each in given or ():
            if "=" not in str(each):
                raise OptionError(f"--set must be FIELD=VALUE, not {each!r}")
        if len(_assignments(given)) < len(given or ()):
            raise OptionError("--set names one field twice")
    for name in _assignments(given):
        if name in ("", *reserved):
            raise OptionError(f"--set needs a field other than the id and text, not {name!r}")


Replace = Annotated[bool, Option("Replace documents that are stored with other content.")]
MissingOk = Annotated[bool, Option("Pass over ids that are not stored.")]


class AddOptions(Options, heading="Adding"):
    """What `add` does with the documents that it has read."""

    replace: Replace = False
    sync: Annotated[bool, Option("Replace, and remove what the named sources no longer have.")] = (
        False
    )
    equal_files: Annotated[
        Literal["moved", "new"] | None,
        Option("What a file is that has the texts of a stored one whose path is gone."),
    ] = None
    allow_removals: Annotated[
        bool, Option("Go ahead with a suspiciously large loss, or one of a basket's items.")
    ] = False
    dry_run: Annotated[bool, Option("Report what would change, and change nothing.")] = False
    extend: Annotated[bool, Option("Add rows to the baskets that are already stored.")] = False
    where: Annotated[str | None, Option("Take only documents that match this.", metavar="SQL")] = (
        None
    )
    scheduler: Annotated[
        Any, Option("Read, store and count on this Dask cluster.", metavar="ADDRESS")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.allow_removals and not (self.replace or self.sync):
            raise OptionError("--allow-removals has no effect without --sync or --replace")
        if (self.replace or self.sync) and self.extend:
            rival = "--sync" if self.sync else "--replace"
            raise OptionError(f"{rival} drops a stored basket and --extend keeps it: give one")


class UpdateOptions(LocaleOptions, heading="Updating"):
    """Which documents `update` changes, and where their new fields come from."""

    where: Annotated[str | None, Option("Update the documents that match this.", metavar="SQL")] = (
        None
    )
    set: Annotated[
        Sequence[str] | Mapping[str, Any] | None,
        Option(
            "Give them this field. Repeatable.",
            metavar="FIELD=VALUE",
            mapping=True,
            python="str | Iterable[str] | Mapping[str, Any]",
        ),
    ] = None
    unset: Annotated[
        Sequence[str] | None, Option("Take this field away. Repeatable.", metavar="FIELD")
    ] = None
    missing_ok: MissingOk = False
    table: Annotated[
        Any, Option("Take the fields from this table.", metavar="FILE", flag="--from")
    ] = None
    key: Annotated[
        str | None, Option("Its column with ids or names of files, if not 'id'.", metavar="COLUMN")
    ] = None
    input_format: Annotated[
        Literal["jsonl", "json", "csv", "tsv", "parquet", "xlsx"] | None,
        Option("Read the table as this, whatever the extension."),
    ] = None
    encoding: Annotated[
        str | None, Option("The table's encoding, if not UTF-8.", metavar="NAME")
    ] = None
    sheet: Sheet = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_set(self.set, ("text", "id"))
        for name in self.unset or ():
            if name in _assignments(self.set):
                raise OptionError(f"--set and --unset both name the field {name!r}")

    def check(self, has_ids: bool) -> None:
        """Refuse a call that does not say clearly what is to change, and where."""
        names_fields = bool(self.set or self.unset)
        names_documents = has_ids or self.where is not None
        if self.missing_ok and not has_ids:
            raise OptionError("--missing-ok has no effect without ids")
        if self.table is not None:
            if names_fields or names_documents:
                raise OptionError(
                    "a table says what to set and where, "
                    "so give no ids, --where, --set or --unset with it"
                )
            return
        for name in ("key", "input_format", "encoding", "sheet"):
            if getattr(self, name) is not None:
                raise OptionError(f"{flag(name)} has no effect without a table")
        if not (names_fields or self.day_first or self.month_first or self.decimal_mark):
            raise OptionError("give --set, --unset or a table, or an option such as --day-first")
        if (has_ids and self.where is not None) or (names_fields and not names_documents):
            raise OptionError("give either the ids of the documents to update, or --where")


class ReportOptions(Options, heading="Report"):
    """How the command line prints the report of a change."""

    format: Annotated[Literal["text", "json"], Option("Print the report as this.")] = "text"
