"""prof runs on the host, beside an engine that keeps its files in a directory of its own."""

import re

import pytest

from harness.engines import Docker, Lxc, Podman
from harness.process import unique_name

pytestmark = pytest.mark.engine

LIMIT = 0.125
WORK_MS = 150


def check_work(prof, name):
    """Checks the names, stacks and limit of a container that ran /spin, and gives its summary."""
    stacks = {stack: count for stack, count in prof.folded().items() if "hot" in stack}
    assert stacks and {stack[0] for stack in stacks} == {name}
    assert all(stack[2] == "_start" and "main" in stack for stack in stacks), stacks
    summary = prof.report().container(name)
    assert summary["limit"] == LIMIT and summary["throttled"] > 0
    return summary


def check_engine(prof, engine, files, is_early):
    image, name = engine.add_image(files), unique_name()
    command = (name, f"--cpus={LIMIT}", image, "/spin", WORK_MS)
    spin = engine.gated(*command) if is_early else None

    recorder = prof.start("-G", engine.cgroup.name)
    (spin or engine.gated(*command)).work()
    recorder.stop()

    summary = check_work(prof, name)
    assert (summary["image"], summary["id"]) == (image, engine.inspect(name, "Id"))


@pytest.mark.parametrize("is_early", [True, False], ids=["already running", "started later"])
def test_default_settings(prof, engine, spin_files, is_early):
    check_engine(prof, engine, spin_files, is_early)


def test_docker_with_userns_remap(prof, make_engine, spin_files):
    check_engine(prof, make_engine(Docker).start(remaps_users=True), spin_files, False)


def test_podman_on_vfs(prof, make_engine, spin_files):
    check_engine(prof, make_engine(Podman).start(driver="vfs"), spin_files, False)


def test_by_pid(prof, engine, spin_files):
    name = unique_name()
    spin = engine.gated(name, f"--cpus={LIMIT}", engine.add_image(spin_files), "/spin", WORK_MS)
    prof.follow(spin, "-p", engine.inspect(name, "State.Pid"))
    check_work(prof, name)


@pytest.mark.alone
def test_record_by_the_name_of_a_container_that_starts_later(prof, engine, spin_files):
    image, name = engine.add_image(spin_files), unique_name()
    recorder = prof.start("--no-languages", "--container", name)
    engine.gated(name, f"--cpus={LIMIT}", image, "/spin", WORK_MS).work()
    recorder.stop()
    check_work(prof, name)


def test_lxc(prof, make_engine, spin_files):
    name = unique_name()
    spin = make_engine(Lxc).gated(name, spin_files, LIMIT, "/spin", WORK_MS)
    prof.follow(spin, "-G", f"lxc.payload.{name}")
    check_work(prof, name)


def test_gvisor_has_a_name_and_a_note(prof, make_engine, spin_files):
    docker, name = make_engine(Docker).start(), unique_name()
    image = docker.add_image(spin_files)
    spin = docker.gated(name, "--runtime=runsc", "--cpus=0.5", image, "/spin", 500)

    report = prof.follow(spin, "-G", docker.cgroup.name)

    summary = report.container(name)
    assert (summary["image"], summary["limit"]) == (image, 0.5)
    assert any("gVisor sandbox, which hides its functions" in note for note in report.notes)
    assert not re.search("JIT|unwind-tables", prof.run("report", "--container", name).stdout)
