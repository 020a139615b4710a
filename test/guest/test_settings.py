"""What must not be changed on a real machine: the paranoid level, and which CPUs are online."""

import pytest

from harness.prof import Report

LEVELS = [-1, 0, 1, 2, 3]
RECORD_AT_EACH_LEVEL = f"""
    mkdir /etc
    echo user:x:1000:1000::/tmp:/bin/sh >/etc/passwd
    WORKLOAD_COMM=roots spin 600000 &
    for level in {" ".join(map(str, LEVELS))}; do
        echo $level >/proc/sys/kernel/perf_event_paranoid
        su user -c "prof -a -F 199 -o at$level.data kernel read 300" 2>at$level.txt || true
    done
    kill $!
"""
RECORD_WITH_A_CPU_OFFLINE = """
    echo 0 >/sys/devices/system/cpu/cpu1/online
    prof -a -F 199 -o offline.data taskset -c 2 spin 300
    prof -C 1 -d 1 -o refused.data 2>refused.txt || echo $? >refused.status
"""


@pytest.fixture(scope="module", params=["6.1", "6.12", "arm64"])
def outcome(request, guest, workload):
    booted = guest(request.param)
    programs = {f"/bin/{name}": booted.workload(workload, name) for name in ("spin", "kernel")}
    return booted.run(RECORD_AT_EACH_LEVEL + RECORD_WITH_A_CPU_OFFLINE, programs, cpus=3)


def report_at(level, outcome, prof) -> Report:
    return prof.report(outcome.out / f"at{level}.data")


@pytest.mark.parametrize("level", LEVELS[:-1])
def test_a_user_gets_what_the_level_allows(outcome, prof, level):
    report = report_at(level, outcome, prof)
    said = outcome.text(f"at{level}.txt")

    assert (report.samples(comm="roots") > 0) == (level <= 0)
    # Not even where a counter's interrupt comes late, and lands in the kernel.
    assert (report.samples(comm="kernel", dso="[kernel.kallsyms]") > 0) == (level <= 1)
    assert ("sampling whole CPUs needs CAP_PERFMON" in said) == (level > 0)
    assert ("sampling the kernel needs CAP_PERFMON" in said) == (level > 1)


def test_level_3_refuses_a_user_and_names_the_fix(outcome):
    [line] = outcome.text("at3.txt").splitlines()

    assert "CAP_SYS_ADMIN while kernel.perf_event_paranoid is 3" in line
    assert not (outcome.out / "at3.data").exists()


def test_cpus_keep_their_numbers_past_an_offline_one(outcome, prof):
    report = prof.report(outcome.out / "offline.data", sort="cpu,comm,sym")

    assert set(report.counts("cpu", comm="spin", sym="hot")) == {2}
    assert report.samples(cpu=1) == 0


def test_an_offline_cpu_is_refused(outcome):
    [line] = outcome.text("refused.txt").splitlines()

    assert "online" in line
    assert int(outcome.text("refused.status")) == 1
