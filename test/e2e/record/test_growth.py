"""Large machines and large targets. test/bench/growth.py has the speeds."""

import pytest

from harness.build import make
from harness.container import libraries_of
from harness.many_cpus import CPUS, IN_A_PAUSE, record_many_cpus
from harness.prof import BY_CONTAINER, Prof


def test_recorder_that_cannot_keep_up_with_256_cpus_counts_what_it_drops(
        prof, processes, workload):
    target = processes.start(workload("spin"), 60_000)

    totals, said = record_many_cpus(processes, "-p", target.pid, originals=50, wakes=5, burst=40)

    report = prof.report(sort="cpu,sym")
    assert totals["dropped"] > 0
    assert report.recording["lost"] == totals["dropped"]
    assert report.recording["samples"] == totals["offered"] - totals["dropped"]
    assert f"{totals['dropped']} lost" in said
    assert f"{totals['dropped']:,} lost" in prof.run("report").stdout
    assert len(report.counts("cpu")) == CPUS
    assert report.hottest() == "hot"


def test_the_rings_of_256_cpus_outlast_a_pause(prof, processes, workload):
    target = processes.start(workload("spin"), 60_000)

    totals, _ = record_many_cpus(processes, "-p", target.pid, originals=50, wakes=2,
                                 burst=IN_A_PAUSE)

    assert totals["dropped"] == 0 and prof.report().recording["samples"] == totals["offered"]
    assert totals["ring_bytes"] <= 256 << 20


def test_walkers_change_no_report(prof, processes, workload, monkeypatch):
    """The samples are so few that all could wait for their tables, however slow the machine."""
    target = processes.start(workload("split"), 60_000)
    monkeypatch.setenv("REPLAY_FILE", "originals")
    reports = []

    for walkers in 0, 1, 3:
        totals, _ = record_many_cpus(processes, "-p", target.pid, "-e", "cpu-clock:u",
                                     originals=200, wakes=4, burst=2, walkers=walkers)
        assert len(totals["walkers_ns"]) == walkers
        reports.append((prof.folded(), prof.report(sort="cpu").counts("cpu")))

    assert reports[0] == reports[1] == reports[2]
    assert any("main" in stack and "sixty" in stack for stack in reports[0][0])


@pytest.mark.slow
def test_replicas_share_one_copy_of_their_tables(processes, container, cgroup, workload):
    prof = Prof(make("build/seams/table_loads"), processes)
    program = workload("spin")
    image = {"/replicated": program, **libraries_of(program)}
    first = container(image)
    boxes = [first, container(first), container(first), container(first), container(image)]
    recorder = prof.start("-G", cgroup.name)

    for box in boxes:
        box.config["linux"]["cgroupsPath"] = f"/{cgroup.name}/{box.name}"
        box.held("/replicated", 100)
    loaded = recorder.stop().stdout.split()

    report = prof.report(sort=BY_CONTAINER)
    assert all(report.samples(comm=box.comm, sym="hot") for box in boxes)
    assert loaded.count("/replicated") == 2, "one for the replicas, and one for the other image"


def test_each_of_many_new_mappings_is_named(prof, workload):
    # The rings hold the records of this many, so a late recorder loses none.
    mappings = 1000

    report = prof.record("-e", "page-faults", "-c", 1, "--call-graph", "dwarf,1024", "--",
                         workload("grow"), "mappings", mappings)

    assert report.samples(sym="in_copy") == mappings
