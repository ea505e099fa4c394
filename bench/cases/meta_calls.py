"""Calls per second on a namenode, from one load generator with a connection for each client.

Each client has one call in flight, on its own directory. Both namenodes sync their edit logs and
keep a retry cache. Apache's is warmed up first and logs nothing. The generator checks every
response, and finally the file and directory counts.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from cases.meta_servers import (
    build_generator,
    get_address,
    run_generator,
    start_apache_namenode,
    start_mini_dfs_namenode,
)
from harness import Bench, Case, Row, Sample, Side
from harness.processes import read_megabytes, run
from harness.servers import Server

CLIENTS = [1, 16, 256]
MILLISECONDS_PER_KIND = 1000
WARM_UP_ROUNDS = 6
# For each operation: its label, its RPC count and its sync count.
KINDS = {
    "stat": ("stat", 1, 0),
    "list": ("list 100 files", 1, 0),
    "mkdirs": ("mkdirs", 1, 1),
    "create": ("create and close", 2, 2),
    "rename": ("rename", 1, 1),
    "delete": ("delete", 1, 1),
}


def measure_rates(
    server: Server, client_count: int, milliseconds: int, seed: int
) -> dict[str, float]:
    lines = run_generator(
        "rates", get_address(server), client_count, milliseconds, seed
    ).splitlines()
    return {kind: float(rate) for kind, rate in map(str.split, lines)}


def measure_sync_seconds() -> float:
    """Returns the median time to overwrite a page and sync it."""
    page, times = bytes(4096), []
    with open("probe", "wb", buffering=0) as file:
        for _ in range(500):
            started = time.perf_counter()
            os.pwrite(file.fileno(), page, 0)
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - started)
    return median(times)


def measure_round_trips(client_count: int, milliseconds: int) -> float:
    """Returns an echo server's round trips per second: the best of unpinned and one-core runs."""
    command = [
        str(argument) for argument in [build_generator(), "floor", client_count, milliseconds]
    ]
    pinned_command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
    return max(float(run(variant).stdout) for variant in [command, pinned_command])


def compute_limit(
    client_count: int, rpc_count: int, sync_count: int, round_trips: float, sync_s: float
) -> Side:
    """Returns the lower of the sync-bound and the round-trip-bound operation rates."""
    sync_bound = client_count / (sync_count * sync_s) if sync_count else float("inf")
    if sync_bound < round_trips / rpc_count:
        return Side("syncs", [Sample(sync_bound)])
    return Side("bare round trips", [Sample(round_trips / rpc_count)])


def measure_calls(bench: Bench) -> Iterator[Row]:
    milliseconds = bench.scale_size(MILLISECONDS_PER_KIND)
    with ExitStack() as stack:
        servers = {"mini-dfs": stack.enter_context(start_mini_dfs_namenode(bench))}
        if bench.is_enabled("HDFS"):
            servers["HDFS"] = stack.enter_context(start_apache_namenode("serve"))
            for number in range(WARM_UP_ROUNDS):
                measure_rates(servers["HDFS"], CLIENTS[1 + number % 2], milliseconds, number)
        for client_count in CLIENTS:
            samples: dict[tuple[str, str], list[Sample]] = defaultdict(list)
            for _ in range(bench.runs):
                for name, server in servers.items():
                    for kind, rate in measure_rates(
                        server, client_count, milliseconds, bench.seed
                    ).items():
                        samples[name, kind].append(Sample(rate, read_megabytes(server.pid)))
            round_trips, sync_s = (
                measure_round_trips(client_count, milliseconds),
                measure_sync_seconds(),
            )
            for kind, (label, count, sync_count) in KINDS.items():
                mini_dfs_side, *peers = [Side(name, samples[name, kind]) for name in servers]
                client_label = f"{client_count} clients" if client_count > 1 else "1 client"
                hardware_limit = compute_limit(client_count, count, sync_count, round_trips, sync_s)
                yield Row(f"{label}, {client_label}", "/s", mini_dfs_side, peers, hardware_limit)


CASES = [Case("calls", "namenode", measure_calls)]
