"""javac and the TypeScript compiler as real programs, each recorded by prof and by its own
runtime's profiler at the same time."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.build import ROOT, make, output_of
from harness.interpreters import SOURCES, Sample
from harness.process import Process, Processes
from harness.prof import Prof
from harness.vms import Vm, calls_of, read_generated

TYPESCRIPT = ROOT / "web/node_modules/typescript"
ALL_RECORDS = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
SOURCE = """import java.util.*; import java.util.stream.*;
class Stock%d { %s }"""
METHOD = """<T extends Comparable<T>> Map<String, List<T>> group%d(List<T> items, int count) {
  int sum = 0; for (int i = 0; i < count; i++) { switch (i) { case 0: sum++; default: sum ^= i; } }
  final int least = sum;
  try { return items.stream().filter(item -> item.hashCode() > least).sorted()
        .collect(Collectors.groupingBy(item -> "key" + item)); }
  catch (RuntimeException e) { return new HashMap<>(); } }
"""


@dataclass
class Comparison:
    samples: list[Sample]  # prof's
    ours: dict[str, float]  # percent for each innermost function
    theirs: dict[str, float]


def percent(counts: Counter[str]) -> dict[str, float]:
    return {name: 100 * count / counts.total() for name, count in counts.most_common()}


def start_javac(vm: Vm, processes: Processes, *options: object) -> Process:
    directory = processes.directory
    sources = [directory / f"Stock{number}.java" for number in range(20)]
    for number, source in enumerate(sources):
        source.write_text(SOURCE % (number, "".join(METHOD % method for method in range(10))))
    vm.compile(directory, SOURCES / "Compile.java")
    return processes.gated(vm.program, *options, "-cp", ".", "Compile", "-proc:none", *sources)


def runs_java_itself(native: Sample) -> bool:
    return "anon" in native.frames[-1].file


def compare_with_jfr(vm: Vm, prof: Prof, processes: Processes, warm_up: float, seconds: float,
                     *options: str) -> Comparison:
    """JFR samples only threads that run Java code, and not the JVM's own or native code."""
    javac = start_javac(vm, processes, *options).work(str(warm_up))
    jcmd = [vm.program.with_name("jcmd"), javac.pid]
    output_of(*jcmd, "JFR.start", "name=peer", "settings=none", "+jdk.ExecutionSample#enabled=true",
              "+jdk.ExecutionSample#period=1ms")
    recorder = prof.start("-p", javac.pid)
    javac.work(str(seconds))
    recorder.stop()
    output_of(*jcmd, "JFR.stop", "name=peer", f"filename={processes.directory}/theirs.jfr")
    javac.finish()
    printed = output_of(vm.program.with_name("jfr"), "print", "--events", "jdk.ExecutionSample",
                        "--stack-depth", 1, processes.directory / "theirs.jfr")
    samples = read_generated(prof)
    in_java = {(sample.tid, sample.time) for sample in read_generated(prof, "--native")
               if runs_java_itself(sample)}
    ours = Counter(calls_of(sample)[-1].name for sample in samples
                   if calls_of(sample) and (sample.tid, sample.time) in in_java)
    theirs = Counter(re.findall(r"stackTrace = \[\n\s*([^(\n]+)\(", printed))
    return Comparison(samples, percent(ours), percent(theirs))


def compare_with_cpu_prof(vm: Vm, prof: Prof, processes: Processes, seconds: float,
                          *options: str) -> Comparison:
    """Both count a built-in function for its caller. Only the compiler's own functions count."""
    if not TYPESCRIPT.exists():
        pytest.skip("needs the TypeScript compiler: make test installs it")
    tsc = processes.gated(vm.program, *options, "--cpu-prof", "--cpu-prof-name=theirs.json",
                          SOURCES / "check_types.js", TYPESCRIPT, ROOT / "web/flame.js")
    recorder = prof.start("-p", tsc.pid)
    tsc.work(str(seconds))
    recorder.stop()
    tsc.finish()
    profile = json.loads((processes.directory / "theirs.json").read_text())
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    samples = read_generated(prof)
    ours = Counter(calls[-1].name for sample in samples if (calls := calls_of(sample)) and
                   calls[-1].file.endswith("typescript.js") and
                   "[gc]" not in [frame.name for frame in sample.frames])
    theirs = Counter(frames[node]["functionName"] or "(anonymous)" for node in profile["samples"]
                     if frames[node]["url"].endswith("typescript.js"))
    return Comparison(samples, percent(ours), percent(theirs))


def measure_inlining(vm: Vm, prof: Prof, processes: Processes, warm_up: float,
                     seconds: float) -> dict[str, list[float]]:
    """For each rule, the numbers of test/tools/java_inlining.c in percent of javac's samples in
    generated code."""
    javac = start_javac(vm, processes, *ALL_RECORDS).work(str(warm_up))
    recorder = prof.start("-p", javac.pid, "-F", 3989)
    javac.work(str(seconds))
    recorder.stop()
    script = prof.run("script", "--native", "-F", "ip,dso").stdout
    addresses = sorted(re.findall(r"(?:\A|\n\n)\s*(\w+) \(//anon", script))
    Path(processes.directory / "addresses").write_text("\n".join(addresses))
    lines = processes.run("sh", "-c", '"$@" <addresses', "sh", make("build/tools/java_inlining"),
                          javac.pid, vm.own_file(javac.pid)).stdout.splitlines()
    javac.finish()
    return {rule: [100 * int(count) / len(addresses) for count in counts]
            for rule, *counts in map(str.split, lines)}
