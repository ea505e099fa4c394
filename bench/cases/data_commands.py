"""Times each data transfer command at two sizes, a factor of ten apart.

There are no peers. A command should scale at most linearly, and take about as long as similar
commands.
"""

import gzip
from collections.abc import Iterator
from pathlib import Path

from cases import jobs_inputs as inputs
from cases.data_setup import assert_digest, hash_file
from harness import Bench, Case, Row, Side, servers
from harness.processes import hash_stdout, run, touch_memory

COMMANDS = [
    "put text /a",
    "put text.gz /a.gz",
    "cat /a",
    "text /a",
    "text /a.gz",
    "head /a",
    "tail /a",
    "checksum /a",
    "cp /a /b",
    "touchz /c",
    "appendToFile text /c",
    "getmerge /[ab] merged",
    "concat /b /a /c",
    "truncate -w {size} /b",
    "setrep -w 4 /b",
    "fsck /",
    "cluster scan",
    "get /b copy",
]


def time_commands(bench: Bench, size: int) -> Iterator[Row]:
    inputs.write_prose(text := Path("text"), size, bench.seed)
    Path("text.gz").write_bytes(gzip.compress(text.read_bytes(), 1))
    for line in COMMANDS:
        arguments = line.format(size=text.stat().st_size).split()
        touch_memory(4 * size)
        sample = run([bench.binary, *arguments], discard_stdout=True).to_sample()
        yield Row(f"`{' '.join(arguments)}`, {size / 1e6:g} MB", "s", Side("mini-dfs", [sample]))
    assert_digest("get", hash_file(Path("copy")), hash_file(text))
    assert_digest("text", hash_stdout([bench.binary, "text", "/a.gz"]), hash_file(text))
    run([bench.binary, "rm", "-skipTrash", "/*"])
    for name in ["copy", "merged"]:
        Path(name).unlink()


def measure_file_commands(bench: Bench) -> Iterator[Row]:
    with servers.start_mini_dfs(bench):
        smaller, larger = (
            list(time_commands(bench, bench.scale_size(size))) for size in [50 * 10**6, 500 * 10**6]
        )
    for row_pair in zip(smaller, larger, strict=True):
        yield from row_pair


CASES = [Case("file-commands", None, measure_file_commands)]
