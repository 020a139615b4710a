"""prof bts --step gives exactly the branches that were taken, and leaves its target unharmed."""

import os
import platform
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness.process import open_files, wait_until
from harness.steps import (CALLS, ON_ARM64, ON_X86_64, THREADS, assert_known_branches, branches_of,
                           call_counts, calls_by_thread)

STEP = ("bts", "--step")


@pytest.fixture
def stepped(workload):
    """Static, since a dynamic loader takes seconds to step."""
    return workload("stepped", "-static", compiler="musl-gcc")


@pytest.fixture
def server(processes, stepped):
    process = processes.gated(stepped, "serve")
    wait_until(lambda: len(status_of(process, "Pid")) == THREADS + 1, "its threads run")
    return process


def status_of(process, field):
    """For each thread."""
    return [re.search(rf"^{field}:\s+(\S+)", path.read_text(), re.M)[1]
            for path in Path(f"/proc/{process.pid}/task").glob("*/status")]


def start_stepping(prof, processes, server, *args):
    """Gives prof, and the pid of its helper."""
    recorder = processes.start(prof.path, *STEP, *args, "-p", server.pid)
    recorder.wait_for(lambda: "0" not in status_of(server, "TracerPid"), "prof has hold")
    return recorder, int(status_of(server, "TracerPid")[0])


def wait_for_switches(server, count):
    def switches():
        return sum(map(int, status_of(server, "voluntary_ctxt_switches")))

    goal = switches() + count
    server.wait_for(lambda: switches() > goal, "the server has run on")


def assert_unharmed(server):
    server.wait_for(lambda: set(status_of(server, "TracerPid")) == {"0"}, "it is let go")
    wait_for_switches(server, 20)
    server.finish()


def test_a_program_without_libc_gives_exactly_its_branches(prof, workload):
    prof.run(*STEP, workload("known_branches", "-nostdlib", "-static"))

    assert_known_branches(branches_of(prof),
                          ON_X86_64 if platform.machine() == "x86_64" else ON_ARM64)


def callgrind_counts(text):
    counts = Counter()
    for callee, count in re.findall(r"^cfn=([^'\n]*).*\ncalls=(\d+)", text, re.M):
        counts[callee] += int(count)
    return counts


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
@pytest.mark.slow
def test_call_counts_equal_callgrinds(prof, processes, workload, tmp_path):
    program = workload("stepped")
    processes.run("valgrind", "--tool=callgrind", "--compress-strings=no",
                  "--callgrind-out-file=callgrind", program, "sort")
    prof.run(*STEP, program, "sort")
    theirs = callgrind_counts((tmp_path / "callgrind").read_text())
    ours = call_counts(prof, "stepped")

    for function in ("main", "fibonacci", "compare", "work", "counted"):
        assert ours[function] == theirs[function] > 0, function


def test_each_thread_is_followed(prof, stepped):
    prof.run(*STEP, stepped, "threads")

    assert calls_by_thread(branches_of(prof)) == THREADS * [CALLS]


def test_a_fork_and_a_threads_exec_are_followed_and_named(prof, workload, stepped):
    other = workload("stepped", "-static", "-O0", "-Dcounted=other", compiler="musl-gcc")
    prof.run(*STEP, stepped, "exec", other)
    branches = branches_of(prof)

    assert calls_by_thread(branches) == calls_by_thread(branches, "other") == [CALLS]
    assert not [branch for branch in branches if branch.kind == "branch"]


def test_signals_arrive_and_are_no_branches(prof, stepped):
    prof.run(*STEP, stepped, "signals")
    branches = branches_of(prof)

    assert calls_by_thread(branches) == [CALLS]
    assert calls_by_thread(branches, "handle") == []


def test_a_command_keeps_its_status(prof, stepped):
    assert "the child" in prof.run(*STEP, stepped, "exec", "/missing", status=1).stderr


def test_each_thread_of_a_running_process_is_traced(prof, processes, server):
    def switches():
        return [int(count) for count in status_of(server, "voluntary_ctxt_switches")]

    recorder, _ = start_stepping(prof, processes, server)
    before = switches()
    # Each step is a switch, and a turn of a thread's loop takes far fewer than this.
    recorder.wait_for(
        lambda: sum(now > then + 2000 for then, now in zip(before, switches())) >= THREADS,
        "each thread has been stepped")
    recorder.stop()
    branches = branches_of(prof)

    assert len(calls_by_thread(branches)) == THREADS
    # A system call that starts again would make one of these out of the next instruction.
    assert not [branch for branch in branches if branch.source == branch.target]
    assert_unharmed(server)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_the_target_outlives_a_signal_to_profs_group(prof, processes, server, number):
    for _ in range(5):
        recorder, _ = start_stepping(prof, processes, server)
        wait_for_switches(server, 1000)
        os.killpg(recorder.pid, number)
        recorder.finish(-number if number == signal.SIGKILL else 0)
        server.wait_for(lambda: set(status_of(server, "TracerPid")) == {"0"}, "it is let go")

    assert_unharmed(server)


def test_a_process_that_is_caught_within_fork_survives(prof, processes, stepped):
    forker = processes.gated(stepped, "forks")
    for _ in range(10):
        prof.run(*STEP, "-p", forker.pid, "-d", "20ms")

    forker.finish()


def test_the_helper_holds_no_event_and_lets_go_when_told(prof, processes, server):
    recorder, helper = start_stepping(prof, processes, server)
    held = open_files(helper)
    os.kill(helper, signal.SIGTERM)
    recorder.finish()

    assert held and not [name for name in held if "perf_event" in name or "pipe" in name]
    assert_unharmed(server)


def test_a_killed_helper_is_an_error(prof, processes, server):
    recorder, helper = start_stepping(prof, processes, server)
    os.kill(helper, signal.SIGKILL)

    assert "stepping process was killed" in recorder.finish(1).stderr


def test_a_stopped_process_stays_stopped(prof, processes, server):
    recorder, _ = start_stepping(prof, processes, server)
    server.send(signal.SIGSTOP)
    wait_until(lambda: set(status_of(server, "ShdPnd")) == {16 * "0"}, "the signal is taken")
    recorder.stop()
    wait_until(lambda: set(status_of(server, "State")) == {"T"}, "it is stopped")
    server.send(signal.SIGCONT)

    assert_unharmed(server)


def test_a_process_that_has_a_tracer_is_refused(prof, processes, server):
    start_stepping(prof, processes, server)

    assert "end any debugger" in prof.error(*STEP, "-o", "second", "-p", server.pid)


def test_from_traces_one_call_in_a_running_process(prof, server):
    prof.run(*STEP, "--from", "work", "-p", server.pid)
    branches = branches_of(prof)

    assert calls_by_thread(branches) == [CALLS]
    assert branches[0].source.startswith("work+")
    assert branches[-1].kind == "return" and branches[-1].target.startswith("serve+")
    assert_unharmed(server)


def test_from_ends_at_the_outermost_return(prof, stepped):
    prof.run(*STEP, "--from", "main", stepped, "signals")

    assert calls_by_thread(branches_of(prof)) == [CALLS]
    assert branches_of(prof)[-1].source.startswith("main+")


def test_from_ends_at_a_longjmp(prof, stepped):
    prof.run(*STEP, "--from", "jump_out", stepped, "jump")

    assert calls_by_thread(branches_of(prof)) == [1]


def test_from_waits_for_a_library(prof, workload):
    library = workload("plugin", "-shared", "-fPIC")
    prof.run(*STEP, "--from", f"{library}:plugin_run", workload("stepped"), "load", library)

    assert call_counts(prof, "plugin")["hot"] == 1


def test_a_killed_prof_leaves_no_breakpoint(prof, processes, server):
    """The server reaches the function only after prof has gone."""
    recorder, _ = start_stepping(prof, processes, server, "--from", "exit")
    wait_for_switches(server, 50)
    recorder.stop(signal.SIGKILL, -signal.SIGKILL)

    assert_unharmed(server)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64 to run i386 code")
def test_32_bit_code_is_refused(prof, processes, workload):
    program = workload("spin32", "-m32", "-static", "-nostdlib", "-fno-pie", "-fno-stack-protector")
    try:
        processes.run(program)
    except OSError as error:
        pytest.skip(f"this kernel runs no 32-bit programs: {error}")

    assert "32-bit" in prof.error(*STEP, program)


def test_code_that_cannot_be_read_is_no_trace_without_branches(prof, processes, stepped):
    without_privilege = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    result = processes.run(*without_privilege, prof.path, *STEP, stepped, "closed", status=1)

    assert "not dumpable" in result.stderr
