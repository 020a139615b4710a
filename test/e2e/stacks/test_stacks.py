"""Stacks of programs whose call chains are known."""

import json
import platform
import secrets
from collections import Counter

import pytest

from harness.build import WORKLOADS, output_of
from harness.chains import (CHAINS, CUT_MARK, FAR, FOREIGN, GO_CHAINS, KERNEL, PLAIN, WORK,
                            assert_chains, whole)
from harness.container import libraries_of
from harness.prof import content_of
from harness.stacks import ANY, assert_share, matching, stacks_of

NO_POINTERS = "-fomit-frame-pointer"
POINTERS = "-fno-omit-frame-pointer"


def record_chains(prof, *args):
    prof.run("record", *args)
    return prof.folded()


def stack_ends(prof, comm):
    return Counter(json.loads(prof.run("report", "--json", "--comms", comm).stdout)["stacks"])


def build_chains(workload, tmp_path, compiler, pointers, libc, linking):
    flags = ["-O2", pointers]
    link = ["-static"] if linking == "static" else []
    if libc == "glibc":
        return workload("chains", *flags, *link, compiler=compiler)
    if compiler == "gcc":
        return workload("chains", *flags, *link, compiler="musl-gcc")
    headers = f"/usr/include/{platform.machine()}-linux-musl"
    compiled = workload("chains", *flags, "-c", "-Qunused-arguments", "-nostdlibinc",
                        f"-isystem{headers}", compiler=compiler)
    output_of("musl-gcc", *link, "-o", tmp_path / "chains", compiled)
    return tmp_path / "chains"


@pytest.mark.parametrize("pointers", [POINTERS, NO_POINTERS], ids=["fp", "nofp"])
@pytest.mark.parametrize("linking", ["dynamic", "static"])
@pytest.mark.parametrize("libc", ["glibc", "musl"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.slow_unless(
    "gcc-glibc-dynamic|gcc-musl-static-nofp|clang-(glibc-static|musl-dynamic)-nofp")
def test_c_chains_are_exact(prof, workload, tmp_path, compiler, libc, linking, pointers):
    program = build_chains(workload, tmp_path, compiler, pointers, libc, linking)

    folded = record_chains(prof, program, 80)

    assert_chains(folded, {comm: whole(chain) for comm, chain in CHAINS.items()})
    # A sample in spin() must not pass for one in its caller, nor the reverse.
    assert_share(stacks_of(folded, "plain"), f"{ANY}work;spin;{ANY}", 0.8)


def test_rust_chains_are_exact(prof, compile_with):
    program = compile_with("chains.rs", "rustc", "-O")

    assert_chains(record_chains(prof, program), {
        "plain": whole(f"main;{FOREIGN}+in_main;{WORK}"),
        "thread": whole(f"in_thread;{WORK}")})


def test_go_chains_are_exact(prof, compile_with):
    program = compile_with("chains.go", "go", "build")
    # The runtime's preemption signals would put chains of their own on top.
    folded = record_chains(prof, "env", "GODEBUG=asyncpreemptoff=1", program)

    assert_chains(folded, GO_CHAINS)


@pytest.mark.root
def test_kernel_frames_sit_on_the_user_stack(prof, workload):
    folded = record_chains(prof, workload("chains", NO_POINTERS), 200, "syscall")

    assert_share(stacks_of(folded, "syscall"),
                 whole(rf"main;read_zeros;[^;]*read;{KERNEL}+vfs_read_\[k\];{KERNEL}*"), 0.8)


def test_the_vdso_chain_has_samples_in_the_vdso(prof, workload):
    report = prof.record(workload("chains", NO_POINTERS), 200, "vdso")

    assert report.samples(comm="vdso", dso="[vdso]") > 0
    assert_share(stacks_of(prof.folded(), "vdso"), whole(CHAINS["vdso"]))


def test_frame_pointers_carry_on_where_the_copy_ends(prof, workload):
    folded = record_chains(prof, workload("chains", POINTERS), 200, "far")

    # Beyond main is libc, which may have no frame pointers.
    assert_share(stacks_of(folded, "far"), f"(?:{CUT_MARK})?{FOREIGN}*{FAR}")


def test_a_stack_beyond_the_copy_is_marked_cut_and_nothing_is_invented(prof, workload):
    folded = record_chains(prof, workload("chains", NO_POINTERS), 200, "far")

    stacks = stacks_of(folded, "far")
    assert_share(stacks, f"{CUT_MARK}(?:descend_far;){{1,99}}{WORK}")
    ends = stack_ends(prof, "far")
    assert ends.total() == stacks.total()
    assert ends["whole"] == 0
    assert ends["copy_exhausted"] >= 0.99 * ends.total()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64 to run i386 code")
def test_32_bit_programs_are_walked_by_frame_pointers(prof, workload):
    program = workload("spin32", "-m32", "-static", "-nostdlib", "-fno-pie")

    stacks = stacks_of(record_chains(prof, program), "spin32")

    assert_share(matching(stacks, f"{ANY}hot;{ANY}"), f"{ANY}_start;hot;{ANY}")
    assert_share(stacks, f"{ANY}hot;{ANY}", 0.9)


def test_call_graph_fp_follows_frame_pointers_alone(prof, workload):
    def record(pointers):
        program = workload("chains", "-O0", pointers)
        return stacks_of(record_chains(prof, "--call-graph", "fp", program, 200, "deep"), "deep")

    assert_share(record(POINTERS), f"{ANY}main;(?:descend;){{100}}work;spin;{KERNEL}*", 0.9)
    without = record(NO_POINTERS)
    assert without and not matching(without, f"{ANY}(?:descend;){{100}}{ANY}")


def test_call_graph_none_keeps_one_frame(prof, workload):
    folded = record_chains(prof, "-e", "cpu-clock:u", "--call-graph", "none", workload("chains"),
                           200, "plain")

    assert_share(stacks_of(folded, "plain"), "[^;]+;", 1)
    assert_share(stacks_of(folded, "plain"), "spin;", 0.8)


@pytest.mark.parametrize("size, pattern, end", [
    (4096, f"{CUT_MARK}(?:descend;){{10,20}}{WORK}", "copy_exhausted"),
    (32768, whole(CHAINS["deep"]), "whole")], ids=["4096", "32768"])
def test_call_graph_dwarf_copies_that_many_bytes(prof, workload, size, pattern, end):
    program = workload("chains", NO_POINTERS)

    folded = record_chains(prof, "--call-graph", f"dwarf,{size}", program, 200, "deep")

    assert_share(stacks_of(folded, "deep"), pattern)
    ends = stack_ends(prof, "deep")
    assert ends[end] >= 0.99 * ends.total() > 0


def test_a_container_that_is_gone_has_whole_stacks(prof, container, cgroup, workload):
    program = workload("chains", NO_POINTERS)
    box = container({"/chains": program, **libraries_of(program)}, parent=cgroup.name)
    recorder = prof.start("-G", cgroup.name)

    running = box.held("/chains", 300, "plain")
    prof.wait_until_written(recorder, lambda report: report.samples(container=box.name, sym="spin"))
    running.finish()
    box.remove()
    recorder.stop()

    assert_chains(prof.folded("--container", box.name), {"plain": whole(PLAIN)})


@pytest.mark.parametrize("options", [[], pytest.param(["--off-cpu"], marks=pytest.mark.root)],
                         ids=["default", "off-cpu"])
def test_a_secret_on_the_stack_is_not_in_the_recording(
        prof, workload, tmp_path, monkeypatch, options):
    secret = secrets.token_hex(16)
    monkeypatch.setenv("SECRET", secret)

    folded = record_chains(prof, *options, workload("secret", NO_POINTERS))

    # To find main, prof has read the stack on both sides of the secret.
    assert_share(stacks_of(folded, "secret"), whole(f"main;hold_secret;{ANY}"), 0.8)
    content = content_of(tmp_path / "prof.data")
    assert b"hold_secret" in content, "the search cannot see the recording's strings"
    for start in range(len(secret) - 7):
        assert secret[start:start + 8].encode() not in content


@pytest.mark.alone
@pytest.mark.root
def test_real_programs_have_whole_stacks(prof):
    """The exact share and the size of the file depend on the load. test/bench/peers.py has them."""
    prof.run("record", "-F", 997, "--", "sh", WORKLOADS / "mixed.sh", 2)

    stacks = json.loads(prof.run("report", "--json").stdout)["stacks"]
    assert stacks["whole"] >= 0.9 * sum(stacks.values()) > 0, stacks
