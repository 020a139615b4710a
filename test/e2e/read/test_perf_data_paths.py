"""Files for which perf's recording gives only a path and an inode."""

import os
import shutil
import socket
import struct
import time
from pathlib import Path

import pytest

from harness.build import need
from harness.go import toolchain
from harness.prof import Report

NO_ID = "-Wl,--build-id=none"
WRITING_SECONDS = 3
PERF = "perf record -q -N --no-bpf-event -e page-faults:u -c 1"


@pytest.fixture
def program(workload, tmp_path):
    need("perf")
    return Path(shutil.copy(workload("shares", NO_ID), tmp_path / "shares"))


def record(processes, flags="-o perf.data"):
    processes.run("sh", "-c", f"{PERF} {flags} -- sh -c './shares 50 0 0; sleep 0.05'")


def names(prof, path="perf.data"):
    return {name for name in prof.report(path).counts(dso="shares") if not name.startswith("0x")}


@pytest.mark.parametrize("flags", ["-o perf.data", "-k monotonic --buildid-mmap -o - > perf.data"])
def test_a_file_counts_until_it_is_overwritten(prof, processes, workload, program, flags):
    other = workload("shares", NO_ID, "-Dfirst=other").read_bytes()
    record(processes, flags)
    report = prof.report("perf.data")
    assert report.samples(sym="first") >= 50
    assert any("inode and times prove" in note for note in report.notes)
    before = program.stat()
    program.write_bytes(other)
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert program.stat().st_ino == before.st_ino
    assert not names(prof)
    shutil.copy2(program.parent / "perf.data", program.parent / "copy")
    assert not names(prof, "copy")


@pytest.mark.slow
def test_a_pipe_proves_only_a_file_that_was_written_once(prof, processes, program):
    """It has no date, and may be of an earlier boot, before the file was overwritten."""
    def names_in_pipe():
        record(processes, "-o - > perf.data")
        line = 'cat perf.data | "$0" report --json --sort dso,sym -'
        return Report(processes.run("sh", "-c", line, prof.path).stdout).counts(dso="shares")

    born = float(processes.run("stat", "-c", "%.9W", program).stdout)
    if not born:
        pytest.skip("needs a file system that keeps the time of a file's birth")
    assert "first" in names_in_pipe() or program.stat().st_ctime > born + WRITING_SECONDS
    time.sleep(max(0, born + WRITING_SECONDS + 0.1 - time.time()))
    program.write_bytes(program.read_bytes())
    assert "first" not in names_in_pipe()


def test_an_older_file_that_took_the_path_gives_no_name(prof, processes, workload, program):
    (program.parent / "old").mkdir()
    (program.parent / "new").mkdir()
    program.rename(program.parent / "old" / "shares")
    shutil.copy(workload("shares", NO_ID, "-Dfirst=other"), program.parent / "new" / "shares")
    program.symlink_to("old/shares")
    record(processes)
    assert "first" in names(prof)
    # Renaming its directory leaves a file's own times alone.
    processes.run("sh", "-c", "mv old gone; mv new old")
    assert not names(prof)


def test_another_machines_file_gives_no_name(prof, processes, program, tmp_path):
    record(processes, "-k monotonic -o perf.data")
    data = (tmp_path / "perf.data").read_bytes()
    host, inode = socket.gethostname().encode(), struct.pack("<Q", program.stat().st_ino)
    generation = data[data.index(inode) + 8:][:8]
    changes = {"same": (host, host), "host": (host + b"\0", host[:-1] + b"?\0")}
    file_system = processes.run("stat", "-f", "-c", "%T", ".").stdout.strip()
    if file_system in ("ext2/ext3", "xfs"):
        changes["generation"] = (inode + generation, inode + struct.pack("<Q", 1))
    for name, change in changes.items():
        (tmp_path / name).write_bytes(data.replace(*change))
        assert ("first" in names(prof, name)) == (name == "same")


def test_go_is_named_without_a_gnu_build_id(prof, processes, tmp_path):
    toolchain().build("brief", tmp_path / "brief", "-ldflags=-s")
    processes.run(need("perf"), *PERF.split()[1:], "-o", "perf.data", "--", "./brief")
    assert any(name.startswith("runtime.") for name in prof.report("perf.data").counts())
