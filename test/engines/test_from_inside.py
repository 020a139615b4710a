"""prof runs inside a container with default settings, as a user who is not root.

Such a container refuses perf events, so prof samples with ptrace. It has a pid namespace of its
own, so -a sees only the test's programs."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.build import WORKLOADS
from harness.container import libraries_of
from harness.engines import Docker
from harness.go import toolchain
from harness.interpreters import Interpreter
from harness.process import unique_name
from harness.vms import Vm

pytestmark = pytest.mark.engine

FUNCTIONS = ("sixty", "thirty", "ten")
AS_A_USER = ("--user=1000:1000", "--workdir=/work")


def with_libraries(*programs):
    files = {str(program): program for program in programs}
    for program in programs:
        files.update(libraries_of(program))
    return files


def c_program(workload, _):
    split = workload("split", "-O2", "-fomit-frame-pointer", "-DSPINS_BETWEEN_CLOCK_READS=8000000")
    return {"/split": split, **libraries_of(split)}, "while /split 25000; do :; done"


def go_program(_, directory):
    return {"/split": toolchain().build("split", directory / "split")}, "/split"


def python_program(*_):
    python = Interpreter("python")
    library = Path(python.evaluate("import os; print(os.__file__)"))
    files = {str(path): path for path in (library, *library.with_name("encodings").glob("*.py"))}
    files["/split.py"] = WORKLOADS / "split.py"
    return {**files, **with_libraries(python.program)}, f"{python.program} -S /split.py"


def java_program(_, directory):
    java = Vm("java")
    java.compile(directory, WORKLOADS / "Split.java")
    files = {str(path): path for path in (java.home / "lib").rglob("*") if path.is_file()}
    files["/Split.class"] = directory / "Split.class"
    files.update(with_libraries(java.program, java.home / "lib/server/libjvm.so"))
    return files, f"{java.program} -cp / Split"


def node_program(*_):
    node = Vm("node")
    # Debian's build keeps parts of itself in files.
    files = {str(path): path for part in ("cjs-module-lexer", "undici", "acorn", "acorn-walk")
             for path in Path("/usr/share/nodejs", part).rglob("*.js")}
    files["/split.js"] = WORKLOADS / "split.js"
    return {**files, **with_libraries(node.program)}, f"{node.program} /split.js"


PROGRAMS = {"c": c_program, "go": go_program, "python": python_program, "java": java_program,
            "node": node_program}


@dataclass
class Sample:
    time: float
    weight: int
    functions: list[str]  # without their packages and classes; the outermost is last


def samples_in_functions(prof, recording):
    samples = []
    for block in prof.run("script", recording, "-F", "time,period,sym").stdout.split("\n\n"):
        if block.strip():
            head, *frames = block.strip().splitlines()
            time, weight = head.split(":")
            samples.append(Sample(float(time), int(weight),
                                  [frame.strip().rpartition(".")[2] for frame in frames]))
    return [sample for sample in samples if set(FUNCTIONS) & set(sample.functions)]


def is_whole(sample):
    return "main" in sample.functions and "[cut]" not in sample.functions


def shares_of(samples):
    """For each function of the workloads, with its callees and then by itself."""
    total = sum(sample.weight for sample in samples)

    def share(name, depth):
        return 100 * sum(each.weight for each in samples if name in each.functions[:depth]) / total

    return {(name, kind): round(share(name, depth), 1) for name in (*FUNCTIONS, "burn")
            for kind, depth in (("all", None), ("self", 1))}


@pytest.fixture
def work(prof, tmp_path):
    """The directory that a container has as /work, with a copy of prof."""
    directory = tmp_path / "work"
    directory.mkdir()
    directory.chmod(0o777)
    shutil.copy(prof.path, directory)
    return directory


@pytest.mark.parametrize("language", PROGRAMS)
def test_the_example_of_the_readme(prof, engine, busybox, workload, work, tmp_path, language):
    """The functions take long turns and seldom read the clock, and perf samples the same seconds.
    So the two differ by about a sample at each of six changes of turn, whatever the draw."""
    files, command = PROGRAMS[language](workload, tmp_path)
    image, name = engine.add_image({**files, "/bin/sh": busybox}), unique_name()
    outside = prof.start("-e", "cpu-clock:u", "-G", engine.cgroup.name)
    engine.gated(name, *AS_A_USER, f"--volume={work}:/work", image, "sh", "-c",
                 f"unset WORKLOAD_GATE; echo ready; {command}")
    prof.wait_until_written(outside, lambda _: samples_in_functions(prof, "prof.data"))

    said = engine.call("exec", name, "./prof", "-a", "-d", 5, "-o", "out").stderr
    screen = engine.call("exec", name, "./prof", "report", "out").stdout
    outside.stop()

    traced = samples_in_functions(prof, work / "out")
    sampled = [sample for sample in samples_in_functions(prof, "prof.data")
               if traced[0].time <= sample.time <= traced[-1].time]
    report = prof.report(work / "out")
    print(f"{said}{screen}ptrace: {shares_of(traced)}\nperf: {shares_of(sampled)}")
    assert "ptrace" in said and report.recording["sampler"] == "ptrace"
    assert re.search("burn|sixty", screen)
    assert len(traced) > 0.8 * report.recording["samples"]
    assert all(map(is_whole, traced))
    assert shares_of(traced) == pytest.approx(shares_of(sampled), abs=5)


@pytest.mark.parametrize("language", ["go", "python"])
def test_gvisor_shows_its_functions_to_a_prof_inside(prof, make_engine, workload, work, tmp_path,
                                                     language):
    """This is what the note in a recording from outside advises."""
    docker = make_engine(Docker).start()
    files, command = PROGRAMS[language](workload, tmp_path)

    result = docker.run("--runtime=runsc", *AS_A_USER, f"--volume={work}:/work",
                        docker.add_image(files),
                        "./prof", "--sampler", "ptrace", "-d", 5, "-o", "out", *command.split())

    assert "samples in" in result.stderr, result.stderr
    traced = samples_in_functions(prof, work / "out")
    assert traced and all(map(is_whole, traced))
