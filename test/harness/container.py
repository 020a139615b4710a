"""Real runc and crun containers on overlayfs. Each has its own state directory, name and cgroup."""

import json
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness.alone import check_command
from harness.build import need, output_of
from harness.process import GATE, Process, Processes, Result, unique_name

RUNC = shutil.which("runc") or "/usr/sbin/runc"
NAMESPACES = ("mount", "pid", "ipc", "uts", "network", "cgroup")
NOBODY = 65534
ROOT_IN_USER_NAMESPACE = 100_000
AT_ONCE = 4


def without(*shared: str) -> list[str]:
    """The namespaces of a container that shares these with the host."""
    return [kind for kind in NAMESPACES if kind not in shared]


def kubernetes(namespace: str, pod: str, name: str, image: str) -> dict[str, str]:
    """The annotations that containerd's CRI plugin gives a container."""
    values = {"container-type": "container", "sandbox-namespace": namespace, "sandbox-name": pod,
              "container-name": name, "image-name": image}
    return {f"io.kubernetes.cri.{key}": value for key, value in values.items()}


def libraries_of(program: Path) -> dict[str, Path]:
    """What a dynamic program needs in an image."""
    return {path: Path(path) for path in re.findall(r"(/\S+) \(0x", output_of("ldd", program))}


def refusing(*syscalls: str) -> dict[str, Any]:
    """A seccomp profile that answers these with EPERM."""
    return {"defaultAction": "SCMP_ACT_ALLOW",
            "syscalls": [{"names": syscalls, "action": "SCMP_ACT_ERRNO"}]}


def copy_files(files: Mapping[str, Path], root: Path) -> None:
    for inside, source in files.items():
        target = root / inside.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def bind(source: Path, destination: object = None, mode: str = "ro") -> dict[str, Any]:
    """A mount that shows one of the host's files or directories in a container."""
    return {"destination": str(destination or source), "source": str(source), "type": "bind",
            "options": ["rbind", mode]}


class Container:
    """An image that holds only `files` (path inside: file to copy), in which one command runs.

    It has /proc and /dev, no /sys and no capabilities. Anyone may write to /work, where the
    command starts. Workloads take `comm` as theirs, which is `name` without `prefix`. `process`
    and `linux` replace entries in those parts of the OCI configuration: rlimits, seccomp,
    resources... `runtime` is the command that stands for runc. Another container in place
    of `files` makes this one a replica, on the same lower layer. Its cgroup is below `parent`,
    if that names one, so that `-G` can follow containers that do not run yet.
    """

    def __init__(self, processes: Processes, files: "Mapping[str, Path] | Container", *,
                 capabilities: Sequence[str] = (), user: int = 0,
                 namespaces: Sequence[str] = NAMESPACES,
                 mounts: Sequence[Mapping[str, Any]] = (),
                 process: Mapping[str, Any] | None = None,
                 linux: Mapping[str, Any] | None = None,
                 runtime: Sequence[str] = (RUNC,), prefix: str = "",
                 upper_on_tmpfs: bool = False, parent: str = "") -> None:
        need(runtime[-1])
        self.comm = unique_name()
        self.name = prefix + self.comm
        self.cgroup = f"{parent}/{self.name}" if parent else self.name
        self.bundle = processes.directory / self.name
        self.root = self.bundle / "rootfs"
        self._processes = processes
        self._layer = self.bundle / "layer"
        self._runc = [*runtime, "--root", self.bundle / "state"]
        granted = [f"CAP_{name}" for name in capabilities]
        self.config: dict[str, Any] = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs"},
            "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                       {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}, *mounts],
            "process": {
                "cwd": "/work",
                "env": ["PATH=/usr/bin:/bin", f"WORKLOAD_COMM={self.comm}"],
                "user": {"uid": user, "gid": user},
                "capabilities": dict.fromkeys(("bounding", "permitted", "effective"), granted),
                "noNewPrivileges": True,
                **(process or {})},
            "linux": {"cgroupsPath": f"/{self.cgroup}",
                      "namespaces": [{"type": kind} for kind in namespaces], **(linux or {})},
        }
        self._lower: Path = files._lower if isinstance(files, Container) else self.bundle / "lower"
        self._mount({} if isinstance(files, Container) else files, upper_on_tmpfs)

    def _mount(self, files: Mapping[str, Path], upper_on_tmpfs: bool) -> None:
        for name in ("rootfs", "layer", "lower/proc", "lower/dev", "lower/work"):
            (self.bundle / name).mkdir(parents=True)
        (self.bundle / "lower/work").chmod(0o777)
        copy_files(files, self.bundle / "lower")
        if upper_on_tmpfs:
            output_of("mount", "-t", "tmpfs", "tmpfs", self._layer)
        for name in ("upper", "scratch"):
            (self._layer / name).mkdir()
        output_of("mount", "-t", "overlay", "overlay", self.root, "-o",
                  f"lowerdir={self._lower},upperdir={self._layer}/upper,"
                  f"workdir={self._layer}/scratch")

    def join(self, kind: str, pid: int) -> None:
        """Takes a process's namespace in place of a new one, as the containers of a pod do."""
        entries = self.config["linux"]["namespaces"]
        entry = next(entry for entry in entries if entry["type"] == kind)
        entry["path"] = f"/proc/{pid}/ns/{kind.replace('network', 'net')}"

    def add_user_namespace(self) -> None:
        """Makes the container's root an ordinary user of the host."""
        mapping = [{"containerID": 0, "hostID": ROOT_IN_USER_NAMESPACE, "size": NOBODY + 1}]
        self.config["linux"].update(uidMappings=mapping, gidMappings=mapping)
        self.config["linux"]["namespaces"].append({"type": "user"})

    def start(self, *argv: object) -> Process:
        """The result is runc, which passes on streams, signals and the exit status."""
        check_command(argv)
        self.config["process"]["args"] = [str(word) for word in argv]
        (self.bundle / "config.json").write_text(json.dumps(self.config))
        return self._processes.start(*self._runc, "run", "--bundle", self.bundle, self.name)

    def run(self, *argv: object, status: int | None = 0) -> Result:
        return self.start(*argv).finish(status)

    def gated(self, *argv: object) -> Process:
        """Starts a workload, and holds it at its gate until release() or finish()."""
        self.config["process"]["env"] += [f"{name}={value}" for name, value in GATE.items()]
        runc = self.start(*argv)
        runc.wait_at_gate()
        return runc

    def held(self, *argv: object) -> Process:
        """Runs a workload, and holds it before its exit until release() or finish()."""
        return self.gated(*argv).work()

    def start_another(self, *argv: object) -> Process:
        """Starts another command in the running container, gated if the first was."""
        return self._processes.start(*self._runc, "exec", self.name, *argv)

    def hold_another(self, *argv: object) -> Process:
        """Like held(), in a container that was started by gated() or held()."""
        runc = self.start_another(*argv)
        runc.wait_at_gate()
        return runc.work()

    def exec(self, *argv: object) -> Result:
        return self.start_another(*argv).finish()

    def namespace(self, kind: str) -> int:
        """The inode number of one of the running command's namespaces."""
        return Path(f"/proc/{self.pid()}/ns/{kind}").stat().st_ino

    def pid(self) -> int:
        """The host's pid for the running command."""
        return int(json.loads(output_of(*self._runc, "state", self.name))["pid"])

    def written_files(self) -> set[str]:
        """What was created or changed since the image was made, without mere parents."""
        upper = self._layer / "upper"
        return {f"/{path.relative_to(upper)}" for path in upper.rglob("*")
                if not (path.is_dir() and any(path.iterdir()))}

    def remove(self) -> None:
        """Deletes the container and its files. Fails if anything keeps its root busy."""
        if not self.bundle.exists():
            return
        try:
            if (self.bundle / "state" / self.name).exists():
                output_of(*self._runc, "delete", "--force", self.name)
        finally:
            self._unmount()
        shutil.rmtree(self.bundle)

    def _unmount(self) -> None:
        try:
            output_of("umount", self.root)
        except RuntimeError:
            output_of("umount", "--lazy", self.root)
            raise
        finally:
            if self._layer.is_mount():
                output_of("umount", self._layer)


def come_and_go(create: Callable[[], Container], count: int, *argv: object,
                at_once: int = AT_ONCE) -> list[Container]:
    """Runs a command in each of `count` new containers, and removes each as soon as it ends."""
    def live(_: int) -> Container:
        box = create()
        try:
            box.run(*argv)
        finally:
            box.remove()
        return box

    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(live, range(count)))
