"""The command line: a thin front over `Store`."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

import typer

import coocdb
from coocdb.cli import analysis, queries, server, writes
from coocdb.cli.commands import COMMANDS
from coocdb.cli.parsers import GroupParser
from coocdb.cli.terminal import redirect_as_utf8, say
from coocdb.errors import BusyError, Error, Notice, OptionError, showing_flags

# A command is listed under the title of the module that declares it.
_PANELS = {
    writes.__name__: "Build and maintain a store",
    queries.__name__: "Query and export the counts",
    analysis.__name__: "Vectors, topics and plots",
    server.__name__: "In the browser, and over HTTP",
}
_GROUPS = {"index": "Count the same documents in more ways."}


def build_app(only: str | None = None) -> typer.Typer:
    """Build the Typer application. If `only` names a command, skip the others to start sooner."""
    app = typer.Typer(
        cls=GroupParser, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
    )

    @app.callback()
    def root(
        version: Annotated[
            bool,
            typer.Option("--version", callback=_version, is_eager=True, help="Show the version."),
        ] = False,
    ) -> None:
        """A co-occurrence database: exact word counts that follow every change.

        Example: coocdb add news.duckdb articles/ && coocdb collocates news.duckdb energy
        """

    groups: dict[str, typer.Typer] = {"": app}
    commands = [each for each in COMMANDS if each.name.split()[0] == only] or COMMANDS
    for module, panel in _PANELS.items():
        for command in (each for each in commands if each.function.__module__ == module):
            group = command.name.rpartition(" ")[0]
            if group not in groups:
                groups[group] = typer.Typer(
                    cls=GroupParser, help=_GROUPS[group], no_args_is_help=True
                )
                app.add_typer(groups[group], name=group, rich_help_panel=panel)
            command.register(groups[group], None if group else panel)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    with warnings.catch_warnings(), showing_flags():
        warnings.simplefilter("always", Notice)
        once = lru_cache(16)(say)  # options may be checked more than once
        warnings.showwarning = lambda message, *_, **__: once(f"warning: {message}")
        try:
            build_app(arguments[0] if arguments else None)(arguments, prog_name="coocdb")
        except SystemExit as exit:
            return int(exit.code or 0)
        except Error as error:
            say(f"error: {error}")
            return 3 if isinstance(error, BusyError) else 2 if isinstance(error, OptionError) else 1
        except OverflowError as error:  # such as the date 'infinity', which Python lacks
            say(f"error: a value cannot be shown ({error}). In SQL, cast it to VARCHAR")
            return 1
        except MemoryError:
            say("error: out of memory. Select fewer words or documents, or lower --memory")
            return 1
    return 0


class _WithoutPandas:
    """An import hook that hides pandas.

    Arrow imports pandas if it is installed. No command needs it, and the import takes longer than
    most commands do.
    """

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("no command uses pandas", name=name)


def main() -> None:
    """Run the command in `sys.argv` and exit. The settings here suit a short process."""
    sys.meta_path.insert(0, _WithoutPandas())
    # Idle BLAS threads otherwise spin for a tenth of a second, on cores that counting needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # Garbage collection during imports and at exit would take a fifth of a short command's time.
    gc.set_threshold(50_000)
    sys.unraisablehook = _exit_if_interrupted
    redirect_as_utf8()
    try:
        status = run(sys.argv[1:])
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the work is done
    except KeyboardInterrupt:  # before or after Typer listens for it
        status = 128 + signal.SIGINT
    # Spare the interpreter a last collection of garbage as it exits.
    gc.freeze()
    try:
        sys.stdout.flush()
    except OSError:  # a closed pipe, which the interpreter would report as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def _exit_if_interrupted(unraisable: "sys.UnraisableHookArgs") -> None:
    """Exit on a Ctrl-C inside a finaliser or a callback, which Python would print and then ignore.

    Exiting at once is safe: an unfinished change is undone, as after a crash.
    """
    if unraisable.exc_type is KeyboardInterrupt:
        os._exit(128 + signal.SIGINT)
    sys.__unraisablehook__(unraisable)


def _version(is_asked: bool) -> None:
    if is_asked:
        print(f"coocdb {coocdb.__version__}")
        raise typer.Exit
