"""Fixtures for the tests of real container engines."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.build import Workloads
from harness.cgroup import Cgroup
from harness.container import libraries_of
from harness.engines import Docker, Engine, Image, ImageEngine, Podman
from harness.guest import X86_64, unpacked
from harness.process import Processes


@pytest.fixture
def make_engine(cgroup: Cgroup, cleanup: ExitStack) -> Callable[[type[Engine]], Engine]:
    """make_engine(KIND) gives an engine of the test's own."""
    def create(kind: type[Engine]) -> Engine:
        # The test's directory has too long a path for a socket, and is closed to other users.
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="prof-")))
        directory.chmod(0o711)
        return kind(Processes(directory, cleanup), cgroup, cleanup)

    return create


@pytest.fixture(params=[Docker, Podman], ids=["docker", "podman"])
def engine(request: pytest.FixtureRequest,
           make_engine: Callable[[type[Engine]], Docker | Podman]) -> ImageEngine:
    """Docker, and then Podman, with their default settings."""
    return make_engine(request.param).start()


@pytest.fixture
def spin_files(workload: Workloads) -> Image:
    """An image in which /spin runs, with Debian's C library."""
    return {"/spin": workload("spin"), **libraries_of(workload("spin"))}


@pytest.fixture
def busybox() -> Path:
    """A static program that is a shell if it is called sh."""
    return unpacked(X86_64, "busybox-static") / "bin" / "busybox"
