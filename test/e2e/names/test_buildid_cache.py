"""prof buildid-cache: its actions, its faults, and a cache shared with perf."""

import os
import shutil
from pathlib import Path

import pytest

from harness.build import build_id, output_of
from harness.container import copy_files
from harness.debug import SplitProgram, files_below
from harness.perf import perf_shares
from harness.prof import error_line, perf_event_paranoid


@pytest.fixture
def spin(workload, tmp_path):
    return SplitProgram(workload("spin"), tmp_path / "bin")


@pytest.fixture
def other(workload, tmp_path):
    return SplitProgram(workload("spin", "-DHOT=other"), tmp_path / "other")


@pytest.fixture
def root(tmp_path):
    return tmp_path / ".debug"


@pytest.fixture
def cache(prof):
    return lambda *args: prof.run("buildid-cache", *args)


def listed(cache):
    return dict(line.split(" ", 1) for line in cache("--list").stdout.splitlines())


def entry_files(program, path, *names):
    return {program.by_id, *(f"{str(path)[1:]}/{program.id}/{name}" for name in names)}


def test_add_makes_a_copy_in_perfs_layout(cache, spin, root):
    said = cache("-v", "--add", "bin/spin")
    assert (said.stdout, said.stderr) == ("", f"Adding {spin.id} bin/spin: Ok\n")
    assert files_below(root) == entry_files(spin, spin.stripped, "elf")
    assert os.readlink(root / spin.by_id) == f"../..{spin.stripped}/{spin.id}"
    assert (root / spin.by_id / "elf").read_bytes() == spin.stripped.read_bytes()
    assert spin.stripped.stat().st_nlink == 1
    assert listed(cache) == {spin.id: str(spin.stripped)}


@pytest.mark.parametrize("order", [("stripped", "debug"), ("debug", "stripped"),
                                   ("stripped", "full"), ("stripped", "debug", "stripped")])
def test_names_are_added_beside_a_stripped_copy(cache, spin, root, order):
    for kind in order:
        assert cache("-a", getattr(spin, kind)).stderr == ""
    names = spin.full if "full" in order else spin.debug
    assert files_below(root) == entry_files(spin, getattr(spin, order[0]), "elf", "debug")
    assert (root / spin.by_id / "elf").read_bytes() == spin.stripped.read_bytes()
    assert (root / spin.by_id / "debug").read_bytes() == names.read_bytes()


@pytest.mark.parametrize("action", [["--update"], ["-f", "--add"]])
def test_only_update_and_force_replace_a_sound_copy(cache, spin, root, action):
    cache("--add", f"{spin.full},{spin.stripped}")
    assert (root / spin.by_id / "elf").read_bytes() == spin.full.read_bytes()
    cache(*action, spin.stripped)
    assert (root / spin.by_id / "elf").read_bytes() == spin.stripped.read_bytes()


@pytest.mark.parametrize("damage", ["another build", "broken link"])
def test_add_mends_a_damaged_entry(cache, spin, other, root, damage):
    cache("--add", spin.stripped)
    if damage == "another build":
        shutil.copy(other.full, root / spin.by_id / "elf")
    else:
        shutil.rmtree((root / spin.by_id).resolve())
    cache("--add", spin.stripped)
    assert build_id(root / spin.by_id / "elf") == spin.id


def test_a_private_file_stays_private(cache, spin, root):
    spin.stripped.chmod(0o700)
    cache("--add", spin.stripped)
    assert (root / spin.by_id / "elf").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("word", ["stripped", "debug", "id"])
def test_remove_takes_one_build(prof, cache, spin, other, root, word):
    cache("--add", f"{spin.stripped},{spin.debug},{other.stripped}")
    cache("--remove", getattr(spin, word))
    assert files_below(root) == entry_files(other, other.stripped, "elf")
    assert "not in the cache" in prof.error("buildid-cache", "--remove", getattr(spin, word))


def test_purge_takes_every_build_of_a_path_that_is_gone(cache, spin, other, workload, root):
    kept = workload("spin", "-static")
    cache("--add", f"{spin.stripped},{kept}")
    shutil.copy(other.stripped, spin.stripped)
    cache("--add", spin.stripped)
    assert len(listed(cache)) == 3
    spin.stripped.unlink()
    cache("--purge", "bin/spin")
    assert listed(cache) == {build_id(kept): str(kept)}
    assert len(files_below(root)) == 2


def test_purge_all_leaves_only_what_is_not_the_caches(cache, spin, other, root):
    cache("--add", f"{spin.stripped},{spin.debug},{other.debug}")
    (root / "notes").touch()
    cache("--purge-all")
    assert list(root.iterdir()) == [root / "notes"]


def test_only_adding_makes_a_cache(cache, spin, root, tmp_path):
    assert cache("--list", "--purge-all").stdout == ""
    cache("--buildid-dir", "a/b", "--add", spin.debug)
    assert not root.exists()
    assert (tmp_path / "a/b" / spin.by_id / "debug").exists()


def test_bad_files_are_refused_and_the_others_are_added(prof, cache, spin, workload, tmp_path):
    (tmp_path / "text").write_text("no program\n" * 20)
    (tmp_path / "cut").write_bytes(spin.full.read_bytes()[:5000])
    os.mkfifo(tmp_path / "fifo")
    causes = {"absent": "No such file", "text": "ELF", "cut": "whole copy", "bin": "not a regular",
              "fifo": "not a regular", workload("spin", "-Wl,--build-id=none"): "no build-id"}
    for path, cause in causes.items():
        line = prof.error("buildid-cache", "--add", path)
        assert f"adding {path}: " in line and cause in line
    assert listed(cache) == {}
    assert "2 files failed" in prof.error("buildid-cache", "-a", f"text,{spin.debug},absent")
    assert list(listed(cache)) == [spin.id]


def test_wrong_usage_names_the_fix(prof, processes):
    assert "--add" in prof.error("buildid-cache", status=2)
    assert "--add" in prof.error("buildid-cache", "file", status=2)
    assert "running process" in prof.error("buildid-cache", "--target-ns", 2**22 + 1, "-a", "x")
    homeless = processes.run("env", "-u", "HOME", prof.path, "buildid-cache", "-l", status=1)
    assert "--buildid-dir" in error_line(homeless)


def test_runs_at_once_leave_one_whole_entry(prof, processes, workload, root, tmp_path):
    spin = SplitProgram(workload("spin", "-static"), tmp_path / "bin")
    copies = {f"copy{i}": (spin.stripped, spin.debug)[i % 2] for i in range(12)}
    copy_files(copies, tmp_path)
    for run in [processes.start(prof.path, "buildid-cache", "-u", ",".join([name] * 4))
                for name in copies]:
        run.finish()
    assert len(files_below(root)) == 3
    assert (root / spin.by_id / "elf").read_bytes() == spin.stripped.read_bytes()
    assert (root / spin.by_id / "debug").read_bytes() == spin.debug.read_bytes()


def test_a_run_killed_while_copying_leaves_no_entry(prof, processes, cache, spin, root):
    killed = processes.run("prlimit", "--fsize=4096", "--core=0", prof.path, "buildid-cache",
                           "--add", spin.stripped, status=None)
    assert killed.returncode != 0 and listed(cache) == {}
    cache("--add", spin.stripped)
    assert files_below(root) == entry_files(spin, spin.stripped, "elf")


@pytest.mark.root
@pytest.mark.parametrize("limit", ["size=128k", "nr_inodes={inodes}"])
def test_a_full_disk_leaves_the_cache_as_it_was(prof, cache, workload, root, cleanup, limit):
    root.mkdir()
    output_of("mount", "-t", "tmpfs", "-o", "size=1m,nr_inodes=99", "tmpfs", root)
    cleanup.callback(output_of, "umount", root)
    small = workload("spin")
    cache("--add", small)
    before = set(root.rglob("*"))
    output_of("mount", "-o", "remount," + limit.format(inodes=len(before) + 4), root)
    line = prof.error("buildid-cache", "--add", workload("spin", "-static"))
    assert "No space left" in line and "--buildid-dir" in line
    assert set(root.rglob("*")) == before
    assert listed(cache) == {build_id(small): str(small)}


def test_links_in_the_cache_lead_no_change_out_of_it(prof, cache, spin, root, tmp_path):
    outside = tmp_path / "outside" / spin.id
    copy_files({"elf": spin.full}, outside)
    (root / spin.by_id).parent.mkdir(parents=True)
    (root / spin.by_id).symlink_to(f"../../../outside/{spin.id}")
    cache("--purge-all")
    (root / spin.stripped.parts[1]).symlink_to(outside)
    assert "cannot write to the cache" in prof.error("buildid-cache", "--add", spin.stripped)
    assert list(outside.iterdir()) == [outside / "elf"]


@pytest.mark.parametrize("path, place", [
    ("/opt/app", "/opt/app"), ("opt/app", "/opt/app"), ("/../../opt/./app", "/opt/app"),
    ("/.build-id/ab/cd", "/_.build-id/ab/cd"), ("/a\x1b[2J", "/a\x1b[2J")])
def test_target_ns_reads_the_containers_file_into_our_cache(
        cache, container, spin, spin_image, root, path, place):
    box = container({**spin_image, os.path.normpath(f"/{path.lstrip('/')}"): spin.stripped,
                     f"/usr/lib/debug/{spin.by_id}.debug": spin.debug})
    box.gated("/spin", 1)
    before = box.written_files()
    cache("--target-ns", box.pid(), "--add", path)
    assert files_below(root) == entry_files(spin, place, "elf", "debug")
    assert listed(cache) == {spin.id: place.replace("\x1b", "\\x1b")}
    assert box.written_files() == before
    cache("--target-ns", box.pid(), "--purge", path)
    assert files_below(root) == set()


def test_target_ns_never_reads_the_hosts_file(prof, container, spin, spin_image):
    box = container(spin_image)
    (box.root / "link").symlink_to(spin.stripped)
    box.gated("/spin", 1)
    for path in (spin.stripped, "/link", f"/../../../../../../..{spin.stripped}"):
        assert "No such file" in prof.error("buildid-cache", "--target-ns", box.pid(), "-a", path)


def test_missing_lists_a_build_until_its_names_are_cached(prof, cache, spin, other):
    def missing():
        return cache("--missing", "prof.data").stdout.splitlines()

    prof.run("record", "sh", "-c", f"{spin.stripped} 100; {other.full} 100")
    line = f"{spin.id} {spin.stripped}"
    assert missing().count(line) == 1 and other.id not in str(missing())
    cache("--add", spin.stripped)
    assert line in missing()
    cache("--add", spin.debug)
    assert line not in missing()


@pytest.mark.parametrize("kinds", [["full"], ["stripped", "debug"], ["debug"]])
def test_perf_takes_names_from_our_cache(processes, cache, spin, kinds):
    processes.run("perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event",
                  "-e", "cpu-clock:u", "-o", "perf.data", spin.stripped, 200)
    assert "hot" not in perf_shares(processes)
    for kind in kinds:
        cache("--add", getattr(spin, kind))
    # From a debug file alone, perf cannot tell where the code lay in the program.
    if kinds != ["debug"]:
        spin.stripped.unlink()
    assert perf_shares(processes)["hot"] > 50


@pytest.mark.parametrize("kind", ["full", "debug"])
def test_we_take_names_from_perfs_cache(prof, processes, spin, kind):
    assert "hot" not in prof.record(spin.stripped, 200).counts()
    processes.run("perf", "buildid-cache", "--add", getattr(spin, kind))
    shutil.rmtree(spin.stripped.parent)
    assert prof.report().hottest() == "hot"


def test_each_tool_lists_and_removes_the_others_entries(processes, cache, spin, other, root):
    processes.run("perf", "buildid-cache", "--add", spin.stripped)
    cache("--add", other.stripped)
    by_perf = processes.run("perf", "buildid-cache", "--list").stdout.splitlines()
    assert sorted(by_perf) == cache("--list").stdout.splitlines() and len(by_perf) == 2
    processes.run("perf", "buildid-cache", "--remove", other.stripped)
    cache("--remove", spin.stripped)
    assert files_below(root) == set()


@pytest.mark.root
def test_kallsyms_is_kept_for_its_owner_and_refused_when_hidden(prof, processes, tmp_path):
    if Path("/proc/kallsyms").read_text().count("0000000000000000 T _stext"):
        pytest.skip("this machine hides kernel addresses from root")
    kernel = prof.run("buildid-list", "-k").stdout.strip()
    entry = tmp_path / ".debug/.build-id" / kernel[:2] / kernel[2:]
    if perf_event_paranoid() > 1:
        refusal = error_line(processes.run("setpriv", "--bounding-set=-syslog", prof.path,
                                           "buildid-cache", "--add", "/proc/kallsyms", status=1))
        assert "kptr_restrict" in refusal and not entry.exists()

    prof.run("buildid-cache", "--add", "/proc/kallsyms")

    assert " T _stext" in (entry / "kallsyms").read_text()
    assert (entry / "kallsyms").stat().st_mode & 0o077 == 0
    assert (entry / "boot_id").read_text() == Path("/proc/sys/kernel/random/boot_id").read_text()
