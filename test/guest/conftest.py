"""Fixtures for the tests that boot a kernel."""

import functools
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.guest import Guest


def pytest_itemcollected(item: pytest.Item) -> None:
    if item.path.is_relative_to(Path(__file__).parent):
        item.add_marker(pytest.mark.guest)


@pytest.fixture(scope="session")
def guest(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Guest]:
    """guest("6.1"), or another of harness.guest.KERNELS."""
    return functools.cache(lambda name: Guest(name, tmp_path_factory.mktemp("guest")))
