"""The process that the user waits for, and its recorder, end together."""

import os
import signal

from harness.prof import recorder_of


def test_prof_dies_as_its_recorder_did(prof, processes):
    running = prof.start("-p", processes.start("cat").pid)

    os.kill(recorder_of(running.pid), signal.SIGKILL)

    running.finish(-signal.SIGKILL)


def test_the_recorder_dies_with_prof(prof, processes):
    running = prof.start("-p", processes.start("cat").pid)

    # This reads the pipes to their end, and the recorder has them too.
    running.stop(signal.SIGKILL, -signal.SIGKILL)

    assert not prof.report().recording["complete"]
