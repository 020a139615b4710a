"""Stacks that a runtime makes or switches: none has a false caller, and whole means whole."""

import platform
import struct

import pytest

from harness.build import WORKLOADS, need, output_of
from harness.chains import CUT_MARK, FOREIGN
from harness.go import toolchain
from harness.stack_notes import stack_kinds, stack_notes, the_stack_note
from harness.stacks import ANY, assert_share, matching, stacks_of
from harness.synthetic import perf_pipe, perf_record

POINTERS = "-fno-omit-frame-pointer"
NO_POINTERS = "-fomit-frame-pointer"
ONE = "[^;[][^;]*;"
IN_JIT = ("--dsos", "anon")
IN_WORK = ("--symbols", "work")
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64 assembly")


def record_work(prof, program, how, *options):
    prof.run("record", "-e", "cpu-clock:u", *options, program, 60, how)
    return stacks_of(prof.folded(*IN_WORK), "switched")


@pytest.mark.parametrize("pointers", [POINTERS, NO_POINTERS], ids=["fp", "nofp"])
@pytest.mark.parametrize("how, beginning, kind", [
    ("makecontext", ONE, "whole"),
    ("clone", f"{ONE}in_clone;", "whole"),
    ("sigaltstack", f"{CUT_MARK}{FOREIGN}+handler;", "out_of_reach"),
    pytest.param("zero", "", "whole", marks=x86_only),
    pytest.param("finish", "finish;", "whole", marks=x86_only),
    pytest.param("call", f"{CUT_MARK}start_with_call;", "no_rule", marks=x86_only)],
    ids=["makecontext", "clone", "sigaltstack", "zero", "finish", "call"])
def test_a_stack_begins_where_it_was_made(prof, workload, pointers, how, beginning, kind):
    stacks = record_work(prof, workload("switched", pointers), how)

    assert_share(stacks, f"{beginning}body;work;", 1)
    assert +stack_kinds(prof, *IN_WORK) == {kind: stacks.total()}


@x86_only
def test_makecontext_tells_a_beginning_that_looks_like_a_return(prof, workload):
    stacks = record_work(prof, workload("switched", "-DWITH_CFI"), "finish")

    assert_share(stacks, "finish;body;work;", 1)


def test_a_stripped_static_program_has_whole_fibers(prof, workload):
    prof.run("record", "-e", "cpu-clock:u", workload("switched", "-static", "-s"), 100,
             "makecontext")

    kinds = stack_kinds(prof)
    assert kinds["whole"] >= 0.9 * kinds.total() > 0


def test_the_kernels_chain_stops_where_a_fiber_begins(prof, workload):
    stacks = record_work(prof, workload("switched", POINTERS), "makecontext", "--call-graph", "fp")

    assert_share(stacks, f"{ONE}body;work;", 1)


@x86_only
def test_cfi_directives_end_the_note_on_assembly(prof, workload):
    record_work(prof, workload("switched", NO_POINTERS), "call")
    note = the_stack_note(prof)
    assert "(switched)" in note and "add .cfi directives" in note

    record_work(prof, workload("switched", "-DWITH_CFI"), "call")
    assert not stack_notes(prof)


def test_without_languages_java_stacks_are_whole_only_with_all_their_frames(prof, tmp_path):
    output_of(need("javac"), "-d", tmp_path, WORKLOADS / "Deep.java")

    def record(*options):
        prof.run("record", "--no-languages", "-e", "cpu-clock:u", "java", *options, "-Xbatch",
                 "-XX:TieredStopAtLevel=1", "-XX:-Inline", "-cp", tmp_path, "Deep", 700)
        return stacks_of(prof.folded(*IN_JIT), "java")

    stacks = record()
    assert_share(stacks, rf"{CUT_MARK}{ANY}|{ANY}(?:\[anon\];){{15}}", 0.8)
    advice = the_stack_note(prof, *IN_JIT).split("start java with ")[1].rstrip(".")

    stacks = record(advice)
    assert_share(stacks, rf"{ONE}{ANY}(?:\[anon\];){{15}}", 0.8)
    kinds = stack_kinds(prof, *IN_JIT)
    assert kinds["whole"] >= 0.9 * kinds.total()
    assert not stack_notes(prof, *IN_JIT)


def test_node_stacks_are_whole(prof):
    prof.run("record", "--no-languages", "-e", "cpu-clock:u", need("node"), WORKLOADS / "hot.js",
             300)

    kinds = stack_kinds(prof, *IN_JIT)
    assert kinds["whole"] >= 0.95 * kinds.total() > 0


@pytest.mark.parametrize("release", ["system", "newest"])
def test_a_call_from_go_to_c_is_whole_only_with_cgocall(prof, tmp_path, release):
    program = toolchain(release).build("switched", tmp_path / "switched", cgo=True)

    prof.run("record", "-e", "cpu-clock:u", program)

    stacks = stacks_of(prof.folded("--symbols", "in_c"), "switched")
    assert_share(stacks, rf"runtime\.goexit{ANY}main\.main;{ANY}in_c;")
    complete = matching(stacks, rf"{ANY}runtime\.cgocall;{ANY}").total()
    assert stack_kinds(prof, "--symbols", "in_c")["whole"] == complete
    if release == "newest" or complete:
        assert complete == stacks.total() and not stack_notes(prof)
    else:
        assert the_stack_note(prof).endswith("build with Go 1.21 or later.")


def test_gos_write_barrier_cuts_no_stack(prof, tmp_path):
    program = toolchain().build("barriers", tmp_path / "barriers")

    prof.run("record", "-e", "cpu-clock:u", program)

    stacks = stacks_of(prof.folded("--symbols", "runtime.wbBufFlush1"), "barriers")
    flushed = matching(stacks, rf"{ANY}(?:runtime\.)?gcWriteBarrier;{ANY}")
    assert_share(flushed, rf"(?!{CUT_MARK}){ANY}", 0.8)


@x86_only
@pytest.mark.root
def test_the_kernels_deferred_chains_join_their_samples(prof, processes, workload):
    program = workload("deferred", "-O0", "-static")
    if processes.run("sh", "-c", f"{program} > perf.data", status=None).returncode == 77:
        pytest.skip("this kernel defers no call chains")

    folded = prof.folded("perf.data", "--debug-dir", program.parent)

    in_kernel = [(stack, count) for stack, count in folded.items() if stack[-1].endswith("_[k]")]
    joined = sum(count for stack, count in in_kernel
                 if ";main;keep_reading;read_zeros;" in ";".join(stack))
    assert joined >= 0.8 * folded.total() > 0


def test_a_sample_whose_deferred_chain_never_comes_is_cut(prof, tmp_path):
    kernel, deferred = 2**64 - 128, 2**64 - 640
    attr = struct.pack("<II5Q", 1, 64, 0, 1, 0x27, 0, 1 << 18).ljust(64, b"\0")

    def sample(tid, time, cookie):
        body = struct.pack("<QIIQ5Q", 2**64 - 2**20, 1, tid, time, 4, kernel, 2**64 - 2**20,
                           deferred, cookie)
        return struct.pack("<IHH", 9, 1, 8 + len(body)) + body

    def chain(tid, time, cookie, count=1):
        return perf_record(22, struct.pack("<3QIIQ", cookie, count, 0x1000, 1, tid, time))

    (tmp_path / "perf.data").write_bytes(perf_pipe([
        sample(1, 1, 7), sample(2, 2, 7), sample(1, 3, 7), chain(1, 4, 7),  # two share a chain
        sample(1, 5, 8), sample(1, 6, 9), chain(1, 7, 9),  # the chain for 8 was lost
        sample(3, 8, 5), chain(3, 9, 6),  # another cookie's
        sample(4, 10, 5), chain(4, 11, 5, count=2**61)], attr))

    assert +stack_kinds(prof, "perf.data") == {"frame_pointers": 3, "no_copy": 4}
    assert "lack their user part, which was left out or lost." in stack_notes(prof, "perf.data")
