"""Input just past a limit is refused in little time and memory."""

import gzip
import os
import struct

import pytest

from harness.limits import defined
from harness.prof import Report, error_line
from harness.synthetic import (FRAMES, ROWS, SAMPLES, STACKS, STRINGS, Node, perf_pipe,
                               perf_record, recording, rows, varint)

# Past either, prof dies without its line of error.
CAPS = ("prlimit", f"--as={2**30}", "--cpu=10")
TERABYTE = 2**40
DEPTH = defined("lib/store/decoder.h", "STACK_DEPTH_MAX")
CHUNK_ROWS = defined("lib/store/schema.h", "ROWS_PER_CHUNK_MAX")
CHUNK_BYTES = defined("lib/store/chunk.h", "CHUNK_PAYLOAD_MAX")
LINE_BYTES = defined("lib/foreign/text_lines.c", "MAX_LINE_BYTES")


@pytest.fixture
def capped(prof, processes, tmp_path):
    """capped(CONTENT, ARG...) runs prof on a file, which a hole makes `size` long."""
    def run(content, *args, size=None, status=0):
        (tmp_path / "input").write_bytes(content)
        os.truncate(tmp_path / "input", size or len(content))
        return processes.run(*CAPS, prof.path, *args, "input", status=status)
    return run


@pytest.fixture
def refusal(capped):
    def run(content, size=None):
        line = error_line(capped(content, "report", size=size, status=1))
        assert "input" in line and "out of memory" not in line
        return line
    return run


def one_stack(depth):
    parents = [range(at, min(at + CHUNK_ROWS, depth)) for at in range(0, depth, CHUNK_ROWS)]
    return recording((ROWS, rows(FRAMES, {1: [1]})),
                     *((ROWS, rows(STACKS, {1: some, 2: [1] * len(some)})) for some in parents),
                     (ROWS, rows(SAMPLES, {1: [1], 2: [1], 5: [depth]})))


def one_line(depth):
    return b";".join([b"f"] * depth) + b" 1\n"


@pytest.mark.parametrize("form", [one_stack, one_line])
def test_stack_depth(refusal, form):
    assert f"more than {DEPTH} frames" in refusal(form(DEPTH + 1))


@pytest.mark.parametrize("view", [
    "report --children -g", "script", "flame -o page.html", "flame -o page.svg",
    "export --format=folded", "export --format=pprof -o out", "export --format=speedscope -o out"])
@pytest.mark.parametrize("form", [one_stack, one_line])
def test_every_view_takes_the_deepest_stack(capped, tmp_path, form, view):
    result = capped(form(DEPTH), *view.split())
    assert result.stdout or (tmp_path / view.split()[-1]).stat().st_size


def test_rows_of_a_table(refusal):
    count = defined("lib/store/decoder.h", "IDS_MAX") // CHUNK_ROWS
    empty_rows = (ROWS, varint(FRAMES) + varint(CHUNK_ROWS))
    assert "past the size" in refusal(recording(*[empty_rows] * count))


def test_strings(refusal):
    count = defined("lib/store/decoder.h", "IDS_MAX") // CHUNK_BYTES
    assert "past the size" in refusal(recording(*[(STRINGS, bytes(CHUNK_BYTES))] * count))


@pytest.mark.parametrize("part", [
    (STRINGS, b"a" * CHUNK_BYTES + b"\0"), (ROWS, varint(SAMPLES) + varint(CHUNK_ROWS + 1))],
    ids=["payload", "rows"])
def test_a_chunk_past_its_limit_is_damage(capped, part):
    result = capped(Node(["kept"]).encode() + recording(part), "report")
    assert "kept" in result.stdout and "damaged" in result.stdout


def test_a_terabyte_that_is_no_recording(refusal):
    assert "not a prof recording" in refusal(b"", size=TERABYTE)


def test_a_terabyte_after_a_recording(capped):
    result = capped(Node(["kept"]).encode(), "report", size=TERABYTE)
    assert "kept" in result.stdout and "the rest was not read" in result.stdout


def test_a_folded_line(capped, refusal):
    longest = b"f" * (LINE_BYTES - 2) + b" 1\n"

    assert capped(b"f 1\n" + longest, "export", "--format=folded").stdout.count("\n") == 2
    assert "line 2 of input makes it too large" in refusal(gzip.compress(b"f 1\nf" + longest, 1))
    assert "line 2 of input makes it too large" in refusal(b"f 1\n" + longest[:-3], size=TERABYTE)


def test_a_folded_count(refusal):
    assert "line 2" in refusal(f"f 1\nf {10**15 + 1}\n".encode())


def comm(number):
    return perf_record(3, struct.pack("<II8s", 1, number, b"t"))


def cgroup(number):
    return perf_record(19, struct.pack("<Q8s", number, b"/%x" % number))


def listed_path(number):
    return perf_record(67, struct.pack("<i24s12s", -1, b"id", b"/%x" % number))


@pytest.mark.parametrize("record, path, name, what", [
    (comm, "lib/load/import.c", "MAX_THREADS", "threads"),
    (cgroup, "lib/load/import.c", "MAX_CGROUPS", "cgroups"),
    (listed_path, "lib/source/perfdata/perf_data.c", "MAX_PATHS", "paths")])
@pytest.mark.slow_unless("cgroup")
def test_counts_in_perf_data(refusal, record, path, name, what):
    limit = defined(path, name)
    assert f"more than {limit} {what}" in refusal(perf_pipe(map(record, range(1, limit + 2))))


def test_a_perf_data_header_that_lies(refusal):
    too_long = defined("lib/source/perfdata/perf_data.c", "MAX_SECTION_BYTES") + 1
    header = b"PERFILE2" + struct.pack("<4Q", 104, 80, 104, too_long)
    assert "header is damaged" in refusal(header, size=TERABYTE)


@pytest.mark.parametrize("excess, is_named", [(0, True), (1, False)])
def test_mappings_past_the_limit_are_forgotten(capped, excess, is_named):
    def mapping(page, path):
        return perf_record(1, struct.pack("<IIQQQ8s", 7, 7, page << 12, 1 << 12, 0, path))

    last = defined("lib/process/maps.h", "MAX_MAPPINGS") + excess
    # A mapping that replaces another does not count.
    pages = [2, 2, *range(2, last + 1)]
    content = perf_pipe([mapping(1, b"/first"), *(mapping(page, b"/other") for page in pages),
                         perf_record(9, struct.pack("<QII", 1 << 12, 7, 7))])
    report = Report(capped(content, "report", "--json", "--sort", "dso").stdout)

    assert [row["dso"] for row in report.rows] == ["first" if is_named else "[unknown]"]


@pytest.mark.parametrize("excess", [0, 1])
def test_sections_of_a_program(capped, excess):
    """The first section holds their count. Only the second leads to the build-id."""
    count = defined("elf_mini.c", "MAX_SECTIONS") + excess
    note = struct.pack("<III4s48s", 4, 20, 3, b"GNU", b"\xab" * 20)
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQI6H", 3, 62, 1, 0, 0, 128, 0, 64, 56, 0, 64, 0, 0)
    sections = [struct.pack("<IIQQQQIIQQ", 0, kind, 0, 0, offset, size, 0, 0, 4, 0)
                for kind, offset, size in [(0, 0, count), (7, 64, 36)]]
    result = capped(header + note + b"".join(sections), "buildid-cache", "--remove",
                    size=TERABYTE, status=None)

    assert ("no build-id" if excess else "not in the cache") in error_line(result)
