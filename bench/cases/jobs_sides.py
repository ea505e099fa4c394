"""Runners of the job benchmarks. Each reads `in`, and hashes and removes its output `out`."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness import REPO, Bench, Sample, servers
from harness.processes import Command, hash_stdout, read_megabytes, run, touch_memory

PROGRAMS = Path(__file__).resolve().parent / "jobs_programs"
HADOOP = REPO / "tests/interop/jobs"
CORE_COUNT = len(os.sched_getaffinity(0))


def to_file_uri(name: str) -> str:
    return Path(name).resolve().as_uri()


def reset_machine() -> None:
    """Syncs and prefaults memory, so that no timing includes earlier write-back or page faults."""
    os.sync()
    touch_memory(2 << 30)


def time_local_job(command: Command) -> Sample:
    """Times `command`, whose `out` is a file or a directory of part files."""
    reset_machine()
    return run(command).to_sample(hash_and_remove_output())


def hash_and_remove_output() -> str:
    out = Path("out")
    digest = hash_stdout(["cat", *(sorted(out.glob("part-*")) or [out])])
    if out.is_dir():
        shutil.rmtree(out)
    else:
        out.unlink()
    return digest


def time_query(name: str) -> Sample:
    """Times query `name` of peers.py, excluding Python's start-up."""
    reset_machine()
    result = run([sys.executable, PROGRAMS / "peers.py", name, "in", "out"])
    return Sample(float(result.stdout.split()[-1]), result.peak_megabytes, hash_and_remove_output())


def time_hadoop(jvm: str, main: str, settings: Mapping[str, object], *arguments: str) -> Sample:
    """Times Hadoop's local runner, with every core and short polling intervals."""
    servers.resolve_classpath(HADOOP)
    all_settings = {
        "fs.defaultFS": "file:///",
        "fs.local.block.size": 128 << 20,
        "hadoop.tmp.dir": Path("hadoop").resolve(),
        "mapreduce.jobtracker.staging.root.dir": Path("hadoop").resolve(),
        "mapreduce.framework.name": "local",
        "mapreduce.local.map.tasks.maximum": CORE_COUNT,
        "mapreduce.local.reduce.tasks.maximum": CORE_COUNT,
        "mapreduce.task.io.sort.factor": 100,
        "mapreduce.client.completion.pollinterval": 20,
        "mapreduce.client.progressmonitor.pollinterval": 200,
        "io.file.buffer.size": 128 << 10,
        **settings,
    }
    options = [f"-D{key}={value}" for key, value in all_settings.items()]
    launcher: Command = ["env", f"HADOOP_OPTS={jvm}", HADOOP / "bin/hadoop"]
    return time_local_job([*launcher, f"org.apache.hadoop.{main}", *options, *arguments])


@contextmanager
def prepare_builtin_job(bench: Bench, *job: str) -> Iterator[Callable[[], Sample]]:
    """Yields a runner of `mini-dfs run` on stored data. Its memory includes the server's."""

    def run_job() -> Sample:
        reset_machine()
        result = run([bench.binary, "run", *job, "/in", "/out"])
        digest = hash_stdout([bench.binary, "cat", "/out/part-*"])
        run([bench.binary, "rm", "-r", "/out"])
        return Sample(result.seconds, result.peak_megabytes + read_megabytes(server.pid), digest)

    with servers.start_mini_dfs(bench) as server:
        # With one replica, one read loads the whole input into the page cache, as for the peers.
        run([bench.binary, "put", "-Ddfs.replication=1", "in", "/in"])
        run([bench.binary, "cat", "/in"], discard_stdout=True)
        yield run_job
