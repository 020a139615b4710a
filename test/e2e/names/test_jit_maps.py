"""Whose map names generated code, and when: after a change of user, at exit, and after a fork."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.build import need, output_of
from harness.container import NOBODY, Container
from harness.process import Processes

AS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to change its user or root")
OWN_TMP = {"destination": "/tmp", "type": "tmpfs", "source": "tmpfs", "options": ["mode=1777"]}
PHP_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=16M",
           "-dopcache.jit_debug=0x10", "-dopcache.file_update_protection=0"]


@pytest.fixture
def opened(tmp_path):
    """The list of the maps that the test has made in /tmp."""
    path = tmp_path / "opened"
    path.touch()
    yield path
    for line in path.read_text().splitlines():
        Path(line).unlink(missing_ok=True)


@pytest.fixture
def runtime(workload, opened):
    return lambda steps: [workload("jit_steps", "-static"), *steps.split()]


@pytest.fixture
def record_running(prof, processes, runtime, tmp_path):
    """Records the process that has taken those steps, from then on."""
    def record(steps):
        running = processes.gated(*runtime(f"{steps} gate run gate"))
        told = tmp_path / "pid"
        return prof.follow(running, "-p", told.read_text() if told.exists() else running.pid)
    return record


def names(report):
    return set(report.counts(dso="[jit]"))


def assert_named(report, name):
    assert names(report) == {name}
    assert not [note for note in report.notes if note.startswith("JIT")]


@AS_ROOT
@pytest.mark.parametrize("steps", [
    "close setuid", "flush setuid dumpable", "close chroot setuid", "close private-tmp setuid",
    "flush private-tmp chroot", "close userns"])
def test_a_map_from_before_a_process_confined_itself_is_its_own(record_running, steps):
    assert_named(record_running(f"private open =own {steps}"), "own")


@AS_ROOT
def test_a_container_that_drops_its_user_namespaces_root_keeps_its_map(prof, workload, cleanup):
    # That root cannot enter the test's directory.
    directory = Path(tempfile.mkdtemp(prefix="prof-"))
    cleanup.callback(shutil.rmtree, directory)
    directory.chmod(0o711)
    program = workload("jit_steps", "-static")
    box = Container(Processes(directory, cleanup), {"/jit": program, "/tmp/mount-point": program},
                    capabilities=["SETUID"], mounts=[OWN_TMP])
    cleanup.callback(box.remove)
    box.add_user_namespace()
    running = box.gated("/jit", *"private open =own close setuid gate run gate".split())

    assert_named(prof.follow(running, "-p", box.pid()), "own")


@AS_ROOT
def test_another_users_map_is_refused_even_if_the_process_writes_to_it(prof, processes, runtime):
    running = processes.gated(*runtime("private open =planted flush gate run gate"))
    os.chown(f"/tmp/perf-{running.pid}.map", NOBODY, NOBODY)

    report = prof.follow(running)

    assert not names(report)
    assert any("another user" in note for note in report.notes)


def test_the_map_of_the_program_before_an_exec_is_stale(prof, runtime):
    report = prof.record(*runtime("private open =former close pause exec private run"))

    assert report.samples(dso="anon") and not names(report)


@pytest.mark.slow
@pytest.mark.parametrize("memory", ["heap", "stack", "sysv", "memfd", "deleted"])
def test_code_is_named_wherever_it_is_kept(record_running, memory):
    assert_named(record_running(f"{memory} open =kept flush"), "kept")


@pytest.mark.parametrize("steps", ["private open =late run run", "memfd run run open =late"])
def test_names_that_a_command_flushes_at_exit_reach_its_samples(prof, runtime, steps):
    assert_named(prof.record(*runtime(steps)), "late")


@AS_ROOT
def test_names_at_exit_are_read_from_a_container_that_is_gone(prof, container, workload):
    box = container({"/jit": workload("jit_steps", "-static")}, user=NOBODY, mounts=[OWN_TMP])
    running = box.gated("/jit", *"private gate run gate open =late".split())
    recorder = prof.start("-p", box.pid())
    running.work()
    prof.wait_until_written(recorder, lambda so_far: so_far.samples(dso="anon"), sort="dso")
    running.finish()
    recorder.finish()

    assert_named(prof.report(), "late")


def test_late_names_for_an_address_that_was_used_twice_give_none(prof, runtime):
    report = prof.record(*runtime("private open =first run =second"))

    assert report.samples(dso="anon") and not names(report)


@pytest.mark.parametrize("forks", ["fork fork", "daemon daemon"])
def test_a_worker_that_is_forked_while_recording_inherits_names(prof, runtime, forks):
    steps = runtime(f"private open =inherited close {forks} run run")

    report = prof.record("sh", "-c", '"$@" | cat', "sh", *steps)

    assert_named(report, "inherited")


@pytest.mark.parametrize("steps", [
    "private open =inherited close fork fork pid",
    "shared open fork pid run =inherited flush",
    "shared open fork daemon pid run =inherited flush"])
def test_a_worker_that_runs_already_inherits_names(record_running, steps):
    assert_named(record_running(steps), "inherited")


def test_a_parents_later_line_does_not_name_a_running_workers_private_code(record_running):
    report = record_running("private open fork pid run =later flush")

    assert not names(report)
    assert any("as it was at the fork" in note for note in report.notes)


@pytest.mark.slow
def test_a_php_worker_is_named_from_its_masters_map(prof, opened):
    script = opened.with_name("workers.php")
    script.write_text("""<?php
        function hot($n) { for ($x = 1; $n--;) $x = $x * 31 % 1000003; return $x; }
        file_put_contents("opened", "/tmp/perf-" . getmypid() . ".map");
        if (pcntl_fork()) pcntl_wait($status); else for ($i = 0; $i < 40; $i++) hot(1000000);""")
    php = need("php")
    if not {"pcntl", "Zend OPcache"} <= set(output_of(php, "-m").splitlines()):
        pytest.skip("needs PHP's pcntl and OPcache")

    report = prof.record("--no-languages", php, *PHP_JIT, script)

    assert "$hot$" in report.hottest(dso="[jit]")


def test_script_gives_each_process_the_path_of_its_map(prof, runtime):
    prof.record(*runtime("private open =named flush run fork run"))

    lines = prof.run("script", "-G", "-F", "pid,sym,dso").stdout
    found = set(re.findall(r"(\d+) +named \(/tmp/perf-(\d+)\.map\)", lines))

    assert len(found) == 2 and all(pid == in_path for pid, in_path in found)


@pytest.mark.parametrize("clock", [[], pytest.param(["-k", "mono"], marks=pytest.mark.slow)])
def test_perf_data_is_named_from_a_map_of_its_own_time(prof, processes, runtime, opened, clock):
    processes.run(need("perf"), "record", "-NB", "--no-bpf-event", "-o", "perf.data", *clock,
                  "-e", "cpu-clock:u", *runtime("private run open =left"))
    left = Path(opened.read_text().strip())
    written = left.stat().st_mtime

    assert_named(prof.report("perf.data"), "left")
    for shift in -60, 60:
        os.utime(left, (written + shift,) * 2)
        report = prof.report("perf.data")
        assert not names(report)
        assert any("perf inject --jit" in note for note in report.notes)
