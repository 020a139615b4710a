"""prof latency, against the times that a workload measures itself."""

import json
import re
import secrets
import statistics

import pytest

from harness.exits import start_latency

pytestmark = pytest.mark.root

NAP_NS = 5_000_000


@pytest.fixture(scope="module")
def naps(workload):
    """A build of the test's own, so that no probe reaches anything else."""
    return workload("naps", "-static", "-O2", "-foptimize-sibling-calls",
                    f"-Wl,--build-id=0x{secrets.token_hex(20)}")


def test_a_nap_in_a_container_takes_what_the_workload_measures(prof, processes, container, naps):
    box = container({"/naps": naps})
    running = box.gated("/naps", "sleep", 101)
    timer = start_latency(prof, processes, "--target-ns", box.pid(), "-x", "/naps", "nap")
    outside = [int(ns) for ns in re.findall(r"took (\d+)", running.finish().stderr)]

    [row] = json.loads(timer.stop().stdout)["rows"]

    assert (row["container"], row["calls"]) == (box.name, 101)
    assert NAP_NS <= row["p50_ns"] <= statistics.median(outside)
    assert row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] <= max(outside)
    assert sum(bucket["calls"] for bucket in row["histogram"]) == 101


@pytest.mark.parametrize("mode, function, calls, unpaired", [
    ("recurse", "descend", 400, 0), ("jump", "descend", 100, 300), ("tail", "ping", 300, 0)])
def test_entries_meet_their_own_returns(prof, naps, mode, function, calls, unpaired):
    done = prof.run("latency", "-x", naps, function, "--json", "--", naps, mode, 100)

    result = json.loads(done.stdout)
    [row] = result["rows"]
    assert row["calls"] == calls
    assert result["recording"]["unpaired_entries"] == unpaired
    assert result["recording"]["unpaired_returns"] == 0
    assert row["max_ns"] <= max(int(ns) for ns in re.findall(r"took (\d+)", done.stderr))


@pytest.mark.alone
def test_no_calls_and_wrong_usage_are_explained(prof, naps):
    assert "No whole call" in prof.run("latency", "-x", naps, "nap", naps, "tail", 1).stdout
    assert "needs a file and a function" in prof.error("latency", "nap", status=2)
    assert "whole calls" in prof.error("latency", "-x", naps, "nap%return", naps, status=2)
