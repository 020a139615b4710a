"""prof top and prof report --tui, in tmux."""

import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness.alone import check_command
from harness.process import TIMEOUT, wait_until

FOREVER = 600_000
KEYS = "q quit"


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, socket, directory):
        self.socket = socket
        self.directory = directory
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 120, "-y", 30, "-c", directory,
                  "env PS1=ready: sh -i")
        self.see("ready:")
        self.tty = self.ask("pane_tty")
        self.modes = self.stty()

    def tmux(self, *args):
        return subprocess.check_output(["tmux", "-u", "-S", self.socket, *map(str, args)],
                                       text=True)

    def ask(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def stty(self):
        return subprocess.check_output(["stty", "-g", "-F", self.tty])

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def run(self, *argv):
        check_command(argv)
        self.press(shlex.join(map(str, argv)), "Enter")

    def see(self, pattern, without=None):
        deadline = time.monotonic() + TIMEOUT
        while True:
            text = self.tmux("capture-pane", "-p")
            if re.search(pattern, text, re.M) and not (without and re.search(without, text, re.M)):
                return text
            assert time.monotonic() < deadline, f"no {pattern} in:\n{text}"
            time.sleep(0.02)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def program(self):
        return child_of(self.ask("pane_pid"))

    def assert_restored(self, status):
        wait_until(lambda: self.ask("alternate_on") == "0", "the ordinary screen is back")
        self.see(r"ready:\s*\Z")
        assert (self.ask("cursor_flag"), self.ask("wrap_flag")) == ("1", "1")
        assert self.stty() == self.modes
        self.press("echo status=$?", "Enter")
        self.see(rf"status={status}\nready:\s*\Z")


def child_of(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.fixture
def terminal(prof, cleanup, tmp_path):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    # The test's directory has too long a path for a socket.
    sockets = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="prof-"))
    made = Terminal(f"{sockets}/tmux", tmp_path)
    cleanup.callback(made.tmux, "kill-server")
    return made


@pytest.fixture
def spinner(processes, workload):
    return processes.start(workload("spin", "-static"), FOREVER)


@pytest.fixture
def recording(prof, workload):
    prof.run("record", "--", workload("split", "-static"), 200)
    return "prof.data"


def test_keys_choose_filter_pause_and_save(prof, terminal, container, workload):
    boxes = {name: container({"/spin": workload("spin", "-static", f"-DHOT={name}")})
             for name in ("apple", "pear")}
    for box in boxes.values():
        box.gated("/spin", FOREVER).release()
    terminal.run(prof.path, "top", "-G", ",".join(box.cgroup for box in boxes.values()))
    terminal.see(r"(?s)(?=.*\] apple)(?=.*\] pear)")
    terminal.press("p")
    paused = terminal.see("^PAUSED")
    first, second = sorted(boxes, key=lambda name: paused.index(boxes[name].name))

    for key, shown, hidden in [("Tab", first, second), ("Right", second, first),
                               ("Left", first, second), ("Tab", second, first),
                               ("BTab", first, second)]:
        terminal.press(key)
        terminal.see(rf"(?s)^\* {boxes[shown].name}.*\] {shown}", without=rf"\] {hidden}")
    terminal.press("Enter")
    terminal.see(rf"(?s)Callers of \[\.\] {first}.*middle.*outer.*main")
    terminal.press("Escape")
    terminal.see("Overhead")
    terminal.press("Escape")
    terminal.see("All containers")
    terminal.press("/", "PEAq")
    terminal.see("No row matches")
    terminal.press("BSpace", "Enter")
    terminal.see(rf"(?s)\] pear.*{KEYS}", without=r"\] apple")
    terminal.press("Escape")
    terminal.see(r"\] apple")
    time.sleep(1.1)  # A second goes by, which must not show.
    terminal.press("s", "s")
    terminal.see("Saved prof-top-2.data")

    saved = prof.report("prof-top-1.data", sort="container,comm,sym")
    assert f" {saved.samples()} samples" in paused
    assert all(saved.has_named(box, name) for name, box in boxes.items())
    assert not any("incomplete" in note for note in saved.notes)
    terminal.press("Space")
    terminal.see("^All containers", without=f" {saved.samples()} samples")
    terminal.press("q")
    terminal.assert_restored(0)


def test_short_threads_are_told_of(prof, terminal, processes, workload):
    running = processes.start(workload("bursts", "-static", "-pthread"), "threads", 10**7)
    terminal.run(prof.path, "top", "-F", 199, "-p", running.pid)

    terminal.see(r"Short threads ran ~?\d+% of the CPU time unsampled")
    terminal.press("q")
    terminal.assert_restored(0)


def test_a_recording_is_browsed_at_any_size(prof, terminal, recording):
    terminal.press(f"{prof.path} report --tui -S sixty,thirty,ten - < {recording}", "Enter")
    terminal.see(r"^\*.*\] sixty")
    for key, name in [("Down", "thirty"), ("j", "ten"), ("Up", "thirty"), ("k", "sixty"),
                      ("End", "ten"), ("Home", "sixty"), ("NPage", "ten"), ("PPage", "sixty")]:
        terminal.press(key)
        terminal.see(rf"^\*.*\] {name}")
    terminal.resize(24, 6)
    terminal.see(r"(?s)^\* *[\d.]+%  \[\.\] sixty$.*^q quit.*>$", without="Cores")
    terminal.resize(1, 1)
    terminal.see(r"\A>")
    terminal.resize(100, 30)
    terminal.see(r"(?s)Cores.*Shared Object.*Esc back$")
    terminal.press("C-z")
    terminal.assert_restored(128 + signal.SIGTSTP)
    terminal.run("fg")
    terminal.see(KEYS)
    terminal.press("j")
    terminal.see(r"^\*.*\] thirty")
    terminal.press("C-c")
    terminal.assert_restored(0)


@pytest.mark.parametrize("name, status", [("SIGTERM", 0), ("SIGHUP", 0), ("SIGUSR1", 138)])
def test_a_signal_restores_the_terminal(prof, terminal, recording, name, status):
    terminal.run(prof.path, "report", "--tui")
    terminal.see(KEYS)
    os.kill(terminal.program(), signal.Signals[name])
    terminal.assert_restored(status)


def test_running_out_of_memory_restores_the_terminal(prof, terminal, recording):
    """With any limit from the start, the reader has no arena to fall back on."""
    terminal.run("prlimit", f"--as={1 << 40}", prof.path, "report", "--tui")
    terminal.see(KEYS)
    resource.prlimit(terminal.program(), resource.RLIMIT_AS, (0, 0))
    terminal.resize(1000, 500)
    terminal.see("out of memory")
    terminal.assert_restored(1)


def test_the_death_of_the_recorder_is_an_error(prof, terminal, spinner):
    terminal.run(prof.path, "top", "-p", spinner.pid)
    terminal.see(KEYS)
    os.kill(child_of(terminal.program()), signal.SIGKILL)
    terminal.see("prof: the recorder was killed")
    terminal.assert_restored(1)


def test_no_recorder_outlives_kill_9(prof, processes, spinner):
    top = processes.start(prof.path, "top", "-p", spinner.pid)
    top.wait_for(Path(f"/proc/{top.pid}/task/{top.pid}/children").read_text, "it records")
    recorder = child_of(top.pid)
    # Stopped, it cannot notice the broken pipe.
    top.wait_for(lambda: len(os.listdir(f"/proc/{recorder}/task")) > 1, "it has threads")
    os.kill(recorder, signal.SIGSTOP)
    top.send(signal.SIGKILL)
    wait_until(lambda: has_ended(recorder), "the recorder is gone")


def test_odd_names_stay_text(prof, terminal, processes, workload, tmp_path):
    program = tmp_path / os.fsdecode(b"\x1b[2J\n\xff\xe6\x97\xa5")
    shutil.copy(workload("spin", "-static"), program)
    odd = processes.start(program, FOREVER)
    terminal.run(prof.path, "top", "-p", odd.pid)
    terminal.see(re.escape(r"\x1b[2J\x0a\xff日") + r" .*\[\.\] hot")
    odd.kill()
    terminal.assert_restored(0)


def test_the_screen_resumes_and_ends_with_its_target(prof, terminal, spinner):
    terminal.run(prof.path, "top", "-p", spinner.pid)
    terminal.see(KEYS)
    terminal.press("C-z")
    terminal.assert_restored(128 + signal.SIGTSTP)
    terminal.run("fg")
    terminal.see(KEYS)
    spinner.kill()
    terminal.assert_restored(0)


def test_the_screen_ends_after_its_duration(prof, terminal, spinner):
    terminal.press(f"{prof.path} top -d 1.2 -p {spinner.pid}; echo ended=$?", "Enter")
    assert "Overhead" not in terminal.see("ended=0")
    terminal.assert_restored(0)


def test_a_dumb_terminal_gets_text(prof, terminal, spinner):
    terminal.run("env", "TERM=dumb", prof.path, "top", "-d", 0.3, "-p", spinner.pid)
    terminal.see(r"(?s)# Overhead.*\] hot.*ready:", without=KEYS)


def test_stdio_prints_one_table_after_another(prof, processes, spinner, tmp_path):
    tables = tmp_path / "tables"
    tables.touch()
    top = processes.start("sh", "-c", 'exec "$@" >tables', "sh", prof.path, "top", "--stdio",
                          "-p", spinner.pid)
    top.wait_for(lambda: tables.read_text().count("[.] hot") >= 2, "there are two tables")
    spinner.kill()
    top.finish()

    text = tables.read_text()
    assert text.count("# Overhead") >= text.count("[.] hot")
    assert "\x1b" not in text and "incomplete" not in text


def test_refusals(prof):
    assert "report --tui" in prof.error("top", "prof.data", status=2)
    assert "only one" in prof.error("report", "--tui", "--json", status=2)
    assert "2147483647" in prof.error("top", "-p", 2147483647)


def test_findings_and_services_are_on_the_live_screen(prof, terminal, cgroup, throttled_service):
    terminal.run(prof.path, "top", "-G", cgroup.name)
    terminal.see(r"(?s)^! billing\.service +throttled.*^  billing\.service +native .*\d+% +hot \d")
    terminal.press("Tab")
    terminal.see(r"(?s)^billing\.service .*^\* billing\.service.*\] hot")
