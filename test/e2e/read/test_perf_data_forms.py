"""The forms of perf.data that neither perf here can write, spelled out by hand."""

import gzip
import lzma
import shutil
import struct
import subprocess

import pytest

from harness import perf_data as pd
from harness.build import build_id, need, output_of
from harness.perf_data import HAS_ID_LENGTH, KERNEL, USER, words
from harness.saved_text import SAVED_FORMS
from harness.stack_notes import stack_kinds, the_stack_note

TEXT, LINKED_TEXT, MODULE = 0xffffffff9a000000, 0xffffffff81000000, 0xffffffffc0100000
KERNEL_ID = "ab" * 20
CALL_STACK, HW_INDEX, COUNTERS = 1 << 11, 1 << 17, 1 << 19


@pytest.fixture
def read(prof, tmp_path):
    def report(data, *options, sort="dso,sym"):
        (tmp_path / "perf.data").write_bytes(data)
        return prof.report("perf.data", *options, sort=sort)
    return report


def addresses(program):
    return {line.split()[2]: int(line.split()[0], 16)
            for line in output_of("nm", "--defined-only", program).splitlines()}


def zstd(data):
    return subprocess.run([need("zstd")], input=data, capture_output=True, check=True).stdout


def in_first(program):
    return pd.sample(addresses(program)["first"])


@pytest.mark.parametrize(("digits", "misc"), [
    (40, USER), (32, USER), (16, USER), (16, USER | HAS_ID_LENGTH), (6, USER),
    (64, USER | HAS_ID_LENGTH)])
def test_ids_of_each_length_prove_their_file(read, workload, tmp_path, digits, misc):
    build = ("123456789abcdef1" * 4)[:digits]
    program = workload("shares", f"-Wl,--build-id=0x{build}")

    def names(path, listed_id, *options):
        entry, records = pd.listed(path, listed_id, misc), [pd.mapping(path), in_first(program)]
        return set(read(pd.file_form(records, {2: entry}), *options).counts())

    assert names(program, build) == {"first"}
    assert "first" not in names(program, "ff" + build[2:])
    if digits in (16, 32):
        assert names("/gone", build, "--debug-dir", program.parent) == {"first"}
    else:
        entry = tmp_path / "cache" / ".build-id" / build[:2] / build.ljust(40, "0")[2:40]
        entry.mkdir(parents=True)
        shutil.copy(program, entry / "elf")
        assert names("/gone", build, "--buildid-dir", "cache") == {"first"}


def test_the_first_perfs_magic_attributes_and_table(read, workload):
    program = workload("shares")
    table = pd.listed(program, build_id(program), pid=b"")
    sizeless = struct.pack("<II5Q16x", 2, 0, 316, 1, pd.PLAIN, 0, 0)
    records = [pd.mapping(program), in_first(program)]
    name = words(316) + pd.text("sched:sched_switch")
    for data in (pd.file_form(records, {2: table}, sizeless, name.ljust(72, b"\0"), b"PERFFILE"),
                 pd.pipe_form([pd.record(65, name), table, *records], sizeless)):
        report = read(data, sort="event,sym")
        assert report.counts(event="sched:sched_switch") == {"first": 1}
        assert report.recording["complete"]


def test_records_without_times_keep_their_place_among_the_samples(read):
    records = [pd.mapping("/a"), pd.sample(16, time=5), pd.mapping("/b"), pd.sample(16, time=6)]
    assert read(pd.pipe_form(records)).counts("dso") == {"a": 1, "b": 1}


def test_a_guests_entry_is_not_the_hosts(read, workload):
    program = workload("shares")
    guests = pd.listed(program, build_id(program), pd.GUEST_USER, pid=bytes(4))
    assert not read(pd.pipe_form([guests, pd.mapping(program), in_first(program)])).samples(
        sym="first")


def test_a_deleted_program_does_not_get_its_successors_names(read, workload):
    program = workload("shares")
    records = [pd.record(10, pd.TASK + words(start, 1 << 24, 0, 8, inode, 0, 5) + pd.text(path))
               for start, inode, path in ((0, 1, f"{program} (deleted)"), (1 << 30, 2, program))]
    data = pd.file_form([*records, in_first(program)], {2: pd.listed(program, build_id(program))})
    assert not read(data).samples(sym="first")


def test_an_id_that_inject_puts_into_a_mapping_counts(read, workload):
    program = workload("shares")
    records = [pd.mapping_with_id(program, build_id(program)), in_first(program)]
    assert read(pd.pipe_form(records, pd.attr(flags=pd.ASKS_FOR_MAPPINGS))).hottest() == "first"


def test_the_vdso_comes_from_perfs_cache_and_only_for_its_own_width(read, workload, tmp_path):
    program = workload("shares")
    build, first = build_id(program), addresses(program)["first"]
    entry = tmp_path / "cache" / ".build-id" / build[:2] / build[2:]
    entry.mkdir(parents=True)
    shutil.copy(program, entry / "vdso")
    features = {2: pd.listed("[vdso]", build), 6: struct.pack("<I", 8) + pd.text("x86_64")}
    for start, named in ((1 << 40, 1), (1 << 30, 0)):
        data = pd.file_form([pd.mapping("[vdso]", start), pd.sample(start + first)], features)
        assert read(data, "--buildid-dir", "cache").samples(sym="first") == named


@pytest.mark.parametrize(("name", "pmu", "config", "flags"), [
    ("cycles", 0, 0, 0), ("instructions:u", 0, 8 << 32 | 1, 1 << 5),
    ("page-faults:kpp", 1, 2, 1 << 4 | 2 << 15), ("LLC-store-misses", 3, 0x10102, 0),
    ("r1a8:p", 4, 0x1a8, 1 << 15), ("11:0x5", 11, 5, 0)])
def test_an_event_without_a_name_is_called_as_perf_takes_it(read, name, pmu, config, flags):
    data = pd.pipe_form([pd.sample(16)], pd.attr(pmu, config, flags=flags))
    assert read(data, sort="event").hottest("event") == name


def test_an_update_names_an_event(read):
    updates = [pd.record(78, words(kind, 1) + pd.text(name))
               for kind, name in ((2, "cpu/mem-loads/"), (0, "its unit"))]
    data = pd.pipe_form([*updates, pd.sample(16)])
    assert read(data, sort="event").hottest("event") == "cpu/mem-loads/"


@pytest.mark.parametrize("kind", [CALL_STACK, CALL_STACK | HW_INDEX | COUNTERS, 1 << 3])
def test_lbr_stacks_are_whole_only_from_the_outermost_frame(prof, workload, tmp_path, kind):
    program = workload("shares")
    at = addresses(program)

    def lbr_sample(chain, *callers, misc=USER):
        # Each call is its function's first byte, where one step back would name another.
        calls = [words(at[name], at["second"], 0) for name in callers]
        rest = (words(len(chain), *chain, len(calls)) + (words(3) if kind & HW_INDEX else b"") +
                b"".join(calls) + (words(9) * len(calls) if kind & COUNTERS else b""))
        return pd.sample(chain[1], rest, misc)

    user, kernel = [pd.USER_CHAIN, at["first"]], [pd.KERNEL_CHAIN, TEXT]
    (tmp_path / "perf.data").write_bytes(pd.pipe_form([
        pd.mapping_with_id(program, build_id(program)), lbr_sample(user, "main", "_start"),
        lbr_sample(user, *["third"] * 32), lbr_sample(kernel + user, "main", "_start", misc=KERNEL),
        lbr_sample(kernel, "main", misc=KERNEL)], pd.attr(fields=pd.BRANCHED, branches=kind)))
    stacks = {stack[2:] for stack in prof.folded("perf.data")}
    top = "[kernel.kallsyms]_[k]"
    if not kind & CALL_STACK:
        assert stacks == {("first",), ("first", top), (top,)}
        return
    assert stacks == {("_start", "main", "first"), ("[cut]", *["third"] * 32, "first"),
                      ("_start", "main", "first", top), ("[cut]", "main", "second", top)}
    assert +stack_kinds(prof, "perf.data") == {"whole": 2, "too_deep": 2}
    assert "LBR" in the_stack_note(prof, "perf.data")


def test_a_deferred_chain_also_serves_a_sample_that_follows_it(prof, tmp_path):
    def deferring(cookie):
        return pd.sample(TEXT, words(4, pd.KERNEL_CHAIN, TEXT, pd.DEFERRED_CHAIN, cookie), KERNEL)

    chain = pd.record(22, words(5, 1, 0x1000) + pd.TASK + words(1))
    (tmp_path / "perf.data").write_bytes(pd.pipe_form(
        [deferring(5), chain, chain, deferring(5), deferring(6)],
        pd.attr(fields=pd.CHAINED, flags=1 << 18)))
    assert +stack_kinds(prof, "perf.data") == {"frame_pointers": 2, "no_copy": 1}


def link(tmp_path, name, functions, *flags):
    """Each function has 64 bytes."""
    source = "".join(f".globl {function}\n.type {function},%function\n{function}: .skip 64\n"
                     f".size {function},64\n" for function in functions)
    (tmp_path / "code.s").write_text(".text\n" + source)
    output_of(need("gcc"), "-nostdlib", "-no-pie", tmp_path / "code.s", "-o", tmp_path / name,
              *flags)
    return tmp_path / name


def kernel_file(*records, listed_as="[kernel.kallsyms]", symbol="_text", at=TEXT, table=b""):
    own = pd.mapping(f"[kernel.kallsyms]{symbol}", at, 2**64 - at if at else 0, at, KERNEL)
    return pd.file_form([own, *records], {2: pd.listed(listed_as, KERNEL_ID, KERNEL) + table})


def kallsyms(text_at):
    return "".join(f"{text_at + 64 * index:x} T {name}\n"
                   for index, name in enumerate(["_text", "_stext", "schedule", "_etext"]))


def test_each_advice_for_another_machines_kernel_works(read, tmp_path):
    data = kernel_file(pd.sample(TEXT + 130, misc=KERNEL))
    report = read(data)
    notes = " ".join(report.notes)
    assert report.hottest() == hex(TEXT + 130) and report.recording["complete"]
    assert "-k or --kallsyms" in notes and "hidden" not in notes and "restricted" not in notes
    link(tmp_path, "built", ["_text", "_stext", "schedule", "_etext"],
         f"-Wl,--build-id=0x{KERNEL_ID},-Ttext={LINKED_TEXT:#x},-e0")
    assert read(data, "-k", "built").hottest() == "schedule"
    (tmp_path / "same").write_text(kallsyms(TEXT))
    assert read(data, "--kallsyms", "same").hottest() == "schedule"
    (tmp_path / "other").write_text(kallsyms(TEXT - 2) + f"{TEXT + 999:x} T _einittext\n")
    report = read(data, "--kallsyms", "other")
    assert not report.samples(sym="schedule") and "another boot" in " ".join(report.notes)


def test_kallsyms_reads_alike_however_it_was_saved(read, tmp_path):
    data = kernel_file(pd.sample(TEXT + 130, misc=KERNEL))
    for save in SAVED_FORMS.values():
        (tmp_path / "saved").write_bytes(save(kallsyms(TEXT)))
        assert read(data, "--kallsyms", "saved").hottest() == "schedule"
    (tmp_path / "saved").write_bytes(kallsyms(TEXT).encode("utf-16"))
    assert "iconv" in " ".join(read(data, "--kallsyms", "saved").notes)


def test_a_kernel_that_was_hidden_from_perf_is_said_to_be(read):
    report = read(kernel_file(pd.sample(TEXT, misc=KERNEL), at=0))
    assert "addresses hidden" in " ".join(report.notes) and report.recording["complete"]


@pytest.mark.parametrize("form", [{"listed_as": "/usr/lib/debug/boot/vmlinux-6.1"},
                                  {"symbol": "_stext", "at": TEXT + 64}])
def test_the_kernels_other_entries_find_perfs_copy_of_its_names(read, tmp_path, form):
    entry = tmp_path / "cache" / ".build-id" / KERNEL_ID[:2] / KERNEL_ID[2:]
    entry.mkdir(parents=True)
    (entry / "kallsyms").write_text(kallsyms(LINKED_TEXT))
    data = kernel_file(pd.sample(TEXT + 130, misc=KERNEL), **form)
    assert read(data, "--buildid-dir", "cache").hottest() == "schedule"


@pytest.mark.parametrize(("suffix", "pack"), [
    (".ko", bytes), (".ko.xz", lzma.compress), (".ko.gz", gzip.compress), (".ko.zst", zstd),
    ("", bytes)])
def test_modules_have_their_samples_and_a_build_id_names_them(read, tmp_path, suffix, pack):
    built = link(tmp_path, "built", ["probe", "transmit"], "-r", "-Wl,--build-id")
    path = tmp_path / "modules" / f"my-net{suffix}"
    path.parent.mkdir()
    path.write_bytes(pack(built.read_bytes()))
    name, options = (path, []) if suffix else ("[my_net]", ["--debug-dir", path.parent])
    records = [pd.mapping(name, MODULE, 4096, misc=KERNEL),
               pd.mapping("[spanning]", MODULE - 4096, 1 << 20, misc=KERNEL),
               *(pd.sample(pc, misc=KERNEL) for pc in (MODULE + 70, MODULE - 8, TEXT))]
    for build, function in ((build_id(built), "transmit"), ("12" * 20, "0x46")):
        report = read(kernel_file(*records, table=pd.listed(name, build, KERNEL)), *options)
        assert report.counts("dso") == {"[my_net]": 1, "[spanning]": 1, "[kernel.kallsyms]": 1}
        assert report.hottest(dso="[my_net]") == function


def test_records_of_any_size_straddle_the_blocks_of_a_file(read):
    sizes = [65496 - 1000 * (number % 66) for number in range(200)]
    samples = [pd.sample(16, bytes(size), time=time) for time, size in enumerate(sizes)]
    report = read(pd.file_form([pd.mapping("/a"), *samples], {}))
    assert report.counts("dso") == {"a": len(sizes)} and report.recording["complete"]


def test_a_listed_file_does_not_name_a_mapping_with_another_id(read, workload):
    program = workload("shares", "-no-pie")
    records = [pd.mapping_with_id(program, "cd" * 20, start=0x400000), in_first(program)]
    table = {2: pd.listed(program, build_id(program))}
    assert read(pd.file_form(records, table)).samples(sym="first") == 0
    records[0] = pd.mapping(program, start=0x400000)
    assert read(pd.file_form(records, table)).samples(sym="first") == 1


@pytest.mark.parametrize("kind", [81, 83])
def test_compressed_records_straddle_blocks_and_records(read, kind):
    content = pd.mapping("/a") + b"".join(pd.sample(16, time=time) for time in range(100))
    for stream in (zstd(content), pd.stored_zstd(content, 37)):
        records = pd.compressed(stream, 21, kind)
        for data in (pd.pipe_form(records), pd.file_form(records, {})):
            report = read(data)
            assert report.counts("dso") == {"a": 100} and report.recording["complete"]


@pytest.mark.parametrize("cut", ["in a record", "in a block"])
def test_a_compressed_stream_that_is_cut_short_gives_its_start(read, cut):
    content = pd.sample(16) * 10
    stream = (pd.stored_zstd(content[:-5], 32) if cut == "in a record" else
              pd.stored_zstd(content, 32)[:-5])
    report = read(pd.pipe_form(pd.compressed(stream, 50)))
    assert report.samples() == 9 and not report.recording["complete"]


@pytest.mark.parametrize("repeated", [pd.sample(16), pd.record(40, bytes(65000))],
                         ids=["many records", "large records"])
def test_a_bomb_is_refused(prof, tmp_path, repeated):
    frame = zstd(repeated * ((8 << 20) // len(repeated)))
    (tmp_path / "bomb").write_bytes(pd.file_form(pd.compressed(frame * 1000, 60000), {}))
    assert "unpacks to far more" in prof.error("report", "bomb")


def test_the_header_of_a_kcore_directory_holds_its_samples(read):
    assert read(pd.file_form([pd.sample(16)], {24: words(1)})).samples() == 1


def test_samples_that_a_filter_dropped_are_not_lost(read):
    counts = [pd.record(13, words(5), 1 << 15), pd.record(13, words(2), 0)]
    assert read(pd.pipe_form([pd.sample(16), *counts])).recording["lost"] == 2
