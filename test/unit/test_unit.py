"""Each C unit or replay test is one case, in a process of its own."""

import subprocess

import pytest

from harness.build import make, output_of

UNIT = make("build/unit")
NAMES = output_of(UNIT, "--list").split()


def check(name):
    done = subprocess.run([UNIT, name], capture_output=True, text=True, errors="replace",
                          timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    check(name)


@pytest.mark.parametrize("walkers", ["1", "3"])
def test_walkers_change_no_replay(walkers, monkeypatch):
    monkeypatch.setenv("WALKERS", walkers)
    for name in NAMES:
        if name.startswith("replay_"):
            check(name)
