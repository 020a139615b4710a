#!/usr/bin/python3
"""Prints a rotating recorder's memory and descriptors while containers come and go. Needs root."""

import argparse
import re
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import measured_prof  # noqa: E402
from harness.build import Workloads  # noqa: E402
from harness.container import Container, come_and_go  # noqa: E402
from harness.process import Processes  # noqa: E402
from harness.prof import recorder_of  # noqa: E402


def footprint(pid: int) -> str:
    resident = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return f"{int(resident) / 1024:5.1f} MiB {descriptors:4} descriptors"


def soak(processes: Processes, minutes: int) -> None:
    prof = shutil.copy(measured_prof(), processes.directory)
    image = {"/spin": Workloads(processes.directory)("spin", "-static")}
    recorder = processes.start(prof, "--container", "prof-soak-*", "--rotate", "10s", "--keep", 6,
                               "-o", "rotation")
    start, containers = time.monotonic(), 0
    for minute in range(1, minutes + 1):
        while time.monotonic() < start + 60 * minute:
            come_and_go(lambda: Container(processes, image, prefix="prof-soak-"), 1, "/spin", 100)
            containers += 1
            time.sleep(0.8)
        files = len(list(processes.directory.glob("rotation/*.prof")))
        held = footprint(recorder_of(recorder.pid))
        print(f"{minute:3} min {containers:5} containers {held} {files} files", flush=True)
    print(recorder.stop().stderr, end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="prof-") as directory, ExitStack() as cleanup:
        soak(Processes(Path(directory), cleanup), options.minutes)


if __name__ == "__main__":
    main()
