#!/usr/bin/python3
"""What the frames of Java and Node cost the recorder. With --peers, how javac's and the TypeScript
compiler's hottest functions compare with JFR's and with --cpu-prof's, and how often the rules for
inlined methods err. With --versions, how exact each installed build is. Needs root."""

import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Figures, cpu_so_far, measured_prof  # noqa: E402
from harness import compilers  # noqa: E402
from harness.build import output_of  # noqa: E402
from harness.process import Process, Processes  # noqa: E402
from harness.prof import Prof, recorder_of  # noqa: E402
from harness.vms import (IN_CI, JDKS, NODES, Vm, calls_of, is_named_and_whole, obey,  # noqa: E402
                         read_generated, wait_for_names, wrong_callers)

FRAMES = 60
SECONDS = 5
RUNS = 5
CLASSES, METHODS = 200, 100
# Each level is a function of its own, compiled by itself.
DEEP_JAVA = """class Deep { static long sum;
  static long level0(int n) { long x = sum; for (int i = 0; i < n; i++) x = x * x + i; return x; }
  %s
  public static void main(String[] a) { for (int i = 0; i < 30000; i++) sum += level%d(10);
    System.out.println("ready"); for (;;) sum += level%d(100000); } }""" % (
    "\n".join(f"static long level{n}(int n) {{ return level{n - 1}(n) + 1; }}"
              for n in range(1, FRAMES)), FRAMES - 1, FRAMES - 1)
DEEP_JS = """function level0(n) { let x = n; while (n--) x = Math.imul(x, x) + n | 0; return x; }
  %s
  for (let i = 0; i < 300000; i++) level%d(10);
  console.log("ready"); for (;;) level%d(100000);""" % (
    "\n".join(f"function level{n}(n) {{ return level{n - 1}(n) + 1 | 0; }}"
              for n in range(1, FRAMES)), FRAMES - 1, FRAMES - 1)
DEEP_C = """#include <stdio.h>
  volatile long sum;
  long level0(int n) { long x = sum; for (int i = 0; i < n; i++) x = x * x + i; return x; }
  %s
  int main() { puts("ready"); fflush(stdout); for (;;) sum += level%d(100000); }""" % (
    "\n".join(f"__attribute__((noinline)) long level{n}(int n) {{ return level{n - 1}(n) + sum; }}"
              for n in range(1, FRAMES)), FRAMES - 1)
WIDE_METHOD = """static long work%d(int n) { StringBuilder text = new StringBuilder(); long x = n;
  for (int i = 0; i < n; i++) { x = x * x + i; if (i %% 512 == 0) text.append(Math.abs(i)); }
  return x + text.toString().hashCode() + String.valueOf(x).length(); }"""
WIDE_MAIN = """class Wide { public static void main(String[] a) { long sum = 0;
  for (int i = 0; i < 300; i++) sum += all(2);
  System.out.println("ready"); for (;;) sum += all(20000); }
  static long all(int n) { return %s; } }"""


def microseconds_for_each_sample(prof: Prof, target: Process) -> float:
    """The median of several seconds, since the kernel's names are read once, at any time."""
    recorder = prof.start("-p", target.pid, "-F", 997)
    used = []
    for _ in range(SECONDS + 1):
        time.sleep(1)
        used.append(cpu_so_far(recorder_of(recorder.pid)))
    recorder.stop()
    return 1e6 * statistics.median(after - before for before, after in zip(used, used[1:])) / 997


def cost(prof: Prof, processes: Processes, figures: Figures) -> None:
    Path("Deep.java").write_text(DEEP_JAVA)
    Vm("java").compile(Path.cwd(), Path("Deep.java"))
    Path("deep.c").write_text(DEEP_C)
    output_of("gcc", "-O1", "-o", "deep", "deep.c")
    commands = {"C": ["./deep"], "Java, compiled": ["java", "-XX:-Inline", "Deep"],
                "Java, interpreted": ["java", "-Xint", "Deep"],
                "Node": ["node", "--no-turbo-inlining", "-e", DEEP_JS]}
    for _ in range(RUNS):
        for name, command in commands.items():
            target = processes.gated(*command)
            figures.add("Recorder's CPU for each sample, µs", name,
                        microseconds_for_each_sample(prof, target))
            target.kill()


def memory(prof: Prof, processes: Processes, figures: Figures) -> None:
    calls = " + ".join(f"work{method}(n)" for method in range(METHODS))
    methods = "\n".join(WIDE_METHOD % method for method in range(METHODS))
    Path("Wide.java").write_text(
        WIDE_MAIN % " + ".join(f"Part{part}.all(n)" for part in range(CLASSES)) +
        "".join(f"class Part{part} {{ {methods} static long all(int n) {{ return {calls}; }} }}\n"
                for part in range(CLASSES)))
    Vm("java").compile(Path.cwd(), Path("Wide.java"))
    target = processes.gated("java", "-Xbatch", "-XX:TieredStopAtLevel=1",
                             "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Part*::*",
                             "Wide")
    recorder = prof.start("-p", target.pid, "-F", 9973)
    time.sleep(12)
    status = Path(f"/proc/{recorder_of(recorder.pid)}/status").read_text()
    recorder.stop()
    target.kill()
    peak = re.search(r"VmHWM:\s*(\d+)", status)
    assert peak
    figures.add("Methods with samples", "prof",
                sum(".work" in name for name in prof.report("--children", sort="sym").counts()))
    figures.add("Peak memory, MB", "prof", int(peak[1]) * 1024 / 1e6)


def show(title: str, found: compilers.Comparison) -> None:
    whole = 100 * sum(map(is_named_and_whole, found.samples)) / len(found.samples)
    shared = set(list(found.ours)[:10]) & set(list(found.theirs)[:10])
    print(f"{title}: {whole:.1f}% named and whole; {len(shared)} of the top ten are the same")
    for name in dict.fromkeys([*list(found.ours)[:10], *list(found.theirs)[:10]]):
        print(f"  {found.ours.get(name, 0):5.2f} {found.theirs.get(name, 0):5.2f}  {name}")


def peers(prof: Prof, processes: Processes) -> None:
    java, node = Vm("java"), Vm("node")
    show("javac", compilers.compare_with_jfr(java, prof, processes, 25, 20))
    show("javac, DebugNonSafepoints",
         compilers.compare_with_jfr(java, prof, processes, 25, 20, *compilers.ALL_RECORDS))
    show("tsc", compilers.compare_with_cpu_prof(node, prof, processes, 20))
    show("tsc, no inlining",
         compilers.compare_with_cpu_prof(node, prof, processes, 20, "--no-turbo-inlining"))
    for name in "java-8", "java", "java-25":
        with suppress(pytest.skip.Exception):
            rules = compilers.measure_inlining(Vm(name), prof, processes, 25, 5)
            for rule, shares in rules.items():
                print(f"{name:8} {rule:11}", *(f"{share:5.2f}" for share in shares))


def exactness(prof: Prof, processes: Processes, name: str) -> None:
    vm = Vm(name)
    till = vm.start_till(processes)
    recorder = prof.start("-p", till.pid)
    wait_for_names(prof, till, vm)
    times = obey(till, {"checkout": 4, "hurry": 2})
    recorder.stop()
    till.finish()
    samples = [sample for sample in read_generated(prof) if sample.time >= times["checkout"].start]
    counts = Counter(calls[-1].function for calls in map(calls_of, samples) if calls)
    shares = [counts[function] for function in ("scan", "price", "pack")]
    print(f"{name:8} {len(samples)} samples, "
          f"{100 * sum(map(is_named_and_whole, samples)) / len(samples):.2f}% named and whole, "
          f"{wrong_callers(samples).total()} wrong, shares",
          *(f"{100 * share / sum(shares):.1f}" for share in shares))


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, ExitStack() as cleanup:
        processes = Processes(Path(directory), cleanup)
        prof = Prof(measured_prof(), processes)
        figures = Figures()
        os.chdir(directory)
        if sys.argv[1:] == ["--versions"]:
            for name in IN_CI + JDKS + NODES:
                with suppress(pytest.skip.Exception):
                    exactness(prof, processes, name)
        elif sys.argv[1:] == ["--peers"]:
            peers(prof, processes)
        else:
            cost(prof, processes, figures)
            memory(prof, processes, figures)
            figures.print()


if __name__ == "__main__":
    main()
