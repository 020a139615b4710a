"""Go's own build id serves where there is no GNU one, unless it was set by hand."""

import functools
import shutil

import pytest

from harness.build import WORKLOADS, build_id, output_of
from harness.container import copy_files
from harness.go import toolchain

USER = ("-e", "cpu-clock:u")
BAZEL = "-buildid=redacted -B 0x00112233445566778899aabbccddeeff00112233"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Without a GNU build-id, unless `link` gives one. `hot` renames the hot function."""
    @functools.cache
    def create(link="", hot="spin"):
        directory = tmp_path_factory.mktemp("go")
        source, program = directory / "brief.go", directory / "brief"
        source.write_text((WORKLOADS / source.name).read_text().replace("spin", hot))
        toolchain().run("build", "-o", program, f"-ldflags={link}", source)
        if "-B" not in link and build_id(program):
            output_of("objcopy", "--remove-section=.note.gnu.build-id", program)
        return program

    return create


def go_id(program):
    return toolchain().run("tool", "buildid", program).strip()


def record_and_remove(prof, program, tmp_path):
    copy = shutil.copy(program, tmp_path / "app")
    prof.run("record", *USER, copy)
    copy.unlink()


def hot_line(prof, *args):
    return prof.report(*args, sort="srcline").counts("srcline").most_common(1)[0][0]


def test_it_is_listed_as_go_prints_it(prof, build, tmp_path):
    record_and_remove(prof, build(), tmp_path)

    assert prof.run("buildid-list", build()).stdout == f"{go_id(build())}\n"
    assert f"{go_id(build())} {tmp_path}/app\n" in prof.run("buildid-list").stdout


def test_it_finds_the_file_at_its_path_and_in_a_debug_directory(prof, build, tmp_path):
    record_and_remove(prof, build(), tmp_path)
    copy_files({"app": build(hot="spun"), "kept/other": build(hot="spun")}, tmp_path)
    assert hot_line(prof, "--debug-dir", "kept") == "??:0"

    output_of("objcopy", "--only-keep-debug", build(), tmp_path / "kept/any-name")
    assert hot_line(prof, "--debug-dir", "kept").startswith("brief.go:")
    output_of("strip", "-o", tmp_path / "app", build())
    assert hot_line(prof).startswith("brief.go:")


def test_the_cache_files_it_where_perf_is_not_disturbed(prof, processes, build, workload, tmp_path):
    record_and_remove(prof, build(), tmp_path)
    prof.run("buildid-cache", "--add", f"{build()},{workload('spin')}")

    assert hot_line(prof).startswith("brief.go:")
    assert f"{go_id(build())} {build()}\n" in prof.run("buildid-cache", "--list").stdout
    assert build_id(workload("spin")) in processes.run("perf", "buildid-cache", "--list").stdout
    prof.run("buildid-cache", f"--remove={go_id(build())}")
    assert hot_line(prof) == "??:0"


def test_perf_is_not_told_of_it(prof, processes, build, tmp_path):
    record_and_remove(prof, build(), tmp_path)
    prof.run("export", "--format", "perf", "-o", "out.data")

    events = processes.run("perf", "script", "-i", "out.data", "--show-mmap-events").stdout
    assert f"{tmp_path}/app@" in events


def test_a_constant_id_is_none(prof, build, tmp_path):
    program = build("-buildid=redacted")
    assert "without -buildid" in prof.error("buildid-list", program)
    assert "without -buildid" in prof.error("buildid-cache", "--add", program)
    record_and_remove(prof, program, tmp_path)
    shutil.copy(build("-buildid=redacted", "spun"), tmp_path / "app")

    assert hot_line(prof) == "??:0"


def test_stripped_programs_with_bazels_ids_are_told_apart(prof, build, tmp_path):
    ran, other = build(f"-s -w {BAZEL}"), build(f"-s -w {BAZEL}", "spun")
    assert build_id(ran) == build_id(other)
    record_and_remove(prof, ran, tmp_path)
    prof.run("buildid-cache", "--add", other)
    assert hot_line(prof) == "??:0"
    assert "was refused" in prof.run("export", "--inline").stderr

    prof.run("buildid-cache", "--add", ran)
    assert hot_line(prof).startswith("brief.go:")
    assert "was refused" not in prof.run("export", "--inline").stderr
