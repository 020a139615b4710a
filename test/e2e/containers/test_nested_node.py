"""prof on a node that is itself a container with a cgroup namespace, as a node of kind is."""

import secrets
from pathlib import Path

import pytest

from harness.cgroup import ROOT, directories_of, host_layout, move_to_child

# On a hybrid host, runc's "cgroup" leaves out version 2.
MOUNTS = [{"destination": path, "type": kind, "source": kind} for path, kind in
          {"/sys": "sysfs", "/sys/fs/cgroup": "cgroup", "/unified": "cgroup2"}.items()]


def child_of(pid):
    return int("".join(path.read_text() for path in Path(f"/proc/{pid}").glob("task/*/children")))


def limit_to_a_quarter_core(cgroup):
    for directory in directories_of(cgroup):
        for setting in (*directory.glob("cpu.max"), *directory.glob("cpu.cfs_quota_us")):
            setting.write_text("25000")


@pytest.mark.alone
def test_container_made_while_recording_lives_and_has_its_limit(prof, container, spin_image):
    node = container({"/prof": prof.path, **spin_image}, mounts=MOUNTS,
                     capabilities=["SYS_ADMIN", "SYS_PTRACE", "IPC_LOCK"])
    node.gated("/spin", 0)
    move_to_child(node.cgroup, "pods", node.pid())
    if host_layout() == "v2":
        (ROOT / node.cgroup / "cgroup.subtree_control").write_text("+cpu")
    running = node.start_another("/spin", 600_000)
    running.wait_at_gate()
    worker = child_of(running.pid)
    recording = node.root / "work/prof.data"
    recorder = node.start_another("/prof", "-a", "--no-languages", "-e", "cpu-clock")
    recorder.wait_for(recording.exists, "prof samples")

    runtime_id = secrets.token_hex(32)
    scope = f"cri-containerd-{runtime_id}.scope"
    move_to_child(node.cgroup, scope, worker)
    limit_to_a_quarter_core(f"{node.cgroup}/{scope}")
    running.release()

    def report():
        return prof.report(recording, sort="container,cgroup,sym")

    name = runtime_id[:12]
    recorder.wait_for(lambda: report().samples(container=name, sym="hot"), "it has samples")
    assert set(report().counts("cgroup", container=name)) == {f"/{scope}"}
    recorder.wait_for(lambda: report().container(name)["limit"] == 0.25, "it has its limit")
    recorder.stop()
    assert not report().container(name)["exited"]
