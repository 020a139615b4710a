"""The ptrace sampler goes by the scheduler's counters, so it runs on each kernel: on one CPU, which
it shares with its target, and beside it."""

import pytest

from harness.chains import CHAINS, assert_chains, whole

RECORD = """
    mkdir /etc
    echo user:x:1000:1000::/tmp:/bin/sh >/etc/passwd
    su user -c "prof --sampler ptrace -o beside.data chains 1000"
    su user -c "taskset -c 0 prof --sampler ptrace -o shared.data spin 4000"
"""


@pytest.fixture(scope="module", params=["6.1", "6.12", "arm64"])
def out(request, guest, workload):
    booted = guest(request.param)
    programs = {f"/bin/{name}": booted.workload(workload, name) for name in ("spin", "chains")}
    return booted.run(RECORD, programs, cpus=2).out


def test_stacks_are_whole(out, prof):
    assert_chains(prof.folded(out / "beside.data"),
                  {comm: whole(CHAINS[comm]) for comm in ("plain", "qsort", "thread", "deep")})


def test_on_one_cpu_the_weights_add_up_to_the_time_used(out, prof):
    report = prof.report(out / "shared.data")

    assert report.recording["cores"] * report.recording["seconds"] == pytest.approx(4, rel=0.2)
    assert report.hottest() == "hot"
