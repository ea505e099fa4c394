"""Runs cases.txt in mini-dfs and in Hadoop's local runner: compare.py BINARY FILE_SYSTEM [NAME]..."""

import itertools
import re
import shlex
import shutil
import string
import subprocess
import sys
from pathlib import Path

import inputs

SUITE_DIRECTORY = Path(__file__).resolve().parent
BINARY, FS, *SELECTED_CASES = sys.argv[1:]
LIB = "org.apache.hadoop.mapred.lib"
ABBREVIATIONS = {
    "FS": FS,
    "LIB": LIB,
    "SHIP": Path("ship").resolve(),
    "TWO_FIELDS": "-D stream.num.map.output.key.fields=2",
    "DOTTED": "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=4"
    " -D map.output.key.field.separator=.",
    "SORT": f"-D mapred.output.key.comparator.class={LIB}.KeyFieldBasedComparator"
    " -D mapreduce.partition.keycomparator.options",
}
FRAMEWORK = "Map-Reduce Framework"
SPILL_INDEPENDENT = {
    "Map input records",
    "Map output records",
    "Map output bytes",
    "Reduce input groups",
    "Reduce output records",
}
OTHER_HADOOP_GROUPS = re.compile(
    r"(File System|Job|File (In|Out)put Format) Counters ?|Shuffle Errors"
)


def expand_command(command, side, name):
    text = string.Template(command).substitute(
        ABBREVIATIONS, OUTS=f"/{side}", OUT=f"/{side}/{name}"
    )
    return shlex.split(text)


def run_mini_dfs(*argv):
    return subprocess.run([BINARY, argv[0], "--fs", FS, *argv[1:]], check=True)


def run_mini_dfs_job(name, command):
    program, *arguments = expand_command(command, "ours", name)
    # Hadoop's local runner, unlike a cluster, defaults to one map.
    subcommand = (
        ["streaming", "-Dmapreduce.job.maps=1"] if program == "streaming" else ["run", program]
    )
    with open(f"logs/ours-{name}", "w") as log:
        argv = [BINARY, *subcommand, "--fs", FS, *arguments]
        return subprocess.run(argv, stdout=log, stderr=log, timeout=300, check=False).returncode


def parse_counters(log):
    """Parses the user-defined counters, and the built-in counters that do not depend on spills."""
    parsed, group = {}, None
    for line in log.rpartition("Counters: ")[2].splitlines():
        if line.startswith("\t\t"):
            name, _, value = line[2:].rpartition("=")
            parsed[group, name] = int(value)
        elif line.startswith("\t"):
            group = line[1:]
    names = set(SPILL_INDEPENDENT)
    if not parsed.get((FRAMEWORK, "Combine input records")):
        names.add("Reduce input records")
    return {
        (group, name): value
        for (group, name), value in parsed.items()
        if (
            name in names and value
            if group == FRAMEWORK
            else not OTHER_HADOOP_GROUPS.fullmatch(group)
        )
    }


def group_by_key(part):
    groups = itertools.groupby(part.split(b"\n"), lambda line: line.partition(b"\t")[0])
    return [sorted(lines) for _, lines in groups]


def list_output_files(side, name):
    # Hadoop's TeraSort leaves its sample of keys in the output.
    return [file for file in Path(side, name).iterdir() if file.name != "_partition.lst"]


def find_mismatch(name, check, codes):
    """Returns a description of the mismatch in case `name`, or None if there is none."""
    expected = int(check.removeprefix("exit ")) if check.startswith("exit ") else 0
    if codes != (expected, expected):
        return f"exit codes: mini-dfs's {codes[0]}, Hadoop's {codes[1]}, expected {expected}"
    if check.startswith("exit "):
        return "the failed job left an output" if expected and Path("ours", name).exists() else None
    parse_output = {"bytes": bytes, "files": bytes, "values": group_by_key}[check]
    actual, reference = (
        {file.name: parse_output(file.read_bytes()) for file in list_output_files(side, name)}
        for side in ["ours", "hadoop"]
    )
    for file in sorted(actual | reference):
        if actual.get(file) != reference.get(file):
            return f"{file}:\nours   {actual.get(file)!r:.600}\nHadoop {reference.get(file)!r:.600}"
    actual, reference = (
        parse_counters(Path(f"logs/{side}-{name}").read_text()) for side in ["ours", "hadoop"]
    )
    if check != "files" and actual != reference:
        return f"counters:\nours   {actual}\nHadoop {reference}"
    return None


def main():
    lines = (SUITE_DIRECTORY / "cases.txt").read_text().splitlines()
    cases = [line.split(" | ", 2) for line in lines if line and not line.startswith("#")]
    cases = [case for case in cases if not SELECTED_CASES or case[0] in SELECTED_CASES]
    for path, content in inputs.build_input_files().items():
        Path("in", path).parent.mkdir(parents=True, exist_ok=True)
        Path("in", path).write_bytes(content)
    run_mini_dfs("put", "-Ddfs.blocksize=4096", "in", "/in")
    run_mini_dfs("mkdir", "/ours", "/hadoop")
    inputs.write_shipped(shutil.copytree(SUITE_DIRECTORY / "scripts", Path("ship")))
    for directory in ["logs", "runner"]:
        Path(directory).mkdir()

    jobs = "".join(
        "\x1f".join([f"../logs/hadoop-{name}", *expand_command(command, "hadoop", name)]) + "\n"
        for name, _, command in cases
    )
    Path("jobs").write_text(jobs)
    with open("jobs") as jobs:
        command = [SUITE_DIRECTORY / "bin/hadoop", "LocalJobs", FS]
        hadoop = subprocess.Popen(command, cwd="runner", stdin=jobs, stdout=subprocess.PIPE)
    try:
        mini_dfs_codes = [run_mini_dfs_job(name, command) for name, _, command in cases]
        hadoop_codes = [int(code) for code in hadoop.communicate(timeout=1800)[0].split()]
    finally:
        hadoop.kill()
    run_mini_dfs("get", "/ours", "/hadoop", ".")

    failure_count = 0
    for (name, check, _), *codes in zip(cases, mini_dfs_codes, hadoop_codes, strict=True):
        mismatch = find_mismatch(name, check, tuple(codes))
        print("FAIL " if mismatch else "ok   ", name)
        if mismatch:
            failure_count += 1
            print(mismatch)
        if any(codes) and mismatch:
            print(*(log.read_text()[-1500:] for log in Path("logs").glob(f"*-{name}")), sep="\n")
    print(f"{len(cases) - failure_count} passed, {failure_count} failed")
    sys.exit(failure_count > 0 or not cases)


main()
