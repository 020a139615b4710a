"""Limits on programs, debug files and stacks, at their value and just past it.

The others of these two groups are in test/unit/*/*_limits_test.c and test_reader_limits.py.
"""

import lzma
import struct
import zlib

import pytest

from harness.build import output_of
from harness.limits import defined
from harness.lowered import build_lowered
from harness.prof import error_line
from harness.synthetic import varint

PACKED_BYTES = defined("lib/symbol/symtab_elf.c", "MAX_MINI_PACKED_BYTES")
UNPACKED_BYTES = defined("lib/symbol/symtab_elf.c", "MAX_MINI_BYTES")
BLOCKS = defined("lib/codec/xz.c", "MAX_BLOCKS")
STORED_CHUNK_BYTES = 2**16


def padded(data):
    return data + bytes(-len(data) % 4)


def with_crc(data):
    return data + struct.pack("<I", zlib.crc32(data))


def stored(data):
    """A block of LZMA2 that is not compressed, and the size of its content."""
    pieces = [data[at:at + STORED_CHUNK_BYTES] for at in range(0, len(data), STORED_CHUNK_BYTES)]
    return b"".join(struct.pack(">BH", 1, len(one) - 1) + one for one in pieces) + b"\0", len(data)


def zeros(size):
    packed = lzma.compress(bytes(size), lzma.FORMAT_RAW,
                           filters=[{"id": lzma.FILTER_LZMA2, "preset": 0}])
    return packed, size


def xz_of(blocks):
    header = with_crc(padded(b"\2\0\x21\1\x16"))
    sizes = b"".join(varint(len(header + data)) + varint(size) for data, size in blocks)
    index = with_crc(padded(b"\0" + varint(len(blocks)) + sizes))
    footer = struct.pack("<IH", len(index) // 4 - 1, 0)
    return b"".join([b"\xfd7zXZ\0", with_crc(bytes(2)),
                     *(padded(header + data) for data, _ in blocks),
                     index, struct.pack("<I", zlib.crc32(footer)), footer, b"YZ"])


@pytest.fixture
def mini(workload, tmp_path):
    output_of("objcopy", "--only-keep-debug", workload("spin"), tmp_path / "mini")
    return (tmp_path / "mini").read_bytes()


@pytest.fixture
def is_read(tool, workload, tmp_path):
    """Whether a stripped program gets names from this .gnu_debugdata."""
    def run(stream):
        (tmp_path / "mini.xz").write_bytes(stream)
        output_of("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz",
                  workload("spin"), tmp_path / "spin")
        return "hot" in output_of(tool("symbols"), tmp_path / "spin").split()
    return run


def test_packed_size_of_mini_debug_info(mini, is_read):
    def stream(size):
        return xz_of([stored(mini.ljust(size, b"\0"))])

    nearly = PACKED_BYTES - 2**12
    most = nearly + PACKED_BYTES - len(stream(nearly))

    assert len(stream(most)) == PACKED_BYTES
    assert is_read(stream(most))
    assert not is_read(stream(most + 4))


def test_unpacked_size_of_mini_debug_info(mini, is_read):
    piece = 2**20
    blocks = [stored(mini.ljust(piece, b"\0")), *[zeros(piece)] * (UNPACKED_BYTES // piece - 1)]

    assert is_read(xz_of(blocks[:2]))
    assert not is_read(xz_of([*blocks, stored(b"\0")]))


def test_blocks_of_mini_debug_info(mini, is_read):
    assert is_read(xz_of([stored(mini), *[stored(b"")] * (BLOCKS - 1)]))
    assert not is_read(xz_of([stored(mini), *[stored(b"")] * BLOCKS]))


def test_the_copy_of_a_stack(prof):
    most = defined("lib/model/rows.h", "MAX_STACK_BYTES")
    refused = prof.run("record", f"--call-graph=dwarf,{most + 1}", "true", status=2)

    assert f"from 1 to {most}" in error_line(refused)
    prof.run("record", f"--call-graph=dwarf,{most}", "true")


def test_names_in_a_directory_of_the_cache(processes, tmp_path):
    most, cache = 3, tmp_path / "cache"
    lowered = build_lowered(tmp_path, {"lib/symbol/cache.c": {"MAX_NAMES": most}})
    command = [lowered, "buildid-cache", "--buildid-dir", cache, "--list"]
    for number in range(most):
        (cache / f".build-id/ab/{number:02}").mkdir(parents=True)

    assert processes.run(*command).stdout.count("\n") == most
    (cache / ".build-id/ab/ff").mkdir()
    assert "too many names" in error_line(processes.run(*command, status=1))
