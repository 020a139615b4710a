"""--debug-dir takes an unpacked debug package, and says when a directory was of no use."""

import shutil

import pytest

from harness.build import output_of
from harness.container import copy_files
from harness.debug import SplitProgram

TREE = "usr/lib/debug"


@pytest.fixture
def spin(prof, workload, tmp_path):
    """It has been recorded."""
    program = SplitProgram(workload("spin"), tmp_path / "built")
    prof.run("record", program.stripped, 50)
    return program


def directory_notes(notes):
    return [note.partition("--debug-dir ")[2].split()[0] for note in notes
            if "none of the files that were sought" in note]


def test_a_packages_root_and_its_tree_are_searched(prof, spin, tmp_path):
    target = "usr/bin/spin-1.0-1.x86_64.debug"
    layouts = {"debian": (f"{spin.by_id}.debug", None),
               "relative": (target, f"../../{target}"),
               "through-root": (target, f"../../../../../{TREE}/{target}"),
               "absolute": (target, f"/{TREE}/{target}"),
               "fedora-dwz": (".dwz/spin-1.0-1.x86_64", None),
               "debian-dwz": (".dwz/x86_64-linux-gnu/package.debug", None)}
    for root, (place, link) in layouts.items():
        copy_files({place: spin.debug}, tmp_path / root / TREE)
        if link:
            by_id = tmp_path / root / TREE / f"{spin.by_id}.debug"
            by_id.parent.mkdir(parents=True)
            by_id.symlink_to(link)
        shutil.copytree(tmp_path / root / TREE, tmp_path / f"{root}-tree", symlinks=True)
        for directory in (root, f"{root}-tree"):
            report = prof.report("--debug-dir", directory)
            assert report.hottest() == "hot" and not directory_notes(report.notes), directory


def test_a_directory_that_had_nothing_gets_a_note(prof, spin, workload, tmp_path):
    (tmp_path / "empty").mkdir()
    both = ("--debug-dir", "empty", "--debug-dir", "built")
    assert directory_notes(prof.report(*both).notes) == ["empty"]
    assert directory_notes(prof.run("script", *both).stderr.splitlines()) == ["empty"]

    # Each of the two others serves only one side.
    other = SplitProgram(workload("spin", "-DHOT=other"), tmp_path / "other")
    prof.run("record", "-o", "new.data", other.stripped, 50)
    compared = prof.run("diff", *both, "--debug-dir", "other", "prof.data", "new.data")
    assert directory_notes(compared.stderr.splitlines()) == ["empty"]

    (tmp_path / "stacks").write_text("main;hot 1\n")
    assert not directory_notes(prof.report("stacks", *both).notes)


def test_the_error_for_a_package_says_how_to_unpack_it(prof, processes, spin, tmp_path):
    copy_files({f"{TREE}/{spin.by_id}.debug": spin.debug}, tmp_path / "package")
    (tmp_path / "package/DEBIAN").mkdir(mode=0o755)
    (tmp_path / "package/DEBIAN/control").write_text(
        "Package: spin-dbgsym\nVersion: 1\nArchitecture: all\nMaintainer: me\nDescription: it\n")
    output_of("dpkg-deb", "-Znone", "--build", tmp_path / "package", tmp_path / "my spin.deb")
    error = prof.error("report", "--debug-dir", "my spin.deb")
    processes.run("sh", "-c", error.partition("give --debug-dir unpacked after: ")[2])
    assert prof.report("--debug-dir", "unpacked").hottest() == "hot"

    for name, command in (("a.ddeb", "dpkg-deb -x a.ddeb unpacked"),
                          ("a.rpm", "mkdir -p unpacked; rpm2cpio a.rpm | cpio -idD unpacked")):
        assert "No such file" in prof.error("report", "--debug-dir", name)
        (tmp_path / name).touch()
        assert prof.error("report", "--debug-dir", name).endswith(command)
