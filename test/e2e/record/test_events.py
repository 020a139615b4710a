"""What causes a sample, and how often."""

import re

import pytest


def test_default_event_and_frequency(prof, workload):
    report = prof.record(workload("spin"), 300)

    assert report.recording["event"].split(":")[0] in ("cycles", "cpu-clock")
    assert report.recording["frequency"] == 997
    assert report.recording["samples"] == report.samples()
    assert report.hottest() == "hot"


@pytest.mark.parametrize("options, samples", [
    (["-e", "cpu-clock", "-F", 250], 100),
    (["-e", "task-clock", "-F", 2000], 800),
    (["-e", "cpu-clock", "-c", 2_000_000], 200)])
def test_rate(prof, workload, options, samples):
    # Without stacks the rings hold the whole run, so a late recorder loses nothing.
    report = prof.record(*options, "--call-graph", "none", workload("spin"), 400)

    assert report.recording["event"].startswith(options[1])
    period = min(map(int, prof.run("script", "-F", "period").stdout.split()))
    assert period == 400_000_000 // samples
    # The timer also runs in time that a hypervisor steals, which the workload does not count.
    most = report.recording["seconds"] * 1e9 / period + 10
    assert 0.75 * samples <= report.samples(sym="hot") <= most


@pytest.mark.parametrize("period", [1, 10])
def test_page_faults_are_counted(prof, workload, period):
    report = prof.record("-e", "page-faults", "-c", period, workload("kernel"), "fault", 500)
    # Each CPU that the program visits keeps its own remainder of the period.
    assert report.samples(sym="touch_page") == pytest.approx(500 / period, abs=period - 1)


@pytest.mark.root
def test_modifiers_choose_the_mode(prof, workload):
    command = [workload("tasks"), "exec", 150, workload("kernel"), "read", 150]

    user = prof.record("-e", "cpu-clock:u", *command)
    kernel = prof.record("-e", "cpu-clock:k", *command)

    assert user.hottest() == "in_main"
    assert user.samples(dso="[kernel.kallsyms]") == 0
    assert kernel.hottest("dso") == "[kernel.kallsyms]"
    assert kernel.samples(sym="in_main") == 0


def test_several_events_get_a_table_each(prof, workload):
    # Software event 5 is minor-faults.
    events = ["page-faults:u", "software/config=5,config1=0/u"]
    prof.run("-e", ",".join(events), "-c", 1, workload("kernel"), "fault", 500)

    assert re.findall(r"^# [\d,]+ samples of (\S+)", prof.run("report").stdout, re.M) == events
    assert prof.report(sort="event,sym").counts("event", sym="touch_page") == dict.fromkeys(
        events, 500)
