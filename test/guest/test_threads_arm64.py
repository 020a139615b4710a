"""`prof threads` on arm64, where /proc tells no link register and no call can be restarted."""

import json

import pytest

RECORD = """
    mkfifo /orders /answers
    exec 3<>/orders 4<>/answers
    for mode in deadlock calls spin; do
        stuck $mode <&3 >&4 &
        read ready <&4
        sleep 1
        prof threads -p $! --json >$mode.json
        [ $mode != deadlock ] || prof --off-cpu -p $! -d 5 -o deadlock.data
        echo -n x >&3
        read result <&4
        echo "$result" >$mode.result
    done
"""


@pytest.fixture(scope="module")
def out(guest, workload):
    arm64 = guest("arm64")
    return arm64.run(RECORD, {"/bin/stuck": arm64.workload(workload, "stuck")}).out


def stacks(out, mode):
    threads = json.loads((out / f"{mode}.json").read_text())["threads"]
    return " ".join(";".join(thread["frames"]) for thread in threads)


def test_sleeping_and_running_threads_have_whole_stacks(out):
    deadlock, spin = stacks(out, "deadlock"), stacks(out, "spin")

    assert ";transfer;take_both;" in deadlock and ";audit;take_both;" in deadlock
    assert ";compute" in spin and "[cut]" not in deadlock + spin


def test_no_call_is_ended_and_no_signal_lost(out):
    signals = json.loads((out / "spin.result").read_text())

    assert json.loads((out / "calls.result").read_text()) == {"disturbed": 0}
    assert signals["sent"] == signals["received"] > 0


def test_off_cpu_has_every_sleeper(out, prof):
    assert len(prof.report("--off-cpu", out / "deadlock.data").counts("tid")) == 6
