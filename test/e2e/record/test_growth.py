"""Large machines and large targets. test/bench/growth.py has the speeds."""

import pytest

from harness.build import make
from harness.container import libraries_of
from harness.many_cpus import CPUS, record_many_cpus
from harness.prof import BY_CONTAINER, Prof


def test_recorder_that_cannot_keep_up_with_256_cpus_counts_what_it_drops(
        prof, processes, workload):
    target = processes.start(workload("spin"), 60_000)

    totals, said = record_many_cpus(processes, "-p", target.pid, originals=50, wakes=5, burst=20)

    report = prof.report(sort="cpu,sym")
    assert totals["dropped"] > 0
    assert report.recording["lost"] == totals["dropped"]
    assert report.recording["samples"] == totals["offered"] - totals["dropped"]
    assert f"{totals['dropped']} lost" in said
    assert f"{totals['dropped']:,} lost" in prof.run("report").stdout
    assert len(report.counts("cpu")) == CPUS
    assert report.hottest() == "hot"
    assert totals["ring_bytes"] <= CPUS * 384 * 1024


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
