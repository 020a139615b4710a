"""Builds Go workloads, with the system's Go or the newest that `make test` installed."""

import functools
import os
import re
import shutil
from pathlib import Path

import pytest

from harness.build import WORKLOADS, output_of

# Worked out on import, before a test changes HOME. It outlives the run: a cold build is slow.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "prof-tests"
RELEASES = ["system", "newest"]


class Go:
    """One Go toolchain."""

    def __init__(self, command: Path) -> None:
        self._command = command

    def run(self, *argv: object, arch: str = "", cgo: bool = False) -> str:
        return output_of("env", "-u", "GOROOT", f"GOCACHE={CACHE / 'go-build'}",
                         f"GOPATH={CACHE / 'go-path'}", "GOENV=off", "GOFLAGS=", "GOPROXY=off",
                         "GOTOOLCHAIN=local", "CC=gcc", "CXX=g++", f"GOARCH={arch}",
                         f"CGO_ENABLED={int(cgo)}", self._command, *argv)

    def build(self, name: str, program: Path, *flags: str, arch: str = "",
              cgo: bool = False) -> Path:
        """Compiles test/workloads/NAME.go to `program`. The flags are those of `go build`."""
        self.run("build", "-o", program, *flags, WORKLOADS / f"{name}.go", arch=arch, cgo=cgo)
        return program


def comparable_name(name: str) -> str:
    """The table shortens type arguments, and the symbols mark the calling convention."""
    return re.sub(r"\[.*\]", "[]", name.removesuffix(".abi0").replace("·", "."))


@functools.cache
def toolchain(release: str = "system") -> Go:
    """One of RELEASES. Skips the test if it is not installed."""
    if release == "newest":
        command = CACHE / "go" / "bin" / "go"
        if not command.exists():
            pytest.skip("needs conda-forge's Go, which `make test` installs if it finds micromamba")
        return Go(command)
    found = shutil.which("go")
    if not found:
        pytest.skip("needs Go: install golang-go")
    return Go(Path(found))
