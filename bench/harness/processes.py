"""Runs commands and measures their time and memory."""

import hashlib
import mmap
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import Sample

Command = Sequence[str | Path]


@dataclass
class CommandResult:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    stdout: str

    def to_sample(self, digest: str | None = None) -> Sample:
        return Sample(self.seconds, self.peak_megabytes, digest)


def run(command: Command, discard_stdout: bool = False) -> CommandResult:
    """Runs `command`, and exits if it fails. GNU time measures the peak memory, because a direct
    child would inherit this process's peak."""
    stdout = subprocess.DEVNULL if discard_stdout else subprocess.PIPE
    with tempfile.NamedTemporaryFile("r") as usage:
        timed_command = ["/usr/bin/time", "--format=%U %S %M", f"--output={usage.name}", *command]
        started = time.perf_counter()
        result = subprocess.run(
            timed_command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False
        )
        seconds = time.perf_counter() - started
        if result.returncode != 0:
            sys.exit(f"{command} failed:\n{result.stderr[-3000:]}")
        user, system, kibibytes = map(float, usage.read().split())
    return CommandResult(seconds, user + system, kibibytes * 1024 / 1e6, result.stdout or "")


def hash_stdout(command: Command) -> str:
    """Returns the SHA-256 of the stdout of `command`."""
    digest = hashlib.sha256()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        while chunk := child.stdout.read(1 << 20):
            digest.update(chunk)
    if child.returncode != 0:
        sys.exit(f"{command} failed with exit code {child.returncode}")
    return digest.hexdigest()


def touch_memory(size: int) -> None:
    """Faults in and frees `size` bytes. A virtual machine returns idle memory to its host, and
    the next process to access that memory would spend seconds per GiB on page faults."""
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)  # The page cache also uses huge pages.
        memory[:: mmap.PAGESIZE] = bytes(len(range(0, size, mmap.PAGESIZE)))


def read_cpu_seconds(pid: int) -> float:
    """Returns the user and system CPU time of process `pid`."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def read_megabytes(pid: int, field: str = "VmHWM") -> float:
    """Returns the peak memory of process `pid`, or with `VmRSS` its current memory."""
    match = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert match
    return int(match[1]) * 1024 / 1e6
