"""Which container a sample belongs to, however namespaces and cgroups are arranged."""

import shutil
import tempfile
from pathlib import Path

import pytest

from harness.cgroup import move_to_child
from harness.container import Container, without
from harness.process import Processes, unique_name
from harness.prof import BY_CONTAINER

# Telling a container from the host and from its neighbours needs all of them in the recording.
pytestmark = pytest.mark.alone


@pytest.mark.parametrize("shared, source", [
    ((), "cgroup"), (("pid", "network", "ipc", "uts"), "cgroup"), (("cgroup",), "pid"),
    (("cgroup", "pid", "network", "ipc", "uts"), "pid")],
    ids=["nothing shared", "host pids", "host cgroups", "all but mounts shared"])
def test_cid_and_name(prof, container, spin_image, shared, source):
    box = container(spin_image, namespaces=without(*shared))
    spin = box.gated("/spin", 100)
    cid = box.namespace(source)

    prof.follow(spin, "-a")

    report = prof.report(sort=f"cid,{BY_CONTAINER}")
    assert report.has_named(box, "hot")
    assert set(report.counts("cid", comm=box.comm, sym="hot")) == {cid}
    assert report.container(box.name)["cid"] == cid


def test_one_cid_in_turn_stays_two_rows(prof, container, spin_image):
    # The kernel reuses a number when it likes. A namespace that outlives both makes it certain.
    holder = container(spin_image)
    holder.gated("/spin", 0)
    boxes = [container(spin_image), container(spin_image)]
    recorder = prof.start("-a")
    for box in boxes:
        box.join("cgroup", holder.pid())
        running = box.held("/spin", 100)
        prof.wait_until_written(recorder, lambda report: report.samples(comm=box.comm, sym="hot"))
        running.finish()
        box.remove()
    recorder.stop()

    report = prof.report("--comms", ",".join(box.comm for box in boxes), "--symbols", "hot",
                         sort="cid")
    assert [row["cid"] for row in report.rows] == [holder.namespace("cgroup")] * 2


@pytest.mark.parametrize("of_the_host", [(), ("cgroup",)], ids=["own cgroups", "host cgroups"])
def test_containers_of_one_pod(prof, container, spin_image, of_the_host):
    pause, *members = [container(spin_image, namespaces=without(*of_the_host)) for _ in range(3)]
    first = pause.gated("/spin", 100)
    recorder = prof.start("-a")
    for box in members:
        for kind in ("pid", "network", "ipc", "uts"):
            box.join(kind, pause.pid())
        box.held("/spin", 100)
    first.work()
    recorder.stop()

    report = prof.report(sort=BY_CONTAINER)
    assert [report.has_named(box, "hot") for box in (pause, *members)] == [True] * 3


def test_exec_joins_the_container(prof, container, spin_image, workload):
    box = container({**spin_image, "/visitor": workload("spin", "-static", "-DHOT=in_one")})
    spin = box.gated("/spin", 100)
    cid = box.namespace("cgroup")
    recorder = prof.start("-a")
    box.hold_another("/visitor", 100)
    spin.work()
    recorder.stop()

    report = prof.report(sort=BY_CONTAINER)
    assert report.has_named(box, "in_one") and report.has_named(box, "hot")
    assert report.container(box.name)["cid"] == cid


@pytest.mark.parametrize("early", [True, False], ids=["moved before", "moved during"])
def test_sub_cgroup_belongs_to_the_container(prof, container, spin_image, early):
    box = container(spin_image)
    spin = box.gated("/spin", 100)
    if early:
        move_to_child(box.cgroup, "worker.service", box.pid())
    recorder = prof.start("-a")
    if not early:
        move_to_child(box.cgroup, "worker.service", box.pid())
    spin.work()
    recorder.stop()

    report = prof.report(sort=BY_CONTAINER)
    assert report.has_named(box, "hot")
    assert report.container(box.name)["samples"] == report.samples(container=box.name)


@pytest.mark.root
def test_user_namespace(prof, spin_image, cleanup):
    # The container's root is nobody special outside, and cannot enter the test's directory.
    directory = Path(tempfile.mkdtemp(prefix="prof-"))
    cleanup.callback(shutil.rmtree, directory)
    directory.chmod(0o711)
    box = Container(Processes(directory, cleanup), spin_image)
    cleanup.callback(box.remove)
    box.add_user_namespace()

    recorder = prof.start("-a")
    box.held("/spin", 100)
    recorder.stop()

    assert prof.report(sort=BY_CONTAINER).has_named(box, "hot")


@pytest.mark.parametrize("wrapper", [[], ["unshare", "--mount"]], ids=["plain", "private mounts"])
def test_service_is_the_host(prof, processes, spin_image, cgroup, wrapper):
    unit = cgroup.child("web.service")
    service = processes.gated(*unit.command(*wrapper, spin_image["/spin"], 100))

    prof.follow(service, "-a")

    report = prof.report(sort="container,pid,sym")
    assert set(report.counts("container", pid=service.pid, sym="hot")) == {"host"}


def test_containers_are_told_apart_and_all_removed(prof, container, spin_image):
    prefix = f"{unique_name()}-"
    boxes = [container(spin_image, prefix=prefix) for _ in range(20)]
    recorder = prof.start("-a")
    running = [box.held("/spin", 30) for box in boxes]
    for box, process in zip(boxes, running):
        # A delete or an unmount that fails raises.
        prof.outlive(recorder, box, process, "hot")
    recorder.stop()

    report = prof.report(sort="container,comm,sym")
    assert [box.name for box in boxes if not report.has_named(box, "hot")] == []
    assert len(prof.report("--container", f"{prefix}*", sort="cid").rows) == len(boxes)
