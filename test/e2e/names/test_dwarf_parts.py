"""DWARF that goes on in other files: dwz's shared file, .dwo files and their package."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness.build import WORKLOADS, build_id, need, output_of
from harness.container import bind, copy_files
from harness.debuginfod import ScriptedServer, serving
from harness.fuse import FuseMount

NOTE = "Inlined calls may be missing: "
WHOLE = ("host", "wrapper", "core")
RECORD = ("-e", "cpu-clock:u")


def run_in(directory, *argv):
    subprocess.run([need(argv[0]), *map(str, argv[1:])], cwd=directory, check=True)


@pytest.fixture
def build(tmp_path):
    """Gives a program, and the other file that its DWARF needs."""
    def run(kind, *flags, place="build", link=None):
        directory = tmp_path / place
        directory.mkdir()
        run_in(directory, "gcc", "-O1", "-g", "-D_GNU_SOURCE", *flags, "-c", "-o", "inlined.o",
               *["-gsplit-dwarf"] * (kind == "split"), WORKLOADS / "inlined.c")
        run_in(directory, "gcc", "-static", "-o", "app", "inlined.o")
        if kind == "split":
            return directory / "app", directory / "inlined.dwo"
        shutil.copy(directory / "app", directory / "twin")
        run_in(directory, "dwz", *["-5"] * (kind == "sup"), "-m", "shared", "-M",
               link or directory / "shared", "app", "twin")
        return directory / "app", directory / "shared"

    return run


def has_inlined_calls(prof, *options):
    """It also holds the note to the result."""
    is_whole = prof.folded("--inline", *options).most_common(1)[0][0][-3:] == WHOLE
    notes = [note for note in prof.report("--inline", *options).notes if note.startswith(NOTE)]
    assert len(notes) == (not is_whole)
    return is_whole


def move(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(path, target))


each_kind = pytest.mark.parametrize("kind", ["dwz", "sup", "split"])


@each_kind
def test_a_missing_file_gets_a_note_whose_advice_works(prof, build, tmp_path, kind):
    app, part = build(kind)
    prof.run("record", *RECORD, app, 30)
    assert has_inlined_calls(prof)

    move(part, tmp_path / "kept" / part.name)
    assert (f"{NOTE}app keeps part of its DWARF in {part}, of which no readable copy from this "
            "build was found: give --debug-dir a directory with that file."
            in prof.report("--inline").notes)
    assert not any(NOTE in note for note in prof.report().notes)
    assert has_inlined_calls(prof, "--debug-dir", "kept")
    assert not any("--debug-dir kept has none" in note
                   for note in prof.report("--inline", "--debug-dir", "kept").notes)

    shutil.copy(build(kind, "-O2", place="other")[1], part)
    assert not has_inlined_calls(prof)


@pytest.mark.parametrize("kind", ["dwz", "split"])
def test_recorded_lines_hold_all_parts_or_are_completed_later(prof, build, tmp_path, kind):
    app, part = build(kind)
    prof.run("record", *RECORD, "--lines", app, 30)
    move(part, tmp_path / "kept" / part.name)
    assert has_inlined_calls(prof)

    prof.run("record", *RECORD, "--lines", app, 30)
    assert has_inlined_calls(prof, "--debug-dir", "kept")
    app.unlink()
    assert not has_inlined_calls(prof)


def test_a_shared_file_comes_from_debuginfod(prof, build, tmp_path, cleanup, monkeypatch):
    app, part = build("dwz")
    prof.run("record", *RECORD, app, 30)
    part = move(part, tmp_path / "served")
    url = ScriptedServer(cleanup, serving(debuginfo=part)).url

    monkeypatch.setenv("DEBUGINFOD_URLS", url.replace("http", "https"))
    assert f"debuginfod-find debuginfo {build_id(part)}" in " ".join(prof.report("--inline").notes)
    monkeypatch.setenv("DEBUGINFOD_URLS", url)
    assert has_inlined_calls(prof)
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert has_inlined_calls(prof)


def test_a_shared_file_is_found_by_a_relative_path_and_by_build_id(prof, build, tmp_path):
    app, part = build("dwz", link="../.dwz/common")
    identity = build_id(part)
    output_of("objcopy", "--only-keep-debug", app, tmp_path / "app.debug")
    output_of("strip", "-g", app)
    move(tmp_path / "app.debug", tmp_path / "tree/bin/app.debug")
    prof.run("record", *RECORD, app, 30)
    for place in (".dwz/common", f"bin/.build-id/{identity[:2]}/{identity[2:]}.debug"):
        part = move(part, tmp_path / "tree" / place)
        assert has_inlined_calls(prof, "--debug-dir", "tree/bin")


def test_split_files_are_found_beside_the_program_and_in_a_package(prof, build, tmp_path):
    app, part = build("split", "-gdwarf-4")
    run_in(app.parent, "llvm-dwp", "-o", tmp_path / "package", part)
    app = move(app, tmp_path / "bin/app")
    part = move(part, tmp_path / "bin/build/inlined.dwo")
    prof.run("record", *RECORD, app, 30)
    assert has_inlined_calls(prof)
    part.unlink()
    move(tmp_path / "package", tmp_path / "bin/app.dwp")
    assert has_inlined_calls(prof)


def record_container(prof, box, *options):
    running = box.gated("/app", 30)
    recorder = prof.start(*RECORD, *options, "-p", box.pid())
    running.work()
    recorder.stop()


@pytest.mark.parametrize("kind", ["dwz", "split"])
@pytest.mark.parametrize("options", [["--lines"], pytest.param([], marks=pytest.mark.slow)])
def test_a_containers_own_files_serve(prof, container, build, tmp_path, kind, options):
    app, part = build(kind)
    box = container({"/app": app, str(part): part})
    shutil.rmtree(app.parent)
    record_container(prof, box, *options)
    if options:
        box.remove()
    assert has_inlined_calls(prof)


@pytest.mark.slow
def test_one_containers_file_does_not_name_anothers_calls(prof, container, build):
    app, part = build("split")
    first = container({"/app": app})
    second = container(first)
    copy_files({str(part): part}, first.root)
    shutil.rmtree(app.parent)
    running = [box.gated("/app", 100) for box in (first, second)]
    recorder = prof.start(*RECORD, "--lines", "-p", f"{first.pid()},{second.pid()}")
    for one in running:
        one.work()
    recorder.stop()
    for box in (second, first):
        box.remove()
    assert [prof.report("--inline", "--container", box.name).hottest()
            for box in (first, second)] == ["core", "host"]


@pytest.mark.slow
def test_a_silent_mount_does_not_hold_a_reader(prof, container, build, tmp_path, cleanup):
    app, part = build("split", f"-fdebug-prefix-map={tmp_path}/build=/objects")
    mount = FuseMount(tmp_path / "fuse", move(part, tmp_path / "kept/inlined.dwo"))
    cleanup.callback(mount.close)
    box = container({"/app": app}, mounts=[bind(mount.path, "/objects")])
    record_container(prof, box)

    mount.is_silent = True
    try:
        notes = " ".join(prof.report("--inline").notes)
    finally:
        mount.close()
    assert f"A mount in {box.name} did not answer" in notes and NOTE in notes
