"""Each build of Java and Node runs one workload with no flag for prof's sake, in a container that
is gone before the report. Every sample is held against what the workload can have run."""

import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from harness.build import make
from harness.interpreters import within_spans
from harness.process import Processes
from harness.prof import Prof
from harness.vms import (JDKS, NODES, Vm, calls_of, is_named_and_whole, lasting_notes, obey,
                         read_generated, vm_builds, wait_for_names, wrong_callers)

pytestmark = pytest.mark.root

# Seconds of CPU time. A share's standard error is then below 0.7 points.
ORDERS = {"checkout": 1.6, "hurry": 0.6, "descend": 0.2, "lambda": 0.2, "cross": 0.3,
          "deoptimise": 0.8, "take_turns": 0.2, "allocate": 0.6, "make": 1.2}
STEADY = ["checkout", "hurry", "descend", "lambda", "cross", "deoptimise"]
VARIANTS = [
    *(f"java+{name}" for name in ("interpreted", "c1", "serial", "parallel", "framed", "debug",
                                  "cramped", "uncounted")),
    "java-8+interpreted", "java-8+cramped", "java-25+interpreted", "java-25+z",
    "java-25+shenandoah", "node+interpreted", "node+baseline", "node-24+interpreted"]


@dataclass
class Run:
    vm: Vm
    prof: Prof
    samples: dict  # by order: those with a frame in generated code


@pytest.fixture(scope="module", params=vm_builds(*JDKS, *NODES, *VARIANTS))
def run(request, tmp_path_factory):
    vm = Vm(request.param)
    with ExitStack() as cleanup:
        processes = Processes(tmp_path_factory.mktemp("till"), cleanup)
        prof = Prof(make("prof"), processes)
        work = processes.directory / "work"
        work.mkdir()
        box = vm.container(processes, work)
        cleanup.callback(box.remove)
        till = box.gated(*vm.till(work))
        recorder = prof.start("-G", box.cgroup, "-F", 3989, "-e", "cpu-clock")
        wait_for_names(prof, till, vm)
        times = obey(till, ORDERS)
        till.work("doze 0.3").finish()
        box.remove()
        recorder.stop()
        everything = read_generated(prof)
        for sample in everything:
            sample.tid = 0
        within_spans(everything, work / "spans")
        yield Run(vm, prof, {order: [sample for sample in everything if sample.time in times[order]]
                             for order in ORDERS})


def innermost(samples):
    return [calls_of(sample)[-1] for sample in samples if calls_of(sample)]


def test_shares_are_within_three_points(run):
    counts = Counter(frame.function for frame in innermost(run.samples["checkout"]))
    shares = {"scan": 50, "price": 30, "pack": 20}
    total = sum(counts[function] for function in shares)

    assert total > 0.9 * counts.total()
    for function, share in shares.items():
        # Slow code makes few random choices, and its equal loops can differ in speed by a third.
        tolerance = 9 if run.vm.variant in ("interpreted", "baseline") else 3
        assert 100 * counts[function] / total == pytest.approx(share, abs=tolerance)


def test_nearly_all_samples_in_generated_code_have_named_whole_stacks(run):
    samples = [sample for order in STEADY for sample in run.samples[order]]
    least = 0.95 if run.vm.variant == "uncounted" else 0.98

    assert sum(map(is_named_and_whole, samples)) >= least * len(samples) > 0
    for order in ORDERS:
        named = sum(map(is_named_and_whole, run.samples[order]))
        assert named >= (0.8 if order in STEADY else 0.1) * len(run.samples[order]) > 0, order


@pytest.mark.parametrize("order", ORDERS)
def test_no_function_is_under_one_that_does_not_call_it(run, order):
    assert not wrong_callers(run.samples[order])


def test_no_sample_has_the_name_of_code_that_had_its_address_before_or_after(run):
    pairs = Counter((found[0], sample.calls[0])
                    for sample in run.samples["make"] + run.samples["allocate"] if sample.calls
                    for frame in calls_of(sample)
                    if (found := re.search(r"Made\d+|^(first|second|third)$", frame.name)))

    assert len(pairs) >= 3
    assert not {pair: count for pair, count in pairs.items() if pair[0] != pair[1]}


def test_names_and_files_are_the_languages_own(run):
    frames = {(frame.name, frame.file.rpartition("/")[2]) for samples in run.samples.values()
              for sample in samples for frame in calls_of(sample)}
    names = {"java": ["Till.scan", "Till$Apple.weigh", "Till.lambda$größe$0", "Till.relay"],
             "js": ["scan", "pack", "größe", "价格", "calledBack"]}[run.vm.language]

    assert {(name, run.vm.script.name) for name in names} <= frames
    assert set(run.prof.report(sort="lang,sym").counts("lang", sym=names[0])) == {run.vm.language}


def test_each_frame_is_at_a_line_of_its_own_function(run):
    source = ["", *run.vm.script.read_text().splitlines()]
    stacks = [calls_of(sample)[-2:] for sample in run.samples["checkout"]
              if is_named_and_whole(sample)]
    stacks = [calls for calls in stacks if calls[-1].function in ("scan", "price", "pack")]
    at_call = sum(callee.function in source[caller.line] for caller, callee in stacks)
    in_loop = sum(bool(re.search("for |x = .*turn", source[callee.line])) for _, callee in stacks)

    for caller, callee in stacks:
        assert callee.function in "".join(source[callee.line - 6:callee.line + 1])
        assert callee.function in source[caller.line] or "checkout" in source[caller.line]
    # These have only their function's first line.
    if run.vm.variant not in ("baseline", "c1"):
        assert at_call >= 0.9 * len(stacks) and in_loop >= 0.9 * len(stacks)


def test_a_deep_stack_has_every_frame(run):
    """The records of DebugNonSafepoints can give checkout an instruction on the way down."""
    depths = Counter(sum(frame.function == "descend" for frame in calls)
                     for calls in map(calls_of, run.samples["descend"])
                     if "checkout" in [frame.function for frame in calls[:-1]])

    assert list(depths) == [150]


def test_native_code_stands_between_its_caller_and_its_callback(run):
    if run.vm.language == "js":
        assert [stack for stack in run.prof.folded("--native")
                if re.search(";cross;.*JsonParse.*;calledBack;", ";".join(stack))]
        return
    stacks = {tuple(frame.name for frame in sample.frames) for sample in run.samples["cross"]}
    inside = {stack[stack.index("Till.cross"):][:4] for stack in stacks if "Till.cross" in stack}

    assert {("Till.cross", "Till.relay", "Java_Till_relay", callee)
            for callee in ("work_for_relay", "Till.calledBack")} <= inside


def test_a_virtual_threads_frames_are_under_its_carriers(run):
    samples = run.samples["take_turns"]

    assert sum(map(is_named_and_whole, samples)) > 0.8 * len(samples)
    if run.vm.language == "java" and run.vm.major >= 21:
        assert [sample for sample in samples if re.search(
            r"ForkJoinWorkerThread.run.*\[suspended].*Till.serve",
            " ".join(frame.name for frame in sample.frames))]


def test_a_deoptimised_frame_keeps_its_method_and_line(run):
    if run.vm.language == "js":
        assert ["deoptimise", "redeem", "price"] in (
            [frame.function for frame in calls_of(sample)[-3:]]
            for sample in run.samples["deoptimise"][-100:])
        return
    source = ["", *run.vm.script.read_text().splitlines()]
    waiting = [sample for sample in run.samples["deoptimise"]
               if [frame.function for frame in calls_of(sample)[-2:]] == ["linger", "scan"]]
    callers = Counter(source[calls_of(sample)[-3].line].strip()
                      for sample in waiting if is_named_and_whole(sample))

    assert list(callers) == ["total += linger();"] and callers.total() > 0.9 * len(waiting)


def test_the_vms_own_frames_are_hidden_unless_asked_for(run):
    shown, native = run.prof.report(), run.prof.report("--native")
    symbols = shown.counts()

    assert native.samples(dso="anon") > 0.1 * native.samples() or run.vm.variant == "interpreted"
    assert not native.samples(dso=run.vm.script.name)
    assert shown.samples(dso=run.vm.script.name) > 0.4 * shown.samples()
    assert ("[gc]" in symbols) == (run.vm.language == "js")
    assert not [note for note in lasting_notes(shown) if "JIT code" in note or "linked in" in note]
