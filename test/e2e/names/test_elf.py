"""The ELF reader against readelf and objdump, over what several toolchains build."""

import platform
import re
import shutil
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from harness.build import build_id, output_of

BARE = ["-shared", "-fPIC", "-nostdlib", "-Wno-unused-command-line-argument"]
ARM64 = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", *BARE]
IBT = ["-fcf-protection", "-Wl,-z,ibtplt"]
BUILDS = {
    "bfd": ("gcc", []),
    "bfd-fixed": ("gcc", ["-no-pie", "-fno-pie"]),
    "bfd-ibt": ("gcc", [*IBT, "-Wl,-z,now"]),
    "gold": ("gcc", ["-fuse-ld=gold"]),
    "lld": ("clang", ["-fuse-ld=lld"]),
    "lld-ibt": ("clang", ["-fuse-ld=lld", "-fcf-protection", "-Wl,-z,force-ibt"]),
    "static": ("gcc", ["-static"]),
    "i386": ("gcc", ["-m32", *BARE]),
    "i386-now": ("gcc", ["-m32", *IBT, "-Wl,-z,now", *BARE]),
    "i386-lld": ("clang", ["-m32", "-fuse-ld=lld", *BARE]),
    "arm64": ("clang", ARM64),
    "arm64-pac": ("clang", [*ARM64, "-mbranch-protection=standard", "-Wl,-z,pac-plt"]),
}


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


@pytest.fixture
def zoo(workload):
    def build(kind, *more):
        compiler, flags = BUILDS[kind]
        need(compiler, *(f"ld.{flag[9:]}" for flag in flags if flag.startswith("-fuse-ld=")))
        if ("i386" in kind or "ibt" in kind) and platform.machine() != "x86_64":
            pytest.skip("needs an x86-64 compiler")
        return workload("symbol_zoo", *flags, *more, compiler=compiler)
    return build


@pytest.fixture
def symbols(tool):
    """Gives {(start, size): name}."""
    def read(*args):
        rows = (line.split(" ", 2) for line in output_of(tool("symbols"), *args).splitlines())
        return {(int(start, 16), int(size, 16)): name for start, size, name in rows}
    return read


def readelf_symbols(path):
    """readelf knows IFUNC by name only in files that are marked as GNU's."""
    return output_of("readelf", "-sW", path).replace("<OS specific>: 10", "IFUNC")


def readelf_functions(path):
    """Gives {(start, size): aliases}."""
    functions = defaultdict(set)
    pattern = r"^ *\d+: (\w+) +(\w+) (?:FUNC|IFUNC|NOTYPE) +\w+ +\w+ +\d+ ([^@\s$][^@\s]*)"
    for start, size, name in re.findall(pattern, readelf_symbols(path), re.M):
        functions[int(start, 16), int(size, 0)].add(name)
    return functions


def without_stubs(found):
    return {extent: name for extent, name in found.items() if not name.endswith("@plt")}


def check_functions(found, path):
    expected = readelf_functions(path)
    sized = {extent for extent in expected if extent[1]}
    assert sized and sized <= found.keys()
    for (start, size), name in without_stubs(found).items():
        assert name in (expected[start, size] or expected[start, 0])


def check_stubs(found, path, objdump):
    stubs = {start: name for (start, _), name in found.items() if name.endswith("@plt")}
    sections = [f"--section={name}" for name in (".plt", ".plt.sec", ".plt.got")]
    listing = output_of(objdump, "-d", *sections, path)
    labels = re.findall(r"^(\w+) <([^*>][^>]*@plt)>:", listing, re.M)
    expected = {int(start, 16): name for start, name in labels}
    assert expected and expected.items() <= stubs.items()
    # objdump has no names for the stubs of indirect functions.
    indirect = re.findall(r" IFUNC .* \d+ ([^@\s]+)", readelf_symbols(path))
    assert {stubs[start][:-4] for start in stubs.keys() - expected.keys()} <= set(indirect)


@pytest.mark.parametrize("kind", BUILDS)
def test_functions_and_build_id_agree_with_readelf(kind, zoo, symbols, tool):
    program = zoo(kind)
    found = symbols(program)
    check_functions(found, program)
    sizes = {name: size for (_, size), name in found.items()}
    assert (sizes["unsized"], sizes["outer"], sizes["inner"]) == (32, 48, 16)
    # For i386, lld moves the symbol itself to the stub.
    stub = "indirect" if kind == "i386-lld" else "indirect@plt"
    assert {"exported", "hidden", stub} <= sizes.keys()
    assert "label" not in sizes
    assert output_of(tool("symbols"), "--build-id", program).strip() == build_id(program) != ""


@pytest.mark.parametrize("kind", [kind for kind in BUILDS if kind != "static"])
def test_stubs_agree_with_objdump(kind, zoo, symbols):
    objdump = "llvm-objdump" if kind.startswith("arm64") else "objdump"
    need(objdump)
    check_stubs(symbols(zoo(kind)), zoo(kind), objdump)


def test_libc(symbols):
    libc = Path(output_of("gcc", "-print-file-name=libc.so.6").strip())
    found = symbols(libc)
    check_functions(found, libc)
    check_stubs(found, libc, "objdump")
    assert "malloc" in found.values()


USUAL_NAMES = {
    "free", "malloc", "calloc", "read", "write", "open", "close", "fsync", "poll", "select", "mmap",
    "lseek", "pread", "stat", "fcntl", "fork", "send", "recv", "nanosleep", "sigaction", "signal",
    "pthread_mutex_lock", "pthread_mutex_unlock", "pthread_spin_unlock", "pthread_getspecific",
    "pthread_mutexattr_settype", "memcpy", "memcmp", "strchr", "strtol", "strtod", "fopen",
    "fwrite", "puts", "printf", "snprintf", "fallocate", "readdir_r", "strtod_l", "clock_gettime"}


@pytest.mark.parametrize("library", ["glibc", "glibc's debug file", "musl"])
def test_aliases_go_by_the_usual_name(symbols, library):
    path = Path(output_of("gcc", "-print-file-name=libc.so.6").strip())
    if library == "musl":
        path = Path(f"/lib/ld-musl-{platform.machine()}.so.1")
    elif library != "glibc":
        path = Path(f"/usr/lib/debug/.build-id/{build_id(path)[:2]}/{build_id(path)[2:]}.debug")
    if not path.exists():
        pytest.skip(f"needs {path}")
    found = symbols(path)
    sized = {name for (_, size), names in readelf_functions(path).items() if size for name in names}

    assert len(USUAL_NAMES & sized) > 30
    assert USUAL_NAMES & sized <= set(found.values())


def test_stripped_file_names_only_exported_functions_of_known_size(zoo, symbols):
    found = symbols(zoo("bfd", "-s", *BARE))
    assert set(without_stubs(found).values()) == {"exported", "main"}
    assert "puts@plt" in found.values()


@pytest.mark.parametrize("kind", ["bfd", "lld", "i386", "arm64"])
@pytest.mark.parametrize("style", ["sysv", "gnu"])
def test_no_section_headers(kind, style, zoo, symbols, tmp_path):
    program = zoo(kind, "-s", f"-Wl,--hash-style={style}", *BARE)
    content = bytearray(program.read_bytes())
    struct.pack_into(*(("<Q", content, 40) if content[4] == 2 else ("<I", content, 32)), 0)
    (tmp_path / "bare").write_bytes(content)
    assert symbols(tmp_path / "bare") == without_stubs(symbols(program)) != {}


def test_no_build_id(zoo, symbols, tool):
    program = zoo("bfd", "-Wl,--build-id=none")
    assert output_of(tool("symbols"), "--build-id", program) == "\n"
    check_functions(symbols(program), program)


def test_debug_file(zoo, symbols, tool, tmp_path):
    program, debug = zoo("bfd"), tmp_path / "debug"
    output_of("objcopy", "--only-keep-debug", program, debug)
    assert symbols(debug) == without_stubs(symbols(program))
    assert output_of(tool("symbols"), "--build-id", debug).strip() == build_id(program)


def test_vdso_from_memory(symbols, tmp_path):
    found = symbols("--vdso", tmp_path / "vdso")
    check_functions(found, tmp_path / "vdso")
    assert any("clock_gettime" in name for name in found.values())


def test_more_sections_than_the_header_can_count(symbols, tmp_path):
    count = 66000
    source = "".join(f'.section .t{i},"ax"\n.byte 0\n' for i in range(count))
    (tmp_path / "many.s").write_text(source + "last: .fill 7, 1, 0\n")
    output_of("as", "-o", tmp_path / "many.o", tmp_path / "many.s")
    assert symbols(tmp_path / "many.o") == {(1, 7): "last"}


def test_cut_file_gives_one_line(zoo, tool, tmp_path):
    (tmp_path / "cut").write_bytes(zoo("bfd").read_bytes()[:-100])
    done = subprocess.run([tool("symbols"), tmp_path / "cut"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "the section header table: it ends beyond the file\n"
