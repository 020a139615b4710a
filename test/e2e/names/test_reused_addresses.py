"""Code at an address that was something else before. test/replay/reuse_test.c has the timing."""

import struct

import pytest

from harness.build import need
from harness.synthetic import perf_pipe, perf_record

MMAP, SAMPLE = 1, 9
USER, GUEST_KERNEL, GUEST_USER = 2, 4, 5


@pytest.mark.parametrize("kind", ["file", "anonymous"])
def test_moved_code_does_not_get_the_names_of_an_unloaded_library(prof, workload, kind):
    former, later = (workload("squat", "-shared", "-fPIC", "-DIS_LIBRARY", f"-DHOT={name}")
                     for name in ("in_former", "in_later"))

    report = prof.record_held("-e", "cpu-clock:u", workload("squat"), kind, former, later)

    assert report.samples() > 100
    assert report.samples(sym="in_former") == 0


@pytest.mark.root
def test_faults_inside_an_exec_have_no_callers_in_the_new_program(prof, workload):
    """Both programs and both stacks lie at the same addresses. The long argument puts a page of the
    new stack where the former stack pointer points."""
    first = workload("tasks", "-static")
    second = workload("spin", "-static")

    prof.run("-e", "page-faults", "-c", 1, need("setarch"), "-R",
             first, "exec", 0, second, "0" * 20000)

    stacks = [stack for stack in prof.folded() if stack[1] == "spin"]
    in_exec = [stack for stack in stacks if "load_elf_binary_[k]" in stack
               and "create_elf_tables_[k]" not in stack]
    assert in_exec
    for stack in in_exec:
        assert all(frame == "[cut]" or frame.endswith("_[k]") for frame in stack[2:]), stack


def test_a_guest_in_perf_data_gets_no_name_of_the_host(prof, tmp_path):
    def sample(mode, pc):
        return struct.pack("<IHHQII", SAMPLE, mode, 24, pc, 7, 7)

    mapping = struct.pack("<IIQQQ", 7, 7, 0x400000, 0x1000, 0) + b"/bin/vmm".ljust(16, b"\0")
    (tmp_path / "perf.data").write_bytes(perf_pipe([
        perf_record(MMAP, mapping), sample(USER, 0x400100), sample(GUEST_USER, 0x400100),
        sample(GUEST_KERNEL, 0xffffffff81000100)]))

    assert prof.report("perf.data").counts("dso") == {"vmm": 1, "[guest]": 2}
