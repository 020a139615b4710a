"""An allocation or a system call fails at each site in turn; see test/seams/failures.c.

A fixed few are tried, or with PROF_TEST_ALL_FAILURES=1 the first call of every site, and one
from the middle of the run for every site of a system call."""

import json
import os
import secrets
import shutil
import struct
import zlib
from collections import Counter

import pytest

from harness.build import make, output_of
from harness.cgroup import Cgroup, perf_hierarchy
from harness.container import RUNC
from harness.prof import Report

pytestmark = pytest.mark.root

TRIES_ALL = "PROF_TEST_ALL_FAILURES" in os.environ
# A virtual machine that stands still for a moment has fewer samples.
FEWEST_SAMPLES = 10 if TRIES_ALL else 1
STRAY_SAMPLES = 10
CLOCK = ["-e", "cpu-clock:u", "-F", 997]
# Whatever an untried error path does with a process id, it reaches only this run.
ALONE = ["unshare", "--pid", "--fork", "--mount-proc", "timeout", "--signal=KILL", 30]
# Adds -p for the workload in $0, which waits at its gate until there is a recording.
ATTACH = """rm -f said
until [ -e out ]; do sleep 0.01; done | WORKLOAD_GATE=1 $0 >said &
until [ -s said ]; do sleep 0.01; done
"$@" -p $!"""


class Sweep:
    def __init__(self, processes, *wrapper):
        self.processes = processes
        self.wrapper = wrapper
        self.program = make("build/seams/failures")
        self.log = processes.directory / "calls"

    def run(self, args, **env):
        return self.processes.start(*ALONE, *self.wrapper, self.program, *args,
                                    env={"FAILURE_LOG": str(self.log), **env}).finish(status=None)

    def logged(self):
        with self.log.open("rb") as log:
            _, length = struct.unpack("qq", log.read(16))
            # A process that was killed may have left a hole in place of its line.
            lines = log.read(length).replace(b"\0", b"").decode().splitlines()
        return Counter(tuple(line.split()) for line in lines)

    def calls(self, args):
        """How often each (function, address) is called when nothing fails."""
        result = self.run(args)
        assert result.returncode == 0, result.stderr
        return self.logged()

    def cases(self, calls):
        """(place, address, calls to pass), in an order that neither addresses nor timing shift."""
        found = output_of("addr2line", "-fse", self.program,
                          *(f"{int(address, 16) - 1:x}" for _, address in calls)).splitlines()
        cases = []
        for (function, address), caller, line in zip(calls, found[::2], found[1::2], strict=True):
            rank = zlib.crc32(f"{function} {caller}".encode())
            has_middle = TRIES_ALL and "alloc" not in function and not function.startswith("x")
            cases += [(rank, f"{function} at {line}", address, passed)
                      for passed in {0, calls[function, address] // 2 if has_middle else 0}]
        return [case[1:] for case in sorted(cases)]

    def check(self, args, calls, judge, few, files=""):
        """Runs prof once for each failure. `judge` gives what is wrong with a result, if any.
        The few are taken from the source files whose names start with `files`."""
        outcomes = Counter()
        reached = 0
        wrong = []
        for place, address, passed in self.cases(calls):
            if not TRIES_ALL and f" at {files}" not in place:
                continue
            result = self.run(args, FAILURE=f"{address} {passed}")
            reached += len(self.logged())
            outcomes[result.returncode if self.logged() else "not reached"] += 1
            if fault := judge(result) or fault_of_ending(result):
                wrong.append(f"{place} #{passed}: {fault}; {result.stderr}")
            if reached == few and not TRIES_ALL:
                break
        print(f"{len(calls)} sites, {outcomes.total()} runs, by status: {dict(outcomes)}")
        assert not wrong, "\n".join(wrong)
        assert reached


def fault_of_ending(result):
    if result.returncode not in (0, 1, 126):
        return f"status {result.returncode}"
    if result.returncode and not result.stderr.rstrip().rpartition("\n")[2].startswith("prof: "):
        return "it failed without a word"
    return None


def fault_of_names(report):
    """Only the workload's hot function runs for long, though a sample can fall anywhere."""
    wrong = {row["sym"] for row in report.rows
             if row["dso"] in ("spin", "crowd", "[jit]")
             if row["samples"] > STRAY_SAMPLES and not row["sym"].startswith("0x")}
    wrong -= {"hot", "in_last_thread"}
    return f"wrong names: {wrong}" if wrong else None


def remove(path):
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)


def judge_recording(prof, path, fewest=FEWEST_SAMPLES):
    def judge(result):
        if not path.exists() or (path.is_dir() and not any(path.glob("*.prof"))):
            return None if result.returncode else "success without a recording"
        read = prof.run("report", "--json", "--sort", "comm,dso,sym", path, status=None)
        if read.returncode:
            return f"unreadable: {read.stderr}"
        report = Report(read.stdout)
        if result.returncode == 0 and not report.recording["complete"]:
            return "success with an incomplete recording"
        counted = report.recording["samples"] + report.recording["lost"]
        if result.returncode == 0 and counted < fewest:
            return "success, but the samples are neither there nor counted"
        return fault_of_names(report)

    def judge_and_remove(result):
        fault = judge(result)
        remove(path)
        return fault

    return judge_and_remove


def test_record(prof, processes, workload, tmp_path):
    sweep = Sweep(processes)
    args = ["record", "-e", "cpu-clock", "-o", "out", "unshare", "--mount", workload("spin"), 30]
    judge = judge_recording(prof, tmp_path / "out")
    calls = sweep.calls(args)
    (tmp_path / "out").unlink()

    sweep.check(args, calls, judge, few=6)


@pytest.fixture
def check_mode(prof, processes, workload, tmp_path):
    """check_mode(FILES, ARG...) fails the sites that a plain recording does not have."""
    def check(files, *args, wrapper=(), judge=None):
        plain = ["record", *CLOCK, workload("spin"), 30]
        shared = Sweep(processes).calls(plain) if TRIES_ALL else {}
        sweep = Sweep(processes, *wrapper)
        calls = sweep.calls(args)
        remove(tmp_path / "out")
        sweep.check(args, {site: count for site, count in calls.items() if site not in shared},
                    judge or judge_recording(prof, tmp_path / "out"), few=2, files=files)
    return check


@pytest.mark.parametrize("mode, files", [
    ("rotation", "rotation"), pytest.param("machine", "", marks=pytest.mark.alone), ("cgroup", ""),
    ("probe", "")])
def test_options_of_record(check_mode, workload, cgroup, mode, files):
    if not files and not TRIES_ALL:
        pytest.skip("needs PROF_TEST_ALL_FAILURES=1")
    spin = workload("spin", f"-Wl,--build-id=0x{secrets.token_hex(20)}")
    isolated = cgroup.command("unshare", "--mount", "--cgroup", "--pid", "--fork", spin, 30)

    check_mode(files, "record", "-o", "out", *CLOCK, *{
        "rotation": ["--rotate", "1m", "--keep", 2, spin, 30],
        "machine": ["-a", "--lines", *isolated],
        "cgroup": ["-G", cgroup.name, *isolated],
        "probe": ["-e", f"uprobe:{spin}:hot", spin, 30]}[mode])


def test_off_cpu(prof, processes, workload, tmp_path):
    """It has hardly a site of its own, so all are tried."""
    sweep = Sweep(processes)
    args = ["record", "-o", "out", *CLOCK, "--off-cpu",
            "sh", "-c", f"sleep 0.01; {workload('spin')} 30"]
    calls = sweep.calls(args)
    (tmp_path / "out").unlink()

    sweep.check(args, calls, judge_recording(prof, tmp_path / "out"), few=2, files="bind")


def test_a_running_process(check_mode, workload):
    check_mode("attach", "record", "-o", "out", *CLOCK,
               wrapper=["sh", "-c", ATTACH, f"{workload('spin')} 30"])


def test_holders(check_mode, workload):
    """A quarter of the descriptors is for events, and each thread takes two for each CPU."""
    descriptors = 64 + 32 * os.cpu_count()
    check_mode("event_fds", "record", "-o", "out", *CLOCK,
               wrapper=["sh", "-c", ATTACH, f"{workload('crowd')} 40 30",
                        "prlimit", f"--nofile={descriptors}"])


@pytest.mark.alone
def test_a_container(check_mode, container, spin_image, cleanup):
    box = container(spin_image)
    box.run("/spin", 0)
    # A run that is cut short leaves runc's state and cgroups behind.
    Cgroup(perf_hierarchy(), box.cgroup, cleanup)
    state = box.bundle / "unfinished"
    (box.bundle / "config.json").write_text(
        json.dumps({**box.config, "process": {**box.config["process"], "args": ["/spin", "30"]}}))

    check_mode("host_files", "record", "-o", "out", *CLOCK, "-a",
               RUNC, "--root", state, "run", "--bundle", box.bundle, box.name,
               wrapper=["sh", "-c", 'rm -rf "$0" && exec "$@"', state])


def test_generated_code(check_mode, workload, tmp_path):
    shutil.copy(workload("jit"), tmp_path)
    script = "mount -t tmpfs tmpfs /tmp && exec ./jit anon /tmp/perf-$$.map hot"

    check_mode("jit", "record", "-o", "out", *CLOCK, "unshare", "--mount", "sh", "-c", script)


@pytest.mark.parametrize("start", [[], ["--from", "work"]], ids=["whole", "one_call"])
def test_stepping(check_mode, prof, workload, tmp_path, start):
    program = (workload("stepped", "-static", compiler="musl-gcc") if start
               else workload("known_branches", "-nostdlib", "-static"))
    prof.run("bts", "--step", *start, program)
    branches = prof.report().recording["samples"]

    check_mode("step", "bts", "--step", "-o", "out", *start, program,
               judge=judge_recording(prof, tmp_path / "out", fewest=branches))


def test_top(check_mode, workload):
    def judge(result):
        return None if result.returncode or "samples" in result.stdout else "success, but no report"

    check_mode("supervisor", "top", "--stdio", "-d", "100ms", judge=judge,
               wrapper=["sh", "-c", f'{workload("spin")} 60000 >/dev/null 2>&1 & "$@" -p $!', "sh"])


def test_report(prof, processes, workload):
    prof.run("record", workload("spin"), 100)
    sweep = Sweep(processes)
    args = ["report", "--json", "--sort", "dso,sym,srcline"]
    whole = Report(prof.run(*args).stdout).recording

    def judge(result):
        if result.returncode:
            return None
        report = Report(result.stdout)
        if report.recording != whole and report.recording["complete"]:
            return "a part passes for the whole"
        return fault_of_names(report)

    sweep.check(args, sweep.calls(args), judge, few=6)
