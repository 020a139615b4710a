"""Engines in a guest with systemd and cgroup v2, where they have their default directories and
let systemd make their cgroups."""

import contextlib
import json

import pytest

from harness.build import make
from harness.containerd import write_image
from harness.engines import Podman
from harness.guest import X86_64, unpacked
from harness.process import Processes
from harness.prof import Report
from harness.system import System

pytestmark = pytest.mark.engine

PACKAGES = ["systemd-container", "docker.io", "rootlesskit", *Podman.packages, "crun", "uidmap",
            "dbus-user-session", "libyajl2", "libassuan0", "libsemanage2", "libsepol2"]
# No whole percent, which is what systemd may round a scope's quota to.
LIMIT = 0.425
IMAGE = "localhost/spin:1"
SPIN = "/spin 600000"
QUOTA = f"CPUQuota={100 * LIMIT}%"
NSPAWN = "systemd-nspawn --console=pipe --directory=/machine --machine=my-box"
NO_NETWORK = json.dumps({"bridge": "none", "iptables": False, "ip-forward": False})
FILES = {
    "/machine/usr/lib/os-release": "",
    "/etc/systemd/system/systemd-nspawn@.service.d/spin.conf":
        f"[Service]\nType=exec\nWatchdogSec=0\n{QUOTA}\n"
        f"ExecStart=\nExecStart={NSPAWN} --keep-unit {SPIN}\n",
    "/etc/docker/daemon.json": NO_NETWORK,
    "/home/user/.config/docker/daemon.json": NO_NETWORK,
    "/etc/passwd": "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n",
    "/etc/group": "root:x:0:\ndocker:x:999:\nuser:x:1000:\n",
    "/etc/subuid": "user:100000:65536\n", "/etc/subgid": "user:100000:65536\n",
    # The guest has no PAM.
    "/etc/systemd/system/user@.service.d/no-pam.conf":
        "[Service]\nPAMName=\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\n"}
AS_USER = "setpriv --reuid=1000 --regid=1000 --clear-groups env XDG_RUNTIME_DIR=/run/user/1000"
IN_USER_UNIT = f"{AS_USER} systemd-run --user --quiet"
LOG_IN = (f"chown -R user /home/user; systemctl start user@1000; {AS_USER} "
          "systemctl --user start dbus.socket")
# It must not see AppArmor, which it would try to use without the right to.
ROOTLESS_DOCKERD = (
    f"{IN_USER_UNIT} --property=Type=notify --property=NotifyAccess=all "
    "--property=Delegate=yes rootlesskit --copy-up=/etc --copy-up=/run --propagation=rslave sh -c "
    "'rm -f /run/docker /run/containerd; mount -t tmpfs tmpfs /sys/kernel/security; exec dockerd'")
# For each engine, what prepares it and its command.
ENGINES = {
    "podman": ("true", "podman"),
    "docker": ("systemctl start docker", "docker"),
    "rootless podman": (LOG_IN, f"{IN_USER_UNIT} --property=KillMode=process --wait podman"),
    # dockerd gives its containerd 15 s, which a first start under emulation can miss.
    "rootless docker": (f"{LOG_IN}; until {ROOTLESS_DOCKERD}; do sleep 1; done",
                        "docker -H unix:///run/user/1000/docker.sock")}


def files_of(package):
    root = unpacked(X86_64, package)
    return {f"/{path.relative_to(root)}": path for path in root.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def system(tmp_path_factory, workload):
    directory = tmp_path_factory.mktemp("system")
    spin = workload("spin", "-static")
    files = {name: path for package in PACKAGES for name, path in files_of(package).items()}
    files.update({**FILES, "/usr/bin/prof": make("prof"), "/machine/spin": spin,
                  "/image.tar": write_image(IMAGE, {"/spin": spin}, directory / "image")})
    with contextlib.ExitStack() as cleanup:
        yield System(Processes(directory, cleanup), "node", files)


def summary_of(system, start, stop):
    """Starts a container, and gives what a recording of the machine says of it."""
    try:
        report = Report(system.run(f"""
            ({start}) >&2
            until busybox pidof spin >/dev/null; do sleep 1; done
            prof -a -d 5 -F 97 --call-graph none -o /tmp/out
            prof report /tmp/out --json --sort container,sym"""))
    finally:
        system.run(f"{stop} || true; while busybox pidof spin; do sleep 1; done")
    assert set(report.counts("container", sym="hot")) == {"my-box"}
    summary = report.container("my-box")
    assert (summary["limit"], summary["limit_source"]) == (LIMIT, "container")
    return summary


@pytest.mark.parametrize("start", [
    f"systemd-run {NSPAWN} --property={QUOTA} {SPIN}",
    f"systemd-run {NSPAWN} --property={QUOTA} --register=no {SPIN}",
    "systemctl start systemd-nspawn@my-box"], ids=["registered", "unregistered", "unit"])
def test_nspawn(system, start):
    summary_of(system, start, "kill -9 $(busybox pidof spin); "
               "while busybox pidof systemd-nspawn; do sleep 1; done")


@pytest.mark.parametrize("engine", ENGINES)
def test_default_directories(system, engine):
    prepare, command = ENGINES[engine]
    run = f"run --detach --network=none --cpus={LIMIT} --name=my-box {IMAGE} {SPIN}"

    summary = summary_of(system, f"{prepare}; {command} load -i /image.tar; {command} {run}",
                         f"{command} kill my-box")

    assert summary["image"] == IMAGE
