"""Cores against getrusage, for each kind of target, and the notes on what the samples miss."""

import re

import pytest

from harness.cpu_time import TOLERANCE, seconds_of, used_by
from harness.prof import resume, suspend, wait_for_flush

BURSTS = 1200


@pytest.fixture
def bursts(workload):
    return workload("bursts", "-static", "-pthread")


def cpu_notes(report):
    return [note for note in report.notes if "samples miss" in note or "an estimate" in note]


def assert_agrees(report, output, figures=None):
    seconds = seconds_of(report, figures or report.recording)
    rounding = 0.0005 * report.recording["seconds"]
    assert abs(seconds - used_by(output)) <= TOLERANCE * used_by(output) + rounding


def follow(prof, running, *options):
    recorder = prof.start(*options)
    running.work()
    recorder.stop()
    return running.finish().stderr


@pytest.mark.parametrize("mode, event", [("naps", "cpu-clock:u"), ("forks", "page-faults")])
def test_a_command_has_its_cpu_time_with_any_event(prof, bursts, mode, event):
    output = prof.run("-e", event, bursts, mode, BURSTS).stderr

    report = prof.report()
    assert_agrees(report, output)
    assert_agrees(report, output, report.containers[0])
    assert cpu_notes(report) == []


def test_short_threads_are_noticed_in_user_mode_alone(prof, bursts):
    output = prof.run("-e", "cpu-clock:u", "-F", 199, bursts, "threads", BURSTS).stderr

    report = prof.report()
    assert_agrees(report, output)
    assert "The samples miss about" in cpu_notes(report)[0]


def test_exits_that_no_clock_has_seen_make_an_estimate(prof, bursts):
    """A child's time reaches the COMMAND's clock only when that has waited for it."""
    prof.run("-e", "page-faults", "sh", "-c", f"({bursts} forks {BURSTS} &) | cat")

    report = prof.report()
    assert report.recording["cores_estimated"]
    assert "take to exit" in cpu_notes(report)[0]


def test_a_cgroup_that_is_given_twice_counts_once(prof, processes, cgroup, bursts):
    inner = cgroup.child("inner")
    running = processes.gated(*inner.command(bursts, "naps", BURSTS))
    output = follow(prof, running, "-G", f"{inner.name},{cgroup.name},/{cgroup.name}/")

    assert_agrees(prof.report(), output)


@pytest.mark.root
@pytest.mark.parametrize("option", ["-p", "-t"])
def test_a_process_or_thread_has_its_cpu_time(prof, processes, bursts, option):
    running = processes.gated(bursts, "naps", BURSTS)
    output = follow(prof, running, option, running.pid, "-e", "context-switches")

    assert_agrees(prof.report(), output)


def test_a_very_short_command_has_no_note(prof):
    assert cpu_notes(prof.record("sh", "-c", "/bin/true; /bin/true")) == []


@pytest.mark.parametrize("mode", ["threads", "forks"])
def test_short_threads_are_counted_and_a_cgroup_samples_them(prof, processes, cgroup, bursts, mode):
    options = ("-e", "cpu-clock", "-F", 199)
    running = processes.gated(*cgroup.command(bursts, mode, BURSTS))
    by_cgroup = prof.start(*options, "-G", cgroup.name, output="cgroup.data")
    output = follow(prof, running, *options, "-p", running.pid)
    by_cgroup.stop()

    report = prof.report()
    missed, used = map(float, re.search(r"miss ([\d.]+) s of the ([\d.]+) s .* -G",
                                        cpu_notes(report)[0]).groups())
    assert used - missed == pytest.approx(report.recording["samples"] / 199, abs=0.15 * used)
    assert "The samples miss" in prof.run("flame").stderr
    # Every thread may have ended before its first sample, and diff then has nothing to compare.
    assert ("The samples miss" if report.recording["samples"] else "no samples") in prof.run(
        "diff", "cgroup.data", "prof.data", status=None).stderr
    if mode == "threads":
        assert_agrees(report, output)
    else:
        assert report.recording["cores_estimated"]
    advised = prof.report("cgroup.data")
    assert_agrees(advised, output)
    assert cpu_notes(advised) == []
    assert advised.samples(sym="burst") > 0


@pytest.mark.root
def test_both_modes_end_the_estimate_of_one(prof, bursts):
    def note_on_a_function(event):
        prof.run("-e", event, bursts, "naps", 200)
        return cpu_notes(prof.report("--symbols", "burst"))

    assert "without :u" in note_on_a_function("cpu-clock:u")[0]
    assert note_on_a_function("cpu-clock") == []


@pytest.mark.root
def test_lost_samples_still_count(prof, processes, bursts):
    """The samples take 40 MB at the higher rate and 100 KB at the lower. Rings have 16 MB at most,
    and 256 KB at least."""
    def record(frequency):
        running = processes.gated(bursts, "naps", BURSTS)
        recorder = prof.start("-e", "cpu-clock", "-F", frequency, "--call-graph", "dwarf,8192",
                              "-p", running.pid)
        suspend(recorder)
        running.work()
        resume(recorder).stop()
        assert_agrees(prof.report(), running.finish().stderr)
        return cpu_notes(prof.report("--symbols", "burst"))

    [note] = record(20_000)
    assert "samples were lost" in note and "lower rate" in note
    assert record(49) == []


def test_each_container_has_the_time_of_its_cgroup(prof, container, cgroup, bursts, tmp_path):
    early, late = (container({"/bursts": bursts}, parent=cgroup.name) for _ in range(2))
    running = early.gated("/bursts", "threads", BURSTS)
    recorder = prof.start("-e", "context-switches", "-G", cgroup.name)
    wait_for_flush(tmp_path / "prof.data")
    running.work()
    other = late.held("/bursts", "naps", 100)
    recorder.stop()
    other.finish()

    report = prof.report()
    assert_agrees(report, running.finish().stderr, report.container(early.name))


def test_a_target_without_samples_gives_its_time_to_no_other(prof, processes, container, workload):
    box = container({"/touch": workload("touch", "-static")})
    faulting = box.gated("/touch", 3000, 0)
    spinning = processes.gated(workload("spin"), 300)
    recorder = prof.start("-e", "page-faults:u", "-c", 1000, "-p", f"{box.pid()},{spinning.pid}")
    faulting.work()
    spinning.work()
    recorder.stop()

    report = prof.report()
    assert report.recording["cores"] > 0
    assert [row["cores"] for row in report.containers] == [None]


def test_when_cpu_sees_threads_that_are_too_short_for_a_sample(prof, processes, bursts):
    running = processes.start(bursts, "threads", 10**7)
    recorder = processes.start(prof.path, "-p", running.pid, "--when-cpu", 0.05, "-d", 0.1)
    recorder.finish()
    running.kill()

    assert prof.report().recording["cores"] > 0
