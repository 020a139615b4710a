"""The first screen: what each container used, and what held it back."""

import re

import pytest

QUARTER_CORE = {"resources": {"cpu": {"quota": 5_000, "period": 20_000}}}


def summary_line(prof, box):
    lines = [line for line in prof.run("report").stdout.splitlines()
             if line.startswith(f"# {box.name}")]
    assert len(lines) == 1, lines
    return lines[0]


@pytest.mark.parametrize("early", [True, False], ids=["already running", "started later"])
@pytest.mark.slow_unless("later")
def test_quarter_of_a_core_shows_its_limit_and_its_throttling(prof, container, cgroup, spin_image,
                                                              early):
    box = container(spin_image, linux=QUARTER_CORE, parent=cgroup.name)
    running = box.gated("/spin", 600) if early else None
    recorder = prof.start("-G", cgroup.name)
    (running or box.gated("/spin", 600)).work()
    recorder.stop()

    summary = prof.report().container(box.name)
    assert summary["limit"] == 0.25
    # On a busy machine it often waits for a CPU before it has used its quota.
    assert 0 < summary["throttled"] <= 100
    assert 0 < summary["cores"] < 0.3
    assert re.search(r" 0\.25 +\d+% +\d+% +hot \d+%", summary_line(prof, box))


def test_container_without_a_limit(prof, container, spin_image):
    box = container(spin_image)
    prof.follow(box.gated("/spin", 300), "-G", box.cgroup)

    report = prof.report(sort="container")
    summary = report.container(box.name)
    assert (summary["limit"], summary["throttled"]) == (None, None)
    assert summary["hottest"] == "hot"
    assert summary["samples"] == report.samples(container=box.name)
    cpu_seconds = sum(map(int, prof.run("script", "-F", "period").stdout.split())) / 1e9
    assert summary["cores"] * report.recording["seconds"] == pytest.approx(cpu_seconds, rel=0.25)


@pytest.mark.alone
def test_kernel_share_and_exit(prof, container, spin_image, workload):
    stays = container(spin_image)
    stays.gated("/spin", 0)
    leaves = container({"/kernel": workload("kernel", "-static")})
    recorder = prof.start("-a")
    running = leaves.held("/kernel", "read", 200)
    prof.wait_until_written(recorder, lambda report: report.samples(container=leaves.name))
    running.finish()
    leaves.remove()
    stays.hold_another("/spin", 200)
    prof.wait_until_written(recorder, lambda report: report.container(leaves.name)["exited"])
    recorder.stop()

    report = prof.report()
    # These percentages are of time, like the summary's: a late sample counts for more.
    shares = prof.report("--container", leaves.name, sort="dso").rows
    [in_kernel] = [row["percent"] for row in shares if row["dso"] == "[kernel.kallsyms]"]
    assert report.container(leaves.name)["kernel"] == pytest.approx(in_kernel, abs=1)
    assert [report.container(box.name)["exited"] for box in (leaves, stays)] == [True, False]
    assert "(exited)" in summary_line(prof, leaves)
    assert "(exited)" not in summary_line(prof, stays)
