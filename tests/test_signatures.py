"""The signatures, the command line and the reference follow from the same declarations.

`python tests/test_signatures.py` writes coocdb/options/keywords.py from them.
"""

import ast
import inspect
import pickle
import pydoc
import re
import subprocess
import sys
import textwrap
import typing
from collections.abc import Sequence
from pathlib import Path

import pytest
import typer

import coocdb
from coocdb.cli import build_app
from coocdb.cli.commands import COMMANDS
from coocdb.errors import with_keywords
from coocdb.options.access import AccessOptions, ProgressOptions
from coocdb.options.analysis import EmbedOptions, PlotOptions
from coocdb.options.base import FilePath, Word, declared
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.options.ingest import AddOptions, InputFormat, SourceOptions, UpdateOptions
from coocdb.options.query import CellValues, KwicOptions, MatrixOptions, Ranking, SelectionOptions
from coocdb.options.signatures import options_of

ROOT = Path(__file__).parent.parent
KEYWORDS = ROOT / "coocdb" / "options" / "keywords.py"
HEADER = '''"""The options that several methods share, as editors and type checkers read them.

Do not edit: `python tests/test_signatures.py` writes this from the declarations.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypedDict

from coocdb.options.base import FilePath, Word, Words
from coocdb.options.ingest import InputFormat
from coocdb.options.query import CellValues, Ranking
'''
# Long lists of choices are written by their names.
NAMED = {InputFormat: "InputFormat", CellValues: "CellValues", Ranking: "Ranking"}
SELECTION = dict(declared(SelectionOptions))
WHERE = {"where": SELECTION.pop("where")}  # apart, since `compare` requires it
EMBED = declared(EmbedOptions)
del EMBED["dimensions"]  # `embed` also takes it by position
# Each TypedDict, its base, and the options that it adds.
SHARED = [
    ("AccessKeywords", "TypedDict", declared(AccessOptions, ProgressOptions)),
    ("CountingKeywords", "AccessKeywords", declared(CountingOptions)),
    ("StoreKeywords", "CountingKeywords", declared(TokenOptions)),
    ("AddKeywords", "StoreKeywords", declared(AddOptions, SourceOptions)),
    ("UpdateKeywords", "AccessKeywords", declared(UpdateOptions)),
    ("SelectionKeywords", "CountingKeywords", SELECTION),
    ("ScopeKeywords", "SelectionKeywords", WHERE),
    ("MatrixKeywords", "ScopeKeywords", declared(MatrixOptions)),
    ("KwicKeywords", "ScopeKeywords", declared(KwicOptions)),
    ("EmbedKeywords", "ScopeKeywords", EMBED),
    ("PlotKeywords", "ScopeKeywords", declared(PlotOptions)),
]


def keyword_type(option):
    """The source of the type that a caller may pass for an option."""
    kind = option.kind
    if option.python:
        source = option.python
    elif option.choices:
        source = NAMED.get(kind, f"Literal{list(option.choices)}")
    elif typing.get_origin(kind) is Sequence:
        source = "Words | FilePath | Iterable[Word | FilePath]" if option.files else "Words"
    else:
        source = "Word" if kind == Word else "FilePath" if kind == FilePath else kind.__name__
    return f"{source} | None"


def keywords_source():
    lines = [HEADER]
    for name, base, options in SHARED:
        lines.append(f"class {name}({base}, total=False):")
        for each in options.values():
            help = textwrap.fill(with_keywords(each.help), 90, subsequent_indent="    ")
            lines += [f"    {each.name}: {keyword_type(each)}", f'    """{help}"""']
    return "\n".join(lines) + "\n"


def functions():
    methods = [each for name, each in vars(coocdb.Store).items() if not name.startswith("_")]
    methods = [each for each in methods if len(inspect.signature(each).parameters) > 1]
    return [coocdb.open, coocdb.Store.__init__, *methods]


def test_the_shared_keywords_are_the_declared_ones():
    def shape(source):
        return [ast.dump(node) for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]

    written = KEYWORDS.read_text(encoding="utf-8")
    assert shape(written) == shape(keywords_source()), "run `python tests/test_signatures.py`"


def test_each_signature_has_its_declared_options_with_their_types_and_help():
    names = {}
    exec(HEADER, names)
    for function in functions():
        taken, parameters = options_of(function), inspect.signature(function).parameters
        by_name = {name for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}
        assert by_name <= set(taken.offered) <= set(parameters), function
        shown, written = pydoc.render_doc(function), inspect.unwrap(function)
        *own, rest = inspect.signature(written).parameters.values()
        shared = typing.get_args(rest.annotation)[0].__annotations__
        assert set(shared) <= set(taken.declared), function
        for name, option in taken.offered.items():
            assert f"{name}: {with_keywords(option.help)}" in shown
            if option.kind is not typing.Any:
                assert parameters[name].annotation | None == eval(keyword_type(option), names), name
        # An editor shows the docstring as it is written.
        for name in {p.name for p in own} & set(taken.offered):
            assert f"`{name}`" in written.__doc__, (function, name)
            assert re.search(rf"\b{name}\b", inspect.getsource(written).rpartition('"""')[2])


def test_each_command_has_the_options_of_its_method():
    methods = {"add": "add_files", "index add": "add_index", "index drop": "drop_index"}
    methods["index list"] = "indexes"
    root = typer.main.get_command(build_app())
    for command in (each for each in COMMANDS if each.opens_store):
        parsed = root
        for part in command.name.split():
            parsed = parsed.commands[part]
        flags = {p.name for p in parsed.params if p.param_type_name == "option" and not p.hidden}
        method = getattr(coocdb.Store, methods.get(command.name, command.name))
        printing = {"format", "limit"} if command.name == "matrix" else {"format"}
        printing |= set() if command.name == "embed" else {"out"}
        assert flags - printing == set(options_of(method).offered) - {"progress"}, command.name


def test_mypy_rejects_wrong_calls_and_accepts_the_manual(tmp_path):
    wrong = [
        'store.collocates("oil", by="pmii")',
        'store.collocates("oil", limit="ten")',
        'store.collocates("oil", windoww=3)',
        "coocdb.open(windw=5)",
        'store.trend("oil", "gas")',
    ]
    start = ["import coocdb", "store = coocdb.open()"]
    (tmp_path / "wrong.py").write_text("\n".join(start + wrong))
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        code = []
        blocks = re.findall(r"(?ms)^```(python|pycon)\n(.*?)^```$", page.read_text("utf-8"))
        for language, body in blocks:
            code += [body] if language == "python" else re.findall(r"(?m)^[>.]{3} (.*)", body)
        if code:
            opening = start if "coocdb.open(" not in "".join(code) else start[:1]
            (tmp_path / f"page_{page.stem}.py").write_text("\n".join(opening + code), "utf-8")
    files = sorted(tmp_path.glob("*.py"))
    assert len(files) > 4
    # With the project's own settings, mypy takes the package from its cache.
    command = [sys.executable, "-m", "mypy", *files]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    # The manual uses libraries that have no types.
    errors = set(re.findall(r"(\w+)\.py:(\d+): error(?!.*\[import-)", printed))
    assert errors == {("wrong", str(len(start) + 1 + n)) for n in range(len(wrong))}, printed


def test_a_store_on_a_file_pickles_with_its_options(tmp_path):
    store = pickle.loads(pickle.dumps(coocdb.open(tmp_path / "s.duckdb", window=1, stopwords="en")))
    store.add(["oil and gas prices"])
    assert store.collocates("oil")["context"].to_pylist() == ["gas"]
    reader = pickle.loads(pickle.dumps(coocdb.open(store.path, read_only=True)))
    assert reader.read_only and reader.info()["documents"] == 1
    with pytest.raises(coocdb.StoreError, match="in memory"):
        pickle.dumps(coocdb.open())


def test_progress_goes_to_the_call_or_else_to_the_store():
    of_store, of_call = [], []
    store = coocdb.open(progress=lambda *step: of_store.append(step))
    store.add([{"text": "oil gas", "year": year} for year in (1, 2, 3)])
    assert of_store
    of_store.clear()
    store.add(["coal"], progress=lambda *step: of_call.append(step))
    assert of_call and not of_store
    with pytest.raises(coocdb.OptionError, match="`progress` must be a function"):
        store.info(progress=True)


if __name__ == "__main__":
    KEYWORDS.write_text(keywords_source(), encoding="utf-8")
    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", KEYWORDS], check=True)
