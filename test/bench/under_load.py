#!/usr/bin/python3
"""Prints the figures that depend on how promptly prof gets a CPU, and so suit no test. Needs root.

Each part says what an idle machine should give."""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Figures, measured_prof  # noqa: E402
from harness.build import Workloads  # noqa: E402
from harness.cgroup import Cgroup, perf_hierarchy  # noqa: E402
from harness.container import Container, come_and_go, libraries_of  # noqa: E402
from harness.perf import perf_shares, start_perf  # noqa: E402
from harness.process import Processes, unique_name  # noqa: E402
from harness.prof import BY_CONTAINER, COUNT_FAULTS, Prof, recorder_of  # noqa: E402

SPLIT = {"sixty": 60, "thirty": 30, "ten": 10}


class Bench:
    """One measurement's programs, cgroup and containers, which end when `cleanup` closes."""

    def __init__(self, workload: Workloads, figures: Figures, cleanup: ExitStack) -> None:
        hierarchy = perf_hierarchy()
        assert hierarchy, "no cgroup hierarchy with perf_event is mounted"
        self._workload = workload
        self._figures = figures
        self._cleanup = cleanup
        self._cgroup = Cgroup(hierarchy, unique_name(), cleanup)
        directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="prof-"))
        self._processes = Processes(Path(directory), cleanup)
        self._prof = Prof(measured_prof(), self._processes)
        self._image = {"/spin": workload("spin", "-static")}

    def _add(self, measure: str, value: float) -> None:
        self._figures.add(measure, "prof", value)

    def _come_and_go(self, count: int, milliseconds: int) -> list[Container]:
        recorder = self._prof.start("-a")
        boxes = come_and_go(lambda: Container(self._processes, self._image), count, "/spin",
                            milliseconds)
        recorder.stop()
        return boxes

    def short_containers(self) -> None:
        """All are named."""
        boxes = self._come_and_go(50, 100)
        report = self._prof.report(sort=BY_CONTAINER)
        self._add("Containers of 100 ms with name and function, of 50",
                  sum(report.has_named(box, "hot") for box in boxes))

    def many_containers(self) -> None:
        """All are told apart."""
        boxes = self._come_and_go(200, 30)
        report = self._prof.report(sort="container,comm")
        self._add("Containers of 30 ms told apart, of 200",
                  sum(set(report.counts("container", comm=box.comm)) == {box.name}
                      for box in boxes))

    def short_runs(self) -> None:
        """More than 450 are named."""
        shell = Path("/bin/sh")
        box = Container(self._processes, {**self._image, "/bin/sh": shell, **libraries_of(shell)})
        self._cleanup.callback(box.remove)
        recorder = self._prof.start("-a")
        box.run("/bin/sh", "-c", "n=0; while [ $((n += 1)) -le 500 ]; do /spin 5; done")
        box.remove()
        recorder.stop()
        self._add("Runs of 5 ms in a container with their function, of 500",
                  len(self._prof.report("--comms", box.name).counts("pid", sym="hot")))

    def storm(self) -> None:
        """Nothing is lost, and at most 1% is in no known object."""
        storm = self._processes.gated(
            *self._cgroup.command(self._workload("storm"), 5000, self._workload("spin"), 0))
        # The storm's children have its environment, so their gates must find their input ended.
        recorder = self._prof.start("-G", self._cgroup.name)
        storm.finish()
        recorder.stop()
        report = self._prof.report()
        self._add("Storm of 5,000 processes: samples lost", report.recording["lost"])
        self._add("Storm of 5,000 processes: notes on losses",
                  sum("lost" in note.lower() for note in report.notes))
        self._add("Storm of 5,000 processes: samples in no known object, %",
                  100 * report.samples(dso="[unknown]") / report.samples())

    def clock_shares(self) -> None:
        """Both tools are within 3 points, and prof loses nothing."""
        split = self._processes.gated(self._workload("split", "-static"), 1500)
        perf = start_perf(self._processes, split.pid, "-e", "cpu-clock", "-F", 997)
        report = self._prof.follow(split)
        perf.finish(status=None)
        for tool, shares in (("prof", report.shares()), ("perf", perf_shares(self._processes))):
            # Interrupts count for whichever task is running, so they are left out.
            together = sum(shares[name] for name in SPLIT)
            self._figures.add("Largest error in shares of 60, 30 and 10%, points", tool, max(
                abs(100 * shares[name] / together - share) for name, share in SPLIT.items()))
        self._add("One busy process: samples lost", report.recording["lost"])

    def small_recorder(self) -> None:
        """It stays under 32 MB, with the tables of the kernel and of two programs."""
        recorder = self._prof.start("-G", self._cgroup.name)
        self._processes.run(*self._cgroup.command(self._workload("kernel"), "read", 300))
        self._processes.run(*self._cgroup.command(self._workload("split"), 900))
        self._prof.wait_until_written(recorder, lambda report: report.samples(sym="ten"))
        status = Path(f"/proc/{recorder_of(recorder.pid)}/status").read_text()
        recorder.stop()
        self._add("Recorder's resident peak for two small programs, MB",
                  int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6)

    def write_delay(self) -> None:
        """About a second, which is what kill -9 can cost."""
        shares = self._processes.gated(self._workload("shares"), 300, 0, 0)
        recorder = self._prof.start("-p", shares.pid, *COUNT_FAULTS)
        shares.work()
        start = time.monotonic()
        self._prof.wait_until_written(recorder, lambda report: report.samples(sym="first") == 300)
        self._add("From a sample to the file, s", time.monotonic() - start)
        recorder.stop()


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part
    for part in (Bench.short_containers, Bench.many_containers, Bench.short_runs, Bench.storm,
                 Bench.clock_shares, Bench.small_recorder, Bench.write_delay)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()

    figures = Figures()
    with tempfile.TemporaryDirectory(prefix="prof-") as directory:
        workload = Workloads(Path(directory))
        for name in options.only or PARTS:
            for _ in range(options.runs):
                with ExitStack() as cleanup:
                    PARTS[name](Bench(workload, figures, cleanup))
            figures.print()


if __name__ == "__main__":
    main()
