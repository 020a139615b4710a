"""Programs that run beside a test."""

import contextlib
import os
import secrets
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.alone import check_command, reaches_others
from harness.build import need
from harness.unread import without_reading

# Only a hang reaches this, however loaded the machine is.
TIMEOUT = 60
GATE = {"WORKLOAD_GATE": "1"}

Result = subprocess.CompletedProcess[str]


def unique_name() -> str:
    """A name that no other run on this machine uses. It fits a comm."""
    return f"prof-{secrets.token_hex(5)}"


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)


def open_files(pid: int) -> list[str]:
    """What a process's descriptors lead to, without those that it closes meanwhile."""
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return targets


def descends_from_us(pid: int) -> bool:
    """Whether this process of pytest started the process or thread, however indirectly."""
    while pid > 0 and pid != os.getpid():
        try:
            status = Path(f"/proc/{pid}/status").read_bytes()
        except OSError:
            return False
        pid = int(status.partition(b"\nPPid:")[2].split()[0])
    return pid > 0


class Process:
    """A child with a process group of its own, and pipes for its three streams."""

    def __init__(self, argv: Sequence[object], cwd: Path,
                 env: Mapping[str, str] | None = None) -> None:
        check_command(argv)
        self._argv = [str(word) for word in argv]
        if "/" not in self._argv[0]:
            need(self._argv[0], (env or {}).get("PATH"))

        def spawn() -> subprocess.Popen[str]:
            return subprocess.Popen(
                self._argv, cwd=cwd, env={**os.environ, **(env or {})}, start_new_session=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                text=True, errors="replace")

        self._child = without_reading(spawn) if reaches_others(argv) else spawn()
        self.pid = self._child.pid

    def is_running(self) -> bool:
        return self._child.poll() is None

    def wait_at_gate(self) -> None:
        """Waits until a workload that has GATE in its environment is at a gate."""
        assert self._child.stdout
        assert select.select([self._child.stdout], [], [], TIMEOUT)[0], "the workload is silent"
        assert self._child.stdout.readline() == "ready\n", self.finish(status=None).stderr

    def work(self, order: str = "") -> "Process":
        """Lets a gated workload do its work, and holds it before its exit.

        prof can read a process's files and its container's name only while the process lives. A
        test that is not about short lives therefore stops the recorder before the workload."""
        assert self._child.stdin
        print(order, file=self._child.stdin, flush=True)
        self.wait_at_gate()
        return self

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Like wait_until, but fails at once, with the program's words, if it ends first."""
        def holds() -> object:
            was_running = self.is_running()
            result = condition()
            assert result or was_running, self.finish(status=None).stderr
            return result

        wait_until(holds, what)

    def release(self) -> None:
        """Ends the program's input, which opens a workload's gate."""
        if self._child.stdin:
            self._child.stdin.close()
            self._child.stdin = None

    def finish(self, status: int | None = 0) -> Result:
        """Releases the program and waits for its end. A status of None accepts any."""
        self.release()
        stdout, stderr = self._child.communicate(timeout=TIMEOUT)
        got = self._child.returncode
        assert status in (None, got), f"{' '.join(self._argv)}: status {got}\n{stderr}"
        return Result(self._argv, got, stdout, stderr)

    def send(self, number: int) -> None:
        self._child.send_signal(number)

    def wait_for_state(self, letter: str) -> None:
        """Of its first thread, as ps shows it."""
        status = Path(f"/proc/{self.pid}/status")
        self.wait_for(lambda: f"State:\t{letter}" in status.read_text(), f"its state is {letter}")

    def wait_until_stopped(self) -> None:
        self.wait_for_state("T")

    def stop(self, number: int = signal.SIGINT, status: int | None = 0) -> Result:
        self.send(number)
        return self.finish(status)

    def kill(self) -> None:
        # Once the child is reaped, its id may be someone else's.
        if self._child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        with self._child:  # Leaving closes the pipes and reaps.
            pass


class Processes:
    """Starts programs in one directory. Closing `cleanup` kills those that still run."""

    def __init__(self, directory: Path, cleanup: contextlib.ExitStack) -> None:
        self.directory = directory
        self._cleanup = cleanup

    def start(self, *argv: object, env: Mapping[str, str] | None = None) -> Process:
        process = Process(argv, self.directory, env)
        self._cleanup.callback(process.kill)
        return process

    def run(self, *argv: object, status: int | None = 0) -> Result:
        return self.start(*argv).finish(status)

    def gated(self, *argv: object) -> Process:
        """Starts a workload, and holds it at its gate until release() or finish()."""
        process = self.start(*argv, env=GATE)
        process.wait_at_gate()
        return process
