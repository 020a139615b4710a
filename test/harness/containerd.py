"""A real containerd with its own directories and socket, and images that are made here."""

import contextlib
import hashlib
import json
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path

from harness.build import output_of
from harness.cgroup import directories_of
from harness.container import copy_files
from harness.process import Processes, unique_name

CONFIG = """version = 2
root = "{directory}/root"
state = "{directory}/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
[grpc]
address = "{directory}/socket"
"""


def archive(directory: Path, target: Path) -> None:
    with tarfile.open(target, "w") as tar:
        for path in directory.iterdir():
            tar.add(path, path.name)


def write_image(name: str, files: Mapping[str, Path], directory: Path) -> Path:
    """An image of one layer, in the format of `docker save`."""
    parts = directory / "parts"
    parts.mkdir(parents=True)
    copy_files(files, directory / "layer")
    archive(directory / "layer", parts / "layer.tar")
    digest = hashlib.sha256((parts / "layer.tar").read_bytes()).hexdigest()
    architecture = output_of("dpkg", "--print-architecture").strip()
    config = {"os": "linux", "architecture": architecture, "config": {},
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

    def _ctr(self, *args: object) -> str:
        return self._processes.run("ctr", "--address", self._directory / "socket",
                                   "--namespace", self.namespace, *args).stdout

    def add_image(self, files: Mapping[str, Path]) -> str:
        """Gives the new image's name."""
        name = f"localhost/{unique_name()}:1"
        scratch = self._directory / "image"
        self._ctr("images", "import", write_image(name, files, scratch))
        shutil.rmtree(scratch)
        return name

    def run(self, image: str, runtime_id: str, *argv: object,
            annotations: Mapping[str, str] | None = None) -> str:
        """Runs a workload in a container and removes that. Gives the workload's comm."""
        comm = unique_name()
        options = [f"--annotation={key}={value}" for key, value in (annotations or {}).items()]
        self._ctr("run", "--rm", "--fifo-dir", self._directory / "fifo",
                  "--runc-root", self._directory / "runc", "--env", f"WORKLOAD_COMM={comm}",
                  *options, image, runtime_id, *argv)
        return comm

    def _remove_containers(self) -> None:
        for task in self._ctr("tasks", "list", "--quiet").split():
            self._ctr("tasks", "delete", "--force", task)
        for directory in directories_of(self.namespace):
            directory.rmdir()
