"""Each export, read by the tool that it is for."""

import json
import os
import pty
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness.build import build_id
from harness.exports import npm_package, perf, perf_counts, pprof, pprof_counts

SPLIT = ("sixty", "thirty", "ten")


@pytest.fixture
def export(prof, tmp_path):
    def write(name, *options):
        prof.run("export", "--format", name, "-o", "exported", *options)
        return tmp_path / "exported"

    return write


@pytest.fixture
def split(prof, workload):
    """The report on a recording of split."""
    return prof.record("-e", "cpu-clock", workload("split"), 200)


@pytest.fixture
def two_builds(prof, workload, tmp_path):
    """Records two builds at one path, where the second stays. Gives the recordings."""
    def record(*flags):
        for name in ("one", "two"):
            shutil.copy(workload("spin", f"-DHOT=in_{name}", *flags), tmp_path / "server")
            prof.run("record", "-o", name, tmp_path / "server", 100)
        return "one", "two"

    return record


def test_pprof_has_the_counts_build_ids_and_labels(prof, split, export, workload):
    path = export("pprof")

    assert pprof_counts(path, "-noinlines") == split.counts()
    raw = pprof(path, "-raw")
    assert f"{workload('split')} {build_id(workload('split'))}" in raw
    assert f"container:[host] host:[{split.recording['host']}] thread:[split]" in raw
    assert f"tid:[{split.hottest('tid')}" in raw
    assert "samples/count cpu/nanoseconds" in raw


def test_pprof_has_the_main_file_and_the_object_of_unnamed_code(prof, export, workload, tmp_path):
    shutil.copy(workload("spin", "-s"), tmp_path / "stripped")
    report = prof.record("-e", "cpu-clock", "sh", "-c", f"{workload('spin')} 5; ./stripped 100")

    top = pprof(export("pprof"), "-top")

    assert top.startswith("File: stripped\n")
    assert f" {report.hottest(dso='stripped')} [stripped]\n" in top
    assert prof.report("exported").counts(dso="stripped") == report.counts(dso="stripped")


def test_pprof_has_lines_and_inlined_calls(prof, export, workload):
    prof.run("record", workload("inlined"), 200)
    report = prof.report("--inline", sort="sym,srcline")

    path = export("pprof", "--inline")

    assert pprof_counts(path) == report.counts()
    hottest = pprof_counts(path, "-lines").most_common(1)[0][0]
    assert hottest.startswith("core ") and hottest.endswith("/" + report.hottest("srcline"))
    assert re.search(r"core \(inline\)\s+wrapper \(inline\)\s+host\s+main", pprof(path, "-traces"))


def test_pprof_has_both_forms_of_a_name(prof, export, compile_with):
    readable = prof.record(compile_with("mangled.cc", "g++", "-O1")).hottest()
    mangled = prof.report("--no-demangle").hottest()

    raw = pprof(export("pprof"), "-raw")

    assert re.search(rf"{re.escape(readable)} .*\({mangled}\)", raw)


def test_perf_names_the_samples_from_the_file(split, export, processes):
    path = export("perf")

    assert path.read_bytes()[8] == 104, "perf 6.3 refuses our attr in the pipe form"
    counts = perf_counts(processes, path)
    assert [counts[name] for name in SPLIT] == [split.counts()[name] for name in SPLIT]
    assert counts.total() == split.samples()
    assert perf_counts(processes, path, "comm") == split.counts("comm")
    assert perf_counts(processes, path, "cgroup") == {"host": split.samples()}
    script = perf(processes, "script", "-i", path)
    assert len(re.findall(r" cpu-clock(?::u)?: ", script)) == split.samples()
    assert re.search(r" sixty\+0x\w+ \(\S+/split\)\n\s+\w+ main\+", script)


@pytest.mark.root
def test_perf_has_the_names_of_the_kernel(prof, export, processes):
    prof.run("record", "dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=20000")
    options = ["--dsos", "[kernel.kallsyms]"]

    counts = perf_counts(processes, export("perf", *options))

    assert counts and counts == prof.report(*options).counts()


def test_perf_keeps_events_apart(prof, export, processes, workload):
    prof.run("record", "-e", "cpu-clock", "-e", "page-faults", workload("split"), 100)

    events = perf(processes, "script", "-i", export("perf"), "-G", "-F", "event").split()

    assert len(set(events)) == 2
    assert Counter(events) == Counter(prof.run("script", "-F", "event").stdout.split())


def test_perf_tells_two_builds_at_one_path_apart(prof, two_builds, export, processes, workload):
    files = two_builds()
    ours = prof.report(*files).counts()
    assert "in_one" not in perf_counts(processes, export("perf", *files))
    assert perf_counts(processes, export("perf", "one"))["in_two"] == 0

    for name in files:
        perf(processes, "buildid-cache", "--add", workload("spin", f"-DHOT=in_{name}"))
    theirs = perf_counts(processes, export("perf", *files))

    assert 0 < theirs["in_one"] == ours["in_one"] and 0 < theirs["in_two"] == ours["in_two"]


def test_perf_takes_no_names_from_a_file_that_it_cannot_prove(two_builds, export, processes):
    first, _ = two_builds("-Wl,--build-id=none")

    counts = perf_counts(processes, export("perf", first))

    assert counts and "in_two" not in counts


def test_names_survive_without_the_files(prof, two_builds, export, processes, tmp_path):
    files = two_builds()
    (tmp_path / "server").unlink()

    def named(counts):
        return {name: count for name, count in counts.items() if not name.startswith("0x")}

    counts = named(perf_counts(processes, export("perf-named", *files)))

    assert {"in_one", "in_two"} <= set(counts) and counts == named(prof.report(*files).counts())


def test_speedscope_fits_its_schema_and_has_the_stacks(prof, split, export):
    jsonschema = pytest.importorskip("jsonschema")
    schema = npm_package("speedscope", "1.25.0") / "dist/release/file-format-schema.json"
    options = ["--symbols", ",".join(SPLIT)]

    file = json.loads(export("speedscope", *options).read_text())

    jsonschema.validate(file, json.loads(schema.read_text()))
    [profile] = file["profiles"]
    weights = Counter()
    for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
        weights[profile["name"], *(file["shared"]["frames"][at]["name"] for at in stack)] += weight

    def nanoseconds_in(function):
        """A sample whose timer came late can stand for several periods."""
        return sum(map(int, prof.run("script", "-F", "period", "-S", function).stdout.split()))

    stacks = prof.folded(*options)
    assert len(stacks) == len(SPLIT)
    # Weights are the accounted CPU time, which the periods only come close to.
    assert weights == pytest.approx({stack: nanoseconds_in(stack[-1]) for stack in stacks},
                                    rel=0.25)
    assert (profile["unit"], profile["endValue"]) == ("nanoseconds", weights.total())


def test_a_collapser_reads_script(prof, split):
    collapser = npm_package("stackvis", "0.5.0") / "cmd/stackcollapse-perf"
    options = ["--symbols", ",".join(SPLIT)]

    folded = subprocess.run(["node", collapser], input=prof.run("script", *options).stdout,
                            capture_output=True, text=True, check=True).stdout

    stacks = Counter()
    for line in folded.splitlines():
        stack, count = re.sub(r"split`|\+0x\w+", "", line).rsplit(" ", 1)
        stacks["host", "split", *stack.split(",")] += int(count)
    assert stacks and stacks == prof.folded(*options)


@pytest.mark.parametrize("name", ["pprof", "perf", "perf-named"])
def test_binary_formats_are_refused_on_a_terminal(prof, cleanup, name):
    ends = pty.openpty()
    for end in ends:
        cleanup.callback(os.close, end)

    done = subprocess.run([prof.path, "export", "--format", name], stdout=ends[1],
                          stderr=subprocess.PIPE, text=True)

    assert done.returncode == 2 and "-o FILE" in done.stderr
