"""BPF programs, loaded in a guest by test/workloads/bpf.c."""

import itertools
import re

import pytest

from harness.prof import Report

# One program is there throughout the recording. Two more come and go during it, at one address.
SCRIPT = """
scene() {
    name=$1
    shift
    mkfifo /tmp/$name
    KEEP_LOADED=1 WORKLOAD_GATE=1 WORKLOAD_COMM=early \
        bpf loaded_before_the_recording 30 </tmp/$name >ready &
    early=$!
    exec 3>/tmp/$name
    until [ -s ready ]; do sleep 0.05; done
    grep -F '[bpf]' /proc/kallsyms >$name.kallsyms || true
    "$@" prof record -a -F 499 -o /tmp/$name.data 3>&- &
    recorder=$!
    until [ -e /tmp/$name.data ]; do sleep 0.05; done
    WORKLOAD_COMM=first bpf first_to_come_and_go 30
    WORKLOAD_COMM=second bpf second_to_come_and_go 30
    exec 3>&-
    wait $early
    holder=$(tail -n 1 ready)
    rm ready
    kill $recorder
    wait $recorder
    kill $holder
    prof report --json --sort comm,dso,sym /tmp/$name.data >$name.json
    prof export --format folded /tmp/$name.data >$name.folded
}
scene plain
scene no_call bpf refuse
echo 0 >/proc/sys/net/core/bpf_jit_kallsyms
scene no_list
"""
FUNCTIONS = {"early": "loaded_before_the_recording", "first": "first_to_come_and_go",
             "second": "second_to_come_and_go"}


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def outcome(request, guest, workload):
    return guest(request.param).run(SCRIPT, {"/bin/bpf": workload("bpf", "-static")})


def programs(outcome, scene, comm):
    """The names of the BPF functions that a workload was sampled in, but for the entry."""
    return [name for name in Report(outcome.text(f"{scene}.json")).counts(comm=comm)
            if re.match("bpf_prog_[0-9a-f]{16}", name) and "entry_with_a_long_name" not in name]


@pytest.mark.parametrize("scene, comm", [
    *itertools.product(["plain", "no_list"], FUNCTIONS),
    ("no_call", "first"), ("no_call", "second")])
def test_programs_have_their_full_names(outcome, scene, comm):
    (name,) = programs(outcome, scene, comm)
    assert re.fullmatch("bpf_prog_[0-9a-f]{16}_" + FUNCTIONS[comm], name)


def test_a_name_from_btf_is_the_one_that_the_kernel_gives(outcome):
    assert outcome.text("no_list.kallsyms") == ""
    (name,) = programs(outcome, "no_list", "early")
    assert name in outcome.text("plain.kallsyms").split()


def test_callers_are_named(outcome):
    assert re.search(r"_entry_with_a_long_name_\[k\];bpf_prog_\w+_first_to_come_and_go_\[k\] ",
                     outcome.text("plain.folded"))


def test_an_earlier_program_without_the_call_has_no_name_and_no_address(outcome):
    report = Report(outcome.text("no_call.json"))
    assert not programs(outcome, "no_call", "early")
    assert {int(name, 16) for name in report.counts(comm="early", dso="[unknown]")} == {0}
