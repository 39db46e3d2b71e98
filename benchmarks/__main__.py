"""Run benchmark cases, print the manual's tables, and say which targets are missed.

Without a name, list the cases. `headline` names the short group, and `all` every case.
"""

import argparse
import compileall
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import tables
from benchmarks.case import Case, Figure, all_cases
from benchmarks.run import Run

ROOT = Path(__file__).resolve().parent.parent
MANUAL = ROOT / "docs" / "benchmarks.md"


def parse_arguments(cases: dict[str, Case]) -> argparse.Namespace:
    def path(text: str) -> Path:
        if not Path(text).exists():
            raise argparse.ArgumentTypeError(f"{text} does not exist")
        return Path(text).resolve()

    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME")
    add("--corpora", type=path, default=".", metavar="FOLDER", help="where the corpora are")
    add("--corpus", type=path, metavar="FILE", help="use this in place of each case's own corpus")
    add("--glove", type=path, metavar="FOLDER", help="a built Stanford GloVe")
    add("--baseline", type=path, metavar="FOLDER", help="another checkout to compare with")
    add("--repeats", type=int, metavar="N", help="default: 3, or 1 for the longest cases")
    add("--scale", type=float, default=1, help="multiply durations and generated inputs by this")
    add("--write", action="store_true", help="replace the tables in docs/benchmarks.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*cases, "headline", "all"}:
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    if arguments.baseline and not (arguments.baseline / "coocdb").is_dir():
        parser.error(f"{arguments.baseline} is not a checkout of coocdb")
    if arguments.write and (arguments.corpus or arguments.scale != 1):
        parser.error("the manual's figures are those without --corpus and --scale")
    return arguments


def run_once(run: Run, checkout: Path) -> list[Figure] | None:
    """Run a case in a fresh process, on a checkout's code. Return None if it fails."""
    # The folder `path` holds only these benchmarks, so they hide those of the checkout.
    search_path = os.pathsep.join([str(run.shared / "path"), str(checkout)])
    with tempfile.TemporaryDirectory(dir=run.shared) as folder:
        done = subprocess.run(
            [sys.executable, "-c", "import benchmarks.run; benchmarks.run.main()"],
            input=pickle.dumps(run),
            cwd=folder,
            env=os.environ | {"PYTHONPATH": search_path},
        )
        return None if done.returncode else pickle.loads(Path(folder, "figures").read_bytes())


def run_case(case: Case, corpus: Path, arguments: argparse.Namespace, shared: Path) -> list[list]:
    """Return the figures of each repeat, for this checkout and for the baseline.

    The two take turns to go first, so that a slow spell of the machine falls on both.
    A side that fails is not run again, and has no figures.
    """
    checkouts = {"current": ROOT, "baseline": arguments.baseline}
    results = {side: [] for side, checkout in checkouts.items() if checkout}
    for repeat in range(arguments.repeats or case.repeats):
        for side in sorted(results, reverse=repeat % 2 == 0):
            run = Run(case, corpus, arguments.glove, arguments.scale, repeat, side, shared)
            if (figures := run_once(run, checkouts[side])) is None:
                del results[side]
            else:
                results[side].append(figures)
    return [results.get(side, []) for side in checkouts]


def report(case: Case, rows: list[tables.Row], write: bool) -> list[str]:
    """Print a case's tables, and return a line for each figure that falls short."""
    table = tables.manual_table(case, rows)
    print(table, flush=True)
    # A table without its peer would replace a fuller one.
    if write and all(row.target()[1] is not None for row in rows):
        manual = MANUAL.read_text(encoding="utf-8")
        MANUAL.write_text(tables.replace_table(manual, case, table), encoding="utf-8")
    if any(row.baseline for row in rows):
        print(f"\n{tables.baseline_table(rows)}", flush=True)
    return [f"{case.name}: {problem}" for row in rows for problem in row.problems()]


def main() -> int:
    cases = all_cases()
    arguments = parse_arguments(cases)
    if not arguments.names:
        for case in cases.values():
            print(f"{case.name:20}{'headline' * case.headline:10}{case.summary}")
        return 0
    chosen = [
        case
        for name in arguments.names
        for case in cases.values()
        if name in (case.name, "all") or (name == "headline" and case.headline)
    ]
    for checkout in filter(None, (ROOT, arguments.baseline)):
        compileall.compile_dir(checkout / "coocdb", quiet=2)  # or the first repeat would pay
    problems = []
    with tempfile.TemporaryDirectory() as folder:
        shared = Path(folder)
        (shared / "path").mkdir()
        (shared / "path" / "benchmarks").symlink_to(ROOT / "benchmarks")
        for case in dict.fromkeys(chosen):
            corpus = case.corpus and (arguments.corpus or arguments.corpora / case.corpus)
            if corpus and not corpus.exists():
                problems.append(f"{case.name}: not run, since there is no {corpus}")
                continue
            print(f"\n{case.name}: {case.summary}\n", flush=True)
            current, baseline = run_case(case, corpus, arguments, shared)
            if not current:
                problems.append(f"{case.name}: failed")
                continue
            if arguments.baseline and not baseline:
                problems.append(f"{case.name}: not compared, since it failed on the baseline")
            problems += report(case, tables.rows_of(current, baseline), arguments.write)
    print("", *(problems or ["Every target is met."]), sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
