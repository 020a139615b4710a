"""Folded text as input, in the forms in which people save it."""

import gzip

import pytest

from harness.build import RECORDINGS

TEXT = "main;parse;operator new(unsigned long) 30\nmain;read;vfs_read_[k] 12\nmain 8\n"
COUNTS = {"operator new(unsigned long)": 30, "vfs_read": 12, "main": 8}
FORMS = {
    "plain": TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "mark": TEXT.encode("utf-8-sig"),
    "blank lines": ("\n \n" + TEXT.replace("\n", "\n\n")).encode(),
    "comment": ("# from last night\n" + TEXT).encode(),
    "no last newline": TEXT.rstrip().encode(),
    "blanks": TEXT.replace(" 12\n", "\t 12  \n  ").encode(),
    "fractions": TEXT.replace(" 12", " 11.50").encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "long first line": ("caller;" * 30_000 + TEXT).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(prof, tmp_path, form):
    (tmp_path / "text").write_bytes(FORMS[form])
    report = prof.report("text", sort="dso,sym")

    assert report.counts() == COUNTS
    assert report.counts(dso="[kernel.kallsyms]") == {"vfs_read": 12}


def test_our_own_export_reads_back(prof, workload):
    counts = prof.record("-e", "cpu-clock:u", workload("spin", "-static"), 50).counts()
    prof.run("export", "-o", "text")

    assert prof.report("text").counts()["hot"] == counts["hot"] > 0


def test_huge_counts_keep_their_shares(prof, tmp_path):
    (tmp_path / "text").write_text("a 3000000000000\nb 1000000000000\n")
    report = prof.report("text")

    assert report.shares() == {"a": 75, "b": 25}
    assert "divided by 1000000" in report.notes[0]


@pytest.mark.parametrize("content, words", [
    (b"a;b 1\r\n\r\na;c\r\n", "line 3 of text"), (b"a 1\na;b -2\n", "line 2 of text"),
    (TEXT.encode("utf-16"), "iconv"), (b"a;" * 3_000_000, "too large")], ids=range(4))
def test_refusals(prof, tmp_path, content, words):
    (tmp_path / "text").write_bytes(content)
    assert words in prof.error("report", "text")


def test_a_banner_before_a_recording_is_no_folded_text(prof, tmp_path):
    recording = (RECORDINGS / "version1.prof").read_bytes()
    (tmp_path / "data").write_bytes(b"Welcome to Debian 12\n" + recording)
    assert prof.report("data").counts() == {"hot": 197}


def test_given_stacks_are_not_called_missing(prof, tmp_path):
    (tmp_path / "text").write_text(TEXT)
    report = prof.run("report", "text", "--children").stdout

    assert "parse" in report and "not recorded" not in report
