"""prof says what it ran short of, and its status tells whether that cut the recording short."""

import os
import re
import sys
from pathlib import Path

import pytest

from harness.build import output_of
from harness.cgroup import Cgroup
from harness.process import unique_name
from harness.prof import COUNT_FAULTS, DEFAULT_FILE, perf_event_paranoid, resume, suspend

CGROUPS = Path("/sys/fs/cgroup")
MEMORY_NOTE = "memory was short"
# It takes memory until the kernel has killed someone for it, and then ends in peace.
HOG = """import sys
held = []
while "oom_kill 0" in open(sys.argv[1]).read():
    held.append(b"x" * 65536)
open("finished", "w")"""


class Limited:
    """A cgroup with one controller, on v1 or v2. Commands run in a child of it."""

    def __init__(self, controller, cleanup):
        self.is_v1 = (CGROUPS / controller / "tasks").exists()
        enabled = CGROUPS / "cgroup.subtree_control"
        if not self.is_v1 and not (enabled.exists() and controller in enabled.read_text()):
            pytest.skip(f"there is no {controller} controller")
        root = CGROUPS / controller if self.is_v1 else CGROUPS
        outer = Cgroup(root, unique_name(), cleanup)
        self.path = root / outer.name
        self.command = outer.child("inner").command

    def limit_memory(self, size):
        """Returns the file that has the limit."""
        no_swap = self.path / ("memory.swappiness" if self.is_v1 else "memory.swap.max")
        if no_swap.exists():
            no_swap.write_text("0")
        path = self.path / ("memory.limit_in_bytes" if self.is_v1 else "memory.max")
        path.write_text(size)
        return path

    def kill_counter(self):
        return self.path / ("inner/memory.oom_control" if self.is_v1 else "memory.events")


@pytest.fixture(scope="module")
def bulky(workload, tmp_path_factory):
    """The workload `shares` with 50 MB of names."""
    source = tmp_path_factory.mktemp("bulky") / "names.s"
    source.write_text('.section .note.GNU-stack,""\n.text\n'
                      + "".join(f"{'f' * 100_000}{number}: nop\n" for number in range(500)))
    output_of("as", "-o", source.with_suffix(".o"), source)
    return workload("shares", str(source.with_suffix(".o")))


def record_work(prof, processes, program, *wrapper):
    """Returns what prof said, and the report."""
    (processes.directory / DEFAULT_FILE).unlink(missing_ok=True)
    target = processes.gated(program, 300, 0, 0)
    recorder = processes.start(*wrapper, prof.path, "-p", target.pid, *COUNT_FAULTS)
    recorder.wait_for((processes.directory / DEFAULT_FILE).exists, "prof samples")
    target.work()
    said = recorder.stop().stderr
    report = prof.report()
    assert report.recording["complete"] and report.samples(dso=program.name) >= 300
    return said, report


@pytest.mark.root
def test_a_memory_cgroup_makes_the_recording_poorer(prof, processes, cleanup, bulky):
    memory = Limited("memory", cleanup)
    limit = memory.limit_memory("40M")
    said, report = record_work(prof, processes, bulky, *memory.command())

    [note] = [note for note in report.notes if MEMORY_NOTE in note]
    assert f"40 MiB in {limit}" in note and note in said
    assert report.samples(sym="first") == 0

    memory.limit_memory("200M")
    said, report = record_work(prof, processes, bulky, *memory.command())
    assert MEMORY_NOTE not in said and report.samples(sym="first") == 300


def test_so_does_a_small_address_space(prof, processes, bulky):
    said, _ = record_work(prof, processes, bulky, "prlimit", f"--as={60 << 20}")
    assert MEMORY_NOTE in said and "ulimit -v, which allows 60 MiB" in said


@pytest.mark.root
def test_the_recorder_is_killed_before_the_command(prof, processes, cleanup, tmp_path):
    memory = Limited("memory", cleanup)
    memory.limit_memory("64M")
    result = processes.run(*memory.command(prof.path, sys.executable, "-c", HOG,
                                           memory.kill_counter()), status=1)

    last = result.stderr.splitlines()[-1]
    assert "killed the recorder for lack of memory" in last and "64 MiB" in last
    assert (tmp_path / "finished").exists()


@pytest.mark.root
def test_and_before_a_target_in_its_container(prof, processes, cleanup, tmp_path):
    memory = Limited("memory", cleanup)
    memory.limit_memory("64M")
    script = f"print('ready', flush=True); open(0).read()\n{HOG}"
    target = processes.gated(*memory.command(sys.executable, "-c", script, memory.kill_counter()))
    recorder = processes.start(*memory.command(prof.path, "-p", target.pid))
    recorder.wait_for((tmp_path / DEFAULT_FILE).exists, "prof samples")
    target.release()

    assert "killed the recorder for lack of memory" in recorder.finish(status=1).stderr
    target.finish()


@pytest.mark.parametrize("limit, fix", [
    ("--nofile=10", "ulimit -n"), (f"--as={4 << 20}", "ulimit -v"), ("--fsize=0", "ulimit -f")])
def test_a_limit_that_forbids_the_start(prof, processes, tmp_path, limit, fix):
    said = processes.run("prlimit", limit, prof.path, "touch", "ran", status=1).stderr
    assert fix in said.splitlines()[-1] and not (tmp_path / "ran").exists()


@pytest.mark.root
@pytest.mark.parametrize("tasks", [1, 2, 3], ids=["recorder", "command", "thread"])
def test_too_few_processes(prof, processes, cleanup, tasks):
    pids = Limited("pids", cleanup)
    (pids.path / "pids.max").write_text(str(tasks))
    assert "pids.max" in processes.run(*pids.command(prof.path, "true"), status=1).stderr


@pytest.mark.root
def test_too_few_processes_for_a_holder(prof, processes, workload, cleanup):
    pids = Limited("pids", cleanup)
    (pids.path / "pids.max").write_text("2")
    target = processes.gated(workload("crowd"), 40, 0)
    command = pids.command("prlimit", f"--nofile={64 + 32 * os.cpu_count()}", prof.path,
                           "-p", target.pid)
    assert "pids.max" in processes.run(*command, status=1).stderr


def test_few_descriptors_get_a_note(prof, processes):
    few = 48 + 4 * os.cpu_count()
    for descriptors in (few, 4 * few):
        said = processes.run("prlimit", f"--nofile={descriptors}", prof.path, "true").stderr
        noted = any("ulimit -n" in note for note in prof.report().notes)
        assert noted == ("descriptors are short" in said) == (descriptors == few)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the workload is x86-64 assembly")
def test_the_cpu_time_limit_leaves_a_whole_file(prof, processes, workload):
    target = processes.start(workload("slow_rules", "-static"), 600_000)
    result = processes.run("prlimit", "--cpu=1", prof.path, "-e", "cpu-clock", "-F", 10_000,
                           "-p", target.pid, "-d", 600, status=1)

    assert "ulimit -t, which allows 1 s" in result.stderr.splitlines()[-1] and target.is_running()
    report = prof.report()
    assert report.recording["complete"] and any("CPU time" in note for note in report.notes)


@pytest.mark.root
@pytest.mark.skipif(perf_event_paranoid() < 0, reason="locked memory is not limited here")
def test_the_locked_memory_that_check_asks_for_is_enough(prof, processes):
    def run_with(kib, *args):
        return processes.run("prlimit", f"--memlock={kib * 1024}", "setpriv",
                             "--bounding-set=-ipc_lock", prof.path, *args)

    advised = int(re.search(r"ulimit -l (\d+)", run_with(0, "check").stdout)[1])

    assert "ok  locked memory" in run_with(advised, "check").stdout
    assert "locked memory" not in run_with(advised, "record", "true").stderr


@pytest.mark.root
@pytest.mark.skipif(perf_event_paranoid() < 0, reason="locked memory is not limited here")
def test_a_loss_in_small_rings_names_locked_memory(prof, processes, workload, tmp_path):
    # Each sample has a copy of the stack, so even rings of full size overflow.
    little = f"--memlock={os.cpu_count() << 18}"
    for wrapper in (["prlimit", little, "setpriv", "--bounding-set=-ipc_lock"], []):
        (tmp_path / DEFAULT_FILE).unlink(missing_ok=True)
        target = processes.gated(workload("touch"), 2000, 0)
        recorder = processes.start(*wrapper, prof.path, "-e", "page-faults", "-c", 1,
                                   "-p", target.pid)
        recorder.wait_for((tmp_path / DEFAULT_FILE).exists, "prof samples")
        suspend(recorder)
        target.finish()
        said = resume(recorder).finish().stderr

        assert ("lost, and the rings were small: allow more locked memory" in said) == bool(wrapper)


def test_a_reader_names_the_limit_on_file_size(prof, processes):
    prof.run("record", "true")
    result = processes.run("prlimit", "--fsize=100", prof.path, "flame", "-o", "out.html", status=1)
    assert "ulimit -f" in result.stderr.splitlines()[-1]
