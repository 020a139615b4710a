"""Cores of two types, through test/seams/hybrid.c."""

import os

import pytest

from harness.build import make
from harness.prof import Prof

PMUS = "bus/event_source/devices"
SYSFS = {"devices/system/cpu/online": "0-1",
         f"{PMUS}/cpu_core/type": "4", f"{PMUS}/cpu_core/cpus": "0",
         f"{PMUS}/cpu_atom/type": "1000", f"{PMUS}/cpu_atom/cpus": "1"}


@pytest.fixture
def hybrid(processes, tmp_path, monkeypatch):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    for name, text in SYSFS.items():
        path = tmp_path / "sys" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    monkeypatch.setenv("HYBRID_ROOT", str(tmp_path))
    return Prof(make("build/seams/hybrid"), processes)


@pytest.mark.parametrize("event, sampled, missed", [
    ("cpu_core/config=0x3c/", {0}, 1),
    ("cpu_atom/config=0x3c/", {1}, 0),
    ("r3c", {0}, 1),
    ("stalled-cycles-backend", {0}, 1),
    ("cycles", {0, 1}, None)])
def test_an_event_runs_on_the_cores_that_have_it(hybrid, workload, event, sampled, missed):
    script = f"for cpu in 0 1; do taskset -c $cpu {workload('spin')} 50; done"

    report = hybrid.record("-e", event, "sh", "-c", script)

    assert report.recording["event"].startswith(event)
    assert {int(cpu.strip("[]")) for cpu in hybrid.run("script", "-F", "cpu").stdout.split()
            } == sampled
    notes = [note for note in report.notes if "cores of another type" in note]
    assert len(notes) == (missed is not None)
    assert all(f"only on CPUs {min(sampled)}, since CPUs {missed} are" in note for note in notes)


@pytest.mark.parametrize("event, chosen, able", [
    ("cpu_atom/config=0x3c/", 0, 1), ("r3c", 1, 0), ("stalled-cycles-backend", 1, 0)])
def test_cpus_that_all_lack_the_event_are_refused(hybrid, processes, workload, event, chosen,
                                                  able):
    target = processes.gated(workload("spin"), 0)

    line = hybrid.error("record", "-e", event, "-C", chosen, "-p", target.pid, status=None)

    assert f"only CPUs {able} have the event {event}, and -C" in line


def test_the_second_type_of_core_can_be_chosen_alone(hybrid, processes, workload):
    target = processes.gated("taskset", "-c", 1, workload("spin"), 50)

    report = hybrid.follow(target, "-e", "cpu_atom/config=0x3c/", "-C", 1, "-p", target.pid)

    assert report.hottest() == "hot"
    assert not any("cores of another type" in note for note in report.notes)
