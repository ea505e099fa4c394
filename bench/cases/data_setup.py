"""Shared setup of the data cases: the two stores, their clients, and page cache control."""

import getpass
import hashlib
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import TARGET, Bench, Sample, servers
from harness.processes import Command, CommandResult, read_megabytes, run, touch_memory

PROGRAMS = Path(__file__).with_name("data_clients")
INPUT = Path("input")
WARM_UP = Path("warm-up")
MIB = 1 << 20

# Tuned client settings. By default, Hadoop's client copies 4 KiB at a time, and sleeps 400 ms
# before it retries a `complete` call.
CLIENT_SETTINGS = [
    "io.file.buffer.size=131072",
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms=5",
    "dfs.client.block.write.locateFollowingBlock.retries=12",
]
# Tuned server settings. The intervals and limits make block deletion finish before the next run.
SERVER_SETTINGS = [
    "io.file.buffer.size=131072",
    "dfs.heartbeat.interval=200ms",
    "dfs.namenode.redundancy.interval.seconds=1",
    "dfs.block.invalidate.limit=100000",
    "dfs.namenode.invalidate.work.pct.per.iteration=1",
]
JVM = ["-XX:+UseParallelGC"]


@dataclass
class Store:
    name: str
    server: servers.Server
    directory: Path
    binary: Path
    cached_copies: int  # Copies of a large write that pass through the page cache.

    def build_url(self, path: str = "/file") -> str:
        return self.server.fs + path

    def list_replicas(self) -> list[Path]:
        return sorted(self.directory.rglob("blk_*"))

    def delete_all(self) -> None:
        """Deletes all files, and waits until the disk is idle."""
        delay_seconds = sum(path.stat().st_size for path in self.list_replicas()) / (3 << 30)
        run([self.binary, "rm", "-r", "-f", "-skipTrash", self.build_url("/*")])
        while self.list_replicas():
            time.sleep(0.1)
        time.sleep(delay_seconds)  # A file's extents may be freed after it is unlinked.
        os.sync()

    def to_sample(self, client: CommandResult) -> Sample:
        return Sample(client.seconds, client.peak_megabytes + read_megabytes(self.server.pid))


@contextmanager
def start_stores(bench: Bench) -> Iterator[tuple[Store, Store]]:
    with (
        servers.start_mini_dfs(bench) as mini_dfs,
        servers.start_apache(*SERVER_SETTINGS, jvm=JVM) as apache,
    ):
        yield (
            Store("mini-dfs", mini_dfs, Path("embedded"), bench.binary, 0),
            Store("HDFS", apache, Path("apache"), bench.binary, 3),
        )


def make_input(bench: Bench) -> str:
    """Writes 1 GiB of random bytes and a warm-up file of 256 MiB. Returns the input's digest."""
    generator = random.Random(bench.seed)
    with INPUT.open("wb") as file:
        for _ in range(bench.scale_size(1024)):
            file.write(generator.randbytes(MIB))
    with INPUT.open("rb") as file:
        WARM_UP.write_bytes(file.read(INPUT.stat().st_size // 4))
    return hash_file(INPUT)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_download(download: Callable[[Path], object]) -> str:
    """Returns the digest of the bytes that `download` writes to its path argument."""
    os.mkfifo(pipe := Path("pipe"))
    with ThreadPoolExecutor() as executor:
        actual = executor.submit(hash_file, pipe)
        # Holds the write end open, so that the reader gets EOF even if `download` never opens it.
        with pipe.open("wb"):
            download(pipe)
    pipe.unlink()
    return actual.result()


def assert_digest(label: str, actual: str, expected: str) -> None:
    if actual != expected:
        sys.exit(f"{label}: read data has digest {actual}, expected {expected}")


def load_page_cache(files: Iterable[Path]) -> None:
    run(["cat", *files], discard_stdout=True)


def prefault_memory(copy_count: int) -> None:
    """Faults in memory for `copies` copies of the input."""
    if copy_count:
        touch_memory(copy_count * INPUT.stat().st_size + 256 * MIB)


def evict_page_cache(files: Iterable[Path]) -> None:
    """Evicts `files` from the page cache."""
    for path in files:
        with path.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def build_shell_command(store: Store, *arguments: str | Path) -> Command:
    """Returns a command for Hadoop's shell, with mini-dfs's packet size."""
    settings = [*CLIENT_SETTINGS, "dfs.client-write-packet-size=1048576"]
    shell = [
        *servers.build_java_command(JVM),
        "org.apache.hadoop.fs.FsShell",
        "-fs",
        store.server.fs,
    ]
    return [*shell, *(f"-D{setting}" for setting in settings), *arguments]


@cache
def build_go_program() -> Path:
    home, program = TARGET / "go", TARGET / "go/copy"
    environment = [f"GOPATH={home}", f"GOMODCACHE={home}/modules", "GOFLAGS=-modcacherw"]
    run(["env", *environment, "go", "build", "-C", PROGRAMS, "-o", program])
    return program


def run_go_client(verb: str, store: Store, local: Path) -> CommandResult:
    return run([build_go_program(), verb, store.build_url(), local])


def run_curl(verb: str, store: Store, local: Path) -> CommandResult:
    op, option = ("CREATE", "--upload-file") if verb == "put" else ("OPEN", "--output")
    url = f"{store.server.http}/webhdfs/v1/file?op={op}&user.name={getpass.getuser()}"
    return run(["curl", "--fail", "--silent", "--location", "--noproxy", "*", option, local, url])


@contextmanager
def start_java_client() -> Iterator[Callable[..., str]]:
    """Yields a function that sends a command to Driver.java and returns its response."""
    command = [*servers.build_java_command(JVM, PROGRAMS), "Driver", *CLIENT_SETTINGS]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as driver:

        def send_command(verb: str, store: Store, *arguments: object) -> str:
            assert driver.stdin and driver.stdout
            print(verb, store.build_url(), *arguments, file=driver.stdin, flush=True)
            return driver.stdout.readline() or sys.exit(f"{store.name}: no Java response to {verb}")

        yield send_command
