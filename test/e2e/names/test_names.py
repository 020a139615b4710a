"""Names and stacks, for each kind of code."""

import platform
import struct
import subprocess
from pathlib import Path

import pytest

from harness.build import build_id, output_of

x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

# Offset and format of fields in an ELF64 header.
SECTION_HEADER_FIELDS = {"e_shoff": (40, "Q"), "e_shentsize": (58, "H"), "e_shnum": (60, "H"),
                         "e_shstrndx": (62, "H")}


def patched_copy(program, target, **values):
    image = bytearray(program.read_bytes())
    for field, value in values.items():
        offset, layout = SECTION_HEADER_FIELDS[field]
        struct.pack_into(layout, image, offset, value)
    target.write_bytes(image)
    target.chmod(0o755)
    return target


def share_of_stacks(stacks, matches):
    return sum(count for stack, count in stacks.items() if matches(stack)) / stacks.total()


@pytest.mark.parametrize("flags", [
    "-pie", "-no-pie", "-static", "-static-pie", "-fuse-ld=lld", "-fuse-ld=lld -no-pie",
    "-fuse-ld=lld -Wl,--no-rosegment", "-Wl,-z,noseparate-code", "-Wl,--build-id=none",
    "-Wl,--build-id=md5", "-s -rdynamic"])
def test_layouts(prof, workload, flags):
    report = prof.record(workload("spin", *flags.split()), 150)
    assert report.hottest(dso="spin") == "hot"


def test_no_section_headers(prof, workload, tmp_path):
    program = patched_copy(workload("spin", "-s", "-rdynamic"), tmp_path / "spin",
                           e_shoff=0, e_shnum=0, e_shstrndx=0)
    assert prof.record(program, 150).hottest() == "hot"


@x86_64_only
def test_32_bit_program(prof, workload):
    program = workload("spin32", "-m32", "-static", "-nostdlib", "-fno-pie", "-fno-stack-protector")
    try:
        subprocess.run([program], check=True)
    except OSError as error:
        pytest.skip(f"this kernel runs no 32-bit programs: {error}")

    assert prof.record(program).hottest() == "hot"
    assert share_of_stacks(prof.folded(), lambda stack: stack[-2:] == ("_start", "hot")) > 0.7


def test_stripped_function_is_shown_by_its_address_in_the_file(prof, workload, tmp_path):
    program = workload("spin")
    output_of("strip", "-o", tmp_path / "stripped", program)
    start, size = next((int(fields[0], 16), int(fields[1], 16))
                       for fields in map(str.split, output_of("nm", "-S", program).splitlines())
                       if fields[-1] == "hot")

    counts = prof.record("./stripped", 150).counts(dso="stripped")

    in_hot = sum(count for name, count in counts.items()
                 if name.startswith("0x") and start <= int(name, 16) < start + size)
    assert in_hot > 0.9 * counts.total() > 0


@pytest.mark.parametrize("field, value", [
    ("e_shoff", 2**64 - 8), ("e_shoff", 1), ("e_shnum", 0xfeff), ("e_shentsize", 1),
    ("e_shstrndx", 0xfffe)])
def test_malformed_file_costs_only_its_own_names(prof, workload, tmp_path, field, value):
    broken = patched_copy(workload("tasks"), tmp_path / "broken", **{field: value})

    report = prof.record(broken, "exec", 150, workload("spin"), 150)

    assert report.recording["complete"]
    assert report.hottest(comm="spin") == "hot"
    assert report.hottest("dso", comm="broken") == "broken"
    name = report.counts(dso="broken").most_common(1)[0][0]
    assert name == "in_main" or name.startswith("0x")


def test_frame_pointer_stacks(prof, workload):
    report = prof.record("--call-graph", "fp", workload("spin"), 200)

    stacks = prof.folded()
    assert stacks.total() == report.samples()
    in_hot = [stack for stack in stacks if stack[-1] == "hot"]
    assert {stack[1] for stack in in_hot} == {"spin"}
    assert share_of_stacks(
        stacks, lambda stack: stack[-4:] == ("main", "outer", "middle", "hot")) > 0.7


@pytest.mark.root
def test_kernel_names_and_stacks(prof, workload):
    symbols = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    if not any(int(address, 16) for address, *_ in symbols):
        pytest.skip("kptr_restrict hides the kernel's addresses")

    report = prof.record(workload("kernel"), "read", 300)

    assert report.hottest("dso") == "[kernel.kallsyms]"
    assert report.counts().most_common(1)[0][0] in {fields[2] for fields in symbols}
    assert share_of_stacks(prof.folded(), lambda stack: "vfs_read_[k]" in stack) > 0.7


@x86_64_only
def test_vdso(prof, workload):
    report = prof.record(workload("kernel"), "vdso", 300)
    assert report.hottest(dso="[vdso]") in ("time", "__vdso_time")


def test_buildid_list_has_only_what_was_hit(prof, workload):
    program = workload("reload")
    plugin = workload("plugin", "-shared", "-fPIC", "-DHOT=in_first")
    unused = workload("plugin", "-shared", "-fPIC", "-DHOT=in_other", "-nostartfiles")
    prof.run("record", "env", f"LD_PRELOAD={unused}", program, plugin, 150)

    lines = prof.run("buildid-list").stdout.splitlines()

    assert f"{build_id(plugin)} {plugin}" in lines
    assert not any(build_id(unused) in line for line in lines)
