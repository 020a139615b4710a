#!/usr/bin/python3
"""Prints the share of short-lived runc containers that get their name and function. Needs root."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import measured_prof  # noqa: E402
from harness.build import Workloads  # noqa: E402
from harness.container import Container, come_and_go  # noqa: E402
from harness.process import Processes  # noqa: E402
from harness.prof import BY_CONTAINER, Prof  # noqa: E402


def measure(processes: Processes, count: int, milliseconds: int) -> dict[str, int]:
    """How many containers got what."""
    prof = Prof(measured_prof(), processes)
    image = {"/spin": Workloads(processes.directory)("spin", "-static")}
    recorder = prof.start("-a")
    boxes = come_and_go(lambda: Container(processes, image), count, "/spin", milliseconds,
                        at_once=1)
    recorder.stop()

    report = prof.report(sort=BY_CONTAINER)
    return {"name": sum(report.samples(comm=box.comm, container=box.name) > 0 for box in boxes),
            "function": sum(report.samples(comm=box.comm, sym="hot") > 0 for box in boxes),
            "name and function": sum(report.has_named(box, "hot") for box in boxes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="containers, one after another")
    parser.add_argument("--ms", type=int, default=10, help="CPU time that each one burns")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="prof-") as directory, ExitStack() as cleanup:
        results = measure(Processes(Path(directory), cleanup), options.count, options.ms)
    for what, got in results.items():
        print(f"{what}: {got} of {options.count} containers of {options.ms} ms "
              f"({got / options.count:.0%})")


if __name__ == "__main__":
    main()
