"""Every way of recording and every reader has the frames."""

import json
import re
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.build import make
from harness.exports import perf_counts, pprof, pprof_counts
from harness.interpreters import DEBIAN, Interpreter, read_samples, wait_for_frames
from harness.process import Processes
from harness.prof import REPORT_INTERVAL, Prof

pytestmark = pytest.mark.root


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Of a Python workload, whose files are gone."""
    directory = tmp_path_factory.mktemp("python")
    with ExitStack() as cleanup:
        processes = Processes(directory, cleanup)
        prof = Prof(make("prof"), processes)
        till = Interpreter("python").start_till(processes)
        recorder = prof.start("-p", till.pid)
        wait_for_frames(prof, till, "python")
        till.work("checkout 0.3").work("cross 0.2")
        recorder.stop()
    (directory / "till.py").unlink()
    return directory / "prof.data"


def line_of(text):
    return Interpreter("python").script.read_text().splitlines().index(text) + 1


def test_report_has_function_file_line_and_language(prof, recording):
    report = prof.report(recording, sort="lang,dso,sym,srcline")
    text = prof.run("report", recording, "--children", "--symbols", "spin").stdout

    assert report.hottest("sym", lang="python", dso="till.py") == "spin"
    assert report.samples(sym="spin", srcline=f"till.py:{line_of('    for _ in range(TURNS):')}")
    assert report.hottest("lang", dso="bridge.so") == "native"
    assert re.search(r"% .* till\.py +\[\.\] Till\.scan\n", text)


def test_exports_have_the_same_counts(prof, processes, recording, tmp_path):
    spin = prof.report(recording).samples(sym="spin")
    for name in ("pprof", "perf", "speedscope"):
        prof.run("export", "--format", name, "-o", name, recording)
    frames = json.loads((tmp_path / "speedscope").read_text())["shared"]["frames"]

    assert sum(count for stack, count in prof.folded(recording).items()
               if stack[-1] == "spin") == spin > 0
    assert sum(sample.frames[-1].name == "spin" for sample in read_samples(prof, recording)) == spin
    assert pprof_counts(tmp_path / "pprof")["spin"] == spin
    assert perf_counts(processes, tmp_path / "perf")["spin"] == spin
    assert {"name": "Till.scan", "file": "till.py"} in frames
    assert re.search(rf"""Till\.scan \S*/till\.py:{line_of('        spin("checkout;scan")')}\b""",
                     pprof(tmp_path / "pprof", "-top", "-lines"))


def test_flame_diff_and_merge(prof, recording, tmp_path):
    prof.run("flame", recording, "-o", "flame.svg")
    prof.run("merge", recording, "-o", "merged")
    compared = json.loads(prof.run("diff", "--json", recording, "merged").stdout)["rows"]

    assert "Till.scan" in (tmp_path / "flame.svg").read_text()
    assert [row["delta"] for row in compared if row["sym"] == "spin"] == [0]
    assert prof.folded("merged") == prof.folded(recording)
    assert prof.folded("merged", "--native") == prof.folded(recording, "--native")
    assert any("_PyEval_EvalFrameDefault" in stack and "spin" in stack
               for stack in prof.folded("merged", "--native"))


def test_merge_filters_by_a_function_as_report_does(prof, recording):
    for symbol, view in (("spin", ()), ("_PyEval_EvalFrameDefault", ("--native",))):
        prof.run("merge", recording, "--symbols", symbol, "-o", "merged")

        assert prof.folded("merged", *view) == prof.folded(recording, "--symbols", symbol, *view)
        assert prof.folded("merged").total() > 20


def test_diff_compares_native_frames_if_one_side_has_no_others(prof, recording, tmp_path):
    prof.run("record", "--no-languages", *Interpreter("python").till(tmp_path), "checkout", 0.3)
    for sides in ((recording, "prof.data"), ("prof.data", recording)):
        compared = prof.run("diff", *sides)

        assert compared.stdout == prof.run("diff", "--native", *sides).stdout
        assert "PHP, Java or JavaScript; comparing as with" in compared.stderr


def test_files_of_one_name_have_rows_of_their_own(prof, tmp_path):
    paths = ["/srv/shop/views.py", "/srv/workshop/views.py", "/opt/1/api/views.py",
             "/opt/2/api/views.py", "/srv/reviews.py"]
    prof.run("record", "/usr/bin/python3", "-c", f"""import time
while time.process_time() < 1:
    for path in {paths}: exec(compile("for _ in range(99999): pass", path, "exec"))""")
    text = prof.run("report", "--sort", "dso,sym").stdout
    rows = json.loads(prof.run("diff", "--json", "prof.data", "prof.data").stdout)["rows"]

    assert sorted(re.findall(r"% +(\S*views.py) ", text)) == [
        "1/api/views.py", "2/api/views.py", "reviews.py", "shop/views.py", "workshop/views.py"]
    assert {"views.py", "reviews.py"} <= set(prof.report(sort="dso").counts("dso"))
    assert [row["dso"] for row in rows].count("views.py") == 1


@pytest.mark.parametrize("option,wanted", [((), "till.py +[.] spin"),
                                           (("--native",), "_PyEval_EvalFrameDefault")])
def test_top(prof, processes, tmp_path, option, wanted):
    till = processes.start(*Interpreter("python").till(tmp_path), "größe", 60)
    top = processes.start("sh", "-c", 'exec "$@" >tables', "sh", prof.path, "top", "--stdio",
                          "-p", till.pid, *option)
    first_row = re.compile(r"Symbol\n.*" + wanted.replace("[.]", r"\[\.\]"))

    top.wait_for(lambda: (tmp_path / "tables").exists()
                 and first_row.search((tmp_path / "tables").read_text()), "it is on top")


def test_each_file_of_a_rotation_has_its_own_names(prof, processes, tmp_path):
    till = processes.start(*Interpreter("ruby").till(tmp_path), "größe", 60)
    recorder = processes.start(prof.path, "-p", till.pid, "--rotate", 1, "-o", "days")

    def files_with_frames():
        files = sorted((tmp_path / "days").glob("[!.]*"))[:-1]
        return [path for path in files if any(
            stack[-2:] == ("Object#价格", "Object#spin") for stack in prof.folded(path))]

    recorder.wait_for(lambda: len(files_with_frames()) >= 2, "two files have the frames")


@pytest.mark.parametrize("language", DEBIAN)
@pytest.mark.slow_unless("python|php")
def test_off_cpu(prof, processes, language):
    till = Interpreter(language).start_till(processes)
    recorder = prof.start("-p", till.pid, "--off-cpu")
    wait_for_frames(prof, till, language)
    till.work("doze 0.5")
    recorder.stop()
    dozed = sum(microseconds for stack, microseconds in prof.folded("--off-cpu").items()
                if {"doze", "Object#doze"} & set(stack) and stack[-1].endswith("_[k]"))

    assert dozed >= 490_000


@pytest.mark.parametrize("language", DEBIAN)
@pytest.mark.slow_unless("ruby")
def test_a_thread_that_fell_asleep_before_it_was_known_is_read_asleep(prof, processes, language):
    """Its first sample is that of the switch, which it makes again once it is continued."""
    till = Interpreter(language).start_till(processes)
    till.send(signal.SIGSTOP)
    till.wait_until_stopped()
    recorder = prof.start("-p", till.pid, "--off-cpu")
    till.send(signal.SIGCONT)

    recorder.wait_for(lambda: time.sleep(REPORT_INTERVAL) or "wait_for_order;" in prof.run(
        "export", "--format", "folded", "--off-cpu", status=None).stdout, "the wait has its frames")


@pytest.mark.parametrize("language", DEBIAN)
def test_a_command_that_lives_one_second(prof, tmp_path, language):
    prof.run("record", *Interpreter(language).till(tmp_path), "checkout", 1)

    assert prof.report(sort="lang").hottest("lang") == language


def test_a_process_that_inherited_its_events_before_the_program_was_attached(prof, tmp_path):
    """The kernel may hand one child its parent's own events, so it takes two."""
    prof.run("record", "sh", "-c", '"$@" & "$@" & wait', "sh",
             *Interpreter("python").till(tmp_path), "checkout", 0.7)
    report = prof.report(sort="lang,pid")

    assert report.hottest("lang") == "python" and len(report.counts("pid", lang="python")) == 2
    assert report.samples() < 1.3 * report.recording["cores"] * report.recording["seconds"] * 997


@pytest.mark.parametrize("mode", ["fp", "none"])
def test_without_copies_of_stacks(prof, tmp_path, mode):
    prof.run("record", "--call-graph", mode, *Interpreter("python").till(tmp_path), "größe", 1)
    stack = prof.folded().most_common(1)[0][0]

    assert stack[-3:] == ("größe", "价格", "spin") if mode == "fp" else stack[2:] == ("spin",)


@pytest.mark.alone
def test_the_whole_machine_from_a_pid_namespace_with_a_target_in_another(prof, processes, tmp_path):
    unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    till = Interpreter("python").till(tmp_path)
    processes.run(*unshare, prof.path, "record", "-a", *unshare, *till, "in_children", 1)
    report = prof.report(sort="lang,pid,sym")

    assert report.hottest("sym", lang="python") == "spin"
    assert len(report.counts("pid", sym="spin")) >= 4


def test_a_stub_that_pythons_own_map_names_keeps_that_name(prof, cleanup):
    python = Interpreter("python-3.14")
    script = "import time\ndef price():\n while time.process_time() < 1: pass\nprice()"
    prof.run("record", python.program, "-X", "perf", "-c", script)
    for pid in prof.report().counts("pid"):
        cleanup.callback(Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)

    assert any(stack[at:at + 3] == ("<module>", "py::price:<string>", "price")
               for stack in prof.folded() for at in range(len(stack)))
