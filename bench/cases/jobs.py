"""WordCount and TeraSort against Polars, DuckDB, GNU sort and Hadoop.

mini-dfs's time is the whole command, from the store to synced replicas in the store. The peers read
a local file and write an unsynced one, and the time of Polars and DuckDB is their query alone.
Every input is in the page cache, and every side must write the same bytes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cases import jobs_inputs as inputs
from cases.jobs_sides import (
    CORE_COUNT,
    prepare_builtin_job,
    time_hadoop,
    time_local_job,
    time_query,
    to_file_uri,
)
from harness import Bench, Case, Row, Sample, servers

GIGABYTE = 10**9
INPUT = Path("in")
WORDCOUNT_PEERS: dict[str, Callable[[], Sample]] = {
    "Polars, streaming": partial(time_query, "polars-streaming"),
    "Polars, in memory": partial(time_query, "polars-in-memory"),
    "DuckDB": partial(time_query, "duckdb"),
}


def count_in_hadoop() -> Sample:
    settings = {"mapreduce.task.io.sort.mb": 1024, "mapreduce.map.sort.spill.percent": 0.99}
    jvm = f"-Xmx{CORE_COUNT + 2}g -XX:+UseParallelGC"
    return time_hadoop(jvm, "examples.WordCount", settings, to_file_uri("in"), to_file_uri("out"))


def measure_reference(bench: Bench) -> Iterator[Row]:
    """Counts `hello hongten 1` to `hello hongten 11999999`, into three replicas. Hadoop's local
    runner has a combiner, a map thread for each core and a 1 GiB sort buffer, and runs once."""
    inputs.write_reference(INPUT, bench.scale_size(11_999_999))
    with prepare_builtin_job(bench, "wordcount") as job:
        runners = {"mini-dfs": job, **WORDCOUNT_PEERS, "Hadoop": count_in_hadoop}
        mini_dfs_side, *peers, java = bench.run_interleaved(runners, once=["Hadoop"])
    yield Row("Reference WordCount, 265 MB", "s", mini_dfs_side, peers)
    yield Row("Reference WordCount against Hadoop", "s", mini_dfs_side, [java])


def measure_wordcount(
    label: str, write_input: Callable[[Path, int, int], None], bench: Bench
) -> Iterator[Row]:
    """Counts 1 GB of Zipf-distributed keys, into three replicas. The seed also selects the number
    and length of the distinct keys. Polars' in-memory engine runs once."""
    write_input(INPUT, bench.scale_size(GIGABYTE), bench.seed)
    with prepare_builtin_job(bench, "wordcount") as job:
        mini_dfs_side, *peers = bench.run_interleaved(
            {"mini-dfs": job, **WORDCOUNT_PEERS}, once=["Polars, in memory"]
        )
    yield Row(label, "s", mini_dfs_side, peers)


def measure_user_job(bench: Bench) -> Iterator[Row]:
    """Compares examples/wordcount.rs with the built-in job, on 1 GB of prose in local files. The
    example's time includes starting a cluster of its own."""
    inputs.write_prose(INPUT, bench.scale_size(GIGABYTE), bench.seed)
    example = [bench.binary.parent / "examples/wordcount", INPUT.resolve(), Path("out").resolve()]
    command = [str(bench.binary), "run", "wordcount", to_file_uri("in"), to_file_uri("out")]
    runners = {
        "mini-dfs": partial(time_local_job, example),
        "The built-in job": partial(time_local_job, command),
    }
    with servers.start_mini_dfs(bench):
        mini_dfs_side, peer = bench.run_interleaved(runners)
    yield Row("WordCount written on the public API", "s", mini_dfs_side, [peer])


def sort_in_gnu() -> Sample:
    options = ["--buffer-size=1G", f"--parallel={CORE_COUNT}", "--temporary-directory=."]
    return time_local_job(["env", "LC_ALL=C", "sort", *options, "--output=out", "in"])


def sort_in_hadoop() -> Sample:
    settings = {
        "mapreduce.job.reduces": CORE_COUNT,
        # The sort buffer holds a split and its record index, so that no map merges spills.
        "mapreduce.task.io.sort.mb": 170,
        "mapreduce.map.sort.spill.percent": 0.99,
        "mapreduce.local.map.tasks.maximum": min(CORE_COUNT, 3),
        # The reducers share one heap.
        "mapreduce.reduce.shuffle.input.buffer.percent": 0.6 / CORE_COUNT,
        "mapreduce.terasort.final.sync": "false",
    }
    jvm = "-Xms1g -Xmx1g -XX:+UseParallelGC"
    return time_hadoop(
        jvm, "examples.terasort.TeraSort", settings, to_file_uri("in"), to_file_uri("out")
    )


def measure_terasort(gigabytes: int, bench: Bench) -> Iterator[Row]:
    """Sorts 100-byte records with random 10-byte keys, into one replica. Each side is limited to
    1 GiB of memory. Hadoop's local runner runs once, and above 1 GB so does every peer."""
    inputs.write_records(INPUT, bench.scale_size(gigabytes * GIGABYTE // 100), bench.seed)
    peers: dict[str, Callable[[], Sample]]
    peers = {"DuckDB": partial(time_query, "duckdb-sort"), "GNU sort": sort_in_gnu}
    once = ["Hadoop", *peers] if gigabytes > 1 else ["Hadoop"]
    with prepare_builtin_job(bench, "terasort", "-Dminidfs.job.memory=1g") as job:
        mini_dfs_side, *sorts, java = bench.run_interleaved(
            {"mini-dfs": job, **peers, "Hadoop": sort_in_hadoop}, once
        )
    yield Row(f"TeraSort, {gigabytes} GB", "s", mini_dfs_side, sorts)
    yield Row(f"TeraSort, {gigabytes} GB, against Hadoop", "s", mini_dfs_side, [java])


CASES = [
    Case("wordcount", "jobs", measure_reference),
    Case(
        "wordcount-prose",
        "jobs",
        partial(measure_wordcount, "WordCount, 1 GB of prose", inputs.write_prose),
    ),
    Case(
        "wordcount-urls",
        "jobs",
        partial(measure_wordcount, "WordCount, 1 GB of URLs", inputs.write_urls),
    ),
    Case("wordcount-api", "jobs", measure_user_job),
    Case("terasort-1g", "jobs", partial(measure_terasort, 1)),
    Case("terasort-4g", "jobs", partial(measure_terasort, 4)),
]
