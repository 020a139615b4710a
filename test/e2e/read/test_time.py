"""Finding a moment: --sort time, the chart of CPU time, and ranges that hold nothing."""

import json
import os
import random
import re
import time
from collections import Counter

import pytest

from harness.build import need
from harness.made_up import Work, write_recording
from harness.synthetic import SECOND, START
from harness.terminal import on_terminal

BARS = "▁▂▃▄▅▆▇█"
HOUR = 3600
USER_ONLY, NO_UNIT = {5: 1}, {4: 0}
RISING = [Work("f", 10, during=(0, 1)), Work("f", 30, during=(2, 3)), Work("g", 20, during=(2, 3)),
          Work("g", 20, during=(3, 4))]


def clock(seconds, form="%Y-%m-%dT%H:%M:%S"):
    return time.strftime(form, time.gmtime(seconds))


def text_rows(prof, *options):
    return [line.split()[1:] for line in prof.run("report", *options).stdout.splitlines()
            if line[0] != "#"]


def chart_of(text):
    """The line of the clock, and each line's peak and bars, which keep their columns."""
    axis, *lines = re.search(r"^# Cores, in slots of .*\n(?:.*\n)*?(?=# Busiest)", text,
                             re.M)[0].splitlines()
    start = axis.index("Peak") + len("Peak  ")
    return axis[start:], {line.split()[1]: (float(line.split()[2]), line[start:]) for line in lines}


def test_slots_are_clock_times_in_text_and_seconds_in_json(prof, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    write_recording(tmp_path / "prof.data", 4, RISING)

    report = prof.report("--time-quantum", 1, sort="time")
    assert [(row["time"], row["samples"]) for row in report.rows] == [(2, 50), (3, 20), (0, 10)]
    assert report.recording["time_quantum"] == 1
    assert text_rows(prof, "-s", "time", "--time-quantum", "1s") == [
        ["03:00:02"], ["03:00:03"], ["03:00:00"]]
    tenths = prof.report(sort="time").counts("time")
    assert (len(tenths), tenths[0.1], tenths[2.3]) == (30, 1, 5)
    assert ["03:00:02.300"] in text_rows(prof, "-s", "time")


def test_time_before_overhead_orders_the_rows_by_time(prof, tmp_path):
    write_recording(tmp_path / "prof.data", 4, RISING)
    options = ("-s", "time,overhead,sym", "--time-quantum", 1)

    assert [(row[0][-1], row[-1]) for row in text_rows(prof, *options)] == [
        ("0", "f"), ("2", "f"), ("2", "g"), ("3", "g")]
    assert [(row[0][-1], row[-1]) for row in text_rows(prof, *options, "--percent-limit", 20)] == [
        ("2", "f"), ("2", "g"), ("3", "g")]


def test_callers_count_in_their_own_slot(prof, tmp_path):
    write_recording(tmp_path / "prof.data", 2, [Work("a;f", 10, during=(0, 1)),
                                                Work("b;f", 30, during=(1, 2))])
    rows = prof.report("--children", "--time-quantum", 1, sort="time,sym").rows
    assert {(row["time"], row["sym"]): row["children_samples"] for row in rows} == {
        (0, "a"): 10, (0, "f"): 10, (1, "b"): 30, (1, "f"): 30}


def test_a_long_recording_has_longer_slots_and_dates(prof, tmp_path):
    write_recording(tmp_path / "prof.data", 24 * HOUR, [Work("f", 2)], START * SECOND + SECOND // 4)

    assert "slots of 10s" in prof.run("report", "-s", "time").stdout
    assert text_rows(prof, "-s", "time") == [["03:00:00.250"], ["15:00:00.250"]]
    write_recording(tmp_path / "prof.data", 48 * HOUR, [Work("f", 2)])
    assert text_rows(prof, "-s", "time", "--time-quantum", "1h") == [
        ["2023-11-15", "03:00:00"], ["2023-11-16", "03:00:00"]]


def test_slots_hold_the_samples_that_perf_dates_there(prof, processes, workload):
    """Without -k, the file has only the seconds since boot, and both show those."""
    processes.run(need("perf"), "record", "--quiet", "--no-buildid", "--no-bpf-event", "-e",
                  "cpu-clock", "-F", 997, "-o", "perf.data", workload("spin"), 200)
    script = processes.run("perf", "script", "-i", "perf.data", "--ns", "-F", "time").stdout
    rows = text_rows(prof, "perf.data", "-n", "-s", "time,overhead", "--time-quantum", "20500us")
    starts = [float(start) for _, start in rows]
    dated = Counter(max(start for start in starts if start <= float(line.strip(" :")))
                    for line in script.splitlines())

    assert len(rows) > 5
    assert [int(count) for count, _ in rows] == pytest.approx([dated[at] for at in starts], abs=1)


def test_what_cannot_be_sorted_by_time(prof, tmp_path):
    write_recording(tmp_path / "prof.data", 2 * HOUR, [Work("f", 4)])
    for form in "folded", "pprof":
        prof.run("export", "--format", form, "-o", form)
        assert "no time for each sample" in prof.error("report", "-s", "time", form)
    assert "no time for each sample" in prof.error("report", "-s", "time", "folded", "prof.data")
    assert "add --sort time" in prof.error("report", "--time-quantum", 1, status=2)
    assert "longer" in prof.error("report", "-s", "time", "--time-quantum", "1us", status=2)
    assert "only prof report" in prof.error("diff", "-s", "time", "folded", "folded", status=2)


def write_hours(directory, hours, spike=(0, 0)):
    """Six steady containers use 0.5 cores. In the spike, another one adds a whole core."""
    directory.mkdir()
    for hour in hours:
        first, end = (min(max(second - hour * HOUR, 0), HOUR) for second in spike)
        works = [Work("serve", HOUR // 10, ms, container=f"web-{at}")
                 for at, ms in enumerate((2000, 1000, 800, 600, 400, 200))]
        if end > first:
            works.append(Work("backup", end - first, 1000, container="cron", during=(first, end)))
        path = directory / clock(START + hour * HOUR, "node-%Y%m%dT%H%M%SZ.prof")
        write_recording(path, HOUR, works, (START + hour * HOUR) * SECOND)
        os.utime(path, (START + (hour + 1) * HOUR,) * 2)
    return directory


@pytest.mark.parametrize("seed", range(3))
def test_the_first_screen_leads_to_a_spike(prof, tmp_path, seed):
    chance = random.Random(seed)
    begin = chance.randrange(0, 3 * HOUR - 120, 10)
    end = begin + chance.randrange(10, 120, 10)
    folder = write_hours(tmp_path / "folder", range(3), (begin, end))
    screen = on_terminal([prof.path, "report", folder], cwd=tmp_path)

    options = f"--since {clock(START + begin)} --until {clock(START + end)}"
    assert re.search(rf"^# Busiest, 1\.50 cores \(average 0\.5\d\): {options}$", screen, re.M)
    spike = prof.report(folder, *options.split(), sort="container")
    assert (spike.recording["cores"], spike.hottest("container")) == (1.5, "cron")
    axis, lines = chart_of(screen)
    assert list(lines)[:3] == ["Together", "cron", "web-0"]
    assert [peak for peak, _ in lines.values()][:3] == [1.5, 1, 0.2]
    columns_an_hour = axis.index("05:00") - axis.index("04:00")
    columns = [at for at, bar in enumerate(lines["cron"][1]) if bar != BARS[0]]
    assert axis.startswith("03:00") and lines["cron"][1][columns[0]] == BARS[-1]
    assert [columns[0], columns[-1]] == [second * columns_an_hour // HOUR
                                         for second in (begin, end - 1)]
    assert options in prof.run("report", folder).stdout
    assert json.loads(prof.run("report", folder, "--json").stdout)["busiest"] == {
        "options": options, "cores": 1.5, "cores_estimated": False, "container": "cron"}


def test_the_chart_follows_the_filters_and_leaves_gaps_blank(prof, tmp_path):
    folder = write_hours(tmp_path / "folder", (0, 2), (60, 90))
    _, lines = chart_of(prof.run("report", folder, "--container", "web-1").stdout)

    assert lines == {"web-1": (0.1, "█" * 12 + " " * 12 + "█" * 12)}


def test_only_a_long_recording_or_a_directory_has_a_chart(prof, tmp_path):
    (tmp_path / "folder").mkdir()
    write_recording(tmp_path / "folder/short", 4, RISING)
    write_recording(tmp_path / "long", 20, RISING)
    write_recording(tmp_path / "since-boot", 20, RISING, 1234 * SECOND + SECOND // 3)
    third_second = f"--since {clock(START + 2)} --until {clock(START + 3)}\n"

    assert "Busiest" not in prof.run("report", "folder/short").stdout
    assert third_second in prof.run("report", "folder").stdout
    assert third_second in prof.run("report", "long").stdout
    assert ": --time 2,3\n" in prof.run("report", "since-boot").stdout
    assert chart_of(prof.run("report", "since-boot").stdout)[0].split()[:2] == ["0s", "2s"]


def write_spike_without_samples(path, event):
    """It starts half way through a second, so each account lies in two slots."""
    write_recording(path, 20, [Work("f", 10, during=(1, 2))], START * SECOND + SECOND // 2, event,
                    accounted_ms=[20, 180] + [0] * 8 + [1000] * 4 + [0] * 6)


def test_the_chart_has_the_time_that_a_clock_of_user_mode_never_sampled(prof, tmp_path):
    write_spike_without_samples(tmp_path / "prof.data", USER_ONLY)
    text = prof.run("report").stdout

    assert re.search(r"^# shop +~1\.00 ", text, re.M)
    assert (f"Busiest, ~1.00 cores (average ~0.21): --since {clock(START + 11)} "
            f"--until {clock(START + 14)}\n") in text


def test_an_event_that_is_not_time_has_no_chart(prof, tmp_path):
    write_spike_without_samples(tmp_path / "prof.data", NO_UNIT)
    report = json.loads(prof.run("report", "--json").stdout)

    assert report["containers"][0]["cores"] == 0.21
    assert "busiest" not in report


def test_the_bars_give_way_to_rows(prof, tmp_path):
    (tmp_path / "folder").mkdir()
    write_recording(tmp_path / "folder/long", 20, [
        Work(f"f{at}", 20, container=f"web-{at % 3}") for at in range(30)])

    def has_bars(lines, *options):
        screen = on_terminal([prof.path, "report", *options], 80, lines, cwd=tmp_path)
        assert "# Busiest" in screen and len(screen.splitlines()) < lines
        return BARS[-1] in screen

    assert has_bars(30, "folder/long") and has_bars(20, "folder")
    assert not has_bars(20, "folder/long") and not has_bars(30, "folder", "--sort", "sym")


def test_a_window_keeps_its_part_of_the_time_that_has_no_sample(prof, tmp_path):
    write_spike_without_samples(tmp_path / "prof.data", USER_ONLY)
    window = ("--since", clock(START + 11), "--until", clock(START + 13))
    prof.run("merge", "-o", "part", *window)

    for report in prof.report(*window), prof.report("part"):
        assert report.recording["cores"] == 1


def test_a_range_without_samples_says_what_the_files_hold(prof, tmp_path):
    folder = write_hours(tmp_path / "folder", (0, 1, 4, 5))
    held = "files hold 2023-11-15 03:00:00 UTC to 2023-11-15 09:00:00 UTC"

    for options in ("--until", "2023-11-14"), ("--since", "2023-11-16"):
        assert f"{held}, so check the date" in prof.error("report", folder, *options)
    assert f"{held}, with a gap there" in prof.error("flame", folder, "--since", "2023-11-15 05:30",
                                                     "--until", "06:00", "-o", "page.html")
    idle = prof.report(folder, "--since", "2023-11-15 04:00:01", "--until", "04:00:02")
    assert not idle.rows and f"The {held}." in idle.notes
    assert held in " ".join(prof.run("report", folder, "--time", "30000,").stdout.split())
