"""Start-up latency: the time until a command is served when no server is running."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from harness import Bench, Case, Row, Sample, Side, servers
from harness.processes import read_megabytes, run
from harness.servers import Server

REPLICA_COUNT = 3
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms32m"]
LISTED_FILES = 20


def check_first_file(server: Server) -> None:
    with urlopen(f"{server.http}/webhdfs/v1/first?op=OPEN") as response:
        assert response.read() == Path("first").read_bytes()
    with urlopen(f"{server.http}/webhdfs/v1/first?op=GETFILEBLOCKLOCATIONS") as response:
        (block,) = json.load(response)["BlockLocations"]["BlockLocation"]
    assert len(block["names"]) == REPLICA_COUNT


def measure_startup(bench: Bench) -> Iterator[Row]:
    """Times from an empty directory to the end of a first 4 KiB write on three datanodes, with
    the same client, and then reads the server's resident memory."""
    Path("first").write_bytes(os.urandom(4096))
    launchers: dict[str, Callable[[], AbstractContextManager[Server]]] = {
        "mini-dfs": partial(
            servers.start_mini_dfs, bench, "--dir=mini-dfs-store", f"--datanodes={REPLICA_COUNT}"
        ),
        "MiniDFSCluster": servers.start_apache,
        "MiniDFSCluster, quick JVM": partial(servers.start_apache, jvm=QUICK_JVM),
    }
    memory = {name: Side(name) for name in launchers}

    def time_first_write(name: str) -> Sample:
        started = time.perf_counter()
        with launchers[name]() as server:
            run([bench.binary, "put", "--fs", server.fs, "first", "/first"])
            sample = Sample((time.perf_counter() - started) * 1000)
            memory[name].samples.append(Sample(read_megabytes(server.pid, "VmRSS")))
            check_first_file(server)
        shutil.rmtree("mini-dfs-store" if name == "mini-dfs" else "apache")
        return sample

    mini_dfs_side, *peers = bench.run_interleaved(
        {name: partial(time_first_write, name) for name in launchers}
    )
    yield Row("From an empty directory to the first replicated write", "ms", mini_dfs_side, peers)
    mini_dfs_side, *peers = memory.values()
    yield Row("The cluster's memory then", "MB", mini_dfs_side, peers)


def measure_cold_ls(bench: Bench) -> Iterator[Row]:
    """Times `ls`. mini-dfs starts its cluster from the store; Hadoop's is already running."""
    Path("listed").mkdir()
    for number in range(LISTED_FILES):
        Path(f"listed/part-{number:05}").write_bytes(os.urandom(number * 100))
    with servers.start_mini_dfs(bench):
        run([bench.binary, "put", "listed", "/listed"])

    def time_listing(*command: str | Path) -> Sample:
        result = run(command)
        sizes_and_paths = [line.split()[4::3] for line in result.stdout.splitlines()[1:]]
        assert len(sizes_and_paths) == LISTED_FILES
        return Sample(result.seconds * 1000, result.peak_megabytes, str(sizes_and_paths))

    def time_cold_listing() -> Sample:
        sample = time_listing(bench.binary, "ls", "/listed")
        # `serve` stops the background server, and is then stopped itself.
        with servers.start_mini_dfs(bench):
            return sample

    with servers.start_apache() as apache:
        run([bench.binary, "put", "--fs", apache.fs, "listed", "/listed"])
        shell = ["org.apache.hadoop.fs.FsShell", "-fs", apache.fs, "-ls", "/listed"]
        mini_dfs_side, *peers = bench.run_interleaved(
            {
                "mini-dfs": time_cold_listing,
                "Hadoop's shell": lambda: time_listing(*servers.build_java_command(), *shell),
                "Hadoop's shell, quick JVM": lambda: time_listing(
                    *servers.build_java_command(QUICK_JVM), *shell
                ),
            }
        )
    yield Row("`ls` with nothing running", "ms", mini_dfs_side, peers)


CASES = [Case("startup", "namenode", measure_startup), Case("cold-ls", "namenode", measure_cold_ls)]
