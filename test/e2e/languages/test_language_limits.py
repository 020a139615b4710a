"""Damaged frames, builds that prof does not know, refusals, and what the program costs."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness.build import output_of
from harness.interpreters import Interpreter, wait_for_frames, with_capabilities
from harness.mimic import assert_damage_costs_only_frames
from harness.process import open_files, wait_until
from harness.prof import recorder_of

pytestmark = pytest.mark.root

# Looks a long key up in a BPF map. Hashing it takes most of the time, and meanwhile the kernel runs
# no other program on its CPU.
BUSY_IN_BPF = """
import ctypes, os, struct, time
bpf = {"x86_64": 321, "aarch64": 280}[os.uname().machine]
call = ctypes.CDLL(None).syscall
create, look_up, update, hash_map = 0, 1, 2, 1
fd = call(bpf, create, struct.pack("4I112x", hash_map, 1 << 15, 4, 1), 128)
key, value = ctypes.create_string_buffer(1 << 15), ctypes.c_int()
element = struct.pack("I2Q104x", fd, ctypes.addressof(key), ctypes.addressof(value))
assert call(bpf, update, element, 128) == 0
while time.process_time() < 2.5:
    assert call(bpf, look_up, element, 128) == 0
"""
# Opens the program or the map with an id, which fails once that is gone.
EXISTS = """
import ctypes, os, struct, sys
bpf = {"x86_64": 321, "aarch64": 280}[os.uname().machine]
print(sum(ctypes.CDLL(None).syscall(bpf, {"prog": 13, "map": 14}[kind],
                                    struct.pack("I124x", int(number)), 128) >= 0
          for kind, number in zip(sys.argv[1::2], sys.argv[2::2])))
"""


def bpf_objects(pid):
    """The kind and id of each program and map that a process holds."""
    return [word for info in Path(f"/proc/{pid}/fdinfo").iterdir() if info.exists()
            for found in re.findall(r"^(prog|map)_id:\t(\d+)", info.read_text(), re.M)
            for word in found]


def language_notes(report):
    return [note for note in report.notes if "only native frames" in note
            and "first moments" not in note]


@pytest.mark.parametrize("compiler,flags", [("gcc", ["-rdynamic", "-s"]), ("gcc", ["-static"]),
                                            ("musl-gcc", ["-static"])])
@pytest.mark.slow_unless("flags0")
def test_damage_costs_only_those_samples_frames(prof, processes, workload, compiler, flags):
    mimic = processes.gated(workload("mimic", *flags, compiler=compiler), 20)
    recorder = prof.start("-p", mimic.pid)
    mimic.wait_for(lambda: mimic.work() and prof.report(sort="lang").samples(lang="python"),
                   "it has frames")
    since = prof.report().recording["seconds"]
    mimic.work().work().work()
    recorder.stop()

    assert_damage_costs_only_frames(prof.folded("--time", f"{since},"))
    assert "could not be read" in language_notes(prof.report())[0]


def test_a_note_says_that_a_program_with_python_linked_in_hides_its_own_functions(prof, tmp_path):
    shutil.copy("/usr/bin/python3", tmp_path / "editor")
    prof.run("record", "env", "PYTHONHOME=/usr", "./editor", Interpreter("python").script,
             "checkout", 0.5)

    assert re.search(r"editor has Python \S+ linked in", " ".join(prof.report().notes))
    assert "linked in" not in " ".join(prof.report("--native").notes)


@pytest.mark.parametrize("version,release", [(0x030f00f0, "Python 3.15.0"),
                                             (0x030c00a1, "Python 3.12.0 (pre-release)"),
                                             (0x030d01f0, "Python 3.13.1")])
def test_an_unknown_build_gets_native_frames_and_one_note(prof, workload, tmp_path, version,
                                                          release):
    (tmp_path / "version.c").write_text(f"const unsigned long Py_Version = {version};")
    report = prof.record(workload("mimic", "-rdynamic", str(tmp_path / "version.c")), 20)

    assert report.hottest() == "spin_with"
    assert len(language_notes(report)) == 1
    assert language_notes(report)[0].startswith(f"{release} has only native frames")


@pytest.mark.matrix
@pytest.mark.parametrize("name,release", [("python-3.15", "Python 3.15"), ("ruby-4.0", "Ruby 4.0")])
def test_a_newer_version_is_refused_by_name(prof, tmp_path, name, release):
    prof.run("record", *Interpreter(name).till(tmp_path), "checkout", 0.5)
    report = prof.report(sort="lang")

    assert set(report.counts("lang")) <= {"native", "kernel"}
    assert [note[:len(release)] for note in language_notes(report)] == [release]


def test_without_the_privilege_a_note_names_it_and_with_it_there_are_frames(prof, processes):
    till = [*Interpreter("python").till(processes.directory), "checkout", 1]

    processes.run(*with_capabilities("perfmon"), prof.path, "record", *till)
    refused = prof.report(sort="lang,sym")
    verdict = processes.run(*with_capabilities("perfmon"), prof.path, "check", status=None).stdout

    assert not refused.samples(lang="python")
    assert "CAP_SYS_ADMIN, or with CAP_BPF and CAP_PERFMON" in language_notes(refused)[0]
    assert re.search(r"^no  Python, Ruby, PHP .*--cap-add BPF", verdict, re.M)
    assert "--sampler ptrace" in language_notes(refused)[0]
    processes.run(*with_capabilities(), prof.path, "record", "--sampler", "ptrace", *till)
    assert prof.report(sort="lang,sym").hottest(lang="python") == "spin"
    for enough in (["perfmon", "bpf"], ["sys_admin"]):
        processes.run(*with_capabilities(*enough), prof.path, "record", *till)
        verdict = processes.run(*with_capabilities(*enough), prof.path, "check", status=None).stdout

        assert prof.report(sort="lang,sym").hottest(lang="python") == "spin"
        assert not language_notes(prof.report())
        assert not [note for note in prof.report().notes if "linked in" in note]
        assert "ok  Python, Ruby, PHP\n" in verdict


def test_no_languages_loads_no_program_and_says_nothing(prof, processes):
    till = Interpreter("python").start_till(processes)
    recorder = prof.start("-p", till.pid, "--no-languages")
    till.work("checkout 0.3")
    prof.wait_until_written(recorder, lambda report: report.samples() > 100)

    assert not bpf_objects(recorder_of(recorder.pid))
    recorder.stop()
    assert not prof.report(sort="lang").samples(lang="python")
    assert not [note for note in prof.report().notes if "native frames" in note]


def test_a_native_target_gets_no_program(prof, processes, workload):
    spin = processes.gated(workload("spin"), 300)
    recorder = prof.start("-p", spin.pid)
    spin.work()
    prof.wait_until_written(recorder, lambda report: report.samples(sym="hot"))

    assert not any("bpf" in target for target in open_files(recorder_of(recorder.pid)))


def test_nothing_stays_in_the_kernel_after_kill_9(prof, processes):
    till = Interpreter("python").start_till(processes)
    recorder = prof.start("-p", till.pid)
    wait_for_frames(prof, till, "python")
    objects = bpf_objects(recorder_of(recorder.pid))

    def still_there():
        return int(output_of("/usr/bin/python3", "-c", EXISTS, *objects))

    assert still_there() == len(objects) // 2 >= 6
    os.kill(recorder.pid, signal.SIGKILL)
    # The programs hold the maps, so no map can go before them.
    wait_until(lambda: time.sleep(0.1) or not still_there(), "all are gone")
    till.work("checkout 0.05").finish()


def test_skipped_samples_are_bounded_and_said(prof):
    report = prof.record("-e", "cpu-clock", "/usr/bin/python3", "-c", BUSY_IN_BPF)
    recording = report.recording
    due = recording["cores"] * recording["seconds"] * recording["frequency"]

    assert recording["samples"] < 0.8 * due
    assert recording["samples"] + recording["skipped_at_most"] == pytest.approx(due, rel=0.1)
    assert any("may have skipped" in note and "--no-languages" in note for note in report.notes)
