"""A note on stacks goes away when its advice is followed, or else it gives none."""

import platform
import re

import pytest

from harness.build import need
from harness.stack_notes import stack_notes, the_stack_note

NO_POINTERS = "-fomit-frame-pointer"
USER = ("-e", "cpu-clock:u")
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64 assembly")


def advised_option(note):
    return re.search(r"--call-graph [\w,]*\w", note)[0].split()


@pytest.mark.parametrize("mode, cause", [
    ("dwarf,4096", "are deeper than the copy"),
    ("fp", "follow frame pointers alone"),
    ("none", "were not recorded")])
@pytest.mark.parametrize("recorder", ["prof", "perf"])
def test_the_advised_call_graph_gives_whole_stacks(prof, processes, workload, recorder, mode,
                                                   cause):
    command = (workload("chains", NO_POINTERS), 60, "plain" if mode != "dwarf,4096" else "deep")

    def record(*options):
        if recorder == "prof":
            prof.run("record", *USER, *options, *command)
        else:
            processes.run(need("perf"), "record", "-q", "--no-bpf-event", "-N", "--buildid-mmap",
                          "-F", 500, "-m", "8M", "-o", "prof.data", *USER,
                          *([] if "none" in options else options), "--", *command)

    record("--call-graph", mode)
    note = the_stack_note(prof, "--children")
    assert note.startswith(cause)

    record(*advised_option(note))
    assert not stack_notes(prof, "--children")


@x86_only
def test_slow_rules_are_avoided_by_frame_pointers(prof, workload):
    command = (workload("slow_rules", "-static"), 60)
    prof.run("record", *USER, *command)
    note = the_stack_note(prof)
    assert "too many steps" in note

    prof.run("record", *USER, *advised_option(note), *command)
    assert "too many steps" not in the_stack_note(prof)


@x86_only
def test_unwind_tables_end_the_note_on_compiled_code(prof, workload):
    flags = (NO_POINTERS, "-fno-asynchronous-unwind-tables", "-g0")
    prof.run("record", *USER, workload("no_rule", *flags), 60)
    option = re.search(r"compile that code with (\S+),", the_stack_note(prof))[1]

    prof.run("record", *USER, workload("no_rule", *flags, option), 60)
    assert not stack_notes(prof)


def test_no_larger_copy_is_advised_for_a_signal_stack(prof, workload):
    prof.run("record", *USER, workload("switched", NO_POINTERS), 60, "sigaltstack")

    note = the_stack_note(prof)
    assert "where no copy reaches" in note and ":" not in note


def test_no_larger_copy_is_advised_than_the_largest(prof, workload):
    prof.run("record", *USER, "--call-graph", "dwarf,65528", workload("chains", NO_POINTERS), 60,
             "far")

    assert the_stack_note(prof) == "are deeper than the largest copy that the kernel takes."


@x86_only
def test_32_bit_programs_get_no_advice(prof, workload):
    prof.run("record", *USER, workload("spin32", "-m32", "-static", "-nostdlib", "-fno-pie"))

    note = the_stack_note(prof)
    assert "32-bit" in note and "--call-graph" not in note
