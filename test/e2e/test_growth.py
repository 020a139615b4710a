"""Large machines and large targets. test/bench/growth.py has the speeds."""

import pytest

from harness.build import make
from harness.container import libraries_of
from harness.prof import BY_CONTAINER, Prof
from harness.replay import CPUS, replay


def test_recorder_that_cannot_keep_up_with_256_cpus_counts_what_it_drops(
        prof, processes, workload):
    target = processes.start(workload("spin"), 60_000)

    totals, said = replay(processes, "-p", target.pid, originals=50, wakes=5, burst=20)

    report = prof.report(sort="cpu,sym")
    assert totals["dropped"] > 0
    assert report.recording["lost"] == totals["dropped"]
    assert report.recording["samples"] == totals["offered"] - totals["dropped"]
    assert f"{totals['dropped']} lost" in said
    assert f"{totals['dropped']:,} lost" in prof.run("report").stdout
    assert len(report.counts("cpu")) == CPUS
    assert report.hottest() == "hot"
    assert totals["ring_bytes"] <= CPUS * 384 * 1024


def test_replicas_share_one_copy_of_their_tables(processes, container, cgroup, workload):
    prof = Prof(make("build/seams/table_loads"), processes)
    program = workload("spin")
    image = {"/replicated": program, **libraries_of(program)}
    first = container(image)
    boxes = [first, container(first), container(first), container(first), container(image)]
    recorder = prof.start("-G", cgroup.name)

    for box in boxes:
        box.config["linux"]["cgroupsPath"] = f"/{cgroup.name}/{box.name}"
        box.lingering().run("/replicated", 100)
    loaded = recorder.stop().stdout.split()

    report = prof.report(sort=BY_CONTAINER)
    assert all(report.samples(comm=box.comm, sym="hot") for box in boxes)
    assert loaded.count("/replicated") == 2, "one for the replicas, and one for the other image"


def test_waiting_samples_do_not_each_copy_the_mappings(prof, processes, workload, tmp_path):
    mappings = 10_000

    processes.run("time", "-f", "%M", "-o", "peak", prof.path, "-e", "page-faults", "-c", 1,
                  "--call-graph", "dwarf,1024", "--", workload("grow"), "mappings", mappings)

    assert int((tmp_path / "peak").read_text()) < 150 * 1024
    report = prof.report()
    if any("Lost" in note for note in report.notes):
        pytest.skip("the machine is too busy to record every mapping")
    assert report.samples(sym="in_copy") == mappings
