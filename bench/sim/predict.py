#!/usr/bin/env python3
"""Predicts a real WordCount's run time from the history of a smaller run, and then measures it."""

import argparse
import json
import os
import random
import tempfile
from collections.abc import Iterator
from itertools import accumulate, count
from pathlib import Path
from statistics import median

from simulator import TARGET, print_header, print_row, run_mini_dfs, simulate

SMALL_FILES = 4


def generate_skewed_files(size: int) -> Iterator[str]:
    """Yields files of Zipf-distributed words, as in prose. The combiner leaves little output."""
    rng, ranks = random.Random(1), range(1, 100_001)
    words, weights = [f"w{rank:x}" for rank in ranks], list(accumulate(1 / rank for rank in ranks))
    lines = [" ".join(rng.choices(words, cum_weights=weights, k=40)) for _ in range(100_000)]
    length = sum(map(len, lines)) // len(lines) + 1
    while True:
        yield "\n".join(rng.choices(lines, k=size // length))


def generate_distinct_files(size: int) -> Iterator[str]:
    """Yields files in which no word repeats, so that all the input is shuffled and written."""
    rng = random.Random(1)
    words = [rng.randbytes(14).hex() for _ in range(size // 32)]
    for file_index in count():
        yield f"{file_index:03}\n".join([*words, ""])


def run_wordcount(directory: str) -> tuple[str, float]:
    """Runs WordCount, and returns the job's id and its duration in seconds."""
    run_mini_dfs("run", "wordcount", directory, "/out")
    run_mini_dfs("rm", "-r", "/out")
    path = max(run_mini_dfs("ls", "-C", "/tmp/hadoop-yarn/staging/*/.history").split())
    history = json.loads(run_mini_dfs("cat", path))
    return history["id"], history["elapsed_s"]


def measure_prediction(
    name: str, files: Iterator[str], scale: int, runs: int, temp_file: Path
) -> None:
    run_mini_dfs("mkdir", "/small", "/large")
    for directory, file_count in [("small", SMALL_FILES), ("large", SMALL_FILES * scale)]:
        for file_index in range(file_count):
            temp_file.write_text(next(files))
            run_mini_dfs("put", "-l", temp_file, f"/{directory}/{file_index}")
    run_mini_dfs("run", "wordcount", "/{small,large}", "/warm")
    times_s = []
    for _ in range(runs):
        job, small_s = run_wordcount("/small")
        [run] = simulate("--job", job, f"--scale={scale}", "--policy=locality-first")
        times_s.append((small_s, run["job_time_s"]["mean"], run_wordcount("/large")[1]))
    medians = [f"{median(column):.2f}" for column in zip(*times_s, strict=True)]
    errors = [f"{predicted_s / real_s - 1:+.0%}" for _, predicted_s, real_s in times_s]
    print_row(name, *medians, ", ".join(errors))
    run_mini_dfs("rm", "-r", "/small", "/large", "/warm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file-mib", type=int, default=32, help="size of each input file in MiB")
    parser.add_argument("--scale", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print_header("Input", "Small run, s", "Predicted, s", "Measured, s", "Error of each prediction")
    # The embedded server may still be deleting replicas when the directory is removed.
    with tempfile.TemporaryDirectory(dir=TARGET, ignore_cleanup_errors=True) as directory:
        os.environ.update(MINI_DFS_HOME=str(Path(directory, "store")), MINI_DFS_FS="")
        for name, files in [
            ("skewed words", generate_skewed_files),
            ("distinct words", generate_distinct_files),
        ]:
            size = options.file_mib << 20
            measure_prediction(
                name, files(size), options.scale, options.runs, Path(directory, "input")
            )


if __name__ == "__main__":
    main()
