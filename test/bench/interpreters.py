#!/usr/bin/python3
"""What Python's frames cost at 997 Hz and 30 frames, beside py-spy; and with --versions, how exact
they are for each build of Python, Ruby and PHP that is installed. Needs root."""

import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Figures, cost_of, measured_prof  # noqa: E402
from harness.guest import CACHE  # noqa: E402
from harness.interpreters import (IN_CI, VERSIONS, Interpreter, read_samples,  # noqa: E402
                                  share_with_frames, wait_for_frames, within_spans, wrong_ones)
from harness.process import Process, Processes  # noqa: E402
from harness.prof import Prof  # noqa: E402

PAIRS = 60
SECONDS = 4
PY_SPY = CACHE / "py-spy/bin/py-spy"
# Each of its 30 frames has a name and a file of its own, which is the dearest case. It leaves in
# `took` how long a fixed piece of work took, and the share of time that it was interrupted for. A
# piece spans many samples. The lower quartile leaves out those that other load slowed.
TARGET = """
import sys, time
def work():
    times = []
    for _ in range(20):
        start = time.monotonic()
        for _ in range(300):
            sum(number * number for number in range(2000))
        times.append(time.monotonic() - start)
    took = sorted(times)[5]
    last = start = time.monotonic_ns()
    away = 0
    while last < start + 2e8:
        now = time.monotonic_ns()
        away += now - last if 3000 < now - last < 200_000 else 0
        last = now
    open("took", "w").write(f"{took} {away / (last - start)}")
for level in range(28):
    path = f"/usr/local/lib/python3.11/site-packages/framework/layer_{level}.py"
    scope = {"inner": work}
    exec(compile(f"def dispatch_request_{level}(): inner()", path, "exec"), scope)
    work = scope[f"dispatch_request_{level}"]
while sys.argv[1:] or print("ready", flush=True) or sys.stdin.readline():
    work()
"""


def timed(prof: Prof, target: Process, *options: str) -> list[float]:
    recorder = prof.start("-p", target.pid, "-F", 997, *options)
    target.work().work()
    recorder.stop()
    return [float(word) for word in Path("took").read_text().split()]


def slowdown(prof: Prof, processes: Processes, figures: Figures) -> None:
    target = processes.gated("/usr/bin/python3", "-c", TARGET)
    for pair in range(PAIRS):
        order = [(), ("--no-languages",)][::1 if pair % 2 else -1]
        results = {options: timed(prof, target, *options) for options in order}
        (took, away), (took_without, away_without) = results[()], results["--no-languages",]
        figures.add("Fixed work, % longer than with --no-languages", "prof",
                    100 * (took / took_without - 1))
        figures.add("Time in interrupts, %", "--no-languages", 100 * away_without)
        figures.add("Time in interrupts, %", "prof", 100 * away)
    target.finish()


def recorders(prof: Prof, processes: Processes, figures: Figures) -> None:
    target = processes.start("/usr/bin/python3", "-c", TARGET, "for ever")
    time.sleep(0.5)
    for _ in range(5):
        commands = {
            "prof": [prof.path, "-p", target.pid, "-F", 997, "-d", SECONDS],
            "--no-languages": [prof.path, "-p", target.pid, "-F", 997, "-d", SECONDS,
                               "--no-languages"],
            "py-spy --native": [PY_SPY, "record", "--native", "-p", target.pid, "-r", 997, "-d",
                                SECONDS, "-f", "raw", "-o", "theirs"]}
        for tool, command in commands.items():
            figures.add("Recorder's CPU, s", tool, cost_of(*command).cpu)
    target.kill()


def exactness(prof: Prof, processes: Processes, name: str) -> None:
    interpreter = Interpreter(name)
    Path("spans").unlink(missing_ok=True)
    till = interpreter.start_till(processes)
    recorder = prof.start("-p", till.pid)
    wait_for_frames(prof, till, interpreter.language)
    Path("spans").unlink()
    till.work("in_threads 4")
    recorder.stop()
    till.finish()
    proven = within_spans(read_samples(prof), Path("spans"))
    counts = Counter(sample.functions[-2] for sample in proven if sample.interpreted)
    shares = [100 * counts[name] / counts.total() for name in ("scan", "price", "pack")]
    print(f"{name:12} {len(proven)} samples, {100 * share_with_frames(proven):.1f}% with frames, "
          f"{wrong_ones(proven).total()} wrong, shares {' '.join(f'{s:.1f}' for s in shares)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, ExitStack() as cleanup:
        processes = Processes(Path(directory), cleanup)
        prof = Prof(measured_prof(), processes)
        figures = Figures()
        os.chdir(directory)
        if sys.argv[1:] == ["--versions"]:
            for name in IN_CI + VERSIONS:
                with suppress(pytest.skip.Exception):
                    exactness(prof, processes, name)
            return
        recorders(prof, processes, figures)
        slowdown(prof, processes, figures)
        figures.print()


if __name__ == "__main__":
    main()
