"""A FUSE server that gets past the scouts holds one of prof's threads for good, but not prof."""

import contextlib
import ctypes
import os
import secrets
import signal
from pathlib import Path

import pytest

from harness.build import make, output_of
from harness.container import bind
from harness.fuse import FLUSH, OPEN, FuseMount
from harness.limits import defined
from harness.poser import Poser
from harness.process import wait_until
from harness.prof import recorder_of

MNT_DETACH = 2


def is_thread_of_prof(prof, caller):
    """Scouts have one thread, and they are answered."""
    try:
        return (Path(f"/proc/{caller}/exe").samefile(prof.path)
                and len(os.listdir(f"/proc/{caller}/task")) > 1)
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


def held_by(threads):
    """The descriptors and mappings of the threads that are left."""
    held = []
    for thread in threads.iterdir():
        with contextlib.suppress(OSError):
            held += [(thread / "maps").read_text(), *map(os.readlink, thread.glob("fd/*"))]
    return str(held)


def test_prof_ends_and_leaves_no_pipe_or_event_with_a_stuck_thread(prof, served):
    mount, box = served()
    box.gated("/mnt/spin", 0)
    mount.ignores = lambda opcode, caller: opcode == FLUSH and is_thread_of_prof(prof, caller)
    running = prof.start("-p", box.pid())
    threads = Path(f"/proc/{recorder_of(running.pid)}/task")
    running.wait_for(lambda: mount.dropped, "prof closes the program")

    said = running.stop().stderr  # It reads both pipes to their end.

    assert "prof.data" in said and prof.report().recording["complete"]
    assert len(list(threads.iterdir())) > 1
    assert "perf_event" not in held_by(threads)


def test_kill_9_ends_prof_with_a_stuck_thread(prof, served):
    mount, box = served()
    box.gated("/mnt/spin", 0)
    mount.ignores = lambda opcode, caller: opcode == FLUSH and is_thread_of_prof(prof, caller)
    running = prof.start("-p", box.pid())
    running.wait_for(lambda: mount.dropped, "prof closes the program")

    running.send(signal.SIGKILL)

    wait_until(lambda: not running.is_running(), "prof can be reaped")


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


def test_a_server_below_an_overlay_stalls_prof_only_twice(prof, served, container, spin_image):
    mount, box = served(is_under_overlay=True)
    neighbour = container(spin_image)
    box.gated("/mnt/spin", 0)
    running = prof.start("--container", f"{box.name},{neighbour.name}")
    threads = Path(f"/proc/{recorder_of(running.pid)}/task")
    stalls = defined("lib/base/worker.c", "MAX_STALLS_OF_A_TENANT")
    with_replacements = len(os.listdir(threads)) + stalls
    mount.ignores = lambda opcode, caller: opcode == OPEN and is_thread_of_prof(prof, caller)
    for _ in range(stalls + 2):
        box.start_another("/mnt/spin", 0).wait_at_gate()
    running.wait_for(lambda: len(os.listdir(threads)) >= with_replacements, "it has stalled")

    neighbour.lingering().run("/spin", 100)
    running.stop()

    assert mount.dropped == stalls
    assert prof.report().hottest(comm=neighbour.comm) == "hot"


def test_the_thread_that_loads_tables_is_the_one_that_waits_for_a_jit_map(
        prof, container, workload, tmp_path, cleanup):
    (tmp_path / "perf-1.map").touch()
    program = FuseMount(tmp_path / "program", workload("poser", "-static"))
    cleanup.callback(program.close)
    names = FuseMount(tmp_path / "names", tmp_path / "perf-1.map")
    cleanup.callback(names.close)
    box = container({"/poser": os.devnull},
                    mounts=[bind(program.path / "poser", "/poser"), bind(names.path, "/tmp")])
    poser = Poser(box)
    names.content = f"{poser.address:x} 10 served\n".encode()
    openers = set()

    def note_opener(opcode, caller):
        if opcode == OPEN and is_thread_of_prof(prof, caller):
            openers.add(caller)
        return False

    program.ignores = names.ignores = note_opener

    assert poser.record(prof).hottest() == "served"
    assert len(openers) == 1


@pytest.mark.parametrize("spare, outcome", [(1, "entered"), (0, "refused")])
def test_no_mount_is_entered_while_too_many_are_silent(
        processes, tmp_path, cleanup, spare, outcome):
    sound = FuseMount(tmp_path / "sound", Path(os.devnull))
    cleanup.callback(sound.close)
    libc = ctypes.CDLL(None)
    limit = defined("lib/base/remote.c", "MAX_SLOW_MOUNTS")
    silent = [tmp_path / str(number) for number in range(limit - spare)]
    for path in silent:
        path.mkdir()
        cleanup.callback(libc.umount2, bytes(path), MNT_DETACH)
        device = cleanup.enter_context(open("/dev/fuse", "r+b", buffering=0))
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0".encode()
        assert libc.mount(b"test", bytes(path), b"fuse", ctypes.c_ulong(0), options) == 0

    said = processes.run(make("build/tools/try_mounts"), sound.path, *silent).stdout

    assert said.strip() == outcome
