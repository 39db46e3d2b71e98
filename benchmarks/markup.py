"""Time `coocdb add` on web pages, against their parser alone and adding their plain text.

python benchmarks/markup.py CORPUS.txt|FOLDER_OF_PAGES [--megabytes 20] [--repeats 3]
"""

import argparse
import html
import shutil
import tempfile
import time
from itertools import islice
from pathlib import Path

from measure import coocdb
from selectolax.lexbor import LexborHTMLParser

from coocdb.options.ingest import SourceOptions
from coocdb.sources.documents.web_pages import visible_text
from coocdb.sources.origin import Origin

TARGET = 1.5
MENU = "".join(f'<li><a href="/section/{n}">Section {n}</a></li>' for n in range(10))
PAGE = (
    '<!DOCTYPE html><html><head><meta charset="utf-8"><title>Page</title><style>p {{ margin: 0 }}'
    "</style><script>var seen = 0;</script></head>\n<body><nav><ul>{menu}</ul></nav>\n{body}</body>"
)


def write_pages(corpus: Path, folder: Path, megabytes: float) -> None:
    """Pages of 50 paragraphs, each a line of the corpus with its first word in italics."""
    with corpus.open(encoding="utf-8") as file:
        lines = iter(file.readlines(int(megabytes * 1e6)))
    for number, some in enumerate(iter(lambda: list(islice(lines, 50)), [])):
        parts = (html.escape(line).partition(" ") for line in some)
        body = "".join(f'<p class="text"><i>{first}</i> {rest}</p>' for first, _, rest in parts)
        (folder / f"{number}.html").write_text(PAGE.format(menu=MENU, body=body), encoding="utf-8")


def parser_seconds(pages: Path) -> float:
    started = time.process_time()
    for page in pages.iterdir():
        LexborHTMLParser(page.read_bytes()).text()
    return time.process_time() - started


def adding_seconds(folder: Path) -> float:
    store = folder.with_suffix(".duckdb")
    seconds = coocdb("add", store, folder, "--encoding", "utf-8").processor_seconds
    store.unlink()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="text with a paragraph a line, or UTF-8 pages")
    parser.add_argument("--megabytes", type=float, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pages, texts = Path(scratch, "pages"), Path(scratch, "texts")
        texts.mkdir()
        if arguments.corpus.is_dir():
            shutil.copytree(arguments.corpus, pages)
        else:
            pages.mkdir()
            write_pages(arguments.corpus, pages, arguments.megabytes)
        for page in pages.iterdir():
            text = visible_text(page.read_text(encoding="utf-8"), Origin("", SourceOptions()))
            (texts / f"{page.stem}.txt").write_text(text, encoding="utf-8")
        runs = [
            (parser_seconds(pages), adding_seconds(texts), adding_seconds(pages))
            for _ in range(arguments.repeats)
        ]
    parsing, plain, marked_up = map(min, zip(*runs, strict=True))
    print(f"Processor time: parser {parsing:.2f} s, text {plain:.2f} s, HTML {marked_up:.2f} s")
    print(f"HTML / (parser + text): {marked_up / (parsing + plain):.2f}  (target: {TARGET})")


if __name__ == "__main__":
    main()
