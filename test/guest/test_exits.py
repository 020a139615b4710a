"""Return probes on the code of many compilers and options. These boot no guest, but are slow."""

from pathlib import Path

import pytest

from harness import exits
from harness.build import output_of
from harness.exits import OPTIMIZED, own_build, timed
from harness.go import toolchain
from harness.guest import ARM64, unpacked


@pytest.mark.root
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-mfunction-return=thunk", "-mindirect-branch=thunk", "-fcf-protection=none"]),
    ("gcc", ["-mfunction-return=thunk-inline", "-mindirect-branch=thunk-inline"]),
    ("gcc", ["-fno-pie", "-no-pie", "-fno-asynchronous-unwind-tables", "-g0"]),
    ("clang", ["-Os", "-fcf-protection"])])
def test_exits_of_other_builds(prof, processes, workload, compiler, flags):
    built = workload("exits", *OPTIMIZED, *flags, own_build(), compiler=compiler)

    result = timed(prof, processes, built, "exit_*", built, 100)

    assert exits.outcomes(result) == exits.EXPECTED_OF_100


def check_sites(program, disassembler):
    found = exits.compare(program, disassembler)

    assert found.returns > 500 and found.misplaced == []
    assert len(found.missed) + found.partial < found.functions / 50


def test_sites_in_glibc_agree_with_a_disassembler():
    check_sites(Path(output_of("gcc", "-print-file-name=libc.so.6").strip()).resolve(), "objdump")
    check_sites(unpacked(ARM64, "libc6") / "lib/aarch64-linux-gnu/libc.so.6", "llvm-objdump")


@pytest.mark.parametrize("arch, disassembler", [("amd64", "objdump"), ("arm64", "llvm-objdump")])
def test_sites_in_go_agree_with_a_disassembler(tmp_path, arch, disassembler):
    check_sites(toolchain().build("panics", tmp_path / "panics", arch=arch), disassembler)
