"""What /proc shows of a task that is on its way out misleads no sample."""

import os
import secrets
from pathlib import Path

import pytest

from harness.cgroup import ROOT, Cgroup
from harness.fuse import FLUSH, FuseMount
from harness.process import unique_name, wait_until
from harness.prof import resume, suspend

pytestmark = pytest.mark.root

RUNTIME_ID = secrets.token_hex(32)
SHOWN_ID = RUNTIME_ID[:12]


@pytest.fixture
def scope(cleanup):
    """A container's cgroup that no sample tells of."""
    if not (ROOT / "cpu/tasks").exists():
        pytest.skip("needs cgroup v1")
    return Cgroup(ROOT / "cpu", unique_name(), cleanup).child(f"docker-{RUNTIME_ID}.scope")


@pytest.fixture
def mount(tmp_path, cleanup):
    """Has the file `null`. An unanswered close of it holds a task halfway through its exit."""
    created = FuseMount(tmp_path / "fuse", Path(os.devnull))
    cleanup.callback(created.close)
    return created


@pytest.mark.alone
def test_exiting_process_stays_in_its_container(prof, processes, spin_image, scope, mount, cleanup):
    # Version 1 shows an exiting task in the root cgroup.
    shell = processes.gated(*scope.command(
        "sh", "-c", 'exec 3<"$0"; echo ready; read _; exec "$@"', mount.path / "null",
        spin_image["/spin"], 50))
    cleanup.callback(mount.close)  # Before the shell is killed and awaited.
    mount.ignores = lambda opcode, caller: (opcode, caller) == (FLUSH, shell.pid)
    recorder = prof.start("-a", "--call-graph", "none")

    suspend(recorder)
    shell.release()
    wait_until(lambda: mount.dropped, "the workload exits")
    resume(recorder).stop()

    report = prof.report(sort="container,pid")
    assert set(report.counts("container", pid=shell.pid)) == {SHOWN_ID}


@pytest.mark.alone
def test_exiting_first_thread_hides_no_mapping(prof, processes, workload, mount, cleanup):
    mount.ignores = lambda opcode, caller: opcode == FLUSH
    tasks = processes.gated(workload("tasks"), "leaderless", 100, mount.path / "null")
    cleanup.callback(mount.close)  # Before the process is killed and awaited.
    wait_until(lambda: mount.dropped, "the first thread exits")
    recorder = prof.start("-a")

    tasks.release()
    wait_until(lambda: len(os.listdir(f"/proc/{tasks.pid}/task")) == 1, "the other has exited")
    recorder.stop()

    assert prof.report().hottest(pid=tasks.pid) == "in_survivor"
