#!/usr/bin/python3
"""Prints what prof costs at a usual size and at ten times it, and on 256 CPUs. Needs root."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import OTHER_PROF, Cost, Figures, cost_of, measured_prof  # noqa: E402
from harness.build import Workloads  # noqa: E402
from harness.cgroup import Cgroup, perf_hierarchy  # noqa: E402
from harness.container import Container, libraries_of  # noqa: E402
from harness.many_cpus import IN_A_PAUSE, record_many_cpus  # noqa: E402
from harness.process import Process, Processes, unique_name, wait_until  # noqa: E402
from harness.prof import DEFAULT_FILE, Prof  # noqa: E402

USUAL = {"samples": 20_000, "stacks": 10_000, "processes": 200, "containers": 20,
         "mappings": 1000, "execs": 100}
EACH_FAULT = ("-e", "page-faults", "-c", 1, "--call-graph", "dwarf,2048")
REAL_PROGRAM = """import argparse, ast, inspect, json, re, signal, zlib
signal.alarm(120)
source = inspect.getsource(argparse)
while True:
    compile(source, "", "exec")
    zlib.compress(json.dumps(re.findall(r"\\w+", ast.dump(ast.parse(source)))).encode())"""
REPLAYED_PROCESSES = 8


class Bench:
    """One measurement's programs, cgroup and containers, which end when `cleanup` closes."""

    def __init__(self, prof: Path, cleanup: ExitStack) -> None:
        hierarchy = perf_hierarchy()
        assert hierarchy, "no cgroup hierarchy with perf_event is mounted"
        self._cleanup = cleanup
        self._cgroup = Cgroup(hierarchy, unique_name(), cleanup)
        self._processes = Processes(Path.cwd(), cleanup)
        self._prof = Prof(prof, self._processes)

    def _start_replicas(self, program: Path, count: int) -> list[Process]:
        first, started = None, []
        for _ in range(count):
            box = Container(self._processes, first or {"/grow": program, **libraries_of(program)})
            self._cleanup.callback(box.remove)
            box.config["linux"]["cgroupsPath"] = f"/{self._cgroup.name}/{box.name}"
            started.append(box.gated("/grow", "samples", 100))
            first = first or box
        return started

    def _record_gated(self, gated: Sequence[Process]) -> Cost:
        def run_all(recorder: int) -> None:
            wait_until(Path(DEFAULT_FILE).exists, "prof samples")
            for process in gated:
                process.finish()
            os.kill(recorder, signal.SIGINT)

        Path(DEFAULT_FILE).unlink(missing_ok=True)
        return cost_of(self._prof.path, *EACH_FAULT, "-G", self._cgroup.name, meanwhile=run_all)

    def grow(self, figures: Figures, program: Path, kind: str, count: int) -> None:
        if kind == "containers":
            recorder = self._record_gated(self._start_replicas(program, count))
        else:
            recorder = self._record_gated(
                [self._processes.gated(*self._cgroup.command(program, kind, count))])
        report = cost_of(self._prof.path, "report", "--children", "-g")
        recording = self._prof.report(sort="comm").recording
        for measure, value in {"recorder's CPU, s": recorder.cpu,
                               "recorder's memory with rings, MB": recorder.megabytes,
                               "report's CPU, s": report.cpu,
                               "report's memory, MB": report.megabytes,
                               "samples kept": recording["samples"],
                               "samples lost": recording["lost"]}.items():
            figures.add(f"{kind}: {measure}", str(count), value)

    def saturate(self, figures: Figures) -> None:
        for _ in range(REPLAYED_PROCESSES):
            self._processes.start(*self._cgroup.command(sys.executable, "-c", REAL_PROGRAM))
        for walkers in 0, 2:
            totals, _ = record_many_cpus(self._processes, "-G", self._cgroup.name, originals=2000,
                                         wakes=80, burst=IN_A_PAUSE, walkers=walkers)
            kept = self._prof.report(sort="comm").recording["samples"]
            busiest_ns = max([totals["capture_ns"], *totals["walkers_ns"]])
            for measure, value in {
                    "saturation, thousand samples/s": 1e6 * totals["replayed"] / busiest_ns,
                    "samples lost in pauses of 250 ms": totals["offered"] - kept,
                    "mean copy of the stack, bytes": totals["mean_stack_bytes"],
                    "rings, MiB": totals["ring_bytes"] / 2**20}.items():
                figures.add(f"256 CPUs: {measure}", f"{walkers} walkers", value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=[*USUAL, "cpus"], help="default: %(default)s")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    prof, figures = measured_prof(), Figures()

    with tempfile.TemporaryDirectory(prefix="prof-") as directory:
        os.chdir(directory)
        program = Workloads(Path(directory))("grow")
        for kind in options.kinds:
            if kind == "cpus" and OTHER_PROF:
                print("256 CPUs: left out, because the stand-in is linked with this tree's prof")
                continue
            for factor in ([1] if kind == "cpus" else [1, 10]) * options.runs:
                with ExitStack() as cleanup:
                    if kind == "cpus":
                        Bench(prof, cleanup).saturate(figures)
                    else:
                        Bench(prof, cleanup).grow(figures, program, kind, factor * USUAL[kind])
            figures.print()


if __name__ == "__main__":
    main()
