"""--rotate, --keep and --when-cpu, and a stream whose reader goes away."""

import re
import shutil
import socket
import subprocess

import pytest

from harness.process import TIMEOUT, wait_until


def recordings(directory):
    return sorted(path for path in directory.glob("*.prof"))


def test_no_sample_is_lost_or_doubled_between_files(prof, processes, workload, tmp_path):
    program = workload("shares", "-static")
    rotation = tmp_path / "rotation"
    # The pause keeps the rate so low that the rings hold the records of many seconds.
    loop = f'n=0; until [ -e done ]; do {program} 100 0 0; sleep 0.03; n=$((n+1)); done; echo $n'
    recorder = processes.start(prof.path, "-e", "page-faults:u", "-c", 1, "--call-graph", "none",
                               "--rotate", 1, "-o", rotation, "sh", "-c", loop)
    recorder.wait_for(lambda: len(recordings(rotation)) >= 3, "there are three files")
    (tmp_path / "done").touch()
    runs = int(recorder.finish().stdout)

    reports = [prof.report(path) for path in recordings(rotation)]
    assert all(report.recording["complete"] and not report.recording["lost"] for report in reports)
    assert all(report.samples(sym="first") for report in reports[:2])
    assert sum(report.samples(sym="first") for report in reports) == 100 * runs
    for path in recordings(rotation):
        assert re.fullmatch(rf"{re.escape(socket.gethostname())}-\d{{8}}T\d{{6}}Z(_\d)?\.prof",
                            path.name)
        assert path.stat().st_mode & 0o077 == 0


def test_only_its_own_oldest_files_go_even_after_a_restart(prof, processes, tmp_path):
    rotation = tmp_path / "rotation"
    options = ("--rotate", 1, "--keep", 3, "-o", rotation, "true")
    for _ in range(2):
        prof.run(*options)
    first, second = recordings(rotation)
    assert prof.report(first).recording["frequency"] == 97
    lookalike = shutil.copy(first, rotation / re.sub(r"-\d{8}T", "-20000101T", first.name))
    (rotation / "edited").write_text("notes")
    (rotation / "edited").rename(second)
    first_inode = first.stat().st_ino
    held = first.open()

    for _ in range(4):
        prof.run(*options)

    with held:
        assert first_inode not in {path.stat().st_ino for path in recordings(rotation)}
    assert lookalike.exists() and second.read_text() == "notes"
    assert len(recordings(rotation)) == 3 + 2


def test_two_recorders_do_not_share_a_directory(prof, processes, tmp_path):
    options = ("--rotate", "1h", "-o", "rotation")
    recorder = processes.start(prof.path, *options, "cat")
    recorder.wait_for(lambda: recordings(tmp_path / "rotation"), "it records")
    assert "another prof" in prof.error(*options, "true")


@pytest.mark.alone
@pytest.mark.parametrize("options", [
    ("--keep", 2), ("--rotate", 1), ("--rotate", 1, "-o", "-"), ("--rotate", "10ms", "-o", "d"),
    ("--when-cpu", 1, "true")], ids=str)
def test_wrong_usage(prof, options):
    prof.error(*options, status=2)


@pytest.mark.alone
def test_when_cpu_waits_for_its_own_container(prof, processes, container, spin_image, tmp_path):
    watched, neighbour = container(spin_image), container(spin_image)
    running = watched.gated("/spin", 60_000)
    recorder = processes.start(prof.path, "--container", watched.name, "--when-cpu", 0.1, "-d", 0.3)
    neighbour.run("/spin", 700)
    assert recorder.is_running() and not (tmp_path / "prof.data").exists()

    running.release()
    recorder.finish()

    assert prof.report().hottest(comm=watched.comm) == "hot"


def test_when_cpu_ends_with_its_target_and_leaves_no_file(prof, processes, tmp_path):
    target = processes.start("cat")
    recorder = processes.start(prof.path, "-p", target.pid, "--when-cpu", 0.5)
    wait_until(lambda: list(tmp_path.glob("prof.data.*")), "it has started")
    target.finish()

    assert re.search("nothing was recorded|no process", recorder.finish(status=1).stderr)
    assert not list(tmp_path.iterdir())


def test_a_stream_ends_quietly_with_its_reader(prof, processes):
    target = processes.start("cat")
    with subprocess.Popen([prof.path, "-p", str(target.pid), "-e", "cpu-clock:u", "-o", "-"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        assert recorder.stdout.read(4)
        recorder.stdout.close()
        assert recorder.wait(TIMEOUT) == 0
        assert b"pipe" not in recorder.stderr.read()
    assert target.is_running()
