"""Make format-N.tar.xz, the stores of a released format that the tests upgrade.

Run it with coocdb 0.1.0 (commit 05cf6a8) for format 1, and with 0.2.0 (5d6e2a6) for format 2.
Stores record their folder, so give a neutral one that does not exist yet, such as /data/mill.
An archive holds the files in SOURCES, the stores, and in `answers.json` what that version answered
about each store.

- `s.duckdb` has four indexes and vectors. `log/` holds a write-ahead log with later changes to it.
- `rich.duckdb` has a treebank, and documents merged from `shard/shard.duckdb`. In format 2 it also
  has indexes of terms, and fields that `update` set and unset.
- `baskets.duckdb` has baskets.
- `parts.duckdb`, in format 2, keeps documents and cells in Parquet parts. Some of its documents
  were removed or updated.
"""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import coocdb

FORMAT = {"0.1.0": 1, "0.2.0": 2}[coocdb.__version__]
SOURCES = {
    "notes.txt": (
        "The mill ground wheat all day.\nRain fell on the mill.\nA secret otter swam by.\n"
    ),
    "letters/anna.txt": "The harvest came late.\n\nWheat was dear, and rye was cheap.\n",
    "letters/ben.txt": "Oil prices rose. Wheat prices fell.\n",
    "sales.csv": (
        "id;text;datum;preis\n"
        "s1;Der Weizen ist teuer.;15.03.2024;9,5\n"
        "s2;Der Roggen ist billig.;28.12.2019;1.234,5\n"
        "s3;Die Mühle steht still.;02.01.2025;12\n"
    ),
    "mixed.jsonl": (
        '{"id": "m1", "text": "Oil prices fell.", "year": 1999, "zip": 10001, "topics": ["oil"]}\n'
        '{"id": "m2", "text": "Rye prices rose.", "year": "unknown", "zip": "02134"}\n'
        '{"id": "m3", "text": "", "day": "2020-01-01", "place": {"town": "Ely"}}\n'
    ),
    "shop/orders.csv": "order,item\n1,rye\n1,oats\n2,rye\n2,wheat\n2,oats\n",
    "shop/parsed.conllu": (
        "# newdoc id = p1\n"
        "1\tMills\tmill\tNOUN\t_\t_\t2\tnsubj\t_\t_\n"
        "2\tground\tgrind\tVERB\t_\t_\t0\troot\t_\t_\n"
        "3\twheat\twheat\tNOUN\t_\t_\t2\tobj\t_\t_\n\n"
        "1\tPrices\tprice\tNOUN\t_\t_\t2\tnsubj\t_\t_\n"
        "2\trose\trise\tVERB\t_\t_\t0\troot\t_\t_\n\n"
    ),
    "shop/weights.tsv": (
        "text\tweight\tsacks\nA sack of rye.\t1.250\t1,2\nA sack of oats.\t2.500\t3\n"
    ),
    "shop/patients.csv": (
        "id,text,ward,diagnosis\n"
        "w1,Dr. Ames came at noon. The fever fell.,north,ague\n"
        "w2,The cough stayed. Oil prices did not help.,south,croup\n"
        "w3,He went home.,south,gout\n"
    ),
    "shard/letters/cleo.txt": "Barley sold well. We bought oil. Prices rose again.\n",
}
TAGGED = {
    "id": "t1",
    "tokens": [["dear", "wheat"], ["cheap", "rye", "fell"]],
    "tags": [["ADJ", "NOUN"], ["ADJ", "NOUN", "VERB"]],
}


def answers(store):
    queries = [
        "SELECT id, text, length, source, epoch_us(added_at), fields::VARCHAR FROM documents "
        "ORDER BY id",
        "SELECT id FROM _document ORDER BY number",
        "FROM tokens ORDER BY ALL",
        "SELECT identity, revision FROM _store",
        *(
            f"FROM {index}.{view} ORDER BY ALL"
            for index in store.indexes()["name"].to_pylist()
            for view in ("vocabulary", "counts")
        ),
    ]
    if FORMAT == 2:  # format 1 did not read local dates and numbers
        queries += ["SELECT COLUMNS(* EXCLUDE (added_at))::VARCHAR FROM documents ORDER BY id"]
    if store.info()["vectors"]:
        queries += [
            "SELECT word, vector FROM vectors",
            "SELECT stale, words, dimensions, epoch_us(made_at), settings::VARCHAR "
            "FROM vectors_info",
        ]
    tables = {query: store.sql(query).to_pydict().values() for query in queries}
    return {query: list(zip(*columns, strict=True)) for query, columns in tables.items()}


def make_plain_store():
    with coocdb.open("s.duckdb", window=3) as store:
        store.add_files("notes.txt", split="lines")
        store.add([TAGGED])
        store.add_index("dropped", window=1)
        store.add_index("narrow", window=2, direction="left", weighting="harmonic")
        store.add_index("sentences", context="sentence", stopwords=["the", "a"])
        store.add_index("nouns", tags=["NOUN"], context_tags=["ADJ"])
        store.drop_index("dropped")
        store.add_files(["letters", "sales.csv", "mixed.jsonl"])
        store.add(["Barley needs rain.", "Oats need less rain."])
        store.remove("notes.txt:3")
        store.embed(dimensions=3, min_count=1)
        settled = answers(store)
    Path("log").mkdir()
    shutil.copy("s.duckdb", "log")
    with coocdb.open("s.duckdb") as store:
        store.add([{"id": "late", "text": "Late rain spoiled the wheat."}])
        store.remove("s3")
        shutil.copy("s.duckdb.wal", "log")
        logged = answers(store)
    Path("log/s.duckdb").replace("s.duckdb")
    return {"settled": settled, "logged": logged}


def make_rich_store():
    with coocdb.open("shard/shard.duckdb", boundary="sentence") as shard:
        shard.add_files("shard/letters")
    with coocdb.open("rich.duckdb", boundary="sentence") as store:
        store.add_files(["letters", "shop/parsed.conllu", "shop/weights.tsv", "shop/patients.csv"])
        store.add_index("paragraphs", context="paragraph")
        store.merge("shard/shard.duckdb")
        if FORMAT == 2:
            store.add_index("stems", stem="en", phrases=["oil prices"], stopwords=["the"])
            store.add_index("links", context="dependency", fold=True)
            store.update("w1", unset="diagnosis")
            store.update("w2", set={"ward": "east", "note": "moved"})
            store.embed(index="stems", dimensions=2, min_count=1)
        store.remove("w3")
        return answers(store)


def make_store_of_baskets():
    with coocdb.open("baskets.duckdb") as store:
        store.add_files("shop/orders.csv", basket_field="order", token_field="item")
        return answers(store)


def make_store_with_parts():
    from distributed import Client

    options = {"processes": False, "n_workers": 1, "protocol": "tcp", "host": "127.0.0.1"}
    options |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with Client(**options) as client, coocdb.open("parts.duckdb", boundary="sentence") as store:
        store.add_files(["shop/patients.csv", "sales.csv"], scheduler=client)
        store.update("w1", unset="diagnosis")
        store.compact()  # which writes that update into a part
        store.add_files(["letters", "shop/parsed.conllu"], scheduler=client)
        store.add_index("narrow", window=1, scheduler=client)
        store.update("w2", set={"ward": "east"})
        store.remove("w3")
        store.add_files("notes.txt", split="lines")
        return answers(store)


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main(folder):
    archive = Path(__file__).resolve().with_name(f"format-{FORMAT}.tar.xz")
    folder.mkdir(parents=True)
    os.chdir(folder)
    for name, text in SOURCES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    found = make_plain_store() | {"rich": make_rich_store(), "baskets": make_store_of_baskets()}
    if FORMAT == 2:
        found["parts"] = make_store_with_parts()
    Path("answers.json").write_text(json.dumps(found))
    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(Path().iterdir()):
            tar.add(path, filter=anonymous)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
