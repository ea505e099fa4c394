"""compare.py SCRIPT BINARY MINI_DFS_URI APACHE_URI JAVA_COMMAND...

Runs each line of the script on both sides, and prints those whose results differ. Each side has its
own local directory. The current time, each side's addresses and the usage text are masked before
the comparison.
"""

import difflib
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

START_TIME = time.time()
TIMEOUT_S = 60


def is_recent(timestamp_match):
    return abs(int(timestamp_match[0]) / 1000 - START_TIME) < 86400


class Side:
    def __init__(self, name, uri):
        self.uri = uri
        self.directory = Path(name).resolve()
        self.directory.mkdir()

    def run(self, line):
        line = line.replace("$FS", self.uri).replace("$LOCAL", str(self.directory))
        if line.startswith("!"):
            options, result = {}, self.run_process(["bash", "-ec", line[1:]])
            assert result[0] == 0, f"{line}: {result}"
        else:
            arguments, options = shlex.split(line), {}
            while arguments and re.match(r"(user|stdin|tool|keep)=", arguments[0]):
                options.update([arguments.pop(0).split("=", 1)])
            keep_pattern = options.pop("keep", None)
            exit_code, out, err = self.run_command(options, ["-fs", self.uri, *arguments])
            if keep_pattern:
                out = "\n".join(match[0] for match in re.finditer(keep_pattern, out, re.MULTILINE))
            result = exit_code, out, err
        exit_code, out, err = result
        return f"exit {exit_code}\nstdout:\n{self.mask_text(out)}\nstderr:\n{self.mask_text(err)}"

    def run_process(self, command, **run_options):
        process = subprocess.run(
            command,
            cwd=self.directory,
            capture_output=True,
            timeout=TIMEOUT_S,
            check=False,
            **run_options,
        )
        return process.returncode, decode_output(process.stdout), decode_output(process.stderr)

    def mask_text(self, text):
        text = text.replace(self.uri, "$FS").replace(str(self.directory), "$LOCAL")
        text = re.sub(r"(?s)^Usage: .*|(?<=\n)Usage: .*", "Usage: ...", text)
        for day in (START_TIME - 86400, START_TIME, START_TIME + 86400):
            date = time.localtime(day)
            text = re.sub(time.strftime(r"%Y-%m-%d [\d:,]+", date), "$NOW", text)
            text = re.sub(time.strftime(r"\b%y%m%d\d{6}(-\d+)?\b", date), "$NOW", text)
        return re.sub(r"\d{13}\b", lambda match: "$NOW" if is_recent(match) else match[0], text)


class MiniDfs(Side):
    def __init__(self, uri, binary):
        super().__init__("our-side", uri)
        self.binary = binary

    def run_command(self, options, arguments):
        user = {"HADOOP_USER_NAME": options["user"]} if "user" in options else {}
        with open(self.directory / options.get("stdin", os.devnull), "rb") as stdin:
            command = [self.binary, options.get("tool", "dfs"), *arguments]
            return self.run_process(command, stdin=stdin, env=os.environ | user)


class Hadoop(Side):
    def __init__(self, uri, java):
        super().__init__("hadoop-side", uri)
        self.outputs = [Path(name).resolve() for name in ("out", "err")]
        self.jvm = subprocess.Popen(
            [*java, *self.outputs],
            cwd=self.directory,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run_command(self, options, arguments):
        fields = [f"{key}={value}" for key, value in options.items()] + arguments
        print("\t".join(fields), file=self.jvm.stdin, flush=True)
        exit_code = int(self.jvm.stdout.readline()) % 256
        return exit_code, *(decode_output(path.read_bytes()) for path in self.outputs)


def decode_output(output):
    return output.decode(errors="backslashreplace")


def main(script, binary, mini_dfs_uri, apache_uri, *java):
    hadoop, mini_dfs = Hadoop(apache_uri, java), MiniDfs(mini_dfs_uri, binary)
    equal_count = failure_count = mismatch_count = 0
    for number, line in enumerate(Path(script).read_text().splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        expected, actual = hadoop.run(line), mini_dfs.run(line)
        if expected != actual:
            mismatch_count += 1
            print(f"FAIL  line {number}: {line}")
            lines = [result.split("\n") for result in (expected, actual)]
            for difference in list(difflib.unified_diff(*lines, lineterm="", n=1))[2:22]:
                print(f"      {difference[:300]}")
        elif not line.startswith("!"):
            equal_count += 1
            failure_count += not expected.startswith("exit 0")
    print(
        f"{equal_count} commands gave the same result, {failure_count} of them a failure; {mismatch_count} differed"
    )
    return mismatch_count > 0


sys.exit(main(*sys.argv[1:]))
