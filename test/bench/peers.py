#!/usr/bin/python3
"""Runs prof and its peers in turn on the same workloads, and prints medians. Needs root."""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Cost, Figures, cost_of, cpu_so_far, measured_prof  # noqa: E402
from harness.build import WORKLOADS, output_of  # noqa: E402
from harness.cgroup import Cgroup, perf_hierarchy  # noqa: E402
from harness.guest import CACHE  # noqa: E402
from harness.process import Processes, unique_name  # noqa: E402

SECONDS = 4
WARM_FROM, WARM_UNTIL = 5, 10
FIXED_WORK = """import json, time
start = time.monotonic()
for _ in range(2000):
    json.loads(json.dumps([{str(i): i} for i in range(999)]))
open("took", "w").write(str(time.monotonic() - start))"""
MIXED = ("sh", WORKLOADS / "mixed.sh", 60)
STEADY = ("/usr/bin/python3", "-c", "import json\nwhile True: json.loads(json.dumps([[1]] * 999))")
PERF_RECORD = ("perf", "record", "-q", "-e", "cpu-clock", "-F", 997, "--call-graph", "dwarf")
SAMPLY = shutil.which("samply", path=f"{os.environ['PATH']}:{CACHE}/samply/bin")
PROF = measured_prof()


@contextmanager
def in_cgroup(command: tuple[object, ...] = MIXED) -> Iterator[str]:
    """Runs a workload in a cgroup, whose name it gives."""
    hierarchy = perf_hierarchy()
    assert hierarchy, "no cgroup hierarchy with perf_event is mounted"
    with ExitStack() as cleanup:
        cgroup = Cgroup(hierarchy, unique_name(), cleanup)
        cleanup.callback(cgroup.kill_members)
        Processes(Path.cwd(), cleanup).start(*cgroup.command(*command))
        time.sleep(0.5)
        yield cgroup.name


def report_of(*args: object) -> dict:
    return dict(json.loads(output_of(PROF, "report", "--json", *args)))


def add_recorder(figures: Figures, tool: str, cost: Cost, path: str) -> None:
    figures.add("Recorder's CPU, s", tool, cost.cpu)
    figures.add("Wall time beyond the duration, s", tool, cost.wall - SECONDS)
    figures.add("Recorder's peak memory with rings, MB", tool, cost.megabytes)
    figures.add("File size, KB", tool, Path(path).stat().st_size / 1e3)
    stacks = report_of(path)["stacks"]
    figures.add("Whole stacks, as prof unwinds them, %", tool,
                100 * stacks["whole"] / sum(stacks.values()))


def main_workload(figures: Figures) -> None:
    with in_cgroup() as cgroup:
        ours = cost_of(PROF, "-G", cgroup, "-F", 997, "-d", SECONDS, "-o", "out", meanwhile=id)
    with in_cgroup() as cgroup:
        theirs = cost_of(*PERF_RECORD, "-a", "-G", cgroup, "sleep", SECONDS, meanwhile=id)
    add_recorder(figures, "prof", ours, "out")
    add_recorder(figures, "perf", theirs, "perf.data")

    perf_report = cost_of("perf", "report", "--stdio", "--no-inline").wall
    for measure, path in (("report --children -g, s", "out"),
                          ("The same on perf's perf.data, s", "perf.data")):
        figures.add(measure, "prof", cost_of(PROF, "report", "--children", "-g", path).wall)
        figures.add(measure, "perf", perf_report)
    if SAMPLY:
        cost = cost_of(SAMPLY, "import", "--save-only", "-o", "samply.json.gz", "perf.data")
        figures.add("The same on perf's perf.data, s", "samply import", cost.wall)
        figures.add("File size, KB", "samply import", Path("samply.json.gz").stat().st_size / 1e3)


def cpu_while_warm(*options: object) -> float:
    readings = []

    def read_twice(pid: int) -> None:
        for pause in (WARM_FROM - 1, WARM_UNTIL - WARM_FROM):
            time.sleep(pause)
            readings.append(cpu_so_far(pid))

    cost_of(PROF, *options, "-d", WARM_UNTIL + 0.5, meanwhile=read_twice)
    return readings[1] - readings[0]


def warm_recorder(figures: Figures) -> None:
    for name, command in (("python3 alone", STEADY), ("main workload", MIXED)):
        with in_cgroup(command) as cgroup:
            cpu = cpu_while_warm("-G", cgroup, "-F", 997, "-o", "out")
        rows = report_of("out", "--time", f"{WARM_FROM},{WARM_UNTIL}")["rows"]
        figures.add("CPU for each further sample, us", name,
                    1e6 * cpu / sum(row["samples"] for row in rows))


def idle_machine(figures: Figures) -> None:
    cpu = cpu_while_warm("-a", "--no-languages", "--rotate", "1m", "-o", "rotation")
    figures.add("An idle machine, % of a core", "prof", 100 * cpu / (WARM_UNTIL - WARM_FROM))


def slow_down(figures: Figures) -> None:
    for tool, prefix in (("alone", ()), ("prof", (PROF, "-F", 997, "--")),
                         ("perf", (*PERF_RECORD, "--"))):
        cost_of(*prefix, "/usr/bin/python3", "-c", FIXED_WORK)
        figures.add("A CPU-bound target, s", tool, float(Path("took").read_text()))


def binary_size(figures: Figures) -> None:
    figures.add("Stripped binary, KiB", "prof", PROF.stat().st_size / 1024)


PARTS: dict[str, Callable[[Figures], None]] = {
    part.__name__: part
    for part in (main_workload, warm_recorder, idle_machine, slow_down, binary_size)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()

    figures = Figures()
    with tempfile.TemporaryDirectory(prefix="prof-") as directory:
        os.chdir(directory)
        # perf fills its cache in the first run, as it would for a user.
        os.environ["HOME"] = directory
        for name in options.only or PARTS:
            for _ in range(options.runs):
                PARTS[name](figures)
            figures.print()


if __name__ == "__main__":
    main()
