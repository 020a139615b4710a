"""Probes and their arguments, tracepoints and PMU events, on Debian's kernels."""

import json
import re
from pathlib import Path

import pytest

from harness import exits
from harness.go import toolchain

COUNT = 100
NUMBERS = range(1, COUNT + 1)
ENTRY, RETURN, MARKER = "probe_arguments:six", "probe_arguments:six__return", "sdt_shop:sale"
TRACEPOINT = "syscalls:sys_enter_getppid"
PROBES = "uprobe:/bin/arguments:six,uretprobe:/bin/arguments:six,usdt:/bin/arguments:shop:sale"
RECORD = f"""
    prof -o optimized.data --args -e {PROBES} arguments {COUNT}
    prof -o plain.data --args --call-graph none -e usdt:/bin/plain:shop:sale plain {COUNT}
    prof -e {TRACEPOINT} true 2>unmounted || true
    mount -t tracefs nodev /sys/kernel/tracing
    prof -o tracepoint.data -e {TRACEPOINT},sched:sched_process_exec:k arguments {COUNT}
    prof -o period.data -c 10 -e {TRACEPOINT} arguments {COUNT}
"""
TIME_CALLS = """
    for program in exits signed; do
        $program 100 2>$program.alone
        prof latency --json -x /bin/$program 'exit_*' $program 100 >$program.json 2>$program.said
    done
    prof -o signed.data --args -e uretprobe:/bin/signed:attempt signed 1
    prof latency --json --force -x /bin/exits exit_by_pointer exits 100 >forced.json
    export GOMAXPROCS=4
    panics 8 2>panics.alone
    prof latency --json -x /bin/panics 'main.[hsd]*[ed]' panics 8 >panics.json 2>panics.said
"""
# The kernel cannot step retaa. The architected algorithm for signing is very slow to emulate.
SIGNED_RETURNS = ("-march=armv8.3-a", "-mbranch-protection=pac-ret+leaf")
WITH_POINTER_AUTHENTICATION = ("-cpu", "max,pauth-impdef=on,sve=off")
# Otherwise lld puts the semaphore where the kernel misses it in a new process.
OWN_PAGES = "-Wl,-z,separate-loadable-segments"
# 0x11 counts cycles.
RECORD_PMU = """
    pmu=$(basename /sys/bus/event_source/devices/armv8*)
    prof -o pmu.data -c 10000000 -e $pmu/event=0x11,long=0/u,r11:u,cpu_cycles:u spin 400
"""


@pytest.fixture(scope="module")
def boot(guest, workload, tmp_path_factory):
    # This one header serves every architecture and libc.
    headers = tmp_path_factory.mktemp("headers")
    (headers / "sys").mkdir()
    for header in Path("/usr/include").glob("*/sys/sdt*.h"):
        (headers / "sys" / header.name).symlink_to(header)
    outcomes = {}

    def run(name):
        if name not in outcomes:
            machine = guest(name)
            flags = [f"-isystem{headers}", *([OWN_PAGES] if name == "arm64" else [])]
            files = {
                "/bin/arguments": machine.workload(workload, "arguments", *flags),
                # Without optimization, a marker's operands are on the stack.
                "/bin/plain": machine.workload(workload, "arguments", *flags, "-O0"),
                "/bin/spin": machine.workload(workload, "spin"),
            }
            script = RECORD + (RECORD_PMU if name == "arm64" else "")
            outcomes[name] = machine.run(script, files, cpus=1).out
        return outcomes[name]

    return run


@pytest.fixture(scope="module", params=["6.1", "arm64"])
def timed(request, guest, workload, tmp_path_factory):
    machine, is_arm64 = guest(request.param), request.param == "arm64"
    hardening = SIGNED_RETURNS if is_arm64 else ["-mfunction-return=thunk"]
    files = {
        "/bin/exits": machine.workload(workload, "exits", "-foptimize-sibling-calls"),
        "/bin/signed": machine.workload(workload, "exits", "-foptimize-sibling-calls", *hardening),
        "/bin/panics": toolchain().build("panics", tmp_path_factory.mktemp("go") / "panics",
                                         "-ldflags=-s", arch=machine.machine.debian_name),
    }
    return machine.run(TIME_CALLS, files, cpus=1,
                       qemu=WITH_POINTER_AUTHENTICATION if is_arm64 else ())


@pytest.fixture(params=["6.1", "arm64"])
def out(request, boot):
    return boot(request.param)


def counts(prof, path):
    report = prof.report(path, sort="event")
    assert report.recording["lost"] == 0
    return report.counts("event")


def values(prof, path, event):
    return re.findall(rf"{event}: +((?:arg1|ret)=\S+(?: arg\d=\S+)*)",
                      prof.run("script", path).stdout)


def test_every_hit_is_counted(out, prof):
    assert counts(prof, out / "optimized.data") == {ENTRY: COUNT, RETURN: COUNT, MARKER: COUNT}


def test_the_caller_is_right_at_a_functions_entry(out, prof):
    stacks = prof.folded(out / "optimized.data", "-e", ENTRY)

    assert {stack[-2:] for stack in stacks} == {("main", "six")}


def test_a_function_shows_six_arguments_and_its_result(out, prof):
    assert values(prof, out / "optimized.data", ENTRY) == [
        f"arg1={n:#x} arg2=0x2 arg3=0x3 arg4=0x4 arg5=0x5 arg6={2**64 - 6:#x}" for n in NUMBERS]
    assert values(prof, out / "optimized.data", RETURN) == [f"ret={n + 8:#x}" for n in NUMBERS]


@pytest.mark.parametrize("build", ["optimized", "plain"])
def test_a_marker_shows_its_arguments_by_size_and_sign(out, prof, build):
    assert values(prof, out / f"{build}.data", MARKER) == [
        f"arg1={-n} arg2={256 - n} arg3={(n + 8) << 32} arg4=-7" for n in NUMBERS]


@pytest.mark.parametrize("program", ["exits", "signed"])
def test_every_kind_of_exit_is_timed(timed, program):
    result = json.loads(timed.text(f"{program}.json"))

    assert timed.text(f"{program}.alone") in timed.text(f"{program}.said")
    assert exits.outcomes(result) == exits.EXPECTED_OF_100
    assert result["recording"]["unpaired_returns"] == 0


def test_a_hardened_return_shows_its_result(timed, prof):
    results = re.findall(r"ret=(\S+)", prof.run("script", timed.out / "signed.data").stdout)

    assert results[:2] == [hex(2**64 - 1), hex(1001)]


def test_force_times_an_indirect_tail_call(timed):
    assert exits.outcomes(json.loads(timed.text("forced.json"))) == {
        "exit_by_pointer": {"timed": 100}}


def test_go_is_timed(timed):
    assert timed.text("panics.alone") in timed.text("panics.said")
    exits.check_go_server(json.loads(timed.text("panics.json")), 8)


def test_a_tracepoint_gives_every_hit_unless_a_period_is_given(out, prof):
    assert counts(prof, out / "tracepoint.data") == {TRACEPOINT: COUNT,
                                                     "sched:sched_process_exec:k": 1}
    assert counts(prof, out / "period.data") == {TRACEPOINT: COUNT // 10}


def test_a_tracepoint_says_how_to_mount_tracefs(out):
    assert "mount -t tracefs" in (out / "unmounted").read_text()


def test_terms_raw_and_named_events_reach_one_counter(boot, prof):
    found = prof.report(boot("arm64") / "pmu.data", sort="event,sym").counts("event", sym="hot")

    assert {name.partition("/")[2] or name for name in found} == {
        "event=0x11,long=0/u", "r11:u", "cpu_cycles:u"}
    # QEMU's counter runs at 1 GHz, which makes 40. A busy machine drops some.
    assert all(10 <= count <= 50 for count in found.values()), found
