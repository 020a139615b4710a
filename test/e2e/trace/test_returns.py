"""Return probes on a function's own exits: they harm no program, and see the calls that return."""

import json
import os
import platform
import re
import secrets
import shutil
from pathlib import Path

import pytest

from harness import exits
from harness.build import build_id, output_of
from harness.exits import OPTIMIZED, own_build, timed
from harness.go import RELEASES, toolchain

pytestmark = pytest.mark.root

MILLISECOND = 1_000_000


@pytest.fixture(scope="module")
def program(workload):
    return workload("exits", *OPTIMIZED, own_build())


@pytest.fixture(scope="module")
def unwinds(compile_with):
    return compile_with("unwinds.cc", "g++", "-O2", "-pthread", own_build())


@pytest.mark.parametrize("mode, expected", [
    ("throw", {"timed": 75, "unwound": 25}), ("longjmp", {"timed": 75, "unwound": 25}),
    ("catch", {"timed": 100})])
def test_a_cxx_server_that_unwinds(prof, processes, unwinds, mode, expected):
    result = timed(prof, processes, unwinds, "handle", unwinds, mode, 100)

    assert exits.outcomes(result) == {"handle": expected}


@pytest.mark.parametrize("mode, naps", [("migrate", 1), ("copy", 2)])
def test_a_call_on_a_fiber_takes_as_long_as_the_fiber_waits(prof, processes, unwinds, mode, naps):
    result = timed(prof, processes, unwinds, "handle", unwinds, mode, 40)

    assert exits.outcomes(result) == {"handle": {"timed": 40}}
    assert result["rows"][0]["histogram"][0]["to_ns"] > naps * MILLISECOND
    assert result["rows"][0]["p50_ns"] > naps * MILLISECOND


def test_a_call_that_begins_on_the_chosen_cpu_may_end_on_another(prof, processes, unwinds):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    running = processes.gated(unwinds, "hop", 40)
    timer = exits.start_latency(prof, processes, "-p", running.pid, "-C", cpus[0], "-x", unwinds,
                                "handle")
    running.finish()

    assert exits.outcomes(json.loads(timer.finish().stdout)) == {"handle": {"timed": 20}}


def test_a_call_that_begins_in_the_chosen_thread_may_end_in_another(prof, processes, unwinds):
    running = processes.gated(unwinds, "migrate", 40)
    timer = exits.start_latency(prof, processes, "-t", running.pid, "-x", unwinds, "handle")
    running.finish()

    assert exits.outcomes(json.loads(timer.finish().stdout)) == {"handle": {"timed": 20}}


def test_a_rust_server_that_panics(prof, processes, compile_with):
    server = compile_with("panics.rs", "rustc", "-O", f"-Clink-arg={own_build()}")

    result = timed(prof, processes, server, "handle", server, 160)

    assert exits.outcomes(result) == {"handle": {"timed": 120, "unwound": 40}}


@pytest.mark.parametrize("release, strip", zip(RELEASES, ["-s", ""]))
def test_a_go_server_that_panics_and_moves_its_stacks(prof, processes, tmp_path, release, strip):
    server = toolchain(release).build("panics", tmp_path / "panics",
                                      f"-ldflags={strip} -B=0x{secrets.token_hex(20)}")

    result = timed(prof, processes, server, "main.[hsd]*[ed]", server, 20)

    exits.check_go_server(result, 20)
    assert "leave out --force" in prof.error("latency", "--force", "-x", server, "main.handle",
                                             server, 4)


def test_every_kind_of_exit(prof, processes, program):
    result = timed(prof, processes, program, "exit_*", program, 100)

    assert exits.outcomes(result) == exits.EXPECTED_OF_100
    assert result["recording"]["unpaired_returns"] == 0


@pytest.mark.parametrize("flag", ["-fplt", "-fno-plt"])
def test_tail_calls_within_a_stripped_library(prof, processes, workload, tmp_path, flag):
    library = workload("exits", *OPTIMIZED, "-shared", "-fPIC", "-s", flag, own_build())
    starter = tmp_path / "starter"
    output_of("gcc", "-o", starter, library)

    result = timed(prof, processes, library, "exit_by_t*", starter, 100)

    assert exits.outcomes(result) == {
        "exit_by_tail_calls": exits.EXPECTED_OF_100["exit_by_tail_calls"]}


def test_only_the_functions_own_calls_are_return_hits(prof, program, tmp_path):
    """The definition is kept, as by any release, and has only the function's entry."""
    copy = Path(shutil.copy(program, tmp_path / "exits"))
    event = prof.run("probe", "-x", copy, "exit_by_tail_calls%return").stdout.strip()

    said = prof.run("-e", event, "--args", "--call-graph=dwarf,1024", copy, 50).stderr

    assert "--force" not in said
    assert re.findall(r"ret=(\w+)", prof.run("script").stdout) == [
        hex(number + 1010) for number in range(50) if number % 5]
    assert {stack[-3:] for stack in prof.folded()} == {("main", "attempt", "shared")}
    text = build_id(copy)
    (tmp_path / ".debug/.build-id" / text[:2] / text[2:] / "elf").unlink()
    assert "define it again" in prof.error("-e", event, copy, 1)


def test_force_sees_the_returns_that_are_missed(prof, program):
    timing = ["latency", "-x", program, "exit_by_pointer", "--", program, 100]
    recording = ["-e", f"uretprobe:{program}:exit_by_pointer", "--call-graph=none", program, 100]
    text = prof.run(*timing).stdout
    assert "untimed 50: left by a tail call" in text and "--force" in text
    assert "50 calls left by a tail call" in prof.run(*recording).stderr
    assert prof.report().recording["samples"] == 50

    forced = prof.run("latency", "--force", *timing[1:])
    assert "calls 100 " in forced.stdout and "# " not in forced.stdout
    assert "warning: --force" in forced.stderr
    assert "tail call" not in prof.run("--force", *recording).stderr
    assert prof.report().recording["samples"] == 100


def test_a_switch_beside_data_is_left_alone(prof, processes, program):
    result = timed(prof, processes, program, "table_in_code", program, 100)
    recording = ["-e", f"uretprobe:{program}:table_in_code", "--call-graph=none", program, 100]

    assert exits.outcomes(result) == {
        "table_in_code": {"timed": 50, "unseen_exit": 49, "unfinished": 1}}
    assert "cannot be told from data" in prof.run(*recording).stderr
    assert "cannot be told from data" not in prof.run("--force", *recording).stderr
    assert prof.report().recording["samples"] == 100


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_an_instruction_that_kernels_misread_is_not_probed(prof, program):
    def record(function):
        return ["-e", f"uprobe:{program}:{function}", "--call-graph=none", program, 1]

    assert "FUNC+OFF" in prof.error(*record("table_store"))
    assert "its caller" in prof.error("latency", "-x", program, "table_store", program, 1)
    assert "table_store is not probed" in prof.run(*record("table_*")).stderr
    assert prof.report(sort="event").counts("event") == {"probe_exits:table_in_code": 1}
    assert "not probed" not in prof.run(*record("table_store+4")).stderr
    assert "not probed" not in prof.run("--force", *record("table_store")).stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_32_bit_code_is_offered_only_what_works(prof, tmp_path):
    source, small = tmp_path / "small.c", tmp_path / "small"
    source.write_text("void leaf(void) {} void _start(void) { leaf(); }")
    output_of("gcc", "-m32", "-nostdlib", "-static", own_build(), "-o", small, source)

    assert "--force" in prof.error("probe", "-x", small, "leaf%return")
    assert "cannot be timed" in prof.error("latency", "--force", "-x", small, "leaf", "true")


@pytest.mark.slow
def test_sites_agree_with_objdump():
    library = Path(output_of("gcc", "-print-file-name=libstdc++.so.6").strip()).resolve()

    found = exits.compare(library, step=7)

    assert found.returns > 500 and found.misplaced == []
    assert len(found.missed) + found.partial < found.functions / 50
