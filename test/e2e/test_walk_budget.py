"""A container whose unwind rules were made to be slow pays for them alone."""

import json
import platform

import pytest

from harness.process import wait_until


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload is x86-64 assembly")
def test_slow_rules_cut_only_their_own_stacks(prof, container, workload, spin_image):
    hog = container({"/slow": workload("slow_rules", "-static")})
    neighbour = container(spin_image)
    hog_runs, neighbour_runs = hog.gated("/slow", 600_000), neighbour.gated("/spin", 200)
    recorder = prof.start("-p", f"{hog.pid()},{neighbour.pid()}", "-F", 4000)

    def stacks(box):
        report = prof.run("report", "--json", "--comms", box.comm, status=None).stdout
        return json.loads(report)["stacks"] if report else {}

    hog_runs.release()
    wait_until(lambda: stacks(hog).get("too_slow"), "the hog's time is used up")
    neighbour_runs.finish()
    recorder.stop()

    assert stacks(neighbour)["whole"] > 0 and stacks(neighbour)["too_slow"] == 0
    assert prof.report().hottest(comm=hog.comm) == "hot"
