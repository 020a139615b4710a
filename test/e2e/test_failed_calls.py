"""An allocation or a system call fails at each site in turn; see test/seams/failures.c.

A seeded few are tried, or with PROF_TEST_ALL_FAILURES=1 the first call of every site, and one
from the middle of the run for every site of a system call."""

import os
import random
import secrets
import shutil
from collections import Counter

import pytest

from harness.build import make, output_of
from harness.prof import Report

pytestmark = pytest.mark.root

TRIES_ALL = "PROF_TEST_ALL_FAILURES" in os.environ
FEW = 6
# Whatever an untried error path does with a process id, it reaches only this run.
ALONE = ["unshare", "--pid", "--fork", "--mount-proc", "timeout", "--signal=KILL", 30]


class Sweep:
    def __init__(self, processes):
        self.processes = processes
        self.program = make("build/seams/failures")
        self.log = processes.directory / "calls"

    def run(self, args, **env):
        return self.processes.start(*ALONE, self.program, *args,
                                    env={"FAILURE_LOG": str(self.log), **env}).finish(status=None)

    def calls(self, args):
        """How often each (function, address) is called when nothing fails."""
        result = self.run(args)
        assert result.returncode == 0, result.stderr
        return Counter(tuple(line.split()) for line in self.log.read_text().splitlines())

    def check(self, args, calls, judge):
        """Runs prof once for each failure. `judge` gives what is wrong with a result, if any."""
        cases = sorted({(*site, 0) for site in calls} | {
            (*site, count // 2) for site, count in calls.items()
            if "alloc" not in site[0] and not site[0].startswith("x")})
        if not TRIES_ALL:
            cases = random.Random(1).sample(cases, min(FEW, len(cases)))
        outcomes = Counter()
        wrong = []
        for function, address, passed in cases:
            result = self.run(args, FAILURE=f"{address} {passed}")
            outcomes[result.returncode if self.log.read_text() else "not reached"] += 1
            if fault := judge(result) or fault_of_ending(result):
                place = output_of("addr2line", "-se", self.program, f"{int(address, 16) - 1:x}")
                wrong.append(f"{function} #{passed} at {place.strip()}: {fault}; {result.stderr}")
        print(f"{len(calls)} sites, {len(cases)} runs, by status: {dict(outcomes)}")
        assert not wrong, "\n".join(wrong)
        assert outcomes["not reached"] < len(cases) / 2


def fault_of_ending(result):
    if result.returncode not in (0, 1, 126):
        return f"status {result.returncode}"
    if result.returncode and not result.stderr.rstrip().rpartition("\n")[2].startswith("prof: "):
        return "it failed without a word"
    return None


def fault_of_names(report):
    names = {name for name in report.counts(dso="spin") if not name.startswith("0x")}
    return f"wrong names: {names}" if names and "hot" not in names else None


def remove(path):
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)


def judge_recording(prof, path):
    def judge(result):
        if not path.exists() or (path.is_dir() and not any(path.glob("*.prof"))):
            return None if result.returncode else "success without a recording"
        read = prof.run("report", "--json", "--sort", "comm,dso,sym", path, status=None)
        if read.returncode:
            return f"unreadable: {read.stderr}"
        report = Report(read.stdout)
        if result.returncode == 0 and not report.recording["complete"]:
            return "success with an incomplete recording"
        if result.returncode == 0 and report.recording["samples"] + report.recording["lost"] < 10:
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

    sweep.check(args, calls, judge)


@pytest.mark.parametrize("mode", ["rotation", "machine", "cgroup", "probe"])
def test_sites_of_other_modes(prof, processes, workload, cgroup, tmp_path, mode):
    if mode != "rotation" and not TRIES_ALL:
        pytest.skip("needs PROF_TEST_ALL_FAILURES=1")
    sweep = Sweep(processes)
    spin = workload("spin", f"-Wl,--build-id=0x{secrets.token_hex(20)}")
    clock = ["-e", "cpu-clock:u", "-F", 997]
    isolated = cgroup.command("unshare", "--mount", "--cgroup", "--pid", "--fork", spin, 30)
    args = ["record", "-o", "out", *{
        "rotation": [*clock, "--rotate", "1m", "--keep", 2, spin, 30],
        "machine": [*clock, "-a", "--lines", *isolated],
        "cgroup": [*clock, "-G", cgroup.name, *isolated],
        "probe": [*clock, "-e", f"uprobe:{spin}:hot", spin, 30]}[mode]]
    shared = sweep.calls(["record", *clock, spin, 30])
    calls = sweep.calls(args)
    remove(tmp_path / "out")

    sweep.check(args, {site: count for site, count in calls.items() if site not in shared},
                judge_recording(prof, tmp_path / "out"))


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

    sweep.check(args, sweep.calls(args), judge)
