"""The main job on real kernels: two containers come and go while the machine is recorded."""

import functools
import json
from collections import Counter
from pathlib import Path

import pytest

from harness.build import make
from harness.chains import CHAINS, KERNEL, assert_chains, whole
from harness.prof import Report
from harness.stacks import assert_share, stacks_of

CONTAIN = Path(__file__).with_name("contain.sh")
MOUNT_CGROUPS = {
    "v2": """
        mount -t cgroup2 none /sys/fs/cgroup
        echo +cpu >/sys/fs/cgroup/cgroup.subtree_control""",
    # With no controller enabled, the kernel gives every sample the root cgroup's id.
    "bare_v2": "mount -t cgroup2 none /sys/fs/cgroup",
    "v1": """
        mount -t tmpfs none /sys/fs/cgroup
        for controllers in perf_event cpu,cpuacct pids; do
            mkdir /sys/fs/cgroup/$controllers
            mount -t cgroup -o $controllers none /sys/fs/cgroup/$controllers
        done""",
}
# Both images have their program at /app. Only cart has a cgroup namespace.
JOB = """
    prof -a -F 199 -o prof.data sh -ec '
        WRAPPER=new_cgroup_ns contain cart 300
        WORKLOAD_COMM=billing contain billing 300'
    rm -r /images
    prof report --json --sort container,cid,comm,dso,sym >report.json
    prof export --format folded >folded
"""
# The clock counts instructions, so that the load on this machine cannot cost a chain its samples.
COUNTED_TIME = ("-icount", "shift=3,sleep=off")
BOOTS = [
    pytest.param(("6.1", "v1"), marks=pytest.mark.guest_ci),
    pytest.param(("arm64", "v2"), marks=pytest.mark.guest_ci),
    ("6.1", "v2"), ("6.1", "bare_v2"), ("6.12", "v1"), ("6.12", "v2"), ("arm64", "v1"),
]


@pytest.fixture(scope="module", params=BOOTS, ids="-".join)
def job(request, guest, workload):
    kernel, cgroups = request.param
    booted = guest(kernel)
    build = functools.partial(booted.workload, workload)
    # Two CPUs would take turns, and one fill its ring while the recorder's stands still.
    return booted.run(MOUNT_CGROUPS[cgroups] + JOB, {
        "/bin/contain": CONTAIN, "/bin/new_cgroup_ns": build("new_cgroup_ns"),
        "/images/cart/app": build("chains"), "/images/billing/app": build("spin")},
        cpus=1, qemu=COUNTED_TIME)


def test_containers_have_their_names_ids_and_functions(job):
    report = Report(job.text("report.json"))

    assert report.recording["complete"]
    for name, comm, namespace, function in (("cart", "plain", "cgroup", "spin"),
                                            ("billing", "billing", "pid", "hot")):
        assert set(report.counts("container", comm=comm)) == {name}
        assert set(report.counts("cid", comm=comm)) == {int(job.text(f"{name}.{namespace}"))}
        assert report.hottest(comm=comm, dso="app") == function
    assert report.samples(container="host") > 0


def test_stacks_are_whole_without_frame_pointers(job, prof):
    folded = prof.folded(job.out / "prof.data")

    assert_chains(folded, {comm: whole(chain) for comm, chain in CHAINS.items()})
    assert_share(stacks_of(folded, "syscall"),
                 whole(rf"main;read_zeros;read;.*vfs_read_\[k\];{KERNEL}*"), 0.8)


def test_the_recording_reads_the_same_outside_the_guest(job, prof):
    recording = job.out / "prof.data"

    report = prof.report(recording, sort="container,cid,comm,dso,sym")
    folded = prof.run("export", "--format", "folded", recording).stdout

    assert report.rows == json.loads(job.text("report.json"))["rows"]
    assert Counter(folded.splitlines()) == Counter(job.text("folded").splitlines())


def test_a_cgroup_that_takes_no_events_is_refused_with_a_fix_that_works(guest):
    outcome = guest("6.1").run(MOUNT_CGROUPS["bare_v2"] + """
        mkdir /sys/fs/cgroup/shop
        for command in record counters; do prof $command -G shop -d 100ms 2>$command || true; done
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        for command in record counters; do prof $command -G shop -d 100ms; done
    """)

    for command in ("record", "counters"):
        assert "+pids to cgroup.subtree_control" in outcome.text(command)


def test_a_recording_from_x86_64_reads_the_same_on_arm64(guest, prof, workload, tmp_path):
    here = prof.record(workload("chains", "-fomit-frame-pointer"), 30)
    folded = prof.run("export", "--format", "folded").stdout

    there = guest("arm64").run("""
        prof report --json --sort comm,pid,tid,dso,sym /x86.data >report.json
        prof export --format folded /x86.data >folded
    """, {"/x86.data": tmp_path / "prof.data"})

    assert here.hottest(comm="plain") == "spin"
    assert Report(there.text("report.json")).rows == here.rows
    assert there.text("folded") == folded


@pytest.mark.guest_ci
def test_the_arm64_binary_is_under_1_mib(guest):
    assert make(guest("arm64").machine.prof_target).stat().st_size < 1024 * 1024
