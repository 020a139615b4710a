"""Lines and inline chains, from DWARF and from Go's table, against llvm-symbolizer."""

import functools
import json
import os
import random
import re
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from harness.build import ROOT, WORKLOADS, build_id, need, output_of
from harness.go import RELEASES, comparable_name, toolchain

Place = namedtuple("Place", "function file line")
ADDRESSES = 10000
# Worked out on import, before a test changes it: rustup keeps its toolchains there.
HOME = Path.home()
SOURCES = [ROOT / f"lib/{name}.c" for name in (
    "dwarf/line_table", "dwarf/ranges", "dwarf/scopes", "dwarf/spans", "dwarf/unit", "dwarf/value",
    "base/cursor")]
FLAGS = ["-O2", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/lib"]


def answers(addresses, *argv):
    return subprocess.run([str(word) for word in argv], check=True, text=True, timeout=600,
                          input="".join(f"{address:#x}\n" for address in addresses),
                          stdout=subprocess.PIPE).stdout.splitlines()


def place(function, file, line):
    # LLVM 14 puts a unit's directory in front of itself if it is relative, as Debian's are.
    file = re.sub(r"^(\./[^.]+/)\1", r"\1", file)
    return Place(function, file and os.path.normpath(file), int(line))


@pytest.fixture(scope="module")
def ours(tool):
    def chains(source, path, addresses):
        rows = (line.split("\t") for line in answers(addresses, tool("source_lines"), source, path))
        return [list(map(place, row[0::3], row[1::3], row[2::3])) for row in rows]

    return chains


def theirs(path, addresses):
    if not shutil.which("llvm-symbolizer"):
        pytest.skip("needs llvm-symbolizer: install llvm")
    lines = answers(addresses, "llvm-symbolizer", "--no-demangle", "--output-style=JSON",
                    f"--obj={path}")
    found = ([place(row["FunctionName"], row["FileName"], row["Line"])
              for row in json.loads(line)["Symbol"]] for line in lines)
    return [chain if chain[0].file else [] for chain in found]


def seeded_addresses(path, count=ADDRESSES):
    text = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", output_of("readelf", "-SW", path))
    start, size = int(text[1], 16), int(text[2], 16)
    return random.Random(1).sample(range(start, start + size), min(count, size))


def assert_agreement(addresses, found, expected):
    differing = [(hex(address), one, other)
                 for address, one, other in zip(addresses, found, expected, strict=True)
                 if one != other]
    print(f"{len(differing)} of {len(addresses)} differ")
    assert len(differing) <= len(addresses) // 1000, differing[:3]
    assert sum(map(bool, found)) > len(addresses) // 2
    assert sum(len(chain) > 2 for chain in found) > len(addresses) // 200


@pytest.fixture
def compare(ours, tmp_path):
    def check(path):
        if not shutil.which("llvm-objcopy"):
            pytest.skip("needs llvm-objcopy: install llvm")
        # LLVM would take the outermost name from the symbols, or from a file with this build-id.
        copy = tmp_path / "without-symbols"
        output_of("llvm-objcopy", "--strip-all", "--keep-section=.debug_*", "-R", ".dynsym", "-R",
                  ".note.gnu.build-id", "--allow-broken-links", path, copy)
        addresses = seeded_addresses(path)
        assert_agreement(addresses, ours("dwarf", path, addresses), theirs(copy, addresses))

    return check


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Some of prof's own sources, as a shared library."""
    @functools.cache
    def build(command):
        path = tmp_path_factory.mktemp("dwarf") / "library.so"
        output_of(*command.split(), *FLAGS, "-shared", "-o", path, *SOURCES)
        return path

    return build


def test_libc(compare):
    identity = build_id(Path(output_of("gcc", "-print-file-name=libc.so.6").strip()))
    path = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    if not path.exists():
        pytest.skip("needs libc's debug file: install libc6-dbg")
    compare(path)


@pytest.mark.parametrize("command", [
    *(pytest.param(f"{compiler} -gdwarf-{version}", marks=[pytest.mark.slow] * (version < 4))
      for compiler in ("gcc", "clang") for version in (2, 3, 4, 5)),
    pytest.param("gcc -gdwarf-4 -gdwarf64", marks=pytest.mark.slow),
    "clang -gdwarf-5 -gdwarf64 -ffunction-sections",
    "gcc -g -flto",  # origins lie in other units
    pytest.param("clang -g -flto -fuse-ld=lld", marks=pytest.mark.slow),
])
def test_c(compare, library, command):
    compare(library(command))


@pytest.mark.parametrize("command", [
    "g++ -gdwarf-3", "g++ -gdwarf-5", "clang++ -gdwarf-5",
    "clang++ -gdwarf-4 --target=i386-linux-gnu -nostdlib -shared -fPIC -fuse-ld=lld",
    "clang++ -gdwarf-5 --target=aarch64-linux-gnu -nostdlib -shared -fPIC -fuse-ld=lld",
])
def test_cxx(compare, tmp_path, command):
    """A method's name is in its declaration, which the definition only points at."""
    source = tmp_path / "methods.cc"
    source.write_text("""
        volatile int sink;
        template <int N> struct Chain { static void run(); };
        template <int N> inline void Chain<N>::run() {
            sink = sink + N;
            Chain<N - 1>::run();
            sink = sink * 3;
        }
        template <> struct Chain<0> { static void run() { sink = 0; } };
        int main() { Chain<30>::run(); }
    """)
    output_of(*command.split(), "-O2", "-o", tmp_path / "methods", source)
    compare(tmp_path / "methods")


def test_rust(compare, tmp_path):
    if not shutil.which("rustc"):
        pytest.skip("needs rustc")
    output_of("env", f"HOME={HOME}", "rustc", "-g", "-O", "-o", tmp_path / "chains",
              WORKLOADS / "chains.rs")
    compare(tmp_path / "chains")


def test_units_that_give_no_ranges(ours, library):
    """Strict DWARF 2 cannot list the pieces of a unit, so only its line program tells."""
    path = library("gcc -gdwarf-2 -gstrict-dwarf -ffunction-sections")
    twin = library("gcc -gdwarf-2 -ffunction-sections")
    assert "DW_AT_ranges" not in output_of("readelf", "--debug-dump=info", path)
    strict, usual = ([chain and chain[0][1:] for chain in ours("dwarf", one, seeded_addresses(one))]
                     for one in (path, twin))
    # Where two rows share an address, the two modes may write them in another order.
    assert sum(a != b for a, b in zip(strict, usual)) <= len(strict) // 1000 and any(strict)


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4 -fuse-ld=lld", "clang -gdwarf-5"])
def test_discarded_code_names_nothing(ours, tmp_path, command):
    """The discarded function is long enough to reach from address 0 over the real code."""
    source, program = tmp_path / "discarded.c", tmp_path / "discarded"
    source.write_text("volatile int sink;\n"
                      "static inline void step(void) { sink++; }\n"
                      f"void unused(void) {{ {'step();' * 1000} }}\n"
                      "int main(void) { return sink; }\n")
    output_of(*command.split(), "-O1", "-fPIE", "-pie", "-ffunction-sections", "-Wl,--gc-sections",
              "-o", program, source)
    found = {tuple(chain) for chain in ours("dwarf", program, range(0x3000))}
    assert found == {(), (Place("main", str(source), 4),)}


def assert_same_as(ours, path, whole):
    """test_c holds the lines of such a whole file to LLVM's."""
    addresses = seeded_addresses(whole)
    assert_agreement(addresses, ours("dwarf", path, addresses), ours("dwarf", whole, addresses))


@pytest.mark.parametrize("version, options", [
    (5, []), (5, ["--dwarf-5"]), pytest.param(4, [], marks=pytest.mark.slow)])
def test_dwz_changes_nothing(ours, library, tmp_path, version, options):
    whole = library(f"gcc -gdwarf-{version}")
    copies = [shutil.copy(whole, tmp_path / name) for name in ("one", "other")]
    output_of(need("dwz"), *options, "-m", tmp_path / "common", *copies)
    assert_same_as(ours, copies[0], whole)


@pytest.mark.parametrize("command, packer", [
    ("clang -gdwarf-5", "llvm-dwp"),
    *(pytest.param(*case, marks=pytest.mark.slow) for case in [
        ("gcc -gdwarf-4", "dwp"), ("gcc -gdwarf-5", None), ("clang -gdwarf-4", "llvm-dwp"),
        ("gcc -gdwarf-5 -gdwarf64 -gz", None), ("gcc -gdwarf-5 -fdebug-types-section", None),
        ("clang -gdwarf-5 -ffunction-sections -fsplit-dwarf-inlining", "llvm-dwp")])])
def test_splitting_changes_nothing(ours, library, tmp_path, command, packer):
    whole, split = library(command), tmp_path / "split.so"
    subprocess.run([*command.split(), "-gsplit-dwarf", "-c", *FLAGS, *SOURCES], cwd=tmp_path,
                   check=True)
    output_of(command.split()[0], "-shared", "-o", split,
              *(tmp_path / f"{source.stem}.o" for source in SOURCES))
    assert_same_as(ours, split, whole)
    if packer:
        output_of(need(packer), "-o", f"{split}.dwp", *tmp_path.glob("*.dwo"))
        for part in tmp_path.glob("*.dwo"):
            part.unlink()
        assert_same_as(ours, split, whole)


def test_names_in_a_missing_dwz_file_stay_empty(ours, library, tmp_path):
    if not shutil.which("dwz"):
        pytest.skip("needs dwz")
    whole = library("gcc -gdwarf-4")
    copies = [shutil.copy(whole, tmp_path / name) for name in ("one", "other")]
    output_of("dwz", "-m", tmp_path / "common", *copies)
    (tmp_path / "common").unlink()
    addresses = seeded_addresses(whole)
    pairs = [pair for chains in zip(ours("dwarf", copies[0], addresses),
                                    ours("dwarf", whole, addresses))
             for pair in zip(*chains, strict=True)]
    assert all(found.line == full.line and found.function in ("", full.function)
               and full.file.endswith(found.file) for found, full in pairs)
    assert any(full.function and not found.function for found, full in pairs)


def test_a_file_without_dwarf_has_no_lines(ours, workload):
    path = workload("spin", "-s")
    assert not any(ours("dwarf", path, seeded_addresses(path)))


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-2", "gcc -gdwarf-5", "clang -gdwarf-5 -gdwarf64 -ffunction-sections"])
@pytest.mark.slow_unless("dwarf-5")
def test_damaged_dwarf_is_survived(tool, library, command):
    path = library(command)
    sums = answers(seeded_addresses(path, 100), tool("source_lines"), "dwarf", path, 500)
    assert len(sums) == 500 and len(set(sums)) > 50


GO_BUILDS = {
    "plain": ("frames", "amd64", "exe", ""),
    "arm64-pie": ("frames", "arm64", "pie", ""),
    "cgo-pie-lld": ("calls_c", "", "pie", "-linkmode=external -extldflags=-fuse-ld=lld"),
}
each_release = pytest.mark.parametrize("release", RELEASES)


@pytest.fixture(scope="module")
def go_twins(tmp_path_factory):
    """A program, and its stripped twin."""
    @functools.cache
    def build(release, variant):
        name, arch, mode, link = GO_BUILDS[variant]
        return [toolchain(release).build(name, tmp_path_factory.mktemp("go") / name,
                                         f"-buildmode={mode}", f"-ldflags={link} {strip}",
                                         arch=arch, cgo=not arch) for strip in ("", "-s -w")]

    return build


def comparable(chains):
    return [[one._replace(function=comparable_name(one.function)) for one in chain]
            for chain in chains]


@each_release
@pytest.mark.parametrize("variant", GO_BUILDS)
@pytest.mark.slow_unless("plain-newest|lld-system")
def test_go(ours, tool, go_twins, release, variant):
    whole, stripped = go_twins(release, variant)
    # DWARF gives the padding between functions a line too.
    functions = (line.split() for line in
                 output_of(tool("go_table"), "functions", stripped).splitlines())
    code = [int(start, 16) + offset for start, size, *_ in functions
            for offset in range(int(size, 16))]
    addresses = random.Random(1).sample(code, ADDRESSES)
    rows = zip(addresses, comparable(ours("go", stripped, addresses)),
               comparable(theirs(whole, addresses)))
    # The newest Go's DWARF has no line for the first instructions of a generated function.
    known = [(address, found, expected) for address, found, expected in rows
             if (expected and expected[0].line)
             or [one.file for one in found] != ["<autogenerated>"]]
    assert len(known) > 0.99 * ADDRESSES
    assert_agreement(*zip(*known))


@each_release
def test_go_without_its_inlined_calls_gives_what_is_sure(ours, go_twins, release):
    _, path = go_twins(release, "plain")
    addresses = seeded_addresses(path)
    full = ours("go", path, addresses)
    sure = [chain if len(chain) < 2 else
            [chain[0]._replace(function=""), Place(chain[-1].function, "", 0)] for chain in full]
    assert ours("go-bare", path, addresses) == sure != full


@each_release
def test_damaged_go_tables_are_survived(tool, go_twins, release):
    _, path = go_twins(release, "plain")
    sums = answers(seeded_addresses(path, 500), tool("source_lines"), "go", path, 150)
    assert len(sums) == 150 and len(set(sums)) > 1
