"""--sort srcline and --inline, from each place where lines can be found."""

import shutil

import pytest

from harness.build import WORKLOADS, build_id, output_of

NO_LINES = "No source lines were found"


def line_in(function):
    lines = (WORKLOADS / "inlined.c").read_text().splitlines()
    numbers = [number for number, text in enumerate(lines, 1) if f"/* in {function} */" in text]
    return f"inlined.c:{numbers[0]}"


@pytest.fixture
def program(workload, tmp_path):
    return shutil.copy(workload("inlined", "-static"), tmp_path / "inlined")


def assert_lines_and_inlined_calls(prof, *args):
    plain = prof.report(*args, sort="sym,srcline")
    assert (plain.hottest(), plain.hottest("srcline")) == ("host", line_in("core"))

    rows = prof.report("--inline", "--children", *args, sort="sym,srcline").rows
    hot = {(row["sym"], row["srcline"], "inlined" in row) for row in rows if row["children"] > 50}
    assert {(name, line_in(name), name != "host") for name in ("host", "wrapper", "core")} <= hot

    stack = prof.folded("--inline", *args).most_common(1)[0][0]
    assert stack[-4:] == ("main", "host", "wrapper", "core")
    assert prof.folded(*args).most_common(1)[0][0] == stack[:-2]
    assert prof.folded("--inline", *args).total() == plain.samples()


def test_lines_come_from_the_file_at_the_recorded_path(prof, program):
    prof.run("record", program, 200)

    assert_lines_and_inlined_calls(prof)
    text = prof.run("report", "--inline", "-g").stdout
    assert "[.] core (inlined)\n" in text and "wrapper (inlined)\n" in text
    assert "host (inlined)" not in text
    assert set(prof.report("--inline", "--symbols", "core").counts()) == {"core"}


def test_lines_come_from_a_debug_file_as_the_footer_says(prof, program, tmp_path):
    identity = build_id(program)
    debug = tmp_path / "symbols" / ".build-id" / identity[:2] / f"{identity[2:]}.debug"
    debug.parent.mkdir(parents=True)
    output_of("objcopy", "--only-keep-debug", program, debug)
    output_of("strip", program)
    prof.run("record", program, 200)
    program.unlink()

    assert " prof report FILE --debug-dir DIR\n" in prof.run("report").stdout
    assert_lines_and_inlined_calls(prof, "--debug-dir", "symbols")
    assert str(debug) in prof.run("report", "-v", "--debug-dir", "symbols").stderr
    assert prof.run("report", "--debug-dir", "symbols").stderr == ""


def test_recorded_lines_outlive_the_container(prof, container, program):
    box = container({"/app/inlined": program})
    prof.follow(box.gated("/app/inlined", 200), "--lines", "-G", box.cgroup)
    box.remove()
    program.unlink()

    assert_lines_and_inlined_calls(prof)


def test_another_build_at_the_recorded_path_gives_a_note_and_no_lines(prof, program, workload):
    # The kernel has no lines either, and a burst of its interrupts would earn the note.
    in_user_code = prof.record("-e", "cpu-clock:u", program, 200)
    assert not any(NO_LINES in note for note in in_user_code.notes)
    shutil.copy(workload("spin", "-static"), program)

    report = prof.report("--dsos", "inlined", sort="srcline")

    assert set(report.counts("srcline")) == {"??:0"}
    assert any(note.startswith(f"{NO_LINES}: ") for note in report.notes)
    assert NO_LINES in prof.run("export", "--inline").stderr
