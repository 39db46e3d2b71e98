"""Imports run one way, and few of them are late."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "coocdb"
# Each package or module imports only from those before it.
LAYERS = """
    errors __init__ display reports runtime stopwords options text fields sources matrices exports
    plots results storage counting indexing writes queries analysis opening store sklearn
    web cli __main__
""".split()  # noqa: SIM905
# They import what a call needs when it is made, so that `import coocdb` and `--help` are quick.
FRONTS = {"results", "opening", "store", "cli"}
# Libraries that most calls do without, and that would take a good part of a short one to load.
SLOW_LIBRARIES = {
    "pyarrow",
    "Stemmer",
    "ctypes",
    "filelock",
    "icu4py",
    "langcodes",
    "regex",
    "rich",
    "scipy",
    "sentencex",
}


def module_of(file):
    return ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)


def layer_of(module):
    return module.split(".")[1]


FILES = {module_of(file): file for file in PACKAGE.rglob("*.py")}


def imports_in(node, is_late=False):
    """The name of each thing imported at run time, and whether that is inside a function."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, is_late) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ((f"{node.module}.{alias.name}", is_late) for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child, is_late or isinstance(node, ast.FunctionDef))


def home_of(name):
    """The module of coocdb that holds a name, or else its library."""
    for candidate in (name, f"{name}.__init__"):
        if candidate in FILES:
            return candidate
    return home_of(name.rpartition(".")[0]) if "." in name else name


@pytest.fixture(scope="module")
def imports():
    return {
        (module, home_of(name), is_late)
        for module, file in FILES.items()
        for name, is_late in imports_in(ast.parse(file.read_bytes()))
    }


def test_every_package_has_a_layer():
    assert {layer_of(module) for module in FILES} == set(LAYERS)


def test_packages_import_only_from_lower_layers(imports):
    upward = {
        (module, target)
        for module, target, _ in imports
        if target in FILES and LAYERS.index(layer_of(target)) > LAYERS.index(layer_of(module))
    }
    assert upward == set()


def test_modules_form_no_cycle(imports):
    graph = TopologicalSorter()
    for module, target, _ in imports:
        graph.add(module, target)
    assert set(graph.static_order()) >= {module for module, _, _ in imports}


def test_late_imports_only_keep_the_start_quick(imports):
    late = {
        (module, target)
        for module, target, is_late in imports
        if is_late and layer_of(module) not in FRONTS and target not in SLOW_LIBRARIES
    }
    assert late == set()
