"""The inputs that the survey generates: odd shapes of corpus, and the rarer file formats.

Each writer takes a folder and a scale, and gives the path to add.
"""

import gzip
import json
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SAMPLE = Path(__file__).resolve().parent.parent / "docs" / "sample" / "news.jsonl"
LATIN, GREEK = "aeiostnrlm", "αβγδεζηθάέ"
LINES = {"split": "lines"}

Writer = Callable[[Path, float], Path]


@dataclass(frozen=True)
class Input:
    write: Writer
    options: dict = field(default_factory=dict)
    group_by: str = "hash(id) % 10"


def lines(count: float, length: int, words: int = 100_000, letters: str = LATIN) -> list[str]:
    """Generate lines of `length` words, drawn by Zipf's law."""
    shape = max(int(count), 1), length
    ranks = np.exp(np.random.default_rng(0).random(shape) * np.log(words)).astype(int)
    spelling = str.maketrans("0123456789", letters)
    return [" ".join(map(str, line)).translate(spelling) for line in ranks.tolist()]


def sentences(count: float, letters: str = LATIN) -> list[str]:
    """Generate sentences of 20 words, with a comma, and now and then in quotes."""
    clauses = lines(2 * max(int(count), 1), 10, letters=letters)
    pairs = enumerate(zip(clauses[::2], clauses[1::2], strict=True))
    return [("{}, {}." if n % 5 else "“{}, {}?”").format(a.capitalize(), b) for n, (a, b) in pairs]


def joined(parts: list[str], size: int, separator: str = " ") -> list[str]:
    return [separator.join(parts[start : start + size]) for start in range(0, len(parts), size)]


def paragraphs(scale: float) -> list[str]:
    """Generate 200,000 tokens, times the scale, in paragraphs of five sentences."""
    return joined(sentences(10_000 * scale), 5)


def file(name: str, rows: Callable[[float], Iterable[str]]) -> Writer:
    def write(folder: Path, scale: float) -> Path:
        text = "".join(row + "\n" for row in rows(scale)).encode()
        (folder / name).write_bytes(gzip.compress(text, 1) if name.endswith(".gz") else text)
        return folder / name

    return write


def files(suffix: str, texts: Callable[[float], Iterable[str]]) -> Writer:
    def write(folder: Path, scale: float) -> Path:
        (folder := folder / "files").mkdir()
        for number, text in enumerate(texts(scale)):
            (folder / f"{number}{suffix}").write_text(text, encoding="utf-8")
        return folder

    return write


def books(scale: float) -> list[str]:
    prose = paragraphs(3 * scale)
    return joined(prose, -(-len(prose) // 10), "\n\n")


def wide_table(scale: float) -> Iterable[str]:
    yield ",".join(["text", *(f"field{n}" for n in range(500))])
    for row, text in enumerate(lines(1000 * scale, 100)):
        cells = (f"{row % 28 + 1}.03.2024" if n % 10 == 0 else row * n % 1000 for n in range(500))
        yield ",".join([text, *map(str, cells)])


def posts(scale: float) -> Iterable[str]:
    for row, text in enumerate(sentences(20_000 * scale)):
        yield json.dumps({"text": text, "author": f"user{row // 2}", "year": 1990 + row % 30})


def treebank(scale: float) -> Iterable[str]:
    for number, sentence in enumerate(lines(5000 * scale, 20)):
        yield from ["# newdoc"] * (number % 10 == 0)
        for place, word in enumerate(sentence.split(), 1):
            tag, relation = [("NOUN", "obj"), ("ADJ", "amod"), ("VERB", "conj")][len(word) % 3]
            yield f"{place}\t{word}\t{word[:3]}\t{tag}\t_\t_\t{place // 2}\t{relation}\t_\t_"
        yield ""


def orders(scale: float) -> Iterable[str]:
    yield "order,item,minute"
    for row, item in enumerate(lines(200_000 * scale, 1, 5000)):
        yield f"{row // 8},{item},{row * 7 % 60}"


def subtitles(scale: float) -> Iterable[str]:
    for number, text in enumerate(sentences(10_000 * scale), 1):
        yield f"{number}\n00:00:01,000 --> 00:00:02,000\n<i>{text}</i>\n"


def marked_up(root: str) -> Callable[[float], list[str]]:
    def texts(scale: float) -> list[str]:
        bodies = joined(paragraphs(scale), 10, "</p><p>")
        return [f"<{root}><body><p>{body}</p></body></{root}>" for body in bodies]

    return texts


def partitions(folder: Path, scale: float) -> Path:
    texts = paragraphs(scale)
    table = pa.table({"text": texts, "year": np.arange(len(texts)) % 100})
    pq.write_to_dataset(table, folder / "parts", partition_cols=["year"])
    return folder / "parts"


def workbook(folder: Path, scale: float) -> Path:
    import openpyxl

    book = openpyxl.Workbook()
    for row in [("number", "text"), *enumerate(paragraphs(scale))]:
        book.active.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def word_document(folder: Path, scale: float) -> Path:
    import docx

    document = docx.Document()
    for text in paragraphs(scale):
        document.add_paragraph(text)
    document.save(folder / "report.docx")
    return folder / "report.docx"


def pdf(folder: Path, scale: float) -> Path:
    from matplotlib import rc_context
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with rc_context({"pdf.use14corefonts": True}), PdfPages(folder / "paper.pdf") as pages:
        for text in joined(lines(2000 * scale, 12), 50, "\n"):
            page = Figure((8, 11))
            page.text(0.1, 0.1, text, family="Helvetica", weight="medium")
            pages.savefig(page)
    return folder / "paper.pdf"


def archive(folder: Path, scale: float) -> Path:
    texts = files(".txt", paragraphs)(folder, scale)
    return Path(shutil.make_archive(str(folder / "texts"), "zip", texts))


def nested(scale: float) -> list[str]:
    return [json.dumps({"title": t[:20], "post": {"body": t}}) for t in paragraphs(scale)]


def short_lines(scale: float, separator: str) -> list[str]:
    return [line.replace(" ", separator) for line in lines(25_000 * scale, 8, 5000)]


BASKETS = {"basket_field": "order", "token_field": "item"}

# The survey runs every command on these.
SHAPES = {
    "sample": Input(lambda *_: SAMPLE, group_by="year"),
    "books": Input(files(".txt", books), group_by="id"),
    "one-line": Input(file("a.txt", lambda s: [" ".join(sentences(25_000 * s))])),
    "tiny-documents": Input(file("a.txt", lambda s: lines(100_000 * s, 5)), LINES),
    "millions-of-words": Input(file("a.txt", lambda s: lines(50_000 * s, 50, 10**18)), LINES),
    "not-ascii": Input(file("a.txt", lambda s: joined(sentences(15_000 * s, GREEK), 3)), LINES),
    "wide-table": Input(file("a.csv", wide_table), group_by="field7"),
    "many-groups": Input(file("a.jsonl", posts), group_by="author"),
    "many-files": Input(files(".txt", lambda s: sentences(10_000 * s))),
    "window-50": Input(file("a.txt", lambda s: lines(500 * s, 200)), LINES | {"window": 50}),
    "treebank": Input(file("a.conllu", treebank), {"lemmas": True, "fold": True}),
    "baskets": Input(file("a.csv", orders), BASKETS),
}

# These are only added.
FORMATS = {
    "html": Input(files(".html", marked_up("html"))),
    "xml": Input(files(".xml", marked_up("text"))),
    "srt": Input(file("a.srt", subtitles)),
    "docx": Input(word_document),
    "pdf": Input(pdf),
    "xlsx": Input(workbook),
    "zip": Input(archive),
    "partitions": Input(partitions),
    "nested-fields": Input(file("a.jsonl.gz", nested), {"text_field": ["title", "post.body"]}),
    "ignore-quotes": Input(
        file("a.tsv", paragraphs), {"ignore_quotes": True, "column_names": "text"}
    ),
    "social": Input(file("a.txt", lambda s: short_lines(s, " #")), LINES | {"tokenizer": "social"}),
    "basket-lines": Input(
        file("a.txt", lambda s: short_lines(s, ",")), {"input_format": "baskets"}
    ),
    "keywords": Input(
        file("a.csv", lambda s: ["keywords", *short_lines(s, ";")]),
        {"token_field": "keywords", "separator": ";", "delimiter": ","},
    ),
    "sessions": Input(file("a.csv", orders), BASKETS | {"order_field": "minute"}),
    "feed": Input(file("a.txt", paragraphs), LINES | {"commit_every": "200"}),
    "stems": Input(file("a.txt", paragraphs), LINES | {"stem": "en"}),
    "lemmas": Input(file("a.txt", paragraphs), LINES | {"lemmas": True}),
}
