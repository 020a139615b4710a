"""A real containerd with its own directories and socket, and images that are made here."""

import contextlib
import hashlib
import json
import os
import shutil
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.build import output_of
from harness.cgroup import directories_of
from harness.container import copy_files
from harness.process import GATE, Processes, unique_name

CONFIG = """version = 2
root = "{directory}/root"
state = "{directory}/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
[grpc]
address = "{directory}/socket"
"""
# What a runtime grants until it is told to drop them.
DEFAULT_CAPABILITIES = ("CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP "
                        "SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE").split()


def image_of_pod(spec: Mapping[str, Any]) -> str:
    """The long form of the name, which is what containerd looks for when a kubelet asks."""
    return f"docker.io/library/{spec['containers'][0]['image']}"


def options_for_pod(spec: Mapping[str, Any], node_root: Path) -> list[str]:
    """ctr's options for the pod's one container. Host paths are placed below `node_root`."""
    (container,) = spec["containers"]
    security = container["securityContext"]
    added = security["capabilities"]["add"]
    assert security["capabilities"]["drop"] == ["ALL"] and security["runAsUser"] == 0
    options = [f"--cap-add=CAP_{name}" for name in added]
    options += [f"--cap-drop=CAP_{name}" for name in DEFAULT_CAPABILITIES if name not in added]
    # Under cgroup v2, a pod that is not privileged has a cgroup namespace.
    options += ["--with-ns=cgroup:"]
    if spec.get("hostPID"):
        options.append(f"--with-ns=pid:/proc/{os.getpid()}/ns/pid")
    if security.get("readOnlyRootFilesystem"):
        options.append("--read-only")
    if security["seccompProfile"]["type"] == "RuntimeDefault":
        options.append("--seccomp")
    for variable in container["env"]:
        origin = variable.get("valueFrom", {})
        if origin.get("secretKeyRef", {}).get("optional"):
            continue
        value = (spec[origin["fieldRef"]["fieldPath"].removeprefix("spec.")] if origin
                 else variable["value"])
        options.append(f"--env={variable['name']}={value}")
    volumes = {volume["name"]: volume["hostPath"]["path"] for volume in spec.get("volumes", [])}
    for mount in container.get("volumeMounts", []):
        source = node_root / volumes[mount["name"]].lstrip("/")
        source.mkdir(parents=True, exist_ok=True)
        mode = "ro" if mount.get("readOnly") else "rw"
        options.append(f"--mount=type=bind,src={source},dst={mount['mountPath']},"
                       f"options=rbind:{mode}")
    return options


def archive(directory: Path, target: Path) -> None:
    with tarfile.open(target, "w") as tar:
        for path in directory.iterdir():
            tar.add(path, path.name)


def write_image(name: str, files: Mapping[str, Path], directory: Path,
                entrypoint: Sequence[str] = ()) -> Path:
    """An image of one layer, in the format of `docker save`."""
    parts = directory / "parts"
    parts.mkdir(parents=True)
    copy_files(files, directory / "layer")
    archive(directory / "layer", parts / "layer.tar")
    digest = hashlib.sha256((parts / "layer.tar").read_bytes()).hexdigest()
    architecture = output_of("dpkg", "--print-architecture").strip()
    config = {"os": "linux", "architecture": architecture, "config": {"Entrypoint": entrypoint},
              "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    (parts / "config.json").write_text(json.dumps(config))
    (parts / "manifest.json").write_text(json.dumps(manifest))
    archive(parts, directory / "image.tar")
    return directory / "image.tar"


class Containerd:
    """Runs until `cleanup` closes. Its containers' cgroups are below /`namespace`."""

    def __init__(self, processes: Processes, cleanup: contextlib.ExitStack) -> None:
        self.namespace = unique_name()
        self._processes = processes
        self._directory = processes.directory
        config = self._directory / "config.toml"
        config.write_text(CONFIG.format(directory=self._directory))
        daemon = processes.start("containerd", "--config", config, "--log-level", "error")
        daemon.wait_for((self._directory / "socket").exists, "containerd listens")
        cleanup.callback(self._remove_containers)

    def _command(self, *args: object) -> list[str]:
        return ["ctr", "--address", f"{self._directory}/socket", "--namespace", self.namespace,
                *map(str, args)]

    def _ctr(self, *args: object) -> str:
        return self._processes.run(*self._command(*args)).stdout

    def run_command(self, *args: object) -> list[str]:
        """The command line of `ctr run`, for a container that is removed when it ends."""
        return self._command("run", "--rm", "--fifo-dir", self._directory / "fifo",
                             "--runc-root", self._directory / "runc", *args)

    def import_archive(self, path: Path) -> None:
        self._ctr("images", "import", "--all-platforms", path)

    def add_image(self, files: Mapping[str, Path]) -> str:
        """Gives the new image's name."""
        name = f"localhost/{unique_name()}:1"
        scratch = self._directory / "image"
        self._ctr("images", "import", write_image(name, files, scratch))
        shutil.rmtree(scratch)
        return name

    def held(self, image: str, runtime_id: str, *argv: object,
             annotations: Mapping[str, str] | None = None) -> str:
        """Runs a workload in a container, and holds it before its exit. Gives its comm."""
        comm = unique_name()
        options = [f"--annotation={key}={value}" for key, value in (annotations or {}).items()]
        options += [f"--env={name}={value}"
                    for name, value in {**GATE, "WORKLOAD_COMM": comm}.items()]
        self._processes.gated(*self.run_command(*options, image, runtime_id, *argv)).work()
        return comm

    def _remove_containers(self) -> None:
        for task in self._ctr("tasks", "list", "--quiet").split():
            self._ctr("tasks", "delete", "--force", task)
        for directory in directories_of(self.namespace):
            directory.rmdir()
