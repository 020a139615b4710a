"""At each limit of the readers all is well, and past it they refuse or leave something out."""

import gzip
import os
import struct

import pytest

from harness.limits import defined
from harness.lowered import build_lowered
from harness.made_pprof import COMMENT, STRING, MadePprof, field
from harness.prof import Prof, Report
from harness.synthetic import (FRAMES, FUNCTIONS, LINES, ROWS, SAMPLES, STACKS, STRINGS, Node,
                               perf_attr, perf_pipe, perf_record, recording, rows, varint)

FEW = 100
MANY = 1000
SOME_BYTES = 100_000
LOWERED = {
    "lib/load/input_files.c": {"MAX_DIRECTORY_NAMES": FEW},
    "lib/source/perfdata/perf_data.c": {"MAX_EVENT_IDS": FEW, "MAX_COPY_BYTES": SOME_BYTES,
                                        "ROUND_BYTES": SOME_BYTES},
    "lib/store/decoder.h": {"SAMPLES_MAX": 10 * MANY, "IDS_MAX": MANY},
    "lib/store/decoder.c": {"STRING_BYTES_TOTAL_MAX": SOME_BYTES},
    "lib/foreign/folded_text.c": {"MAX_STACK_LINES": FEW},
    "lib/foreign/given_rows.c": {},
    "lib/foreign/pprof_file.c": {"MAX_PPROF_BYTES": SOME_BYTES, "MAX_MESSAGES": 10 * FEW},
    "lib/foreign/pprof_locations.c": {"MAX_LINES": FEW},
    "lib/foreign/pprof_samples.c": {"MAX_FRAMES": MANY},
    "lib/foreign/text_lines.c": {"MAX_TEXT_BYTES": SOME_BYTES},
    "lib/load/import.c": {},
    "lib/load/inlined.c": {"MAX_EXPANDED_STACKS": FEW},
}
KEPT = Node(["kept"]).encode()
EVENTS = defined("lib/source/perfdata/perf_data_meta.c", "MAX_EVENTS")

at_and_past = pytest.mark.parametrize("excess", [0, 1], ids=["at", "past"])


@pytest.fixture(scope="module")
def lowered_path(tmp_path_factory):
    return build_lowered(tmp_path_factory.mktemp("lowered"), LOWERED)


@pytest.fixture
def lowered(prof, lowered_path, processes):
    return Prof(lowered_path, processes)


@pytest.fixture
def saved(tmp_path):
    """saved(CONTENT) writes a file, which a hole makes `size` long, and gives its name."""
    def save(content, size=0):
        (tmp_path / "input").write_bytes(content)
        os.truncate(tmp_path / "input", max(size, len(content)))
        return "input"
    return save


def sample(address=1):
    return perf_record(9, struct.pack("<QII", address, 7, 7))


def samples_in_recording(count):
    return recording((ROWS, varint(SAMPLES) + varint(count)))


def samples_in_script_text(count):
    return b"a 1 1.000000:\n" * count


def samples_in_perf_data(count):
    return perf_pipe([sample()] * count)


@pytest.mark.parametrize("form, words", [
    (samples_in_recording, "past the size"), (samples_in_script_text, "past the size"),
    (samples_in_perf_data, f"more than {10 * MANY} samples")])
def test_samples_of_all_files(lowered, saved, tmp_path, form, words):
    (tmp_path / "first").write_bytes(samples_in_recording(9 * MANY))

    assert lowered.report("first", saved(form(MANY))).recording["samples"] == 10 * MANY
    assert words in lowered.error("report", "first", saved(form(MANY + 1)))


def test_distinct_strings(lowered, saved):
    def strings(*letters):
        return b"".join(recording((STRINGS, letter * (SOME_BYTES // 2 - 1) + b"\0"))
                        for letter in letters)

    assert lowered.report(saved(strings(b"a", b"a", b"a", b"b"))).recording["complete"]
    assert "past the size" in lowered.error("report", saved(strings(b"a", b"b", b"c")))


def test_bytes_before_a_recording(prof, saved):
    most = bytes(defined("lib/store/reader.c", "PREAMBLE_MAX"))

    assert prof.report(saved(most + KEPT)).samples(sym="kept") == 1
    assert "not a prof recording" in prof.error("report", saved(most + b"\0" + KEPT))


@at_and_past
def test_damaged_chunks_are_searched_up_to_a_total(prof, saved, excess):
    """Each damaged chunk claims all that follows it, the sound recording too."""
    size = defined("lib/store/chunk.h", "CHUNK_PAYLOAD_MAX")
    damaged = b"\x89PRF" + struct.pack("<5I", 1, 0, size - 24, size - 24, 0)
    count = defined("lib/store/reader.c", "SEARCHED_TWICE_MAX") // size + excess
    report = prof.report(saved(damaged * count + KEPT, size=2 * size))

    assert report.samples(sym="kept") == 1 - excess and not report.recording["complete"]


@at_and_past
def test_a_string_that_is_written(prof, saved, excess):
    name = "f" * (defined("lib/store/encoder.c", "STRING_BYTES_MAX") + excess)
    prof.run("merge", "-o", "out", saved(f"kept 1\n{name} 1\n".encode()))

    assert prof.report("out").counts() == {"0x0" if excess else name: 1, "kept": 1}


def test_files_in_a_directory(lowered, tmp_path):
    directory = tmp_path / "many"
    directory.mkdir()
    for number in range(FEW - 1):
        (directory / f"{number}.prof").write_bytes(KEPT)
    assert lowered.report("many").notes[0].endswith(f" {FEW - 2}."), "all but one are repeats"

    for name in ("one more", "and another"):
        (directory / name).touch()
    assert f"many holds more than {FEW} files" in lowered.error("report", "many")


def text_of_size(size):
    return b"f 1\n#".ljust(size - 1) + b"\n"


def text_of_lines(count):
    return b"f 1\n" + b"f 0\n" * (count - 1)


@pytest.mark.parametrize("form, limit", [(text_of_size, SOME_BYTES), (text_of_lines, FEW)])
def test_the_size_of_folded_text(lowered, saved, form, limit):
    assert lowered.report(saved(form(limit))).samples() == 1
    assert "of input makes it too large" in lowered.error("report", saved(form(limit + 1)))


def test_the_sum_of_folded_counts(prof, saved):
    assert prof.report(saved(b"f %d\n" % 10**15 * 100)).samples() == 10**17
    assert "past 10^17" in prof.error("report", saved(b"f %d\n" % 10**15 * 101))


def pprof_of_size(size):
    return MadePprof().add(["f"], 1).padded_to(size)


def pprof_of_messages(count):
    made = MadePprof().add(["f"], 1)
    return made.encode() + field(COMMENT, 0) * (count - made.message_count())


def pprof_of_frames(count):
    return MadePprof().add(["f"] * count, 1).encode()


def pprof_of_lines(count):
    return MadePprof().add([f"f{number}" for number in range(count)], 1).encode()


def script_of_events(count):
    return b"".join(b"a 1 1.000000: 1 e%d:\n" % number for number in range(count))


def test_the_events_of_a_text(prof, saved):
    most = defined("lib/foreign/given_rows.c", "MAX_EVENTS") - 1

    assert prof.folded(saved(script_of_events(most))).total() == 1
    assert "past the size" in prof.error("report", saved(script_of_events(most + 1)))


@pytest.mark.parametrize("form, limit, words", [
    (pprof_of_lines, FEW, "past the size"),
    (pprof_of_size, SOME_BYTES, "too large"), (pprof_of_messages, 10 * FEW, "too large"),
    (pprof_of_frames, MANY - 1, "past the size")])
def test_the_size_of_pprof(lowered, saved, form, limit, words):
    assert lowered.report(saved(form(limit))).samples() == 1
    assert words in lowered.error("report", saved(form(limit + 2)))


@pytest.mark.parametrize("start, filler", [
    (b"main;f 1\n", b" " * 1023 + b"\n"), (b"a 1 1.000000:\n", b"#" * 1023 + b"\n"),
    (pprof_of_frames(1), field(STRING, b"a" * 1021))], ids=["folded", "script", "pprof"])
def test_a_gzip_bomb_is_refused_before_its_end(prof, saved, start, filler):
    """Its last member is damaged, which a reader that got there would say."""
    bomb = gzip.compress(start) + gzip.compress(filler * 1024) * 100 + b"\x1f\x8bdamaged"
    assert "unzips to more than 400 times its size" in prof.error("report", saved(bomb))


def perf_file(records, events=1, feature_size=0):
    """It ends where its one feature starts, which is the host's name."""
    attrs, data = (perf_attr() + bytes(16)) * events, b"".join(records)
    data_at = 104 + len(attrs)
    header = b"PERFILE2" + struct.pack("<9Q", 104, 80, 104, len(attrs), data_at, len(data), 0, 0, 8)
    feature = struct.pack("<QQ", data_at + len(data) + 16, feature_size)
    return header.ljust(104, b"\0") + attrs + data + feature


def test_distinct_stacks_of_perf_data(lowered, saved):
    def stacks(count):
        return saved(perf_pipe(map(sample, range(1, count + 1))))

    assert len(lowered.report(stacks(MANY - 1)).rows) == MANY - 1
    assert f"more than {MANY} distinct stacks" in lowered.error("report", stacks(MANY + 1))


def test_event_ids(lowered, saved):
    def ids(count):
        return saved(perf_pipe([sample()], perf_attr() + struct.pack(f"<{count}Q", *range(count))))

    assert lowered.report(ids(FEW)).samples() == 1
    assert f"more than {FEW} event ids" in lowered.error("report", ids(FEW + 1))


@at_and_past
def test_events_of_a_pipe(prof, saved, excess):
    others = [perf_record(64, perf_attr())] * (EVENTS - 1 + excess)
    report = prof.report(saved(perf_pipe([sample(), *others, sample()])))

    assert report.samples() == 2 - excess and report.recording["complete"] == (not excess)


def test_events_of_a_file(prof, saved):
    assert prof.report(saved(perf_file([sample()], EVENTS))).samples() == 1
    assert "header is damaged" in prof.error("report", saved(perf_file([sample()], EVENTS + 1)))


def test_names_of_events_that_are_only_claimed_take_no_time(prof, processes, saved):
    others = [perf_record(64, perf_attr())] * (EVENTS - 1)
    claims = [perf_record(80, struct.pack("<QII", 12, EVENTS, 64))] * 200_000
    result = processes.run("prlimit", "--cpu=10", prof.path, "report", "--json",
                           saved(perf_pipe([*others, *claims, sample()])))

    assert Report(result.stdout).samples() == 1


@at_and_past
def test_a_section_of_the_header(prof, saved, excess):
    size = defined("lib/source/perfdata/perf_data.c", "MAX_SECTION_BYTES") + excess
    content = perf_file([sample()], feature_size=size) + struct.pack("<I4s", 4, b"big")
    report = prof.report(saved(content, size=2 * size))

    assert report.samples() == 1 and report.recording["complete"] == (not excess)
    assert (report.recording["host"] == "big") == (not excess)


def test_a_long_pass_is_sorted_in_parts(lowered, saved):
    def commands(count):
        """The thread's name is the earliest record, and comes last."""
        samples = [perf_record(9, struct.pack("<QIIQ", 1, 7, 7, 2 + at)) for at in range(count)]
        name = perf_record(3, struct.pack("<II8sIIQ", 7, 7, b"named", 7, 7, 1))
        return lowered.report(saved(perf_pipe([*samples, name], perf_attr(True)))).counts("comm")

    assert commands(FEW) == {"named": FEW}
    parted = commands(5 * MANY)
    assert set(parted) == {"named", ":7"} and parted.total() == 5 * MANY


def test_the_copy_of_a_gzipped_file(lowered, saved, tmp_path, monkeypatch):
    def gzipped(size):
        return saved(gzip.compress(perf_file([sample()]).ljust(size, b"\0")))

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert lowered.report(gzipped(SOME_BYTES)).samples() == 1
    assert "cannot keep a copy of input" in lowered.error("report", gzipped(SOME_BYTES + 1))
    assert not list(tmp_path.glob("prof-*"))


def inlining(depth, places=1):
    """A sample at each of some places in `outer`, where `depth` calls of `inner` are inlined."""
    ids = range(1, places + 1)
    return recording(
        (STRINGS, b"outer\0inner\0"), (ROWS, rows(FUNCTIONS, {1: [1], 4: [1]})),
        (ROWS, rows(LINES, {1: range(depth + 1), 2: [1] + [2] * depth})),
        (ROWS, rows(FRAMES, {1: ids, 3: [1] * places, 5: [depth + 1] * places})),
        (ROWS, rows(STACKS, {1: [0] * places, 2: ids})), (ROWS, rows(SAMPLES, {1: ids, 5: ids})))


@at_and_past
def test_calls_inlined_at_one_place(prof, saved, tmp_path, excess):
    depth = defined("lib/view/names.h", "MAX_INLINE_DEPTH") + excess
    [stack] = prof.folded("--inline", saved(inlining(depth)))
    prof.run("export", "--format=pprof", "-o", "out", "input")
    exported = gzip.decompress((tmp_path / "out").read_bytes())

    assert stack[2:] == ("outer", *["inner"] * (0 if excess else depth))
    assert b"outer" in exported and (b"inner" in exported) == (not excess)


def test_stacks_after_inline(lowered, saved):
    """An expanded place takes two stacks."""
    report = lowered.report("--inline", saved(inlining(1, places=FEW)))
    assert report.counts() == {"inner": FEW // 2, "outer": FEW // 2}


def stack_of(depth):
    return b";".join([b"root", *[b"f"] * (depth - 1)]) + b" 1\n"


@at_and_past
def test_frames_in_a_call_tree(prof, saved, excess):
    depth = defined("lib/view/callers.c", "MAX_FRAMES") + excess
    tree = prof.run("report", "-g", "caller", saved(stack_of(depth))).stdout

    assert ("---[cut]\n" if excess else "---root\n") in tree


def exported_for_perf(prof, path):
    """The records of the export, by type."""
    prof.run("export", "--format=perf-named", "-o", path, "input")
    content = path.read_bytes()
    at, = struct.unpack_from("<Q", content, 40)
    records = {}
    while at < len(content):
        kind, _, size = struct.unpack_from("<IHH", content, at)
        records[kind] = content[at + 8:at + size]
        at += size
    assert at == len(content)
    return records


def test_the_chain_of_an_exported_sample(prof, saved, tmp_path):
    most = defined("lib/export/perf_writer.c", "MAX_CHAIN")
    saved(stack_of(2 * most))
    body = exported_for_perf(prof, tmp_path / "out")[9]

    assert struct.unpack_from("<Q", body, 48) == (most,) and len(body) == 8 * (8 + most)


def test_an_exported_text(prof, saved, tmp_path):
    """Each of its bytes takes four when it is escaped."""
    most = defined("lib/export/perf_writer.c", "MAX_TEXT")
    saved(b"\1" * (10 * most) + b" 1\n")
    body = exported_for_perf(prof, tmp_path / "out")[17]

    assert body[16:].rstrip(b"\0") == b"\\x01" * most
