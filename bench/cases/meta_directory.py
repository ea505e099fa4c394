"""Times the metadata commands on one directory of 100,000 files and of a million.

Each file has one block on three simulated datanodes. Another client stats the root every 2 ms;
its longest latency is the stall. `chmod` and `setrep` trigger a checkpoint.
"""

import random
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from shutil import rmtree

from cases import meta_servers as servers
from cases.meta_servers import get_address, run_generator
from harness import Bench, Case, Row, Sample, Side
from harness.processes import read_cpu_seconds, read_megabytes, run
from harness.servers import Server

DEFAULT_FILE_COUNT = 1_000_000
COMMANDS = [
    "ls /big",
    "ls -R /",
    "ls /big/*77*",
    "du /big",
    "du -s /big",
    "count /big",
    "find /big -name *77*",
    "fsck /",
    "chmod -R 700 /big",
    "setrep 2 /big",
    "mkdir /other",
    "mv /big/part-??????7* /other",
    "rm /other/*",
    "mv /big /moved",
    "rm -r /moved",
]


def measure_with_stall(
    server: Server, label: str, work: Callable[[], float | None]
) -> Iterator[Row]:
    """Times `work`, which may return its peak memory, and the stall that it causes."""
    watch_command = [str(servers.build_generator()), "watch", get_address(server)]
    with subprocess.Popen(watch_command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
        assert watcher.stdout
        watcher.stdout.readline()
        started, initial_cpu_seconds = time.perf_counter(), read_cpu_seconds(server.pid)
        peak = work()
        sample = Sample(time.perf_counter() - started, peak)
        stall = float(watcher.communicate()[0])
    yield Row(label, "s", Side("mini-dfs", [sample]))
    cpu_sample = Sample(
        read_cpu_seconds(server.pid) - initial_cpu_seconds, read_megabytes(server.pid)
    )
    yield Row(f"{label}: namenode", "CPU s", Side("mini-dfs", [cpu_sample]))
    yield Row(f"{label}: stall", "ms", Side("mini-dfs", [Sample(stall * 1000)]))


def measure_commands(bench: Bench, file_count: int) -> Iterator[Row]:
    rng = random.Random(bench.seed)
    numbers = rng.sample(range(file_count), file_count)
    last_path = servers.write_paths(
        f"/big/{servers.generate_file_name(number, rng)}" for number in numbers
    )
    servers.write_image(bench)
    port = servers.find_free_port()
    with servers.restart_namenode(
        servers.build_mini_dfs_command(bench, port), port, last_path, "replicas"
    ) as (pid, _):
        server = Server(pid, f"hdfs://127.0.0.1:{port}", "")

        def simulate_datanodes(task: str, *arguments: str) -> None:
            run_generator(task, get_address(server), *arguments)

        def run_command(line: str) -> float:
            verb, *arguments = line.split()
            command_line = [str(bench.binary), verb, "--fs", server.fs, *arguments]
            return run(command_line, discard_stdout=True).peak_megabytes

        steps: dict[str, Callable[[], float | None]] = {
            "A datanode loses its replicas": partial(simulate_datanodes, "wipe"),
            "Three full reports": partial(simulate_datanodes, "await", last_path, "replicas"),
        }
        steps |= {f"`{line}`": partial(run_command, line) for line in COMMANDS}
        for label, work in steps.items():
            if bench.is_enabled(label.strip("`")):
                yield from measure_with_stall(server, f"{label}, {file_count:,} files", work)
    rmtree("mini-dfs-store")


def measure_large_directory(bench: Bench) -> Iterator[Row]:
    for file_count in [DEFAULT_FILE_COUNT // 10, DEFAULT_FILE_COUNT]:
        yield from measure_commands(bench, bench.scale_size(file_count))


CASES = [Case("big-folder", None, measure_large_directory)]
