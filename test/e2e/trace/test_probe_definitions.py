"""prof probe: from names to places, against binutils, and definitions in the cache."""

import random
import re
import secrets
import shutil
import struct
from pathlib import Path

import pytest

from harness.build import WORKLOADS, build_id, output_of
from harness.container import bind, libraries_of
from harness.debug import SplitProgram
from harness.go import toolchain

# Debian's build has markers, which not every JDK does.
JDK = max(Path("/usr/lib/jvm").glob("java-*-openjdk-*"), default=Path("/usr/lib/jvm/openjdk"))
LIBJVM = JDK / "lib/server/libjvm.so"
MARKER = "sdt_shop:order"


def system_library(name):
    return Path(output_of("gcc", f"-print-file-name={name}").strip()).resolve()


def need(path):
    if not path.exists():
        pytest.skip(f"needs {path}")
    return path


def as_new_build(source, copy):
    """A copy that no other process of the machine can share a probe with."""
    old = bytes.fromhex(build_id(source))
    copy.write_bytes(source.read_bytes().replace(old, secrets.token_bytes(len(old))))
    copy.chmod(0o755)
    assert build_id(copy) != build_id(source)
    return copy


def kept_file(home, program):
    text = build_id(program)
    return home / ".debug/.build-id" / text[:2] / text[2:] / "prof-probes"


def define(prof, program, *words):
    return prof.run("probe", "-x", program, *words).stdout.splitlines()


def defined(prof):
    return [line.split()[0] for line in prof.run("probe", "-l").stdout.splitlines()]


def code_at(program, address):
    """The 16 bytes at an address, which a definition keeps for each of its sites."""
    for offset, start, size in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)",
                                          output_of("readelf", "-lW", program)):
        if 0 <= address - int(start, 16) < int(size, 16):
            return program.read_bytes()[address - int(start, 16) + int(offset, 16):][:16]
    raise AssertionError(f"{address:#x} is not in {program}")


def readelf_markers(program):
    notes = re.findall(r"Provider: (.*)\n +Name: (.*)\n +Location: (\w+), Base: \w+, "
                       r"Semaphore: (\w+)\n +Arguments: (.*)", output_of("readelf", "-n", program))
    return [(f"sdt_{provider}:{name}", int(address, 16), int(semaphore, 16), operands.split())
            for provider, name, address, semaphore, operands in notes]


def listed_markers(prof, program):
    lines = define(prof, program, "--sdt")
    return [(name, int(address, 16), int(semaphore, 16), operands)
            for name, address, semaphore, *operands in map(str.split, lines)]


def hits(prof):
    return prof.report(sort="event").counts("event")


@pytest.fixture
def calls(workload, tmp_path):
    return as_new_build(workload("calls", "-static", "-Wl,--build-id"), tmp_path / "calls")


@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6", "/usr/bin/python3", str(LIBJVM)])
def test_markers_agree_with_readelf(prof, name):
    program = need(Path(name) if "/" in name else system_library(name))
    expected = readelf_markers(program)

    assert listed_markers(prof, program) == expected
    assert expected or name == "libc.so.6"  # Debian builds glibc without markers.


def test_markers_move_with_a_prelinked_base(prof, calls, tmp_path):
    notes = tmp_path / "notes"
    output_of("objcopy", f"--dump-section=.note.stapsdt={notes}", calls, tmp_path / "unused")
    note = notes.read_bytes()[:44]
    earlier = struct.pack("<3Q", *(word - 0x1000 for word in struct.unpack("<3Q", note[20:])))
    expected = readelf_markers(calls)
    calls.write_bytes(calls.read_bytes().replace(note, note[:20] + earlier))

    assert readelf_markers(calls) != expected
    assert listed_markers(prof, calls) == expected


@pytest.mark.slow
def test_every_site_of_a_marker_is_kept(prof, tmp_path):
    program = need(LIBJVM)
    markers = readelf_markers(program)

    prof.run("buildid-cache", "--add", program)

    names = sorted({name for name, *_ in markers})
    assert len(names) < len(markers)
    assert sorted(defined(prof)) == names
    kept = kept_file(tmp_path, program).read_bytes()
    assert all(code_at(program, address) in kept for _, address, *_ in markers)


@pytest.mark.root
def test_malloc_of_a_containers_libc(prof, container, workload, tmp_path):
    program = workload("allocs", "-Wl,-rpath,/lib64")
    files = {at: path for at, path in libraries_of(program).items() if "libc." not in at}
    libc = as_new_build(system_library("libc.so.6"), tmp_path / "libc.so.6")
    box = container({**files, "/allocs": program, "/lib64/libc.so.6": libc})
    running = box.gated("/allocs")

    for file in ("/lib64/libc.so.6", "libc"):
        assert define(prof, file, "--target-ns", box.pid(), "malloc") == ["probe_libc:malloc"]
    assert prof.run("probe", "-l").stdout.split() == [
        "probe_libc:malloc", build_id(libc), "/lib64/libc.so.6"]
    prof.follow(running, "-G", box.cgroup, "-e", "probe_libc:malloc", "--call-graph=none")

    assert hits(prof) == {"probe_libc:malloc": 1000}


@pytest.mark.root
def test_a_marker_of_a_containers_libjvm(prof, container, tmp_path):
    event = "sdt_hotspot:thread__sleep__begin"
    libjvm = as_new_build(need(LIBJVM), tmp_path / "libjvm.so")
    output_of(JDK / "bin/javac", "-d", tmp_path, WORKLOADS / "Naps.java")
    shared = [Path(path) for path in ("/lib", "/lib64", "/usr/lib", "/etc") if Path(path).exists()]
    box = container({"/app/Naps.class": tmp_path / "Naps.class"},
                    mounts=[*map(bind, shared), bind(libjvm, LIBJVM)])
    running = box.gated(JDK / "bin/java", "-cp", "/app", "Naps")

    assert define(prof, "libjvm.so", "--target-ns", box.pid(), f"%{event}") == [event]
    assert prof.run("probe", "-l").stdout.split()[1] == build_id(libjvm)
    recorder = prof.start("-G", box.cgroup, "-e", event, "--call-graph=none")
    running.finish()
    recorder.stop()

    assert hits(prof) == {event: 100}


@pytest.mark.root
def test_definitions_outlive_their_container(prof, container, calls, tmp_path):
    first, later = container({"/calls": calls}), container({"/bin/other": calls})
    running = first.gated("/calls", "main", 1)
    prof.run("buildid-cache", "--target-ns", first.pid(), "--add", "/calls")
    define(prof, "calls", "--target-ns", first.pid(), "counted%return")
    assert "mean calls?" in prof.error("probe", "--target-ns", first.pid(), "-x", "cals", "f")
    running.finish()
    first.remove()

    prof.follow(later.gated("/bin/other", "main", 1000), "-G", later.cgroup, "-e", MARKER,
                "-e", "probe_calls:*", "--call-graph=none")

    assert hits(prof) == {MARKER: 1000, "probe_calls:counted__return": 1000}
    assert kept_file(tmp_path, calls).with_name("elf").read_bytes() == calls.read_bytes()


def test_listing_deleting_and_perfs_own_file(prof, calls, tmp_path):
    define(prof, calls, "counted", "counted%return", f"%{MARKER}")
    perfs_file = kept_file(tmp_path, calls).with_name("probes")
    assert not perfs_file.exists()
    perfs_file.write_text("perf's")
    define(prof, calls, "counted")
    assert sorted(defined(prof)) == ["probe_calls:counted", "probe_calls:counted__return", MARKER]

    prof.run("probe", "-d", "probe_calls:*")

    assert defined(prof) == [MARKER]
    assert perfs_file.read_text() == "perf's"
    assert f"did you mean {MARKER}?" in prof.error("probe", "-d", "sdt_shop:ordre")
    prof.run("buildid-cache", "--remove", calls)
    assert defined(prof) == []


def test_names_come_from_a_debug_file(prof, calls, tmp_path):
    split = SplitProgram(calls, tmp_path / "split")
    assert "add its debug file" in prof.error("probe", "-x", split.stripped, "counted")
    assert "it is a debug file" in prof.error("probe", "-x", split.debug, "counted")

    prof.run("buildid-cache", "--add", split.debug)

    assert define(prof, split.stripped, "counted") == ["probe_calls:counted"]


@pytest.mark.parametrize("source, compiler, glob, name", [
    ("mangled.cc", "g++", "shop::*", "shop::Basket<int, long>::price"),
    ("mangled.rs", "rustc", "*shop::Basket*price", "shop::Basket")])
def test_demangled_names(prof, compile_with, source, compiler, glob, name):
    program = compile_with(source, compiler, "-O")
    [function] = define(prof, program, "-F", glob)

    assert name in function
    assert define(prof, program, function) == [f"probe_mangled:{function}"]
    assert define(prof, program, glob) == [f"probe_mangled:{function}"]


@pytest.mark.parametrize("flags", ["-ldflags=-B=0x12345678", "-ldflags=-s -B=0x12345678"])
def test_go_has_probes_but_not_the_kernels_return_probe(prof, tmp_path, flags):
    program = toolchain().build("chains", tmp_path / "chains", flags)

    assert define(prof, program, "main.main", "runtime.(*mheap).alloc")[-1] == (
        "probe_chains:runtime.(*mheap).alloc")
    assert define(prof, program, "main.main%return") == ["probe_chains:main.main__return"]
    assert "is Go code" in prof.error("probe", "-x", program, "--force", "main.main%return")


def test_c_in_a_go_program_has_return_probes(prof, tmp_path):
    program = toolchain().build("calls_c", tmp_path / "mixed", "-ldflags=-B=0x12345678", cgo=True)

    assert define(prof, program, "twice%return") == ["probe_mixed:twice__return"]


def test_versions_aliases_and_ifuncs(prof, tmp_path):
    libc = system_library("libc.so.6")
    versions = re.findall(r"(\w+) T (pthread_cond_wait(@+)\S+)", output_of("nm", "-D", libc))
    if len(versions) < 2:
        pytest.skip("needs a libc with two versions of pthread_cond_wait")
    for address, name, ats in versions:
        shutil.rmtree(tmp_path / ".debug", ignore_errors=True)
        define(prof, libc, "pthread_cond_wait" if ats == "@@" else name)
        kept = kept_file(tmp_path, libc).read_bytes()
        assert [at for at, *_ in versions if code_at(libc, int(at, 16)) in kept] == [address]

    assert define(prof, libc, "__libc_malloc") == ["probe_libc:__libc_malloc"]
    assert len({"probe_libc:malloc", "probe_libc:__libc_malloc"}
               & set(define(prof, libc, "*malloc"))) <= 1
    assert "strlen is an ifunc" in prof.run("probe", "-x", libc, "strlen").stderr
    assert "pthread_cond_wait@GLIBC" in prof.error("probe", "-x", libc, "pthread_cond_wait@X")


def test_offsets_are_those_of_objdump(prof, calls):
    listing = output_of("objdump", "--disassemble=call_often", "--no-show-raw-insn", calls)
    starts = [int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.M)]
    offsets = [start - starts[0] for start in starts]

    taken = [offset for offset in range(offsets[-1] + 1) if not prof.run(
        "probe", "-x", calls, f"call_often+{offset:#x}", status=None).returncode]

    assert taken == offsets
    inside = f"call_often+{min(set(range(offsets[-1])) - set(offsets))}"
    assert "--force" in prof.error("probe", "-x", calls, inside)
    assert define(prof, calls, "--force", inside) == [f"probe_calls:{inside}"]


@pytest.mark.parametrize("words, reason", [
    (["counted", "cuonted"], "has no function cuonted; did you mean counted"),
    (["%sdt_shop:ordr"], f"did you mean {MARKER}?"),
    (["counted+4%return"], "would damage the stack"),
    (["_start%return"], "would damage the stack"),
    (["counted+4096"], "cannot be shown to start an instruction"),
    (["--force", "counted+0xfffffff"], "outside the file's code"),
    (["*"], "more than 256 functions")])
def test_a_refusal_gives_its_reason_and_keeps_nothing(prof, calls, words, reason):
    assert reason in prof.error("probe", "-x", calls, *words)
    assert defined(prof) == []


def test_wrong_files_and_command_lines(prof, workload, calls):
    assert "not an ELF file" in prof.error("probe", "-x", __file__, "f")
    assert "--target-ns" in prof.error("probe", "-x", "absent", "f")
    assert "uprobe:FILE:FUNC" in prof.error(
        "probe", "-x", workload("calls", "-Wl,--build-id=none"), "counted")
    assert "-x FILE" in prof.error("probe", "counted", status=2)
    assert "one action" in prof.error("probe", "-x", calls, "-F", "--sdt", status=2)


def test_damaged_definitions_are_read_or_refused(prof, calls, tmp_path):
    define(prof, calls, "counted", f"%{MARKER}")
    path = kept_file(tmp_path, calls)
    whole = path.read_bytes()
    chance = random.Random(1)
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([0, 0x1b, 0x80, 0xff])
        path.write_bytes(damaged)
        result = prof.run("probe", "-l", status=None)
        assert result.returncode in (0, 1) and "\x1b" not in result.stdout

    path.write_bytes(whole[:-1])
    assert f"--remove {build_id(calls)}" in prof.error("probe", "-l")
