#!/usr/bin/python3
"""Reports and merges 1,000 recordings of 10,000 samples. Fails past 5 s of CPU time or 500 MB."""

import json
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import measured_prof  # noqa: E402
from harness.build import output_of  # noqa: E402
from harness.synthetic import Node  # noqa: E402


def write_fleet(directory: Path) -> None:
    """Half of the nodes count cycles, which is the slower case."""
    names = [f"function_{at}" for at in range(500)]
    functions = random.Random(1).choices(names, k=10_000)
    samples = Node(functions, frequency=997).samples()
    for at in range(1000):
        node = Node(functions, f"node-{at}", event=("cycles", "cpu-clock")[at % 2], frequency=997)
        (directory / node.host).write_bytes(node.encode(samples))


def is_within_limits(directory: Path, *command: object) -> bool:
    usage = directory / ".usage"
    output_of("/usr/bin/time", "-f", "%U %S %M", "-o", usage, measured_prof(), *command, directory)
    user, system, kib = map(float, usage.read_text().split())
    print(f"{command[0]}: {user + system:.1f} s, {kib * 1024 / 1e6:.0f} MB")
    return user + system < 5 and kib * 1024 < 500e6


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        merged = directory / ".merged"
        write_fleet(directory)
        passes = [is_within_limits(directory, "report"),
                  is_within_limits(directory, "merge", "-o", merged)]
        report = json.loads(output_of(measured_prof(), "report", "--json", merged))
        assert sum(row["samples"] for row in report["rows"]) == 10_000_000
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
