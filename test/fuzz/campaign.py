"""Runs the fuzz targets and measures them. WORK holds corpus/TARGET/, logs/ and found/.

usage: campaign.py run WORK FUZZER SECONDS [TARGET...]
       campaign.py table WORK
       campaign.py coverage WORK REPLAY OBJECT...
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

FINDINGS = Path(__file__).resolve().parent / "findings"
LIMITS = ["-max_len=32768", "-timeout=120", "-rss_limit_mb=1536", "-malloc_limit_mb=512"]
MIN_COVERAGE = 90


def targets_in(work: Path) -> list[str]:
    return sorted(path.name for path in (work / "corpus").iterdir())


def cpu_seconds(pid: int) -> int:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) // os.sysconf("SC_CLK_TCK")


def note(state: Path, seconds: int, result: str) -> None:
    draft = state.with_suffix(".new")
    draft.write_text(json.dumps({"seconds": seconds, "result": result}))
    draft.rename(state)


def fuzz(work: Path, fuzzer: Path, seconds: int, target: str) -> bool:
    """Whether the target used its time and found nothing. libFuzzer's own limit is wall time."""
    state = work / "logs" / f"{target}.json"
    # A copy, so that the next build does not take the symbols from under a report.
    program = shutil.copy(fuzzer, work / f"fuzzer-{target}")
    used = 0
    with open(state.with_suffix(".log"), "w") as log, TemporaryDirectory() as scratch:
        child = subprocess.Popen(
            ["nice", "-n", "19", program, f"--target={target}", *LIMITS, "-close_fd_mask=3",
             "-print_final_stats=1", "-report_slow_units=30", "-entropic_scale_per_exec_time=1",
             f"-artifact_prefix={work}/found/{target}-",
             work / "corpus" / target], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            env={**os.environ, "TMPDIR": scratch})
        while child.poll() is None and used < seconds:
            used = cpu_seconds(child.pid)
            note(state, used, f"running as {child.pid}")
            time.sleep(1)
        child.send_signal(signal.SIGUSR1)
        is_clean = child.wait() == 0
    note(state, used, "nothing" if is_clean else "a fault")
    return is_clean


def print_table(work: Path) -> None:
    for state in sorted((work / "logs").glob("*.json")):
        known = json.loads(state.read_text())
        log = state.with_suffix(".log").read_text(errors="replace")
        runs = re.findall(r"^(?:#|stat::number_of_executed_units: )(\d+)", log, re.M) or ["0"]
        print(f"| `{state.stem}` | {known['seconds']} s | {int(runs[-1]):,} | {known['result']} |")


def run(work: Path, fuzzer: Path, seconds: int, targets: list[str]) -> bool:
    (work / "logs").mkdir(exist_ok=True)
    (work / "found").mkdir(exist_ok=True)
    # libFuzzer's time-out is wall time too, so each target gets a core.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda target: fuzz(work, fuzzer, seconds, target), targets))
    print_table(work)
    return all(results)


def replay_all(replay: Path, target: str, inputs: list[Path]) -> None:
    with TemporaryDirectory() as scratch:
        for path in inputs:
            # A running fuzzer deletes inputs that it has shortened.
            with suppress(FileNotFoundError):
                shutil.copy(path, scratch)
        done = subprocess.run([replay, f"--target={target}", "0", *Path(scratch).iterdir()],
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.stderr[-8000:].decode(errors="replace"))


def coverage(work: Path, replay: Path, objects: list[str]) -> bool:
    for counts in replay.parent.rglob("*.gcda"):
        counts.unlink()
    for target in targets_in(work):
        replay_all(replay, target, [*(work / "corpus" / target).iterdir(),
                                    *FINDINGS.glob(f"{target}-*")])
    report = subprocess.check_output(["gcov", "--no-output", *objects], text=True)
    reached = total = 0
    for name, percent, lines in re.findall(r"File '(.*\.c)'\n.*:([\d.]+)% of (\d+)", report):
        print(f"{percent:>6}% of {lines:>4}  {name}")
        reached += round(float(percent) * int(lines) / 100)
        total += int(lines)
    print(f"{100 * reached / total:6.2f}% of {total} lines")
    return 100 * reached > MIN_COVERAGE * total


def main(action: str, directory: str, *words: str) -> bool:
    work = Path(directory).resolve()
    if action == "run":
        return run(work, Path(words[0]), int(words[1]), list(words[2:]) or targets_in(work))
    if action == "coverage":
        return coverage(work, Path(words[0]).resolve(), list(words[1:]))
    print_table(work)
    return True


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
