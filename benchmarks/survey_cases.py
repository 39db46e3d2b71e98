"""What survey.py asks of each store. A case is written once, for every route."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.csv
from survey_inputs import Input

import coocdb


class Need(Enum):
    """What the work needs, as a multiple of the time that Python takes to split the text."""

    LOOKUP = 0.02  # a few words or documents
    SCAN = 1  # a pass over the tokens or the cells
    COUNT = 5  # all pairs or runs of words, or all of the text


@dataclass(frozen=True)
class Case:
    label: str
    need: Need
    method: str  # of `Store`, or the address of a page
    arguments: tuple
    options: dict
    is_heavy: bool  # too long for a large store


def _cases(need: Need):
    def case(label: str, method: str, /, *given, heavy=need is Need.COUNT, **options) -> Case:
        return Case(label, need, method, given, options, heavy)

    return case


lookup, scan, count = map(_cases, Need)


@dataclass(frozen=True)
class Subject:
    """Words and lists that suit a store."""

    word: str
    other: str
    phrase: str
    pattern: str
    id: str
    documents: int
    folder: Path

    @classmethod
    def of(cls, store: coocdb.Store, folder: Path) -> "Subject":
        query = "SELECT word FROM vocabulary ORDER BY frequency DESC, word"
        words = store.sql(query, limit=2000)["word"].to_pylist()
        word, other = words[:200][-2:]
        first = "SELECT id FROM documents LIMIT 1"
        (id,) = store.sql(first)["id"].to_pylist()
        opening = store.sql("SELECT word FROM tokens WHERE id = ? ORDER BY position", [id], limit=2)
        lists = {
            "phrases.txt": [f"{a} {b}" for a in words[20:70] for b in words[:100]],
            "synonyms.txt": [f"{a}: {b}" for a, b in zip(words[::2], words[1::2], strict=False)],
            "topics.txt": [" ".join(words[n::200]) for n in range(100, 120)],
        }
        for name, rows in lists.items():
            (folder / name).write_text("\n".join(rows), encoding="utf-8")
        pairs = {"word": words * 5, "context": sorted(words * 5)}
        pyarrow.csv.write_csv(pa.table(pairs), folder / "pairs.csv")
        fields = store.sql("SELECT id, length AS checked FROM documents", limit=100_000)
        pyarrow.csv.write_csv(fields, folder / "fields.csv")
        phrase = " ".join(opening["word"].to_pylist())
        return cls(word, other, phrase, word[:3] + "*", id, len(fields), folder)


def questions(about: Subject, shape: Input) -> Iterator[Case]:
    word, other, folder, top = about.word, about.other, about.folder, {"limit": 20}
    half, few = {"where": "hash(id) % 2 = 0"}, {"where": "hash(id) % 100 = 0"}
    groups, some = {"group_by": shape.group_by}, {"max_words": 20_000}

    yield scan("info", "info")
    yield lookup("index list", "indexes")
    yield lookup("sql: a row of counts", "sql", f"FROM counts WHERE word = '{word}'")
    yield lookup("sql: collocates()", "sql", f"FROM collocates('{word}')", **top)
    yield lookup("sql: one document", "sql", f"FROM documents WHERE id = '{about.id}'")
    yield lookup("sql: one word", "sql", f"FROM vocabulary WHERE word = '{word}'")
    join = "SELECT sum(count) FROM counts JOIN (FROM vocabulary LIMIT 20) USING (word)"
    yield scan("sql: a join of counts", "sql", join)
    for view in ("documents", "tokens", "vocabulary", "counts"):
        yield scan(f"sql: all of {view}", "sql", f"SELECT max(hash(COLUMNS(*))) FROM {view}")
    yield scan("sql: all of associations", "sql", "SELECT max(pmi), max(mi3) FROM associations")

    yield lookup("collocates", "collocates", word, **top)
    yield lookup("collocates --hide", "collocates", word, hide="en", by="mi", **top)
    yield lookup("collocates --hide pattern", "collocates", word, hide=about.pattern, **top)
    yield lookup("collocates --min-count", "collocates", word, min_count=5, **top)
    yield lookup("collocates in 1%", "collocates", word, **few, **top)
    yield scan("collocates in half", "collocates", word, **half, **top)
    yield scan("collocates --window", "collocates", word, context="window", window=3, **top)
    yield scan("collocates --group-by", "collocates", word, **groups, limit=2)
    yield scan("collocates --min-documents", "collocates", word, min_documents=2, **top)
    yield scan("collocates of a pattern", "collocates", about.pattern, **top)
    yield scan("collocates of a phrase", "collocates", about.phrase, **top)
    yield scan("collocates --stem", "collocates", word, stem="en", **top)
    if not shape.is_parsed:  # whose variants would share lemmas
        yield scan(
            "collocates --synonyms", "collocates", word, synonyms=folder / "synonyms.txt", **top
        )
    yield count("collocates in sentences", "collocates", word, context="sentence", **top)

    yield lookup("kwic", "kwic", word, **top)
    yield lookup("kwic --near", "kwic", word, near=other, **top)
    yield lookup("kwic of a pattern", "kwic", f"{about.pattern}|{other}", **top)
    yield lookup("kwic of a phrase", "kwic", about.phrase, **top)
    yield scan("kwic --sort --show", "kwic", word, sort="R1,L1", show="length", **top)
    yield scan("kwic --sample", "kwic", word, sample=100)
    yield scan("kwic, all lines", "kwic", word, heavy=True)

    yield scan("words", "words", **top)
    yield scan("words of a pattern", "words", about.pattern, **top)
    yield scan("words in half", "words", hide="en", **half, **top)
    yield count("words --size 3", "words", size=3, **top)
    yield scan("words --size 3 of a word", "words", word, size=3, **top)
    yield count("phrases", "phrases", **top)
    yield scan("keywords", "keywords", both_ends=True, **half, **top)
    yield scan("keywords --against", "keywords", against="hash(id) % 2 = 1", **half, **top)
    yield scan("keywords --group-by", "keywords", **groups, limit=2)
    yield scan("compare a word", "compare", word, **half, **top)
    yield scan("compare pairs in 1%", "compare", both_ends=True, **few, **top)
    yield count("compare pairs in half", "compare", **half, **top)
    yield scan("trend of a word", "trend", word, **groups)
    yield scan("trend of a pair", "trend", word, other, **groups)
    yield scan("pairs", "pairs", by="log_likelihood", order="word", **top)
    yield count("pairs --per-word", "pairs", per_word=3, by="logdice", **top)
    yield count("pairs --min-documents", "pairs", min_documents=2, **top)
    yield scan("score", "score", folder / "pairs.csv")
    yield lookup("matrix", "matrix", max_words=20, min_pair_count=2)
    yield scan("matrix in half", "matrix", max_words=20, **half)
    yield scan("export", "export", folder / "out.npz", values="ppmi", **some)
    if shape.is_parsed:
        yield scan("sketch", "sketch", word, limit=10)
        links = {"context": "dependency", "relations": "amod,obj"}
        yield scan("collocates --relations", "collocates", word, **links, **top)
        yield scan("collocates --tags", "collocates", word, context_tags="NOUN", **top)

    yield scan("network", "network")
    yield lookup("network of a word", "network", words=word)
    yield scan("network of a pattern", "network", words=about.pattern)
    yield scan("network in half", "network", words=word, **half, heavy=True)
    yield scan("plot trend", "plot", "trend", folder / "out.svg", words=word, group_by="length % 9")
    yield scan("plot network", "plot", "network", folder / "out.graphml")
    yield scan("coherence", "coherence", folder / "topics.txt")
    yield scan("coherence c_v", "coherence", folder / "topics.txt", measure="c_v", heavy=True)
    yield count("topics", "topics")
    yield count("embed", "embed", max_words=5000)
    yield lookup("similar", "similar", word, heavy=True)  # as these two need `embed`
    yield scan("related", "related", text=f"{word} {other}", heavy=True)
    yield count("cluster", "cluster", clusters=min(about.documents, 8), **top)


def pages(about: Subject) -> Iterator[Case]:
    word = urlencode({"word": about.word})
    yield lookup("page: corpus", "/")
    for panel in ("facts", "words"):
        yield scan(f"page: corpus, {panel}", f"/?panel={panel}")
    yield count("page: corpus, phrases", "/?panel=phrases")
    yield lookup("page: status", "/status")
    yield lookup("page: suggestions", f"/suggestions?{urlencode({'word': about.word[:2]})}")
    yield lookup("page: word", f"/word?{word}")
    yield lookup("page: word, network", f"/word?{word}&panel=network")
    yield lookup("page: lines", f"/word/lines?{word}")
    yield scan("page: trend", f"/word/trend?{word}")
    yield lookup("page: document", f"/document?{urlencode({'id': about.id})}")


def changes(about: Subject, source: Path, shape: Input, route: str) -> Iterator[Case]:
    folder, one, copy = about.folder, about.folder / "one.jsonl", about.folder / f"{route}.duckdb"
    one.write_text(json.dumps({"id": "one", "text": about.phrase}), encoding="utf-8")
    yield count("add again", "add_files", source, **shape.options)
    yield count(
        "add --sync --dry-run", "add_files", source, sync=True, dry_run=True, **shape.options
    )
    yield lookup("add one", "add_files", one)
    yield lookup("add one value", "add", [{"id": route, "text": about.phrase}])
    yield lookup("update one", "update", ["one"], set={"checked": 1})
    yield lookup("remove one", "remove", ["one"])
    yield scan("update all", "update", where="true", set={"seen": 1}, heavy=True)
    yield scan("update --from", "update", table=folder / "fields.csv")
    yield scan("remove 1%", "remove", where="hash(id) % 100 = 0")
    indexes = {
        "--window": {"window": 2},
        "--stem": {"window": 2, "stem": "en"},
        "--phrases": {"window": 2, "phrases": folder / "phrases.txt"},
        "--boundary": {"window": 2, "boundary": "sentence"},
    }
    for label, options in indexes.items():
        yield count(f"index add {label}", "add_index", "other", replace=True, **options)
    yield scan("index drop", "drop_index", "other", heavy=True)
    yield count("check", "check")
    yield count("compact", "compact", to=copy)
    yield count("merge", "merge", copy, id_prefix=route)
