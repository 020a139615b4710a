"""Cores with `cycles` on QEMU's PMU, for work in bursts of 200 us with 800 us between them. The
kernel retunes the period by the wall clock, so such work has far more samples than its share."""

import pytest

from harness.build import ROOT
from harness.cpu_time import TOLERANCE, seconds_of, used_by

# The guest's clock goes by its instructions, so that the bursts stay short on a busy machine.
STEADY_CLOCK = ("-icount", "shift=1,sleep=off")
RECORD = """
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
    mkfifo gate
    lightly="--call-graph none"

    # follow NAME OPTION...: records a container's process between its two gates.
    follow() {
        name=$1
        shift
        WORKLOAD_GATE=1 contain box naps 2000 <gate >$name.ready 2>$name.used &
        exec 3>gate
        until [ -s $name.ready ]; do sleep 0.1; done
        prof $lightly -o $name.data $(echo "$@" | sed "s/PID/$(pidof app)/") 3>&- &
        recorder=$!
        until [ -e $name.data ]; do sleep 0.1; done
        sleep 0.5
        echo >&3
        until [ -s $name.used ]; do sleep 0.5; done
        kill -TERM $recorder
        wait $recorder
        exec 3>&-
        wait
    }

    prof $lightly -o command.data /images/box/app naps 2000 2>command.used
    prof $lightly -o threads.data /images/box/app threads 2000 2>threads.used
    follow process -p PID
    follow thread -t PID
    follow cgroup -G box
    follow container --container box
    follow machine -a
    follow cpu -C 0
    follow root -G / -C 0
    rm gate
"""


@pytest.fixture(scope="module")
def outcome(guest, workload):
    arm64 = guest("arm64")
    files = {"/images/box/app": arm64.workload(workload, "bursts"),
             "/bin/contain": ROOT / "test" / "guest" / "contain.sh"}
    return arm64.run(RECORD, files, cpus=1, qemu=STEADY_CLOCK)


@pytest.mark.parametrize("target", ["command", "threads", "process", "thread", "cgroup",
                                    "container", "machine", "cpu", "root"])
def test_cores_agree_with_getrusage(outcome, prof, target):
    report = prof.report(outcome.out / f"{target}.data")
    figures = report.container("host" if target in ("command", "threads") else "box")
    # Under -C a container has only its part of the CPU's time, by some hundreds of samples.
    tolerance = 3 * TOLERANCE if target in ("cpu", "root") else TOLERANCE

    assert report.recording["event"] == "cycles"
    assert seconds_of(report, figures) == pytest.approx(used_by(outcome.text(f"{target}.used")),
                                                        rel=tolerance)
