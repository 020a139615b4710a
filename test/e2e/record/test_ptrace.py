"""The sampler that needs no perf events: what it sees, and what it leaves unharmed."""

import contextlib
import json
import os
import platform
import re
import signal
import sys
from pathlib import Path

import pytest

from harness.chains import CHAINS, assert_chains, whole
from harness.container import NOBODY, bind, refusing
from harness.process import wait_until
from harness.prof import error_line, recorder_of, resume, suspend, wait_for_flush

pytestmark = pytest.mark.root

PTRACE = ("--sampler", "ptrace")
FAST = (*PTRACE, "-F", 1499)
# Docker's default profile refuses the last of these too, while it allows ptrace.
AS_IN_DOCKER = {"seccomp": refusing("perf_event_open", "bpf", "process_vm_readv")}
# The kernel drops SIGTSTP in a process group that no shell could wake.
JOB_CONTROL = "import os, subprocess, sys; subprocess.run(sys.argv[1:], preexec_fn=os.setpgrp)"
DEBUGGER = """if 1:
    import ctypes, sys
    assert ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), None, None) == 0
    print("ready", flush=True)
    sys.stdin.read()"""


def status_of(pid, field):
    return re.search(rf"^{field}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def seconds_by(key, report):
    total = report.recording["cores"] * report.recording["seconds"]
    return {value: sum(row["percent"] for row in report.rows if row[key] == value) * total / 100
            for value in report.counts(key)}


def own_figures(stderr):
    """For each thread of `rota`: its CPU seconds, its sleeps and its failed calls."""
    return {name: (float(seconds), int(sleeps), int(failures))
            for name, seconds, sleeps, failures in re.findall(r"^(\w+) (\S+) (\d+) (\d+)$", stderr,
                                                              re.M)}


def await_samples(prof, recorder, **wanted):
    prof.wait_until_written(recorder, lambda report: report.samples(**wanted), sort="comm,tid,sym")


def spinning(processes, workload, *flags):
    process = processes.gated(workload("spin", *flags), 600_000)
    process.release()
    return process


def test_stacks_are_whole_and_the_report_says_what_it_lacks(prof, workload):
    said = prof.run("record", *FAST, workload("chains", "-O2"), 60).stderr

    assert_chains(prof.folded(), {comm: whole(chain) for comm, chain in CHAINS.items()
                                  if comm in ("plain", "qsort", "signal", "thread", "deep")})
    report = prof.report()
    assert "EINTR" in said.splitlines()[0] and "refused" not in said
    assert report.recording["sampler"] == "ptrace" and report.containers[0]["kernel"] is None
    assert "no kernel frames" in report.notes[0]


def test_samples_weigh_the_cpu_time_used_and_no_call_fails(prof, workload):
    own = own_figures(prof.run("record", *FAST, workload("rota"), 600).stderr)

    seconds = seconds_by("comm", prof.report())
    # Only what a thread uses after its last sample is missing.
    for name in ("steady", "bursty"):
        assert 0.7 * own[name][0] < seconds[name] < own[name][0] + 0.02
    assert seconds.get("poller", 0) < own["poller"][0] + 0.02
    assert own["sleeper"][1] < 10
    assert not own["poller"][2] or platform.machine() != "x86_64"


def test_forks_execs_and_libraries_at_one_address_are_followed(prof, workload):
    first, second = (workload("plugin", "-shared", "-fPIC", f"-DHOT={name}")
                     for name in ("in_first", "in_other"))
    script = f"{workload('spin')} 100; exec {workload('reload')} {first} 100 {second} 100"

    places = prof.run("record", *FAST, "sh", "-c", script).stdout.split()

    assert len(set(places)) == 1
    names = re.findall(r"\b(hot|in_first|in_other)\b", prof.run("script", "-F", "sym").stdout)
    assert [name for name, after in zip(names, [*names[1:], None]) if name != after] == [
        "hot", "in_first", "in_other"]
    seconds = seconds_by("comm", prof.report())
    assert seconds["spin"] < 0.15 and seconds["reload"] < 0.25


def test_a_thread_that_execs_does_not_bring_its_past_along(prof, workload):
    script = """if 1:
        import os, sys, threading, time
        def run():
            while time.thread_time() < 0.5: sum(range(10000))
            os.execv(sys.argv[1], sys.argv[1:])
        threading.Thread(target=run).start()"""

    report = prof.record(*FAST, sys.executable, "-S", "-c", script, workload("spin"), 100)

    # The first sample may carry the time since the last look, which load makes long.
    assert seconds_by("comm", report)["spin"] < 0.4


def test_a_thread_that_execs_as_it_is_stopped_does_not_stay_traced(prof):
    check = """if 1:
        import time
        while "TracerPid:\\t0" not in open("/proc/self/status").read():
            assert time.process_time() < 1
        print("free")"""
    script = """if 1:
        import os, sys, threading, time
        def run():
            while time.thread_time() < 0.005: sum(range(1000))
            os.execv(sys.executable, [sys.executable, "-S", "-c", sys.argv[1]])
        for _ in range(50):
            if not os.fork():
                threading.Thread(target=run).start()
                threading.Event().wait()
            os.wait()"""

    result = prof.run("record", *FAST, sys.executable, "-S", "-c", script, check)

    assert result.stdout.split() == ["free"] * 50


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 can restart a call")
def test_dd_gets_whole_blocks_of_random_bytes(prof):
    said = prof.run("record", *FAST, "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50")

    assert "50+0 records in" in said.stderr and prof.report().samples()


def test_the_time_of_a_pause_counts_as_lost(prof, processes, workload):
    busy = processes.gated(workload("spin"), 800)
    recorder = prof.start(*PTRACE, "-p", busy.pid)
    wait_for_flush(processes.directory / "prof.data")

    suspend(recorder)
    busy.work()
    resume(recorder)
    prof.wait_until_written(recorder, lambda report: report.recording["lost"])

    report = prof.report()
    assert report.recording["lost"] == pytest.approx(0.8 * 97, rel=0.25)
    assert any("could not stop threads in time" in note for note in report.notes)


def test_the_time_of_brief_processes_is_in_samples_or_counts_as_lost(prof, workload):
    said = prof.run("record", *PTRACE, workload("bursts"), "forks", 2000).stderr

    used = float(re.search(r"^used (\S+)", said, re.M)[1])
    recording = prof.report().recording
    told = (recording["cores"] or 0) * recording["seconds"] + recording["lost"] / 97
    assert 0.5 * used < told < 1.1 * used + 0.02


def test_signals_arrive_and_a_killed_prof_leaves_all_running(prof, processes, workload):
    busy = processes.gated(workload("stuck", "-static"), "spin")
    recorder = prof.start(*FAST, "-p", busy.pid)
    await_samples(prof, recorder, comm="stuck")

    os.kill(recorder_of(recorder.pid), signal.SIGKILL)
    recorder.finish(None)

    assert {status_of(task.name, "TracerPid")
            for task in Path(f"/proc/{busy.pid}/task").iterdir()} == {"0"}
    signals = json.loads(busy.finish().stdout)
    assert signals["sent"] == signals["received"] > 0


def test_a_command_that_is_killed_while_it_is_held_keeps_its_status(prof, workload):
    """At this rate it is held for a good part of the time."""
    script = f"(sleep 0.02; kill -9 $$) & exec {workload('spin', '-static')} 60000"
    for _ in range(20):
        prof.run("record", *PTRACE, "-F", 2000, "sh", "-c", script, status=128 + signal.SIGKILL)


def test_job_control_passes(prof, processes, workload):
    busy = spinning(processes, workload)
    recorder = prof.start(*FAST, "-p", busy.pid)

    for _ in range(10):
        busy.send(signal.SIGSTOP)
        busy.wait_until_stopped()
        busy.send(signal.SIGCONT)
        wait_until(lambda: status_of(busy.pid, "State") == "R", "it runs again")
    await_samples(prof, recorder, sym="hot")


def test_ctrl_z_never_leaves_a_thread_stopped(prof, processes, workload):
    busy = spinning(processes, workload)
    shell = processes.start(sys.executable, "-c", JOB_CONTROL, prof.path, "record", *FAST,
                            "-p", busy.pid)
    shell.wait_for((processes.directory / "prof.data").exists, "prof samples")
    group = recorder_of(shell.pid)
    recorder = recorder_of(group)

    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.killpg, group, signal.SIGKILL)
        for _ in range(30):
            os.killpg(group, signal.SIGTSTP)
            wait_until(lambda: status_of(recorder, "State") == "T", "prof has stopped")
            assert status_of(busy.pid, "TracerPid") == "0"
            os.killpg(group, signal.SIGCONT)


def test_a_debugger_gets_one_line(prof, processes, workload):
    held, free = spinning(processes, workload), spinning(processes, workload)
    debugger = processes.gated(sys.executable, "-c", DEBUGGER, held.pid)
    line = f"a debugger (process {debugger.pid}) holds process {held.pid}"

    assert line in prof.error("record", *PTRACE, "-p", held.pid)

    recorder = prof.start(*PTRACE, "-p", f"{held.pid},{free.pid}")
    prof.wait_until_written(recorder, lambda report: line in "".join(report.notes))
    assert recorder.stop().stderr.count(line) == 1
    assert set(prof.report().counts("pid")) == {free.pid}


def test_another_users_process_is_refused_with_the_way_through(prof, processes, workload):
    result = processes.run("setpriv", "--bounding-set=-all", "--inh-caps=-all", prof.path, *PTRACE,
                           "-p", spinning(processes, workload).pid, status=1)

    assert re.search("has more privileges.*CAP_SYS_PTRACE", error_line(result))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload is for i386")
def test_a_32_bit_program_is_left_alone(prof, processes, workload):
    program = workload("spin32", "-m32", "-static", "-nostdlib", "-fno-pie")
    busy = processes.start("sh", "-c", f"read _; while :; do {program}; done")
    recorder = prof.start(*PTRACE, "-p", busy.pid)
    busy.release()

    prof.wait_until_written(recorder, lambda report: "32-bit program" in "".join(report.notes))

    assert not prof.report().samples(comm="spin32")


def test_only_the_chosen_thread_is_stopped(prof, processes, workload):
    busy = processes.gated(workload("stuck", "-static"), "spin")
    chosen = max(int(task.name) for task in Path(f"/proc/{busy.pid}/task").iterdir())
    recorder = prof.start(*FAST, "-t", chosen)

    await_samples(prof, recorder)

    assert set(prof.report().counts("tid")) == {chosen}
    asleep = prof.record(*PTRACE, "-t", busy.pid, "-d", 0.3).recording
    assert asleep["samples"] == asleep["lost"] == 0


@pytest.mark.parametrize("by", ["-G", "--container"])
def test_only_the_chosen_container_is_stopped(prof, container, spin_image, cgroup, by):
    """It starts during the recording, and its limit bounds its cores."""
    limit = {"resources": {"cpu": {"quota": 20_000, "period": 100_000}}}
    other = container(spin_image, parent=cgroup.name)
    inner = cgroup.child("inner")
    chosen = container(spin_image, parent=inner.name, linux=limit)
    outsider = other.gated("/spin", 600_000)
    outsider.release()
    sleeps = status_of(other.pid(), "voluntary_ctxt_switches")
    target = ("-G", inner.name) if by == "-G" else ("-G", cgroup.name, by, chosen.name)
    recorder = prof.start(*FAST, *target)

    chosen.gated("/spin", 600_000).release()
    prof.wait_until_written(recorder, lambda report: report.has_named(chosen, "hot"))
    recorder.stop()

    assert prof.report().container(chosen.name)["cores"] < 0.3
    assert int(status_of(other.pid(), "voluntary_ctxt_switches")) - int(sleeps) < 5


def test_top_and_when_cpu_take_it(prof, processes, workload):
    busy = spinning(processes, workload)

    assert "[.] hot" in prof.run("top", "--stdio", *FAST, "-p", busy.pid, "-d", 1).stdout
    assert prof.record(*FAST, "--when-cpu", 0.02, "-p", busy.pid, "-d", 0.5).samples(sym="hot")


def test_auto_turns_to_it_in_a_default_container(prof, container):
    shared = [bind(Path(path)) for path in ("/usr", "/lib", "/lib64") if os.path.exists(path)]
    box = container({"/prof": prof.path}, user=NOBODY, mounts=shared, linux=AS_IN_DOCKER)
    box.gated("/usr/bin/python3", "-c",
              "def price():\n while True: pass\nprint('ready', flush=True)\nprice()")

    said = box.exec("/prof", "-p", 1, "-d", 1.5, "-o", "out").stderr.splitlines()

    assert "perf events are refused" in said[0] and "ptrace" in said[0] and len(said) == 2, said
    assert prof.report(box.root / "work/out").samples(sym="price")
    assert "ok  sampling by ptrace" in box.start_another("/prof", "check").finish(1).stdout


@pytest.mark.parametrize("options, advice", [
    (("--rotate", 1, "-o", "all"), "add --sampler ptrace"),
    (("--when-cpu", 1), "add --sampler ptrace"),
    (("--off-cpu",), "seccomp"), (("-e", "page-faults"), "seccomp")])
def test_auto_does_not_turn_to_it_unasked_or_in_vain(prof, container, options, advice):
    box = container({"/prof": prof.path}, linux=AS_IN_DOCKER)

    line = box.run("/prof", "-p", 1, *options, status=1).stderr.splitlines()[-1]

    assert advice in line and ("ptrace" in line) == ("ptrace" in advice)


def test_where_both_are_refused_one_line_says_so(prof, container):
    box = container({"/prof": prof.path}, linux={"seccomp": refusing("perf_event_open", "ptrace")})

    line = error_line(box.run("/prof", "/prof", "--help", status=1))

    assert "refuses perf_event_open" in line and "refuses ptrace" in line


@pytest.mark.parametrize("options", [("--off-cpu",), ("-c", 1000), ("-e", "cpu-clock:u"),
                                     ("-e", "page-faults"), ("-F", 5000), ("--sampler", "bpf")])
def test_what_it_cannot_do_is_wrong_usage(prof, options):
    assert options[0] in prof.error("record", *PTRACE, *options, "true", status=2)
