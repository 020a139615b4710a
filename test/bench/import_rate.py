#!/usr/bin/python3
"""Reports one recording of DWARF stacks with prof and with perf, both with call trees. Prints the
CPU time of each, and fails if prof is not ten times as fast."""

import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.build import make, output_of  # noqa: E402

WORK = """import json, time
while time.process_time() < 5:
    json.loads(json.dumps([{str(i): i} for i in range(999)]))"""


def cpu_seconds_of(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output_of(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        data = Path(directory, "perf.data")
        output_of("perf", "record", "-N", "-m", "32M", "-e", "cpu-clock", "-F", 20000,
                  "--call-graph", "dwarf", "-o", data, "--", sys.executable, "-c", WORK)
        ours = cpu_seconds_of(make("prof"), "report", "--children", "-g", "caller", data)
        theirs = cpu_seconds_of("perf", "report", "--stdio", "--no-inline", "-i", data)
        print(f"{data.stat().st_size >> 20} MiB: prof {ours:.2f} s, perf {theirs:.2f} s")
    return 0 if theirs >= 10 * ours else 1


if __name__ == "__main__":
    sys.exit(main())
