#!/usr/bin/python3
"""Steps one program with prof and with a bare PTRACE_SINGLESTEP loop, in turns. Prints both rates,
and fails if prof's is below half of the other."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import measured_prof  # noqa: E402
from harness.build import Workloads, output_of  # noqa: E402

RUNS = 5


def seconds_of(*command: object) -> float:
    start = time.monotonic()
    output_of(*command)
    return time.monotonic() - start


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        workload = Workloads(Path(directory))
        program = (workload("stepped"), "sort")
        bare = (workload("bare_steps"), *program)
        traced = (measured_prof(), "bts", "--step", "-o", Path(directory, "prof.data"), *program)
        steps = int(output_of(*bare))
        turns = [(seconds_of(*bare), seconds_of(*traced)) for _ in range(RUNS)]
    bare_rate, rate = (steps / statistics.median(seconds) for seconds in zip(*turns))
    print(f"{steps} steps: bare {bare_rate:.0f}/s, prof {rate:.0f}/s, ratio {rate / bare_rate:.2f}")
    return 0 if rate >= bare_rate / 2 else 1


if __name__ == "__main__":
    sys.exit(main())
