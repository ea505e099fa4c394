"""Starts mini-dfs and Apache HDFS on free loopback ports, with data in the current directory."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import REPO, Bench
from harness.processes import Command, run


@dataclass
class Server:
    pid: int
    fs: str
    http: str


@contextmanager
def start_server(command: Command) -> Iterator[Server]:
    """Runs `command`, and yields the server after it prints `ready hdfs://… http://…`."""
    with (
        open("servers.log", "a") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server,
    ):
        try:
            assert server.stdout
            if not (ready := server.stdout.readline()):
                sys.exit(f"{command} printed no ready line:\n{Path(log.name).read_text()[-3000:]}")
            yield Server(server.pid, *ready.split()[1:3])
        finally:
            server.kill()


def start_mini_dfs(bench: Bench, *options: str) -> AbstractContextManager[Server]:
    """Starts `serve` on the embedded store, so that commands without `--fs` use it too."""
    return start_server([bench.binary, "serve", "--port", "0", "--http-port", "0", *options])


def start_apache(*settings: str, jvm: Sequence[str] = ()) -> AbstractContextManager[Server]:
    """Starts Apache HDFS with three datanodes in one JVM. Each setting is `KEY=VALUE`."""
    return start_server(
        [*build_java_command([*jvm, "-DsyncEdits=true"]), "RealHdfs", "apache", "3", "1", *settings]
    )


def build_java_command(jvm: Sequence[str] = (), programs: Path | None = None) -> list[str]:
    """Returns a `java` command with Hadoop and the classes of `programs` on its classpath."""
    return ["java", *jvm, "-cp", resolve_classpath(programs)]


@cache
def resolve_classpath(programs: Path | None) -> str:
    script = REPO / "tests/interop/hadoop/classpath"
    return run([script, programs] if programs else [script]).stdout.strip()
