"""Cgroups in the hierarchy that perf events use."""

import contextlib
import errno
import os
import signal
from pathlib import Path

from harness.process import wait_until

ROOT = Path("/sys/fs/cgroup")
# Commands that leave one version mounted, on a host that has both.
HIDE_THE_OTHER = {"v1": f"umount {ROOT}/unified",
                  "v2": f"umount -R {ROOT} && mount -t cgroup2 cgroup2 {ROOT}"}


def host_layout() -> str:
    """v1, v2 or hybrid."""
    if (ROOT / "cgroup.controllers").exists():
        return "v2"
    return "hybrid" if (ROOT / "unified/cgroup.controllers").exists() else "v1"


def seeing_layout(layout: str) -> list[str] | None:
    """What to put before a command so that it sees this layout; None if the host cannot."""
    if layout == host_layout():
        return []
    if host_layout() != "hybrid":
        return None
    return ["unshare", "--mount", "sh", "-c", f'{HIDE_THE_OTHER[layout]} && exec "$@"', "sh"]


def directories_of(name: str) -> list[Path]:
    """A cgroup's directory in each hierarchy that has it."""
    return sorted({path.resolve() for path in (*ROOT.glob(name), *ROOT.glob(f"*/{name}"))})


def move_to_child(name: str, child: str, pid: int) -> None:
    """Moves a process one level down in every hierarchy, as an init system in a container does."""
    for parent in directories_of(name):
        (parent / child).mkdir()
        # A new cpuset of version 1 is empty, and takes no process.
        if (parent / "cpuset.effective_cpus").exists():
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (parent / child / setting).write_text((parent / setting).read_text())
        (parent / child / "cgroup.procs").write_text(str(pid))


def perf_hierarchy() -> Path | None:
    """Version 1's perf_event controller where it is mounted, else version 2."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    version1 = [path for _, path, kind, options, *_ in mounts
                if kind == "cgroup" and "perf_event" in options.split(",")]
    version2 = [path for _, path, kind, *_ in mounts if kind == "cgroup2"]
    return next(map(Path, version1 + version2), None)


class Cgroup:
    """A new cgroup, removed when `cleanup` closes. `name` is its path below the root."""

    def __init__(self, root: Path, name: str, cleanup: contextlib.ExitStack) -> None:
        self.name = name
        self._root = root
        self._cleanup = cleanup
        self._path = root / name
        self._path.mkdir()
        cleanup.callback(wait_until, self._try_remove, f"{self._path} is empty")

    def child(self, name: str) -> "Cgroup":
        return Cgroup(self._root, f"{self.name}/{name}", self._cleanup)

    def command(self, *argv: object) -> list[object]:
        """A command line that joins the cgroup and then becomes `argv`."""
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self._path / "cgroup.procs", *argv]

    def take(self, pid: int) -> None:
        (self._path / "cgroup.procs").write_text(str(pid))

    def kill_members(self) -> None:
        """Ends every process in it, also those that left their process group."""
        def is_empty() -> bool:
            pids = (self._path / "cgroup.procs").read_text().split()
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            return not pids

        wait_until(is_empty, f"{self._path} is empty")

    def _try_remove(self) -> bool:
        try:
            # A runtime that is given a cgroup below this one makes it in every hierarchy.
            for directory in directories_of(self.name):
                directory.rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
        return not self._path.exists()
