"""Unwind rules against readelf's reading of the same call frame information."""

import functools
import platform
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness.build import output_of

X86_64_NAMES = "rax rdx rcx rbx rsi rdi rbp rsp".split()
NUMBERS = {name: number for number, name in enumerate(X86_64_NAMES)} | {"sp": 31}
SIGNAL_FRAME = 1

LIBRARY = ["-O2", "-shared", "-fPIC", "-nostdlib", "-fomit-frame-pointer", "-ffunction-sections",
           "-Wl,--gc-sections"]
DEBUG_FRAME = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
ARM64 = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-fasynchronous-unwind-tables"]
BUILDS = {
    "plain": ("gcc", []),
    "lld": ("clang", ["-fuse-ld=lld"]),
    "no-header": ("gcc", ["-Wl,--no-eh-frame-hdr"]),
    "debug-frame": ("gcc", DEBUG_FRAME),
    "debug-frame-v4": ("clang", [*DEBUG_FRAME, "-fuse-ld=lld"]),
    "debug-frame-64": ("gcc", [*DEBUG_FRAME, "-gdwarf64", "-fno-dwarf2-cfi-asm"]),
    "arm64": ("clang", ARM64),
}


@pytest.fixture
def library(workload):
    def build(kind, *more):
        compiler, flags = BUILDS[kind]
        return workload("frames", *LIBRARY, *flags, *more, compiler=compiler)
    return build


@pytest.fixture
def rules(tool):
    def look_up(addresses, *paths):
        done = subprocess.run([tool("cfi_rules"), *paths], capture_output=True, text=True,
                              input="".join(f"{address:x}\n" for address in addresses))
        assert (done.returncode, done.stderr) == (0, "")
        return dict(zip(addresses, done.stdout.splitlines(), strict=True))
    return look_up


@functools.cache
def rule_of_row(heading, row, flags, return_register):
    """One of readelf's rows in the driver's words. "u" is both undefined and not mentioned."""
    cells = dict(zip(heading.split()[1:], re.sub(r" \(\w+\)", "", row).split(), strict=True))
    if not flags and cells.get("rsp", cells.get("sp", "u")) not in ("u", "s", "v+0"):
        return "none"
    cfa = re.sub(r"^\w+(?=[+-])", lambda name: f"r{NUMBERS.get(name[0], name[0][1:])}",
                 cells["CFA"])
    saved = [cells.get("ra", "u"), cells.get("rbp", cells.get("x29", "u")),
             cells.get("rbx", cells.get("x19", "u"))]
    saved = ["u" if cell == "s" else cell for cell in saved]
    if saved[0] == "u" and return_register not in ("16", "30"):
        saved[0] = f"r{return_register}"
    return f"{cfa} {' '.join(saved)} {flags}"


def readelf_rules(path):
    """The rule at the first and last address of each row, and "none" just outside each entry."""
    text = output_of("readelf", "--debug-dump=frames-interp,no-follow-links", path)
    cies, expected = {}, {}
    for record in text.split("\n\n"):
        title, *table = record.strip().split("\n")
        if cie := re.match(r'(\w+) .* CIE "(\w*)".* ra=(\d+)', title):
            cies[cie[1]] = (SIGNAL_FRAME if "S" in cie[2] else 0, cie[3], table)
        fde = re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", title)
        if not fde or not int(fde[2], 16):
            continue
        start, end = int(fde[2], 16), int(fde[3], 16)
        flags, return_register, initial = cies[fde[1]]
        heading, *rows = table or initial
        starts = [min(int(row[:16], 16), end) for row in rows] if table else [start]
        for row, first, after in zip(rows, starts, [*starts[1:], end], strict=True):
            if first < after:
                rule = rule_of_row(heading, row[17:], flags, return_register)
                expected[first] = expected[after - 1] = rule
        expected.setdefault(start - 1, "none")
        expected.setdefault(end, "none")
    return expected


def assert_agrees(rules, expected, *paths, at_least=12):
    assert sum(rule != "none" for rule in expected.values()) >= at_least
    found = rules(expected, *paths)
    wrong = [(hex(at), found[at], rule) for at, rule in expected.items() if found[at] != rule]
    assert wrong[:10] == []


@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6", "node"])
@pytest.mark.slow_unless("lib")
def test_installed_files_agree_with_readelf(rules, name):
    path = shutil.which(name) or output_of("gcc", f"-print-file-name={name}").strip()
    if not Path(path).is_absolute():
        pytest.skip(f"needs {name}")
    # Debian's node is a small program over libnode.
    path = next(iter(re.findall(r"/\S+/libnode\.so\S*", output_of("ldd", path))), path)
    assert_agrees(rules, readelf_rules(path), path, at_least=10000)


@pytest.mark.parametrize("kind", BUILDS)
def test_builds_agree_with_readelf(rules, library, kind):
    path = library(kind)
    sections = output_of("readelf", "-SW", path)
    assert (".debug_frame" in sections) == kind.startswith("debug-frame")
    assert kind != "no-header" or ".eh_frame_hdr" not in sections
    assert_agrees(rules, readelf_rules(path) | {0: "none", 16: "none"}, path)


@pytest.mark.parametrize("kind", ["plain", "lld", "arm64"])
def test_section_headers_are_not_needed(rules, library, kind, tmp_path):
    content = bytearray(library(kind).read_bytes())
    struct.pack_into("<Q", content, 0x28, 0)  # e_shoff
    (tmp_path / "bare").write_bytes(content)
    assert_agrees(rules, readelf_rules(library(kind)), tmp_path / "bare")


def test_a_debug_file_adds_its_rules_even_if_compressed(rules, library, tmp_path):
    path = library("debug-frame")
    stripped, debug, packed = tmp_path / "stripped", tmp_path / "debug", tmp_path / "packed"
    output_of("objcopy", "--strip-all", path, stripped)
    output_of("objcopy", "--only-keep-debug", path, debug)
    output_of("objcopy", "--compress-debug-sections", debug, packed)
    expected = readelf_rules(path)
    assert_agrees(rules, expected, stripped, debug)
    assert_agrees(rules, expected, stripped, packed)
    assert rules(expected, stripped) != expected


def test_arm64_code_that_signs_its_return_addresses(rules, library):
    path = library("arm64", "-mbranch-protection=pac-ret")
    assert "negate_ra_state" in output_of("readelf", "--debug-dump=frames", path)
    assert_agrees(rules, readelf_rules(path), path)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")
def test_32_bit_files_have_no_rules(rules, library):
    path = library("plain", "-m32")
    assert "FDE" in output_of("readelf", "--debug-dump=frames", path)
    assert set(rules(range(path.stat().st_size), path).values()) == {"none"}


@pytest.mark.parametrize("kind", ["plain", "debug-frame-64", "arm64"])
def test_damaged_sections_are_survived(rules, library, kind, tmp_path):
    path = library(kind)
    places = re.findall(r"_frame\w* +\w+ +\w+ (\w+) (\w+)", output_of("readelf", "-SW", path))
    offsets = [int(off, 16) + i for off, size in places for i in range(int(size, 16))]
    expected = readelf_rules(path)
    generator = random.Random(1)
    noticed = 0
    for _ in range(25):
        content = bytearray(path.read_bytes())
        for offset in generator.sample(offsets, 6):
            content[offset] = generator.choice([0, 0x80, 0xff, generator.randrange(256)])
        (tmp_path / "damaged").write_bytes(content)
        noticed += rules(expected, tmp_path / "damaged") != expected
    assert noticed > 10
