"""The builds of Java and Node that tests run, and the check of a recording of
test/workloads/languages/Till.java or till.js against who calls whom there."""

import functools
import platform
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pytest

from harness.build import make, output_of
from harness.container import NOBODY, Container, bind
from harness.guest import CACHE
from harness.interpreters import SOURCES, Frame, Sample, read_samples, wait_for_frames
from harness.process import Process, Processes
from harness.prof import Prof, Report

IN_CI = ["java", "node"]
# `make test-all` installs these from conda-forge.
JDKS = [f"java-{major}" for major in (8, 11, 21, 23, 25)]
NODES = [f"node-{major}" for major in (18, 22, 24)]
# These collectors otherwise leave counted loops without a record.
POLLED_LOOPS = ["-XX:+UseCountedLoopSafepoints", "-XX:LoopStripMiningIter=1000"]
OPTIONS = {
    "java+interpreted": ["-Xint"],
    "java+c1": ["-XX:TieredStopAtLevel=1"],
    "java+serial": ["-XX:+UseSerialGC", *POLLED_LOOPS],
    "java+parallel": ["-XX:+UseParallelGC", *POLLED_LOOPS],
    "java+z": ["-XX:+UseZGC"],
    "java+shenandoah": ["-XX:+UseShenandoahGC"],
    "java+framed": ["-XX:+PreserveFramePointer"],
    "java+debug": ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"],
    "java+cramped": ["-XX:ReservedCodeCacheSize=3m", "-XX:NmethodSweepActivity=2000"],
    "java+uncounted": ["-XX:-UsePerfData"],
    "node+interpreted": ["--max-opt=0"],
    "node+baseline": ["--max-opt=1", "--always-sparkplug"],
}
# In each, größe is compiled, waits on line 3, and is called on line 4.
ASLEEP = {
    "java": "class Asleep { static int größe(int turn) throws Exception {\n"
            "  int sum = 0; for (int i = 0; i < turn % 99; i++) { sum += Math.abs(i); }\n"
            "  System.out.print(turn < 1 ? \"ready\\n\" : \"\"); "
            "return turn < 1 ? System.in.read() : sum; }\n"
            "  public static void main(String[] a) throws Exception {"
            " for (int turn = 3000; turn >= 0; turn--) { größe(turn); } } }",
    "node": "const fs = require('fs'); const wait = (turn) => turn < 1 && fs.readSync(0, "
            "Buffer.alloc(1)); %NeverOptimizeFunction(wait);\nfunction größe(turn) {\n"
            "  fs.writeSync(1, turn < 1 ? 'ready\\n' : ''); return wait(turn) + 1; }\n"
            "%PrepareFunctionForOptimization(größe); größe(1); größe(1); "
            "%OptimizeFunctionOnNextCall(größe); größe(0);",
}
SYS_READ = {"x86_64": "0", "aarch64": "63"}
# Java reads into a buffer on its stack.
ABOVE_BUFFER = {"java": 8192, "node": 0}
# The functions of both workloads that have one caller or a few, without their classes.
CALLERS = {
    "scan": {"checkout", "lambda$größe$0", "linger", "serve"},
    "price": {"checkout", "calledBack", "价格", "redeem"},
    "pack": {"checkout", "worth"},
    "checkout": {"work", "obey", "descend"},
    "descend": {"work", "obey", "descend"},
    "hurry": {"work", "obey"},
    "weigh": {"hurry", "weigh"},
    "apple": {"hurry", "apple", "cheese"},
    "bread": {"hurry", "cheese"},
    "cheese": {"hurry"},
    "价格": {"größe"},
    "lambda$größe$0": {"applyAsLong"},
    "relay": {"cross"},
    "calledBack": {"relay", "cross"},
    "redeem": {"deoptimise"},
    "worth": {"redeem"},
    "linger": {"redeem"},
    "churn": {"first", "second", "third"},
    "timed": {"allocate", "make"},
    "work": {"obey"},
}


def vm_builds(*others: str) -> list[object]:
    """Parameters for the builds that CI runs, and for others that only `make test-all` does."""
    return [*IN_CI, *(pytest.param(name, marks=pytest.mark.matrix) for name in others)]


class Vm:
    """By a name such as "java", which is the machine's, "node-22" or "java-25+serial"."""

    def __init__(self, name: str) -> None:
        base, _, self.variant = name.partition("+")
        self.kind, _, release = base.partition("-")
        self.language = {"java": "java", "node": "js"}[self.kind]
        found = str(CACHE / base / "bin" / self.kind) if release else shutil.which(self.kind)
        if not found or not Path(found).exists():
            pytest.skip(f"needs {base}: make test-all installs it")
        self.program = Path(found).resolve()
        # A short workload could end before prof has read Node's large file from a cold disk.
        self.program.read_bytes()
        self.home = CACHE / base if release else self.program.parents[1]
        self.script = SOURCES / {"java": "Till.java", "node": "till.js"}[self.kind]

    @functools.cached_property
    def major(self) -> int:
        flag = {"java": "-version", "node": "--version"}[self.kind]
        found = re.search(r"(?:1\.)?(\d+)", output_of("sh", "-c", f"{self.program} {flag} 2>&1"))
        assert found
        return int(found[1])

    def compile(self, directory: Path, *sources: Path) -> None:
        output_of(self.program.with_name("javac"), "-encoding", "UTF-8", "-d", directory, *sources)

    def till(self, directory: Path) -> list[object]:
        """The command for its workload, which must run in `directory`. V8 inlines nothing."""
        options = OPTIONS.get(f"{self.kind}+{self.variant}", [])
        if self.kind == "node":
            shutil.copy(self.script, directory)
            return [self.program, "--expose-gc", "--no-turbo-inlining",
                    *["--no-maglev-inlining"] * (self.major > 20), *options, self.script.name]
        headers = self.program.parents[1] / "include"
        self.compile(directory, self.script)
        output_of("gcc", "-O1", "-shared", "-fPIC", f"-I{headers}", f"-I{headers}/linux",
                  "-o", directory / "bridge.so", SOURCES / "java_bridge.c")
        return [self.program, *options, "-cp", ".", "Till"]

    def start_till(self, processes: Processes) -> Process:
        return processes.gated(*self.till(processes.directory))

    def own_file(self, pid: int) -> Path:
        """The one that holds the VM."""
        maps = Path(f"/proc/{pid}/maps").read_text()
        found = re.search(r"/\S*/lib(jvm|node)\.so\S*", maps)
        return Path(found[0]) if found else self.program

    def read_asleep(self, processes: Processes) -> list[str]:
        """What the readers find in the program of ASLEEP. It leaves the fuzzer's `seed` and
        `tables`."""
        script = processes.directory / f"Asleep.{self.language}"
        script.write_text(ASLEEP[self.kind])
        if self.kind == "java":
            self.compile(processes.directory, script)
        sleeper = processes.gated("setarch", "-R", self.program, *{
            "java": ["-Xbatch", "-cp", ".", "Asleep"],
            "node": ["--allow-natives-syntax", script.name]}[self.kind])
        reads = [task / "syscall" for task in Path(f"/proc/{sleeper.pid}/task").iterdir()]

        def readers() -> list[Path]:
            return [call for call in reads if call.exists() and
                    call.read_text().split()[:2] == [SYS_READ[platform.machine()], "0x0"]]

        sleeper.wait_for(readers, "it sleeps")
        reader = readers()[0]
        stack_pointer = int(reader.read_text().split()[-2], 16) + ABOVE_BUFFER[self.kind]
        return output_of(make("build/tools/read_vm"), reader.parent.name,
                         self.own_file(sleeper.pid), f"{stack_pointer:x}",
                         processes.directory / "seed", processes.directory / "tables").splitlines()

    def container(self, processes: Processes, work: Path) -> Container:
        """One for nobody, with the host's libraries and this runtime, that works in `work`."""
        shared = [Path("/lib"), Path("/lib64"), Path("/usr/lib"), Path("/usr/share"), Path("/etc")]
        own = self.program if self.home == Path("/usr") else self.home
        work.chmod(0o777)
        return Container(processes, {}, user=NOBODY, mounts=[
            *(bind(path) for path in (*shared, own) if path.exists()), bind(work, "/work", "rw"),
            {"destination": "/tmp", "type": "tmpfs", "source": "tmpfs", "options": ["mode=1777"]}])


def obey(till: Process, orders: dict[str, float]) -> dict[str, range]:
    """When each order ran."""
    times = {}
    for order, seconds in orders.items():
        start = time.monotonic_ns()
        till.work(f"{order} {seconds}")
        times[order] = range(start, time.monotonic_ns())
    return times


def is_of_vm(frame: Frame) -> bool:
    return frame.file.endswith((".java", ".js", "[no source]", "[eval]")) or "node:" in frame.file


def calls_of(sample: Sample) -> list[Frame]:
    """Its frames of the language, with those that have no name."""
    return [frame for frame in sample.frames
            if is_of_vm(frame) or frame.name == frame.file == "[unknown]"]


def is_named_and_whole(sample: Sample) -> bool:
    calls = calls_of(sample)
    return bool(calls) and sample.frames[0].name != "[cut]" and all(map(is_of_vm, calls))


def generated_among(samples: list[Sample]) -> list[Sample]:
    """Those that have a frame in generated code."""
    return [sample for sample in samples
            if calls_of(sample) or any("anon" in frame.file for frame in sample.frames)]


def read_generated(prof: Prof, *args: object) -> list[Sample]:
    return generated_among(read_samples(prof, *args))


def wrong_callers(samples: Iterable[Sample]) -> Counter[tuple[str, str]]:
    return Counter((caller.function, callee.function) for sample in samples
                   for calls in [calls_of(sample)] for caller, callee in zip(calls, calls[1:])
                   if callee.file.endswith(("Till.java", "till.js")) and is_of_vm(caller) and
                   caller.function not in CALLERS.get(callee.function, {caller.function}))


def lasting_notes(report: Report) -> list[str]:
    """Leaves out those about the first moments, whose length depends on the machine's load."""
    return [note for note in report.notes if "first moments" not in note]


def wait_for_names(prof: Prof, till: Process, vm: Vm) -> None:
    """Keeps a workload busy until the running recorder has written frames of its language."""
    till.work("checkout 0.3")
    wait_for_frames(prof, till, vm.language)
