"""prof diff: real changes, noise, and sides taken from one recording."""

import json

import pytest

FAULTS = ("-e", "page-faults:u", "--call-graph", "none")


def diff(prof, *args, status=0):
    return json.loads(prof.run("diff", "--json", *args, status=status).stdout)["rows"]


@pytest.fixture
def record(prof, workload):
    def run(output, *shares, flags=(), period=10):
        prof.run("-o", output, *FAULTS, "-c", period, workload("shares", *flags),
                 *(50 * share for share in shares))
    return run


def test_only_a_real_change_fails(prof, record):
    record("old", 200, 400, 400)
    # Another layout, length and rate: only names and shares can match.
    record("same", 300, 600, 600, flags=("-no-pie", "-O2"), period=25)
    record("heavier", 300, 350, 350)

    same = diff(prof, "old", "same", "--fail-above", 2)
    assert {row["sym"] for row in same if min(row["old"], row["new"]) > 15} == {
        "first", "second", "third"}
    grown = diff(prof, "old", "heavier", "--fail-above", 2, status=1)[0]
    assert grown["sym"] == "first" and not grown["noise"] and 7 < grown["delta"] < 13
    assert grown["delta"] == pytest.approx(grown["new"] - grown["old"], abs=0.02)
    failure = prof.run("diff", "old", "heavier", "--fail-above", 2, status=1)
    assert "shares first grew by" in failure.stderr
    assert next(line for line in failure.stdout.splitlines() if line[0] != "#").endswith("first")
    prof.run("diff", "old", "heavier", "--fail-above", 20)


def test_a_large_change_in_a_few_samples_is_noise(prof, record):
    record("old", 30, 70, 0, period=500)
    record("new", 70, 30, 0, period=500)

    assert all(row["noise"] for row in diff(prof, "old", "new", "--fail-above", 0))
    assert " ~ " in prof.run("diff", "old", "new").stdout.splitlines()[3]


def test_two_containers_and_two_times_of_one_recording(prof, container, cgroup, workload):
    stable, canary = (container({"/shares": workload("shares", "-static")}, parent=cgroup.name)
                      for _ in range(2))
    recorder = prof.start(*FAULTS, "-c", 10, "-G", cgroup.name)
    stable.held("/shares", 0, 5000, 5000)
    canary.held("/shares", 5000, 2500, 2500)
    recorder.stop()

    grown = diff(prof, "--old-container", stable.name, "--new-container", canary.name)[0]
    assert grown["sym"] == "first" and grown["old"] < 2 and grown["new"] > 35
    assert all(row["delta"] == 0 for row in diff(prof, "--old-time", "0,", "--new-time", ",999"))
    assert "new side has no samples" in prof.error("diff", "--old-time", "0,", "--new-time", "999,")


def test_sides_that_cannot_be_compared(prof, workload):
    prof.run("-o", "time", workload("spin"), 20)
    prof.run("-o", "faults", "-e", "page-faults", "-c", 1, workload("spin"), 1)

    assert "page-faults" in prof.error("diff", "time", "faults")
    assert "OLD NEW" in prof.error("diff", "time", status=2)
    assert "stdin" in prof.error("diff", "-", "-", status=2)
