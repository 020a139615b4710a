"""Folded text as input, in the forms in which people save it."""

import json
import random

import pytest

from harness.build import RECORDINGS
from harness.saved_text import SAVED_FORMS

TEXT = "main;parse;operator new(unsigned long) 30\nmain;read;vfs_read_[k] 12\nmain 8\n"
COUNTS = {"operator new(unsigned long)": 30, "vfs_read": 12, "main": 8}
FORMS = {
    **{name: save(TEXT) for name, save in SAVED_FORMS.items()},
    "blanks": TEXT.replace(" 12\n", "\t 12  \n  ").encode(),
    "whole fractions": TEXT.replace(" 12", " 12.00").encode(),
    "exponents": TEXT.replace(" 30", " 3e+01").replace(" 8", " 800E-2").encode(),
    "counts of nothing": (TEXT + "main;idle 0\n").encode(),
    "long first line": ("caller;" * 30_000 + TEXT).encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="text"):
        (tmp_path / name).write_text(text)
        return name

    return save


def percents(report):
    return {row["sym"]: row["percent"] for row in report.rows}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(prof, tmp_path, form):
    (tmp_path / "text").write_bytes(FORMS[form])
    report = prof.report("text", sort="dso,sym")

    assert report.counts() == COUNTS and not report.notes
    assert report.counts(dso="[kernel.kallsyms]") == {"vfs_read": 12}


def test_our_own_export_reads_back(prof, workload):
    counts = prof.record("-e", "cpu-clock:u", workload("spin", "-static"), 50).counts()
    prof.run("export", "-o", "text")

    assert prof.report("text").counts()["hot"] == counts["hot"] > 0


def test_counts_of_several_files_are_added_as_they_stand(prof, saved):
    files = saved("main;a 3000000000000\nmain;b 1\n", "one"), saved("main;b 999999999999\n", "two")

    assert percents(prof.report(*files)) == {"a": 75, "b": 25}
    assert prof.folded(*files) == {("host", "[folded]", "main", "a"): 3 * 10**12,
                                   ("host", "[folded]", "main", "b"): 10**12}


@pytest.mark.parametrize("command", ["export --format=folded", "export --format=pprof", "script",
                                     "merge"])
def test_a_round_trip_keeps_each_weight(prof, saved, processes, command):
    chance = random.Random(command)
    names = ["main", "f(int, char*)", "a::b<c d>::e", "worker 7", "add", "é", "read_[k]", "1234"]
    stacks = {tuple(chance.choices(names, k=chance.randint(1, 6))):
              chance.randint(1, 10**chance.randint(0, 12)) for _ in range(200)}
    saved("".join(f"{';'.join(stack)} {count}\n" for stack, count in stacks.items()))

    output = "-o -" if command == "merge" else ""
    processes.run("sh", "-c", f"{prof.path} {command} text {output} >back")

    added = 4 if command.endswith("folded") else 2
    assert {stack[added:]: count for stack, count in prof.folded("back").items()} == stacks


def test_fractions_keep_their_shares(prof, saved):
    report = prof.report(saved("m;a 0.4\nm;b .3\nm;c 0.6\nm;d 1.199999\nm;d 1e-6\n"))

    assert percents(report) == {"a": 16, "b": 12, "c": 24, "d": 48}
    assert "first in line 1 of text" in report.notes[0]
    assert "m;d 1.200000\n" in prof.run("export", "text").stdout
    assert percents(prof.report("text", saved("m;b 1\nm;e 9\n", "whole")))["b"] == 10.4
    assert "one at a time" in prof.error("report", "text", saved("a 20000000000000\n", "large"))


def test_noise_goes_by_the_counts(prof, saved):
    def noise(scale):
        sides = [saved(f"m;a {a * scale}\nm;b {b * scale}\n", str(a)) for a, b in [(5, 5), (6, 4)]]
        rows = json.loads(prof.run("diff", "--json", *sides).stdout)["rows"]
        return {row["noise"] for row in rows}

    assert (noise(10), noise(1000)) == ({True}, {False})


@pytest.mark.parametrize("first, words", [
    ("Attaching 1 probe...\n\n^C\n", "up to line 3 of text has no count"),
    ("Profiling PID 0\n", "Line 1 of text was read as a stack")])
def test_a_banner_gets_a_note(prof, saved, first, words):
    report = prof.report(saved(first + TEXT))
    assert report.counts() == COUNTS and words in report.notes[0]


def test_a_lone_count_is_of_samples_without_a_stack(prof, saved):
    assert prof.report(saved(" 50\n" + TEXT)).shares()["main"] == 8


def test_a_stack_may_start_like_a_prompt(prof, saved):
    assert prof.report(saved("$ (jquery.js:1);b 9\nFoo$ 2\n")).counts() == {"b": 9, "Foo$": 2}


def test_a_repeat_is_told_in_samples(prof, saved):
    assert "left out of text: 50." in prof.report(saved(TEXT), "text").notes[0]


def test_it_compares_with_a_recording_by_share(prof, saved):
    sides = RECORDINGS / "version1.prof", saved("main;hot 3\nmain;cold 1\n")
    rows = json.loads(prof.run("diff", "--json", "--sort=sym", *sides).stdout)["rows"]
    assert {row["sym"]: row["delta"] for row in rows} == {"hot": -25, "cold": 25}


def test_a_name_may_end_in_a_number(prof, saved):
    assert prof.report(saved("m;worker 1 5\nm;b 2\n")).counts() == {"worker 1": 5, "b": 2}
    assert prof.report(saved("m;worker 1; 5\n")).counts() == {"worker 1": 5}


@pytest.mark.parametrize("content, words", [
    (b"a;b 1\r\n\r\na;c\r\n", "line 3 of text is no folded stack"),
    (b"main;par\nse;read 4\n", "line 1 of text is no folded stack"),
    (b"a 1\na;b -2\n", "line 2 of text has a count that"),
    (b"a;b 1,234\n", "line 1 of text has a count that"),
    (b"\nm;a 10 20\nm;b 30 5\n", "line 2 of text and the rest have two counts"),
    (b" 3 4\na 10 20\n", "line 1 of text and the rest have two counts"),
    (TEXT.encode("utf-16"), "iconv"), (b"a;" * 3_000_000, "too large"),
    (b'{"$schema": "speedscope"}', "is JSON"), (b"\x28\xb5\x2f\xfd", "zstd -dc"),
    (b"heap profile: 1: 2 [3: 4] @ heap/1048576\n", "without ?debug="),
    (bytes(8) + b"\3" + bytes(31), "go tool pprof -proto")], ids=range(12))
def test_refusals(prof, tmp_path, content, words):
    (tmp_path / "text").write_bytes(content)
    assert words in prof.error("report", "text")


def test_a_banner_before_a_recording_is_no_folded_text(prof, tmp_path):
    recording = (RECORDINGS / "version1.prof").read_bytes()
    (tmp_path / "data").write_bytes(b"Welcome to Debian 12\n" + recording)
    assert prof.report("data").counts() == {"hot": 197}


def test_the_classes_of_a_glob_are_those_of_ascii(prof, saved):
    saved("a 1\nB 2\né 3\n+ 4\n")
    for name, chosen in {"alpha": "aB", "upper": "B", "lower": "a", "punct": "+"}.items():
        assert set(prof.report("text", "--symbols", f"[[:{name}:]]*").counts()) == set(chosen)


def test_given_stacks_are_not_called_missing(prof, saved):
    report = prof.run("report", saved(TEXT), "--children").stdout
    assert "parse" in report and "not recorded" not in report
