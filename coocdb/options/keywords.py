"""The options that several methods share, as editors and type checkers read them.

Do not edit: `python tests/test_signatures.py` writes this from the declarations.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypedDict

from coocdb.options.base import FilePath, Word, Words
from coocdb.options.ingest import InputFormat
from coocdb.options.query import CellValues, Ranking


class AccessKeywords(TypedDict, total=False):
    wait: float | None
    """How long to wait for a busy store. Default: 60."""
    memory: str | int | None
    """Memory to count in; more goes to temporary files. Default: 2GB."""
    progress: Callable[[str, int, int | None], object] | None
    """Called with (description, done, total) as long steps advance, in place of a bar."""


class CountingKeywords(AccessKeywords, total=False):
    context: Literal["window", "sentence", "paragraph", "document", "dependency"] | None
    """Count within a window, the units that hold both words, or links to heads. Default: window."""
    window: int | None
    """Count words up to this far apart. Default: 5."""
    direction: Literal["both", "left", "right"] | None
    """The side of the word on which its context stands. Default: both."""
    weighting: Literal["none", "harmonic", "linear"] | None
    """At distance d a pair weighs 1, 1/d, or (N + 1 - d)/N. Default: none."""
    boundary: Literal["document", "paragraph", "sentence"] | None
    """What a window never crosses. Default: document."""
    relations: Words | None
    """Count only links of these relations."""
    fold: bool | None
    """Fold supplied tokens as text is, and drop their punctuation."""
    lemmas: bool | None
    """Count lemmas: those supplied, or else looked up."""
    stem: str | None
    """Count Snowball stems, for a code such as en."""
    phrases: Words | FilePath | Iterable[Word | FilePath] | None
    """Count each phrase in this file as one term. Repeatable."""
    synonyms: Mapping[str, Words] | FilePath | None
    """Count variants as one term, from lines of 'term: variant, variant'."""
    stopwords: Words | FilePath | Iterable[Word | FilePath] | None
    """Take these words out first. Repeatable."""
    vocabulary: Words | FilePath | Iterable[Word | FilePath] | None
    """Count only the words in this file. Repeatable."""
    keep_gaps: bool | None
    """Words taken out still take up a position."""
    tags: Words | None
    """Count only tokens with these tags."""
    context_tags: Words | None
    """Contexts must have these tags."""


class StoreKeywords(CountingKeywords, total=False):
    tokenizer: Literal["words", "social", "whitespace"] | None
    """Split into words; into words, #tags, @names and emoji; or at whitespace alone. Default:
    words."""
    pattern: str | None
    """Tokens are the matches of this."""
    keep_case: bool | None
    """Do not lower-case the text."""
    keep_hyphens: bool | None
    """Do not split words such as e-mail."""
    ignore: Words | None
    """Take no tokens from HTML tags, Project Gutenberg's licence, numbers, or the matches of a
    regex. Repeatable. The first two are ignored unless you give none."""
    language: str | None
    """The language, for sentences, elision and case. Default: en."""


class AddKeywords(StoreKeywords, total=False):
    replace: bool | None
    """Replace documents that are stored with other content."""
    sync: bool | None
    """Replace, and remove what the named sources no longer have."""
    equal_files: Literal["moved", "new"] | None
    """What a file is that has the texts of a stored one whose path is gone."""
    allow_removals: bool | None
    """Go ahead with a suspiciously large loss, or one of a basket's items."""
    dry_run: bool | None
    """Report what would change, and change nothing."""
    extend: bool | None
    """Add rows to the baskets that are already stored."""
    where: str | None
    """Take only documents that match this."""
    scheduler: Any | None
    """Read, store and count on this Dask cluster."""
    day_first: bool | None
    """Read dates such as 01/02/2024 with the day first."""
    month_first: bool | None
    """Read them with the month first."""
    decimal_mark: Literal["point", "comma"] | None
    """Read numbers such as 1,234 and 1.234 with this decimal mark."""
    split: Literal["lines", "paragraphs"] | None
    """Make a document of each line or paragraph of a text file."""
    split_at: str | None
    """Start a document at each match in a text file. Named groups become fields."""
    text_field: str | Iterable[str] | None
    """The field that holds the text, if not 'text'. Repeatable."""
    id_field: str | None
    """The field that holds the id, if not 'id'. With '', rows are numbered."""
    id_prefix: str | None
    """Put this before every id."""
    set: str | Iterable[str] | Mapping[str, Any] | None
    """Give every document this field. Repeatable."""
    input_format: InputFormat | None
    """Read as this, whatever the extension."""
    encoding: str | None
    """The text's encoding, if not UTF-8."""
    skip_bad: bool | None
    """Leave out rows that cannot be read, and list them."""
    basket_field: str | None
    """Rows with the same value here make one basket."""
    token_field: str | None
    """The field that holds a basket's item or a list of tokens; for CoNLL-U, form or lemma."""
    order_field: str | None
    """Make each basket a session, with its items in this field's order."""
    separator: str | None
    """What separates the items in `token_field` or in a line of baskets."""
    delimiter: str | None
    """What separates cells, if not a comma, semicolon, tab or bar."""
    ignore_quotes: bool | None
    """In CSV and TSV, a quote is a character like any other."""
    trust_quotes: bool | None
    """A quoted cell is one cell, even if its lines look like rows."""
    column_names: Words | None
    """Name the columns of a table without a header, or of a vertical file."""
    sheet: str | None
    """The sheet of a workbook, if not the first."""
    source: str | None
    """A name for a pipe, or for Python values, which `sync` knows by it."""
    commit_every: str | int | None
    """Commit after this long, such as 5s or 2m, or after this many documents."""


class UpdateKeywords(AccessKeywords, total=False):
    day_first: bool | None
    """Read dates such as 01/02/2024 with the day first."""
    month_first: bool | None
    """Read them with the month first."""
    decimal_mark: Literal["point", "comma"] | None
    """Read numbers such as 1,234 and 1.234 with this decimal mark."""
    where: str | None
    """Update the documents that match this."""
    set: str | Iterable[str] | Mapping[str, Any] | None
    """Give them this field. Repeatable."""
    unset: Words | None
    """Take this field away. Repeatable."""
    missing_ok: bool | None
    """Pass over ids that are not stored."""
    table: Any | None
    """Take the fields from this table."""
    key: str | None
    """Its column with ids or names of files, if not 'id'."""
    input_format: Literal["jsonl", "json", "csv", "tsv", "parquet", "xlsx"] | None
    """Read the table as this, whatever the extension."""
    encoding: str | None
    """The table's encoding, if not UTF-8."""
    sheet: str | None
    """The sheet of a workbook, if not the first."""


class SelectionKeywords(CountingKeywords, total=False):
    index: str | None
    """The index to read. Default: main."""
    min_count: int | None
    """Only words that occur this often."""
    max_words: int | None
    """Only the top words."""
    rank_by: Literal["frequency", "tfidf"] | None
    """What picks the top words. Default: frequency."""
    words: Words | None
    """Exactly these words, in this order."""
    words_file: FilePath | None
    """The same from a file."""
    contexts: Words | None
    """The columns, where they differ from the rows; or all."""
    hide: Words | FilePath | Iterable[Word | FilePath] | None
    """Hide these words, changing no count. Repeatable."""
    close_gaps: bool | None
    """Count again with the unselected words taken out first."""
    order: Literal["frequency", "word"] | None
    """The order of rows and columns, and within a pair. Default: frequency."""


class ScopeKeywords(SelectionKeywords, total=False):
    where: str | None
    """Only documents that match this condition."""


class MatrixKeywords(ScopeKeywords, total=False):
    values: CellValues | None
    """What the cells hold: count, binary, ppmi, tfidf or a measure. Default: count."""
    rows: Literal["words", "documents"] | None
    """Documents give a document-term matrix. Default: words."""
    include_self: bool | None
    """Add each word's own frequency to the diagonal."""
    smoothing: float | None
    """For ppmi: the power of each context's sum. Default: 1."""
    shift: float | None
    """For ppmi: subtract the log of this. Default: 1."""
    sql: str | None
    """Take the cells from a query: row label, column label, value."""
    min_pair_count: float | None
    """Only pairs with at least this count. Default: 0."""
    bootstrap_seed: int | None
    """Count the bootstrap sample of the documents that has this seed."""
    resample_by: str | None
    """Resample the documents that share this value as one."""


class KwicKeywords(ScopeKeywords, total=False):
    near: Word | None
    """Only where this word is its context."""
    width: int | None
    """Tokens to show on each side. Default: 8."""
    sort: Words | None
    """Sort by neighbours such as R1 or L2, by word, or by fields."""
    sample: int | None
    """This many lines at random, the same each time."""
    show: Words | None
    """Add these fields as columns."""


class EmbedKeywords(ScopeKeywords, total=False):
    values: Literal["sqrt", "count", "binary", "ppmi"] | None
    """What is factorised; sqrt is the counts' root, damped for common words. Default: sqrt."""
    smoothing: float | None
    """For ppmi: the power of each context's sum. Default: 1."""
    shift: float | None
    """For ppmi: subtract the log of this. Default: 1."""
    exponent: float | None
    """The vectors are U times S to this power. Default: 0.25."""
    from_scratch: bool | None
    """Ignore the stored vectors, and their orientation."""
    align_to: Any | None
    """Turn the vectors to match those in this .npz file."""
    out: FilePath | None
    """Also write them here: .vec, .bin, .npz, .parquet or .tsv."""
    bootstrap_seed: int | None
    """Count the bootstrap sample of the documents that has this seed."""
    resample_by: str | None
    """Resample the documents that share this value as one."""


class PlotKeywords(ScopeKeywords, total=False):
    by: Ranking | None
    """For network, heatmap and trend: count or a measure."""
    group_by: str | None
    """Count each value of this apart."""
    min_pair_count: float | None
    """Only pairs with at least this count. Default: 0."""
    limit: int | None
    """How many words to pick; for network, pairs."""
    title: str | None
    """A title above the plot."""
    x_label: str | None
    """For trend: what to call the groups."""
    separately: bool | None
    """For trend: each word's own rate, not pairs with the first."""
    resamples: int | None
    """Add a 95% interval, from this many bootstrap samples, such as 999."""
    resample_by: str | None
    """Resample the documents that share this value as one."""
