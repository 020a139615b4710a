"""Writes perf.data in forms that take an old perf, a new one or rare hardware."""

import struct
from collections.abc import Iterable

KERNEL, USER, GUEST_USER, HAS_BUILD_ID, HAS_ID_LENGTH = 1, 2, 5, 1 << 14, 1 << 15
KERNEL_CHAIN, USER_CHAIN, DEFERRED_CHAIN = 2**64 - 128, 2**64 - 512, 2**64 - 640
# An address, a task and a time; the same with a chain; and with branches too.
PLAIN, CHAINED, BRANCHED = 0x7, 0x27, 0x827
ASKS_FOR_MAPPINGS = 1 << 8
TASK = struct.pack("<II", 7, 7)


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def text(name: object) -> bytes:
    encoded = str(name).encode()
    return encoded + bytes(8 - len(encoded) % 8)


def record(kind: int, body: bytes, misc: int = USER) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def attr(pmu: int = 1, config: int = 0, fields: int = PLAIN, flags: int = 0,
         branches: int = 0) -> bytes:
    return struct.pack("<II5Q24xQ", pmu, 80, config, 1, fields, 0, flags, branches)


def sample(pc: int, rest: bytes = b"", misc: int = USER, time: int = 1) -> bytes:
    return record(9, words(pc) + TASK + words(time) + rest, misc)


def mapping(path: object, start: int = 0, size: int = 1 << 24, offset: int = 0,
            misc: int = USER) -> bytes:
    return record(1, TASK + words(start, size, offset) + text(path), misc)


def mapping_with_id(path: object, build: str, start: int = 0, offset: int = 0,
                    misc: int = USER) -> bytes:
    identity = struct.pack("<I20s", len(build) // 2, bytes.fromhex(build))
    return record(10, TASK + words(start, 1 << 24, offset) + identity + words(5) + text(path),
                  misc | HAS_BUILD_ID)


def listed(path: object, build: str, misc: int = USER, pid: bytes = b"\xff" * 4) -> bytes:
    """An entry of the table of build-ids, which is also a record of a pipe."""
    field = bytes.fromhex(build)[:20]
    length = len(field) if misc & HAS_ID_LENGTH else 0
    return record(67, pid + struct.pack("<20sI", field, length) + text(path), misc)


def pipe_form(records: Iterable[bytes], event: bytes = attr()) -> bytes:
    """Its one event has the id 1."""
    return b"PERFILE2" + words(16) + record(64, event + words(1)) + b"".join(records)


def file_form(records: Iterable[bytes], features: dict[int, bytes], event: bytes = attr(),
              event_types: bytes = b"", magic: bytes = b"PERFILE2") -> bytes:
    events, data = event + words(0, 0), b"".join(records)
    data_at = 104 + len(events) + len(event_types)
    header = magic + words(104, len(events), 104, len(events), data_at, len(data),
                           104 + len(events), len(event_types),
                           sum(1 << bit for bit in features), 0, 0, 0)
    table, contents = b"", b""
    for _, content in sorted(features.items()):
        table += words(data_at + len(data) + 16 * len(features) + len(contents), len(content))
        contents += content
    return header + events + event_types + data + table + contents


def compressed(stream: bytes, piece_len: int, kind: int = 81) -> list[bytes]:
    """A zstd stream as records of either kind."""
    pieces = [stream[at:at + piece_len] for at in range(0, len(stream), piece_len)]
    return [record(kind, piece if kind == 81 else words(len(piece)) + piece +
                   bytes(-len(piece) % 8)) for piece in pieces]


def stored_zstd(content: bytes, block_len: int) -> bytes:
    """A frame that never ends, like perf's, of blocks that are stored as they are."""
    blocks = [content[at:at + block_len] for at in range(0, len(content), block_len)]
    return b"\x28\xb5\x2f\xfd\x00\x48" + b"".join(
        (len(block) << 3).to_bytes(3, "little") + block for block in blocks)
