"""Why threads wait: for a CPU, a quota, a lock or a disk, in C, Python, Java and PostgreSQL."""

import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness.build import output_of
from harness.cgroup import directories_of
from harness.interpreters import SOURCES
from harness.process import wait_until
from harness.prof import DEFAULT_FILE
from harness.tracefs import can_use_tracepoints, seeing_tracefs

pytestmark = pytest.mark.root

AS_NOBODY = ("setpriv", "--reuid", 65534, "--regid", 65534, "--clear-groups")


def seconds_by(prof, key, *args, **wanted):
    seconds: Counter[str] = Counter()
    for row in prof.report("--off-cpu", *args, sort="comm,pid,state,reason").rows:
        if all(row[field] == value for field, value in wanted.items()):
            seconds[row[key]] += row["seconds"]
    return seconds


def main_reasons(prof, comms):
    """For each thread's name, the reason that it slept for the longest."""
    return {comm: max(found := seconds_by(prof, "reason", comm=comm, state="blocked"),
                      key=lambda reason: found[reason], default=None) for comm in comms}


def queued_seconds(pid):
    wait_until(lambda: "State:\tS" in Path(f"/proc/{pid}/status").read_text(), "it sleeps")
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9


@pytest.mark.parametrize("has_tracefs", [True, False])
def test_a_starved_thread_is_runnable_for_as_long_as_schedstat_says(
        prof, processes, workload, has_tracefs):
    if has_tracefs and not can_use_tracepoints():
        pytest.skip("the tracepoint serves only the host's pid namespace")
    on_one_cpu = ("taskset", "-c", max(os.sched_getaffinity(0)))
    # A batch thread preempts no one when it wakes, so nearly all its queueing follows a sleep.
    target = processes.gated(*on_one_cpu, "chrt", "--batch", 0, "nice", "-n", 19,
                             workload("ticker"), 3000, 1000, 0)
    recorder = processes.start(*seeing_tracefs(has_tracefs), prof.path, "record", "--off-cpu",
                               "-p", target.pid)
    recorder.wait_for((processes.directory / DEFAULT_FILE).exists, "prof samples")
    neighbour = processes.start(*on_one_cpu, "sh", "-c", "while :; do :; done")
    before = queued_seconds(target.pid)
    target.work()
    queued = queued_seconds(target.pid) - before
    neighbour.kill()
    recorder.stop()

    assert queued > 0.5, "the neighbour did not starve it"
    assert seconds_by(prof, "reason", state="runnable") == {"cpu": pytest.approx(queued, rel=0.1)}
    notes = prof.report("--off-cpu").notes
    assert any("estimate from each thread's schedstat" in note for note in notes) != has_tracefs


def throttled_seconds(cgroup):
    words = " ".join(stat.read_text() for directory in directories_of(cgroup)
                     for stat in directory.glob("cpu.stat")).split()
    figures = dict(zip(words[::2], map(int, words[1::2])))
    return figures.get("throttled_time", 0) / 1e9 or figures.get("throttled_usec", 0) / 1e6


def test_a_quota_is_throttled_for_as_long_as_its_cgroup_says(prof, container, workload):
    # The kernel counts for each CPU, so a thread that moves could be counted twice.
    limits = {"quota": 10000, "period": 100000, "cpus": str(max(os.sched_getaffinity(0)))}
    box = container({"/waits": workload("waits", "-static")}, linux={"resources": {"cpu": limits}})
    running = box.gated("/waits", 0, 300)
    recorder = prof.start("--off-cpu", "-G", box.cgroup)
    before = throttled_seconds(box.cgroup)
    running.work()
    throttled = throttled_seconds(box.cgroup) - before
    recorder.stop()
    running.finish()

    reasons = seconds_by(prof, "reason", comm=box.comm, state="runnable")
    assert throttled > 0.5, "the limit did not bite"
    assert reasons["throttled"] == pytest.approx(throttled, rel=0.2)


def follow(prof, target):
    prof.follow(target, "--off-cpu", "-p", target.pid)


def test_native_threads_have_the_reasons_of_their_names(prof, processes, workload):
    follow(prof, processes.gated(workload("causes", "-pthread"), 2200))

    expected = {"lock": "lock", "condition": "other", "network": "network", "poll": "poll",
                "causes": "timer"}
    if output_of("stat", "-f", "-c", "%T", processes.directory).strip() != "tmpfs":
        expected["disk"] = "disk"
        del expected["causes"]  # A slow disk makes it wait longer for that thread.
    assert main_reasons(prof, expected) == expected
    # No part is longer than the time between two flushes.
    assert seconds_by(prof, "reason", "--min-wait", "2s", state="blocked")["timer"] >= 2.1
    assert "timer" not in seconds_by(prof, "reason", "--min-wait", "1h")
    assert "add --off-cpu" in prof.error("report", "--min-wait", "1s", status=2)


def test_a_python_lock_is_a_lock_and_its_conditions_are_not(prof, processes):
    follow(prof, processes.gated("/usr/bin/python3", "-c", """
import queue, sys, threading, time
def wait(name, function):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)
    function()
lock = threading.Lock()
lock.acquire()
print("ready", flush=True)
sys.stdin.readline()
for args in (("lock", lock.acquire), ("event", threading.Event().wait),
             ("queue", queue.SimpleQueue().get)):
    threading.Thread(target=wait, args=args, daemon=True).start()
time.sleep(3)
print("ready", flush=True)
sys.stdin.readline()"""))

    expected = {"lock": "lock", "event": "other", "queue": "other"}
    assert main_reasons(prof, expected) == expected


def test_a_java_monitor_is_a_lock_and_its_conditions_are_not(prof, processes):
    processes.run("javac", "-d", ".", SOURCES.parent / "Contended.java")
    target = processes.gated("java", "Contended")
    recorder = prof.start("--off-cpu", "-p", target.pid)
    target.work()
    prof.wait_until_written(recorder, lambda _: "Contended.pay" in prof.run(
        "export", "--format", "folded", "--off-cpu", status=None).stdout)
    recorder.stop()

    expected = {"monitor": "lock", "lock": "lock", "queue": "other", "condition": "other",
                "sleep": "timer"}
    assert main_reasons(prof, expected) == expected


def test_a_row_lock_of_postgresql_is_a_lock_and_an_idle_session_is_not(prof, processes, cleanup):
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not tools:
        pytest.skip("PostgreSQL is not installed")
    home = cleanup.enter_context(tempfile.TemporaryDirectory())
    shutil.chown(home, 65534)
    processes.run(*AS_NOBODY, tools / "initdb", "--no-sync", "-A", "trust", "-U", "shop", home)
    server = processes.start(*AS_NOBODY, tools / "postgres", "-D", home, "-k", home, "-h", "")
    cleanup.callback(server.stop)
    psql = (tools / "psql", "-h", home, "-U", "shop", "-d", "postgres", "-qAt")
    server.wait_for(lambda: processes.run(*psql, "-c", "create table stock as select 1 as count",
                                          status=None).returncode == 0, "it serves")
    recorder = prof.start("--off-cpu", "-p", server.pid)
    update = "update stock set count = 0;"
    holder = processes.start(*psql).work(f"begin; {update} select 'ready';")
    waiter = processes.start(*psql, "-c", update)
    sessions = "select pid from pg_stat_activity where wait_event_type = '{}'"
    server.wait_for(lambda: processes.run(*psql, "-c", sessions.format("Lock")).stdout, "it waits")
    waiting, idle = (int(processes.run(*psql, "-c", sessions.format(kind)).stdout.split()[0])
                     for kind in ("Lock", "Client"))
    processes.run("sleep", 2)
    holder.finish()
    waiter.finish()
    recorder.stop()

    assert seconds_by(prof, "reason", pid=waiting)["lock"] > 0.5
    assert seconds_by(prof, "reason", pid=idle)["poll"] > 0.5
