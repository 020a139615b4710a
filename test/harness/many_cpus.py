"""Records through test/seams/many_cpus.c, a stand-in for a kernel with 256 CPUs."""

import json
from typing import Any

from harness.build import make
from harness.process import Processes

CPUS = 256
# The samples of one CPU in a pause of 250 ms, at the default rate of 97 Hz.
IN_A_PAUSE = 25


def record_many_cpus(processes: Processes, *args: object, originals: int, wakes: int,
                     burst: int, walkers: int | None = None) -> tuple[dict[str, Any], str]:
    """The stand-in's totals, and what the recorder said."""
    settings = {"REPLAY_ORIGINALS": str(originals), "REPLAY_WAKES": str(wakes),
                "REPLAY_BURST": str(burst)}
    if walkers is not None:
        settings["WALKERS"] = str(walkers)
    done = processes.start(make("build/seams/many_cpus"), "record", *args, env=settings).finish()
    return json.loads(done.stdout), done.stderr
