"""The manual's examples print what it shows, and it leaves nothing out.

Each page runs from top to bottom in a folder of its own that holds the sample corpus. In `console`
and `pycon` blocks the output is compared, and `...` stands for anything; `python` blocks must run;
other blocks are only shown. `python tests/test_docs.py [PAGE...]` writes the actual output into
the pages, and the option declarations into docs/reference/cli.md.
"""

import doctest
import inspect
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import traceback
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
import typer
from systems import IS_WINDOWS

import coocdb
import coocdb.cli
from coocdb.cli.commands import COMMANDS
from coocdb.options.base import flag

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
REFERENCE = DOCS / "reference"
MANUAL = sorted(page for page in DOCS.rglob("*.md") if page.name != "README.md")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", DOCS / "README.md", *MANUAL]
RUN = [page for page in PAGES if page.name != "benchmarks.md"]  # which needs other corpora

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EXAMPLES = {
    "console": re.compile(r"^(\$ (?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", re.MULTILINE),
    "pycon": re.compile(r"^(>>> .*\n(?:\.\.\. .*\n)*)((?:(?!>>> ).*\n)*)", re.MULTILINE),
}
GENERATED = "<!-- The rest is written from the code by `python tests/test_docs.py`. -->\n"


class Reader:
    """Someone who types a page's examples in, one after the other."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.names = {"__name__": "__main__"}
        shutil.copytree(DOCS / "sample", folder / "docs" / "sample")

    def page(self, text: str) -> str:
        """The page, with what was really printed wherever it shows something else."""
        return BLOCK.sub(self._block, text)

    def printed(self, language: str, source: str) -> str:
        screen = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\n", write_through=True)
        with chdir(self.folder), redirect_stdout(screen), redirect_stderr(screen):
            (self._shell if language == "console" else self._python)(source)
        output = screen.buffer.getvalue().decode().replace(f"{self.folder}{os.sep}", "")
        return re.sub(r" +$", "", output, flags=re.MULTILINE)

    def _block(self, block: re.Match) -> str:
        language, body = block.groups()

        def corrected(example: re.Match) -> str:
            typed, shown = example.groups()
            printed = self.printed(language, re.sub(r"(?m)^(\$|>>>|\.\.\.) ", "", typed))
            agrees = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
            return typed + (shown if agrees else printed)

        if language == "python":
            with chdir(self.folder):
                exec(body, self.names)
        elif language in EXAMPLES:
            body = EXAMPLES[language].sub(corrected, body)
        return f"```{language}\n{body}```"

    def _shell(self, line: str) -> None:
        for command in line.replace("\\\n", "").split("&&"):
            program, *arguments = shlex.split(command.replace("uv run --no-dev", ""), comments=True)
            if program == "coocdb":
                coocdb.cli.run(arguments)
            elif IS_WINDOWS:
                _as_a_posix_shell(program, arguments)
            else:
                print(subprocess.check_output(command, shell=True, text=True), end="")

    def _python(self, statement: str) -> None:
        try:
            exec(compile(statement, "<example>", "single"), self.names)
        except coocdb.Error as error:
            print("Traceback (most recent call last):\n  ...")
            print(*traceback.format_exception_only(error), end="")


def _as_a_posix_shell(program: str, arguments: list[str]) -> None:
    """Do what the few shell commands of the manual do, for a system that lacks them."""
    match program, *arguments:
        case "printf", text, ">", file:
            Path(file).write_bytes(text.replace(r"\n", "\n").replace(r"\t", "\t").encode())
        case "echo", text, ">", file:
            Path(file).write_bytes(f"{text}\n".encode())
        case "mkdir", folder:
            Path(folder).mkdir()
        case "mv", old, new:
            Path(old).rename(new)
        case "rm", file:
            Path(file).unlink()
        case _:
            raise NotImplementedError(shlex.join([program, *arguments]))


def declared(name: str):
    """A command as the command line parses it."""
    command = typer.main.get_command(coocdb.cli.build_app(name.split()[0]))
    for part in name.split():
        command = command.commands[part]
    return command


def cli_reference() -> str:
    """Every command, and then the groups of options that several of them take."""
    takers = {}
    for command in COMMANDS:
        for heading in dict.fromkeys(each.heading for each in command.options.values()):
            takers.setdefault(heading, []).append(command)
    shared = [heading for heading in takers if len(takers[heading]) > 3 and heading != "Options"]
    parts, sections = ["## Commands"], {}
    for command in sorted(COMMANDS, key=lambda command: command.name):
        parameters = [each for each in declared(command.name).params if not each.hidden]
        rows = {each.name: _row(each) for each in parameters if each.param_type_name == "option"}
        taken = [heading for heading in shared if command in takers[heading]]
        for name, option in command.options.items():
            if option.heading in shared and name in rows:
                sections.setdefault(option.heading, {})[name] = rows.pop(name)
        arguments = [each for each in parameters if each.param_type_name == "argument"]
        refused = _as_markdown(", ".join(map(flag, command.refused)))
        links = dict.fromkeys(f"[{title}](#{title.lower()})" for title in taken)
        parts += [
            f"### {command.name}",
            f"`coocdb {command.name} {' '.join(map(_usage, arguments))}`",
            _as_markdown(inspect.getdoc(command.function)),
            f"```sh\ncoocdb {command.example}\n```",
            _table([*map(_row, arguments[1:]), *rows.values()]),
            links and f"Shared options: {', '.join(links)}{refused and f'; but not {refused}'}.",
        ]
    parts.append("## Shared options")
    for title, rows in sections.items():
        parts += [f"### {title}", _table(list(rows.values()))]
    return "\n" + "\n\n".join(filter(None, parts)) + "\n"


def _usage(argument) -> str:
    name = argument.metavar or argument.name.upper() + "..." * (argument.nargs == -1)
    return name if argument.required or name.startswith("[") else f"[{name}]"


def _row(parameter) -> str:
    if parameter.param_type_name == "argument":
        spelling = _usage(parameter)
    else:
        spelling = f"{parameter.opts[0]} {parameter.metavar or ''}".strip()
    cells = (f"`{spelling}`", _as_markdown(parameter.help))
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _as_markdown(help: str) -> str:
    return re.sub(r"--[a-z-]+", r"`\g<0>`", help)


def _table(rows: list[str]) -> str:
    return "\n".join(["| Argument | Meaning |", "|---|---|", *rows]) if rows else ""


def read(page: Path) -> str:
    return page.read_text(encoding="utf-8")


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", read(page)))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", RUN, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, tmp_path):
    assert Reader(tmp_path).page(read(page)) == read(page)


def test_the_first_command_of_the_readme_can_be_run_twice(tmp_path):
    (_, command), (_, shown), *_ = BLOCK.findall(read(ROOT / "README.md"))
    reader = Reader(tmp_path)
    assert reader.printed("console", command) == shown
    again = shown.replace("added 240, skipped 0", "added 0, skipped 240")
    assert reader.printed("console", command) == again


def test_the_cli_reference_has_every_command_and_option():
    written = read(REFERENCE / "cli.md").partition(GENERATED)[2]
    assert written == cli_reference(), "run `python tests/test_docs.py docs/reference/cli.md`"


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_help_has_an_example_with_real_options(command):
    parsed = declared(command.name)
    assert f"Example: coocdb {command.name} " in parsed.help
    options = {spelling for each in parsed.params for spelling in each.opts}
    assert {word for word in shlex.split(command.example) if word.startswith("--")} <= options


def test_the_manual_names_only_options_that_exist():
    parameters = [each for command in COMMANDS for each in declared(command.name).params]
    known = {spelling for each in parameters for spelling in each.opts}
    of_other_programs = {"--headless", "--convert-to", "--help", "--version", "--extra", "--no-dev"}
    of_other_programs |= {"--nworkers", "--nthreads", "--memory-limit", "--local-directory"}
    for page in RUN:
        named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", read(page)))
        assert named <= known | of_other_programs, page.name


def test_the_python_reference_is_complete():
    text = read(REFERENCE / "python.md")
    owners = {"store": coocdb.Store, "matrix": coocdb.Matrix, "vectors": coocdb.Vectors}
    methods = [name for name in dir(coocdb.Store) if not name.startswith("_")]
    assert [name for name in methods if f"`store.{name}(" not in text] == []
    assert [name for name in coocdb.__all__ if not re.search(rf"`(coocdb\.)?{name}\b", text)] == []
    for owner, method in re.findall(r"`(store|matrix|vectors)\.(\w+)\(", text):
        assert hasattr(owners[owner], method)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", BLOCK.sub("", read(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_index_lists_every_page():
    index = read(DOCS / "README.md")
    assert [page for page in MANUAL if f"({page.relative_to(DOCS).as_posix()})" not in index] == []


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or RUN):
        prose, marker, _ = read(page).partition(GENERATED)
        with tempfile.TemporaryDirectory() as folder:
            prose = Reader(Path(folder)).page(prose)
        page.write_text(prose + (marker and marker + cli_reference()), "utf-8", newline="\n")
