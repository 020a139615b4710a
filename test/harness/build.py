"""Builds the product, its test drivers and the workloads, each once in a run."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "test" / "workloads"
RECORDINGS = ROOT / "test" / "recordings"
WORKLOAD_FLAGS = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread",
                  "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls", "-Wl,--build-id"]


def need(program: str, path: str | None = None) -> Path:
    """Where a program is installed. Skips the test if it is not."""
    found = shutil.which(program, path=path)
    if not found:
        pytest.skip(f"needs {program}")
    return Path(found)


def output_of(*argv: object) -> str:
    """The standard output of a program that must succeed."""
    words = [str(word) for word in argv]
    if "/" not in words[0]:
        need(words[0])
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          errors="replace")
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(words)}: status {done.returncode}\n{done.stderr}")
    return done.stdout


@functools.cache
def make(target: str) -> Path:
    """Brings one of the Makefile's targets up to date, and gives its path."""
    # Tests run in several processes, which must not build at once.
    output_of("flock", ROOT / "Makefile", "env", "-u", "MAKEFLAGS", "make", "-s",
              f"-j{os.cpu_count()}", "-C", ROOT, target)
    return ROOT / target


def build_id(path: Path) -> str:
    """The file's build-id according to readelf; empty if it has none."""
    found = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))
    return found[1] if found else ""


class Workloads:
    """Compiles test/workloads/NAME.c. The results are shared: copy one before changing it."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._built: dict[tuple[str, ...], Path] = {}

    def __call__(self, name: str, *flags: str, compiler: str = "gcc") -> Path:
        key = (name, compiler, *flags)
        if key not in self._built:
            program = self._directory / str(len(self._built)) / name
            program.parent.mkdir(exist_ok=True)
            output_of(compiler, *WORKLOAD_FLAGS, "-o", program, WORKLOADS / f"{name}.c", *flags)
            self._built[key] = program
        return self._built[key]
