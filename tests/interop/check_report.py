"""Compares a test report with expected outcomes: check_report.py EXPECTED.toml SERVER REPORT

The file gives the case count, and for each case that does not pass, its outcome on each server and
the reason. Any other outcome is a failure, including a listed case that passes.
"""

import json
import sys
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

Results = dict[str, tuple[str, str]]
"""Each case's outcome and output."""


def read_junit(report: Path) -> Results:
    outcomes = {"failure": "failed", "error": "failed", "skipped": "skipped"}
    results: Results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.attrib['classname'].rpartition('.')[2]}.{case.attrib['name']}"
        failures = [(outcomes[part.tag], part.text or "") for part in case if part.tag in outcomes]
        if failures or name not in results:
            results[name] = failures[0] if failures else ("passed", "")
    return results


def read_go(report: Path) -> Results:
    outcomes = {"run": "unfinished", "pass": "passed", "fail": "failed", "skip": "skipped"}
    last_outcomes: dict[str, str] = {}
    output: dict[str, str] = defaultdict(str)
    for event in map(json.loads, report.read_text().splitlines()):
        if name := event.get("Test"):
            output[name] += event.get("Output", "")
            if event["Action"] in outcomes:
                last_outcomes[name] = outcomes[event["Action"]]
    return {name: (outcome, output[name]) for name, outcome in last_outcomes.items()}


def main(expected_file: Path, server: str, report: Path) -> bool:
    expected = tomllib.loads(expected_file.read_text())
    groups = expected.get("not-passed", [])
    expected_outcomes = {case: group[server] for group in groups for case in group["cases"]}
    results = read_junit(report) if report.suffix == ".xml" else read_go(report)

    is_expected: bool = len(results) == expected["cases"]
    for name in sorted(results.keys() | expected_outcomes.keys()):
        outcome, output = results.get(name, ("missing", ""))
        if outcome != expected_outcomes.get(name, "passed"):
            is_expected = False
            print(f"FAIL  {name}: {outcome}, expected {expected_outcomes.get(name, 'passed')}")
            print(*(f"      {line}" for line in output.splitlines()[-12:]), sep="\n")
    counts = Counter(outcome for outcome, _ in results.values())
    totals = ", ".join(
        f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")
    )
    status = "as expected" if is_expected else "NOT as expected"
    print(f"on {server}, of {expected['cases']} cases: {totals}, {status}")
    return is_expected


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])))
