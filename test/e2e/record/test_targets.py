"""What is recorded, and for how long."""

import os
import signal
from pathlib import Path

import pytest

from harness.cgroup import perf_hierarchy
from harness.process import open_files
from harness.prof import COUNT_FAULTS, DEFAULT_FILE, recorder_of, wait_for_round
from harness.tracefs import can_use_tracepoints, seeing_tracefs

FOREVER = 60_000


def thread_named(pid, name):
    return next(int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()
                if (task / "comm").read_text() == f"{name}\n")


@pytest.mark.alone
@pytest.mark.root
def test_all_cpus_for_a_time_then_report(prof, workload, processes):
    spin = processes.gated(workload("spin"), FOREVER)
    spin.release()

    prof.run("-a", "-d", 1, "-o", "out")

    assert "[.] hot" in prof.run("report", "out", "--pid", spin.pid).stdout
    assert not any(comm.startswith("swapper") for comm in prof.report("out").counts("comm"))


def test_pid_takes_old_and_new_threads_and_nothing_else(prof, workload, processes):
    processes.start(workload("spin"), FOREVER)
    tasks = processes.gated(workload("tasks"), "threads", 150)

    report = prof.follow(tasks)

    assert set(report.counts("pid")) == {tasks.pid}
    assert {report.hottest(tid=tid) for tid in report.counts("tid")} == {
        "in_main", "in_early_thread", "in_late_thread"}


def test_pid_takes_children_born_later(prof, workload, processes):
    tasks = processes.gated(workload("tasks"), "fork", 150)
    assert prof.follow(tasks).hottest("pid", sym="in_child") != tasks.pid


def test_several_pids(prof, workload, processes):
    first, second = (processes.gated(workload("spin"), 150) for _ in range(2))
    recorder = prof.start("-p", f"{first.pid},{second.pid}")
    first.finish()
    second.finish()
    recorder.finish()

    assert set(prof.report().counts("pid", sym="hot")) == {first.pid, second.pid}


def test_tid_takes_one_thread(prof, workload, processes):
    tasks = processes.gated(workload("tasks"), "threads", 150)
    tid = thread_named(tasks.pid, "early")

    report = prof.follow(tasks, "-t", tid)

    assert set(report.counts("tid")) == {tid}
    assert report.hottest(comm="early") == "in_early_thread"


@pytest.mark.alone
@pytest.mark.root
def test_cpu_list(prof, workload, processes):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    elsewhere = processes.gated("taskset", "-c", cpus[0], workload("spin"), FOREVER)
    elsewhere.release()
    chosen = processes.gated("taskset", "-c", cpus[-1], workload("spin"), 200)

    report = prof.follow(chosen, "-C", cpus[-1])

    assert report.hottest(pid=chosen.pid) == "hot"
    assert report.samples(pid=elsewhere.pid) == 0
    assert set(prof.report(sort="cpu").counts("cpu")) == {cpus[-1]}


def test_cgroup_takes_later_descendants_and_nothing_else(prof, workload, processes, cgroup):
    processes.start(workload("spin"), FOREVER)
    member = processes.gated(*cgroup.command(workload("spin"), 150))
    recorder = prof.start("-G", cgroup.name)

    descendant = processes.start(*cgroup.child("later").command(workload("spin"), 150))
    member.finish()
    descendant.finish()
    recorder.stop()

    assert set(prof.report().counts("pid", sym="hot")) == {member.pid, descendant.pid}


@pytest.mark.parametrize("has_tracefs", [False, True])
def test_a_process_that_changes_outside_the_cgroup_has_its_names_back_inside(
        prof, workload, processes, cgroup, has_tracefs):
    if has_tracefs and not (can_use_tracepoints()
                            and (perf_hierarchy() / "cgroup.controllers").exists()):
        pytest.skip("moves are told only on cgroup v2, and in the host's pid namespace")
    inside, outside = cgroup.child("inside"), cgroup.child("outside")
    spin, output = workload("spin"), processes.directory / DEFAULT_FILE
    target = processes.gated(*inside.command("sh", "-c", 'echo ready; read x; exec "$0" 300', spin))
    recorder = processes.start(*seeing_tracefs(has_tracefs), prof.path, "-G", inside.name)
    recorder.wait_for(output.exists, "prof samples")

    outside.take(target.pid)
    target.work()
    wait_for_round(output)
    held = open_files(recorder_of(recorder.pid))
    inside.take(target.pid)
    target.work()
    recorder.stop()

    report = prof.report()
    assert report.hottest() == "hot" and set(report.counts("comm", sym="hot")) == {"spin"}
    assert not (has_tracefs and str(spin) in held), "it has heard of what happened outside"


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", 143), ("kill -KILL $$", 137)])
def test_status_is_the_commands(prof, script, status):
    prof.run("record", "--", "sh", "-c", script, status=status)
    assert prof.report().recording["complete"]


def test_command_that_is_not_found_gives_127(prof):
    assert "no-such-program" in prof.error("record", "no-such-program", status=127)


def test_command_that_cannot_be_run_gives_126(prof, tmp_path):
    (tmp_path / "notes.txt").write_text("not a program\n")
    assert "notes.txt" in prof.error("record", "./notes.txt", status=126)


def test_command_keeps_its_options_and_its_output(prof):
    assert prof.run("record", "printf", "%s,", "-o", "-a").stdout == "-o,-a,"


@pytest.mark.parametrize("duration", ["0.4", "400ms"])
def test_duration_ends_the_recording_and_not_the_target(prof, workload, processes, duration):
    spin = processes.gated(workload("spin"), FOREVER)
    spin.release()

    report = prof.record("-p", spin.pid, "-d", duration)

    assert spin.is_running()
    assert 0.35 <= report.recording["seconds"] < FOREVER / 1000
    assert report.hottest() == "hot"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_ends_the_recording_in_good_order(prof, workload, processes, number):
    busy, waiting = (processes.gated(workload("shares"), 200, 0, 0) for _ in range(2))
    recorder = prof.start("-p", f"{busy.pid},{waiting.pid}", *COUNT_FAULTS)
    busy.finish()

    recorder.stop(number)

    report = prof.report()
    assert report.recording["complete"]
    assert report.samples(sym="first") == 200
    assert waiting.is_running()
