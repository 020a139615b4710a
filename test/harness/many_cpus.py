"""Records through test/seams/many_cpus.c, a stand-in for a kernel with 256 CPUs."""

import json

from harness.build import make
from harness.process import Processes

CPUS = 256


def record_many_cpus(processes: Processes, *args: object, originals: int, wakes: int,
                     burst: int) -> tuple[dict[str, int], str]:
    """The stand-in's totals, and what the recorder said."""
    settings = {"REPLAY_ORIGINALS": str(originals), "REPLAY_WAKES": str(wakes),
                "REPLAY_BURST": str(burst)}
    done = processes.start(make("build/seams/many_cpus"), "record", *args, env=settings).finish()
    return json.loads(done.stdout), done.stderr
