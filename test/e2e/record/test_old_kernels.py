"""The main job, with perf_event_open refusing what enterprise kernels lack."""

import pytest

from harness.build import make
from harness.prof import Prof


@pytest.fixture(params=["310", "418", "504"])
def old_prof(request, prof, processes, monkeypatch):
    monkeypatch.setenv("OLD_KERNEL", request.param)
    return Prof(make("build/seams/old_kernel"), processes)


@pytest.mark.alone
def test_containers_and_functions_are_named(old_prof, container, workload):
    program = {"/app/spin": workload("spin", "-static")}
    earlier, later = container(program), container(program)
    running = earlier.gated("/app/spin", 100)

    recorder = old_prof.start("-a")
    running.work()
    old_prof.outlive(recorder, later, later.held("/app/spin", 100), "hot")
    recorder.stop()

    report = old_prof.report(sort="container,comm,sym")
    for box in (earlier, later):
        assert report.hottest("container", comm=box.name) == box.name
        assert report.hottest(comm=box.name) == "hot"
    assert report.recording["complete"]


def test_a_command_has_whole_stacks_after_its_exec(old_prof, workload):
    old_prof.run("record", "sh", "-c", f"exec {workload('split')} 200")
    stacks = old_prof.folded("--symbols", "sixty")
    assert stacks
    assert all("main" in stack and "[cut]" not in stack for stack in stacks)


def test_check_names_what_is_missing(old_prof):
    assert "Linux 5.12" in old_prof.run("check").stdout
