#!/usr/bin/python3
"""Reports one recording of 10 million samples. Fails past 2 s of CPU time or 200 MB."""

import json
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import cost_of, measured_prof  # noqa: E402
from harness.build import output_of  # noqa: E402
from harness.synthetic import SECOND, START, chunk, rows, varint  # noqa: E402

SAMPLES, SAMPLES_PER_CHUNK = 10_000_000, 10_000
FUNCTIONS, FRAMES, STACKS, TASKS, CPUS = 5_000, 16_000, 100_000, 200, 16
PERIOD = SECOND // 997


def tables(chance: random.Random) -> list[bytes]:
    """A stack's caller is any earlier stack, which makes them 12 frames deep on average."""
    functions, frames, tasks = (range(1, count + 1) for count in (FUNCTIONS, FRAMES, TASKS))
    stacks = [rows(8, {1: [chance.randrange(at + 1) for at in range(first, first + 10_000)],
                       2: chance.choices(frames, k=10_000)})
              for first in range(0, STACKS, 10_000)]
    return [rows(1, {1: [START * SECOND], 3: [1], 7: [CPUS]}),
            rows(2, {1: [0], 2: [997], 3: [2], 4: [1]}),
            rows(5, {1: [0], 2: [3], 4: [1]}),
            rows(6, {1: functions, 2: [1] * FUNCTIONS, 3: [1] * FUNCTIONS,
                     4: [4 + at for at in functions]}),
            rows(7, {1: frames, 2: [1] * FRAMES, 3: chance.choices(functions, k=FRAMES)}),
            *stacks,
            rows(9, {1: [1], 2: [1]}),
            rows(10, {1: [1] * TASKS, 2: tasks, 3: tasks, 5: [4] * TASKS})]


def samples(chance: random.Random) -> bytes:
    count = SAMPLES_PER_CHUNK
    steps = [START * SECOND, *chance.choices(range(2 * PERIOD // CPUS), k=count - 1)]
    return rows(11, {1: [2 * step for step in steps],
                     2: [PERIOD] * count, 3: [1] * count,
                     4: chance.choices(range(1, TASKS + 1), k=count),
                     5: chance.choices(range(1, STACKS + 1), k=count),
                     6: [at % CPUS for at in range(count)]}, deltas=[1])


def write_recording(path: Path) -> None:
    """Twenty chunks of samples are repeated, since Python takes a minute to make them all."""
    chance = random.Random(1)
    strings = ["node", "cpu-clock", "/app", "app", *(f"function_{at}" for at in range(FUNCTIONS))]
    payloads = tables(chance)
    payloads += [samples(chance) for _ in range(20)] * (SAMPLES // SAMPLES_PER_CHUNK // 20)
    parts = [(1, varint(1)), (2, "".join(f"{text}\0" for text in strings).encode()),
             *((3, payload) for payload in payloads), (4, b"")]
    with path.open("wb") as out:
        out.writelines(chunk(kind, at, payload) for at, (kind, payload) in enumerate(parts))


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "large.prof"
        write_recording(path)
        report = json.loads(output_of(measured_prof(), "report", "--json", path))
        assert sum(row["samples"] for row in report["rows"]) == SAMPLES
        plain = cost_of(measured_prof(), "report", path)
        trees = cost_of(measured_prof(), "report", "--children", "-g", path)
    print(f"report: {plain.cpu:.2f} s, {plain.megabytes:.0f} MB")
    print(f"report --children -g: {trees.cpu:.2f} s, {trees.megabytes:.0f} MB")
    return 0 if plain.cpu < 2 and plain.megabytes < 200 else 1


if __name__ == "__main__":
    sys.exit(main())
