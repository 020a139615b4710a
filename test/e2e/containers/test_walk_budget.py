"""Unwind rules that were made to be slow cut their own stacks, and always at the same place."""

import json
import platform
import shutil

import pytest

from harness.perf import start_perf

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64",
                                reason="the workload is x86-64 assembly")


def stacks_of(prof, *args):
    return json.loads(prof.run("report", "--json", "--symbols", "hot", *args).stdout)["stacks"]


def test_slow_rules_cut_only_their_own_stacks(prof, container, workload, spin_image):
    hog = container({"/slow": workload("slow_rules", "-static")})
    neighbour = container(spin_image)
    runs = [hog.gated("/slow", 100), neighbour.gated("/spin", 100)]
    recorder = prof.start("-e", "cpu-clock:u", "-p", f"{hog.pid()},{neighbour.pid()}")

    for running in runs:
        running.work()
    recorder.stop()

    slow, plain = (stacks_of(prof, "--comms", box.comm) for box in (hog, neighbour))
    assert slow["too_slow"] > 0 and slow["whole"] == 0
    assert plain["whole"] > 0 and plain["too_slow"] == 0


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
def test_one_perf_data_with_namespaces_gives_one_report(prof, processes, container, workload):
    program = workload("slow_rules", "-static")
    box = container({"/slow": program})
    running = box.gated("/slow", 300)
    recorder = start_perf(processes, box.pid(), "--namespaces", "--buildid-mmap", "-e",
                          "cpu-clock:u", "--call-graph", "dwarf")
    running.work()
    recorder.finish(None)
    reading = ("perf.data", "--debug-dir", program.parent)

    stacks = {prof.run("export", "--format", "folded", *reading).stdout for _ in range(3)}

    assert len(stacks) == 1
    counts = stacks_of(prof, *reading)
    assert counts["too_slow"] == sum(counts.values()) > 0
