"""What the benchmarks share: the cost of a program, and figures with their spread."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.build import make
from harness.prof import recorder_of

# Worked out on import, before a benchmark changes its directory.
OTHER_PROF = Path(os.environ["PROF"]).resolve() if os.environ.get("PROF") else None


def measured_prof() -> Path:
    """The program that the variable PROF names, or else this tree's."""
    return OTHER_PROF or make("prof")


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float


def unlisted_ring_bytes(pid: int) -> int:
    """New kernels leave the pages of perf rings out of a process's resident size."""
    rings = re.findall(r"\[perf_event\]\nSize: +(\d+)(?s:.*?)\nRss: +(\d+)",
                       Path(f"/proc/{pid}/smaps").read_text())
    return 1024 * sum(int(size) - int(resident) for size, resident in rings)


def cpu_so_far(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def cost_of(*argv: object, meanwhile: Callable[[int], object] | None = None) -> Cost:
    """Runs a program. `meanwhile` gets the pid that records, a second after the start."""
    # A child of this process would start out with Python's memory as its peak.
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as errors:
        start, ring_bytes = time.monotonic(), 0
        timer = subprocess.Popen(["time", "-f", "%M", "-o", peak.name, *map(str, argv)],
                                 stdout=subprocess.DEVNULL, stderr=errors)
        if meanwhile:
            time.sleep(1)
            pid = int(Path(f"/proc/{timer.pid}/task/{timer.pid}/children").read_text())
            if argv[0] == measured_prof():
                pid = recorder_of(pid)
            ring_bytes = unlisted_ring_bytes(pid)
            meanwhile(pid)
        _, timer.returncode, usage = os.wait4(timer.pid, 0)
        wall = time.monotonic() - start
        errors.seek(0)
        assert timer.returncode == 0, f"{argv}: {errors.read()}"
        return Cost(usage.ru_utime + usage.ru_stime, wall,
                    (1024 * int(peak.read()) + ring_bytes) / 1e6)


class Figures:
    """The results of several runs, by measure and by tool."""

    def __init__(self) -> None:
        self._values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, measure: str, tool: str, value: float) -> None:
        self._values[measure][tool].append(value)

    def print(self) -> None:
        """Medians, with the range, and each peer's ratio to the first tool."""
        for measure, tools in self._values.items():
            print(measure)
            first = statistics.median(next(iter(tools.values())))
            for number, (tool, values) in enumerate(tools.items()):
                median = statistics.median(values)
                ratio = f"  {median / first:.2f} times" if number and first > 0 else ""
                print(f"    {tool:16} {median:10.5g}  ({min(values):.5g} to {max(values):.5g})"
                      f"{ratio}", flush=True)
        self._values.clear()
