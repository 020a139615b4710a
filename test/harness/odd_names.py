"""A recording whose every name is awkward, written from docs/format.md alone."""

import struct
import unicodedata
import zlib
from collections.abc import Sequence
from pathlib import Path

# Each is the name of a container, a command, an object and a function. With it, how it is shown.
ODD_NAMES = {
    b"</script><img src=x>&amp;": "</script><img src=x>&amp;",
    b"say \"hi\" 'x' \\ %s": "say \"hi\" 'x' \\ %s",
    b"semi;colon": "semi;colon",
    b"new\nline\r": r"new\x0aline\x0d",
    b"\x1b[31mred\x07": r"\x1b[31mred\x07",
    b"bad\xff\xc3(": r"bad\xff\xc3(",
    "é]]>\u202e".encode(): r"é]]>\u202e",
}
SAMPLES_EACH = 20
START = 1_700_000_000 * 10**9
PERIOD = 10**6


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + varint(value >> 7)


def rows_payload(table: int, rows: Sequence[Sequence[int]]) -> bytes:
    payload = varint(table) + varint(len(rows))
    for number, column in enumerate(zip(*rows), 1):
        values = b"".join(map(varint, column))
        payload += varint(number) + varint(0) + varint(len(values)) + values
    return payload


def chunk(kind: int, sequence: int, payload: bytes) -> bytes:
    header = b"\x89PRF" + struct.pack("<4I", kind, sequence, len(payload), len(payload))
    return header + struct.pack("<I", zlib.crc32(header + payload)) + payload


def write_odd_recording(path: Path) -> Path:
    """Each name has SAMPLES_EACH samples, in a function of that name which calls itself once."""
    ids = range(1, len(ODD_NAMES) + 1)  # of a name, and of its row in each table
    event = len(ids) + 1
    owners = list(ids) * SAMPLES_EACH
    tables: dict[int, Sequence[Sequence[int]]] = {
        1: [(START, 10**9, 1, 5, 4, 0, 1)],
        2: [(PERIOD, 0, event, 1)],
        3: [(START, START + PERIOD * len(owners), 0, 0, 0, 1)],
        5: [(0, n, 0, 1) for n in ids],
        6: [(0x1000, 0x100, n, n) for n in ids],
        14: [(0, n, n, 7) for n in ids],
        7: [(0x1010, n, n, 0, n) for n in ids],
        8: [(0, n) for n in ids] + [(n, n) for n in ids],
        9: [(1, n) for n in ids],
        10: [(n, 100 + n, 100 + n, 1, n, n) for n in ids],
        12: [(START, n, 0, n, n, n, n, n, n) for n in ids],
        11: [(START + PERIOD * at, PERIOD, 1, n, len(ids) + n, 0, 1)
             for at, n in enumerate(owners)],
    }
    chunks = [(1, varint(1)), (2, b"\0".join([*ODD_NAMES, b"cpu-clock", b""])),
              *((3, rows_payload(*table)) for table in tables.items()), (4, b"")]
    path.write_bytes(b"".join(chunk(kind, at, data) for at, (kind, data) in enumerate(chunks)))
    return path


def assert_plain_text(output: bytes) -> str:
    """The output as text. It must be UTF-8, with no control but newlines and tabs."""
    text = output.decode()
    assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} <= {"\n", "\t"}
    return text
