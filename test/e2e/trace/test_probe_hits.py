"""Probes on running programs: exact counts, whom they touch, and what they leave behind."""

import re
import secrets
import shutil
import signal
from pathlib import Path

import pytest

from harness.build import output_of
from harness.process import open_files, wait_until
from harness.prof import recorder_of, resume, suspend

pytestmark = pytest.mark.root

ENTRY, RETURN, MARKER = "probe_calls:counted", "probe_calls:counted__return", "sdt_shop:order"
BREAKPOINT = 0xcc


@pytest.fixture
def calls(workload):
    """A build of the test's own, so that no probe reaches anything else."""
    return workload("calls", "-static", f"-Wl,--build-id=0x{secrets.token_hex(20)}")


def all_events(path):
    return ["-e", f"uprobe:{path}:counted", "-e", f"uretprobe:{path}:counted",
            "-e", f"usdt:{path}:shop:order"]


def hits(prof, **wanted):
    report = prof.report(sort="event,container,pid,sym")
    assert report.recording["lost"] == 0
    return report.counts("event", **wanted)


def address_of(program, name):
    return int(re.search(rf"^(\w+) \w {name}$", output_of("nm", program), re.M)[1], 16)


def byte_at(pid, address):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(address)
        return memory.read(1)[0]


def has_breakpoint(pid, program):
    return byte_at(pid, address_of(program, "counted")) == BREAKPOINT


@pytest.mark.parametrize("mode", ["main", "threads", "children"])
def test_1000_calls_in_a_container_are_1000_hits(prof, container, calls, mode):
    box = container({"/calls": calls})
    running = box.gated("/calls", mode, 1000)

    prof.follow(running, "--target-ns", box.pid(), *all_events("/calls"), "--call-graph=dwarf,1024")

    assert hits(prof, container=box.name) == {ENTRY: 1000, RETURN: 1000, MARKER: 1000}
    assert {stack[-2:] for stack in prof.folded("-e", ENTRY)} == {("call_often", "counted")}


def test_a_later_container_of_the_build_is_probed_and_an_ended_one_let_go(
        prof, container, cgroup, calls):
    first, later = (container({path: calls}, parent=cgroup.name)
                    for path in ("/calls", "/bin/other"))
    running = first.gated("/calls", "main", 1000)
    pids = {first: first.pid()}
    recorder = prof.start("--target-ns", first.pid(), *all_events("/calls"), "--call-graph=none",
                          "-G", cgroup.name)
    running.finish()
    first.remove()
    running = later.gated("/bin/other", "threads", 1000)
    pids[later] = later.pid()

    def a_call_is_recorded():
        """The breakpoints are there some time before their events are on."""
        later.exec("/bin/other", "main", 1)
        return hits(prof, container=later.name)

    wait_until(lambda: has_breakpoint(later.pid(), calls), "the new copy is probed")
    wait_until(a_call_is_recorded, "its probes are on")
    running.finish()

    def held_copies():
        return [path for path in open_files(recorder_of(recorder.pid))
                if Path(path).name in ("calls", "other")]

    wait_until(lambda: not held_copies(), "the copies are released")
    assert "hits before then are missing" in recorder.stop().stderr
    for box, pid in pids.items():
        assert hits(prof, container=box.name, pid=pid) == {ENTRY: 1000, RETURN: 1000, MARKER: 1000}


def test_one_file_seen_through_two_mounts_counts_once(prof, container, cgroup, calls, processes):
    box = container({"/calls": calls}, linux={"cgroupsPath": f"/{cgroup.name}/box"})
    inside = box.gated("/calls", "main", 1000)
    below = box.bundle / "lower/calls"
    outside = processes.gated(*cgroup.child("plain").command(below, "main", 500))
    recorder = prof.start("-G", cgroup.name, "-e", f"uprobe:{below}:counted", "--call-graph=none")
    inside.finish()
    outside.finish()
    recorder.stop()

    assert hits(prof, pid=outside.pid) == {ENTRY: 500}
    assert hits(prof) == {ENTRY: 1500}


def test_a_forged_build_id_is_not_probed(prof, processes, cgroup, calls, tmp_path):
    forged = Path(shutil.copy(calls, tmp_path / "forged"))
    content = bytearray(forged.read_bytes())
    start = address_of(calls, "counted") - address_of(calls, "__ehdr_start")
    content[start:start + 2] = b"\x90\xc3"
    forged.write_bytes(content)
    running = processes.gated(*cgroup.command(forged, "main", 10))

    report = prof.follow(running, "-G", cgroup.name, "-e", f"uprobe:{calls}:counted")

    assert report.recording["samples"] == 0
    assert any("other code" in note for note in report.notes)


@pytest.mark.parametrize("mode", ["main", "threads", "children"])
def test_a_command_is_probed_from_its_first_instruction(prof, calls, mode):
    prof.run("-e", f"uprobe:{calls}:counted", "--call-graph=fp", calls, mode, 1000)

    assert hits(prof) == {ENTRY: 1000}
    assert {stack[-2:] for stack in prof.folded()} == {("call_often", "counted")}


def test_another_process_of_the_same_file_is_left_alone(prof, processes, calls):
    target, bystander = (processes.gated(calls, "main", 1000) for _ in range(2))
    recorder = prof.start("-p", target.pid, "-e", f"uprobe:{calls}:counted")

    assert has_breakpoint(target.pid, calls) and not has_breakpoint(bystander.pid, calls)
    bystander.finish()
    target.finish()
    recorder.finish()
    assert hits(prof) == hits(prof, pid=target.pid) == {ENTRY: 1000}


def test_kill_leaves_code_and_semaphore_as_they_were(prof, processes, calls):
    target = processes.gated(calls, "children", 1000)
    places = [address_of(calls, name) for name in ("counted", "shop_order_semaphore")]

    def state():
        return [byte_at(target.pid, place) for place in places]

    before = state()
    recorder = prof.start("-p", target.pid, *all_events(calls))
    assert state() == [BREAKPOINT, 1]
    recorder.stop(signal.SIGKILL, status=-signal.SIGKILL)

    wait_until(lambda: state() == before, "the probes are gone")
    target.finish()


def test_lost_hits_are_counted_exactly(prof, processes, calls):
    target = processes.gated(calls, "main", 20_000)
    recorder = prof.start("-p", target.pid, "-e", f"uprobe:{calls}:counted")
    suspend(recorder)
    target.finish()
    resume(recorder).finish()

    recording = prof.report().recording
    assert recording["lost"] > 0 and recording["samples"] + recording["lost"] == 20_000


def test_too_few_capabilities(prof, processes, calls):
    refusal = processes.run("setpriv", "--bounding-set=-sys_admin,-perfmon", prof.path, "-e",
                            f"uprobe:{calls}:counted", calls, "main", 1, status=1)
    assert "CAP_SYS_ADMIN" in refusal.stderr


def test_a_kernel_without_the_pmu(prof, processes, calls):
    hide = 'mount -t tmpfs none /sys/bus/event_source/devices && exec "$@"'
    refusal = processes.run("unshare", "--mount", "sh", "-c", hide, "sh", prof.path, "-e",
                            f"uprobe:{calls}:counted", calls, "main", 1, status=1)
    assert "no uprobe PMU" in refusal.stderr


def test_a_semaphore_in_a_shared_page_gets_a_warning_with_remedies(prof, workload, processes):
    flags = ["-fuse-ld=lld", f"-Wl,--build-id=0x{secrets.token_hex(20)}"]
    packed = workload("calls", *flags)
    apart = workload("calls", *flags, "-Wl,-z,separate-loadable-segments")

    assert "may not fire" in prof.run("-e", f"usdt:{packed}:shop:order", packed, "main", 10).stderr

    running = processes.gated(packed, "main", 10)
    recorder = prof.start("-p", running.pid, "-e", f"usdt:{packed}:shop:order")
    running.finish()
    recorder.finish()
    assert hits(prof) == {MARKER: 10}

    said = prof.run("-e", f"usdt:{apart}:shop:order", apart, "main", 10).stderr
    assert "may not fire" not in said
    assert hits(prof) == {MARKER: 10}
