"""A Debian system that runs in a guest, with systemd as its first process, while tests drive it."""

import hashlib
import json
import socket
import time
from base64 import b64decode
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from harness.build import ROOT, need, output_of
from harness.guest import CACHE, STALE_BREAKPOINT, Files, Guest, bytes_of
from harness.process import Processes

T = TypeVar("T")

PACKAGES = ("systemd dbus mount util-linux coreutils dash grep busybox qemu-guest-agent apparmor "
            "containerd containernetworking-plugins docker-registry skopeo").split()
# In the order of loading.
MODULES = ("virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci "
           "virtio_console failover net_failover virtio_net overlay veth").split()
# Emulation is slow, and only a hang reaches these: for one step, and for the guest's whole life.
PATIENCE, LIFETIME = 600, 3600
AGENT_SERVICE = """
[Service]
ExecStartPre=/bin/sh -ec 'for module in /modules/*; do busybox insmod $$module; done'
ExecStart=/usr/sbin/qemu-ga --path /dev/vport0p1 --statedir /run
Restart=always
"""
BASE_FILES = {
    "/etc/passwd": "root:x:0:0::/root:/bin/sh\n", "/etc/group": "root:x:0:\n",
    "/etc/machine-id": "1" * 32 + "\n", "/etc/hosts": "127.0.0.1 localhost\n",
    "/etc/resolv.conf": "", "/etc/os-release": "ID=debian\n",
    "/etc/systemd/system/agent.service": AGENT_SERVICE,
    "/etc/systemd/system/multi-user.target.d/agent.conf": "[Unit]\nWants=agent.service\n"}
# There is no udev to announce the console, and nobody logs in.
KERNEL_OPTIONS = ("root=/dev/nvme0n1 rootwait rw tsc=reliable init=/lib/systemd/systemd "
                  "systemd.unit=multi-user.target systemd.mask=getty.target "
                  "systemd.default_timeout_start_sec=600 systemd.journald.forward_to_console=1")


def eventually(find: Callable[[], T], what: str) -> T:
    """The first result that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(1)
    return found


def debian_files() -> Path:
    name = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:12]
    directory = CACHE / "amd64" / f"system-{name}"
    if not directory.exists():
        need("apt-get")
        output_of(ROOT / "test/cluster/unpack-system.sh", directory, *PACKAGES)
    return directory


def write_disk(disk: Path, files: Files) -> None:
    root = disk.with_suffix(".files")
    output_of("cp", "-a", debian_files(), root)
    for name in ("proc", "sys", "dev", "run", "tmp", "root"):
        (root / name).mkdir(exist_ok=True)
    for name, content in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(bytes_of(content))
        path.chmod(content.stat().st_mode if isinstance(content, Path) else 0o644)
    output_of(need("mke2fs", "/usr/sbin:/sbin"), "-q", "-t", "ext4", "-E", "lazy_itable_init=0",
              "-d", root, disk, "4G")
    output_of("rm", "-r", root)


class System:
    """Has cgroup v2 and AppArmor, as Debian does. Its journal is in the file `console`.

    Commands go through QEMU's guest agent. `files` and `qemu` are as for Guest.run()."""

    def __init__(self, processes: Processes, host_name: str, files: Files,
                 qemu: Sequence[str] = ()) -> None:
        guest = Guest("6.1", processes.directory)
        modules = {f"/modules/{index:02}-{name}.ko": guest.module(name)
                   for index, name in enumerate(MODULES)}
        write_disk(processes.directory / "disk",
                   {**BASE_FILES, **modules, "/etc/hostname": host_name, **files})
        self.console = processes.directory / "console"
        command = guest.command(self.console, KERNEL_OPTIONS, [
            "-m", "3072", "-smp", "2",
            "-drive", "id=disk,file=disk,format=raw,if=none,cache=unsafe",
            "-device", "nvme,drive=disk,serial=root", "-device", "virtio-serial",
            "-chardev", "socket,id=agent,path=agent,server=on,wait=off",
            "-device", "virtserialport,chardev=agent", *qemu], LIFETIME)
        self._agent = processes.directory / "agent"
        has_booted = self._boot(processes, command)
        if not has_booted and STALE_BREAKPOINT in self.console.read_text(errors="replace"):
            has_booted = self._boot(processes, command)
        assert has_booted, self.console.read_text(errors="replace")[-4000:]

    def _boot(self, processes: Processes, command: Sequence[str]) -> bool:
        self.console.write_text("")
        qemu = processes.start(*command)
        eventually(lambda: not qemu.is_running() or b"Started agent" in self.console.read_bytes(),
                   "the guest has booted")
        if qemu.is_running():
            return True
        qemu.finish()
        return False

    def _ask(self, command: str, **arguments: object) -> Any:
        with socket.socket(socket.AF_UNIX) as agent:
            agent.settimeout(PATIENCE)
            agent.connect(str(self._agent))
            agent.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
            answer = json.loads(agent.makefile().readline())
        assert "return" in answer, answer
        return answer["return"]

    def output(self, script: str) -> bytes:
        """Runs a script as root under `sh -e`. It must succeed."""
        started = self._ask("guest-exec", path="/bin/sh", arg=["-ec", script],
                            **{"capture-output": True})

        def ended() -> Any:
            status = self._ask("guest-exec-status", **started)
            return status["exited"] and status

        status = eventually(ended, f"this has ended: {script}")
        stdout, stderr = (b64decode(status.get(name, "")) for name in ("out-data", "err-data"))
        assert status.get("exitcode") == 0, f"{script}\n{stderr.decode(errors='replace')}"
        return stdout

    def run(self, script: str) -> str:
        return self.output(script).decode(errors="replace").strip()
