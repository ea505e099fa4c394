"""Streaming jobs against Hadoop's local runner, and against the same scripts in a shell pipe.

Each time is that of a whole command between local files, and only mini-dfs syncs its output.
The mini-dfs store, which keeps the job's history, is already running. Hadoop runs once on the
large inputs.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cases import jobs_inputs as inputs
from cases.jobs_sides import CORE_COUNT, PROGRAMS, time_hadoop, time_local_job, to_file_uri
from harness import Bench, Case, Row, Sample, servers

QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"
BIG_JVM = "-Xmx4g -XX:+UseParallelGC"
MAP, REDUCE = (f"{sys.executable} {PROGRAMS / name}" for name in ["map.py", "reduce.py"])
TEXT = Path("in/text")


def build_options(mapper: str = "cat", reducer: str = "cat") -> list[str]:
    return [
        "-input",
        to_file_uri("in"),
        "-output",
        to_file_uri("out"),
        "-mapper",
        mapper,
        "-reducer",
        reducer,
    ]


def time_hadoop_cat(jvm: str, sort_mib: int) -> Sample:
    settings = {"mapreduce.task.io.sort.mb": sort_mib}
    if jvm == QUICK_JVM:
        settings["mapreduce.client.progressmonitor.pollinterval"] = 20
    return time_hadoop(jvm, "streaming.HadoopStreaming", settings, *build_options())


def time_shell_pipeline() -> Sample:
    sort = f"LC_ALL=C sort --buffer-size=2G --parallel={CORE_COUNT}"
    return time_local_job(["sh", "-c", f"{MAP} <{TEXT} | {sort} | {REDUCE} >out"])


def measure_streaming(bench: Bench) -> Iterator[Row]:
    def measure_job(
        label: str, job: list[str], name: str, peer: Callable[[], Sample], is_slow: bool
    ) -> Row:
        command = partial(time_local_job, [bench.binary, "streaming", *job])
        mini_dfs_side, peer_side = bench.run_interleaved(
            {"mini-dfs": command, name: peer}, once=[name] if is_slow else []
        )
        shutil.rmtree("in")
        Path("in").mkdir()
        return Row(label, "s", mini_dfs_side, [peer_side])

    Path("in").mkdir()
    with servers.start_mini_dfs(bench):
        TEXT.write_text("b 1\na 2\n")
        peer = partial(time_hadoop_cat, QUICK_JVM, 1)
        yield measure_job("Two lines through cat", build_options(), "Hadoop", peer, is_slow=False)

        inputs.write_records(TEXT, bench.scale_size(10_000_000), bench.seed)
        peer = partial(time_hadoop_cat, BIG_JVM, 256)
        yield measure_job(
            "1 GB of 100-byte lines through cat", build_options(), "Hadoop", peer, is_slow=True
        )

        for file_index in range(bench.scale_size(10_000)):
            Path(f"in/{file_index}").write_text(
                "".join(f"{line} {file_index}\tvalue\n" for line in range(10))
            )
        peer = partial(time_hadoop_cat, BIG_JVM, 1)
        yield measure_job(
            "10,000 small files through cat", build_options(), "Hadoop", peer, is_slow=True
        )

        inputs.write_prose(TEXT, bench.scale_size(60_000_000), bench.seed)
        job = build_options(MAP, REDUCE)
        yield measure_job(
            "A Python word count of 60 MB", job, "GNU sort", time_shell_pipeline, is_slow=False
        )


CASES = [Case("streaming", None, measure_streaming)]
