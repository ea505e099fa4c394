#!/usr/bin/env python3
"""Times mini-dfs's flow solver and SimGrid on the same block reads, and compares their results.

Needs cargo, g++ and SimGrid (Debian: apt install g++ libsimgrid-dev).

A plan consists of integers: hosts, hosts per rack, slots per host, and the bytes per second of a
disk, a NIC and an uplink; then the source host and the length of each read. With S slots in total,
slot s is on host s % hosts and performs reads s, s + S, s + 2S, ... sequentially.
"""

import argparse
import random
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MINI_DFS_PROGRAM = ROOT / "target/release/examples/block_reads"
SIMGRID_PROGRAM = ROOT / "target/simgrid-block-reads"

RACK_SIZE, SLOTS_PER_HOST = 20, 4
DISK_BYTES_PER_S, NIC_BYTES_PER_S, UPLINK_BYTES_PER_S = 200_000_000, 125_000_000, 500_000_000
BLOCK_SIZE = 128 << 20

# Each case: the host count, the fraction of remote reads, and the reads per slot.
CASES = [(120, 0.05, 100), (120, 0.30, 50), (1000, 0.05, 10), (1000, 0.30, 3)]

# Plain max-min sharing, with SimGrid's lazy partial updates and its fastest context switches.
SIMGRID_OPTIONS = [
    "--cfg=network/model:CM02",
    "--cfg=network/crosstraffic:0",
    "--cfg=network/TCP-gamma:0",
    "--cfg=network/optim:Lazy",
    "--cfg=contexts/factory:raw",
    "--cfg=contexts/stack-size:64",
    "--cfg=contexts/guard-size:0",
    "--log=root.thresh:warning",
]


def build_programs() -> None:
    cargo = ["cargo", "build", "--release", "-p", "mini-dfs-sim", "--example", "block_reads"]
    subprocess.run([*cargo, "--target-dir", "target"], cwd=ROOT, check=True)
    source = Path(__file__).with_name("block_reads.cpp")
    subprocess.run(
        ["g++", "-std=c++17", "-O3", source, "-o", SIMGRID_PROGRAM, "-lsimgrid"], check=True
    )


def build_plan(host_count: int, remote_fraction: float, round_count: int, seed: int) -> str:
    rng = random.Random(seed)
    lines = [
        f"{host_count} {RACK_SIZE} {SLOTS_PER_HOST} {DISK_BYTES_PER_S} {NIC_BYTES_PER_S} {UPLINK_BYTES_PER_S}"
    ]
    for read in range(host_count * SLOTS_PER_HOST * round_count):
        offset = rng.randrange(1, host_count) if rng.random() < remote_fraction else 0
        # Each slot's first read is a partial block, so that the slots are not synchronised.
        length = (
            rng.randrange(BLOCK_SIZE // 10, BLOCK_SIZE)
            if read < host_count * SLOTS_PER_HOST
            else BLOCK_SIZE
        )
        lines.append(f"{(read + offset) % host_count} {length}")
    return "\n".join(lines)


def simulate(command: list[str], reads: str, repeat_count: int) -> tuple[float, list[float]]:
    """Returns the best rate in reads per second, and each read's completion time."""
    runs = [subprocess.check_output(command, input=reads, text=True) for _ in range(repeat_count)]
    elapsed_s, *finishes_s = min([float(word) for word in run.split()] for run in runs)
    return len(finishes_s) / elapsed_s, finishes_s


def compute_durations(finishes_s: list[float], slot_count: int) -> list[float]:
    return [
        end - start for start, end in zip([0.0] * slot_count + finishes_s, finishes_s, strict=False)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each side; the best counts")
    parser.add_argument("--no-build", action="store_true", help="reuse the existing binaries")
    args = parser.parse_args()
    if not args.no_build:
        build_programs()

    print(
        "| Hosts | Remote | Reads | SimGrid, reads/s | mini-dfs, reads/s | Ratio | Largest difference |"
    )
    print("|--:|--:|--:|--:|--:|--:|--:|")
    is_within_tolerance = True
    for host_count, remote_fraction, round_count in CASES:
        reads = build_plan(host_count, remote_fraction, round_count, args.seed)
        simgrid_rate, simgrid_finishes_s = simulate(
            [str(SIMGRID_PROGRAM), *SIMGRID_OPTIONS], reads, args.repeats
        )
        mini_dfs_rate, mini_dfs_finishes_s = simulate([str(MINI_DFS_PROGRAM)], reads, args.repeats)
        pairs = zip(
            compute_durations(mini_dfs_finishes_s, host_count * SLOTS_PER_HOST),
            compute_durations(simgrid_finishes_s, host_count * SLOTS_PER_HOST),
            strict=True,
        )
        difference = max(abs(mini_dfs_s / simgrid_s - 1) for mini_dfs_s, simgrid_s in pairs)
        is_within_tolerance &= difference <= 0.01
        print(
            f"| {host_count:,} | {remote_fraction:.0%} | {len(mini_dfs_finishes_s):,} | {simgrid_rate:,.0f} | {mini_dfs_rate:,.0f}"
            f" | {mini_dfs_rate / simgrid_rate:,.0f}x | {difference:.1e} |",
            flush=True,
        )
    if not is_within_tolerance:
        print("a read's duration differs from SimGrid's by more than 1%", file=sys.stderr)
    return 0 if is_within_tolerance else 1


if __name__ == "__main__":
    sys.exit(main())
