"""What was written stays readable, every loss is counted, and the exit status is true."""

import fcntl
import os
import random
import signal
import stat
import subprocess
import time

import pytest

from harness.build import make, output_of
from harness.process import TIMEOUT, wait_until
from harness.prof import COUNT_FAULTS, DEFAULT_FILE, resume, suspend, wait_for_flush

PAGE = os.sysconf("SC_PAGE_SIZE")
EACH_FAULT = ["-e", "page-faults", "-c", 1]
NULL, FULL = os.makedev(1, 3), os.makedev(1, 7)

counts_the_last_loss = pytest.mark.skipif(
    int(os.uname().release.split(".")[0]) < 6,
    reason="before Linux 6.0, a loss that no record follows is not reported")


@pytest.fixture
def disk(tmp_path, cleanup):
    """A small file system, which also allows devices."""
    path = tmp_path / "disk"
    path.mkdir()
    output_of("mount", "-t", "tmpfs", "-o", "size=1m,dev", "tmpfs", path)
    cleanup.callback(output_of, "umount", "--lazy", path)
    return path


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(2 << 20))


def start_under(processes, *argv):
    recorder = processes.start(*argv)
    recorder.wait_for((processes.directory / DEFAULT_FILE).exists, "prof samples")
    return recorder


def accounted_for(prof):
    recording = prof.report().recording
    assert recording["lost"] > 0 and recording["complete"]
    return recording["samples"] + recording["lost"]


@pytest.mark.root
@pytest.mark.parametrize("rotation", [[], ["--rotate", "1h"]], ids=["file", "rotation"])
def test_disk_fills_while_recording(prof, processes, workload, disk, rotation):
    early = processes.gated(workload("spin"), 100)
    late = processes.gated(workload("touch"), 10**10, 0)
    recorder = processes.start(prof.path, "-p", f"{early.pid},{late.pid}", "-F", 4000,
                               "-o", disk / "out", *rotation)
    recorder.wait_for(lambda: (disk / "out").is_file() or any(disk.glob("out/*.prof")), "it runs")
    early.finish()
    wait_until(lambda: '"hot"' in prof.run("report", "--json", disk / "out", status=None).stdout,
               "the samples are written")

    fill(disk)
    late.release()

    assert "No space left" in recorder.finish(status=1).stderr
    report = prof.report(disk / "out")
    assert report.samples(sym="hot") > 0 and not report.recording["complete"]


@pytest.mark.root
@pytest.mark.parametrize("rotation", [[], ["--rotate", "1h"]], ids=["file", "rotation"])
def test_full_disk_changes_nothing_and_runs_no_command(prof, disk, tmp_path, rotation):
    def files():
        return {path: path.read_bytes() for path in disk.rglob("*") if path.is_file()
                and not path.name.startswith(".")}

    prof.run("record", "-o", disk / "out", *rotation, "true")
    fill(disk)
    before = files()

    assert "No space left" in prof.error("record", "-o", disk / "out", *rotation, "touch", "ran")
    assert files() == before and not (tmp_path / "ran").exists()


@pytest.mark.root
@pytest.mark.parametrize("command", [["flame"], ["export", "--format", "pprof"], ["merge"]],
                         ids=lambda words: words[0])
def test_readers_fail_on_a_full_disk(prof, workload, disk, command):
    prof.run("record", workload("spin"), 20)
    fill(disk)
    # A note on the recording, such as one on missing lines, may come before the error.
    result = prof.run(*command, DEFAULT_FILE, "-o", disk / "out.html", status=1)
    assert "No space left" in result.stderr.splitlines()[-1]


def test_closed_pipe_ends_the_recorder_quietly(prof, processes, workload):
    target = processes.gated(workload("spin"), 0)
    script = 'set -o pipefail; "$0" record -p "$1" -o - | head -c 1 >/dev/null'
    assert "prof: cannot" not in processes.run("bash", "-c", script, prof.path, target.pid).stderr
    assert target.is_running()


def test_closed_fifo_is_an_error(prof, processes, workload, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    target = processes.gated(workload("spin"), 0)
    recorder = processes.start(prof.path, "-p", target.pid, "-o", "fifo")
    processes.run("head", "-c", 1, "fifo")
    assert "Broken pipe" in recorder.finish(status=1).stderr


@pytest.mark.parametrize("blocks", [True, False], ids=["blocking", "non-blocking"])
def test_stalled_pipe_loses_nothing(prof, processes, workload, tmp_path, cleanup, blocks):
    # The rings hold this many samples, and the pipe does not.
    target = processes.gated(workload("shares"), 20_000, 0, 0)
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PAGE)
    os.set_blocking(writing, blocks)
    pipe = cleanup.enter_context(open(reading, "rb", buffering=0))
    recorder = cleanup.enter_context(subprocess.Popen(
        [prof.path, "-p", str(target.pid), *map(str, COUNT_FAULTS), "-o", "-"], stdout=writing))
    cleanup.callback(recorder.kill)
    os.close(writing)
    start = pipe.read(1)

    target.finish()
    time.sleep(0.3)
    assert recorder.poll() is None, "it must wait for its reader"
    (tmp_path / DEFAULT_FILE).write_bytes(start + pipe.readall())

    assert recorder.wait(TIMEOUT) == 0
    report = prof.report()
    assert report.recording["complete"] and report.recording["lost"] == 0
    assert report.samples(sym="first") == 20_000


@counts_the_last_loss
def test_samples_past_the_writers_backlog_count_as_lost(prof, processes, workload, tmp_path):
    shed, overflowing = (processes.gated(workload("touch"), 10_000, 0) for _ in range(2))
    recorder = start_under(processes, make("build/seams/backlog"), *EACH_FAULT,
                           "-p", f"{shed.pid},{overflowing.pid}")
    wait_for_flush(tmp_path / DEFAULT_FILE)
    shed.finish()
    suspend(recorder)
    overflowing.finish()
    resume(recorder).finish()

    assert accounted_for(prof) == pytest.approx(20_000, abs=100)
    assert prof.report().recording["samples"] == 0


def test_recorder_stopped_for_seconds_goes_on_naming(prof, processes, workload, tmp_path):
    during, after = (processes.gated(workload("shares", f"-Dfirst={name}"), 50, 0, 0)
                     for name in ("in_one", "in_two"))
    recorder = prof.start("-p", f"{during.pid},{after.pid}", *COUNT_FAULTS)
    suspend(recorder)
    during.finish()
    time.sleep(2.5)  # Longer than a worker may take for one job.
    resume(recorder)
    after.finish()
    recorder.finish()

    report = prof.report()
    assert report.recording["complete"] and report.recording["lost"] == 0
    for name in ("in_one", "in_two"):
        assert report.samples(sym=name) == 50


@pytest.mark.alone
@counts_the_last_loss
def test_3000_threads_with_1024_descriptors_have_their_losses_counted(prof, processes, workload):
    target = processes.gated(workload("touch"), 20_000, 3000)
    recorder = start_under(processes, "prlimit", "--nofile=1024:1024", prof.path, *EACH_FAULT,
                           "-p", target.pid)
    suspend(recorder)
    target.finish()
    resume(recorder).finish()

    assert accounted_for(prof) == pytest.approx(20_000, abs=100)
    assert prof.report().samples(sym="touch") > 1000


def test_kill_at_any_moment_leaves_both_recordings_readable(prof, processes, workload, tmp_path):
    prof.run("record", "true")
    target = processes.gated(workload("spin"), 0)
    chance = random.Random(1)
    for _ in range(15):
        earlier = (tmp_path / DEFAULT_FILE).read_bytes()
        recorder = processes.start(prof.path, "-p", target.pid, "-d", "10ms")
        time.sleep(chance.uniform(0, 0.2) * chance.random())
        recorder.stop(signal.SIGKILL, status=None)

        kept = [path for path in (tmp_path / DEFAULT_FILE, tmp_path / f"{DEFAULT_FILE}.old")
                if path.exists()]
        assert earlier in [path.read_bytes() for path in kept]
        prof.report(*kept)
        kept[0].rename(tmp_path / DEFAULT_FILE)


def test_target_exits_during_attach(prof, processes, workload):
    chance = random.Random(1)
    for _ in range(15):
        target = processes.gated(workload("crowd"), 300, 0)
        recorder = processes.start(prof.path, "-p", target.pid)
        time.sleep(chance.uniform(0, 0.06) * chance.random())
        target.finish()

        result = recorder.finish(status=None)
        if result.returncode:
            assert result.returncode == 1 and f"no process {target.pid}" in result.stderr
        else:
            assert prof.report().recording["complete"]


def test_cut_or_damaged_recording_says_so(prof, workload, tmp_path):
    def record(*faults):
        prof.run("record", *COUNT_FAULTS, workload("shares"), *faults)
        return (tmp_path / DEFAULT_FILE).read_bytes()

    before, sound, after = record(100, 0, 0), record(0, 100, 0), record(0, 0, 100)
    for at in random.Random(1).sample(range(16, len(sound)), 10):
        for broken in (sound[:at], sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1:]):
            (tmp_path / "broken").write_bytes(before + broken + after)

            report = prof.report("broken")
            assert report.samples(sym="first") == report.samples(sym="third") == 100
            assert report.samples(sym="second") <= 100
            assert not report.recording["complete"]
            assert any("cut short" in note or "damaged" in note for note in report.notes)


@pytest.mark.parametrize("exists", [True, False], ids=["to a file", "dangling"])
def test_output_replaces_a_link_and_spares_its_target(prof, tmp_path, exists):
    if exists:
        (tmp_path / "target").write_text("precious")
    (tmp_path / "link").symlink_to("target")

    prof.run("record", "-o", "link", "true")

    assert not (tmp_path / "link").is_symlink() and prof.report("link").recording["complete"]
    assert [path.read_text() for path in tmp_path.glob("target*")] == ["precious"] * exists


def test_output_on_a_directory_is_refused(prof, tmp_path):
    (tmp_path / "place").mkdir()
    assert "Is a directory" in prof.error("record", "-o", "place", "true")
    assert list(tmp_path.rglob("*")) == [tmp_path / "place"]


@pytest.mark.root
@pytest.mark.parametrize("name", ["node", "link"])
@pytest.mark.parametrize("device, status", [(NULL, 0), (FULL, 1)], ids=["null", "full"])
def test_device_is_written_to_and_never_renamed(prof, disk, name, device, status):
    os.mknod(disk / "node", stat.S_IFCHR | 0o666, device)
    (disk / "link").symlink_to("node")
    before = {path: path.lstat()[:2] for path in disk.iterdir()}
    prof.run("record", "true")

    for command in (["record", "true"], ["merge", DEFAULT_FILE], ["export", "--format", "pprof"]):
        prof.run(command[0], "-o", disk / name, *command[1:], status=status)
        assert {path: path.lstat()[:2] for path in disk.iterdir()} == before


@pytest.mark.root
def test_device_is_not_replaced_by_the_earlier_recording(prof, disk):
    prof.run("record", "-o", disk / "out", "true")
    os.mknod(disk / "out.old", stat.S_IFCHR | 0o600, NULL)

    assert "out.old" in prof.error("record", "-o", disk / "out", "touch", disk / "ran")
    assert not (disk / "ran").exists()
    assert (disk / "out.old").is_char_device()


@pytest.mark.root
def test_block_device_is_refused(prof, disk):
    # No driver has the number 0.
    os.mknod(disk / "node", stat.S_IFBLK | 0o600, os.makedev(0, 0))
    prof.run("record", "true")
    for command in (["record", "true"], ["merge", DEFAULT_FILE], ["export", "--format", "pprof"]):
        result = prof.run(command[0], "-o", disk / "node", *command[1:], status=1)
        assert "block device" in result.stderr.splitlines()[-1]
