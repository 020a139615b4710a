"""The operands of real programs' markers, as readelf shows them."""

import platform
import re
import subprocess
from pathlib import Path

import pytest

from harness.build import make, output_of

FILES = ["lib/x86_64*/libc.so.6", "lib/x86_64*/libstdc++.so.6", "bin/python3",
         "lib/jvm/*/lib/server/libjvm.so"]


def expected(operand):
    """For registers that hold 4096, and no memory."""
    size, place = operand.split("@")
    if re.fullmatch(r"\$-?\d+", place):
        width = abs(int(size))
        low = (int(place[1:]) % 256**width).to_bytes(width, "little")
        return int.from_bytes(low, "little", signed=size.startswith("-"))
    if re.fullmatch(r"%\w+", place):
        return 0 if size.lstrip("-") == "1" or place[-1] in "lb" else 4096
    return "?"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64 programs")
def test_every_register_and_constant_is_read():
    paths = [path for pattern in FILES for path in Path("/usr").glob(pattern)]
    notes = sorted(set(re.findall(r"Arguments: (.+)", output_of("readelf", "-n", *paths))))
    if not notes:
        pytest.skip("needs programs with markers")

    described = subprocess.check_output([make("build/tools/operands")], text=True,
                                        input="\n".join(notes))

    assert described.splitlines() == [
        " ".join(f"arg{n}={expected(operand)}" for n, operand in enumerate(note.split(), 1))
        for note in notes]
