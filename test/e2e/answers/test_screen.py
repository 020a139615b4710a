"""Which output a report gives where, and the counters of processes outside containers."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness.build import ROOT, output_of
from harness.container import kubernetes
from harness.terminal import on_terminal

UNTIL_ENDED_MS = 600_000
ON_ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)))
HEADING = "Where the time goes"


def test_a_terminal_gets_the_screen_and_a_pipe_only_if_it_asks(prof, workload, tmp_path):
    prof.run("--", workload("spin"), 100)
    piped = prof.run("report").stdout
    screen = on_terminal([prof.path, "report"], cwd=tmp_path)

    assert HEADING in screen and HEADING not in piped
    assert prof.run("report", "--screen").stdout == screen
    assert on_terminal([prof.path, "report", "--stdio"], cwd=tmp_path) == piped
    assert "only one" in prof.error("report", "--screen", "--json", status=2)
    hint = re.search(r"^# Next: prof (.*)", screen, re.M)[1]
    assert re.search(r"hot\n.*middle\n", prof.run(*hint.split()).stdout)


def test_make_run_shows_the_screen():
    recipe = output_of("make", "-n", "-C", ROOT, "run", "MAKE=true")
    assert "./prof report out --screen\n" in recipe


def queued_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9


def test_queue_of_a_process_agrees_with_schedstat(prof, processes, workload):
    """It runs only between the two readings, and is stopped at both."""
    *others, ours = (processes.start(*ON_ONE_CPU, workload("spin"), UNTIL_ENDED_MS)
                     for _ in range(4))
    ours.wait_for(lambda: queued_seconds(ours.pid) > 0.1, "it has waited before the recording")
    ours.send(signal.SIGSTOP)
    ours.wait_until_stopped()
    recorder = prof.start("-p", ours.pid)
    prof.wait_until_written(recorder, lambda report: report.recording["seconds"] >= 1)
    before = queued_seconds(ours.pid)
    ours.send(signal.SIGCONT)
    time.sleep(1.5)
    ours.send(signal.SIGSTOP)
    ours.wait_until_stopped()
    waited = queued_seconds(ours.pid) - before
    recorder.stop()

    report = prof.report()
    [summary] = report.containers
    assert summary["queue"] / 100 * report.recording["seconds"] == pytest.approx(waited, rel=0.1)


def test_a_throttled_service(prof, cgroup, throttled_service):
    prof.run("-G", cgroup.name, "-d", 2, "--off-cpu")

    screen = prof.run("report", "--screen").stdout
    assert re.search(r"^# ! billing\.service +throttled .* by its limit of 0\.05 cores$", screen,
                     re.M)
    assert re.search(r"^# billing\.service +native +\S+ +0\.05 .* hot \d+%$", screen, re.M)
    assert re.search(r"^# +\d\.\d+ s +throttled .* hot ← middle", screen, re.M)
    report = prof.report(sort="container,service")
    assert {(row["container"], row["service"]) for row in report.rows} == {
        ("host", "billing.service")}
    assert [(found["container"], found["service"], found["kind"]) for found in report.findings
            ] == [("host", "billing.service", "throttled")]


@pytest.mark.parametrize("typed", ["crat", "cart", "*cart-7d9g*", "shop/crat-7d9f/app"])
def test_a_container_that_matches_nothing_is_told_the_nearest(prof, container, spin_image, typed):
    box = container(spin_image)
    box.config["annotations"] = kubernetes("shop", "cart-7d9f", "app", "example")
    prof.follow(box.gated("/spin", 50), "-G", box.cgroup)

    assert "did you mean shop/cart-7d9f/app?" in prof.run("report", "--container", typed).stdout
    assert "did you mean" in prof.run("export", "--container", typed).stderr
    assert "did you mean" not in prof.run("report", "--container", "cart-*").stdout


def test_a_process_that_never_gets_a_cpu_is_not_called_idle(prof, processes, workload):
    """Beside four others, a thread of the idle class runs for a moment every few seconds."""
    for _ in range(4):
        processes.start(*ON_ONE_CPU, workload("spin"), UNTIL_ENDED_MS)
    ours = processes.gated(*ON_ONE_CPU, workload("spin"), UNTIL_ENDED_MS)
    os.sched_setscheduler(ours.pid, os.SCHED_IDLE, os.sched_param(0))
    ours.release()
    prof.run("-p", ours.pid, "-d", 3)

    screen = prof.run("report", "--screen").stdout
    assert re.search(r"^# ! \S+ +waited \S+ s for a CPU", screen, re.M)
    assert "idle" not in screen.replace("was not idle", "")


def test_reading_a_mapped_file_is_no_growth(prof, processes, tmp_path):
    (tmp_path / "data").write_bytes(bytes(40 << 20))
    reader = processes.gated("/usr/bin/python3", "-c", """import mmap, time
pages = mmap.mmap((file := open("data")).fileno(), 0, prot=mmap.PROT_READ)
print("ready", flush=True)
for at in range(0, len(pages), 1 << 16):
    pages[at], time.sleep(0.01)
time.sleep(600)""")
    prof.run("-p", reader.pid, "-d", 2)

    assert "memory_growth" not in [found["kind"] for found in prof.report().findings]
