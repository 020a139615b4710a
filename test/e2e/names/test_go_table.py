"""Go's table against what Go's own tools and readelf say about the same programs."""

import bisect
import functools
import re
import struct
from collections import namedtuple

import pytest

from harness.build import output_of
from harness.go import RELEASES, comparable_name, toolchain

Variant = namedtuple("Variant", "workload arch mode link")
VARIANTS = {
    "plain": Variant("frames", "amd64", "exe", ""),
    "pie": Variant("frames", "amd64", "pie", ""),
    "arm64": Variant("frames", "arm64", "exe", ""),
    "cgo": Variant("calls_c", "", "exe", "-linkmode=external"),
    # lld leaves pointers zero in the file, and puts their values in relocations.
    "cgo-pie-lld": Variant("calls_c", "", "pie", "-linkmode=external -extldflags=-fuse-ld=lld"),
}
Rule = namedtuple("Rule", "start end cfa returns frame_pointer flags")
SIGNAL_FRAME = 1
OTHER_STACK = 8

each_release = pytest.mark.parametrize("release", RELEASES)
each_variant = pytest.mark.parametrize("variant", VARIANTS)
each_machine = pytest.mark.parametrize("variant", ["plain", "arm64"])


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    @functools.cache
    def build(release, variant, strip=False):
        workload, arch, mode, link = VARIANTS[variant]
        return toolchain(release).build(
            workload, tmp_path_factory.mktemp("go") / workload, f"-buildmode={mode}",
            f"-ldflags={link} {'-s -w' if strip else ''}", arch=arch, cgo=not arch)

    return build


class Table:
    """What prof reads from one file."""

    def __init__(self, driver, path):
        self._print = lambda what: output_of(driver, what, path).splitlines()
        rows = (line.split(" ", 2) for line in self._print("functions"))
        self.functions = [(int(start, 16), int(size, 16), name) for start, size, name in rows]

    @functools.cached_property
    def rules(self):
        return [Rule(int(start, 16), int(end, 16), cfa, returns, frame_pointer, int(flags))
                for start, end, cfa, returns, frame_pointer, flags
                in map(str.split, self._print("rules"))]

    def rules_in(self, start, end):
        first = bisect.bisect_right(self.rules, start, key=lambda rule: rule.end)
        return self.rules[first:bisect.bisect_left(self.rules, end, key=lambda rule: rule.start)]

    def rules_of(self, wanted):
        """Of the first function with that name. A wrapper of the same name comes later."""
        start, size = next(row[:2] for row in self.functions if row[2] == wanted)
        return self.rules_in(start, start + size)

    def name_at(self, address):
        return self.functions[bisect.bisect(self.functions, address, key=lambda f: f[0]) - 1][2]


@pytest.fixture(scope="module")
def table(tool):
    return functools.cache(lambda path: Table(tool("go_table"), path))


@each_release
@each_variant
@pytest.mark.slow_unless("plain|arm64-newest|lld-system")
def test_a_stripped_program_has_the_functions_of_its_twin(program, table, release, variant):
    listing = toolchain(release).run("tool", "nm", "-size", program(release, variant))
    symbols = {(int(start, 16), int(size), comparable_name(name)) for start, size, name
               in re.findall(r"^ *(\w+) +(\d+) [Tt] (.*)$", listing, re.M)}
    found = {(start, size, comparable_name(name)) for start, size, name
             in table(program(release, variant, strip=True)).functions}
    first, last = min(found)[0], max(found)[0]
    assert len(found) > 900 and "main.main" in {name for _, _, name in found}
    expected = {symbol for symbol in symbols if first <= symbol[0] <= last and symbol[1]}
    # The linker's one-byte markers have no frame sizes to show where their padding starts.
    assert {name for _, _, name in found ^ expected} <= {"go:textfipsstart"}


def debug_frame_rows(path):
    """(start, end, CFA, return address) for each row of .debug_frame, in the driver's notation."""
    text = output_of("readelf", "--debug-dump=frames-interp", path)
    for entry in text.split("Contents of the .debug_frame")[1].split("\n\n"):
        bounds = re.search(r"FDE .* pc=\w+\.\.(\w+)", entry)
        if not bounds or "LOC" not in entry:
            continue
        columns, *rows = map(str.split, entry[entry.index("LOC"):].strip().splitlines())
        ends = [row[0] for row in rows[1:]] + [bounds[1]]
        for row, end in zip(rows, ends):
            cfa = row[1].replace("rsp", "r7").replace("sp", "r31")
            yield int(row[0], 16), int(end, 16), cfa, row[columns.index("ra")]


@each_release
@each_variant
@pytest.mark.slow_unless("plain|arm64-newest|lld-system")
def test_rules_agree_with_debug_frame(program, table, release, variant):
    ours = table(program(release, variant, strip=True))
    compared = 0
    without_rule = set()
    for start, end, cfa, returns in debug_frame_rows(program(release, variant)):
        rules = ours.rules_in(start, end)
        name = ours.name_at(start)
        if sum(min(end, rule.end) - max(start, rule.start) for rule in rules) != end - start:
            without_rule.add(name)
        for rule in rules:
            # .debug_frame knows nothing of the bytes that a faked call pushes on arm64.
            if rule.flags & SIGNAL_FRAME and cfa.startswith("r31"):
                assert int(rule.cfa[3:]) == int(cfa[3:]) + 16, name
                continue
            assert rule.cfa == cfa, name
            assert rule.returns in (returns, "u") or rule.flags == OTHER_STACK, name
            assert rule.returns != "u" or re.search("goexit|mstart|rt0_go|mcall|morestack", name)
            compared += 1
    assert compared > 3000
    assert len(without_rule) < 25 and not any(name.startswith("main.") for name in without_rule)


@each_release
@each_machine
def test_the_frame_pointer_is_saved_once_the_store_has_run(program, table, release, variant):
    path = program(release, variant)
    listing = toolchain(release).run("tool", "objdump", "-s", r"^main\.", path)
    store = re.compile(r"PUSHQ BP|MOVQ BP, \w*\(SP\)|MOVD R29, -8\(RSP\)|STP \(R29, R30\)")
    seen = set()
    for function in listing.split("TEXT ")[1:]:
        has_stored = False
        for address, text in re.findall(r"\t0x(\w+)\t+\w+\t+(.*)", function):
            for rule in table(path).rules_in(int(address, 16), int(address, 16) + 1):
                size = int(rule.cfa.split("+")[1])
                has_frame = rule.cfa not in ("r7+8", "r31+0")
                slot = f"c-{size + 8}" if variant == "arm64" else "c-16"
                assert rule.frame_pointer == (slot if has_stored and has_frame else "s"), address
                seen.add(rule.frame_pointer)
            has_stored = has_stored or bool(store.search(text))
    assert {"s"} < seen
    assert sum(rule.frame_pointer == "u" for rule in table(path).rules) < 20


@each_release
@each_machine
def test_the_runtimes_special_functions(program, table, release, variant):
    ours = table(program(release, variant, strip=True))
    for name in "goexit", "mstart", "rt0_go", "mcall", "morestack":
        assert {rule.returns for rule in ours.rules_of(f"runtime.{name}")} == {"u"}, name
    for name in "systemstack", "asmcgocall":
        assert ours.rules_of(f"runtime.{name}") == [], name
    for name in "asyncPreempt", "sigpanic":
        assert {rule.flags for rule in ours.rules_of(f"runtime.{name}")} == {SIGNAL_FRAME}, name
    assert {rule.flags for rule in ours.rules_of("runtime.asyncPreempt2")} == {0}
    assert {rule.flags for rule in ours.rules_of("runtime.sigtramp")} == {OTHER_STACK}


def without_sections(content):
    return content[:40] + bytes(8) + content[48:60] + bytes(4) + content[64:]


@each_release
@pytest.mark.parametrize("variant", ["plain", "pie", "cgo"])
def test_a_table_is_found_without_sections(program, table, tmp_path, release, variant):
    path = program(release, variant, strip=True)
    bare = tmp_path / "bare"
    bare.write_bytes(without_sections(path.read_bytes()))
    assert table(bare).functions == table(path).functions != []


def test_only_files_marked_as_go_are_searched(program, table, tmp_path):
    unnamed = program("system", "plain", strip=True).read_bytes().replace(b".gopcl", b".xxpcl")
    (tmp_path / "marked").write_bytes(unnamed)
    (tmp_path / "unmarked").write_bytes(unnamed.replace(b".go.build", b".xx.build"))
    assert table(tmp_path / "marked").functions
    assert not table(tmp_path / "unmarked").functions


OLD_TEXT = 0x400100
OLD_NAMES = ["main.work", "runtime.goexit", "runtime.systemstack"]
# sub $24,%rsp; mov %rbp,16(%rsp); lea 16(%rsp),%rbp; mov 16(%rsp),%rbp; add $24,%rsp; ret
OLD_CODE = bytes.fromhex("4883ec18 48896c2410 488d6c2410 488b6c2410 4883c418 c3").ljust(32, b"\xcc")
# A spare byte, then 0 for 4 bytes of code, 24 for 19, and 0 for 1.
OLD_SIZES = bytes([0, 2, 4, 48, 19, 47, 1, 0])


def old_table(version):
    """A table of Go 1.2 or 1.16. The first counts every offset from the header."""
    names = b"".join(name.encode().ljust(32, b"\0") for name in OLD_NAMES)
    count = len(OLD_NAMES)
    index_size = (2 * count + 1) * 8
    if version == "1.2":
        header = struct.pack("<IHBBQ", 0xfffffffb, 0, 1, 8, count)
        records_at = len(header) + index_size
        names_at = records_at + 48 * count
        sizes_at = names_at + len(names)
    else:
        end = 64 + len(names)
        header = struct.pack("<IHBB7Q", 0xfffffffa, 0, 1, 8, count, 0, 64, end, end, end,
                             end + len(OLD_SIZES))
        records_at, names_at, sizes_at = index_size, 0, 0
    body = b"".join(struct.pack("<QQ", OLD_TEXT + 32 * i, records_at + 48 * i)
                    for i in range(count)) + struct.pack("<Q", OLD_TEXT + 32 * count)
    body += b"".join(struct.pack("<Q4I24x", OLD_TEXT + 32 * i, names_at + 32 * i, 0, 0,
                                 sizes_at + 1) for i in range(count))
    return header + (body + names + OLD_SIZES if version == "1.2" else names + OLD_SIZES + body)


def old_program(path, version):
    """An x86-64 file of one segment and Go's note, with no sections."""
    note = struct.pack("<III4s4s", 4, 4, 4, b"Go", b"a/b")
    body = (OLD_CODE * len(OLD_NAMES)) + old_table(version)
    size = 0x100 + len(body)
    head = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 2, 62, 1, OLD_TEXT, 64, 0, 0,
                       64, 56, 2, 64, 0, 0)
    head += struct.pack("<II6Q", 1, 5, 0, 0x400000, 0, size, size, 4096)
    head += struct.pack("<II6Q", 4, 4, 176, 0x4000b0, 0, len(note), len(note), 4)
    path.write_bytes((head + note).ljust(0x100, b"\0") + body)
    return path


@pytest.mark.parametrize("version", ["1.2", "1.16"])
def test_old_tables(table, tmp_path, version):
    ours = table(old_program(tmp_path / "old", version))
    assert ours.functions == [(OLD_TEXT + 32 * i, 24, name) for i, name in enumerate(OLD_NAMES)]
    assert [(rule.end - OLD_TEXT, *rule[2:5]) for rule in ours.rules_of("main.work")] == [
        (4, "r7+8", "c-8", "s"), (9, "r7+32", "c-8", "s"), (23, "r7+32", "c-8", "c-16"),
        (24, "r7+8", "c-8", "s")]
    assert {rule.returns for rule in ours.rules_of("runtime.goexit")} == {"u"}
    assert ours.rules_of("runtime.systemstack") == []


@pytest.mark.parametrize("version", ["1.2", "1.16"])
def test_damaged_old_tables_are_survived(tool, tmp_path, version):
    path = old_program(tmp_path / "old", version)
    assert 0 < int(output_of(tool("go_table"), "mutate", path, 3000)) < 3000


@each_release
@pytest.mark.parametrize("variant", ["arm64", "cgo-pie-lld"])
@pytest.mark.slow_unless("arm64-newest|lld-system")
def test_damaged_tables_are_survived(program, tool, release, variant):
    path = program(release, variant, strip=True)
    assert 0 < int(output_of(tool("go_table"), "mutate", path, 200)) < 200
