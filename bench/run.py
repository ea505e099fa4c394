#!/usr/bin/env python3
"""Builds mini-dfs, fetches its peers, times them side by side and checks that the outputs agree.

Needs Linux, GNU time, Maven, a JDK and Go. With no CASE it runs all cases of the tables in
docs/performance.md. Each module in cases/ lists its cases in `CASES`.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from harness import REPO, TARGET, Bench, Case, tables

BENCH_DIRECTORY = Path(__file__).resolve().parent
VENV = TARGET / "bench"


def enter_venv() -> None:
    """Re-executes this script in a virtual environment with the peers from PyPI."""
    requirements, installed = BENCH_DIRECTORY / "requirements.txt", VENV / "requirements.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
        subprocess.run([VENV / "bin/pip", "install", "--quiet", "-r", requirements], check=True)
        installed.write_text(requirements.read_text())
    if Path(sys.prefix) != VENV:
        python = str(VENV / "bin/python")
        os.execv(python, [python, *sys.argv])


def find_cases() -> dict[str, Case]:
    modules = [f"cases.{path.stem}" for path in sorted((BENCH_DIRECTORY / "cases").glob("*.py"))]
    case_lists = (getattr(importlib.import_module(module), "CASES", []) for module in modules)
    return {case.name: case for cases in case_lists for case in cases}


def run_case(case: Case, bench: Bench, write: bool) -> None:
    # The system's temporary directory may be a tmpfs, where a sync is a no-op.
    with tempfile.TemporaryDirectory(dir=TARGET) as directory, chdir(directory):
        os.environ["MINI_DFS_HOME"] = f"{directory}/embedded"
        for row in case.run(bench):
            print(tables.format_row(row), flush=True)
            if write and case.table:
                tables.update_table(REPO / "docs/performance.md", case.table, row)


def main() -> None:
    enter_venv()
    cases = find_cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--scale", type=float, default=1, help="factor for each input's size")
    parser.add_argument("--seed", type=int, default=1, help="seed of the inputs")
    parser.add_argument("--runs", type=int, default=3, help="runs per side; slow peers run once")
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER", help="peers to skip")
    parser.add_argument("--binary", type=Path, help="benchmark this binary instead of building")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    if options.write and (options.scale != 1 or options.skip):
        parser.error("--write requires --scale 1 and no --skip")

    if not options.binary:
        build = ["cargo", "build", "--release", "--bins", "--example", "wordcount"]
        subprocess.run(build, cwd=REPO, check=True)
    binary = (options.binary or TARGET / "release/mini-dfs").resolve()
    bench = Bench(binary, options.scale, options.seed, options.runs, options.skip)
    # PYTHONUNBUFFERED would make a streaming script issue one system call per line.
    for name in ["HADOOP_CONF_DIR", "PYTHONUNBUFFERED", "MINI_DFS_FS"]:
        os.environ.pop(name, None)

    print(tables.TABLE_HEADER)
    failed_cases = []
    for name in options.cases or [name for name, case in cases.items() if case.table]:
        try:
            run_case(cases[name], bench, options.write)
        except SystemExit as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            failed_cases.append(name)
    if failed_cases:
        sys.exit(f"benchmark cases failed: {', '.join(failed_cases)}")


if __name__ == "__main__":
    main()
