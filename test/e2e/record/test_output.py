"""The file that a recording goes to."""

import signal
import stat

import pytest

from harness.prof import COUNT_FAULTS


def test_only_the_owner_can_read_it(prof, processes, tmp_path):
    (tmp_path / "first").touch(mode=0o666)
    for name in ("first", "second"):
        processes.run("sh", "-c", 'umask 0; exec "$0" record -o "$1" true', prof.path, name)
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


def test_last_line_gives_the_samples_and_the_next_command(prof, workload):
    result = prof.run("record", "-o", "out", workload("spin"), 100)

    assert result.stdout == ""
    assert "\r" not in result.stderr, "progress is for terminals"
    last = result.stderr.splitlines()[-1]
    assert f"{prof.report('out').recording['samples']} samples" in last
    assert "prof report out" in last


def test_pipe_into_report(prof, workload, processes):
    pipeline = 'set -o pipefail; "$0" record -o - "$1" 200 | "$0" report -'
    table = processes.run("bash", "-c", pipeline, prof.path, workload("spin")).stdout

    rows = [line for line in table.splitlines() if line and not line.startswith("#")]
    assert rows[0].endswith("[.] hot")
    assert list(processes.directory.iterdir()) == []


def test_earlier_recording_becomes_old(prof, workload, tmp_path):
    prof.record(workload("spin", "-DHOT=in_one"), 100)
    earlier = (tmp_path / "prof.data").read_bytes()

    assert prof.record(workload("spin", "-DHOT=in_two"), 100).hottest() == "in_two"
    assert (tmp_path / "prof.data.old").read_bytes() == earlier


@pytest.mark.parametrize("args", [
    ["-p", 2**22], ["-e", "no-such-event", "true"], ["-G", "no-such-cgroup"], ["no-such-program"]],
    ids=["pid", "event", "cgroup", "command"])
def test_failed_start_leaves_earlier_recordings(prof, tmp_path, args):
    def files():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    for _ in range(2):
        prof.run("record", "true")
    before = files()

    prof.error("record", *args, status=None)

    assert files() == before


def test_kill_ends_the_recorder_whatever_signals_were_blocked(prof, workload, processes):
    waiting = processes.gated(workload("shares"), 0, 0, 0)
    former = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
    try:
        recorder = prof.start("-p", waiting.pid, *COUNT_FAULTS)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, former)

    # It reads both pipes to their end, and a recorder that lived on would hold them.
    recorder.stop(signal.SIGKILL, status=-signal.SIGKILL)


def test_kill_keeps_what_was_written_while_recording(prof, workload, processes):
    busy, waiting = (processes.gated(workload("shares"), 300, 0, 0) for _ in range(2))
    recorder = prof.start("-p", f"{busy.pid},{waiting.pid}", *COUNT_FAULTS)
    busy.finish()
    prof.wait_until_written(recorder, lambda report: report.samples(sym="first") == 300)

    recorder.stop(signal.SIGKILL, status=-signal.SIGKILL)

    report = prof.report()
    assert report.samples(sym="first") == 300
    assert report.recording["complete"] is False
    assert any("incomplete" in note or "cut short" in note for note in report.notes), report.notes
