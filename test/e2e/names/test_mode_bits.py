"""Symbols of architectures that keep an instruction set's mode in bit 0 of a function's value."""

import re

import pytest

from harness.build import output_of

SOURCE = """
int before(int x) { return x * 3 + 1; }
float constant(float x) { return x * 1.2345f; }
int wanted(int x) { return x * 5 + 2; }
"""
TARGETS = {"thumb": ["--target=armv7-linux-gnueabihf", "-mthumb"],
           "arm": ["--target=armv7-linux-gnueabihf", "-marm"],
           "micromips": ["--target=mipsel-linux-gnu", "-mmicromips"],
           "riscv": ["--target=riscv64-linux-gnu", "-mno-relax"]}


@pytest.mark.parametrize("strip", [[], ["-s"]], ids=["symtab", "dynsym"])
@pytest.mark.parametrize("target", TARGETS)
def test_functions_start_where_the_linker_put_them(tool, tmp_path, target, strip):
    (tmp_path / "code.c").write_text(SOURCE)
    output_of("clang", *TARGETS[target], "-O2", "-fPIC", "-ffunction-sections", "-shared",
              "-nostdlib", "-fuse-ld=lld", *strip, f"-Wl,-Map={tmp_path}/map",
              "-o", tmp_path / "code.so", tmp_path / "code.c")
    placed = re.findall(r"^ *(\w+) .*\(\.text\.(\w+)\)$", (tmp_path / "map").read_text(), re.M)

    found = map(str.split, output_of(tool("symbols"), tmp_path / "code.so").splitlines())

    assert len(placed) == 3
    assert [(start, name) for start, _, name in found] == placed
