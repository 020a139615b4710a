"""Go programs in miniature, in each format of the table. The smallest real one has a megabyte."""

import struct
from collections.abc import Iterator
from pathlib import Path

from harness.synthetic import varint

MAGICS = {2: 0xfffffffb, 16: 0xfffffffa, 18: 0xfffffff0, 20: 0xfffffff1}
X86_64, ARM64 = 62, 183
# The size of a frame, and the code that makes it.
PROLOGUES = {X86_64: (24, "4883ec18 48896c2410 488d6c2410"),
             ARM64: (32, "fe0f1ef8 fd831ff8 fd2300d1")}
NAMES = [b"main.main", b"main.inlined", b"runtime.goexit", b"runtime.sigtramp", b"runtime.mcall"]
FUNCTION_BYTES = 32
NOTE, TEXT, TREES, MODULE, TABLE = 0x100, 0x120, 0x1c0, 0x200, 0x350
TEXT_END = TEXT + FUNCTION_BYTES * len(NAMES)


def values(quantum: int, *runs: tuple[int, int]) -> bytes:
    """A table of values by address. Each run is a value and a length."""
    coded, last = b"", -1
    for value, length in runs:
        step, last = value - last, value
        coded += varint(step << 1 ^ step >> 63) + varint(length // quantum)
    return coded + b"\0"


def record(release: int, number: int, name: int, tables: list[int]) -> bytes:
    frames, files, lines, inlines = tables
    off = number * FUNCTION_BYTES
    entry = struct.pack("<I", off) if release >= 18 else struct.pack("<Q", TEXT + off)
    fields = struct.pack("<8I", name, 0, 0, frames, files, lines, 3, 0) + bytes(4 * (release >= 20))
    return entry + fields + struct.pack("<4B3I4i", 0, number // 2, 0, 4, 0, 0, inlines,
                                        -1, -1, -1, 0)


def functions(release: int, records: list[bytes], base: int) -> bytes:
    """The index, a word that only the first format reads, and the records."""
    form, start = ("<II", 0) if release >= 18 else ("<QQ", TEXT)
    first = base + struct.calcsize(form) * (len(records) + 1)
    index = [struct.pack(form, start + at * FUNCTION_BYTES, first + at * len(records[0]))
             for at in range(len(records) + 1)]
    return b"".join(index + records)


def table(release: int, machine: int, text: int) -> bytes:
    quantum = 4 if machine == ARM64 else 1
    header = struct.pack("<IHBBQ", MAGICS[release], 0, quantum, 8, len(NAMES))
    tables = [values(quantum, (0, 4), (PROLOGUES[machine][0], 20), (0, 4)),
              values(quantum, (0, 16), (1, 16)), values(quantum, (7, 8), (9, 24)),
              values(quantum, (-1, 16), (0, 8), (-1, 8))]
    names = b"".join(name + b"\0" for name in NAMES)
    pool = b"\0" + b"".join(tables)
    # In the first format, offsets count from the table's start.
    pool_at, names_at = (0x200, 0x200 + len(pool)) if release == 2 else (0, 0)
    records = [record(release, at, names_at + names.index(name),
                      [pool_at + pool.index(each) for each in tables])
               for at, name in enumerate(NAMES)]
    if release == 2:
        body = (header + functions(release, records, len(header))).ljust(pool_at, b"\0")
        return body + pool + names
    header += struct.pack("<Q", 2) + (struct.pack("<Q", text) if release >= 18 else b"")
    parts = [names, struct.pack("<II", 0, 5), b"a.go\0b.go\0", pool]
    starts = [len(header) + 40 + sum(map(len, parts[:at])) for at in range(5)]
    return header + struct.pack("<5Q", *starts) + b"".join(parts) + functions(release, records, 0)


def module(release: int) -> bytes:
    words = {0: TABLE, 20: TEXT, 21: TEXT_END, 22: TEXT, 40 if release >= 20 else 38: TREES}
    return struct.pack("<42Q", *(words.get(at, 0) for at in range(42)))


def program(release: int, machine: int, text: int, sections: list[str]) -> bytes:
    """Addresses equal offsets. Each named section holds the table, but for the relocations."""
    code = bytes.fromhex(PROLOGUES[machine][1]).ljust(FUNCTION_BYTES, b"\0") * len(NAMES)
    tree = bytes(4 if release >= 20 else 12) + struct.pack("<III", len(NAMES[0]) + 1, 4, 0)
    body = b""
    for at, part in [(NOTE, struct.pack("<III4s4s", 4, 4, 4, b"Go", b"id")), (TEXT, code),
                     (TREES, tree), (MODULE, module(release)),
                     (TABLE, table(release, machine, text))]:
        body = body.ljust(at, b"\0") + part
    end = len(body)
    names = "\0".join(["", *sections, ""]).encode()
    body += struct.pack("<3Q", MODULE, 1027 if machine == ARM64 else 8, TABLE) + names
    places = {".rela": (end, 24), ".shstrtab": (end + 24, len(names)),
              ".go.module": (MODULE, TABLE - MODULE)}
    rows = [bytes(64)] * bool(sections)
    for name in sections:
        off, size = places.get(name, (TABLE, end - TABLE))
        rows.append(struct.pack("<II4QII2Q", names.index(name.encode()),
                                3 if name == ".shstrtab" else 1, 2, off, off, size, 0, 0, 8, 0))
    header = struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", 3, machine, 1, TEXT, 64,
                         len(body) * bool(rows), 0, 64, 56, 2, 64, len(rows), len(sections))
    header += struct.pack("<II6Q", 1, 7, 0, 0, 0, end, end, 16)
    header += struct.pack("<II6Q", 4, 4, NOTE, NOTE, NOTE, 20, 20, 4)
    return header + body[len(header):] + b"".join(rows)


def programs(_: Path) -> Iterator[bytes]:
    for machine in PROLOGUES:
        for release in MAGICS:
            yield program(release, machine, TEXT, [".gopclntab", ".shstrtab"])
        yield program(20, machine, 0, [".gopclntab", ".go.module", ".rela", ".shstrtab"])
        yield program(18, machine, TEXT, [".go.buildinfo", ".shstrtab"])
        yield program(20, machine, TEXT, [])
