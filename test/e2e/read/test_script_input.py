"""The text of perf script as input, beside perf's own readers of the same recording."""

import re
import subprocess
from collections import Counter

import pytest

from harness.build import need, output_of
from harness.exports import npm_package
from harness.saved_text import SAVED_FORMS

TEXT = """\
Web Content 2 4711/4712 [003] 81.500000:        300 cycles:u:
\tffffffff81234567 vfs_read+0x17 ([kernel.kallsyms])
\t            12cb add(int (*)(char), long)+0x5b (inlined)
\t            12cb main+0x5b (/opt/my app (deleted))

dd    17/17    [000] 81.750000:        100 cycles:u:
\tffffffffc0001000 [unknown] ([ext4])
\t    7f0000001000 LazyCompile: scan a.js:3+0x20 (/tmp/perf-17.map)
\t            1100 main+0x10 (/bin/dd)

"""
STACKS = {("host", "Web Content 2", "main", "add(int (*)(char), long)", "vfs_read_[k]"): 300,
          ("host", "dd", "main", "LazyCompile: scan a.js:3", "[ext4]_[k]"): 100}
HOT = "sixty", "thirty", "ten"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "text").write_text(text)
        return "text"

    return save


@pytest.fixture(scope="module")
def perf_data(tmp_path_factory, workload):
    path = tmp_path_factory.mktemp("perf") / "perf.data"
    try:
        output_of("perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 997,
                  "-g", "--sample-cpu", "-o", path, workload("split"), 100)
    except RuntimeError as error:
        pytest.skip(f"perf cannot record: {error}")
    return path


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_form_reads_alike(prof, tmp_path, form):
    (tmp_path / "text").write_bytes(SAVED_FORMS[form](TEXT))
    assert prof.folded("text") == STACKS


def test_every_field_is_kept(prof, saved):
    report = prof.report(saved(TEXT), "--children", sort="comm,pid,tid,cpu,event,dso,sym")
    first = report.counts("dso", comm="Web Content 2", pid=4711, tid=4712, cpu=3, event="cycles:u")

    assert set(first) == {"my app", "[kernel.kallsyms]"}
    assert set(report.counts("dso", comm="dd")) == {"dd", "[jit]", "[ext4]"}
    assert report.rows[0]["children"] == 75 and report.recording["seconds"] == 0.25
    assert set(prof.report("text", "--time", "0.1,").counts("comm")) == {"dd"}
    assert prof.report("text", "text").samples() == 2


@pytest.mark.parametrize("header, comm, tid, weight", [
    ("demo 42 1.000: 3 cycles:", "demo", 42, 3),
    ("java 25607 4794564.109216: cycles:", "java", 25607, 1),
    ("swapper     0 [000] 158665.570607123: cpu-clock: ", "swapper", 0, 1),
    (":-1    -1 [001] 5.000000:   7 cycles:ppp: ", ":-1", 0, 7),
    ("#1 12 U   5.000000:   7 cpu/event=0x3c,name=x/P: ", "#1", 12, 7),
    ("worker 1    55 cycles: ", "worker 1", 55, 1),
    ("worker 1    55          7 cycles: ", "worker 1", 55, 7),
    ("app\t5/6 [001] 5.000000: 7 cpu-cycles:", "app", 6, 7),
    ("app 6 5.000000: sched:sched_switch: prev_pid=6 ==> next_pid=0", "app", 6, 1)])
def test_the_headers_of_each_perf(prof, saved, header, comm, tid, weight):
    report = prof.report(saved(f"{header}\n\t11d6 f (/a)\n\t1200 main (/a)\n"))

    assert report.counts(comm=comm, tid=tid) == {"f": 1}
    assert prof.run("script", "text", "-F", "period").stdout.split() == [str(weight)]


@pytest.mark.parametrize("options", [
    "", "--header --ns", "-F comm,pid,tid,time,event,ip,sym,dso", "-F comm,tid,event,ip,sym",
    "-F comm,tid,period,event,ip,sym", "-G", "-F +misc", "-F +insn", "-G -F +insn,+insnlen",
    "--show-mmap-events --show-task-events"])
def test_perfs_text_reports_as_its_data(prof, perf_data, saved, options):
    text = saved(output_of("perf", "script", "-i", perf_data, *options.split()))
    ours, theirs = (prof.report(name, "--symbols", ",".join(HOT)) for name in (text, perf_data))

    assert ours.counts(comm="split") == theirs.counts() and len(ours.counts()) == len(HOT)
    assert prof.report(text).samples() == prof.report(perf_data).samples()


def test_stackcollapse_agrees(prof, perf_data, saved, tmp_path):
    script = output_of("perf", "script", "-i", perf_data, "--no-inline")
    collapser = npm_package("stackvis", "0.5.0") / "cmd/stackcollapse-perf"
    by_stackvis = subprocess.run([need("node"), collapser], input=script, capture_output=True,
                                 text=True, check=True).stdout
    by_perf = output_of("perf", "script", "report", "stackcollapse", "-i", perf_data)
    (tmp_path / "by perf").write_text(by_perf)
    (tmp_path / "by stackvis").write_text(re.sub(r"[^,`\n]*`|\+0x\w+", "", by_stackvis)
                                          .replace(",", ";"))

    def tails(name):
        stacks = Counter()
        for stack, count in prof.folded(name).items():
            stacks[stack[-2:]] += count * (stack[-1] in HOT)
        return +stacks

    assert tails(saved(script)) == tails("by perf") == tails("by stackvis") != Counter()


@pytest.mark.parametrize("after", [
    "(/bin/a+0x11d6)", "(/bin/a) ilen: 3 insn: 48 89 05", "(/bin/a) ABI:2    AX:0x1    BX:0x2",
    "(/bin/a)        1c2f3a000 4K", "(/bin/a) =>             1200 g+0x0 (/bin/b)"])
def test_fields_after_the_frame_are_no_part_of_it(prof, saved, after):
    text = f"a 1 1.000000: cycles:      7ffc0000aaaa             11d6 f(int)+0x6 {after}\n"
    assert prof.report(saved(text)).counts(dso="a") == {"f(int)": 1}


def test_only_its_addresses_make_a_file_the_kernel(prof, saved):
    text = "a 1 1.0: x:\nffffffff81000010 f (/boot/vmlinux)\n11d6 g (/vmlinux-tools/a)\n2f000\n"
    assert list(prof.folded(saved(text))) == [("host", "a", "g", "f_[k]")]


@pytest.mark.parametrize("option", ["--reltime", "--deltatime"])
def test_relative_times_give_no_cores(prof, perf_data, saved, option):
    def cores(*options):
        text = saved(output_of("perf", "script", "-i", perf_data, *options))
        return prof.report(text).container("host")["cores"]

    assert cores() > 0 and not cores(option)


def test_texts_with_and_without_periods_are_not_added(prof, saved, tmp_path):
    (tmp_path / "bare").write_text("a 1 9.000000: cycles:u:\n11d6 f (/a)\n")
    assert "do not add up" in prof.error("report", saved(TEXT), "bare")


def test_periods_without_an_event_are_no_counts(prof, saved):
    again = prof.run("script", saved("a 1.000000:    1001001\n11d6 f\n1200 g\n")).stdout
    assert prof.report(saved(again)).samples() == 1


def test_a_frame_without_an_object_is_the_kernels_by_its_address(prof, saved):
    frames = "ffffffff81000010 read", "11d6 main", "ffffffffffffffff [unknown]"
    [stack] = prof.folded(saved("a 1 1.000000: cycles:\n" + "\n".join(frames)))
    assert stack[2:] == ("[unknown]", "main", "read_[k]")


def test_our_own_text_reads_back(prof, workload, saved):
    prof.run("record", "--lines", "-e", "cpu-clock", workload("inlined"), 100)
    text = prof.run("script", "--inline", "-F", "+pid,+srcline").stdout

    assert prof.folded(saved(text)) == prof.folded("--inline")
    assert prof.run("script", "text", "-F", "+pid,+srcline").stdout == text


def test_unequal_periods_are_exported_as_weights_and_equal_ones_as_samples(prof, saved):
    assert set(prof.folded(saved(TEXT.replace("300", "100"))).values()) == {1}
    assert set(prof.folded(saved(TEXT)).values()) == {100, 300}


def test_perfs_messages_among_the_samples(prof, saved):
    lost = "dd 17 [000] 81.600000: PERF_RECORD_LOST lost 12\n"
    report = prof.report(saved(f"{TEXT}Warning:\nProcessed 9 events and lost 1 chunks!\n\n{lost}"))

    assert (report.samples(), report.recording["lost"]) == (2, 12)
    assert any("first in line 11 of text" in note for note in report.notes)


@pytest.mark.parametrize("text, words", [
    (TEXT.replace("(int (*)", "(int\n(*)"), "line 4 of text is neither a sample nor a frame"),
    (TEXT.split("\n", 1)[1], "line 1 of text is a frame of no sample"),
    ("app 12\n\t11d6 f\n\t1200 main\n", "keep time or event in perf script -F")], ids=range(3))
def test_refusals(prof, saved, text, words):
    assert words in prof.error("report", saved(text))
