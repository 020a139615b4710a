"""A sample is named from the maps that its process had at that moment."""

import os
import shutil
from itertools import groupby

import pytest


def test_fork_inherits_the_maps(prof, workload):
    report = prof.record(workload("tasks"), "fork", 150)

    assert report.hottest("pid", sym="in_child") != report.hottest("pid", sym="in_main")
    assert report.hottest("comm", sym="in_child") == "tasks"


def test_exec_replaces_the_maps_and_the_comm(prof, workload):
    # Without PIE, both programs lie at one address.
    report = prof.record(workload("tasks", "-no-pie"), "exec", 150,
                         workload("spin", "-no-pie"), 150)

    assert len(report.counts("pid")) == 1
    assert report.hottest(comm="tasks") == "in_main"
    assert report.hottest(comm="spin") == "hot"


def test_threads_share_the_maps(prof, workload):
    report = prof.record(workload("tasks"), "threads", 150)

    assert len(report.counts("pid")) == 1
    assert {report.hottest(tid=tid) for tid in report.counts("tid")} == {
        "in_main", "in_early_thread", "in_late_thread"}
    assert report.hottest(comm="early") == "in_early_thread"


def test_leader_exits_during_the_recording(prof, workload):
    assert prof.record(workload("tasks"), "leaderless", 200).hottest() == "in_survivor"


def test_leader_exited_before_the_recording(prof, workload, processes):
    tasks = processes.gated(workload("tasks"), "leaderless", 200)
    assert prof.follow(tasks).hottest() == "in_survivor"


def test_another_library_at_the_same_address(prof, workload):
    first, second = (workload("plugin", "-shared", "-fPIC", f"-DHOT={name}")
                     for name in ("in_first", "in_other"))

    result = prof.run("record", "-e", "cpu-clock:u", "--call-graph", "none", workload("reload"),
                      first, 100, second, 200, first, 300)

    assert len(set(result.stdout.split())) == 1, "the loader did not use the address again"
    names = prof.run("script", "-G", "-F", "sym", "-S", "in_first,in_other").stdout.split()
    assert [name for name, _ in groupby(names)] == ["in_first", "in_other", "in_first"]
    assert len(names) > 0.8 * prof.report().samples()


@pytest.mark.root
@pytest.mark.parametrize("note", ["sha1", "none"], ids=["build-id", "no build-id"])
@pytest.mark.parametrize("change", ["deleted", "replaced"])
@pytest.mark.parametrize("when", ["before", "during"])
def test_program_file_changes_while_it_runs(prof, workload, processes, tmp_path, note, change,
                                            when):
    def install(name):
        built = workload("spin", f"-DHOT={name}", f"-Wl,--build-id={note}")
        os.replace(shutil.copy(built, tmp_path / "new"), tmp_path / "server")

    install("in_one")
    server = processes.gated("./server", 200)
    recorder = prof.start("-p", server.pid) if when == "during" else None
    if change == "deleted":
        (tmp_path / "server").unlink()
    else:
        install("in_two")
    recorder = recorder or prof.start("-p", server.pid)
    server.work()
    recorder.stop()

    assert prof.report().hottest() == "in_one"


@pytest.mark.root
def test_program_in_a_memfd(prof, workload):
    report = prof.record_held(workload("tasks"), "memfd", 0, workload("spin"), 200)

    assert report.hottest() == "hot"
    assert "memfd:copy" in report.hottest("dso")
