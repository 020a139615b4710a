"""Limits on programs, debug files and stacks, at their value and just past it.

The others of these two groups are in test/unit/*_limits_test.c.
"""

import lzma
import re
import struct
import zlib

import pytest

from harness.build import ROOT, make, output_of
from harness.limits import defined
from harness.prof import error_line
from harness.synthetic import chunk, rows, varint

PACKED_BYTES = defined("lib/symbol/symtab_elf.c", "MAX_MINI_PACKED_BYTES")
UNPACKED_BYTES = defined("lib/symbol/symtab_elf.c", "MAX_MINI_BYTES")
BLOCKS = defined("lib/base/xz.c", "MAX_BLOCKS")
INLINE_DEPTH = defined("lib/view/lines.c", "MAX_INLINE_DEPTH")
STORED_CHUNK_BYTES = 2**16
LOWERED = 3
FUNCTIONS, FRAMES, STACKS, SAMPLES, LINES = 6, 7, 8, 11, 14
PERF_SAMPLE, PERF_KSYMBOL = 9, 17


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
    most = defined("lib/source/sampler.h", "MAX_STACK_BYTES")
    refused = prof.run("record", f"--call-graph=dwarf,{most + 1}", "true", status=2)

    assert f"from 1 to {most}" in error_line(refused)
    prof.run("record", f"--call-graph=dwarf,{most}", "true")


def write_stack(path, names):
    path.write_text(";".join(names) + " 1\n")
    return path


@pytest.mark.parametrize("excess", [0, 1])
def test_frames_in_a_call_tree(prof, tmp_path, excess):
    depth = defined("lib/view/callers.c", "MAX_FRAMES") + excess
    folded = write_stack(tmp_path / "input", ["outermost", *["f"] * (depth - 1)])
    report = prof.run("report", "--children", "-g", folded).stdout

    assert ("[cut]" in report, "outermost" in report) == (excess == 1, excess == 0)


def write_inlined(path, depths):
    """A stack with a frame for each depth, which has that many calls inlined."""
    count, lines = len(depths), max(depths) + 1
    tables = [
        rows(FUNCTIONS, {1: [1], 2: [count], 4: [1]}),
        rows(LINES, {1: range(lines), 2: [1] + [2] * (lines - 1)}),
        rows(FRAMES, {1: range(1, count + 1), 3: [1] * count, 5: [at + 1 for at in depths]}),
        rows(STACKS, {1: range(count), 2: range(1, count + 1)}),
        rows(SAMPLES, {1: [1], 2: [1], 5: [count]})]
    parts = [(1, varint(1)), (2, b"real\0inlined\0"), *((3, table) for table in tables), (4, b"")]
    path.write_bytes(b"".join(chunk(kind, at, data) for at, (kind, data) in enumerate(parts)))
    return path


def test_calls_inlined_at_one_place(prof, tmp_path):
    recording = write_inlined(tmp_path / "input", [INLINE_DEPTH, INLINE_DEPTH + 1])
    folded = prof.run("export", "--format=folded", "--inline", recording).stdout

    assert re.findall("real|inlined", folded) == ["real", *["inlined"] * INLINE_DEPTH, "real"]


@pytest.fixture(scope="module")
def lowered(tmp_path_factory):
    """prof with LOWERED for the limits that take minutes or gigabytes to reach."""
    directory = tmp_path_factory.mktemp("lowered")
    limits = {"lib/view/lines.c": "MAX_EXPANDED_STACKS", "lib/symbol/cache.c": "MAX_NAMES"}
    make("prof")
    for path, name in limits.items():
        (directory / path.replace("/", "-")).write_text(
            re.sub(rf"(#define {name}) .*", rf"\1 {LOWERED}", (ROOT / path).read_text()))
    sources = [path.relative_to(ROOT) for pattern in ("*.c", "cmd/*.c", "lib/*/*.c")
               for path in ROOT.glob(pattern)]
    objects = [ROOT / "build/musl" / path.with_suffix(".o") for path in sources
               if str(path) not in limits]
    output_of("musl-gcc", "-static", "-no-pie", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/lib",
              f"-I{ROOT}/build/include", "-o", directory / "prof", *directory.glob("*.c"), *objects,
              output_of("gcc", "-print-file-name=libz.a").strip())
    return directory / "prof"


def test_stacks_after_inlining(lowered, processes, tmp_path):
    recording = write_inlined(tmp_path / "input", [1] * 4)
    folded = processes.run(lowered, "export", "--format=folded", "--inline", recording).stdout

    assert re.findall("real|inlined", folded) == ["real", "inlined"] * 2 + ["real"] * 2


def test_names_in_a_directory_of_the_cache(lowered, processes, tmp_path):
    command = [lowered, "buildid-cache", "--buildid-dir", tmp_path, "--list"]
    for number in range(LOWERED):
        (tmp_path / f".build-id/ab/{number:02}").mkdir(parents=True)

    assert processes.run(*command).stdout.count("\n") == LOWERED
    (tmp_path / ".build-id/ab/ff").mkdir()
    assert "too many names" in error_line(processes.run(*command, status=1))


def records_of(path, kind):
    """The bodies of a perf.data file's records of one kind."""
    content = path.read_bytes()
    at, size = struct.unpack_from("<QQ", content, 40)
    end = at + size
    while at < end:
        found, _, size = struct.unpack_from("<IHH", content, at)
        if found == kind:
            yield content[at + 8:at + size]
        at += size


def test_a_stack_and_a_name_in_exported_perf_data(prof, tmp_path):
    chain = defined("lib/export/perf_data.c", "MAX_CHAIN")
    text = defined("lib/export/perf_data.c", "MAX_TEXT")
    folded = write_stack(tmp_path / "input", [*["f"] * chain, "n" * (text + 1)])
    prof.run("export", "--format=perf-named", "-o", "perf.data", folded)
    [sample] = records_of(tmp_path / "perf.data", PERF_SAMPLE)
    names = [body[16:].split(b"\0")[0] for body in records_of(tmp_path / "perf.data", PERF_KSYMBOL)]

    assert struct.unpack_from("<Q", sample, 48) == (chain,)
    assert sorted(names) == [b"f", b"n" * text]
