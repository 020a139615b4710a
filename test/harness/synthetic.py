"""Writes recordings from docs/format.md alone, and perf.data, as no test could record them."""

import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

SECOND = 10**9
START = 1_700_017_200  # 2023-11-15 03:00:00 UTC
UNITS = {"cpu-clock": 1, "cycles": 2, "off-cpu": 3}
SEGMENT, STRINGS, ROWS, END = 1, 2, 3, 4
FUNCTIONS, FRAMES, STACKS, SAMPLES, LINES = 6, 7, 8, 11, 14


def varint(value: int) -> bytes:
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    return bytes(out) + bytes([value])


def rows(table: int, columns: Mapping[int, Sequence[int]], deltas: Sequence[int] = ()) -> bytes:
    """The columns in `deltas` hold zigzag codes of differences."""
    payload = varint(table) + varint(len(columns[1]))
    for number, values in columns.items():
        coded = b"".join(map(varint, values))
        payload += varint(number) + varint(int(number in deltas)) + varint(len(coded)) + coded
    return payload


def chunk(kind: int, sequence: int, payload: bytes, deflates: bool = True) -> bytes:
    stored = min(payload, zlib.compress(payload, 1), key=len) if deflates else payload
    header = b"\x89PRF" + struct.pack("<4I", kind, sequence, len(stored), len(payload))
    return header + struct.pack("<I", zlib.crc32(header + stored)) + stored


def recording(*parts: tuple[int, bytes]) -> bytes:
    """One whole segment, of chunks given by type and payload."""
    chunks = [(SEGMENT, varint(1)), *parts, (END, b"")]
    return b"".join(chunk(kind, at, payload) for at, (kind, payload) in enumerate(chunks))


@dataclass
class Node:
    """One busy core from `begin`, in a run that started at START. Each sample is a function."""

    functions: Sequence[str]
    host: str = "node"
    image: str = "shop:1"
    event: str = "cpu-clock"
    frequency: int = 100
    hertz: int = SECOND  # of the CPU, where the event is cycles
    begin: int = START

    def samples(self) -> bytes:
        stacks = {name: at for at, name in enumerate(sorted(set(self.functions)), 1)}
        count = len(self.functions)
        times = [self.begin * SECOND + at * SECOND // self.frequency for at in range(count)]
        return rows(11, {1: times, 2: [self.hertz // self.frequency] * count, 3: [1] * count,
                         4: [1] * count, 5: [stacks[name] for name in self.functions]})

    def encode(self, samples: bytes = b"") -> bytes:
        names = sorted(set(self.functions))
        strings = [self.host, self.event, "/app", "app", self.image, *names]
        ids, ones = range(1, len(names) + 1), [1] * len(names)
        begin = self.begin * SECOND
        end = begin + len(self.functions) * SECOND // self.frequency
        tables = [
            rows(1, {1: [START * SECOND], 3: [1], 7: [1]}),
            rows(2, {1: [0], 2: [self.frequency], 3: [2], 4: [UNITS[self.event]]}),
            rows(3, {1: [begin], 2: [end], 6: [1]}),
            rows(5, {1: [0], 2: [3], 4: [1]}),
            rows(6, {1: ids, 2: ones, 3: ones, 4: [5 + at for at in ids]}),
            rows(7, {1: ids, 2: ones, 3: ids}),
            rows(8, {1: [0] * len(names), 2: ids}),
            rows(9, {1: [1], 2: [1]}),
            rows(10, {1: [1], 2: [7], 3: [7], 5: [4]}),
            rows(12, {1: [begin], 2: [1], 4: [9], 5: [4], 8: [5]}),
            samples or self.samples()]
        return recording((STRINGS, "".join(f"{text}\0" for text in strings).encode()),
                         *((ROWS, table) for table in tables))


def perf_record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


def perf_attr(is_timed: bool = False) -> bytes:
    """Its samples hold an address and a task. If it is timed, every record ends in a time."""
    sample_type, flags = (7, 1 << 18) if is_timed else (3, 0)
    return struct.pack("<II5Q", 1, 64, 0, 1, sample_type, 0, flags).ljust(64, b"\0")


def perf_pipe(records: Iterable[bytes], attr: bytes = perf_attr()) -> bytes:
    return b"PERFILE2" + struct.pack("<Q", 16) + perf_record(64, attr) + b"".join(records)
