"""Seeds that prof and perf record of our workloads, and records that need rarer hardware."""

import gzip
import shutil
import struct
import subprocess
import zlib
from collections.abc import Iterator
from pathlib import Path

from harness import perf_data as pd
from harness.build import RECORDINGS, ROOT, Workloads
from harness.made_lines import Hit, with_lines
from harness.synthetic import Node

PERF = ["perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event", "--all-user",
        "-F", "500"]
# IP, TID, TIME, CPU and PERIOD; the same with every other field that a sample can have.
PLAIN_SAMPLE, FULL_SAMPLE = 0x187, 0xffffff


def attempt(scratch: Path, *argv: object) -> Iterator[bytes]:
    """The file "out" that the command writes; nothing if it may not record here."""
    (scratch / "out").unlink(missing_ok=True)
    if shutil.which(str(argv[0])) and not subprocess.run(
            [str(word) for word in argv], cwd=scratch, capture_output=True).returncode:
        yield (scratch / "out").read_bytes()


def unframed(recording: bytes) -> bytes:
    """See recordings.c."""
    result = b"unframed"
    while recording:
        kind, _, stored_len, payload_len = struct.unpack_from("<4I", recording, 4)
        stored, recording = recording[24:24 + stored_len], recording[24 + stored_len:]
        payload = zlib.decompress(stored) if stored_len < payload_len else stored
        result += b"\x89PRF" + bytes([kind]) + payload
    return result


def recordings(scratch: Path) -> Iterator[bytes]:
    build, prof = Workloads(scratch), ROOT / "prof"
    node = Node(["a", "b", "a"]).encode()
    yield from (node + node, gzip.compress(node))
    whole = [node, (RECORDINGS / "version1.prof").read_bytes()]
    caller = Hit("c", "c@a.c:5;a@a.c:3")
    whole += [with_lines([Hit("a.cold", "a@a.c:1;b@b.h:2", 2, caller=caller)]).encode()]
    whole += attempt(scratch, prof, "-o", "out", "-g", "--", build("spin"), 20)
    whole += attempt(scratch, prof, "-o", "out", "--off-cpu", "--", build("naps"), "sleep", 2)
    whole += attempt(scratch, prof, "bts", "-o", "out", "--step", "--",
                     build("known_branches", "-nostdlib", "-static"))
    whole += attempt(scratch, prof, "-o", "out", "--memory", "--", build("hoard"), 20, "read")
    yield from map(unframed, whole)


def packed(kind: int, body: bytes, misc: int = 2) -> bytes:
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def kernel_records() -> bytes:
    """One of each kind, laid out for PLAIN_SAMPLE."""
    task = struct.pack("<II", 7, 7)
    mapping = task + words(0x1000, 0x1000, 0)
    bodies = [(1, mapping + b"/a".ljust(8, b"\0"), 2), (2, words(1, 5), 0),
              (3, task + b"name".ljust(8, b"\0"), 1 << 13), (5, words(1, 1, 1), 0),
              (7, words(8 | 7 << 32, 8 | 7 << 32, 1), 0), (13, words(3), 0), (14, b"", 1 << 13),
              (10, mapping + words(8, 12, 0, 5) + b"/b".ljust(8, b"\0"), 2),
              (10, mapping + words(20, 1, 2, 5) + b"/c".ljust(8, b"\0"), 2 | 1 << 14),
              (15, task, 0), (16, task + words(7, *range(14)), 0),
              (17, words(0xffffffffc0000000, 64 | 1 << 32) + b"bpf_prog_1".ljust(16, b"\0"), 0),
              (18, words(1 | 5 << 32, 0), 0), (19, words(9) + b"/group".ljust(8, b"\0"), 0),
              (11, words(0, 48, 1), 0), (4, task + task + words(9), 0)]
    return packed(9, words(0x1100) + task + words(5, 0, 1)) + b"".join(
        packed(kind, body + task + words(5, 0), misc) for kind, body, misc in bodies)


def rings(_: Path) -> Iterator[bytes]:
    """See kernel.c."""
    yield words(PLAIN_SAMPLE, 0, 0, 0, 0, 2) + kernel_records()
    types = struct.pack("<7I", 0, 1 << 24, 4, 32, 1, 12 << 24, 1)
    yield bytes(48) + struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, 0, 28, 28, 6) + types + b"\0main\0"
    yield words(1 << 13, 0, 0, 0, 0, 0) + packed(9, words(8, 1, 8))
    branches = [(0x1100, 0x1200), (0x1100, 0xffffffff81000000), (0xffffffff81000000, 0x1200)]
    yield bytes(48) + b"".join(packed(9, words(source, 7, 5, target, 0))
                               for source, target in branches)
    for filler in (0, 1, 8):
        yield words(FULL_SAMPLE, 7, 15, 1 << 17, 3, 0) + packed(9, words(filler) * 120)


def rare_perf_data() -> Iterator[bytes]:
    """What takes an old perf, a new one, modules or an LBR."""
    text, module, build = 0xffffffff81000000, 0xffffffffc0000000, "12" * 16
    table = (pd.listed("[kernel.kallsyms]", build, pd.KERNEL, pid=b"") + pd.listed("/a", build) +
             pd.listed("/m-n.ko.xz", build, pd.KERNEL | pd.HAS_ID_LENGTH))
    names = [pd.record(65, words(5) + pd.text("a:b")), pd.record(78, words(2, 1) + pd.text("c"))]
    records = [pd.mapping("[kernel.kallsyms]_text", text, 0, text, pd.KERNEL),
               pd.mapping_with_id("[kernel.kallsyms]_stext", build, text, text, pd.KERNEL),
               pd.mapping("/m-n.ko.xz", module, misc=pd.KERNEL), pd.mapping("/a"),
               *(pd.sample(pc, misc=pd.KERNEL) for pc in (text, module)), pd.sample(16)]
    yield pd.file_form(records, {2: table, 24: words(1)}, pd.attr(2, 5), words(5) + bytes(64),
                       b"PERFFILE")
    yield pd.pipe_form([pd.record(76, words(0))], pd.attr(3, 0x10102))
    for kind in (81, 83):
        yield pd.pipe_form(pd.compressed(pd.stored_zstd(b"".join(names + records), 99), 70, kind),
                           pd.attr(2, 5))
    calls = words(2, 0, 32, 16, 0, text, 48, 0, 1, 1)
    yield pd.pipe_form([pd.mapping("/a"), pd.sample(16, words(0) + calls),
                        pd.sample(text, words(2, pd.KERNEL_CHAIN, text) + calls, pd.KERNEL)],
                       pd.attr(0, 0, pd.BRANCHED, branches=1 << 11 | 1 << 17 | 1 << 19))
    waiting = pd.sample(text, words(4, pd.KERNEL_CHAIN, text, pd.DEFERRED_CHAIN, 5), pd.KERNEL)
    yield pd.pipe_form([waiting, pd.record(22, words(5, 1, 16) + pd.TASK + words(1)), waiting],
                       pd.attr(fields=pd.CHAINED, flags=1 << 18))


def perf_data(scratch: Path) -> Iterator[bytes]:
    spin = Workloads(scratch)("spin")
    for options in ["-e cpu-clock -g", "-e cpu-clock --call-graph dwarf,256 --buildid-mmap",
                    "-e {cpu-clock,task-clock}:S --switch-events --sample-cpu",
                    "-e cpu-clock -g -z"]:
        yield from attempt(scratch, *PERF, "-o", "out", *options.split(), "--", spin, 10)
    yield from attempt(scratch, "sh", "-c", f"{' '.join(PERF)} -e cpu-clock -o - {spin} 10 >out")
    yield from attempt(scratch, "sh", "-c",
                       f"{' '.join(PERF)} -e cpu-clock -o plain {spin} 5 && gzip <plain >out")
    attr = struct.pack("<IIQQQQQ", 9, 64, 0, 1, PLAIN_SAMPLE, 0, 1 << 18).ljust(64, b"\0")
    start = b"PERFILE2" + words(16) + packed(64, attr) + kernel_records()
    trace = words(0x1100, 0x1200, 0, 0x1210, 0xffffffff81000000, 0)
    yield start + packed(68, b"") + packed(67, struct.pack("<i24s", -1, b"id" * 10) + b"/a\0")
    yield start + packed(66, words(8)) + words(0) + packed(81, b"zstd")
    yield b"2ELIFREP" + bytes(100)
    yield from rare_perf_data()
    yield (start + packed(70, words(2, 9, 0, 0, 0, 0, 0)) +
           packed(71, struct.pack("<QQQIIiI", len(trace), 0, 0, 0, 7, -1, 0)) + trace)
