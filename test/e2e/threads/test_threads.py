"""`prof threads`, and the threads that --off-cpu finds asleep. Each deadlock is there before prof
starts."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness.build import WORKLOADS, need, output_of
from harness.container import refusing
from harness.process import wait_until
from harness.prof import error_line
from harness.unread import without_reading

pytestmark = pytest.mark.root

STUCK = WORKLOADS / "stuck"
ALONE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.fixture
def stuck(workload):
    return workload("stuck", "-static")


@pytest.fixture(scope="session")
def java_classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bank")
    output_of("javac", "-d", directory, STUCK / "Bank.java")
    return directory


def statuses(pid):
    return [dict(line.split(":\t", 1) for line in path.read_text().splitlines() if ":\t" in line)
            for path in sorted(Path(f"/proc/{pid}/task").glob("*/status"))]


def switches(pid):
    return [status["voluntary_ctxt_switches"] for status in statuses(pid)]


def settle(pid):
    """Until no thread has run for a moment."""
    def is_still():
        before = switches(pid)
        time.sleep(0.02)
        return switches(pid) == before and all(each["State"][0] != "R" for each in statuses(pid))

    wait_until(is_still, "its threads sleep")


def start_stuck(processes, *argv):
    process = processes.gated(*argv)
    settle(process.pid)
    return process


def start_spinner(processes, stuck):
    """A workload says "ready" before it falls asleep at its gate, and may lose its CPU between."""
    process = processes.gated(stuck, "spin")
    process.wait_for_state("S")
    return process


def threads_of(prof, *target):
    return json.loads(prof.run("threads", "--json", *target).stdout)["threads"]


def calls(frames, chain):
    return f";{chain};" in f";{';'.join(frames)};"


def thread_in(threads, chain):
    found = [thread for thread in threads if calls(thread["frames"], chain)]
    assert len(found) == 1, threads
    return found[0]


def seconds_in(prof, chain):
    return sum(count for frames, count in prof.folded("--off-cpu").items()
               if calls(frames, chain)) / 1e6


def record_until(prof, chain, *target, seconds=0):
    """Records waits until the chain has been written, however long its files take to load."""
    recorder = prof.start("--off-cpu", *target)
    time.sleep(seconds)

    def is_written():
        time.sleep(0.1)
        return chain in prof.run("export", "--format", "folded", "--off-cpu", status=None).stdout

    recorder.wait_for(is_written, f"{chain} is in the recording")
    recorder.stop()


def assert_waits_throughout(prof, *chains, slack=0.1):
    length = prof.report("--off-cpu").recording["seconds"]
    for chain in chains:
        assert seconds_in(prof, chain) == pytest.approx(length, rel=slack), prof.folded("--off-cpu")


@pytest.mark.parametrize("flags", [("-O0",), ("-O2", "-fomit-frame-pointer")])
def test_a_deadlock_in_c_is_read_whole_without_waking_a_thread(prof, processes, workload, flags):
    bank = start_stuck(processes, workload("stuck", *flags), "deadlock")
    before = switches(bank.pid)

    result = prof.run("threads", "-p", bank.pid, "--json")
    record_until(prof, "audit", "-p", bank.pid)

    threads = json.loads(result.stdout)["threads"]
    assert [thread["tid"] for thread in threads] == sorted(
        int(status["Pid"]) for status in statuses(bank.pid))
    assert {(each["pid"], each["state"], each["container"]) for each in threads} == {
        (bank.pid, "sleeping", "host")}
    assert thread_in(threads, "start_thread;transfer;take_both")["comm"] == "bad\033[2Jname"
    assert "lock" in thread_in(threads, "start_thread;audit;take_both")["frames"][-1]
    assert thread_in(threads, "main")["frames"][0] == "_start"
    assert_waits_throughout(prof, "start_thread;transfer;take_both", "start_thread;audit;take_both")
    assert result.stderr == "" and switches(bank.pid) == before
    assert "record with" not in prof.run("report").stdout.lower()


def test_the_text_groups_equal_stacks_and_escapes_names(prof, processes, stuck):
    bank = start_stuck(processes, stuck, "deadlock")

    blocks = prof.run("threads", "-p", bank.pid).stdout.split("\n\n")

    assert [block.split(":")[0] for block in blocks] == [
        *["1 thread sleeping in host"] * 3, "3 threads sleeping in host"]
    assert "    idle (stuck)\n    start_thread (stuck)\n" in blocks[3]
    assert f"bad\\x1b[2Jname {bank.pid}/" in "".join(blocks) and "\033" not in "".join(blocks)


def test_t_takes_only_that_thread(prof, processes, stuck):
    bank = start_stuck(processes, stuck, "deadlock")
    tid = thread_in(threads_of(prof, "-p", bank.pid), "audit")["tid"]

    record_until(prof, "audit", "-t", tid)

    assert [thread["tid"] for thread in threads_of(prof, "-t", tid)] == [tid]
    assert set(prof.report("--off-cpu").counts("tid")) == {tid}


@pytest.mark.parametrize("command, chains", [
    (("/usr/bin/python3", "bank.py"), ("Thread.run;transfer;take_both", "audit;take_both")),
    (("ruby", "bank.rb"), ("Object#transfer;Object#take_both", "Object#audit;Object#take_both")),
    (("php", "bank.php"), ("{main};transfer;take_both",)),
    (("node", "bank.js"), ("(anonymous);transfer;take_both",)),
    (("go", "bank.go"), ("main.main;main.transfer;main.take_both",)),
], ids=["python", "ruby", "php", "node", "go"])
def test_a_deadlock_has_its_languages_frames(prof, processes, compile_with, command, chains):
    program, source = command
    argv = ([compile_with(f"stuck/{source}", "go", "build")] if program == "go"
            else [need(program), STUCK / source])
    bank = start_stuck(processes, *argv)

    threads = threads_of(prof, "-p", bank.pid)
    record_until(prof, chains[0], "-p", bank.pid)

    assert len({thread_in(threads, chain)["tid"] for chain in chains}) == len(chains)
    assert_waits_throughout(prof, *chains)


@pytest.mark.slow
def test_javas_frames_and_lines_are_those_of_jstack(prof, processes, java_classes):
    bank = start_stuck(processes, "java", "-Xcomp", "-XX:CompileCommand=quiet",
                       "-XX:CompileCommand=compileonly,Bank::*", "-cp", java_classes, "Bank")

    blocks = prof.run("threads", "-p", bank.pid).stdout.split("\n\n")
    record_until(prof, "Bank.main", "-p", bank.pid, seconds=2.5)
    dump = output_of("jstack", bank.pid)

    assert "Found one Java-level deadlock" in dump
    for name in ("transfer", "audit"):
        theirs = next(part for part in dump.split("\n\n") if part.startswith(f'"{name}" #'))
        ours = next(block for block in blocks if f": {name} {bank.pid}/" in block)
        lines = re.findall(r"at ([\w.]+)\((?:\S+/)?(\w+\.java:\d+)\)", theirs)
        assert len(lines) == 3
        assert re.findall(r"^    ([\w.]+) \((\w+\.java:\d+)\)", ours, re.M) == lines
    # These two look at their monitors now and then, and may do so before the JVM is first read.
    assert_waits_throughout(prof, "Bank.transfer;Bank.take_both", "Bank.audit;Bank.take_both",
                            slack=0.5)
    assert_waits_throughout(prof, "Bank.main;java.io.BufferedInputStream.read")


def test_a_running_interpreter_is_stopped_and_prof_says_so(prof, processes):
    bank = processes.gated("/usr/bin/python3", STUCK / "bank.py", "busy")
    wait_until(lambda: sum(each["State"][0] == "S" for each in statuses(bank.pid)) == 3
               and "compute" in prof.run("threads", "-p", bank.pid).stdout, "it computes")

    result = prof.run("threads", "-p", bank.pid, "--json")

    assert thread_in(json.loads(result.stdout)["threads"],
                     "Thread.run;compute")["state"] == "running"
    assert re.fullmatch(r"prof: stopped \d of 4 threads with ptrace, for .* ms .*\n", result.stderr)


def test_a_container_is_read_by_name_or_cgroup_and_nothing_else(prof, processes, container, stuck):
    start_stuck(processes, stuck, "deadlock")
    box = container({"/stuck": stuck})
    box.gated("/stuck", "deadlock")
    settle(box.pid())

    by_name = threads_of(prof, "--container", box.name)
    record_until(prof, "audit", "-G", box.cgroup)
    refusal = prof.error("threads", "--container", box.name[:-1] + "x")

    assert len(by_name) == 6 and thread_in(by_name, "audit;take_both")["container"] == box.name
    assert threads_of(prof, "-G", box.cgroup) == by_name
    assert_waits_throughout(prof, "audit;take_both")
    assert {frames[0] for frames in prof.folded("--off-cpu")} == {box.name}
    assert "no container matches" in refusal and f"did you mean {box.name}" in refusal


@pytest.mark.parametrize("target", ["-a", "--container=*"])
def test_the_whole_machine_in_a_pid_namespace(prof, processes, stuck, target):
    script = f"""mkfifo gate; exec 3<>gate; sleep 60 | {stuck} deadlock >&3 & read ready <&3
        sleep 0.2; "$0" threads {target} --json && "$0" --off-cpu {target} -d 1"""

    result = processes.run(*ALONE, "sh", "-c", script, prof.path)

    threads = json.loads(result.stdout)["threads"]
    assert {thread["comm"] for thread in threads} == {"sh", "sleep", "stuck", "bad\033[2Jname"}
    assert thread_in(threads, "audit;take_both")
    assert_waits_throughout(prof, "audit;take_both")


def test_it_needs_neither_perf_events_nor_bpf(prof, container, stuck):
    box = container({"/stuck": stuck, "/prof": prof.path},
                    linux={"seccomp": refusing("perf_event_open", "bpf", "setns", "unshare")})
    box.gated("/stuck", "spin")

    result = box.exec("/prof", "threads", "-p", 1, "--json")

    assert thread_in(json.loads(result.stdout)["threads"], "start_thread;send_signals")


def test_a_recording_says_at_once_that_no_container_matches(prof, container, cgroup, stuck):
    box = container({"/stuck": stuck}, parent=cgroup.name)
    box.gated("/stuck", "deadlock")
    record = ("record", "--no-languages", "-G", cgroup.name, "-d", "100ms", "--container")

    missed, matched = prof.run(*record, box.name[2:]), prof.run(*record, box.name)
    live = prof.run("top", "--stdio", *record[1:], box.name[2:])

    assert f"did you mean {box.name}" in live.stderr
    assert f"matches '{box.name[2:]}' yet" in missed.stderr.splitlines()[0]
    assert f"did you mean {box.name}" in missed.stderr and "matches" not in matched.stderr


def test_a_sleeper_has_its_kernel_stack_and_no_languages_reads_no_memory(prof, processes, stuck):
    bank = start_stuck(processes, stuck, "deadlock")

    record_until(prof, "futex", "--no-languages", "-p", bank.pid)

    stacks = [frames[2:] for frames in prof.folded("--off-cpu")]
    assert all(frames[0] == "[cut]" and frames[2].endswith("_[k]") for frames in stacks)
    assert any("lock" in frames[1] and "futex" in frames[-1] for frames in stacks)
    assert "prof threads shows them whole" in prof.run("report", "--off-cpu").stdout


def test_a_stack_deeper_than_the_first_copy_is_whole(prof, processes, stuck):
    diver = start_stuck(processes, stuck, "deep")

    frames = thread_in(threads_of(prof, "-p", diver.pid), "start_thread;dive")["frames"]

    assert frames.count("descend") == 301


def test_a_stop_ends_no_system_call(prof, processes, stuck):
    caller = start_stuck(processes, stuck, "calls")

    result = prof.run("threads", "-p", caller.pid, "--json")

    threads = json.loads(result.stdout)["threads"]
    assert thread_in(threads, "start_thread;poll_for_ever;call_from_odd_frame")
    assert thread_in(threads, "[cut];call_from_odd_frame")
    assert "stopped 1 of 3" in result.stderr and "cut their system calls short" in result.stderr
    settle(caller.pid)
    assert json.loads(caller.finish().stdout) == {"disturbed": 0}


def test_signals_pass_and_threads_run_on_even_if_prof_is_killed(prof, processes, stuck):
    spinner = start_spinner(processes, stuck)

    def is_held():
        return any(status["TracerPid"] != "0" for status in statuses(spinner.pid))

    for _ in range(15):
        prof.run("threads", "-p", spinner.pid)
        killed = processes.start(prof.path, "threads", "-p", spinner.pid)
        while killed.is_running() and not is_held():
            pass
        killed.kill()

    wait_until(lambda: not is_held(), "it is let go")
    assert all(status["State"][0] in "RS" for status in statuses(spinner.pid))
    counts = json.loads(spinner.finish().stdout)
    assert counts["received"] == counts["sent"] > 0


def test_a_stopped_process_stays_stopped(prof, processes, stuck):
    caller = start_stuck(processes, stuck, "calls")
    caller.send(signal.SIGSTOP)
    settle(caller.pid)

    threads = threads_of(prof, "-p", caller.pid)

    settle(caller.pid)
    assert thread_in(threads, "poll_for_ever;call_from_odd_frame")["state"] == "stopped"
    assert {status["State"][0] for status in statuses(caller.pid)} == {"T"}
    caller.stop(signal.SIGCONT)


def test_an_uninterruptible_thread_shows_the_kernels_frames(prof, processes, stuck):
    parent = start_stuck(processes, stuck, "vfork")

    result = prof.run("threads", "-p", parent.pid, "--json")

    _, waiter = json.loads(result.stdout)["threads"]
    assert waiter["state"] == "uninterruptible" and result.stderr == ""
    assert sum("vfork" in name for name in waiter["frames"]) >= 2


def test_a_target_that_a_debugger_holds_gets_one_line(prof, processes, stuck):
    spinner = start_spinner(processes, stuck)
    tid = max(int(status["Pid"]) for status in statuses(spinner.pid) if status["Pid"] != str(
        spinner.pid))
    seize = (f"import ctypes; assert ctypes.CDLL(None).ptrace(0x4206, {tid}, 0, 0) == 0; "
             "print('ready', flush=True); input()")
    debugger = processes.gated("/usr/bin/python3", "-c", seize)

    lines = prof.run("threads", "-p", spinner.pid).stderr.splitlines()

    assert sum(f"a debugger (process {debugger.pid}) holds" in line for line in lines) == 1


def test_refusals_name_the_way_out(prof, processes, stuck):
    bank = start_stuck(processes, stuck, "deadlock")
    gone = processes.start("true")
    gone.finish()

    denied = processes.run("setpriv", "--bounding-set=-sys_ptrace", prof.path, "threads", "-p",
                           bank.pid, status=1)

    assert "no permission" in error_line(denied) and "CAP_SYS_PTRACE" in denied.stderr
    assert "there is no process" in prof.error("threads", "-p", gone.pid)
    assert "cannot open the cgroup" in prof.error("threads", "-G", "no/such/cgroup")
    assert "-p" in prof.error("threads", status=2)


def test_the_guard_of_whole_machine_runs_keeps_prof_from_stopping_threads(prof, processes, stuck):
    spinner = start_spinner(processes, stuck)

    result = without_reading(
        lambda: processes.start(prof.path, "threads", "-p", spinner.pid)).finish()

    assert "ptrace was refused" in result.stderr and "prof: stopped" not in result.stderr


def test_it_gives_way_to_a_program_of_its_name(prof, processes, stuck, tmp_path, monkeypatch):
    bank = start_stuck(processes, stuck, "deadlock")
    (tmp_path / "threads").write_text('#!/bin/sh\necho "mine $1"\n')
    (tmp_path / "threads").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    assert prof.run("threads", "--json").stdout == "mine --json\n"
    assert len(threads_of(prof, f"--pid={bank.pid}")) == 6
