"""The limits on the kernel, probes and branches. kernel_limits_test.c has those of kallsyms."""

import os
import re
import secrets
import shutil
import struct

import pytest

from harness.build import build_id, output_of
from harness.limits import defined
from harness.lowered import build_lowered
from harness.prof import Prof, error_line, perf_event_paranoid

CAPS = ("prlimit", f"--as={2**30}", "--cpu=10")
TERABYTE = 2**40
FEW_NAME_BYTES = 100


@pytest.fixture
def capped(prof, processes):
    return lambda *args, status=0: processes.run(*CAPS, prof.path, *args, status=status)


def assemble(path, text, *flags):
    path.with_suffix(".s").write_text(text)
    output_of("gcc", "-nostdlib", "-static", "-Wl,-e0,--build-id", *flags, "-o", path,
              path.with_suffix(".s"))
    return path


def move_section(path, name, change):
    """Puts a section at the end of the file. `change` gives its new bytes and its claimed size."""
    content = bytearray(path.read_bytes())
    index = int(re.search(rf"(\d+)\] {name} ", output_of("readelf", "-SW", path))[1])
    place = struct.unpack_from("<Q", content, 40)[0] + 64 * index + 24
    offset, size = struct.unpack_from("<QQ", content, place)
    new, claimed = change(bytes(content[offset:offset + size]))
    struct.pack_into("<QQ", content, place, len(content), claimed)
    path.write_bytes(content + new)
    os.truncate(path, len(content) + claimed)


def test_bpf_programs_functions_and_btf(tool):
    programs, functions, btf = (defined("lib/kernel/bpf_programs.c", f"MAX_{name}")
                                for name in ("PROGRAMS", "FUNCTIONS", "BTF_BYTES"))

    def named(*kernel):
        count, first = output_of(tool("bpf_names"), *kernel).split()
        return int(count), first.rpartition("_")[2]

    assert named(programs + 1, 1, 0) == (programs, "short")
    assert named(1, functions + 1, btf) == (functions, "full")
    assert named(1, 1, btf + 1) == (1, "short")


def test_the_list_of_modules(tool):
    most = defined("lib/kernel/running_kernel.c", "MAX_LIST_BYTES")

    assert int(output_of(tool("module_list"), most)) == most
    assert int(output_of(tool("module_list"), most + 1)) == 0


@pytest.fixture
def kernel_end():
    """The address of the running kernel's _etext."""
    with open("/proc/kallsyms") as lines:
        address = next(int(line.split()[0], 16) for line in lines if line.endswith(" _etext\n"))
    if not address:
        pytest.skip("this machine hides kernel addresses from root")
    return address


@pytest.mark.root
@pytest.mark.usefixtures("kernel_end")
def test_a_vmlinux(prof, processes, capped, workload, tmp_path):
    if perf_event_paranoid() < 2:
        pytest.skip("needs a machine where CAP_SYSLOG alone decides who sees kernel addresses")
    # The kernel takes a page fault of its own when it fills the buffer of a read.
    processes.run("setpriv", "--bounding-set=-syslog", prof.path, "record", "-e", "page-faults",
                  "-c", 1, workload("kernel"), "read", 5)
    code, listing = (defined("lib/kernel/vmlinux.c", f"MAX_{name}_BYTES")
                     for name in ("CODE", "LISTING"))
    long_name = "f" * 4000
    kernel = prof.run("buildid-list", "-k").stdout.strip()

    def is_used(section, change):
        path = assemble(tmp_path / "image", f"_stext: nop\n{long_name}: nop\n_etext: nop\n",
                        f"-Wl,--build-id=0x{kernel}")
        move_section(path, section, change)
        return "image was not used" not in capped("report", "-k", path).stdout.replace("\n# ", " ")

    def repeated(table):
        copies = listing // len(long_name) + 1
        return table * copies, len(table) * copies

    assert is_used(".text", lambda _: (b"", code))
    assert not is_used(".text", lambda _: (b"", code + 1))
    assert is_used(".symtab", lambda table: (table * 2, len(table) * 2))
    assert not is_used(".symtab", repeated)


@pytest.mark.root
def test_a_kcore(capped, kernel_end, tmp_path):
    def refusal(code_bytes, size=None):
        table = tmp_path / "kallsyms"
        table.write_text(f"{kernel_end - code_bytes:x} T _stext\n{kernel_end:x} T _etext\n")
        os.truncate(table, size or table.stat().st_size)
        return error_line(capped("buildid-cache", "--kcore", "./kcore", status=1))

    assemble(tmp_path / "kcore", "nop\n")
    limit = defined("lib/kernel/cache_kernel.c", "MAX_CODE_BYTES")

    assert "lacks code" in refusal(limit - 4096)
    assert "more code than any kernel has" in refusal(limit + 1)
    assert "too large" in refusal(1, size=TERABYTE)


def marker(name):
    return f"""1: nop
        .pushsection .note.stapsdt, "", %note
        .long 8, 3f - 2f, 3
        .asciz "stapsdt"
        2: .quad 1b, 0, 0
        .asciz "shop", "{name}", ""
        3: .balign 4
        .popsection
        """


def function(name):
    return f".type {name}, %function\n{name}: nop\n.size {name}, . - {name}\n"


@pytest.mark.parametrize("piece, spec, path, name, reason", [
    (lambda at: function(f"f{at}"), "f*", "lib/probe/define.h", "MAX_GLOB_PROBES", "functions"),
    (lambda at: marker(f"m{at}"), "%shop:*", "lib/probe/define.h", "MAX_GLOB_PROBES", "markers"),
    (lambda _: marker("m"), "%shop:m", "lib/probe/probe.h", "MAX_PROBE_SITES", "sites")])
def test_matches_and_sites(capped, tmp_path, piece, spec, path, name, reason):
    limit = defined(path, name)

    def define(count, status):
        program = assemble(tmp_path / "program", "".join(map(piece, range(count))))
        return capped("probe", "-x", program, spec, status=status)

    assert len(define(limit, 0).stdout.splitlines()) == (1 if reason == "sites" else limit)
    assert f"more than {limit} {reason}" in error_line(define(limit + 1, 1))


def test_the_markers_of_a_file(capped, tmp_path):
    program = assemble(tmp_path / "program", marker("m"))
    move_section(program, ".note.stapsdt",
                 lambda notes: (notes, defined("elf_mini.c", "MAX_MARKER_BYTES") + 1))

    assert "larger than 4 MiB" in error_line(capped("probe", "-x", program, "--sdt", status=1))


def test_the_kept_probes_of_a_build(capped, tmp_path):
    program = assemble(tmp_path / "program", function("f"))
    capped("probe", "-x", program, "f")
    kept = next(tmp_path.glob(f".debug/.build-id/*/{build_id(program)[2:]}/prof-probes"))
    os.truncate(kept, TERABYTE)

    assert "too large" in error_line(capped("probe", "-l", status=1))


def test_code_that_is_decoded(capped, tmp_path):
    most = defined("lib/probe/define_functions.c", "MAX_DECODED_BYTES")
    nops = f".fill {most // 8 + 2}, 8, 0x841f0f"  # of eight bytes each
    program = assemble(tmp_path / "program", function("f").replace("nop", nops))

    assert f"f+{most}" in capped("probe", "-x", program, f"f+{most}").stdout
    assert "add --force" in error_line(capped("probe", "-x", program, f"f+{most + 8}", status=1))
    assert f"f+{most + 8}" in capped("probe", "-x", program, "--force", f"f+{most + 8}").stdout


def library_of(directory, versions):
    """`versions` gives each function's, and no two share one."""
    (directory / "library.s").write_text("".join(f".globl {name}\n{function(name)}"
                                                 for name in versions))
    (directory / "versions").write_text("".join(f"{version} {{ {name}; }};\n"
                                                for name, version in versions.items()))
    output_of("gcc", "-nostdlib", "-shared", "-o", directory / "library.so",
              f"-Wl,--build-id,--version-script={directory}/versions", directory / "library.s")
    return directory / "library.so"


def test_versions_of_symbols(prof, tmp_path):
    """The first version is the library's own name."""
    most = defined("lib/probe/functions.c", "MAX_VERSIONS")
    library = library_of(tmp_path, {f"f{at}": f"V{at}" for at in range(2, most + 2)})

    prof.run("probe", "-x", library, f"f{most}@V{most}")
    prof.run("probe", "-x", library, f"f{most + 1}")
    assert "has no function" in prof.error("probe", "-x", library, f"f{most + 1}@V{most + 1}")


@pytest.fixture(scope="module")
def lowered_path(tmp_path_factory):
    return build_lowered(tmp_path_factory.mktemp("lowered"), {
        "lib/probe/functions.c": {"MAX_NAME_BYTES": FEW_NAME_BYTES},
        "lib/source/uprobes/probe_source.c": {"MAX_PROBED_FILES": 2},
        "lib/pipeline/branch_queue.c": {"MAX_HELD_BRANCHES": 0}})


@pytest.fixture
def lowered(prof, lowered_path, processes):
    return Prof(lowered_path, processes)


def test_names_of_symbols_with_versions(lowered, tmp_path):
    """Two of the names fill the limit. Which two is up to the linker."""
    versions = {letter * (FEW_NAME_BYTES // 2): letter.upper() for letter in "abc"}
    library = library_of(tmp_path, versions)

    def count_found(specs):
        return sum(lowered.run("probe", "-x", library, spec, status=None).returncode == 0
                   for spec in specs)

    assert count_found(f"{name}@{version}" for name, version in versions.items()) == 2
    assert count_found(versions) == 3


@pytest.mark.root
def test_copies_of_a_build(lowered, processes, workload, tmp_path):
    calls = workload("calls", "-static", f"-Wl,--build-id=0x{secrets.token_hex(20)}")
    copies = [shutil.copy(calls, tmp_path / name) for name in "abc"]
    running = [processes.gated(copy, "main", 100) for copy in copies]
    recorder = lowered.start("-e", f"uprobe:{copies[0]}:counted", "--call-graph=none",
                             "-p", ",".join(str(process.pid) for process in running))
    for process in running:
        process.finish()
    recorder.finish()
    report = lowered.report()

    assert list(report.counts("pid").values()) == [100, 100]
    assert any("only 2 copies" in note for note in report.notes)


def test_branches_that_wait(lowered, prof, workload):
    program = workload("known_branches", "-nostdlib", "-static")
    prof.run("bts", "--step", program)
    whole = prof.report().counts()
    lowered.run("bts", "--step", program)
    hurried = prof.report().counts()
    named = {name: count for name, count in hurried.items() if not name.startswith("0x")}

    assert hurried.total() == whole.total() > sum(named.values())
    assert all(count <= whole[name] for name, count in named.items())
