"""pprof files as input, beside go tool pprof."""

import gzip
import json
import re
import shutil
from collections import Counter

import pytest

from harness.build import build_id, output_of
from harness.go import toolchain
from harness.made_pprof import (DEFAULT_TYPE, DURATION, PERIOD, PERIOD_TYPE, SAMPLE, TIME,
                                MadePprof, field, numbers)

MS = 10**6


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    """The directory of what a Go program wrote of itself."""
    directory = tmp_path_factory.mktemp("go")
    output_of(toolchain().build("own_profile", directory / "own"), directory)
    return directory


@pytest.fixture
def saved(tmp_path):
    def save(made, name="made"):
        (tmp_path / name).write_bytes(made if isinstance(made, bytes) else made.encode())
        return name

    return save


def traces(path, index):
    """The value of each stack, outermost frame first, by go tool pprof."""
    text = toolchain().run("tool", "pprof", "-traces", "-unit=B", f"-sample_index={index}", path)
    stacks = Counter()
    for block in re.split(r"-+\+-+\n", text)[1:-1]:
        value, names = re.search(r"^ *(\d+)B? +(\S.*)", block, re.M | re.S).groups()
        frames = [name.strip().removesuffix(" (inline)") for name in names.splitlines()]
        stacks[tuple(reversed(frames))] += int(value)
    return +stacks


def stacks_of(prof, *args):
    return {stack[2:]: count for stack, count in prof.folded(*args).items()}


@pytest.mark.parametrize("name, index, options", [
    ("cpu", "samples", []), ("heap", "inuse_space", []),
    ("heap", "alloc_objects", ["-e", "alloc_objects"])])
def test_go_tool_pprof_agrees_on_every_stack(prof, profiles, saved, name, index, options):
    path = profiles / f"{name}.pprof"
    theirs = traces(path, index)

    assert theirs and stacks_of(prof, path, *options) == theirs
    assert stacks_of(prof, saved(gzip.decompress(path.read_bytes())), *options) == theirs


def test_what_go_tool_pprof_writes_and_what_it_reads(prof, profiles, tmp_path):
    heap, cpu = profiles / "heap.pprof", profiles / "cpu.pprof"
    toolchain().run("tool", "pprof", "-proto", f"-output={tmp_path / 'twice'}", cpu, cpu)
    prof.run("export", "--format=pprof", "-o", "again", heap)

    assert prof.folded("twice") == prof.folded(cpu) + prof.folded(cpu)
    assert traces(tmp_path / "again", "inuse_space") == traces(heap, "inuse_space")


@pytest.mark.parametrize("view, words", [
    ("report --sort srcline", "own_profile.go:"), ("script", " main.burn ("),
    ("flame -o -", "main.burn"), ("annotate main.burn --input", "result = step(result, i)"),
    ("export --format=speedscope", "main.burn")])
def test_every_reader_takes_it(prof, profiles, view, words):
    assert words in prof.run(*view.split(), profiles / "cpu.pprof").stdout


def test_our_own_export_reports_as_its_recording(prof, workload, compile_with):
    for name, program in [("c", workload("inlined")), ("c++", compile_with("mangled.cc", "g++"))]:
        prof.run("record", "-e", "page-faults:u", "-c", 1, "-o", name, program, 1)
    prof.run("export", "--format=pprof", "-o", "exported", "c", "c++")
    keys = "container,comm,pid,tid,dso,sym,srcline"

    def rows(*args):
        report = prof.report(*args, "--children", sort=keys)
        return {tuple(row[key] for key in [*keys.split(","), "samples", "children_samples"])
                for row in report.rows if row["sym"] != "[cut]"}

    for options in [], ["--inline"], ["--no-demangle"]:
        assert rows("exported", *options) == rows("c", "c++", *options)


def test_cpu_time_reads_back(prof, workload):
    recorded = prof.record("-e", "cpu-clock", workload("split"), 100)
    prof.run("export", "--format=pprof", "-o", "exported")
    assert prof.report("exported").counts() == recorded.counts()


def test_a_name_in_brackets_is_a_module_only_outside_user_space(prof, saved):
    made = MadePprof()
    for start, name in (0x7f0000000000, "[JIT app cache]"), (0xffffffffc0000000, "[a]"), (0, "[b]"):
        made.map(start, 0, name, "").add([start + 16], 1)
    assert set(prof.report(saved(made), sort="dso,lang").counts("dso", lang="kernel")) == {
        "[a]", "[b]"}


def pyroscope(*times):
    """It has no counts, and its period is a second."""
    made = MadePprof("cpu/nanoseconds").put(PERIOD, 1000 * MS).put(TIME, 10**18)
    labels = {"container": "app", "pod": "cart-7d9f", "thread_name": "main"}
    for name, time in zip(["scan shop/till.py", "pay shop/till.py"], times):
        made.add(["serve shop/web.py", name], time * MS, labels=labels)
    return made.put(DURATION, 2000 * MS)


def test_pyroscopes_form(prof, saved):
    report = prof.report(saved(pyroscope(300, 710)), sort="container,pod,comm,lang,dso,srcline,sym")

    assert report.counts(container="app", pod="cart-7d9f", comm="main", lang="python",
                         dso="till.py", srcline="till.py:8") == {"scan": 30, "pay": 71}
    assert report.container("app")["cores"] == 0.505


def test_two_profiles_of_one_moment_are_added_and_compared(prof, saved):
    old, new = saved(pyroscope(300, 710), "old"), saved(pyroscope(900, 710), "new")
    [grown, _] = json.loads(prof.run("diff", "--json", "--by=time", old, new).stdout)["rows"]

    assert (grown["sym"], grown["old_cores"], grown["new_cores"]) == ("scan", 0.15, 0.45)
    assert prof.report(old, new, old).counts() == {"scan": 120, "pay": 142}
    assert "no time for each sample" in prof.error("report", old, "--time", "0,1")


def test_counts_that_do_not_go_with_the_time_are_not_exported(prof, saved):
    def exported(second):
        made = MadePprof("samples/count", "cpu/microseconds").put(PERIOD, 1000)
        return stacks_of(prof, saved(made.add(["a"], 3, 3000).add(["b"], 1, second)))

    assert exported(1010) == {("a",): 3, ("b",): 1}
    assert exported(9000) == {("a",): 3 * MS, ("b",): 9 * MS}


def test_measured_times_are_not_divided_into_samples(prof, saved):
    made = MadePprof("cpu/nanoseconds").put(PERIOD, 10 * MS)
    assert prof.report(saved(made.add(["a"], 1234567891).add(["b"], 987654323))).samples() == 2


def test_a_heap_profile_has_only_the_samples_that_its_period_allows(prof, saved):
    def heap(name, small):
        made = MadePprof("alloc_objects/count", "alloc_space/bytes").put(PERIOD, 2**19)
        made.put(PERIOD_TYPE, numbers(made.text("space"), made.text("bytes")))
        made.add(["small"], small << 13, small << 19).add(["large"], 30, 30 << 20)
        return saved(made, name)

    for event in "alloc_objects", "alloc_space":
        assert prof.report(heap("old", 50), "-e", event).counts() == {"small": 50, "large": 30}
    prof.run("diff", "old", heap("new", 65), "--fail-above", 5)


def test_other_units_of_one_type_are_not_added(prof, saved):
    files = [saved(MadePprof(f"wall/{unit}").add(["a"], 9), unit) for unit in ("seconds", "hours")]
    assert "only some inputs have wall in seconds" in prof.error("report", *files)


def test_an_export_of_fractions_adds_up_with_whole_counts(prof, saved):
    prof.run("export", "--format=pprof", "-o", "half", saved(b"a 0.5\n"))
    assert prof.report("half", saved(b"b 2\n")).rows[0]["percent"] == 80


def test_cpu_time_without_a_duration_gives_no_cores(prof, saved):
    timeless = saved(MadePprof("cpu/seconds").add(["a"], 9, labels={"pod": "cart"}), "timeless")
    report = prof.report(timeless, saved(pyroscope(300, 710)), sort="container,pod")

    assert not report.container("cart")["cores"] and report.container("app")["cores"] == 0.505
    assert report.counts("pod", container="cart") == {"cart": 1}


def test_a_fixed_program_keeps_its_addresses(prof, saved):
    made = MadePprof().map(0x400000, 0, "/a", "").add([0x4b7115], 1)
    made.map(0x7f0000000000, 0x2000, "/b.so", "").add([0x7f0000000010], 2)
    assert prof.report(saved(made)).counts() == {"0x4b7115": 1, "0x2010": 2}


def test_the_default_type_comes_first_and_a_negative_one_is_left_out(prof, saved):
    made = MadePprof("locks/count", "delay/nanoseconds", "grown/bytes").add(["a"], 2, 50, -1)
    made.add([], 1, 70, 5).put(DEFAULT_TYPE, made.text("delay"))
    report = prof.report(saved(made), sort="event,sym")

    assert stacks_of(prof, "made") == {("a",): 50, ("[unknown]",): 70}
    assert report.counts("event") == {"delay": 3, "locks": 3}
    assert any("grown of made was left out" in note for note in report.notes)


def test_addresses_are_named_only_by_a_file_with_the_build_id(prof, saved, workload, tmp_path):
    program = workload("spin")
    address = int(re.search(r"(\w+) [tT] hot", output_of("nm", program))[1], 16)
    (tmp_path / "files").mkdir()
    shutil.copy(program, tmp_path / "files")

    def names(path, identity, *options):
        made = MadePprof().map(2**40 + 0x1000, 0x1000, str(path), identity)
        made.add([2**40 + address + 2], 4)
        return prof.report(saved(made), *options).counts()

    assert names(program, build_id(program)) == {"hot": 4}
    assert names("/gone", build_id(program), "--debug-dir", "files") == {"hot": 4}
    assert names(program, "ab" * 20) == names(program, "") == {hex(address + 2): 4}


SOUND = MadePprof().add(["a", "b"], 1).encode()


@pytest.mark.parametrize("content", [
    SOUND[:-1], SOUND + SOUND, SOUND + field(SAMPLE, field(1, 5) + field(2, 1)),
    SOUND + field(SAMPLE, field(2, 1) + field(2, 1)), SOUND + field(DEFAULT_TYPE, 99)],
    ids=["cut", "joined", "no such location", "a value too many", "no such text"])
def test_damage_is_refused(prof, saved, content):
    assert "is pprof, but damaged or cut short" in prof.error("report", saved(content))
