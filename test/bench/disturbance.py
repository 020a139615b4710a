#!/usr/bin/python3
"""Prints the CPU time of programs that make many side-band records: alone, as a profiler's target,
and outside the cgroup that it records. Needs root."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Figures, measured_prof  # noqa: E402
from harness.build import Workloads  # noqa: E402
from harness.cgroup import Cgroup, perf_hierarchy  # noqa: E402
from harness.process import Processes, unique_name  # noqa: E402
from harness.tracefs import seeing_tracefs  # noqa: E402

# Each takes about a quarter of a second.
LOOPS = {"execs": ("Starting a program", 400), "threads": ("Starting and joining a thread", 8000),
         "flips": ("Making a page writable and then executable", 40000)}
PERF_RECORD = ("perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--no-bpf-event",
               "-e", "cpu-clock", "-F", 997, "--call-graph", "dwarf", "-o", "perf.data")
# Both profilers run their command once they sample.
GATE = ("sh", "-c", "echo ready; cat")


class Bench:
    def __init__(self, processes: Processes, cgroup: Cgroup) -> None:
        self._processes = processes
        self._cgroup = cgroup.name
        self._churn = Workloads(processes.directory)("churn", "-pthread")
        self._prof = (measured_prof(), "-F", 997, "-o", "out")

    def _microseconds(self, loop: str, *profiler: object) -> float:
        count = LOOPS[loop][1]
        return 1e6 * float(self._processes.run(*profiler, self._churn, loop, count).stdout) / count

    def _beside(self, loop: str, *profiler: object) -> float:
        recorder = self._processes.gated(*profiler, "-G", self._cgroup, "--", *GATE)
        microseconds = self._microseconds(loop)
        recorder.finish()
        return microseconds

    def turn(self, loop: str) -> Iterator[tuple[str, float]]:
        yield "alone", self._microseconds(loop)
        yield "under prof", self._microseconds(loop, *self._prof, "--")
        yield "under perf", self._microseconds(loop, *PERF_RECORD, "--")
        yield "outside prof -G", self._beside(loop, *seeing_tracefs(True), *self._prof)
        yield "  if no tracefs", self._beside(loop, *seeing_tracefs(False), *self._prof)
        yield "outside perf -G", self._beside(loop, *PERF_RECORD, "-a")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=LOOPS, action="append")
    options = parser.parse_args()
    hierarchy = perf_hierarchy()
    assert hierarchy, "no cgroup hierarchy with perf_event is mounted"

    figures = Figures()
    with tempfile.TemporaryDirectory(prefix="prof-") as directory, ExitStack() as cleanup:
        bench = Bench(Processes(Path(directory), cleanup),
                      Cgroup(hierarchy, unique_name(), cleanup))
        for loop in options.only or LOOPS:
            for _ in range(options.runs):
                for tool, microseconds in bench.turn(loop):
                    figures.add(f"{LOOPS[loop][0]}, µs of its own CPU time", tool, microseconds)
            figures.print()


if __name__ == "__main__":
    main()
