"""prof diff: time and shares, noise, renamed programs, and sides taken from one recording."""

import json
import random
import re

import pytest

from harness.made_up import Work, write_recording
from harness.terminal import on_terminal

FAULTS = ("-e", "page-faults:u", "--call-graph", "none")


def diff(prof, *args, status=0):
    return json.loads(prof.run("diff", "--json", *args, status=status).stdout)["rows"]


@pytest.fixture
def record(prof, workload):
    def run(output, *shares, flags=(), period=10):
        prof.run("-o", output, *FAULTS, "-c", period, workload("shares", *flags),
                 *(50 * share for share in shares))
    return run


@pytest.fixture
def made_up(tmp_path):
    return lambda name, seconds, *work: write_recording(tmp_path / name, seconds, work)


@pytest.fixture
def screen(prof, tmp_path):
    def run(*args, **options):
        return on_terminal([prof.path, "diff", *args], cwd=tmp_path, **options).splitlines()
    return run


def rows_of(lines):
    return [line.split() for line in lines if not line.startswith(("#", "prof:"))]


@pytest.fixture
def releases(made_up):
    """The new one takes 1.96 times the CPU, and was recorded for twice as long at half the rate."""
    made_up("old", 10, Work("main;checksum", 650), Work("main;handle;validate", 650))
    made_up("new", 20, Work("main;checksum", 650, ms=2), Work("main;handle;validate", 1898, ms=2))


@pytest.mark.parametrize("least_seconds", [0, 3], ids=["a job", "a steady load"])
@pytest.mark.slow_unless("job")
def test_a_release_that_takes_twice_the_cpu(prof, screen, workload, least_seconds):
    prof.run("-o", "a", workload("release"), 400, 100, least_seconds)
    prof.run("-o", "b", workload("release"), 400, 580, least_seconds)

    lines = screen("a", "b")
    headline = next(line for line in lines if line.startswith("#"))
    ratio = re.fullmatch(r"# [\d.]+ -> [\d.]+ (?:cores|s of CPU) \(([\d.]+)x\)", headline)
    assert ratio and float(ratio[1]) == pytest.approx(1.96, abs=0.25), lines
    rows = {row[-1]: row for row in rows_of(lines)}
    assert next(iter(rows)) == "validate" and "~" not in rows["validate"], lines
    assert "~" in rows["checksum"], lines


def test_a_command_that_was_stopped_is_compared_in_cores(prof, screen, workload):
    prof.run("-o", "short", "-d", 0.3, workload("release"), 60000, 0, 0, status=None)
    prof.run("-o", "long", "-d", 1.2, workload("release"), 60000, 0, 0, status=None)

    lines = [line for line in screen("short", "long") if line.startswith("#")]
    assert " cores (" in lines[0] and " s of CPU (" in lines[1]


def test_a_terminal_goes_by_time_and_a_pipe_by_share(prof, screen, releases):
    lines = screen("old", "new")
    assert lines[0] == "# 0.13 -> 0.25 cores (1.96x)"
    assert lines[1].startswith("# In 10.00 -> 20.00 s, that is 1.30 -> 5.10 s of CPU (3.92x)")
    assert rows_of(lines) == ["0.065 0.190 +0.125 2.92x app [.] validate".split(),
                              "0.065 0.065 +0.000 ~ 1.00x app [.] checksum".split()]

    piped = prof.run("diff", "old", "new").stdout.splitlines()
    assert piped[0] == lines[0]
    assert rows_of(piped) == ["50.00% 74.49% +24.49 app [.] validate".split(),
                              "50.00% 25.51% -24.49 app [.] checksum".split()]
    assert screen("old", "new", "--stdio") == piped
    assert rows_of(screen("old", "new", "--by", "share")) == rows_of(piped)
    assert rows_of(prof.run("diff", "old", "new", "--by=time").stdout.splitlines()) == rows_of(
        lines)
    assert rows_of(screen("old", "new", "--by", "seconds"))[0][:3] == ["0.650", "3.796", "+3.146"]


def test_json_has_both_and_judges_by_the_measure(prof, releases):
    whole = json.loads(prof.run("diff", "--json", "old", "new").stdout)
    assert (whole["old_cores"], whole["new_cores"], whole["delta_cores"]) == (0.13, 0.2548, 0.1248)
    checksum = {"old": 50, "new": 25.51, "delta": -24.49, "old_cores": 0.065, "new_cores": 0.065,
                "delta_cores": 0, "old_cpu_seconds": 0.65, "new_cpu_seconds": 1.3,
                "delta_cpu_seconds": 0.65, "dso": "app", "sym": "checksum"}
    assert whole["rows"][1] == {**checksum, "noise": False}
    assert diff(prof, "old", "new", "--by", "time")[1] == {**checksum, "noise": True}


def test_a_limit_goes_by_share_unless_asked(prof, screen, releases):
    assert "(1.96x)" in screen("old", "new", "--fail-above", 30)[0]
    failure = prof.run("diff", "old", "new", "--by", "time", "--fail-above", 30, status=1)
    assert "app validate grew by 96.00 points" in failure.stderr
    prof.run("diff", "old", "new", "--by", "time", "--fail-above", 97)


def test_children(prof, screen, made_up):
    made_up("old", 1, Work("main;handle;?1;?2", 200), Work("main;log", 200))
    made_up("new", 1, Work("main;handle;?3;?4", 300), Work("main;handle;handle;parse", 300),
            Work("main;log", 200))

    rows = diff(prof, "old", "new", "--children", "--by", "time")
    assert {row["sym"]: (row["old_cores"], row["new_cores"]) for row in rows} == {
        "main": (0.4, 0.8), "handle": (0.2, 0.6), "[unknown]": (0.2, 0.3), "parse": (0, 0.3),
        "log": (0.2, 0.2)}
    assert [row[-1] for row in rows_of(screen("old", "new", "--children"))] == [
        "handle", "parse", "[unknown]", "log"]


@pytest.mark.parametrize("columns, lines", [(100, 30), (64, 12), (40, 40)])
def test_a_terminal_is_not_overfilled(prof, screen, made_up, columns, lines):
    grown = "shop::Basket<std::vector<" + "日本語, " * 30 + "int>>::reprice"
    shrunk = [Work(f"f{at}", 300, program="a-program-with-a-long-name") for at in range(50)]
    made_up("old", 20, *shrunk, Work("steady", 100))
    made_up("new", 20, Work(grown, 100), Work("steady", 100))

    shown = screen("old", "new", columns=columns, lines=lines)
    assert len(shown) == lines - 1
    assert max(len(line) + len(re.findall("[日本語]", line)) for line in shown) <= columns
    if columns > 40:
        assert rows_of(shown)[0][-1].endswith("reprice")
        assert shown[-1].startswith(f"# {52 - len(rows_of(shown))} more; ")
    assert grown in prof.run("diff", "old", "new").stdout


def release(program, functions, container="shop/cart/app"):
    return [Work(f"_start;main;{name}", 100, program=program, container=container)
            for name in functions]


def test_a_renamed_program_is_paired_by_time(prof, screen, made_up):
    made_up("old", 1, *release("app-v1", "abc", "shop/cart-7d9f8b-x2x4z/app"),
            *release("backup", "x", "ops/backup"))
    made_up("new", 1, *release("app-v2", "abbd", "shop/cart-55c6d9-bcdfg/app"),
            *release("rotate", "y", "ops/rotate"))

    rows = {row["sym"]: row
            for row in diff(prof, "old", "new", "--by", "time", "-s", "container,comm,dso,sym")}
    assert {name: row["delta_cores"] for name, row in rows.items()} == {
        "a": 0, "b": 0.1, "c": -0.1, "d": 0.1, "x": -0.1, "y": 0.1}
    for name in "abcd":
        assert rows[name].items() >= {
            "old_dso": "app-v1", "dso": "app-v2", "old_comm": "app-v1", "comm": "app-v2",
            "old_container": "shop/cart-7d9f8b-x2x4z/app"}.items()
    assert not {"old_dso", "old_comm", "old_container"} & {*rows["x"], *rows["y"]}
    assert "# Compared as one: app-v1 -> app-v2" in screen("old", "new")
    assert len(diff(prof, "old", "new")) == 8


@pytest.mark.parametrize("old, new", [
    (release("v1", "abcd"), release("v2", "abxy")),
    (release("v1", "abc"), release("v1", "abc") + release("v2", "abc")),
    (release("v1", "abc"), release("v2", "abc") + release("v3", "abc")),
    (release("v1", "a"), release("v2", "abcde")),
], ids=["half", "on both sides", "two fit", "a small part"])
def test_programs_that_are_no_pair(prof, made_up, old, new):
    made_up("old", 1, *old)
    made_up("new", 1, *new)

    assert not any("old_dso" in row for row in diff(prof, "old", "new", "--by", "time"))


def test_replicas_are_counted(screen, made_up):
    made_up("out", 1, *(Work("f", 100, container=f"stable-{at}") for at in range(4)),
            Work("f", 200, container="canary"))

    lines = screen("out", "--old-container", "stable*", "--new-container", "canary")
    assert lines[1].startswith("# With 4 -> 1 containers, that is 0.10 -> 0.20 cores each (2.00x)")


@pytest.mark.parametrize("by", ["share", "time"])
@pytest.mark.parametrize("light", [1000, 20000])
def test_a_few_heavy_samples_are_noisy_among_many_light_ones(prof, made_up, by, light):
    def side(name, heavy, moved=0):
        made_up(name, 10, Work("f", heavy, ms=30), Work("g", 40 - heavy, ms=30),
                Work("f", 100, ms=0.5), Work("h", light + moved, ms=0.5))

    chance = random.Random(1)
    for _ in range(5):
        side("old", sum(chance.random() < 0.5 for _ in range(40)))
        side("new", sum(chance.random() < 0.5 for _ in range(40)))
        prof.run("diff", "old", "new", "--by", by, "--fail-above", 0)
    side("old", 1)
    side("new", 39)
    assert " f grew" in prof.run("diff", "old", "new", "--by", by, "--fail-above", 0,
                                 status=1).stderr


def test_light_samples_are_exact_beside_heavy_ones(prof, made_up):
    made_up("old", 10, Work("slow", 40, ms=100), Work("fast", 1000, ms=0.1))
    made_up("new", 10, Work("slow", 50, ms=100), Work("fast", 1500, ms=0.1))

    assert {row["sym"]: row["noise"] for row in diff(prof, "old", "new", "--by", "time")} == {
        "slow": True, "fast": False}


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
    assert "no CPU time" in prof.error("diff", "faults", "faults", "--by", "time")
    assert "bytes or share" in prof.error("diff", "time", "time", "--by", "size", status=2)
    assert "OLD NEW" in prof.error("diff", "time", status=2)
    assert "stdin" in prof.error("diff", "-", "-", status=2)
