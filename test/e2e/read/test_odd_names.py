"""Markup, quotes, semicolons, newlines, escape codes and invalid UTF-8 stay text."""

import json
import subprocess

import pytest

from harness.exports import perf_counts, pprof, pprof_counts
from harness.odd_names import ODD_NAMES, SAMPLES_EACH, assert_plain_text, write_odd_recording

SHOWN = {shown: SAMPLES_EACH for shown in ODD_NAMES.values()}
IN_JSON = {name.decode(errors="backslashreplace") for name in ODD_NAMES}


@pytest.fixture
def output(prof, tmp_path):
    """The output of a command on the odd recording."""
    write_odd_recording(tmp_path / "prof.data")
    return lambda *args: subprocess.run([prof.path, *args], cwd=tmp_path, check=True,
                                        capture_output=True).stdout


@pytest.mark.parametrize("command", [
    "report", "report -g --children", "report --sort sym,srcline", "script",
    "script -F +container,+srcline", "script -G", "diff prof.data prof.data"])
def test_text_shows_them_escaped(output, command):
    text = assert_plain_text(output(*command.split()))

    assert all(shown in text for shown in SHOWN)
    assert "new\n" not in text


@pytest.mark.parametrize("command", ["report --json", "diff --json prof.data prof.data"])
def test_json_keeps_them(output, command):
    rows = json.loads(assert_plain_text(output(*command.split())))["rows"]

    assert {row["sym"] for row in rows} == IN_JSON


def test_folded_keeps_its_separators(output):
    lines = assert_plain_text(output("export")).splitlines()

    assert lines == [";".join([shown.replace(";", ":")] * 4) + f" {SAMPLES_EACH}"
                     for shown in SHOWN]


def test_speedscope_keeps_them(output):
    file = json.loads(assert_plain_text(output("export", "--format", "speedscope")))

    assert {profile["name"] for profile in file["profiles"]} == IN_JSON
    for profile in file["profiles"]:
        [stack] = profile["samples"]
        assert [file["shared"]["frames"][at]["name"] for at in stack] == [profile["name"]] * 3


def test_pprof_shows_them_escaped(output, tmp_path):
    output("export", "--format", "pprof", "-o", "odd")

    assert pprof_counts(tmp_path / "odd", "-symbolize=none") == SHOWN
    raw = assert_plain_text(pprof(tmp_path / "odd", "-raw").encode())
    assert all(f"{key}:[{name}]" in raw for name in SHOWN
               for key in ("container", "image", "pod", "thread"))


@pytest.mark.parametrize("name, key", [("perf", "comm"), ("perf", "cgroup"), ("perf-named", "sym")])
def test_perf_shows_them_escaped(output, processes, tmp_path, name, key):
    output("export", "--format", name, "-o", "odd")

    assert perf_counts(processes, tmp_path / "odd", key) == SHOWN
