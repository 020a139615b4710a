"""Fixtures for every test."""

import os
import re
import signal
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from harness import alone
from harness.build import WORKLOADS, Workloads, make, need, output_of
from harness.cgroup import ROOT as CGROUPS, Cgroup, directories_of, perf_hierarchy
from harness.container import Container
from harness.containerd import Containerd
from harness.process import Processes, unique_name
from harness.prof import Prof, perf_event_paranoid


def skip_unless_root(purpose: str) -> None:
    if os.geteuid() != 0:
        pytest.skip(f"needs root {purpose}")


def pytest_sessionstart() -> None:
    # A shell's background job ignores these, and so would every program that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    # Login shells name a public server, which prof, perf, gdb and valgrind would all ask.
    for name in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
        del os.environ[name]


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        marker = item.get_closest_marker("slow_unless")
        if marker and not re.search(marker.args[0], item.name.partition("[")[2]):
            item.add_marker("slow")


def pytest_runtest_setup(item: pytest.Item) -> None:
    alone.is_marked = bool(item.get_closest_marker("alone"))
    alone.has_company = not alone.is_marked
    if not alone.has_company and int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) > 1:
        pytest.skip("must run alone: run it without -n")
    if item.get_closest_marker("root"):
        skip_unless_root("to look beyond its own user's programs")
    paranoid = perf_event_paranoid()
    if item.get_closest_marker("unprivileged") and paranoid != 2:
        pytest.skip(f"needs perf_event_paranoid 2, the kernel's default; it is {paranoid}")


@pytest.fixture(scope="session")
def tool() -> Callable[[str], Path]:
    """tool("NAME") builds test/tools/NAME.c and gives the program's path."""
    return lambda name: make(f"build/tools/{name}")


@pytest.fixture(scope="session")
def workload(tmp_path_factory: pytest.TempPathFactory) -> Workloads:
    """workload("NAME", FLAG...) compiles test/workloads/NAME.c and gives the program's path."""
    return Workloads(tmp_path_factory.mktemp("workloads"))


@pytest.fixture(scope="session")
def compile_with(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    """Builds with the real HOME, where rustup has its compilers and go its cache."""
    environment = f"HOME={Path.home()}"

    def build(source: str, compiler: str, *args: str) -> Path:
        need(compiler)
        program = tmp_path_factory.mktemp(compiler) / Path(source).stem
        output_of("env", environment, compiler, *args, "-o", program, WORKLOADS / source)
        return program

    return build


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    """Undoes what a test set up, newest first, even where one step fails."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def processes(tmp_path: Path, cleanup: ExitStack) -> Processes:
    return Processes(tmp_path, cleanup)


@pytest.fixture
def prof(processes: Processes, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Prof:
    """prof, with the test's directory as its working directory and its home."""
    if perf_event_paranoid() > 2:
        skip_unless_root("to sample while perf_event_paranoid is above 2")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    return Prof(make("prof"), processes)


@pytest.fixture
def container(processes: Processes, cleanup: ExitStack) -> Callable[..., Container]:
    """container(FILES, OPTION=...) makes a Container, which is removed after the test."""
    skip_unless_root("to run containers")

    def create(files: Mapping[str, Path], **options: Any) -> Container:
        created = Container(processes, files, **options)
        cleanup.callback(created.remove)
        return created

    return create


@pytest.fixture
def containerd(cleanup: ExitStack) -> Containerd:
    """A containerd of the test's own."""
    skip_unless_root("to run containerd")
    # The test's directory has too long a path for a socket.
    directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="prof-")))
    return Containerd(Processes(directory, cleanup), cleanup)


@pytest.fixture
def spin_image(workload: Workloads) -> dict[str, Path]:
    """The files of a container that runs /spin."""
    return {"/spin": workload("spin", "-static")}


@pytest.fixture
def cgroup(cleanup: ExitStack) -> Cgroup:
    """An empty cgroup."""
    skip_unless_root("to make a cgroup")
    root = perf_hierarchy()
    if root is None:
        pytest.skip("no cgroup hierarchy with perf_event is mounted")
    return Cgroup(root, unique_name(), cleanup)


@pytest.fixture
def throttled_service(cgroup: Cgroup, processes: Processes, workload: Workloads) -> Cgroup:
    """A busy billing.service below `cgroup`, as systemd makes one with CPUQuota=5%."""
    unit = cgroup.child("billing.service")
    if (CGROUPS / "cpu/cpu.cfs_quota_us").exists():
        (CGROUPS / "cpu" / unit.name).mkdir(parents=True, exist_ok=True)
        (CGROUPS / "cpu" / unit.name / "cpu.cfs_quota_us").write_text("5000")
    elif (CGROUPS / cgroup.name / "cpu.max").exists():
        (CGROUPS / cgroup.name / "cgroup.subtree_control").write_text("+cpu")
        (CGROUPS / unit.name / "cpu.max").write_text("5000")
    else:
        pytest.skip("needs the cpu controller")
    running = processes.gated(workload("spin"), 600_000)
    for directory in directories_of(unit.name):
        (directory / "cgroup.procs").write_text(str(running.pid))
    running.release()
    return unit
