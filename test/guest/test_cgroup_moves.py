"""With tracefs, -G hears only of its own cgroups, and of the processes that move."""

import pytest

from harness.prof import Report

# The program is mapped while its process is outside.
JOB = """
    mount -t cgroup2 none /sys/fs/cgroup
    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
    mount -t tracefs nodev /sys/kernel/tracing
    mkdir /sys/fs/cgroup/inside
    mkfifo /gate /ready
    prof -G inside -F 199 -o prof.data sh -ec '
        WORKLOAD_GATE=1 spin 1000 </gate >/ready &
        exec 3>/gate 4</ready
        read ready <&4
        echo $! >/sys/fs/cgroup/inside/cgroup.procs
        echo >&3
        read ready <&4'
    prof report --json --sort comm,sym >report.json
"""


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_a_process_that_moves_in_has_its_names(guest, workload, kernel):
    booted = guest(kernel)
    job = booted.run(JOB, {"/bin/spin": booted.workload(workload, "spin")})

    assert Report(job.text("report.json")).hottest(comm="spin") == "hot"
