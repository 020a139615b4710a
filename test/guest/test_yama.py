"""The ptrace sampler for a user without privileges, at each level of Yama."""

import pytest

from harness.guest import files_of_program

SCOPES = [0, 1, 2, 3]
# Scope 3 holds until the next boot, so it comes last. Debian's kernels refuse perf events to users.
SCRIPT = f"""
    mkdir /etc
    echo user:x:1000:1000::/tmp:/bin/sh >/etc/passwd
    attempt() {{
        name=$1
        shift
        "$@" 2>$name.txt && echo 0 >$name.status || echo $? >$name.status
    }}
    su user -c 'spin 600000 >/dev/null & echo $!' >/tmp/pid
    for scope in {" ".join(map(str, SCOPES))}; do
        echo $scope >/proc/sys/kernel/yama/ptrace_scope
        for kind in command pid; do
            [ $kind = pid ] && target="-p $(cat /tmp/pid) -d 3" || target="-- spin 1000"
            run=$kind$scope
            attempt $run su user -c "prof --sampler ptrace -o $run.data $target"
            [ -e $run.data ] && continue
            attempt $run-capability /usr/bin/setpriv --reuid=1000 --regid=1000 --clear-groups \\
                --inh-caps=+sys_ptrace --ambient-caps=+sys_ptrace \\
                prof --sampler ptrace -o $run-capability.data $target
            [ $scope = 3 ] || continue
            attempt $run-perf su user -c "prof --sampler perf -o $run-perf.data $target"
            attempt $run-perf-root prof --sampler perf -o $run-perf-root.data $target
        done
    done
"""


@pytest.fixture(scope="module")
def outcome(guest, workload):
    booted = guest("6.1")
    setpriv, _ = files_of_program(booted.machine, ["util-linux", "libc6", "libcap-ng0"],
                                  "/usr/bin/setpriv")
    return booted.run(SCRIPT, {**setpriv, "/bin/spin": booted.workload(workload, "spin")})


def assert_has_samples(outcome, prof, run):
    assert int(outcome.text(f"{run}.status")) == 0, outcome.text(f"{run}.txt")
    assert prof.report(outcome.out / f"{run}.data").hottest(comm="spin") == "hot"


def refusal(outcome, run):
    [line] = outcome.text(f"{run}.txt").splitlines()
    assert int(outcome.text(f"{run}.status")) == 1
    assert not (outcome.out / f"{run}.data").exists()
    return line


@pytest.mark.parametrize("kind, scope", [("command", 0), ("pid", 0), ("command", 1)])
def test_a_user_gets_samples(outcome, prof, kind, scope):
    assert_has_samples(outcome, prof, f"{kind}{scope}")


@pytest.mark.parametrize("kind, scope", [("pid", 1), ("command", 2), ("pid", 2)])
def test_the_refusal_names_a_capability_that_works(outcome, prof, kind, scope):
    line = refusal(outcome, f"{kind}{scope}")

    assert f"ptrace_scope is {scope}" in line and "CAP_SYS_PTRACE" in line
    assert ("COMMAND" in line) == (scope == 1)
    assert_has_samples(outcome, prof, f"{kind}{scope}-capability")


@pytest.mark.parametrize("kind", ["command", "pid"])
def test_scope_3_leaves_only_perf_events(outcome, prof, kind):
    line = refusal(outcome, f"{kind}3")

    assert "ptrace_scope is 3" in line and "--sampler perf" in line
    assert refusal(outcome, f"{kind}3-capability") == line
    assert "CAP_SYS_ADMIN" in refusal(outcome, f"{kind}3-perf")
    assert_has_samples(outcome, prof, f"{kind}3-perf-root")
