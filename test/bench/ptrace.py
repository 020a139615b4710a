#!/usr/bin/python3
"""What the ptrace sampler costs at its default rate: the target's speed, and the recorder's CPU.
The ways take turns."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Figures, cpu_so_far, measured_prof  # noqa: E402
from harness.build import Workloads  # noqa: E402
from harness.process import GATE, wait_until  # noqa: E402
from harness.prof import recorder_of  # noqa: E402

RUNS = 11
SECONDS = 3
# The machine's speed varies by more than is to be measured. So each target counts the time that
# passes between two of its looks at the clock, where that is much longer than usual.
PYTHON = f"""if 1:
    import sys, time
    def descend(depth):
        if depth:
            return descend(depth - 1)
        away, before = 0, time.monotonic()
        end = before + {SECONDS}
        while before < end:
            now = time.monotonic()
            away += now - before if now - before > 5e-6 else 0
            before = now
        return away
    print("ready", flush=True)
    input()
    print(descend(30), file=sys.stderr)
    sys.stdin.read()"""


def start_recorder(sampler: str, pid: int, output: Path) -> subprocess.Popen[bytes]:
    output.unlink(missing_ok=True)
    recorder = subprocess.Popen(
        [measured_prof(), "record", "-o", output, "--sampler", sampler, "-p", str(pid)],
        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_until(output.exists, "prof samples")
    return recorder


def measure(name: str, command: list[object], sampler: str, output: Path, figures: Figures) -> None:
    target = subprocess.Popen(list(map(str, command)), env=GATE, text=True, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert target.stdin and target.stdout and target.stderr
    target.stdout.readline()
    recorder = start_recorder(sampler, target.pid, output) if sampler != "none" else None
    is_idle = name.endswith("alone")
    if not is_idle:
        print(file=target.stdin, flush=True)
    if recorder:
        time.sleep(0.8)
        before = cpu_so_far(recorder_of(recorder.pid))
        time.sleep(2)
        figures.add(f"{name}: the recorder, percent of a core", sampler,
                    100 * (cpu_so_far(recorder_of(recorder.pid)) - before) / 2)
    if not is_idle:
        figures.add(f"{name}: percent of the time that it did not run", sampler,
                    100 * float(target.stderr.readline()) / SECONDS)
    if recorder:
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
    target.kill()
    target.communicate()


def main() -> None:
    figures = Figures()
    with tempfile.TemporaryDirectory() as directory:
        gaps = Workloads(Path(directory))("gaps")
        targets: dict[str, list[object]] = {
            "C": [gaps, 0, SECONDS * 1000],
            "Python, 30 frames": [sys.executable, "-c", PYTHON],
            "C beside 1,000 sleeping threads": [gaps, 1000, SECONDS * 1000],
            "1,000 sleeping threads alone": [gaps, 1000, 0]}
        for _ in range(RUNS):
            for name, command in targets.items():
                for sampler in ("none", "ptrace", "perf"):
                    measure(name, command, sampler, Path(directory, "prof.data"), figures)
    figures.print()


if __name__ == "__main__":
    main()
