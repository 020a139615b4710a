"""Each mistake gets one line that names it."""

import random

import pytest

from harness.container import NOBODY, refusing
from harness.prof import error_line

# The kernel gives out no pid this high.
NO_PID = 2**22


@pytest.mark.alone
@pytest.mark.parametrize("args, culprit", [
    (["-p", NO_PID], str(NO_PID)),
    (["-t", NO_PID], str(NO_PID)),
    (["-e", "no-such-event", "true"], "no-such-event"),
    (["-G", "no-such-cgroup"], "no-such-cgroup"),
    (["-C", 4000], "4000"),
    (["-o", "no-such-directory/out", "true"], "no-such-directory")])
def test_recording_that_cannot_start(prof, tmp_path, args, culprit):
    result = prof.run("record", *args, status=None)

    assert culprit in error_line(result)
    assert result.returncode in (1, 2)
    assert list(tmp_path.iterdir()) == []


def test_command_does_not_run_when_the_output_is_unwritable(prof, tmp_path):
    prof.error("record", "-o", "no-such-directory/out", "touch", "ran")
    assert not (tmp_path / "ran").exists()


@pytest.mark.alone
@pytest.mark.parametrize("args, culprit", [
    (["record", "--no-such-option"], "--no-such-option"),
    (["record", "-a", "-d", "soon"], "soon"),
    (["record", "-F", "0", "true"], "-F"),
    (["record", "-p", "abc"], "abc"),
    (["record", "-a", "-o"], "-o")])
def test_wrong_usage(prof, args, culprit):
    assert culprit in prof.error(*args, status=2)


@pytest.mark.parametrize("command", [["report"], ["buildid-list"], ["export", "--format=folded"]],
                         ids=lambda command: command[0])
@pytest.mark.parametrize("content", [None, b"", b"some text\n", random.Random(1).randbytes(4096)],
                         ids=["missing", "empty", "text", "noise"])
def test_file_that_is_no_recording(prof, tmp_path, command, content):
    if content is not None:
        (tmp_path / "mystery").write_bytes(content)
    assert "mystery" in prof.error(*command, "mystery")


@pytest.mark.alone
@pytest.mark.unprivileged
def test_too_little_privilege(prof, container):
    box = container({"/prof": prof.path}, user=NOBODY)

    line = error_line(box.run("/prof", "-a", "-d", 1, status=1))

    assert "perf_event_paranoid" in line
    assert any(fix in line for fix in ("sudo", "root", "CAP_PERFMON"))
    assert box.written_files() == set()


def test_seccomp_refuses_perf_event_open(prof, container):
    box = container({"/prof": prof.path}, linux={"seccomp": refusing("perf_event_open")})
    assert "seccomp" in error_line(box.run("/prof", "--sampler", "perf", "/prof", status=1))
