"""Runs a release build of mini-dfs, and prints Markdown tables."""

import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
TARGET = SCRIPT_DIRECTORY.parents[1] / "target"
BINARY = TARGET / "release/mini-dfs"

Run = dict[str, Any]


def run_mini_dfs(*arguments: str | Path) -> str:
    if not BINARY.exists():
        sys.exit(f"{BINARY} is missing; run `cargo build --release`")
    result = subprocess.run([BINARY, *arguments], check=False, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def simulate(*arguments: str | Path) -> list[Run]:
    runs: list[Run] = json.loads(run_mini_dfs("sim", "--json", *arguments))["runs"]
    return runs


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def compute_locality_percent(runs: Iterable[Run], *levels: str) -> float:
    """Returns the percentage of maps at the locality `levels`."""
    runs = list(runs)
    map_count: int = sum(run["maps"] for run in runs)
    matching_map_count: int = sum(run[level] for run in runs for level in levels)
    return 100 * matching_map_count / map_count
