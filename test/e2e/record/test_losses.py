"""A recorder that falls behind counts what it lost, and names nothing wrongly."""

import os
import secrets
import shutil
import signal
from pathlib import Path

import pytest

from harness.prof import DEFAULT_FILE, recorder_of, resume, suspend, wait_for_round


def test_lost_samples_are_counted(prof, processes):
    faults = 100_000
    toucher = processes.gated("/usr/bin/python3", "-c", f"""
import mmap, os, sys
page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
print("ready", flush=True)
sys.stdin.read()
for _ in range({faults}):
    page[0] = 1
    page.madvise(mmap.MADV_DONTNEED)
os._exit(0)""")
    recorder = prof.start("-p", toucher.pid, "-e", "page-faults", "-c", 1)

    suspend(recorder)
    toucher.finish()
    resume(recorder).finish()

    recording = prof.report().recording
    assert recording["samples"] > 0
    if not recording["lost"] and int(os.uname().release.split(".")[0]) < 6:
        pytest.skip("before Linux 6.0, a loss that no record follows is not reported")
    assert recording["lost"] > 0
    assert recording["samples"] + recording["lost"] == pytest.approx(faults, rel=0.01)


@pytest.mark.root
@pytest.mark.skipif(int(os.uname().release.split(".")[0]) < 6, reason="a last loss is not reported")
@pytest.mark.parametrize("event, advice, followed", [
    (["-e", "page-faults", "-c", 1], "a larger -c", ["-c", 100]),
    (["-e", "page-faults", "-c", 1], "--call-graph fp", ["--call-graph", "fp"]),
    (["-e", "uprobe:{}:counted"], "--call-graph none", ["--call-graph", "none"])])
def test_the_advice_on_a_loss_ends_it(prof, processes, workload, event, advice, followed):
    is_probe = "-c" not in event
    own_id = f"-Wl,--build-id=0x{secrets.token_hex(20)}"
    program = workload("calls" if is_probe else "touch", own_id)

    def notes(*options):
        target = processes.gated(program, *(["main", 5000] if is_probe else [5000, 0]))
        recorder = prof.start("-p", target.pid, *(str(word).format(program) for word in event),
                              *options)
        suspend(recorder)
        target.finish()
        resume(recorder).finish()
        return [note for note in prof.report().notes if note.startswith("Lost samples")]

    [note] = notes()
    assert advice in note and "-F" not in note
    assert notes(*followed) == []


@pytest.mark.root
def test_the_advice_on_small_copies_ends_them(prof):
    def said(*options):
        return prof.run("-e", "page-faults", "-c", 1, *options, "true").stderr

    assert "for deeper stacks ask for a size, as in --call-graph dwarf,32768" in said()
    assert "deeper stacks" not in said("--call-graph", "dwarf,32768")


def flood_while_suspended(recorder, flood, tmp_path):
    """Runs the flood to its end. The recorder goes on once the second plugin is in place."""
    flood.release()
    flood.wait_until_stopped()
    resume(recorder)
    wait_for_round(tmp_path / DEFAULT_FILE)
    first_address, second_address = flood.stop(signal.SIGCONT).stdout.split()
    assert first_address == second_address


@pytest.mark.parametrize("cpu_count", [1, 2])
@pytest.mark.slow_unless("1")
def test_no_wrong_name_after_lost_mappings(prof, processes, workload, tmp_path, cpu_count):
    cpus = sorted(os.sched_getaffinity(0))[:cpu_count]
    if len(cpus) < cpu_count:
        pytest.skip(f"needs {cpu_count} CPUs")
    plugins = [workload("plugin", "-shared", "-fPIC", f"-DHOT={name}")
               for name in ("in_first", "in_other")]
    flood = processes.gated(workload("flood"), *plugins, cpus[0], cpus[-1])
    recorder = prof.start("-p", flood.pid)

    suspend(recorder)
    flood_while_suspended(recorder, flood, tmp_path)
    recorder.finish()

    report = prof.report()
    assert report.samples(sym="in_first") == 0
    assert report.samples(sym="in_other") > 0


def test_a_library_that_is_replaced_while_mappings_are_lost_gets_its_new_names(
        prof, processes, workload, cgroup, tmp_path):
    old, new = (Path(shutil.copy(workload("plugin", "-shared", "-fPIC", f"-DHOT={name}"),
                                 tmp_path / name)) for name in ("in_first", "in_other"))
    cpu = min(os.sched_getaffinity(0))
    recorder = prof.start("-G", cgroup.name)
    flood = processes.gated(*cgroup.command(workload("flood"), old, old, cpu, cpu))
    wait_for_round(tmp_path / DEFAULT_FILE)

    suspend(recorder)
    new.rename(old)
    flood_while_suspended(recorder, flood, tmp_path)
    recorder.stop()

    report = prof.report()
    assert report.samples(sym="in_first") == 0 and report.samples(sym="in_other") > 0


def test_recorder_that_waits_for_a_reader_can_be_ended(prof, processes, workload, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    target = processes.gated(workload("spin"), 0)
    recorder = processes.start(prof.path, "-p", target.pid, "-o", "fifo")
    maps = Path(f"/proc/{recorder_of(recorder.pid)}/maps")
    recorder.wait_for(lambda: "[perf_event]" in maps.read_text(), "it has its rings")

    recorder.stop(signal.SIGTERM, status=-signal.SIGTERM)
