"""Seeds of other profilers' files."""

import gzip
from collections.abc import Iterator
from pathlib import Path

from harness.build import ROOT, output_of
from harness.made_lines import Hit, with_lines
from harness.made_pprof import DEFAULT_TYPE, DURATION, PERIOD, TIME, MadePprof

FOLDED = b"Attaching 1 probe...\nmain;work;a 7\nmain;schedule_[k] 2.5e0\r\n\nmain;a b 1\n 3\n"
SCRIPT = b"""# captured on
a b 7/8 [001] 5.000001: 250000 cpu-clock:u: arg1=5
\tffffffff81000010 read+0x10 ([kernel.kallsyms])
\t            12cb a+0x5b (inlined)
  a.c:11
\t            12cb main(int)+0x5b (/a (deleted))
  a[12cb]

a 7 [001] 5.000002000: PERF_RECORD_LOST lost 3
Warning:
:-1 -1 5.100000: 3 samples:     7f0000001000 b (/tmp/perf-7.map) =>  1200 c (till.py)
"""
WITHOUT_TIMES = b"a 7          3 cycles:\n\t12cb a\n\t1100 [unknown] ([ext4])\n"
FROM_TERMINAL = b"\xef\xbb\xbf\x1b]0;t\a\x1b[1mme@node:~$ cat\r\r\nm;a\xc2\xa01 2\n```\n"


def text(_: Path) -> Iterator[bytes]:
    yield from (FOLDED, SCRIPT, WITHOUT_TIMES, FROM_TERMINAL, gzip.compress(FOLDED))


def pprof(scratch: Path) -> Iterator[bytes]:
    cpu = MadePprof("cpu/microseconds").put(PERIOD, 10).put(TIME, 10**18).put(DURATION, 10**9)
    cpu.add(["main", "a till.py"], 30, labels={"container": "c", "pod": "p", "thread": "t"})
    yield cpu.map(0x7000, 0x1000, "/a", "ab" * 20).add([0x7100, "a a.c"], 50).encode()
    heap = MadePprof("objects/count", "space/bytes", "change/bytes").add(["a"], 1, 8, -8)
    yield heap.add([], 2, 9, 1).put(DEFAULT_TYPE, heap.text("space")).encode()
    (scratch / "in").write_bytes(with_lines([Hit("a", "a@a.c:1;b@b.h:2", 2)]).encode())
    output_of(ROOT / "prof", "export", "--format=pprof", "-o", scratch / "out", scratch / "in")
    yield (scratch / "out").read_bytes()
    yield gzip.decompress((scratch / "out").read_bytes())
