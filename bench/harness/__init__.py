"""Shared benchmark types. A case runs in an empty directory and yields table rows."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Literal

REPO = Path(__file__).resolve().parents[2]
TARGET = REPO / "target"


@dataclass
class Sample:
    """One run. `digest` is the hash of its output, which must be equal on every side."""

    value: float
    peak_megabytes: float | None = None
    digest: str | None = None


@dataclass
class Side:
    name: str
    samples: list[Sample] = field(default_factory=list)

    @property
    def median(self) -> float:
        return median(sample.value for sample in self.samples)


@dataclass
class Row:
    """One measurement of mini-dfs, its `peers`, and optionally the hardware's limit."""

    label: str
    unit: Literal["s", "ms", "µs", "CPU s", "B", "MB", "/s"]
    mini_dfs: Side
    peers: list[Side] = field(default_factory=list)
    hardware_limit: Side | None = None


@dataclass
class Bench:
    binary: Path
    scale: float
    seed: int
    runs: int
    skipped: Collection[str]

    def scale_size(self, default_size: int) -> int:
        return max(1, round(default_size * self.scale))

    def is_enabled(self, name: str) -> bool:
        return not any(name.lower().startswith(skipped.lower()) for skipped in self.skipped)

    def run_interleaved(
        self, runners: Mapping[str, Callable[[], Sample]], once: Collection[str] = ()
    ) -> list[Side]:
        """Interleaves the runs of `runners`, so that machine drift affects all sides equally.
        Sides in `once` run once. A skipped side is returned without samples."""
        sides = [Side(name) for name in runners]
        for run in range(self.runs):
            for side in sides:
                if self.is_enabled(side.name) and (run == 0 or side.name not in once):
                    side.samples.append(runners[side.name]())
        digests = {(side.name, run.digest) for side in sides for run in side.samples if run.digest}
        if len({digest for _, digest in digests}) > 1:
            sys.exit(f"output digests differ between sides: {sorted(digests)}")
        return sides


@dataclass
class Case:
    """A benchmark. `table` is its table in docs/performance.md; if None, it runs only by name."""

    name: str
    table: Literal["jobs", "data", "namenode"] | None
    run: Callable[[Bench], Iterable[Row]]
