"""Each build runs one workload that logs what it runs when, and every sample is held against it."""

import re
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from harness.build import make
from harness.interpreters import (VARIANTS, VERSIONS, Interpreter, builds, read_samples,
                                  share_with_frames, wait_for_frames, within_spans, wrong_ones)
from harness.process import Processes
from harness.prof import Prof

pytestmark = pytest.mark.root

# Seconds of CPU time. A share's standard error is then below 0.7 points.
ORDERS = {"checkout": 1.6, "in_threads": 0.6, "in_children": 0.4, "größe": 0.1, "descend": 0.1,
          "consume": 0.1, "take_turns": 0.1, "cross": 0.4, "cross_deeply": 0.1, "make": 0.4,
          "collect": 0.1}
NATIVE_CALLERS = {"work_for_left": "call_left", "work_for_relay": "call_relay",
                  "work_for_callback": "called_back"}


@dataclass
class Run:
    interpreter: Interpreter
    prof: Prof
    samples: dict  # by order
    proven: dict  # likewise, those within the workload's spans


@pytest.fixture(scope="module", params=builds(*VERSIONS, *VARIANTS))
def run(request, tmp_path_factory):
    interpreter = Interpreter(request.param)
    with ExitStack() as cleanup:
        processes = Processes(tmp_path_factory.mktemp("till"), cleanup)
        prof = Prof(make("prof"), processes)
        till = interpreter.start_till(processes)
        recorder = prof.start("-p", till.pid, "-F", 3989, "-e", "cpu-clock")
        wait_for_frames(prof, till, interpreter.language)
        times = {}
        for order, seconds in ORDERS.items():
            start = time.monotonic_ns()
            till.work(f"{order} {seconds}")
            times[order] = range(start, time.monotonic_ns())
        recorder.stop()
        till.finish()
        everything = read_samples(prof)
        within_spans(everything, processes.directory / "spans")
        samples = {order: [sample for sample in everything if sample.time in times[order]]
                   for order in ORDERS}
        yield Run(interpreter, prof, samples,
                  {order: [sample for sample in samples[order] if sample.calls]
                   for order in ORDERS})


def test_shares_are_within_three_points(run):
    counts = Counter(sample.functions[-2] for sample in run.samples["checkout"]
                     if sample.functions[-1:] == ["spin"])

    for function, share in {"scan": 50, "price": 30, "pack": 20}.items():
        assert 100 * counts[function] / counts.total() == pytest.approx(share, abs=3)


@pytest.mark.parametrize("order", [order for order in ORDERS if order != "collect"])
def test_samples_have_their_frames_and_none_has_a_wrong_one(run, order):
    proven = run.proven[order]
    is_forked = order == "in_children" or (order, run.interpreter.language) == ("in_threads", "php")

    assert len(proven) >= 10
    assert not wrong_ones(proven)
    # A new process has frames once the recorder has run, which load can delay.
    assert share_with_frames(proven) >= (0.8 if is_forked else 0.95)


def test_names_are_the_languages_own(run):
    names = {frame.name for samples in run.proven.values() for sample in samples
             for frame in sample.interpreted}
    wanted = {"python": {"<module>", "Till.scan", "Till.pack", "größe", "价格"},
              "ruby": {"<main>", "Till#scan", "Till#price", "Till.pack", "Shop::Shelf#produce",
                       "block in Object#consume", "Object#größe", "Object#价格"},
              "php": {"{main}", "Till::scan", "Till::pack", "größe", "价格"}}
    if run.interpreter.language == "python" and run.interpreter.version < (3, 11):
        wanted["python"] = {"<module>", "scan", "pack", "größe", "价格"}

    assert wanted[run.interpreter.language] <= names


def test_each_caller_is_at_the_line_of_its_call(run):
    lines = ["", *run.interpreter.script.read_text().splitlines()]
    calls = {(caller.line, callee.function)
             for order in ("checkout", "größe", "descend") for sample in run.proven[order]
             for caller, callee in zip(sample.interpreted[-len(sample.calls):],
                                       sample.interpreted[1 - len(sample.calls):])}

    assert len(calls) >= 10
    assert not [(line, callee) for line, callee in calls if callee not in lines[line]]


def test_the_innermost_line_is_in_the_loop(run):
    source = ["", *run.interpreter.script.read_text().splitlines()]
    lines = Counter(source[sample.interpreted[-1].line].strip()
                    for sample in run.proven["checkout"] if sample.interpreted)
    in_loop = sum(count for line, count in lines.items()
                  if re.match(r"for |pass|turn \+= 1|continue", line))

    if run.interpreter.variant == "jit":
        assert in_loop + lines[""] >= 0.95 * lines.total(), lines
    else:
        assert in_loop >= 0.95 * lines.total(), lines


def test_functions_that_are_freed_keep_their_own_file_class_and_line(run):
    made = {frame for sample in run.samples["make"] for frame in sample.interpreted
            if frame.function.startswith("made_")}
    calling = {sample.interpreted[-2] for sample in run.proven["make"] if sample.interpreted}

    assert len(made) >= 20
    for frame in made:
        number = int(frame.function.removeprefix("made_"))
        assert re.fullmatch(rf"(.*/)?made_{number}\.\w+", frame.file)
        assert frame.name in (f"Made{number}#made_{number}", f"made_{number}", "{main}")
        assert frame not in calling or frame.line in (0, number % 7 + 2)


@pytest.mark.parametrize("order", ["cross", "cross_deeply"])
def test_native_code_is_under_its_true_caller_in_every_sample(run, order):
    callers = Counter()
    for sample in run.samples[order]:
        caller = None
        for frame in sample.frames:
            caller = frame.function if frame.is_interpreted else caller
            if caller and frame.file.endswith("bridge.so") and frame.name != "[unknown]":
                callers[frame.name, caller] += 1

    assert set(NATIVE_CALLERS.items()) <= set(callers)
    assert {caller for name, caller in callers if name == "relay"} <= {"call_relay"}
    assert not [pair for pair in callers if NATIVE_CALLERS.get(pair[0], pair[1]) != pair[1]]


def test_a_ruby_method_that_c_is_about_to_enter_is_not_the_caller_of_that_c(prof, processes):
    till = Interpreter("ruby").start_till(processes)
    recorder = prof.start("-p", till.pid, "-F", 3989, "-e", "cpu-clock")
    wait_for_frames(prof, till, "ruby")
    till.work("knock 0.3")
    recorder.stop()
    till.finish()
    orders = Counter(
        tuple(frame.name for frame in sample.frames if "knock" in frame.name)
        for sample in read_samples(prof) if sample.interpreted)

    assert ("Object#knock", "knock", "Object#knocked") in orders
    assert not [order for order in orders if "Object#knocked" in order[:-1]], orders


def test_an_extension_that_calls_back_stands_between_its_caller_and_the_callback(run):
    between = Counter(
        tuple(frame.function for frame in sample.frames if frame.function in (
            "call_relay", "relay", "called_back")) for sample in run.proven["cross"])
    # Its evaluator has no symbol, or compiled code cuts the native stack.
    is_unplaced = run.interpreter.name == "ruby-3.4+stripped" or run.interpreter.variant == "jit"

    assert between.most_common(1)[0][0] in {
        ("call_relay", "relay", "called_back"), *[("call_relay", "called_back")] * is_unplaced}
    assert set(between) <= {("call_relay", "relay", "called_back"), ("call_relay", "called_back")}


def test_the_interpreters_own_frames_show_only_with_native(run):
    own = run.interpreter.own_file.name
    own = "libpython3.11.so.1.0" if run.interpreter.variant == "shared" else own
    plain = run.prof.report(sort="lang,dso")
    native = run.prof.report("--native", sort="lang,dso")

    assert plain.hottest("lang") == run.interpreter.language
    assert plain.samples(dso=own) < 0.1 * plain.samples()
    assert set(native.counts("lang")) == {"native", "kernel"}
    assert native.samples(dso=own) > (0.02 if run.interpreter.variant == "jit" else 0.3) * (
        native.samples())


def test_garbage_collection_is_one_frame_where_it_has_a_symbol(run):
    if run.interpreter.language != "php" and (
            "-" not in run.interpreter.name or run.interpreter.variant == "stripped"):
        assert not any(frame.name == "[gc]" for sample in run.samples["checkout"]
                       for frame in sample.frames)
        return
    ends = Counter(tuple(frame.name.rpartition("#")[2] for frame in sample.frames
                         if frame.name == "[gc]" or frame.function == "collect")
                   for sample in run.samples["collect"])

    assert ends["collect", "[gc]"] > 0.1 * ends.total(), ends
    assert ("collect", "[gc]", "[gc]") not in ends
