"""The limits on what the recorder writes."""

import os
import struct

import pytest

from harness.limits import defined
from harness.lowered import build_lowered
from harness.prof import DEFAULT_FILE, Prof
from harness.synthetic import SEGMENT


def test_the_list_of_rotated_files(prof, tmp_path):
    most = defined("lib/record/rotation.c", "MAX_LIST_BYTES")
    rotation = tmp_path / "rotation"
    options = ("--rotate", "1h", "-o", rotation, "true")
    prof.run(*options)
    [listing] = rotation.glob(".*.list")
    os.truncate(listing, most)
    prof.run(*options)
    kept = set(rotation.iterdir())
    os.truncate(listing, most + 1)

    assert "too large" in prof.error(*options)
    assert set(rotation.iterdir()) == kept and len(kept) == 3


def segments_in(path):
    content = path.read_bytes()
    count = at = 0
    while at + 24 <= len(content):
        kind, _, stored = struct.unpack_from("<3I", content, at + 4)
        count += kind == SEGMENT
        at += 24 + stored
    return count


def test_a_full_segment_is_followed_by_a_new_one(prof, processes, workload, tmp_path):
    lowered = Prof(build_lowered(tmp_path, {"lib/record/recorder.c": {"MAX_SEGMENT_ROWS": 0}}),
                   processes)
    early, late = (processes.gated(workload("touch"), 100, 0) for _ in range(2))
    recorder = lowered.start("-e", "page-faults:u", "-c", 1, "--call-graph=none",
                             "-p", f"{early.pid},{late.pid}")
    early.finish()
    recorder.wait_for(lambda: segments_in(tmp_path / DEFAULT_FILE) > 1, "a new segment starts")
    late.finish()
    recorder.finish()
    report = prof.report()

    assert report.recording["complete"]
    assert report.counts("pid", sym="touch") == pytest.approx({early.pid: 100, late.pid: 100},
                                                              abs=5)
