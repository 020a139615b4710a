"""A FUSE server that does not answer holds one of prof's threads for good, but not prof."""

import contextlib
import os
import secrets
import signal
from pathlib import Path

import pytest

from harness.build import output_of
from harness.container import bind
from harness.fuse import FLUSH, OPEN, READ, FuseMount
from harness.poser import Poser
from harness.process import wait_until
from harness.prof import recorder_of, suspend


def is_thread_of_prof(prof, caller):
    try:
        return Path(f"/proc/{caller}/exe").samefile(prof.path)
    except OSError:
        return False


@pytest.fixture
def served(container, workload, tmp_path, cleanup):
    """served(OVERLAY) gives a mount with a program, and a container that has it at /mnt."""
    mount = FuseMount(tmp_path / "fuse", workload("spin", "-static", "-DHOT=served"))
    cleanup.callback(mount.close)

    def create(is_under_overlay=False):
        source = mount.path
        if is_under_overlay:
            source = tmp_path / "overlay"
            for path in (source, tmp_path / "empty"):
                path.mkdir()
            output_of("mount", "-t", "overlay", "overlay", source, "-o",
                      f"lowerdir={tmp_path}/empty:{mount.path}")
            cleanup.callback(output_of, "umount", "--lazy", "--no-canonicalize", source)
        return mount, container({}, mounts=[bind(source, "/mnt")])

    yield create
    mount.close()  # Before anything that waits for it is killed and awaited.


def held_by(threads, with_maps=True):
    """The descriptors and mappings of the threads that are left."""
    held = []
    for thread in threads.iterdir():
        with contextlib.suppress(OSError):
            held += map(os.readlink, thread.glob("fd/*"))
            held.append(with_maps and (thread / "maps").read_text())
    return str(held)


def start_with_stuck_thread(prof, served):
    """Returns the running prof, and the directory of its recorder's threads."""
    mount, box = served()
    box.gated("/mnt/spin", 0)
    mount.ignores = lambda opcode, caller: opcode == OPEN and is_thread_of_prof(prof, caller)
    running = prof.start("-p", box.pid())
    threads = Path(f"/proc/{recorder_of(running.pid)}/task")
    running.wait_for(lambda: mount.dropped, "prof opens the program")
    return running, threads


def test_prof_ends_and_leaves_no_pipe_or_event_with_a_stuck_thread(prof, served):
    running, threads = start_with_stuck_thread(prof, served)

    said = running.stop().stderr  # It reads both pipes to their end.

    assert "prof.data" in said and prof.report().recording["complete"]
    assert len(list(threads.iterdir())) > 1
    assert "perf_event" not in held_by(threads)


@pytest.mark.parametrize("is_stopped", [False, True], ids=["running", "stopped"])
def test_kill_9_leaves_no_pipe_or_event_open_with_a_stuck_thread(prof, served, is_stopped):
    running, threads = start_with_stuck_thread(prof, served)
    if is_stopped:
        suspend(running)

    running.stop(signal.SIGKILL, -signal.SIGKILL)  # It reads both pipes to their end.

    wait_until(lambda: "perf_event" not in held_by(threads, with_maps=False), "the events close")
    assert len(list(threads.iterdir())) > 1


def test_prof_ends_when_a_probed_file_cannot_be_closed(
        prof, container, workload, tmp_path, cleanup):
    calls = workload("calls", "-static", f"-Wl,--build-id=0x{secrets.token_hex(20)}")
    mount = FuseMount(tmp_path / "fuse", calls)
    cleanup.callback(mount.close)
    box = container({}, mounts=[bind(mount.path, "/mnt")])
    box.gated("/mnt/calls", "main", 1)
    running = prof.start("--target-ns", box.pid(), "-e", "uprobe:/mnt/calls:counted")
    cleanup.callback(mount.close)  # Before the recorder is killed and awaited.
    mount.ignores = lambda opcode, caller: opcode == FLUSH and is_thread_of_prof(prof, caller)

    running.stop()

    assert prof.report().recording["complete"]


@pytest.mark.alone
def test_a_server_below_an_overlay_costs_few_threads(prof, served, container, spin_image):
    mount, box = served(is_under_overlay=True)
    neighbour = container(spin_image)
    box.gated("/mnt/spin", 0)
    running = prof.start("--container", f"{box.name},{neighbour.name}")
    threads = Path(f"/proc/{recorder_of(running.pid)}/task")
    with_replacement = len(os.listdir(threads)) + 1
    mount.ignores = lambda opcode, caller: opcode == OPEN and is_thread_of_prof(prof, caller)
    for _ in range(6):
        box.start_another("/mnt/spin", 0).wait_at_gate()
    running.wait_for(lambda: len(os.listdir(threads)) >= with_replacement, "it has stalled")

    neighbour.held("/spin", 100)
    running.stop()

    # Jobs in two other lanes may have begun before the first stall: one from the scan of the first
    # program, and one for a mapping that was read before its exec.
    assert 1 <= mount.dropped <= 3
    assert prof.report().hottest(comm=neighbour.comm) == "hot"


def test_only_workers_ask_a_server(prof, container, workload, tmp_path, cleanup):
    (tmp_path / "perf-1.map").touch()
    program = FuseMount(tmp_path / "program", workload("poser", "-static"))
    cleanup.callback(program.close)
    names = FuseMount(tmp_path / "names", tmp_path / "perf-1.map")
    cleanup.callback(names.close)
    box = container({"/poser": os.devnull},
                    mounts=[bind(program.path / "poser", "/poser"), bind(names.path, "/tmp")])
    poser = Poser(box)
    names.content = f"{poser.address:x} 10 served\n".encode()
    askers = set()

    def note_asker(opcode, caller):
        if opcode in (OPEN, READ) and is_thread_of_prof(prof, caller):
            askers.add(Path(f"/proc/{caller}/comm").read_text().rstrip("0123456789\n"))
        return False

    program.ignores = names.ignores = note_asker

    assert poser.record(prof).hottest() == "served"
    assert askers == {"prof-work-"}
