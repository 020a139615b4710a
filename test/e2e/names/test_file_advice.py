"""Each note about missing lines or debug files names the true cause, and its advice works."""

import shutil

import pytest

from harness.build import WORKLOADS, output_of
from harness.container import copy_files
from harness.debug import SplitProgram
from harness.exports import perf
from harness.go import toolchain
from harness.sections import with_compressed

NO_ID = "-Wl,--build-id=none"


@pytest.fixture
def app(tmp_path):
    return tmp_path / "app"


@pytest.fixture
def record(prof, app):
    def run(program, *options):
        shutil.copy(program, app)
        prof.run("record", "-e", "cpu-clock:u", *options, app, 60)

    return run


@pytest.fixture
def note(prof):
    """What the report says about the program's lines, or "" if it has them."""
    def read(*options):
        report = prof.report("--dsos", "app", *options, sort="srcline")
        notes = [text for text in report.notes if text.startswith("No source lines were found")]
        assert len(notes) == (report.counts("srcline").most_common(1)[0][0] == "??:0")
        return notes[0].partition(": app ")[2] if notes else ""

    return read


def test_a_program_built_without_debug_information(record, note, workload):
    record(workload("inlined", "-g0"))
    assert note() == "was built without debug information: build it with -g."
    record(workload("inlined"))
    assert note() == ""


def test_a_part_built_without_it(record, note, tmp_path):
    (tmp_path / "other.c").write_text("int other(void) { return 1; }\n")
    for flag, expected in ("-g0", "compile that part with -g too"), ("-g", ""):
        output_of("gcc", "-c", "-O1", "-D_GNU_SOURCE", flag, "-o", tmp_path / "hot.o",
                  WORKLOADS / "inlined.c")
        output_of("gcc", "-g", "-o", tmp_path / "mixed", tmp_path / "hot.o", tmp_path / "other.c")
        record(tmp_path / "mixed")
        assert expected in note() if expected else not note()


def test_a_program_that_is_gone(record, note, app, workload, tmp_path):
    record(workload("inlined"))
    app.unlink()
    assert note() == ("is no longer at its path, or not on this machine: give --debug-dir a "
                      "directory with the file that ran, or record with --lines.")
    (tmp_path / "kept").mkdir()
    assert "add to the --debug-dir the file that ran" in note("--debug-dir", "kept")
    shutil.copy(workload("inlined"), tmp_path / "kept")
    assert note("--debug-dir", "kept") == ""

    record(workload("inlined"), "--lines")
    app.unlink()
    assert note() == ""


@pytest.mark.parametrize("options", [(), ("-g", "--keep-file-symbols")])
def test_a_program_that_was_stripped_afterwards(record, note, app, workload, options):
    record(workload("inlined"))
    output_of("strip", *options, app)
    assert note().startswith("has only a stripped copy here: give --debug-dir ")
    assert note("--debug-dir", workload("inlined").parent) == ""


def test_a_program_whose_namesake_is_refused(record, note, app, workload):
    same_id = "-Wl,--build-id=0x0123456789abcdef"
    record(workload("inlined", same_id))
    shutil.copy(workload("spin", same_id), app)
    assert note().startswith("has no file here but another program's: give --debug-dir ")
    assert note("--debug-dir", workload("inlined", same_id).parent) == ""


@pytest.mark.parametrize("strip", ["strip", "strip -g", "llvm-strip -g"])
def test_a_stripped_program(record, note, workload, tmp_path, strip):
    output_of(*strip.split(), "-o", tmp_path / "stripped", workload("inlined"))
    record(tmp_path / "stripped", "--lines")
    assert note() == "is stripped: give --debug-dir a directory with its debug file."
    SplitProgram(workload("inlined"), tmp_path / "kept")
    assert note("--debug-dir", "kept") == ""


def test_a_debug_directory_without_the_file_is_not_recommended(prof, record, workload, tmp_path):
    def notes():
        return [text for text in prof.report("--debug-dir", "kept").notes if "stripped" in text]

    split = SplitProgram(workload("inlined"), tmp_path / "split")
    record(split.stripped)
    (tmp_path / "kept").mkdir()
    assert notes()[0].endswith(": put its debug file into the --debug-dir, which has none.")
    copy_files({"kept/file": split.debug}, tmp_path)
    assert not notes()


def test_a_program_without_a_build_id(record, note, workload, tmp_path):
    output_of("strip", "-o", tmp_path / "stripped", workload("inlined", NO_ID))
    record(tmp_path / "stripped")
    assert note().endswith("record a build that is not stripped, with --lines.")
    record(tmp_path / "stripped", "--lines")
    assert note().endswith("record a build that is not stripped.")
    record(workload("inlined", NO_ID))
    assert note() == "has no build-id to prove a file by: record with --lines."
    record(workload("inlined", NO_ID), "--lines")
    assert note() == ""


def test_a_stripped_program_without_a_build_id_has_no_debug_file(prof, record, workload):
    def notes():
        return [text for text in prof.report().notes if text.startswith("app ")]

    record(workload("inlined", NO_ID, "-s"))
    assert notes()[0].endswith("is stripped: record a build that keeps its symbols.")
    record(workload("inlined", NO_ID))
    assert not notes()


def test_lines_that_had_no_room_are_not_asked_for_again(
        prof, processes, note, app, workload, tmp_path):
    def record_in_little_memory(*flags):
        output_of("objcopy", "--add-section", f".debug_ranges={tmp_path}/zeros",
                  workload("inlined", *flags), app)
        processes.run("prlimit", f"--as={60 << 20}", prof.path, "record", "-e", "cpu-clock:u",
                      "--lines", app, 60)

    (tmp_path / "zeros").write_bytes(bytes(30 << 20))
    record_in_little_memory(NO_ID)
    assert note().endswith("-Wl,--build-id, since the recorder had no room for its lines.")
    record_in_little_memory("-Wl,--build-id")
    assert note() == ""
    app.unlink()
    assert note().endswith("give --debug-dir a directory with the file that ran.")


def test_dwarf_that_is_compressed_with_zstd_or_damaged(prof, record, note, app, workload, tmp_path):
    packed = tmp_path / "packed"
    packed.write_bytes(with_compressed(workload("inlined").read_bytes(), "zstd", ".debug_info"))
    packed.chmod(0o755)
    record(packed)
    assert note() == ""
    app.write_bytes(packed.read_bytes()[:-1] + bytes([packed.read_bytes()[-1] ^ 1]))
    assert note() == "has DWARF that is damaged or too large: prof report -v says which."
    said = prof.run("report", "-v", "--sort", "srcline").stderr
    assert "section .debug_info: its zstd data fails its checksum" in said


def test_go_is_never_told_to_use_g(record, note, app, tmp_path):
    program = toolchain().build("brief", tmp_path / "brief", "-ldflags=-s -w")
    record(program)
    assert note() == ""
    app.unlink()
    assert note().startswith("is no longer at its path") and " -g" not in note()


def test_go_without_dwarf_that_runs_c(record, note, tmp_path):
    record(toolchain().build("calls_hot_c", tmp_path / "built", "-ldflags=-s -w", cgo=True))
    assert "build it without -ldflags=-w" in note()
    record(toolchain().build("calls_hot_c", tmp_path / "built", cgo=True))
    assert note() == ""


def test_perf_data_without_its_file_or_its_build_id(prof, processes, note, app, workload):
    def record_with_perf(option):
        shutil.copy(workload("inlined"), app)
        perf(processes, "record", "-N", option, "-e", "cpu-clock:u", "-o", "prof.data", app, 60)

    record_with_perf("--no-buildid")
    assert note() == ""
    shutil.copy(workload("inlined"), app)
    assert "use perf record --buildid-mmap" in note()
    record_with_perf("--buildid-mmap")
    assert note() == ""
    app.unlink()
    assert note() == ("has no copy here that a build-id proves: give --debug-dir a directory with "
                      "the file that ran.")
    assert any(text.endswith(note()) for text in prof.report().notes)
    assert note("--debug-dir", workload("inlined").parent) == ""


def test_input_without_files_gets_no_advice(prof, tmp_path):
    (tmp_path / "stacks").write_text("main;hot 10\n")
    assert prof.report("stacks", sort="srcline").notes == [
        "No source lines were found: [unknown] has none in the input."]
