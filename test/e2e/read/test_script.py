"""prof script, beside the real perf script."""

import re
import shutil
from collections import Counter

import pytest

HEADER = re.compile(r"split +\d+ \[\d{3}\] +(\d+\.\d{6}): [ \d]{10} cpu-clock(?::u)?: ")
FRAME = re.compile(r"\t[ 0-9a-f]{16} (\S+?)(?:\+0x[0-9a-f]+)? \(\S+\)")


def samples_of(script):
    """The time and the frames' lines of each sample."""
    assert script.endswith("\n\n")
    blocks = [block.split("\n") for block in script[:-2].split("\n\n")]
    assert all(FRAME.fullmatch(line) for block in blocks for line in block[1:])
    return [(float(HEADER.fullmatch(block[0])[1]), block[1:]) for block in blocks]


def test_every_sample_is_printed_in_order_with_its_stack(prof, workload):
    for name in ("first", "second"):
        prof.run("record", "-e", "cpu-clock", "-o", name, workload("split"), 100)
    options = ["second", "first", "--symbols", "sixty,ten"]

    samples = samples_of(prof.run("script", *options).stdout)

    times = [time for time, _ in samples]
    assert times == sorted(times)
    stacks = Counter(("host", "split", *(FRAME.match(line)[1] for line in reversed(frames)))
                     for _, frames in samples)
    assert stacks == prof.folded(*options)


def test_perf_prints_the_same_lines(prof, processes, workload):
    if not shutil.which("perf"):
        pytest.skip("needs perf")
    options = ["-e", "cpu-clock:u", "-F", 997, "--call-graph", "fp", "--", workload("split"), 100]
    processes.run("perf", "record", "-q", "-N", "-B", "--no-bpf-event", "--sample-cpu",
                  "-o", "perf.data", *options)
    prof.run("record", *options)

    def callers_of_sixty(script):
        return {frames[1] for _, frames in samples_of(script)
                if " sixty+" in frames[0] and " main+" in frames[1]}

    ours = callers_of_sixty(prof.run("script").stdout)
    theirs = callers_of_sixty(processes.run("perf", "script", "-i", "perf.data").stdout)
    assert ours and ours == theirs


def test_an_unknown_field_is_refused_with_the_known_ones(prof):
    assert "cid,container,comm" in prof.error("script", "-F", "+colour", status=2)
