#!/usr/bin/env python3
"""Compares simulated locality with the closed form, published figures and a recorded trace."""

import argparse
import gzip
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from csv import DictReader
from pathlib import Path
from statistics import mean
from typing import Any

from simulator import SCRIPT_DIRECTORY, compute_locality_percent, print_header, print_row, simulate

HOST_COUNT, REPLICA_COUNT = 100, 3
LEVELS = ["node_local", "rack_local", "off_rack"]

# Published results by maps per job: node-local % without and with delay, and the throughput gain.
PUBLISHED = {3: (2, 75, 1.2), 10: (37, 99, 1.7), 100: (84, 94, 1.3)}


def compare_closed_form() -> bool:
    print_header("Tries", "Maps", "Simulated, %", "Closed form, %", "Difference")
    is_within_tolerance = True
    for run in simulate(SCRIPT_DIRECTORY / "closed-form.toml"):
        try_count = int(run["settings"]["delay.skips"]) + 1
        for jobs in run["by_job_size"][:-1]:
            map_count, simulated = (
                jobs["maps"] // jobs["jobs"],
                compute_locality_percent([jobs], "node_local"),
            )
            remaining_counts = range(1, map_count + 1)
            formula = 100 * mean(
                1 - (1 - remaining / HOST_COUNT) ** (REPLICA_COUNT * try_count)
                for remaining in remaining_counts
            )
            # `try_count == 1` means no delay. The formula does not hold there, so the row is unchecked.
            is_within_tolerance &= try_count == 1 or abs(simulated - formula) <= 2
            print_row(
                try_count,
                map_count,
                f"{simulated:.1f}",
                f"{formula:.1f}",
                f"{simulated - formula:+.1f}",
            )
    return is_within_tolerance


def compare_small_jobs() -> None:
    print_header("Maps", "Source", "Node-local without, %", "With, %", "Throughput gain")
    runs = simulate(SCRIPT_DIRECTORY / "small-jobs.toml")
    for map_count, (without_delay, with_delay, gain) in PUBLISHED.items():
        print_row(map_count, "published", without_delay, with_delay, gain)
        for sharing in ["fifo", "fair"]:
            runs_of_size = [run for run in runs if run["maps"] == map_count * run["jobs"]]
            selected = [
                run for run in runs_of_size if run["settings"]["scheduler.sharing"] == sharing
            ]
            sides = [selected[: len(selected) // 2], selected[len(selected) // 2 :]]
            before_s, after_s = (mean(run["makespan_s"] for run in side) for side in sides)
            shares = (f"{compute_locality_percent(side, 'node_local'):.0f}" for side in sides)
            print_row(map_count, f"simulated, {sharing}", *shares, f"{before_s / after_s:.1f}")


def read_rumen_jobs(trace: Path) -> Iterator[dict[str, Any]]:
    text, end = gzip.decompress(trace.read_bytes()).decode(), 0
    while start := re.compile(r"\S").search(text, end):
        job, end = json.JSONDecoder().raw_decode(text, start.start())
        yield job


def count_recorded_locality(job: dict[str, Any]) -> Counter[str]:
    """Counts the locality levels of the successful maps of `job` that have three replicas."""
    counts: Counter[str] = Counter()
    for task in job["mapTasks"]:
        replicas = [location["layers"] for location in task["preferredLocations"] or []]
        for attempt in task["attempts"]:
            if attempt["result"] == "SUCCESS" and len(replicas) == REPLICA_COUNT:
                _, rack, host = attempt["hostName"].split("/")
                in_rack = any(rack == replica[0] for replica in replicas)
                counts[LEVELS[0 if [rack, host] in replicas else 1 if in_rack else 2]] += 1
    return counts


def compare_rumen(trace: Path, topology: Path) -> None:
    recorded = {job["jobID"]: count_recorded_locality(job) for job in read_rumen_jobs(trace)}
    with tempfile.NamedTemporaryFile() as csv:
        simulate(
            *[f"--trace={trace}", f"--topology={topology}", "--policy=locality-first", "--seeds=5"],
            *["-Dscheduler.sharing=fifo", "-Dcluster.heartbeat=3s", "--jobs-csv", csv.name],
        )
        jobs = list(DictReader(Path(csv.name).read_text().splitlines()))

    print_header("Jobs", "Recorded maps", "Recorded, %", "Simulated, %")
    classes = {"under 1,000 maps": range(1000), "larger": range(1000, 10**9), "all": range(10**9)}
    for name, sizes in classes.items():
        recorded_counts, simulated = dict.fromkeys(LEVELS, 0.0), dict.fromkeys(LEVELS, 0.0)
        selected = [job for job in jobs if int(job["maps"]) in sizes]
        for job in selected:
            # The simulator runs a failed job to completion, so each job is weighted as in the trace.
            counts = recorded[job["job"]]
            for level in LEVELS:
                recorded_counts[level] += counts[level]
                simulated[level] += int(job[level]) / int(job["maps"]) * counts.total()
        shares = (
            " / ".join(f"{100 * count / sum(side.values()):.1f}" for count in side.values())
            for side in [recorded_counts, simulated]
        )
        print_row(
            name, sum(recorded[job].total() for job in {job["job"] for job in selected}), *shares
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("closed-form")
    parts.add_parser("small-jobs")
    recorded = parts.add_parser("rumen")
    recorded.add_argument("trace", type=Path, help="a gzip Rumen trace")
    recorded.add_argument("topology", type=Path)
    options = parser.parse_args()
    if options.part == "small-jobs":
        compare_small_jobs()
    elif options.part == "rumen":
        compare_rumen(options.trace, options.topology)
    elif not compare_closed_form():
        sys.exit("a row's Difference exceeds the tolerance of 2 percentage points")


if __name__ == "__main__":
    main()
