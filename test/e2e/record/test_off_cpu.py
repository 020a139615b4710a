"""Where threads wait. The truth is what the workload measured, so load changes both sides alike."""

import json
import time

import pytest

from harness.prof import DEFAULT_FILE, resume, suspend, wait_for_flush, wait_for_round
from harness.stacks import ANY, assert_share, matching, stacks_of

pytestmark = pytest.mark.root

WAITS = ("long_wait", "short_wait")


@pytest.fixture
def waits(workload):
    return workload("waits", "-static", "-fomit-frame-pointer")


def seconds_under(stacks, function):
    return matching(stacks, f"{ANY}main;{function};{ANY}").total() / 1e6


def seconds_by_state(prof, comm):
    rows = prof.report("--off-cpu", "--comms", comm, sort="state").rows
    return {row["state"]: row["seconds"] for row in rows}


def test_waits_of_30_and_10_ms_are_3_to_1_under_their_callers(prof, waits):
    measured = json.loads(prof.run("record", "--off-cpu", waits, 25, 0).stdout)

    stacks = stacks_of(prof.folded("--off-cpu"), "waits")

    long, short = (seconds_under(stacks, f"{name};doze") for name in WAITS)
    assert long == pytest.approx(measured["long_wait"], rel=0.1)
    assert short == pytest.approx(measured["short_wait"], rel=0.1)
    assert long / short == pytest.approx(measured["long_wait"] / measured["short_wait"], rel=0.1)
    assert_share(matching(stacks, f"{ANY}doze;{ANY}"), f"_start;{ANY}")
    assert sum(seconds_by_state(prof, "waits").values()) == pytest.approx(
        stacks.total() / 1e6, rel=0.01)


def test_a_wait_counts_for_its_innermost_user_frame(prof, waits):
    prof.run("record", "--off-cpu", waits, 5, 0)

    report = prof.report("--off-cpu")
    stack = matching(stacks_of(prof.folded("--off-cpu"), "waits"), f"{ANY}doze;{ANY}")
    text = prof.run("report", "--off-cpu").stdout

    sleeper = report.containers[0]["hottest"]
    assert "nanosleep" in sleeper and report.samples(dso="waits", sym=sleeper) >= 10
    chosen = prof.folded("--off-cpu", "--dsos", "waits", "--symbols", sleeper)
    assert chosen.total() >= 0.9 * stack.total()
    assert all(frames[-1].endswith("_[k]") for frames in chosen)
    assert "  off-cpu  " in text and "Throttled  Hottest" in text
    assert report.containers[0]["kernel"] is None


def test_waiting_stays_out_of_the_cpu_profile(prof, waits):
    prof.run("record", "--off-cpu", waits, 10, 200)

    assert_share(stacks_of(prof.folded(), "waits"), f"{ANY}main;compute;{ANY}", 0.8)


def test_a_cpu_limit_shows_as_runnable_and_sleep_as_blocked(prof, container, waits):
    quarter_core = {"resources": {"cpu": {"quota": 5000, "period": 20000}}}
    box = container({"/waits": waits}, linux=quarter_core)
    running = box.gated("/waits", 10, 300)
    recorder = prof.start("--off-cpu", "-G", box.cgroup)

    measured = json.loads(running.finish().stdout)
    recorder.stop()

    states = seconds_by_state(prof, box.comm)
    stacks = stacks_of(prof.folded("--off-cpu"), box.comm)
    assert measured["compute"] > 0.5, "the limit did not bite"
    assert set(states) == {"runnable", "blocked"}
    assert seconds_under(stacks, "compute") == pytest.approx(measured["compute"], rel=0.2)
    assert states["runnable"] >= 0.8 * measured["compute"]
    # Ten rounds sleep for 0.4 s. Load stretches them, and the rest may count as either state.
    slept = sum(measured[name] for name in WAITS)
    at_gate = stacks.total() / 1e6 - sum(seconds_under(stacks, name) for name in measured)
    assert 0.9 * 0.4 <= states["blocked"] <= 1.1 * slept + at_gate


@pytest.mark.parametrize("call_graph", ["auto", "fp", "none"])
@pytest.mark.slow_unless("auto")
def test_a_sleeper_outlasts_a_loss_of_samples(prof, processes, tmp_path, call_graph):
    target = processes.gated("/usr/bin/python3", "-c", """
import os, sys, threading, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print("ready", flush=True)
sys.stdin.readline()
sleeper = threading.Thread(target=time.sleep, args=[600], daemon=True)
sleeper.start()
while not open(f"/proc/self/task/{sleeper.native_id}/wchan").read().count("nanosleep"):
    time.sleep(0.01)
print("ready", flush=True)
sys.stdin.readline()
there, back = os.pipe(), os.pipe()
def echo():
    while True:
        os.write(back[1], os.read(there[0], 1))
threading.Thread(target=echo, daemon=True).start()
for _ in range(30000):
    os.write(there[1], b"x")
    os.read(back[0], 1)
print("ready", flush=True)
sys.stdin.readline()
print("ready", flush=True)
sys.stdin.readline()
print(sleeper.native_id)""")
    recorder = prof.start("--off-cpu", "--call-graph", call_graph, "-p", target.pid)
    target.work()
    asleep_at = time.monotonic()
    suspend(recorder)
    target.work()
    resume(recorder)
    # The kernel tells of a loss with the next record that finds room in that CPU's ring.
    wait_for_round(tmp_path / DEFAULT_FILE)
    target.work()
    wait_for_flush(tmp_path / DEFAULT_FILE)
    slept = time.monotonic() - asleep_at
    recorder.stop()
    sleeper = int(target.finish().stdout)

    report = prof.report("--off-cpu", sort="tid")
    assert report.recording["lost"]
    assert sum(row["seconds"] for row in report.rows if row["tid"] == sleeper) >= slept
