#!/usr/bin/python3
"""What --off-cpu costs a thread that sleeps very often, and the recorder. A service at its CPU
limit loses the target's figure from its quota at each switch. The ways take turns."""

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
from harness.tracefs import seeing_tracefs  # noqa: E402

RUNS = 7
# Each has whether tracefs is mounted, and the options.
WAYS = {
    "no profiler": None,
    "CPU only": (False, []),
    "schedstat": (False, ["--off-cpu"]),
    "tracepoint": (True, ["--off-cpu"]),
    "schedstat, fp": (False, ["--off-cpu", "--call-graph", "fp"]),
}


def recorder_seconds_per_switch(prof: int, target: int) -> float:
    """Over one second, once the first samples have made it read the kernel's names."""
    def read() -> tuple[float, int]:
        return (cpu_so_far(recorder_of(prof)),
                int(Path(f"/proc/{target}/schedstat").read_text().split()[2]))

    time.sleep(0.8)
    before = read()
    time.sleep(1)
    after = read()
    return (after[0] - before[0]) / (after[1] - before[1])


def measure(ticker: Path, output: Path, way: str, figures: Figures) -> None:
    target = subprocess.Popen([ticker, "2000", "100", "20000"], env=GATE, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert target.stdin and target.stdout and target.stderr
    target.stdout.readline()
    recorder = None
    if settings := WAYS[way]:
        output.unlink(missing_ok=True)
        recorder = subprocess.Popen(
            [*seeing_tracefs(settings[0]), measured_prof(), "record", "-o", output, *settings[1],
             "-p", str(target.pid)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(output.exists, "prof samples")
        time.sleep(0.5)
    print(file=target.stdin, flush=True)
    if recorder:
        figures.add("the recorder's CPU for each switch, microseconds", way,
                    1e6 * recorder_seconds_per_switch(recorder.pid, target.pid))
    turns, seconds = map(float, target.stderr.readline().split())
    figures.add("the target's CPU for each turn, microseconds", way, 1e6 * seconds / turns)
    if recorder:
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
    target.communicate()


def main() -> None:
    figures = Figures()
    with tempfile.TemporaryDirectory() as directory:
        ticker = Workloads(Path(directory))("ticker")
        for _ in range(RUNS):
            for way in WAYS:
                measure(ticker, Path(directory, "prof.data"), way, figures)
    figures.print()


if __name__ == "__main__":
    main()
