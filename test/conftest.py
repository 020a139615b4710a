"""Fixtures for every test."""

import os
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.build import Workloads, make


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(scope="session")
def tool() -> Callable[[str], Path]:
    """tool("NAME") builds test/tools/NAME.c and gives the program's path."""
    return lambda name: make(f"build/tools/{name}")


@pytest.fixture(scope="session")
def workload(tmp_path_factory: pytest.TempPathFactory) -> Workloads:
    """workload("NAME", FLAG...) compiles test/workloads/NAME.c and gives the program's path."""
    return Workloads(tmp_path_factory.mktemp("workloads"))
