"""Cgroups in the hierarchy that perf events use."""

import contextlib
import errno
from pathlib import Path

from harness.process import wait_until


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

    def _try_remove(self) -> bool:
        try:
            self._path.rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
        return not self._path.exists()
