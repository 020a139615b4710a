"""Names for generated code: perf maps, jitdump and --jvm-attach."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.build import WORKLOADS, need, output_of
from harness.container import NOBODY, bind

HOT_METHOD = "int Hot.hotLoop(int)"


def program(name):
    return need(name).resolve()


@pytest.fixture
def scratch(tmp_path):
    """What a container has as its /tmp."""
    path = tmp_path / "scratch"
    path.mkdir()
    path.chmod(0o1777)
    return path


@pytest.fixture
def runtime_box(container, cgroup):
    """A container for nobody, with the host's libraries, none of its programs, and its own /tmp."""
    def create(files, *directories, tmp=None):
        shared = [Path("/lib"), Path("/lib64"), Path("/usr/lib"), Path("/usr/share"), Path("/etc"),
                  *directories]
        tmp = bind(tmp, "/tmp", "rw") if tmp else {
            "destination": "/tmp", "type": "tmpfs", "source": "tmpfs", "options": ["mode=1777"]}
        return container(files, user=NOBODY, parent=cgroup.name,
                         mounts=[tmp, *(bind(path) for path in shared if path.exists())])
    return create


def jit_notes(report):
    """Without those that give no advice: code can run a moment before its runtime lists it."""
    return [note.split(": ", 1)[1] for note in report.notes
            if note.startswith("JIT") and not re.search("did not list|started or ended", note)]


@pytest.fixture
def record_node(prof, runtime_box, cgroup):
    """record_node(CONDITION, FLAG...) lets node end once the recording meets the condition."""
    def record(condition, *flags, options=()):
        box = runtime_box({"/hot.js": WORKLOADS / "hot.js", "/node": Path("/dev/null")})
        box.config["mounts"].append(bind(program("node"), "/node"))
        recorder = prof.start("-G", cgroup.name, *options)
        script = "require('/hot.js'); console.log('ready'); process.stdin.resume()"
        node = box.gated("/node", *flags, "-e", script, "hot.js", 1200)
        prof.wait_until_written(recorder, condition, sort="dso,sym")
        node.finish()
        box.remove()
        recorder.stop()
        return prof.report()
    return record


def test_node_is_named_after_its_container_is_gone(record_node):
    report = record_node(lambda so_far: so_far.samples(dso="[jit]"), "--perf-basic-prof")

    in_hot_loop = sum(count for name, count in report.counts(dso="[jit]").items()
                      if "hotLoop" in name)
    assert in_hot_loop > report.samples(dso="[jit]") / 2
    assert not jit_notes(report)


def test_node_is_named_from_its_jitdump(prof, runtime_box):
    # V8 writes only when its buffer is full, so more code has to follow the hot function.
    node = program("node")
    padding = "for (let i = 0; i < 20000; i++) new Function(`return ${i}`)();"
    script = f"""function hotLoop(n) {{ let x = 1; while (n--) x = x * 31 + n | 0; return x; }}
        for (let i = 0; i < 3000; i++) hotLoop(1e5);
        {padding}
        console.log("ready");
        for (;;) hotLoop(1e5);"""
    box = runtime_box({"/node": Path("/dev/null")})
    box.config["mounts"].append(bind(node, "/node"))
    box.gated("/node", "--perf-prof", "--always-sparkplug", "--no-turbo-inlining", "--no-use-osr",
              "-e", script)

    assert "hotLoop" in prof.record("-p", box.pid(), "-d", "500ms").hottest(dso="[jit]")


def test_node_without_its_flag_or_languages_gets_one_note(record_node):
    report = record_node(jit_notes, options=["--no-languages"])

    assert not report.samples(dso="[jit]")
    assert jit_notes(report) == ["start node with --perf-basic-prof."]


@pytest.fixture(scope="module")
def hot_class(tmp_path_factory):
    directory = tmp_path_factory.mktemp("java")
    output_of(program("javac"), "-d", directory, WORKLOADS / "Hot.java")
    return directory / "Hot.class"


@pytest.fixture
def start_java(runtime_box, hot_class, scratch):
    def start(*flags):
        java = program("java")
        (scratch / "options").write_text("-XX:+DisableAttachMechanism")
        box = runtime_box({"/app/Hot.class": hot_class}, java.parent.parent, tmp=scratch)
        return box, box.gated(java, "-XX:CompileCommand=quiet", "-XX:-Inline", *flags,
                              "-cp", "/app", "Hot")
    return start


# With -Xrs, a JVM would die of the signal. It listens without one.
@pytest.mark.parametrize("java_flags", [[], ["-Xrs"]])
def test_java_is_named_after_its_container_is_gone(prof, start_java, scratch, java_flags):
    box, java = start_java(*java_flags)

    recorder = prof.start("--jvm-attach", "-p", box.pid())
    prof.wait_until_written(
        recorder, lambda report: report.shares(comm="hot").get(HOT_METHOD, 0) > 60)
    recorder.stop()

    assert java.finish().stdout == ""
    box.remove()
    assert not list(scratch.glob(".attach_pid*"))
    report = prof.report()
    assert report.hottest(comm="hot") == HOT_METHOD
    assert not jit_notes(report)


@pytest.mark.parametrize("java_flags, prof_flags, advice", [
    ([], [], "--jvm-attach"),
    (["-XX:+DisableAttachMechanism", "-XX:-UsePerfData"], ["--jvm-attach"], "DisableAttach"),
    (["@/tmp/options"], ["--jvm-attach"], "DisableAttach"),
])
@pytest.mark.slow_unless("java_flags[01]")
def test_a_jvm_that_may_not_be_asked_is_left_alone(
        prof, start_java, scratch, java_flags, prof_flags, advice):
    box, java = start_java(*java_flags)

    report = prof.record("--no-languages", *prof_flags, "-p", box.pid(), "-d", 2)

    assert java.finish().stdout == ""
    assert not list(scratch.glob("perf-*"))
    assert [advice in note for note in jit_notes(report)] == [True]


def test_a_jvm_whose_tmp_is_closed_is_named_once_that_is_writable(prof, start_java, scratch):
    box, _ = start_java()
    scratch.chmod(0o555)

    def record(condition):
        recorder = prof.start("--no-languages", "--jvm-attach", "-p", box.pid())
        prof.wait_until_written(recorder, condition)
        recorder.stop()
        return prof.report()

    assert all("writable /tmp" in note for note in jit_notes(record(jit_notes)))
    scratch.chmod(0o1777)
    assert not jit_notes(record(lambda report: report.samples(sym=HOT_METHOD)))


@pytest.fixture
def record_jit(prof, container, cgroup, workload, scratch):
    def record(memory, path, *names):
        box = container({"/jit": workload("jit", "-static")}, user=NOBODY, parent=cgroup.name,
                        mounts=[bind(scratch, "/tmp", "rw")])
        recorder = prof.start("-G", cgroup.name)
        jit = box.gated("/jit", memory, path, *names)
        # A map has no times, so prof must have read one name before the next replaces it.
        for name in names[:-1]:
            prof.wait_until_written(recorder, lambda report: report.samples(sym=name))
            jit.work()
        recorder.stop()
        return prof.report()
    return record


@pytest.mark.parametrize("memory", ["anon", "memfd"])
def test_an_address_that_is_used_again_gets_the_new_name(record_jit, memory):
    report = record_jit(memory, "/tmp/perf-1.map", "first one", "second one")

    assert set(report.counts(dso="[jit]")) == {"first one", "second one"}


def test_a_map_names_code_in_a_file_that_is_not_elf(record_jit):
    report = record_jit("System.Linq.dll", "/tmp/perf-1.map", "Enumerable::Sum")

    assert report.hottest(dso="[jit]") == "Enumerable::Sum"
    assert not [note for note in report.notes if "not ELF" in note]


def test_unnamed_code_is_one_row_in_a_table_and_keeps_its_addresses_for_scripts(record_jit, prof):
    report = record_jit("anon", "/dev/null", "unheard")

    rows = re.findall(r"^.* anon +\[\.] (.*)$", prof.run("report").stdout, re.M)
    assert rows == ["[generated code]"]
    assert all(name.startswith("0x") for name in report.counts(dso="anon"))
    assert "[generated code]" in prof.run("report", "--symbols", "[generated code]").stdout
    assert "[generated code]" not in prof.run("report", "--native").stdout


def test_escape_bytes_in_a_name_are_shown_as_text(record_jit, prof):
    record_jit("anon", "/tmp/perf-1.map", "red\033[31m\a")

    for output in prof.run("report"), prof.run("export", "--format", "folded"):
        assert "[31m" in output.stdout
        assert not {"\033", "\a"} & set(output.stdout)


def test_a_fifo_is_skipped(record_jit, scratch):
    os.mkfifo(scratch / "perf-1.map")
    os.chown(scratch / "perf-1.map", NOBODY, NOBODY)

    report = record_jit("anon", "/dev/null", "unheard")

    assert not report.samples(dso="[jit]")
    assert ["no regular file; remove" in note for note in jit_notes(report)] == [True]
    (scratch / "perf-1.map").unlink()
    assert ["have its runtime write" in note
            for note in jit_notes(record_jit("anon", "/dev/null", "unheard"))] == [True]
    assert not jit_notes(record_jit("anon", "/tmp/perf-1.map", "heard"))


@pytest.mark.parametrize("owner, age, cause", [
    (NOBODY, 3600, "older than the process"), (NOBODY - 1, -3600, "chown"), (0, -3600, "chown")])
def test_a_stale_or_foreign_map_is_refused_until_that_is_mended(prof, container, workload, scratch,
                                                                owner, age, cause):
    box = container({"/jit": workload("jit", "-static")}, user=NOBODY,
                    mounts=[bind(scratch, "/tmp", "rw")])
    jit = box.start("/jit", "anon", "/tmp/true.map", *["planted"] * 200)
    source, planted = scratch / "true.map", scratch / "perf-1.map"
    jit.wait_for(lambda: source.exists() and source.read_text(), "the code has an address")
    shutil.copy(source, planted)
    os.chown(planted, owner, owner)
    os.utime(planted, (source.stat().st_mtime - age,) * 2)

    refused = prof.record("-p", box.pid(), "-d", "300ms")
    os.chown(planted, NOBODY, NOBODY)
    planted.touch()
    mended = prof.record("-p", box.pid(), "-d", "300ms")

    assert refused.samples() and not refused.samples(sym="planted")
    assert [cause in note for note in jit_notes(refused)] == [True]
    assert mended.samples(sym="planted") and not jit_notes(mended)
