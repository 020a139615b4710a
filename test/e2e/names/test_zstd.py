"""The zstd decoder, against the zstd tool."""

import random
import struct
import subprocess

import pytest

from harness.build import ROOT, make, need

ERROR, BETWEEN_BLOCKS, CUT_SHORT = 1, 3, 4
MAGIC = b"\x28\xb5\x2f\xfd"
KINDS = {"block": ["raw", "rle", "compressed"], "literals": ["raw", "rle", "coded", "treeless"],
         **dict.fromkeys(["literal length", "offset", "match length"],
                         ["predefined", "rle", "described", "repeated"])}


def zstd(data, *options):
    return subprocess.run([need("zstd"), *options], input=data, capture_output=True,
                          check=True).stdout


@pytest.fixture(scope="module")
def unzstd(tool):
    program = tool("unzstd")

    def run(packed, piece=1 << 20):
        done = subprocess.run([program, str(piece)], input=packed, capture_output=True)
        assert done.stderr.count(b"\n") == (done.returncode == ERROR), done.stderr.decode()
        assert b"Sanitizer" not in done.stderr and b"runtime error" not in done.stderr
        return done.returncode, done.stderr.decode() or done.stdout
    return run


def block(kind, content, is_last=False):
    return (len(content) << 3 | kind << 1 | is_last).to_bytes(3, "little") + content


def blocks_of(frame):
    """The type, content and end of each block."""
    flags = frame[4]
    is_single = flags >> 5 & 1
    at, is_last = 6 - is_single + [is_single, 2, 4, 8][flags >> 6], False
    while not is_last:
        header = int.from_bytes(frame[at:at + 3], "little")
        is_last, kind, start = header & 1, header >> 1 & 3, at + 3
        at = start + (1 if kind == 1 else header >> 3)
        yield kind, frame[start:at], at


def kinds_in(frame):
    for kind, body, _ in blocks_of(frame):
        yield "block", kind
        if kind != 2:
            continue
        literals, form, header = body[0] & 3, body[0] >> 2 & 3, int.from_bytes(body[:5], "little")
        yield "literals", literals
        if literals >= 2:
            bits = [10, 10, 14, 18][form]
            at = (4 + 2 * bits) // 8 + (header >> 4 + bits) % (1 << bits)
        else:
            width = [1, 2, 1, 3][form]
            at = width + (1 if literals else header % 256 ** width >> (4 if form & 1 else 3))
        if body[at]:
            modes = body[at + 1 + (body[at] >= 128) + (body[at] == 255)]
            yield from ((name, modes >> 6 - 2 * i & 3) for i, name in enumerate(list(KINDS)[2:]))


def samples(rng):
    """Each is made to bring out some kinds of block."""
    text = b"".join(path.read_bytes() for path in sorted(ROOT.glob("lib/dwarf/*.c")))
    noise = rng.randbytes(131_072)
    words = [rng.randbytes(3) for _ in range(700)]
    return {
        "code": make("prof").read_bytes()[4096:300_000],
        "mixed": noise + bytes(300_000) + text + noise[::-1][:5000] + text[::-1] + text,
        "few symbols": bytes(rng.choices(range(5), [16, 8, 4, 2, 1], k=140_000)),
        "one literal": noise + b"".join(b"x" + noise[at:at + 40]
                                        for at in rng.sample(range(100_000), 400)),
        "records": b"".join(rng.randbytes(4) + b"the same in each one" for _ in range(9000)),
        "short matches": b"".join(rng.choices(words, k=90_000)),
    }


def test_every_kind_of_block_is_read(unzstd):
    rng, seen = random.Random(1), set()
    for name, data in samples(rng).items():
        frames = [zstd(data, *options.split()) for options in (
            "--fast=3", "-1 --no-check", "-7 --zstd=wlog=10", "-16 --zstd=mml=3", "-3 --long=27")]
        assert unzstd(b"".join(frames), rng.randrange(1, 5000)) == (0, data * len(frames)), name
        seen.update(kind for frame in frames for kind in kinds_in(frame))
    assert {(part, KINDS[part][kind]) for part, kind in seen} == {
        (part, kind) for part, kinds in KINDS.items() for kind in kinds}


@pytest.mark.slow
@pytest.mark.parametrize("level", range(1, 23))
def test_each_level(unzstd, level):
    rng = random.Random(level)
    parts = [*samples(rng).values(), make("prof").read_bytes()[:500_000]]
    data = b"".join(rng.sample(parts, len(parts)))
    for options in ([], ["--long=21", "--no-check"], [f"--stream-size={len(data)}"]):
        packed = zstd(data, "--ultra", f"-{level}", *options)
        assert unzstd(packed, rng.randrange(1, 200_000)) == (0, data)


def test_short_frames_and_skippable_ones_in_pieces_of_any_size(unzstd):
    """The lengths cover each width of the stated size, and each ending of the checksum."""
    text = (ROOT / "docs/hacking.md").read_bytes() * 3
    contents = [text[:size] for size in (0, 1, 4, 7, 8, 13, 31, 32, 63, 64, 255, 256, 999, 66_000)]
    packed = b"".join(zstd(content, f"--stream-size={len(content)}") +
                      struct.pack("<II", 0x184d2a50 + i, i) + bytes(i)
                      for i, content in enumerate(contents))
    for piece in (1, 2, 3, 7, 4096):
        assert unzstd(packed, piece) == (0, b"".join(contents))


def test_matches_reach_a_whole_window_back_after_the_history_has_moved(unzstd):
    """Each block is one match of 1 KiB, with tables of one symbol."""
    window = random.Random(2).randbytes(1024)
    extra_bits = ((1 << 10 | 3) << 9 | 1024 - 515).to_bytes(3, "little")
    match = block(2, bytes([0, 1, 0x54, 0, 10, 45]) + extra_bits)
    packed = MAGIC + b"\0\0" + block(0, window) + match * 2500 + block(0, b"", is_last=True)
    assert unzstd(packed) == (0, zstd(packed, "-d")) == (0, window * 2501)


def test_a_frame_that_is_never_ended_gives_its_whole_blocks(unzstd):
    data = (ROOT / "docs/hacking.md").read_bytes()
    packed = zstd(data, "--zstd=wlog=10")
    end = [end for *_, end in blocks_of(packed)][4]
    assert unzstd(packed[:end]) == (BETWEEN_BLOCKS, data[:5 * 1024])
    assert unzstd(packed[:end + 9]) == (CUT_SHORT, data[:5 * 1024])
    assert unzstd(packed[:-1]) == (CUT_SHORT, data)


def test_refusals_name_their_cause(unzstd):
    stored = zstd(random.Random(3).randbytes(100))
    for packed, cause in [(b"\x1f\x8b\x08\x00", "not in the zstd format"),
                          (zstd(b"a", "--long=28"), "window is larger than 128 MiB"),
                          (MAGIC + b"\x01\x00\x07", "needs a zstd dictionary"),
                          (stored[:50] + bytes([stored[50] ^ 1]) + stored[51:], "its checksum")]:
        status, said = unzstd(packed)
        assert status == ERROR and cause in said


def test_memory_does_not_grow_with_the_content(tool):
    run_of_zeroes = (131_072 << 3 | 2).to_bytes(3, "little") + b"\0"
    done = subprocess.run([need("time", "/usr/bin"), "-qf", "%M", tool("unzstd"), "100"],
                          input=MAGIC + b"\x00\x50" + run_of_zeroes * 4096,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert done.returncode == BETWEEN_BLOCKS and int(done.stderr) < 64 * 1024


@pytest.mark.parametrize("count", [12, pytest.param(400, marks=pytest.mark.slow)])
def test_damage_gives_an_error_or_what_zstd_gives(unzstd, count):
    """Without a checksum, much damage cannot be noticed. Releases of zstd differ in what they let
    pass, so prof may be the stricter."""
    packed = zstd((ROOT / "lib/dwarf/unit.c").read_bytes(), "-19", "--no-check", "--zstd=wlog=11")
    rng, statuses = random.Random(4), set()
    for _ in range(count):
        damaged = bytearray(packed)
        damaged[rng.randrange(len(packed))] ^= 1 << rng.randrange(8)
        status, ours = unzstd(damaged)
        statuses.add(status)
        assert status or ours == zstd(damaged, "-d")
    assert {0, ERROR} <= statuses
