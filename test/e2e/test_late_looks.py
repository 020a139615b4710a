"""What prof reads from /proc too late, or of a task that is on its way out, misleads no sample."""

import os
import secrets
from pathlib import Path

import pytest

from harness.build import make
from harness.cgroup import ROOT, Cgroup
from harness.container import libraries_of
from harness.fuse import FLUSH, FuseMount
from harness.process import unique_name, wait_until
from harness.prof import COUNT_FAULTS, DEFAULT_FILE, Prof, resume, suspend, wait_for_round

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


@pytest.fixture
def late_prof(processes):
    return Prof(make("build/seams/late_workers"), processes)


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


@pytest.mark.parametrize("target", [("-a",), ("--container", SHOWN_ID)], ids=["all", "chosen"])
def test_samples_wait_for_the_cgroup_of_a_new_program(
        prof, late_prof, processes, scope, monkeypatch, target):
    counter = "for ((n = 0; n < 50000; n++)); do :; done; kill -STOP $$"
    shell = processes.gated("sh", "-c", 'echo ready; read _; exec "$@"', "sh",
                            *scope.command("bash", "-c", counter))
    monkeypatch.setenv("LATE_PID", str(shell.pid))
    recorder = late_prof.start(*target, "--call-graph", "none")

    shell.release()
    shell.wait_until_stopped()
    recorder.stop()

    report = prof.report(sort="container,pid,comm")
    assert set(report.counts("container", pid=shell.pid, comm="bash")) == {SHOWN_ID}


def test_file_of_a_forgotten_process_is_found_through_its_parent(
        prof, late_prof, container, spin_image, monkeypatch, tmp_path):
    shell, program = Path("/bin/sh"), f"/{unique_name()}"
    box = container({program: spin_image["/spin"], "/bin/sh": shell, **libraries_of(shell)})
    monkeypatch.setenv("LATE_PATH", program)
    recorder = late_prof.start("-a")

    box.gated("/bin/sh", "-c", f"{program} 50 </dev/null >/dev/null; echo ready; read _")
    wait_for_round(tmp_path / DEFAULT_FILE)
    recorder.stop()

    assert prof.report().hottest(comm=box.comm) == "hot"


def test_target_that_ends_at_once_has_its_names(prof, late_prof, container, workload, monkeypatch):
    box = container({"/touch": workload("touch", "-static")})
    running = box.gated("/touch", 100, 0)
    monkeypatch.setenv("LATE_PATH", "/touch")
    recorder = late_prof.start(*COUNT_FAULTS, "-p", box.pid())

    running.finish()
    recorder.finish()

    assert prof.report().hottest() == "touch"
