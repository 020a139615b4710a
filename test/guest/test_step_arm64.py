"""Single-stepping on arm64, as a user under Yama. The emulated CPU has only exclusive atomics."""

import pytest

from harness.steps import (CALLS, ON_ARM64, THREADS, assert_known_branches, branches_of,
                           calls_by_thread)

RECORD = """
    echo 1 >/proc/sys/kernel/yama/ptrace_scope
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    mkdir -p /etc
    echo user:x:1000:1000::/out:/bin/sh >/etc/passwd
    chmod 777 /out
    su user -c 'prof bts --step -d 30 -o known.data known_branches'
    prof bts --step -d 30 -o threads.data stepped threads
    prof bts --step -d 30 -o signals.data stepped signals
    prof bts --step -d 30 -o exec.data stepped exec /bin/stepped
    prof bts --step -d 30 --from work -o from.data stepped threads

    mkfifo /input
    stepped serve </input &
    server=$!
    exec 3>/input
    prof bts --step -d 1 -o running.data -p $server
    timeout -s KILL 2 prof bts --step -d 30 -o killed.data -p $server || true
    while grep -q 'TracerPid:.[1-9]' /proc/$server/task/*/status; do sleep 0.1; done
    echo >&3
    wait $server
"""


@pytest.fixture(scope="module")
def out(guest, workload):
    arm64 = guest("arm64")
    known = workload("known_branches", "--target=aarch64-linux-gnu", "-nostdlib", "-static",
                     "-fuse-ld=lld", "-Qunused-arguments", compiler="clang")
    files = {"/bin/known_branches": known, "/bin/stepped": arm64.workload(workload, "stepped")}
    return arm64.run(RECORD, files, cpus=1, append="lsm=yama").out


def test_a_program_without_libc_gives_exactly_its_branches(out, prof):
    assert_known_branches(branches_of(prof, out / "known.data"), ON_ARM64)


@pytest.mark.parametrize("name, counts", [
    ("threads", THREADS * [CALLS]), ("signals", [CALLS]), ("exec", [2 * CALLS]), ("from", [CALLS])])
def test_calls_are_exact(out, prof, name, counts):
    branches = branches_of(prof, out / f"{name}.data")

    assert calls_by_thread(branches) == counts
    assert calls_by_thread(branches, "handle") == []


def test_a_running_process_is_traced(out, prof):
    assert calls_by_thread(branches_of(prof, out / "running.data"))
