"""Seeds for the readers of interpreters and VMs: what they read of real ones that are asleep."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import vms
from harness.interpreters import IN_CI, VERSIONS, Interpreter
from harness.process import Processes


def answers(directory: Path) -> Iterator[bytes]:
    """Of each build that is installed."""
    for name in IN_CI + VERSIONS:
        with contextlib.suppress(pytest.skip.Exception), contextlib.ExitStack() as cleanup:
            Interpreter(name).read_asleep(Processes(directory, cleanup))
            yield (directory / "seed").read_bytes()


def vm_answers(directory: Path) -> Iterator[bytes]:
    for name in vms.IN_CI + vms.JDKS + vms.NODES:
        with contextlib.suppress(pytest.skip.Exception), contextlib.ExitStack() as cleanup:
            vm = vms.Vm(name)
            vm.read_asleep(Processes(directory, cleanup))
            for seed in ("seed", "tables") if vm.kind == "java" else ("seed",):
                yield (directory / seed).read_bytes()
