#!/usr/bin/env python3
"""Compares `matching` with `delay` at the wait that gives `delay` its best mean job time.

Both run on the same seeds, and the wait is chosen on those seeds too, which favours `delay`.
`matching` was tuned on seeds 1 to 20.
"""

import argparse
from pathlib import Path
from statistics import mean, stdev

from simulator import Run, print_header, print_row, simulate

WAITS = ["0s", "30ms", "100ms", "300ms", "1s", "3s", "10s"]
HEAVY = "-Dworkload.mean_gap=2s"
MIX = {
    "mix, light": ["-Dworkload.mean_gap=14s"],
    "mix, heavy": [HEAVY],
}
UNTUNED = {
    "mix, heavy, FIFO": [HEAVY, "-Dscheduler.sharing=fifo"],
    "mix, heavy, no heartbeats": [HEAVY, "-Dcluster.heartbeat=0s"],
    "mix, heavy, one replica": [HEAVY, "-Dstorage.replication=1"],
    "mix, heavy, 25 Gbit": [HEAVY, "-Dnetwork.nic=25Gbit"],
    "mix, heavy, maps at 5 MB/s": ["-Dworkload.mean_gap=15s", "-Dtasks.map_rate=5MB/s"],
    "mix, heavy, 50% variation": [HEAVY, "-Dtasks.variation=50%"],
    "mix, heavy, stragglers": [HEAVY, "-Dstragglers.chance=5%"],
}


def format_ratio(matching_runs: list[Run], delay_runs: list[Run], metric: str) -> str:
    """Formats the mean of the per-seed ratios of `metric`, and its 95% confidence interval."""
    pairs = zip(matching_runs, delay_runs, strict=True)
    ratios = [
        matching_run["job_time_s"][metric] / delay_run["job_time_s"][metric]
        for matching_run, delay_run in pairs
    ]
    degrees = len(ratios) - 1
    # Student's t quantile, by its expansion about the normal; within 1% for four or more seeds.
    t_quantile = 1.96 + 2.372 / degrees + 2.823 / degrees**2 + 2.556 / degrees**3
    return f"{mean(ratios):.3f} ±{t_quantile * stdev(ratios) / len(ratios) ** 0.5:.3f}"


def compare_policies(name: str, settings: list[str], waits: list[str]) -> None:
    delays = {wait: simulate(*settings, "--policy=delay", f"-Ddelay.wait={wait}") for wait in waits}
    best = min(waits, key=lambda wait: mean(run["job_time_s"]["mean"] for run in delays[wait]))
    matching_runs, delay_runs = simulate(*settings, "--policy=matching"), delays[best]
    matching_gb, delay_gb = (
        mean(run["non_local_bytes"] for run in runs) / 1e9 for runs in [matching_runs, delay_runs]
    )
    byte_cells = [
        f"{delay_gb:.1f}",
        f"{matching_gb:.1f}",
        f"{matching_gb / delay_gb:.2f}" if delay_gb else "-",
    ]
    print_row(
        name,
        len(matching_runs),
        best,
        *byte_cells,
        format_ratio(matching_runs, delay_runs, "mean"),
        format_ratio(matching_runs, delay_runs, "p95"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = parser.add_mutually_exclusive_group()
    cases.add_argument("--trace", type=Path, help="a SWIM trace [the built-in mix]")
    cases.add_argument("--untuned", action="store_true", help="non-default cluster settings")
    parser.add_argument("--seed", type=int, default=101, help="the first seed")
    parser.add_argument("--seeds", type=int, default=40, help="number of seeds, at least 4")
    parser.add_argument("--waits", nargs="+", default=WAITS)
    options = parser.parse_args()

    selected = UNTUNED if options.untuned else MIX
    if options.trace:
        trace = f"--trace={options.trace}"
        selected = {"trace, light": [trace], "trace, heavy": [trace, "-Dworkload.speedup=5"]}
    byte_cells = ["`delay`, GB", "`matching`, GB", "Bytes ratio"]
    print_header("Case", "Seeds", "Best wait", *byte_cells, "Mean time ratio", "p95 ratio")
    for name, settings in selected.items():
        seeds = [f"--seed={options.seed}", f"--seeds={options.seeds}"]
        compare_policies(name, settings + seeds, options.waits)


if __name__ == "__main__":
    main()
