"""Fixtures for the tests that boot a kernel."""

import functools
from collections.abc import Callable

import pytest

from harness.guest import Guest


@pytest.fixture(scope="session")
def guest(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Guest]:
    """guest("6.1"), guest("6.12") or guest("arm64")."""
    return functools.cache(lambda name: Guest(name, tmp_path_factory.mktemp("guest")))
