"""The kernel takes a task's events off it when it runs a privileged or unreadable program."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.prof import COUNT_FAULTS, DEFAULT_FILE, perf_event_paranoid, resume, suspend

pytestmark = pytest.mark.root

NOBODY = 65534
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
NOTE = "stops following a process that runs a setuid"
# Version 2 of security.capability: effective, with CAP_NET_BIND_SERVICE permitted.
CAPABILITY = (0x02000001).to_bytes(4, "little") + (1 << 10).to_bytes(16, "little")


@pytest.fixture
def install(cleanup):
    """Copies a program to where every user can reach it."""
    directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    directory.chmod(0o777)
    if os.statvfs(directory).f_flag & os.ST_NOSUID:
        pytest.skip(f"{directory} is mounted nosuid")

    def copy(program, mode=0o755, owner=0):
        path = shutil.copy(program, directory)
        os.chown(path, owner, owner)
        os.chmod(path, mode)
        return Path(path)

    return copy


def has_note(report):
    return any(NOTE in note for note in report.notes)


def wait_for_note(prof, recorder):
    prof.wait_until_written(recorder, has_note)


@pytest.mark.parametrize("mode", [0o4755, 0o2755], ids=["setuid", "setgid"])
def test_root_goes_on_sampling(prof, processes, workload, install, mode):
    program = install(workload("shares"), mode, NOBODY)
    target = processes.gated("sh", "-c", f"echo ready; read line; exec {program} 300 0 0")
    recorder = prof.start("-p", target.pid, *COUNT_FAULTS)
    target.work()
    wait_for_note(prof, recorder)
    target.work().finish()

    assert "shares was missed for a moment" in recorder.finish().stderr
    assert prof.report().samples(sym="first", comm="shares") == 300


def test_a_child_from_before_the_new_events_is_sampled(prof, processes, workload, install):
    shell = install("/bin/bash", 0o4755, NOBODY)
    script = f"echo ready; read line; exec {shell} -pc '{install(workload('shares'))} 300 0 0; :'"
    target = processes.gated("sh", "-c", script)
    recorder = prof.start("-p", target.pid, *COUNT_FAULTS)
    suspend(recorder)
    target.work()
    wait_for_note(prof, resume(recorder))
    target.work().finish()
    recorder.finish()

    assert prof.report().samples(sym="first") == 300


def test_a_child_that_lost_its_counter_still_has_cores(prof, processes, workload, install):
    program = install(workload("bursts", "-static", "-pthread"), 0o4755, NOBODY)
    target = processes.gated("sh", "-c", f"echo ready; read line; {program} naps 1200; :")
    recorder = prof.start("-p", target.pid, "-e", "cpu-clock", "-F", 997)
    target.work()
    wait_for_note(prof, recorder)
    target.work().finish()
    recorder.finish()

    report = prof.report()
    assert report.recording["cores_estimated"]
    assert report.recording["cores"] * report.recording["seconds"] == pytest.approx(
        report.recording["samples"] / 997, rel=0.2)


def test_the_new_events_samples_are_not_taken_for_doubles(prof, processes, workload, install):
    program = install(workload("shares"), 0o4755, NOBODY)
    cpu = min(os.sched_getaffinity(0))
    # After a fork the shell takes faults, so the old events have samples on that CPU.
    target = processes.gated("taskset", "-c", cpu, "sh", "-c",
                             f"echo ready; read line; (:); exec {program} 300 0 0")
    other = processes.gated(workload("shares"), 0, 0, 0)
    recorder = prof.start("-p", f"{target.pid},{other.pid}", *COUNT_FAULTS)
    target.work()
    wait_for_note(prof, recorder)
    target.work()
    recorder.stop()

    assert prof.report().samples(sym="first") == 300


def start_with_few_descriptors(prof, processes, script):
    """Records a shell that runs `script`, with room for the events of about 8 programs."""
    target = processes.gated("sh", "-c", f"echo ready; read line; {script}")
    recorder = processes.start("prlimit", f"--nofile={128 * os.cpu_count()}", prof.path,
                               *COUNT_FAULTS, "-p", target.pid)
    recorder.wait_for((processes.directory / DEFAULT_FILE).exists, "prof samples")
    return target, recorder


def test_programs_that_have_ended_give_their_descriptors_back(prof, processes, install):
    sleep = install("/bin/sleep", 0o4755, NOBODY)
    target, recorder = start_with_few_descriptors(
        prof, processes, f"for i in $(seq 12); do {sleep} 0.2; done")
    target.finish()

    said = recorder.finish().stderr
    assert "missed for a moment" in said and "ulimit -n" not in said


def test_too_few_descriptors_to_attach_again_are_named(prof, processes, install):
    cat = install("/bin/cat", 0o4755, NOBODY)
    target, recorder = start_with_few_descriptors(
        prof, processes, "echo ready; " + " | ".join([f"{cat}"] * 12))
    target.work()
    prof.wait_until_written(recorder, lambda report: any(
        "not recorded: descriptors are short, so raise ulimit -n" in note for note in report.notes))
    target.finish()
    recorder.finish()


def test_a_cgroup_sees_all_of_it(prof, processes, workload, install, cgroup):
    program = install(workload("shares"), 0o4755, NOBODY)
    target = processes.gated(*cgroup.command(
        "sh", "-c", f"echo ready; read line; exec {program} 300 0 0"))
    recorder = prof.start("-G", cgroup.name, *COUNT_FAULTS)
    target.work().work()

    assert NOTE not in recorder.stop().stderr
    report = prof.report()
    assert report.samples(sym="first", comm="shares") == 300 and not has_note(report)


@pytest.mark.skipif(perf_event_paranoid() > 2, reason="users may not sample here")
@pytest.mark.parametrize("kind", ["setuid", "unreadable", "capability"])
def test_a_user_is_told_and_the_recording_goes_on(prof, processes, workload, install, kind):
    program = install(workload("spin"), {"setuid": 0o4755, "unreadable": 0o711}.get(kind, 0o755))
    if kind == "capability":
        os.setxattr(program, "security.capability", CAPABILITY)
    output = program.with_name(DEFAULT_FILE)
    target = processes.gated(*AS_NOBODY, "sh", "-c", f"echo ready; read line; exec {program} 0")
    recorder = processes.start(*AS_NOBODY, install(prof.path), "-p", target.pid, "-o", output)
    recorder.wait_for(output.exists, "prof samples")
    target.work()
    recorder.wait_for(lambda: has_note(prof.report(output)), "the note is written")

    assert not prof.report(output).recording["complete"], "its target still lives"
    target.finish()
    said = recorder.finish().stderr
    assert "spin and its children were not recorded" in said and "-G and -a can see it" in said


def test_plain_programs_get_no_note(prof):
    said = prof.run("record", "sh", "-c", "for i in $(seq 50); do /bin/true; done").stderr
    assert NOTE not in said
