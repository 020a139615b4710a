#!/usr/bin/python3
"""Records g++, python3 and node together. Prints the share of whole stacks, and the file's size
beside that of perf's DWARF mode."""

import json
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.build import WORKLOADS, make  # noqa: E402
from harness.process import Processes  # noqa: E402
from harness.prof import DEFAULT_FILE, Prof  # noqa: E402

SECONDS = 4


@dataclass
class Result:
    stacks: dict[str, int]
    size: int
    perf_size: int

    @property
    def whole_share(self) -> float:
        return self.stacks["whole"] / sum(self.stacks.values())


def measure(prof: Prof, processes: Processes) -> Result:
    command = ["sh", WORKLOADS / "mixed.sh", SECONDS]
    prof.run("record", "-F", 997, "--", *command)
    processes.run("perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache",
                  "--no-bpf-event", "--call-graph", "dwarf", "-F", 997, "-o", "perf.data",
                  "--", *command)
    perf_file = processes.directory / "perf.data"
    result = Result(json.loads(prof.run("report", "--json").stdout)["stacks"],
                    (processes.directory / DEFAULT_FILE).stat().st_size, perf_file.stat().st_size)
    perf_file.unlink()
    return result


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="prof-") as directory, ExitStack() as cleanup:
        processes = Processes(Path(directory), cleanup)
        result = measure(Prof(make("prof"), processes), processes)
    print(f"whole stacks: {result.whole_share:.1%} {result.stacks}")
    print(f"size: {result.size} bytes, {result.perf_size / result.size:.0f} times smaller than "
          f"perf's {result.perf_size}")


if __name__ == "__main__":
    main()
