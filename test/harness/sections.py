"""Compresses any section of an ELF64 file. objcopy does so only for those of DWARF."""

import struct
import subprocess
import zlib

from harness.build import need

SHF_ALLOC, SHF_COMPRESSED = 2, 0x800
HEADER = struct.Struct("<IIQQQQIIQQ")


def _packed(content: bytes, method: str) -> bytes:
    if method == "zlib":
        return zlib.compress(content)
    return subprocess.run([need("zstd")], input=content, capture_output=True, check=True).stdout


def with_compressed(program: bytes, method: str, *names: str) -> bytes:
    """Without names, every section that is not loaded. The new content goes to the file's end."""
    table, count, names_index = struct.unpack_from("<Q12xHH", program, 40)
    places = range(table, table + count * HEADER.size, HEADER.size)
    strings = program[HEADER.unpack_from(program, places[names_index])[4]:]
    result = bytearray(program)
    for place in places[1:]:
        header = HEADER.unpack_from(program, place)
        name, kind, flags, _, start, size, link, info, align, row = header
        if flags & SHF_ALLOC or (names and strings[name:].split(b"\0")[0].decode() not in names):
            continue
        stored = struct.pack("<QQQ", 1 if method == "zlib" else 2, size, align)
        stored += _packed(program[start:start + size], method)
        result[start:start + size] = bytes(size)
        result += bytes(-len(result) % 8)
        HEADER.pack_into(result, place, name, kind, flags | SHF_COMPRESSED, 0, len(result),
                         len(stored), link, info, 8, row)
        result += stored
    return bytes(result)
