"""Recordings of cpu-clock with just the stacks and weights that a test asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.synthetic import (FRAMES, FUNCTIONS, ROWS, SAMPLES, SECOND, STACKS, START, STRINGS,
                               UNITS, recording, rows)

HOSTS, EVENTS, SPANS, IMAGES, CONTAINERS, TASKS, LABELS = 1, 2, 3, 5, 9, 10, 12
ACCOUNTS = 15
IMAGE_FILE = 1
OF_CONTAINER = 2
CHUNK_ROWS = 4096


@dataclass
class Work:
    """Samples of one stack, which is given outermost first. A frame such as "?1" has no name."""

    stack: str
    samples: int
    ms: float = 1
    program: str = "app"
    container: str = "shop"
    during: tuple[int, int] | None = None  # seconds of the recording; else all of it


class Tables:
    """Rows by table, each a mapping from its columns' numbers. Equal rows are kept once."""

    def __init__(self) -> None:
        self.strings: dict[str, int] = {}
        self.tables: dict[int, list[dict[int, int]]] = {
            table: [] for table in (HOSTS, EVENTS, SPANS, IMAGES, FUNCTIONS, FRAMES, STACKS,
                                    CONTAINERS, TASKS, LABELS, ACCOUNTS, SAMPLES)}

    def number(self, text: str) -> int:
        return self.strings.setdefault(text, len(self.strings) + 1)

    def add(self, table: int, row: dict[int, int]) -> int:
        if row not in self.tables[table]:
            self.tables[table].append(row)
        return self.tables[table].index(row) + 1

    def add_stack(self, work: Work) -> int:
        image = self.add(IMAGES, {1: 0, 2: self.number(f"/{work.program}"), 4: IMAGE_FILE})
        stack = 0
        for name in work.stack.split(";"):
            place = self.number(name)
            function = 0 if name[0] == "?" else self.add(
                FUNCTIONS, {1: place, 2: 1, 3: image, 4: place})
            stack = self.add(STACKS, {1: stack, 2: self.add(FRAMES, {1: place, 2: image,
                                                                     3: function})})
        return stack

    def add_task(self, work: Work) -> int:
        name, comm = self.number(work.container), self.number(work.program)
        container = self.add(CONTAINERS, {1: 1, 2: name})
        self.add(LABELS, {1: START * SECOND, 2: container, 4: name, 5: name})
        return self.add(TASKS, {1: container, 2: comm, 3: comm, 5: comm})

    def encode(self) -> bytes:
        chunks = [(table, held[at:at + CHUNK_ROWS])
                  for table, held in self.tables.items() for at in range(0, len(held), CHUNK_ROWS)]
        return recording(
            (STRINGS, "".join(f"{text}\0" for text in self.strings).encode()),
            *((ROWS, rows(table, {column: [row[column] for row in held] for column in held[0]}))
              for table, held in chunks))


def write_recording(path: Path, seconds: int, works: Sequence[Work],
                    begin: int = START * SECOND, event: Mapping[int, int] | None = None,
                    accounted_ms: Sequence[int] = ()) -> None:
    """`event` replaces columns of the event's row. `accounted_ms` is the CPU time that the kernel
    accounted to the first container in each second."""
    tables = Tables()
    tables.add(HOSTS, {1: begin, 3: tables.number("node"), 7: 1})
    tables.add(EVENTS, {1: 0, 2: 1000, 3: tables.number("cpu-clock"), 4: UNITS["cpu-clock"],
                        **(event or {})})
    tables.add(SPANS, {1: begin, 2: begin + seconds * SECOND, 6: 1})
    for work in works:
        sample = {2: round(work.ms * 10**6), 3: 1, 4: tables.add_task(work),
                  5: tables.add_stack(work)}
        first, end = (second * SECOND for second in work.during or (0, seconds))
        tables.tables[SAMPLES] += [{1: begin + first + at * (end - first) // work.samples, **sample}
                                   for at in range(work.samples)]
    for second, ms in enumerate(accounted_ms):
        first = begin + second * SECOND
        weight = sum(row[2] for row in tables.tables[SAMPLES] if first < row[1] <= first + SECOND)
        tables.add(ACCOUNTS, {1: first, 2: first + SECOND, 3: ms * 10**6, 4: weight, 6: 1, 7: 1,
                              8: OF_CONTAINER})
    path.write_bytes(tables.encode())
