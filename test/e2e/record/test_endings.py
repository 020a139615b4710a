"""A failure of prof's own never ends the COMMAND, and a stalled stderr never holds up the file."""

import fcntl
import os
import pty
import resource
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from harness.process import TIMEOUT, wait_until
from harness.prof import COUNT_FAULTS, DEFAULT_FILE, recorder_of

# It lives until its input ends, and then leaves a file.
COMMAND = ("sh", "-c", "echo $$ >pid; cat; touch finished")
RUNS_ON = "recording has stopped, and sh runs on"


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


class Run:
    """prof around COMMAND. Its stderr is a FIFO, which can be read while it runs."""

    def __init__(self, prof, processes, cleanup, *options, script='exec "$@" 2>said'):
        self.directory = processes.directory
        os.mkfifo(self.directory / "said")
        self._fifo = os.open(self.directory / "said", os.O_RDONLY | os.O_NONBLOCK)
        cleanup.callback(os.close, self._fifo)
        self._said = b""
        self.prof = processes.start("bash", "-c", script, "bash", prof.path, *options, *COMMAND)
        pid = self.directory / "pid"
        self.prof.wait_for(lambda: pid.exists() and pid.read_text(), "the command runs")
        self.command = int(pid.read_text())

    def said(self):
        try:
            self._said += os.read(self._fifo, 65536)
        except BlockingIOError:
            pass
        return self._said.decode()

    def fail_writes(self):
        resource.prlimit(recorder_of(self.prof.pid), resource.RLIMIT_FSIZE, (0, 0))

    def kill_recorder(self):
        os.kill(recorder_of(self.prof.pid), signal.SIGKILL)

    def wait_for_notice(self):
        self.prof.wait_for(lambda: RUNS_ON in self.said(), "prof says that recording has stopped")

    def has_finished(self):
        return (self.directory / "finished").exists()


@pytest.mark.parametrize("fault, cause, status", [
    (Run.fail_writes, "ulimit -f", 1), (Run.kill_recorder, "signal 9", -signal.SIGKILL)],
    ids=["output", "killed"])
def test_the_command_outlives_its_recording(prof, processes, cleanup, fault, cause, status):
    run = Run(prof, processes, cleanup)
    fault(run)
    run.wait_for_notice()

    assert cause in run.said() and is_running(run.command) and run.prof.is_running()
    run.prof.finish(status)
    assert run.has_finished() and cause in run.said().splitlines()[-1]


def test_the_command_outlives_a_closed_pipe(prof, processes, cleanup):
    run = Run(prof, processes, cleanup, "-o", "-",
              script='set -o pipefail; "$@" 2>said | head -c 1 >/dev/null')
    run.wait_for_notice()

    run.prof.finish(0)
    assert run.has_finished()


def test_the_command_outlives_prof(prof, processes, cleanup):
    run = Run(prof, processes, cleanup)
    recorder = recorder_of(run.prof.pid)
    run.prof.send(signal.SIGKILL)
    wait_until(lambda: not is_running(recorder), "the recorder has ended")

    run.prof.finish(-signal.SIGKILL)
    assert run.has_finished()


@pytest.mark.parametrize("options", [[], ["-d", 2.5]], ids=["signal", "-d"])
def test_a_command_that_ran_on_is_still_ended(prof, processes, cleanup, options):
    run = Run(prof, processes, cleanup, *options)
    run.fail_writes()
    if not options:
        run.wait_for_notice()
        run.prof.send(signal.SIGTERM)
    wait_until(lambda: not run.prof.is_running(), "prof has ended")

    assert not is_running(run.command) and not run.has_finished()
    run.prof.finish(status=1)


def test_a_stalled_reader_does_not_hold_up_the_end_of_the_command(prof, processes, cleanup):
    os.mkfifo(processes.directory / "out")
    fifo = os.open(processes.directory / "out", os.O_RDWR | os.O_NONBLOCK)
    cleanup.callback(os.close, fifo)
    run = Run(prof, processes, cleanup, "-d", 1.5, "-o", "out")
    with suppress(BlockingIOError):
        while True:
            os.write(fifo, b"\0")
    wait_until(lambda: not is_running(run.command), "-d has ended the command")

    os.read(fifo, fcntl.fcntl(fifo, fcntl.F_GETPIPE_SZ))
    run.prof.finish(0)


# Two pending signals count as one, so the test holds the recorder until the first is taken.
COUNT_INTERRUPTS = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", os.getppid(), flush=True)
signal.sigwait([signal.SIGINT])
print("first", flush=True)
print("second" if signal.sigtimedwait([signal.SIGINT], 2) else "no other", flush=True)
"""


def test_ctrl_c_reaches_the_command_once(prof, cleanup, tmp_path):
    master, terminal = pty.openpty()
    cleanup.callback(os.close, terminal)
    screen = cleanup.enter_context(open(master, "r+b", buffering=0))
    running = cleanup.enter_context(subprocess.Popen(
        ["setsid", "--ctty", prof.path, "--", sys.executable, "-c", COUNT_INTERRUPTS],
        stdin=terminal, stdout=terminal, stderr=subprocess.DEVNULL, cwd=tmp_path))
    cleanup.callback(running.kill)
    recorder = int(screen.readline().split()[1])
    os.kill(recorder, signal.SIGSTOP)
    screen.write(b"\x03")
    assert b"first" in screen.readline()
    os.kill(recorder, signal.SIGCONT)

    assert b"no other" in screen.readline()
    assert running.wait(TIMEOUT) == 0


def stalled_terminal():
    master, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)
    return master, terminal, lambda: termios.tcflow(terminal, termios.TCOON)


def full_pipe():
    reading, writing = os.pipe()
    size = fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)
    os.write(writing, bytes(size))
    return reading, writing, lambda: os.read(reading, size)


@pytest.mark.parametrize("stall, resumes", [(stalled_terminal, True), (full_pipe, False)],
                         ids=["terminal", "pipe"])
def test_a_stalled_stderr_does_not_hold_up_the_file(prof, processes, workload, cleanup, tmp_path,
                                                    stall, resumes):
    reading, writing, resume = stall()
    cleanup.callback(os.close, reading)
    cleanup.callback(os.close, writing)
    busy, waiting = (processes.gated(workload("shares"), 300, 0, 0) for _ in range(2))
    # So few descriptors that there is a note at the start.
    argv = ["prlimit", f"--nofile={40 + 8 * os.cpu_count()}", prof.path, *COUNT_FAULTS,
            "-p", f"{busy.pid},{waiting.pid}"]
    running = cleanup.enter_context(subprocess.Popen(map(str, argv), cwd=tmp_path, stderr=writing))
    cleanup.callback(running.kill)
    wait_until((tmp_path / DEFAULT_FILE).exists, "prof samples")
    busy.finish()
    wait_until(lambda: prof.report().samples(sym="first") == 300, "the samples are written")

    running.terminate()
    wait_until(lambda: prof.report().recording["complete"], "the file is whole")

    assert running.poll() is None
    if resumes:
        resume()
        assert running.wait(TIMEOUT) == 0
        assert b"next: prof report" in os.read(reading, 65536)
    else:
        wait_until(lambda: running.terminate() or running.poll(), "another signal has ended it")
