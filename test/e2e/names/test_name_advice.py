"""Each note about a file without names is followed, and is then gone."""

import os
import re
import shutil

import pytest

from harness.container import NOBODY
from harness.perf import start_perf
from harness.prof import perf_event_paranoid

pytestmark = pytest.mark.root

AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
LONG_ENOUGH_MS = 600_000


@pytest.fixture
def follow_advice(prof, processes):
    """Records without some capabilities, and then with those that the notes name. It gives them."""
    def record(target, lacking, *options):
        dropped = ",".join(f"-{name.lower()}" for name in lacking)
        processes.run("setpriv", *([f"--bounding-set={dropped}"] if lacking else []),
                      prof.path, "record", "-p", target.pid, "-d", "300ms", *options)
        report = prof.report()
        notes = [note for note in report.notes if re.match(r"\S+ \([\d.]+%\) ", note)]
        return report, set(re.findall(r"CAP_(\w+)", " ".join(notes)))

    def follow(target, lacking, *options):
        before, advised = record(target, lacking, *options)
        after, advised_again = record(target, lacking - advised, *options)
        assert not advised_again
        return before, advised, after
    return follow


@pytest.mark.parametrize("lacking, needed", [
    ({"DAC_OVERRIDE", "DAC_READ_SEARCH"}, "DAC_READ_SEARCH"), ({"SYS_PTRACE"}, "SYS_PTRACE")])
def test_a_closed_file_asks_only_for_the_missing_capability(processes, workload, tmp_path,
                                                            follow_advice, lacking, needed):
    program = shutil.copy(workload("spin", "-static"), tmp_path / "spin")
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, 0o700)
    tmp_path.chmod(0o755)
    target = processes.gated(*AS_NOBODY, "./spin", LONG_ENOUGH_MS)
    target.release()

    before, advised, after = follow_advice(target, lacking)

    assert advised == {needed}
    assert not before.samples(sym="hot") and after.samples(sym="hot")


def test_a_deleted_library_is_named_with_the_advised_capability(processes, workload, tmp_path,
                                                                follow_advice):
    library = shutil.copy(workload("plugin", "-shared", "-fPIC"), tmp_path / "plugin.so")
    target = processes.gated(workload("reload"), library, LONG_ENOUGH_MS)
    target.release()
    target.wait_for(lambda: "plugin.so" in open(f"/proc/{target.pid}/maps").read(), "it is mapped")
    os.unlink(library)

    before, advised, after = follow_advice(target, {"SYS_ADMIN", "CHECKPOINT_RESTORE"})

    assert advised == {"SYS_ADMIN"}
    assert not before.samples(sym="hot") and after.samples(sym="hot")


def test_the_kernel_is_named_with_the_advised_capability(processes, follow_advice):
    if perf_event_paranoid() < 2 or open("/proc/kallsyms").read(16) == "0" * 16:
        pytest.skip("needs a machine where CAP_SYSLOG alone decides who sees kernel addresses")
    target = processes.start("dd", "if=/dev/zero", "of=/dev/null", "bs=1M")

    before, advised, after = follow_advice(target, {"SYSLOG"}, "-e", "cpu-clock:k")

    assert advised == {"SYSLOG"}
    assert all(name.startswith("0x") for name in before.counts())
    assert not all(name.startswith("0x") for name in after.counts())


def test_a_perf_data_file_asks_for_one_thing_at_a_time(prof, processes, workload, tmp_path):
    program = shutil.copy(workload("spin", "-static"), tmp_path / "spin")

    def record(*options):
        script = f"echo ready; read line; env -u WORKLOAD_GATE {program} 200; echo ready; cat"
        target = processes.gated("sh", "-c", script)
        recorder = start_perf(processes, target.pid, "-e", "cpu-clock:u", *options)
        target.work()
        recorder.finish()
        target.finish()

    def notes(*options):
        return [note for note in prof.report("perf.data", *options).notes
                if note.startswith("spin ")]

    record()
    program.touch()
    assert ["--buildid-mmap" in note and "--debug-dir" not in note for note in notes()] == [True]
    record("--buildid-mmap")
    assert not notes() and prof.report("perf.data").hottest() == "hot"
    (tmp_path / "kept").mkdir()
    shutil.move(program, tmp_path / "kept")
    assert ["--debug-dir" in note and "--buildid-mmap" not in note for note in notes()] == [True]
    assert not notes("--debug-dir", "kept")
