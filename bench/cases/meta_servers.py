"""Shared setup of the namenode cases: standalone namenodes and the load generator."""

import random
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

from harness import REPO, TARGET, Bench, Sample
from harness.processes import read_megabytes, run
from harness.servers import Server, build_java_command, start_server

APACHE_JVM = ["-XX:+UseParallelGC", "-Xms2g", "-Xmx2g"]
APACHE_SETTINGS = [
    "dfs.namenode.handler.count=10",
    "dfs.namenode.top.enabled=false",
    "ipc.server.listen.queue.size=4096",
    "dfs.namenode.datanode.registration.ip-hostname-check=false",
]
FILES_PER_DIRECTORY = 1000


@cache
def build_generator() -> Path:
    build = ["cargo", "build", "--release", f"--manifest-path={REPO}/Cargo.toml"]
    # Building mini-dfs too keeps the dependencies' features, which avoids a rebuild.
    run([*build, "--package=mini-dfs", "--package=meta-load", "--example=meta_load"])
    return TARGET / "release/examples/meta_load"


def run_generator(*arguments: object) -> str:
    return run([build_generator(), *map(str, arguments)]).stdout


def get_address(server: Server) -> str:
    return server.fs.removeprefix("hdfs://")


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def build_mini_dfs_command(bench: Bench, port: int = 0) -> list[str]:
    return [
        str(bench.binary),
        "namenode",
        "--dir=mini-dfs-store",
        f"--port={port}",
        "--http-port=0",
    ]


def build_apache_command(task: str, port: int, jvm: Sequence[str] = APACHE_JVM) -> list[str]:
    program = "org.apache.hadoop.hdfs.server.namenode.LoneNamenode"
    classes = build_java_command(jvm, Path(__file__).with_name("meta_hdfs"))
    return [*classes, program, "apache", str(port), task, *APACHE_SETTINGS]


def start_mini_dfs_namenode(bench: Bench) -> AbstractContextManager[Server]:
    return start_server(build_mini_dfs_command(bench))


def start_apache_namenode(task: str) -> AbstractContextManager[Server]:
    return start_server(build_apache_command(task, find_free_port()))


@contextmanager
def restart_namenode(
    command: Sequence[str], port: int, *await_arguments: str
) -> Iterator[tuple[int, Sample]]:
    """Starts a namenode, and yields its process id and the time to its first response."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            run_generator("await", f"127.0.0.1:{port}", *await_arguments)
            yield server.pid, Sample(time.perf_counter() - started, read_megabytes(server.pid))
        finally:
            server.kill()


def write_image(bench: Bench) -> None:
    """Writes the mini-dfs namenode's image directly from the file `paths`."""
    with start_mini_dfs_namenode(bench):
        pass
    run_generator("image", "mini-dfs-store/namenode", "paths", "replicas")


def generate_file_name(number: int, rng: random.Random) -> str:
    """Returns a name of 12 to 28 bytes, like `part-r-00017` or `events-2026-01-31-17.json.gz`."""
    return f"part-{number:07}" + rng.randbytes(8).hex()[: rng.randint(0, 16)]


def write_paths(paths: Iterable[str]) -> str:
    """Writes the file `paths`, from which the namenodes are populated. Returns the last path."""
    with open("paths", "w") as file:
        for path in paths:
            file.write(f"{path}\n")
    return path


def write_tree(count: int, seed: int) -> str:
    rng = random.Random(seed)
    directories = (f"/data/table-{number // FILES_PER_DIRECTORY:05}" for number in range(count))
    return write_paths(
        f"{path}/{generate_file_name(index, rng)}" for index, path in enumerate(directories)
    )
