"""What the recorder gives up, and that a COMMAND gets nothing of the recorder's."""

import os
import re
from pathlib import Path

import pytest

from harness.container import NOBODY
from harness.prof import recorder_of

DAC_OVERRIDE, DAC_READ_SEARCH, FOWNER, KILL, SYS_PTRACE, BPF = 1, 2, 3, 5, 19, 39
# With SYS_CHROOT, SYS_ADMIN, SYSLOG, PERFMON and CHECKPOINT_RESTORE.
READING = {DAC_READ_SEARCH, SYS_PTRACE, 18, 21, 34, 38, 40}
SHOW_INHERITANCE = ("ls /proc/$$/fd; cat /proc/self/limits; nice;"
                    "grep -E '^(SigBlk|SigIgn|Cap|NoNewPrivs|Umask)' /proc/self/status")


def permitted(task):
    mask = int(re.search(r"CapPrm:\s*(\w+)", (task / "status").read_text())[1], 16)
    return {bit for bit in range(64) if mask >> bit & 1}


@pytest.mark.root
@pytest.mark.parametrize("owner, command, extra", [
    (0, False, set()), (0, False, {BPF}), (0, True, {KILL, BPF}),
    (NOBODY, False, {DAC_OVERRIDE, FOWNER})])
def test_every_thread_keeps_only_what_the_mode_needs(prof, processes, tmp_path, owner, command,
                                                     extra):
    ours = permitted(Path("/proc/self"))
    if not {DAC_READ_SEARCH, SYS_PTRACE} <= ours:
        pytest.skip("needs CAP_DAC_READ_SEARCH and CAP_SYS_PTRACE")
    os.chown(tmp_path, owner, owner)
    recorder = prof.start(*([] if BPF in extra else ["--no-languages"]),
                          *(["cat"] if command else ["-p", processes.start("cat").pid]))

    threads = list(Path(f"/proc/{recorder_of(recorder.pid)}/task").iterdir())
    assert len(threads) > 2
    for thread in threads:
        assert permitted(thread) == ours & (READING | extra)
        assert "NoNewPrivs:\t1" in (thread / "status").read_text()
    recorder.wait_for(lambda: permitted(Path(f"/proc/{recorder.pid}")) == ours & (READING | extra),
                      "the waiting process has dropped the same")
    recorder.stop(status=None)
    assert prof.report().recording["complete"]


@pytest.mark.parametrize("options", [("record",), ("record", "--rotate", 1, "-o", "rotation")])
def test_a_command_is_as_if_a_shell_had_started_it(prof, processes, options):
    limited = ("sh", "-c", 'ulimit -S -n 777 && exec "$@"', "sh")
    direct = processes.run(*limited, "sh", "-c", SHOW_INHERITANCE).stdout
    recorded = processes.run(*limited, prof.path, *options, "sh", "-c", SHOW_INHERITANCE).stdout

    assert " 777 " in direct and recorded == direct


@pytest.mark.unprivileged
def test_root_without_ptrace_still_reads_its_equals(prof, container, spin_image):
    box = container({"/prof": prof.path, **spin_image}, capabilities=["CHOWN", "NET_RAW"])
    box.run("/prof", "/spin", 200)

    report = prof.report(box.root / "work/prof.data", sort="container,sym")
    assert report.hottest() == "hot" and report.hottest("container") != "host"
