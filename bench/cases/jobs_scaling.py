"""Times every job command, input format and codec at two sizes, a factor of ten apart.

There are no peers. A command should scale at most linearly, and take about as long as similar
commands. Every format must give the same word counts as plain text.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cases import jobs_inputs as inputs
from harness import Bench, Case, Row, Side, servers
from harness.processes import hash_stdout, run

CODECS = ["deflate", "gzip", "bzip2", "zstd", "snappy", "lz4"]
POLICIES = ["random", "delay", "yarn-capacity", "spark", "matching"]
COMPRESS = "-Dmapreduce.output.fileoutputformat.compress"
READ_AS = "-Dmapreduce.job.inputformat.class="
SEQUENCE_FILE = "-Dmapreduce.job.outputformat.class=SequenceFile"


class Timer:
    """Times commands on an input of one size."""

    def __init__(self, bench: Bench, size: str) -> None:
        self.binary, self.size = bench.binary, size
        self.digests: dict[str, str] = {}

    def time_command(self, label: str, *arguments: str) -> Row:
        result = run([self.binary, *arguments], discard_stdout=True)
        return Row(f"{label}, {self.size}", "s", Side("mini-dfs", [result.to_sample()]))

    def time_job(self, label: str, *arguments: str) -> Row:
        return self.time_command(label, "run", *arguments, "--overwrite")

    def time_wordcount(self, label: str, kind: str, source: str, *options: str) -> Row:
        """Times a WordCount, whose output digest must match earlier runs of the same `kind`."""
        row = self.time_job(label, "wordcount", source, "/out", *options)
        digest = hash_stdout([self.binary, "cat", "/out/part-*"])
        if self.digests.setdefault(kind, digest) != digest:
            sys.exit(f"{row.label}: output digest is {digest}, expected {self.digests[kind]}")
        return row


def upload_file(bench: Bench, source: str, target: str) -> None:
    run([bench.binary, "rm", "-r", "-f", target])
    run([bench.binary, "put", source, target])


def time_commands(bench: Bench, size: int) -> Iterator[Row]:
    timer = Timer(bench, f"{size / 1e6:g} MB")
    inputs.write_prose(Path("text"), size, bench.seed)
    upload_file(bench, "text", "/text")
    yield timer.time_wordcount("wordcount", "text", "/text")
    yield timer.time_job("grep", "grep", "/text", "/out", r"\bt\w+")
    yield timer.time_job("sort", "sort", "/text", "/out")
    streaming = ["streaming", "-input", "/text", "-output", f"/cat{size}"]
    yield timer.time_command("streaming", *streaming, "-mapper", "cat", "-reducer", "cat")
    yield timer.time_job("teragen", "teragen", str(size // 100), "/tera")
    yield timer.time_job("terasort", "terasort", "/tera", "/sorted")
    yield timer.time_job("teravalidate", "teravalidate", "/sorted", "/out")

    yield timer.time_wordcount("CombineText input", "text", "/text", f"{READ_AS}CombineText")
    lines = "-Dmapreduce.input.lineinputformat.linespermap=100000"
    yield timer.time_wordcount("NLine input", "text", "/text", f"{READ_AS}NLine", lines)
    yield timer.time_job("KeyValueText input", "sort", "/text", "/out", f"{READ_AS}KeyValueText")
    yield timer.time_wordcount(
        "A record delimiter", "text", "/text", "-Dtextinputformat.record.delimiter= "
    )
    for codec in CODECS:
        options = [f"{COMPRESS}=true", f"{COMPRESS}.codec={codec}"]
        yield timer.time_job(f"Writing {codec}", "sort", "/text", "/packed", *options)
        yield timer.time_wordcount(f"Reading {codec}", "text", "/packed")


def time_sequence_files(kind: str, bench: Bench, size: int) -> Iterator[Row]:
    timer = Timer(bench, f"{size / 1e6:g} MB")
    inputs.write_records(Path("records"), max(1, size // 100), bench.seed)
    upload_file(bench, "records", "/records")
    for codec in [None, *CODECS]:
        name, options = "a SequenceFile", [f"{READ_AS}KeyValueText", SEQUENCE_FILE]
        if codec:
            name += f" of {codec} {kind.lower()}s"
            options += [f"{COMPRESS}=true", f"{COMPRESS}.codec={codec}", f"{COMPRESS}.type={kind}"]
        yield timer.time_job(f"Writing {name}", "sort", "/records", "/packed", *options)
        yield timer.time_wordcount(f"Reading {name}", "values", "/packed", f"{READ_AS}SequenceFile")


def time_extreme_jobs(bench: Bench, splits: int) -> Iterator[Row]:
    size, reducer_count = splits * 1000, max(1, splits // 100)
    inputs.write_prose(Path("text"), size, bench.seed)
    upload_file(bench, "text", "/text")
    max_split_1000 = "-Dmapreduce.input.fileinputformat.split.maxsize=1000"
    timer = Timer(bench, f"{splits:,} splits")
    yield timer.time_command("splits", "splits", "/text", max_split_1000)
    yield timer.time_wordcount("wordcount", "text", "/text", max_split_1000)
    yield timer.time_command("jobs", "jobs")
    yield timer.time_command("jobs last", "jobs", "last")
    max_split_10000 = "-Dmapreduce.input.fileinputformat.split.maxsize=10000"
    timer.size = f"{splits // 10:,} splits"
    for policy in POLICIES:
        yield timer.time_wordcount(
            f"The {policy} policy", "text", "/text", max_split_10000, "--policy", policy
        )

    timer = Timer(bench, f"{size / 1e6:g} MB to {reducer_count:,} reducers")
    for name in ["wordcount", "sort"]:
        yield timer.time_job(
            name, name, "/text", "/out", f"-Dmapreduce.job.reduces={reducer_count}"
        )

    values = splits * 100
    lines = (f"{'hot' if line % 10 else line}\t{line}\n" for line in range(values))
    Path("skewed").write_text("".join(lines))
    upload_file(bench, "skewed", "/skewed")
    timer = Timer(bench, f"one key with 90% of {values:,} values")
    yield timer.time_job("sort", "sort", "/skewed", "/out", f"{READ_AS}KeyValueText")


def measure_scaling(bench: Bench) -> Iterator[Row]:
    groups: list[tuple[Callable[[Bench, int], Iterator[Row]], int]] = [
        (time_commands, 20_000_000),
        (partial(time_sequence_files, "BLOCK"), 10_000_000),
        (partial(time_sequence_files, "RECORD"), 2_000_000),
        (time_extreme_jobs, 100_000),
    ]
    with servers.start_mini_dfs(bench):
        for time_group, max_size in groups:
            smaller, larger = (
                list(time_group(bench, bench.scale_size(size)))
                for size in [max_size // 10, max_size]
            )
            for row_pair in zip(smaller, larger, strict=True):
                yield from row_pair


CASES = [Case("job-scaling", None, measure_scaling)]
