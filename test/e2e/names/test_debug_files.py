"""Stripped programs get their names from debug files, and only from their own."""

import shutil
from pathlib import Path

import pytest

from harness.build import output_of
from harness.container import copy_files, libraries_of
from harness.debug import SplitProgram, files_below
from harness.go import RELEASES, toolchain
from harness.prof import Prof

SYSTEM = Path("/usr/lib/debug")
APP = "/opt/app/spin"
NO_ID = "-Wl,--build-id=none"
LINKING = {"pie": ("-fPIE", "-pie"), "static": ("-static",)}
LINKED_PLACES = ["/opt/app/spin.debug", "/opt/app/.debug/spin.debug",
                 f"{SYSTEM}/opt/app/spin.debug"]

each_linking = pytest.mark.parametrize("linking", LINKING)


@pytest.fixture
def split(workload, tmp_path):
    """`name` is the hot function's. Builds that differ only in it have the same code."""
    def build(*flags, name="hot", link=False):
        return SplitProgram(workload("spin", f"-DHOT={name}", *flags), tmp_path / name, link)

    return build


@pytest.fixture
def record_in_container(prof, container):
    """Records the stripped program in a container, which is gone before the report."""
    def record(program, files=(), recorder=prof):
        is_dynamic = "INTERP" in output_of("readelf", "-l", program.full)
        needs = libraries_of(program.full) if is_dynamic else {}
        box = container({APP: program.stripped, **needs, **dict(files)})
        running = box.gated(APP, 200)
        recording = recorder.start("-p", box.pid())
        running.work()
        recording.stop()
        running.finish()
        box.remove()
        program.stripped.unlink()
        return prof.report()

    return record


@pytest.fixture
def prof_with_system_files(prof, processes, tmp_path):
    """A prof that alone sees these files in /usr/lib/debug."""
    def create(files):
        if not SYSTEM.is_dir():
            pytest.skip(f"needs {SYSTEM} as a mount point: install libc6-dbg")
        copy_files(files, tmp_path / "system")
        script = tmp_path / "private-prof"
        script.write_text(f"#!/bin/sh\nexec unshare --mount --propagation private sh -c "
                          f"'mount --bind system {SYSTEM} && exec \"$@\"' - {prof.path} \"$@\"\n")
        script.chmod(0o755)
        return Prof(script, processes)

    return create


def is_unnamed(report):
    names = report.counts(dso="spin")
    return names.total() > 0 and not {"hot", "other"} & set(names)


@each_linking
def test_the_hosts_debug_directory_names_a_container_at_once(
        split, record_in_container, prof_with_system_files, linking):
    spin = split(*LINKING[linking])
    recorder = prof_with_system_files({f"{spin.by_id}.debug": spin.debug})
    # The report does not see that directory, so the names are the recording's.
    assert record_in_container(spin, recorder=recorder).hottest() == "hot"


@each_linking
def test_a_debug_file_alone_names_a_container_afterwards(
        prof, split, record_in_container, prof_with_system_files, tmp_path, linking):
    spin = split(*LINKING[linking])
    assert is_unnamed(record_in_container(spin))
    copy_files({f"tree/{spin.by_id}.debug": spin.debug, "flat/any-name": spin.debug}, tmp_path)
    assert prof.report("--debug-dir", "tree").hottest() == "hot"
    assert prof.report("--debug-dir", "flat").hottest() == "hot"
    assert prof_with_system_files({f"{spin.by_id}.debug": spin.debug}).report().hottest() == "hot"
    prof.run("buildid-cache", "--add", spin.debug)
    spin.debug.unlink()
    assert prof.report().hottest() == "hot"
    assert prof.folded().most_common(1)[0][0][-4:] == ("main", "outer", "middle", "hot")
    assert is_unnamed(prof.report("--buildid-dir", "elsewhere"))


def test_a_debug_file_in_the_container_is_found_by_build_id(split, record_in_container):
    spin = split()
    files = {f"{SYSTEM}/{spin.by_id}.debug": spin.debug}
    assert record_in_container(spin, files).hottest() == "hot"


@pytest.mark.parametrize("flags", [(), (NO_ID,)], ids=["build-id", "crc"])
@pytest.mark.parametrize("place", LINKED_PLACES)
def test_a_debug_file_in_the_container_is_found_by_its_link(
        split, record_in_container, place, flags):
    spin = split(*flags, link=True)
    assert record_in_container(spin, {place: spin.debug}).hottest() == "hot"


def test_the_links_crc_picks_the_debug_file_afterwards(prof, split, record_in_container):
    spin = split(NO_ID, link=True)
    other = split(NO_ID, name="other")
    assert is_unnamed(record_in_container(spin, dict.fromkeys(LINKED_PLACES, other.debug)))
    assert is_unnamed(prof.report("--debug-dir", "other"))
    assert prof.report("--debug-dir", "other", "--debug-dir", "hot").hottest() == "hot"


@pytest.mark.parametrize("variable, place", [
    (None, ".cache/debuginfod_client"), (None, ".debuginfod_client_cache"),
    ("XDG_CACHE_HOME", "given/debuginfod_client"), ("DEBUGINFOD_CACHE_PATH", "given")])
def test_debuginfods_client_cache_is_read(prof, split, tmp_path, monkeypatch, variable, place):
    spin = split()
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / "given"))
    fetched = tmp_path / place / spin.id / "debuginfo"
    fetched.parent.mkdir(parents=True)
    fetched.touch()  # The client's note of a failed look-up.
    assert is_unnamed(prof.record(spin.stripped, 200))
    shutil.copy(spin.debug, fetched)
    assert prof.report().hottest() == "hot"


def test_another_builds_debug_file_is_never_used(
        prof, split, record_in_container, prof_with_system_files, tmp_path):
    spin = split(link=True)
    wrong = split(name="other").debug
    tree = dict.fromkeys([f"{spin.by_id}.debug", f"{APP}.debug", APP, "spin.debug"], wrong)
    copy_files(tree, tmp_path / "tree")
    copy_files(dict.fromkeys([f".debug/{spin.by_id}/debug", f".debug/{spin.by_id}/elf",
                              f".cache/debuginfod_client/{spin.id}/debuginfo"], wrong), tmp_path)
    misled = prof_with_system_files(tree)
    inside = dict.fromkeys([*LINKED_PLACES, f"{SYSTEM}/{spin.by_id}.debug"], wrong)
    assert is_unnamed(record_in_container(spin, inside, misled))
    assert is_unnamed(misled.report("--debug-dir", "tree"))
    assert misled.report("--debug-dir", "tree", "--debug-dir", "hot").hottest() == "hot"


def test_verbose_says_what_was_tried_and_what_gave_the_names(prof, split, tmp_path):
    spin = split()
    copy_files({f"tree/{spin.by_id}.debug": split(name="other").debug}, tmp_path)
    prof.run("record", spin.stripped, 200)
    tried = prof.run("report", "-v", "--debug-dir", "tree")
    assert f"{SYSTEM}/{spin.by_id}.debug: No such file" in tried.stderr
    assert f"{tmp_path}/tree/{spin.by_id}.debug: another build" in tried.stderr
    quiet = prof.run("report", "--debug-dir", "tree")
    assert (quiet.stdout, quiet.stderr) == (tried.stdout, "")
    assert f"names from {spin.debug}" in prof.run("report", "-v", "--debug-dir", "hot").stderr


def test_recording_reads_the_cache_and_does_not_grow_it(prof, split, tmp_path):
    spin = split()
    prof.record(spin.full, 50)
    assert not (tmp_path / ".debug").exists()
    prof.run("buildid-cache", "--add", spin.debug)
    before = files_below(tmp_path / ".debug")
    prof.record(spin.stripped, 200)
    assert files_below(tmp_path / ".debug") == before
    prof.run("buildid-cache", "--purge-all")
    assert prof.report().hottest() == "hot"
    assert f"names from {tmp_path}/.debug/{spin.by_id}/debug" in prof.run("report", "-v").stderr


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("mode", ["exe", "pie"])
@pytest.mark.parametrize("linker", ["internal", "external"], ids=["go", "cgo"])
@pytest.mark.slow_unless("^go-exe|cgo-pie-newest")
def test_stripped_go_is_named(prof, tmp_path, release, mode, linker):
    program = toolchain(release).build("chains", tmp_path / "chains", f"-buildmode={mode}",
                                       f"-ldflags=-s -w -linkmode={linker}",
                                       cgo=linker == "external")
    assert ".symtab" not in output_of("readelf", "-SW", program)
    prof.run("record", program)
    program.unlink()
    assert prof.report().hottest() == "main.spin"


def test_stripped_go_has_source_lines(prof, tmp_path):
    program = toolchain("system").build("chains", tmp_path / "chains", "-ldflags=-s -w")
    prof.run("record", "--lines", program)
    program.unlink()
    lines = prof.report(sort="sym,srcline").counts("srcline", sym="main.spin")
    assert lines and all(".go:" in line for line in lines), lines
