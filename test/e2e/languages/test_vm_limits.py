"""Java and Node where something is missing or different: a privilege, a stack, a known version."""

import re
import shutil
from collections import Counter

import pytest

from harness import compilers
from harness.build import output_of
from harness.interpreters import with_capabilities, within_spans
from harness.unread import without_reading
from harness.vms import (JDKS, NODES, Vm, calls_of, is_named_and_whole, lasting_notes, obey,
                         read_generated, vm_builds, wait_for_names, wrong_callers)

pytestmark = pytest.mark.root

KINDS = ["java", "node"]


def vm_notes(report):
    return [note for note in lasting_notes(report) if re.match("Java |Node |V8 |JIT code", note)]


def record_orders(prof, processes, vm, orders, *options):
    till = vm.start_till(processes)
    recorder = prof.start("-p", till.pid, "-e", "cpu-clock", *options)
    wait_for_names(prof, till, vm)
    obey(till, orders)
    recorder.stop()
    till.finish()


@pytest.mark.parametrize("name", vm_builds(*JDKS, *NODES))
def test_the_readers_find_a_compiled_function_at_its_line(processes, name):
    lines = Vm(name).read_asleep(processes)

    assert [line for line in lines if re.fullmatch(r"(Asleep\.)?größe \S*Asleep\.\w+:3", line)]


@pytest.mark.parametrize("name", vm_builds(*NODES[::2])[1:])
def test_without_bpf_node_names_no_function_wrongly_and_says_what_is_missing(prof, processes, name):
    vm = Vm(name)
    till = vm.start_till(processes)
    recorder = processes.start(*with_capabilities("perfmon", "sys_ptrace"), prof.path, "record",
                               "-p", till.pid, "-F", 3989, "-e", "cpu-clock")
    recorder.wait_for((processes.directory / "prof.data").exists, "prof samples")
    wait_for_names(prof, till, vm)
    times = obey(till, {"checkout": 0.3, "allocate": 1.2, "make": 0.5})
    recorder.stop()
    samples = read_generated(prof)
    for sample in samples:
        sample.tid = 0
    named = Counter((frame.name, sample.calls[0])
                    for sample in within_spans(samples, processes.directory / "spans")
                    for frame in calls_of(sample)
                    if re.match("Made|first|second|third", frame.name))
    steady = [sample for sample in samples if sample.time in times["checkout"]]

    assert named and all(name == truth for name, truth in named)
    assert not wrong_callers(samples)
    assert sum(map(is_named_and_whole, steady)) > 0.9 * len(steady)
    assert not [note for note in vm_notes(prof.report()) if "only be named with bpf()" not in note]


@pytest.mark.parametrize("name", KINDS)
def test_without_the_right_to_read_it_one_note_names_that(prof, processes, name):
    vm = Vm(name)
    command = vm.till(processes.directory)

    without_reading(lambda: prof.run("record", *command, "checkout", 0.7))

    report = prof.report(sort="lang")
    assert not report.samples(lang=vm.language)
    assert len(vm_notes(report)) == 1 and "CAP_SYS_PTRACE" in vm_notes(report)[0]


@pytest.mark.parametrize("name", vm_builds(*NODES)[1:])
def test_code_that_v8_discards_before_it_is_read_keeps_its_frame(prof, tmp_path, name):
    # Each middle is optimised, runs for some milliseconds, and is then deoptimised.
    script = tmp_path / "discard.js"
    script.write_text("""
        function inner(x) { for (let i = 0; i < 2000; i++) x = Math.imul(x, x) + i | 0; return x; }
        function outer(middle) {
          %PrepareFunctionForOptimization(middle); middle(inner, 2); middle(inner, 2);
          %OptimizeFunctionOnNextCall(middle); middle(inner, 1000); %DeoptimizeFunction(middle);
        }
        for (let made = 0; made < 400; made++) {
          outer(eval(`(function middle(work, turns) {
            let x = ${made}; while (turns--) x = work(x); return x; })`));
        }""")

    prof.run("record", Vm(name).program, "--allow-natives-syntax", "--no-turbo-inlining",
             "--no-use-osr", script)
    stacks = [[frame.name for frame in calls_of(sample)] for sample in read_generated(prof)]
    callers = Counter(names[-2] for names in stacks if len(names) > 1 and names[-1] == "inner")

    assert "middle" in callers and set(callers) <= {"middle", "[unknown]"}


def test_webassembly_has_no_names_and_the_note_says_what_gives_them(prof):
    # (func (export "f") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))))
    module = ("0061736d0100000001050160017f0003020100070501016600000a10010e000340200041016b22000d00"
              "0b0b")
    script = (f"const code = new WebAssembly.Module(Buffer.from('{module}', 'hex'));"
              "const { f } = new WebAssembly.Instance(code).exports;"
              "for (const until = Date.now() + 800; Date.now() < until;) f(1e6);")

    notes = vm_notes(prof.record(Vm("node").program, "-e", script))

    assert [note for note in notes if "--perf-basic-prof" in note]


@pytest.mark.matrix
def test_a_newer_node_is_refused_by_name(prof, tmp_path):
    prof.run("record", *Vm("node-26").till(tmp_path), "checkout", 0.5)
    report = prof.report(sort="lang")

    assert set(report.counts("lang")) <= {"native", "kernel"}
    assert len(vm_notes(report)) == 1
    assert re.match(r"Node 26\S* has only native frames.*prof reads Node 18 to 24",
                    vm_notes(report)[0])


def test_node_is_known_when_stripped_and_under_another_name(prof, processes):
    vm = Vm("node")
    command = vm.till(processes.directory)
    if vm.program.stat().st_size > 1 << 20:
        output_of("strip", "-o", processes.directory / "server", vm.program)
    else:
        shutil.copy(vm.program, processes.directory / "server")

    prof.run("record", "./server", *command[1:], "checkout", 1)

    assert {"scan", "price", "pack"} <= set(prof.report().counts(dso="till.js"))


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.slow_unless("node")
def test_a_wait_is_under_the_function_that_waits(prof, processes, name):
    record_orders(prof, processes, Vm(name), {"doze": 0.5}, "--off-cpu")

    assert [stack for stack in prof.folded("--off-cpu")
            if re.search(r"obey;(Till\.work;Till\.)?doze;", ";".join(stack))]


@pytest.mark.parametrize("method", ["none", "fp"])
@pytest.mark.parametrize("name", KINDS)
@pytest.mark.slow_unless("java-none|node-fp")
def test_without_copies_of_the_stack_the_innermost_function_is_named(prof, processes, name, method):
    record_orders(prof, processes, Vm(name), {"checkout": 1}, "--call-graph", method)
    counts = Counter(name.rpartition(".")[2] for name in prof.report().counts().elements())

    assert sum(counts[function] for function in ("scan", "price", "pack")) > counts.total() / 2


def test_with_jvm_attach_compiled_code_keeps_the_maps_name_and_stacks_are_whole(prof, processes):
    till = Vm("java").start_till(processes).work("checkout 0.5")
    recorder = prof.start("--jvm-attach", "-p", till.pid)
    till.wait_for(lambda: till.work("checkout 0.3") and prof.report().samples(dso="[jit]") > 200,
                  "the map has names")
    recorder.stop()
    stacks = prof.folded("--dsos", "[jit]")
    whole = sum(count for stack, count in stacks.items() if "Till.main" in stack)

    assert re.match(r"\w+ Till\.\w+\(", prof.report().counts(dso="[jit]").most_common(1)[0][0])
    assert whole > stacks.total() / 2


def top_ten(shares):
    return list(shares)[:10]


@pytest.mark.matrix
def test_javacs_hottest_functions_are_jfrs(prof, processes):
    found = compilers.compare_with_jfr(Vm("java"), prof, processes, 15, 15, *compilers.ALL_RECORDS)

    assert sum(map(is_named_and_whole, found.samples)) >= 0.98 * len(found.samples)
    assert len(set(top_ten(found.ours)) & set(list(found.theirs)[:25])) >= 7


@pytest.mark.matrix
def test_the_typescript_compilers_hottest_functions_are_those_of_cpu_prof(prof, processes):
    found = compilers.compare_with_cpu_prof(Vm("node"), prof, processes, 15, "--no-turbo-inlining")

    assert sum(map(is_named_and_whole, found.samples)) >= 0.95 * len(found.samples)
    # Further down, dozens of functions have about 1%, and their order is chance.
    assert set(top_ten(found.ours)[:5]) <= set(list(found.theirs)[:15])


@pytest.mark.matrix
def test_each_rule_for_inlined_methods_is_seldom_wrong(prof, processes):
    rules = compilers.measure_inlining(Vm("java"), prof, processes, 20, 4)

    assert set(rules) == {"loop", "neighbours"}
    for _, right, disputed, wrong in rules.values():
        assert right > wrong + disputed and wrong < 1
