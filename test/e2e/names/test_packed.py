"""Compressed sections, xz streams and MiniDebugInfo, as objcopy and xz write them."""

import random
import re
import struct
import subprocess

import pytest

from harness.build import output_of
from harness.sections import with_compressed

NO_LIMIT = 1 << 30


@pytest.fixture
def unpack(tool, tmp_path):
    """Gives the unpacked bytes, or the error as text."""
    def run(mode, data, argument):
        (tmp_path / "input").write_bytes(data)
        done = subprocess.run([tool("unpack"), mode, tmp_path / "input", str(argument)],
                              capture_output=True)
        assert done.stderr.count(b"\n") == done.returncode <= 1, done.stderr.decode()
        return done.stderr.decode() if done.returncode else done.stdout
    return run


def xz(data, *options):
    return subprocess.run(["xz", *options], input=data, capture_output=True, check=True).stdout


def mutated(data, rng):
    at = rng.randrange(len(data))
    flipped = data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1:]
    return rng.choices([flipped, data[:at], data[:at] + data[at + 1:]], weights=[6, 1, 1])[0]


@pytest.mark.parametrize("options", [
    "-0", "-6e", "--check=crc32", "--check=none", "-T2 --block-size=50001", "--block-size=999",
    "--lzma2=lc=0,lp=4,pb=4", "--lzma2=lc=4,lp=0,pb=0", "--lzma2=lc=1,lp=2,dict=4096"])
@pytest.mark.slow_unless("6e|crc32|T2|dict")
def test_xz_round_trip(unpack, workload, options):
    """Noise is stored as it is, and the zeroes fill more than one chunk."""
    code = workload("spin", "-static").read_bytes()[:200_000]
    noise = random.Random(1).randbytes(140_000)
    for data in (b"", b"a", noise + code, code + noise + bytes(2_200_000) + code[::-1] + code):
        assert unpack("--xz", xz(data, *options.split()), len(data)) == data


def test_xz_refusals_name_their_cause(unpack):
    data = bytes(5000)
    assert "more than 4999 bytes" in unpack("--xz", xz(data), 4999)
    assert "filter" in unpack("--xz", xz(data, "--x86", "--lzma2"), NO_LIMIT)
    assert "--check=crc64" in unpack("--xz", xz(data, "--check=sha256"), NO_LIMIT)
    assert "not in the xz format" in unpack("--xz", data, NO_LIMIT)


@pytest.mark.parametrize("check", ["crc32", "crc64"])
def test_xz_checks_notice_a_changed_stored_byte(unpack, check):
    packed = bytearray(xz(random.Random(2).randbytes(1000), f"--check={check}"))
    packed[500] ^= 1
    assert "fails its check" in unpack("--xz", packed, NO_LIMIT)


@pytest.mark.parametrize("check", ["none", "crc64"])
@pytest.mark.slow_unless("crc64")
def test_damaged_xz_is_judged_as_xz_judges_it(unpack, workload, check):
    packed = xz(workload("spin").read_bytes()[:1500], f"--check={check}", "--block-size=1000")
    rng = random.Random(3)
    for _ in range(100):
        damaged = mutated(packed, rng)
        theirs = subprocess.run(["xz", "-d"], input=damaged, capture_output=True)
        ours = unpack("--xz", damaged, NO_LIMIT)
        assert isinstance(ours, str) if theirs.returncode else ours == theirs.stdout


@pytest.mark.parametrize("method", ["zlib-gabi", "zlib-gnu", "zstd"])
@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "i386-linux-gnu"])
def test_sections_are_inflated(unpack, tmp_path, method, target):
    if method[:4] not in output_of("objcopy", "--help"):
        pytest.skip(f"needs an objcopy that knows {method}")
    source, plain, packed = tmp_path / "many.c", tmp_path / "plain.o", tmp_path / "packed.o"
    source.write_text("".join(f"int variable_{i};\n" for i in range(500)))
    output_of("clang", f"--target={target}", "-g", "-c", "-o", plain, source)
    output_of("llvm-objcopy", f"--dump-section=.debug_str={tmp_path}/expected", plain)
    output_of("objcopy", f"--compress-debug-sections={method}", plain, packed)
    expected = (tmp_path / "expected").read_bytes()
    assert expected not in packed.read_bytes()
    assert unpack("--section", packed.read_bytes(), ".debug_str") == expected


@pytest.mark.parametrize("field, value, message", [
    (0, 9, "unknown method 9"), (8, 1 << 40, "larger than 1024 MiB"),
    (8, 1 << 29, "more than 256 times"), (8, 10, "damaged"), (8, 1 << 20, "damaged"),
    (40, 0, "damaged")])
@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_bad_sections_are_refused(unpack, workload, tmp_path, method, field, value, message):
    packed = tmp_path / "packed"
    packed.write_bytes(with_compressed(workload("spin").read_bytes(), method, ".debug_info"))
    listing = output_of("readelf", "-SW", packed)
    offset = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", listing)[1], 16)
    image = bytearray(packed.read_bytes())
    struct.pack_into("Q", image, offset + field, value)
    assert message in unpack("--section", image, ".debug_info")


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_every_section_that_is_not_loaded_may_be_compressed(prof, workload, tmp_path, method):
    """Stacks need .debug_frame here. The second report has the fingerprint of the compressed file,
    and takes the plain one."""
    plain = workload("spin", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")
    program = tmp_path / "spin"
    program.write_bytes(with_compressed(plain.read_bytes(), method))
    program.chmod(0o755)
    assert b"middle\0" not in program.read_bytes()
    prof.run("record", "-e", "cpu-clock:u", program, 50)
    assert prof.folded().most_common(1)[0][0][-4:] == ("main", "outer", "middle", "hot")
    lines = prof.report("--dsos", "spin", sort="srcline").counts("srcline")
    program.write_bytes(plain.read_bytes())
    assert "??:0" != lines.most_common(1)[0][0]
    assert prof.report("--dsos", "spin", sort="srcline").counts("srcline") == lines


def test_markers_may_be_compressed(prof, workload, tmp_path):
    plain = workload("arguments").read_bytes()
    listings = []
    for content in (plain, with_compressed(plain, "zstd")):
        (tmp_path / "program").write_bytes(content)
        listings.append(prof.run("probe", "-x", tmp_path / "program", "--sdt").stdout)
    assert listings[0] == listings[1] != ""


def mini_debug_info(program, tmp_path):
    output_of("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    output_of("objcopy", "--strip-all", "--keep-symbol=hot", tmp_path / "mini")
    return xz((tmp_path / "mini").read_bytes())


def stripped_with(program, debug_data, tmp_path):
    (tmp_path / "mini.xz").write_bytes(debug_data)
    output_of("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz",
              program, tmp_path / "spin")
    return tmp_path / "spin"


@pytest.mark.parametrize("layout", ["-pie", "-static"])
def test_a_function_named_only_in_mini_debug_info(prof, workload, tmp_path, layout):
    program = workload("spin", layout)
    stripped = stripped_with(program, mini_debug_info(program, tmp_path), tmp_path)
    assert " hot\n" not in output_of("readelf", "-sW", stripped)
    assert prof.record(stripped, 150).hottest(dso="spin") == "hot"


def test_exported_names_stay_beside_good_bad_and_foreign_mini_debug_info(tool, workload, tmp_path):
    program = workload("spin", "-Wl,--export-dynamic-symbol=main")
    good, foreign = mini_debug_info(program, tmp_path), mini_debug_info(workload("spin"), tmp_path)
    for data, expected in [(good, {"main", "hot"}), (good[:-20], {"main"}), (foreign, {"main"}),
                           (xz(b"no ELF file"), {"main"})]:
        names = output_of(tool("symbols"), stripped_with(program, data, tmp_path)).split()
        assert {"main", "hot"}.intersection(names) == expected
