"""Debian's Docker, Podman, LXC and gVisor, each with its own directories, sockets and cgroup.

Their packages would start services and change the firewall, so they are unpacked and never
installed. An engine runs in a mount namespace where they appear installed, and in a network
namespace that has no way out."""

import contextlib
import json
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path

import pytest

from harness.cgroup import HIDE_THE_OTHER, Cgroup, directories_of, host_layout
from harness.container import copy_files
from harness.containerd import write_image
from harness.guest import X86_64, unpacked
from harness.process import GATE, Process, Processes, Result, unique_name, wait_until

SETUP = Path(__file__).with_name("engine_host.sh")
# LXC leaves this cgroup behind.
LXC_PIVOT = "lxc.pivot"
KEYS_FOR_DOCKER = 1_000_000

Image = Mapping[str, Path]


def remove_cgroup(name: str) -> None:
    for directory in directories_of(name):
        directory.rmdir()


class Engine:
    """What all have in common. Containers' cgroups are below `cgroup`, so -G follows them."""

    packages: Sequence[str]

    def __init__(self, processes: Processes, cgroup: Cgroup, cleanup: contextlib.ExitStack) -> None:
        if platform.machine() != "x86_64":
            pytest.skip("needs an x86-64 machine")
        self.cgroup = cgroup
        self._processes = processes
        self._directory = processes.directory
        self._cleanup = cleanup
        # On a hybrid host, crun and gVisor leave version 2 alone, and that is what -G follows.
        # Their containers inherit this cgroup there.
        self._own_cgroup = cgroup.child("engine")
        cleanup.callback(wait_until, self._try_remove_cgroups, "the engine's cgroups are empty")
        self._holder = processes.gated("unshare", "--mount", "--net", SETUP, self._directory,
                                       *(unpacked(X86_64, name) for name in self.packages))

    def _try_remove_cgroups(self) -> bool:
        # Docker leaves a sandbox of gVisor running if its command could not be started.
        with contextlib.suppress(FileNotFoundError):
            self._own_cgroup.kill_members()
        below = [Path(directory) for top in directories_of(self.cgroup.name)
                 for directory, _, _ in os.walk(top, topdown=False) if directory != str(top)]
        for directory in below:
            with contextlib.suppress(OSError):
                directory.rmdir()
        return not below

    def _on_host(self, *argv: object) -> list[object]:
        return self._own_cgroup.command(
            "nsenter", "--target", self._holder.pid, "--mount", "--net",
            "env", "-i", "PATH=/usr/sbin:/usr/bin", f"HOME={self._directory}", *argv)

    def _write(self, path: str, text: str) -> None:
        """Replaces a file in /etc, for this engine alone."""
        self._processes.run(*self._on_host("sh", "-c", 'printf %s "$1" >"$0"', path, text))


class ImageEngine(Engine):
    """One with Docker's command line."""

    _client: list[object]
    _run_options: Sequence[str] = ()

    def _command(self, *args: object) -> list[object]:
        return self._on_host(*self._client, *args)

    def call(self, *args: object, status: int | None = 0) -> Result:
        return self._processes.run(*self._command(*args), status=status)

    def add_image(self, files: Image) -> str:
        """Gives the new image's name."""
        name = f"localhost/{unique_name()}:1"
        self.call("load", "--input", write_image(name, files, self._directory / unique_name()))
        return name

    def _run_command(self, name: str, *args: object) -> list[object]:
        self._cleanup.callback(self.call, "rm", "--force", name, status=None)
        return self._command("run", "--interactive", "--name", name, "--network", "none",
                             "--cgroup-parent", f"/{self.cgroup.name}", *self._run_options, *args)

    def run(self, *args: object) -> Result:
        """`run OPTION... IMAGE COMMAND...`, with any status."""
        return self._processes.run(*self._run_command(unique_name(), *args), status=None)

    def gated(self, name: str, *args: object) -> Process:
        """The same for a workload, which is held at its gate."""
        variables = [f"--env={key}={value}" for key, value in GATE.items()]
        return self._processes.gated(*self._run_command(name, *variables, *args))

    def inspect(self, name: str, field: str) -> str:
        return self.call("inspect", "--format", f"{{{{.{field}}}}}", name).stdout.strip()


class Docker(ImageEngine):
    """With `--runtime runsc`, a container runs under gVisor."""

    packages = ("docker.io", "runsc")

    def start(self, *, remaps_users: bool = False) -> "Docker":
        if int(Path("/proc/sys/kernel/keys/root_maxkeys").read_text()) < KEYS_FOR_DOCKER:
            pytest.skip("dockerd would raise this machine's kernel.keys.root_maxkeys")
        self._client = ["docker"]
        settings = {
            "data-root": f"{self._directory}/data", "exec-root": f"{self._directory}/run",
            "bridge": "none", "iptables": False, "ip6tables": False, "ip-forward": False,
            "ip-masq": False, "log-level": "error", "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "runtimes": {"runsc": {"path": "runsc", "runtimeArgs": ["--network=none"]}}}
        if remaps_users:
            settings["userns-remap"] = "daemon"
            for path in ("/etc/subuid", "/etc/subgid"):
                self._write(path, "daemon:100000:65536\n")
        config = self._directory / "daemon.json"
        config.write_text(json.dumps(settings))
        daemon = self._processes.start(*self._on_host("dockerd", "--config-file", config))
        self._cleanup.callback(daemon.stop, status=None)
        daemon.wait_for(lambda: self.call("version", status=None).returncode == 0, "dockerd serves")
        return self


class Podman(ImageEngine):
    packages = ("podman", "conmon", "golang-github-containers-common", "libsubid4", "libgpgme11")
    # By default it raises these, which a root without CAP_SYS_RESOURCE cannot.
    _run_options = ("--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096", "--stop-timeout=0")

    def start(self, *, driver: str = "overlay") -> "Podman":
        self._client = ["podman", "--root", self._directory / "data", "--storage-driver", driver,
                        "--runroot", self._directory / "run", "--cgroup-manager", "cgroupfs",
                        "--events-backend", "none"]
        if host_layout() == "hybrid":
            # crun refuses such a host.
            self._processes.run(*self._on_host("sh", "-c", HIDE_THE_OTHER["v1"]))
        return self


class Lxc(Engine):
    """It chooses its containers' cgroups by itself, so they are not below `cgroup`."""

    packages = ("lxc", "liblxc1", "liblxc-common")

    def gated(self, name: str, files: Image, cores: float, *argv: object) -> Process:
        """Starts a workload in a container with a CPU limit, and holds it at its gate."""
        root = self._directory / name / "rootfs"
        copy_files(files, root)
        for directory in ("proc", "sys", "dev"):
            (root / directory).mkdir()
        quota = "lxc.cgroup2.cpu.max" if host_layout() == "v2" else "lxc.cgroup.cpu.cfs_quota_us"
        root.with_name("config").write_text(
            "lxc.include = /usr/share/lxc/config/common.conf\n"
            f"lxc.rootfs.path = dir:{root}\nlxc.net.0.type = empty\nlxc.tty.max = 0\n"
            f"lxc.apparmor.profile = unchanged\n{quota} = {round(cores * 100_000)}\n" +
            "".join(f"lxc.environment = {key}={value}\n" for key, value in GATE.items()))
        if not directories_of(LXC_PIVOT):
            self._cleanup.callback(remove_cgroup, LXC_PIVOT)
        which = ["--lxcpath", self._directory, "--name", name]
        self._cleanup.callback(self._processes.run, *self._on_host("lxc-stop", "--kill", *which),
                               status=None)
        return self._processes.gated(*self._on_host("lxc-execute", *which, "--", *argv))
