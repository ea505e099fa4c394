#!/usr/bin/env python3
"""Times one run of a SWIM trace on 3,000 hosts: a tenth of its jobs, and then all of them.

The tenth is every tenth job, at ten times the arrival rate, so that the cluster's load is the same.
Speed is simulated time divided by CPU time, up to the last arrival and up to the last completion.
"""

import argparse
import resource
import tempfile
from pathlib import Path

from simulator import print_header, print_row, simulate


def measure_speed(name: str, trace: Path, speedup: int, policy: str) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    settings = ["--nodes=3000", f"--policy={policy}", f"-Dworkload.speedup={speedup}"]
    [run] = simulate("--trace", trace, *settings)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    arrivals_s = [float(line.split()[1]) for line in trace.read_text().splitlines()]
    speed = (max(arrivals_s) - min(arrivals_s)) / speedup / cpu_s
    total_speed = run["makespan_s"] / cpu_s
    attempt_count, shuffled_tb = run["attempts"], run["shuffle_bytes"] / 1e12
    cost = [f"{cpu_s:.1f}", f"{cpu_s / attempt_count * 1e6:.1f}", after.ru_maxrss // 1024]
    print_row(
        name,
        f"{attempt_count:,}",
        f"{shuffled_tb:.0f}",
        *cost,
        f"{speed:.0f}x",
        f"{total_speed:.0f}x",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--policy", default="locality-first")
    options = parser.parse_args()
    speeds = ["Speed to last arrival", "To last finish"]
    print_header("Jobs", "Tasks", "Shuffle, TB", "CPU, s", "µs a task", "Peak, MiB", *speeds)
    with tempfile.TemporaryDirectory() as directory:
        tenth = Path(directory, "tenth.tsv")
        tenth.write_text("\n".join(options.trace.read_text().splitlines()[::10]))
        measure_speed("a tenth", tenth, 10, options.policy)
    measure_speed("all", options.trace, 1, options.policy)


if __name__ == "__main__":
    main()
