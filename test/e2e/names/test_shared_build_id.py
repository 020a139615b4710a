"""Programs that share a build-id never get each other's names or lines."""

import gzip
import shutil
import time

import pytest

from harness.build import output_of
from harness.container import copy_files
from harness.debug import SplitProgram
from harness.exports import perf, perf_counts
from harness.prof import resume, suspend

ID = "00112233445566778899aabbccddeeff00112233"
SAME_ID = f"-Wl,--build-id=0x{ID}"
USER = ("-e", "cpu-clock:u")
REFUSED = "was refused: "


@pytest.fixture
def inlined(workload):
    """Builds that differ in names alone have the same machine code."""
    return lambda *flags: workload("inlined", SAME_ID, *flags)


@pytest.fixture
def record_as(prof, tmp_path):
    """Records a copy of the program, which is gone afterwards."""
    def record(program, name, *options):
        copy = shutil.copy(program, tmp_path / name)
        prof.run("record", *USER, *options, copy, 60)
        copy.unlink()

    return record


def functions(prof, *args):
    return {name for stack in prof.folded("--inline", *args) for name in stack[2:]}


def refusals(report):
    return [note for note in report.notes if REFUSED in note]


@pytest.mark.parametrize("flags, objection", [
    (["-O2"], "other sections"),
    (["-Dhost=beta"], "other names"),
    (["-Dcore=beta"], "other debug information")])
def test_a_redeployed_program_is_refused(prof, record_as, inlined, tmp_path, flags, objection):
    record_as(inlined(), "service")
    shutil.copy(inlined(*flags), tmp_path / "service")

    report = prof.report(sort="sym,srcline")

    assert set(report.counts("srcline", sym="host")) == {"??:0"}
    assert refusals(report) == [
        f"A file with the build-id of service {REFUSED}{tmp_path}/service has {objection}."]
    assert REFUSED in prof.run("script", "--inline").stderr
    prof.run("export", "--format", "pprof", "-o", "out.pb.gz")
    assert b"inlined.c" not in gzip.decompress((tmp_path / "out.pb.gz").read_bytes())

    copy_files({"kept/any-name": inlined()}, tmp_path)
    assert "core" in functions(prof, "--debug-dir", "kept")
    assert not refusals(prof.report("--inline", "--debug-dir", "kept"))


def test_one_changed_instruction_is_noticed(prof, record_as, inlined, tmp_path):
    record_as(inlined(), "service")
    image = bytearray(inlined().read_bytes())
    entry = int.from_bytes(image[24:32], "little")  # In a PIE it is a file offset too.
    image[entry] ^= 1
    (tmp_path / "service").write_bytes(image)

    assert refusals(prof.report("--inline"))[0].endswith("has other code.")


@pytest.mark.parametrize("ran, kept", [
    ("strip", "objcopy --only-keep-debug"),
    ("strip -g", "objcopy --only-keep-debug --compress-debug-sections=zlib"),
    ("strip -x", "objcopy --compress-debug-sections=zlib-gnu"),
    ("llvm-strip", "llvm-objcopy --only-keep-debug"),
    ("llvm-strip --strip-sections", "objcopy"),
    ("objcopy", "llvm-objcopy --only-keep-debug --compress-debug-sections=zlib"),
    ("objcopy --compress-debug-sections=zlib", "strip --only-keep-debug"),
    ("objcopy", "dwz")])
def test_files_that_differ_only_by_such_tools_serve(prof, record_as, inlined, tmp_path, ran, kept):
    copy_files({"ran": inlined(), "kept/file": inlined()}, tmp_path)
    output_of(*ran.split(), tmp_path / "ran")
    output_of(*kept.split(), tmp_path / "kept/file")
    record_as(tmp_path / "ran", "service")

    assert {"host", "core"} <= functions(prof, "--debug-dir", "kept")


def test_the_cache_keeps_both_programs_and_gives_each_its_own(prof, inlined, tmp_path):
    copy_files({"a": inlined(), "b": inlined("-Dhost=beta", "-Dcore=beta_core")}, tmp_path)
    prof.run("record", *USER, "sh", "-c", "./a 60; ./b 60")
    prof.run("buildid-cache", "--add", "a")
    (tmp_path / "b").rename(tmp_path / "moved")
    (tmp_path / "a").unlink()

    assert "core" in functions(prof, "--comms", "a")
    assert not {"core", "beta_core"} & functions(prof, "--comms", "b")
    assert not refusals(prof.report("--inline", "--comms", "a"))
    assert refusals(prof.report("--inline", "--comms", "b"))

    prof.run("buildid-cache", "--add", "moved,moved")
    entry = tmp_path / ".debug/.build-id" / ID[:2] / ID[2:]
    assert sorted(path.name for path in entry.iterdir()) == ["elf", "elf.1"]
    assert {"core", "beta_core"} & functions(prof, "--comms", "a") == {"core"}
    assert {"core", "beta_core"} & functions(prof, "--comms", "b") == {"beta_core"}


def test_the_recorder_refuses_another_programs_debug_file(prof, record_as, inlined, tmp_path):
    right = SplitProgram(inlined(), tmp_path / "right")
    wrong = SplitProgram(inlined("-O2", "-Dhost=beta"), tmp_path / "wrong")
    record_as(right.stripped, "service", "--debug-dir", "wrong")

    report = prof.report()
    assert not {"host", "beta"} & set(report.counts())
    assert str(wrong.debug.parent) in refusals(report)[0]
    assert f"{ID} {tmp_path}/service\n" in prof.run(
        "buildid-cache", "--debug-dir", "wrong", "--missing", "prof.data").stdout
    assert f"refused {wrong.debug}: " in prof.run("report", "-v", "--debug-dir", "wrong").stderr

    report = prof.report("--debug-dir", "wrong", "--debug-dir", "right")
    assert (report.hottest(), refusals(report)) == ("host", [])


def test_of_debug_files_that_all_fit_the_namesake_is_taken(prof, record_as, inlined, tmp_path):
    right = SplitProgram(inlined(), tmp_path / "right")
    wrong = SplitProgram(inlined("-Dhost=beta"), tmp_path / "wrong")
    copy_files({f"all/{number}": wrong.debug for number in range(8)}, tmp_path)
    copy_files({"all/service.debug": right.debug}, tmp_path)
    record_as(right.stripped, "service")

    assert prof.report("--debug-dir", "all").hottest() == "host"


def test_merge_and_diff_keep_the_programs_of_one_path_apart(prof, record_as, inlined, tmp_path):
    for name, flags in ("a", ()), ("b", ("-Dhost=beta", "-Dcore=beta_core")):
        copy_files({f"full/{name}": inlined(*flags)}, tmp_path)
        output_of("strip", "-g", "-o", tmp_path / name, inlined(*flags))
        record_as(tmp_path / name, "service", "-o", f"{name}.prof")
    prof.run("merge", "-o", "prof.data", "a.prof", "b.prof")

    stacks = prof.folded("--inline", "--debug-dir", "full")
    assert {(stack[-3], stack[-1]) for stack in stacks if stack[-1].endswith("core")} == {
        ("host", "core"), ("beta", "beta_core")}
    (tmp_path / "full/b").unlink()
    assert REFUSED in prof.run("diff", "--inline", "--debug-dir", "full", "a.prof", "b.prof").stderr


def test_perf_is_not_sent_to_a_build_id_that_two_programs_have(prof, processes, inlined, tmp_path):
    copy_files({"a": inlined(), "b": inlined("-Dhost=beta")}, tmp_path)
    prof.run("record", *USER, "sh", "-c", "./a 60; ./b 60")
    prof.run("buildid-cache", "--add", "a")
    prof.run("export", "--format", "perf", "--comms", "b", "-o", "out.data")

    names = perf_counts(processes, tmp_path / "out.data")
    assert names.total() > 0 and "host" not in names


def test_perf_data_gets_no_name_where_two_files_claim_it(prof, processes, inlined, tmp_path):
    copy_files({"a": inlined(), "bin/b": inlined("-Dhost=beta")}, tmp_path)
    prof.run("buildid-cache", "--add", "a")
    perf(processes, "record", "-N", *USER, "-o", "prof.data", "bin/b", 60)

    report = prof.report()
    assert not {"host", "beta"} & set(report.counts())
    assert any("shares its build-id" in note and "--debug-dir" in note for note in report.notes)
    assert refusals(report)

    report = prof.report("--debug-dir", "bin")
    assert report.hottest() == "beta"
    assert not any("build-id of b" in note or "shares its" in note for note in report.notes)


def test_a_program_that_was_never_read_is_not_named_by_a_shared_id(
        prof, processes, inlined, tmp_path):
    copy_files({"a": inlined(), "b": inlined("-Dhost=beta"), "gone": inlined("-Dhost=beta")},
               tmp_path)
    prof.run("record", *USER, "-o", "both.prof", "sh", "-c", "./a 60; ./b 60")
    shell = processes.gated("sh", "-c", "echo ready; read go; exec ./gone 60")
    recorder = prof.start(*USER, "-p", shell.pid)
    suspend(recorder)
    shell.finish()
    (tmp_path / "gone").unlink()
    resume(recorder).finish()
    if ID not in prof.run("buildid-list").stdout:
        pytest.skip("needs a kernel that gives the build-ids of mappings")
    prof.run("buildid-cache", "--add", "a")
    inputs = ("both.prof", "prof.data", "--dsos", "gone")

    report = prof.report(*inputs)
    assert "host" not in report.counts()
    assert any("shares its build-id" in note for note in report.notes)
    copy_files({"kept/a": inlined(), "kept/gone": inlined("-Dhost=beta")}, tmp_path)
    report = prof.report(*inputs, "--debug-dir", "kept")
    assert report.hottest() == "beta"
    assert not any("shares its build-id" in note for note in report.notes)


def test_a_program_replaced_before_the_recorder_opens_it_keeps_its_names(
        prof, processes, inlined, tmp_path):
    copy_files({"service": inlined(), "next": inlined("-Dhost=beta")}, tmp_path)
    shell = processes.gated("sh", "-c", "echo ready; read go; exec ./service 200")
    recorder = prof.start(*USER, "-p", shell.pid)
    suspend(recorder)
    shell.work()
    time.sleep(0.02)  # The times of files move only at the kernel's ticks.
    (tmp_path / "next").rename(tmp_path / "service")
    resume(recorder)
    shell.work()
    recorder.stop()

    assert prof.report().hottest() == "host"
