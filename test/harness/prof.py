"""Runs prof, and reads its reports."""

import json
import os
import signal
import time
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.container import Container
from harness.process import Process, Processes, Result, wait_until

DEFAULT_FILE = "prof.data"
ALL_KEYS = "comm,pid,tid,dso,sym"
BY_CONTAINER = "container,comm,sym"
REPORT_INTERVAL = 0.1
# Gives exact counts, which no clock does on a virtual machine. The rings hold thousands of these.
COUNT_FAULTS = ("-e", "page-faults:u", "-c", 1, "--call-graph", "none")


def perf_event_paranoid() -> int:
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


class Report:
    """The output of `prof report --json`. Keyword arguments select rows by their fields."""

    def __init__(self, text: str) -> None:
        parsed = json.loads(text)
        self.recording: dict[str, Any] = parsed["recording"]
        self.notes: list[str] = parsed["notes"]
        self.rows: list[dict[str, Any]] = parsed["rows"]
        self.containers: list[dict[str, Any]] = parsed.get("containers", [])
        self.findings: list[dict[str, Any]] = parsed.get("findings", [])

    def container(self, name: str) -> dict[str, Any]:
        """The summary of the one container that has this name."""
        found = [entry for entry in self.containers if entry["container"] == name]
        assert len(found) == 1, f"{len(found)} containers are {name}: {self.containers}"
        return found[0]

    def has_named(self, box: Container, function: str) -> bool:
        """Whether a container's workload has samples in `function`, all under the right name."""
        return set(self.counts("container", comm=box.comm, sym=function)) == {box.name}

    def counts(self, key: str = "sym", **wanted: object) -> Counter[Any]:
        """Samples for each value of `key`."""
        counts: Counter[Any] = Counter()
        for row in self.rows:
            if all(row[field] == value for field, value in wanted.items()):
                counts[row[key]] += row["samples"]
        return counts

    def samples(self, **wanted: object) -> int:
        return self.counts("samples", **wanted).total()

    def shares(self, key: str = "sym", **wanted: object) -> dict[Any, float]:
        """Percent of the selected samples for each value of `key`."""
        counts = self.counts(key, **wanted)
        return {value: 100 * count / counts.total() for value, count in counts.items()}

    def hottest(self, key: str = "sym", **wanted: object) -> Any:
        """The value of `key` that has most of the selected samples. One must."""
        counts = self.counts(key, **wanted)
        assert counts, f"no sample has {wanted}"
        value, count = counts.most_common(1)[0]
        assert count > counts.total() / 2, f"nothing stands out: {counts}"
        return value


def content_of(recording: Path) -> bytes:
    """All that someone could find in a file: its bytes, which hold small chunks as they are, and
    what a zlib, gzip or bare deflate stream at any offset gives."""
    data = recording.read_bytes()
    found = [data]
    for offset in range(len(data)):
        for window_bits in (32 + zlib.MAX_WBITS, -zlib.MAX_WBITS):
            try:
                found.append(zlib.decompressobj(window_bits).decompress(data[offset:]))
            except zlib.error:
                continue
    return b"".join(found)


def inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def wait_for_flush(recording: Path) -> None:
    size = recording.stat().st_size
    wait_until(lambda: recording.stat().st_size > size, "the recording grows")


def wait_for_round(recording: Path) -> None:
    """Until the recorder has looked at its rings again. The first flush may come before that."""
    wait_for_flush(recording)
    wait_for_flush(recording)


def recorder_of(pid: int) -> int:
    """The process in which the prof with this pid records."""
    children = Path(f"/proc/{pid}/task/{pid}/children")
    wait_until(children.read_text, "prof has forked its recorder")
    return int(children.read_text().split()[0])


def suspend(prof: Process) -> None:
    recorder = recorder_of(prof.pid)
    os.kill(recorder, signal.SIGSTOP)
    status = Path(f"/proc/{recorder}/status")
    prof.wait_for(lambda: "State:\tT" in status.read_text(), "the recorder has stopped")


def resume(prof: Process) -> Process:
    os.kill(recorder_of(prof.pid), signal.SIGCONT)
    return prof


class Prof:
    """prof, run in the test's own directory."""

    def __init__(self, path: Path, processes: Processes) -> None:
        self.path = path
        self._processes = processes

    def run(self, *args: object, status: int | None = 0) -> Result:
        return self._processes.run(self.path, *args, status=status)

    def record(self, *args: object) -> Report:
        """Records into the default file, and reports on it."""
        self.run("record", *args)
        return self.report()

    def start(self, *args: object, output: str = DEFAULT_FILE) -> Process:
        """Starts a recorder and waits until it samples, which is when its file appears."""
        path = self._processes.directory / output
        earlier = inode_of(path)
        recorder = self._processes.start(self.path, "record", "-o", output, *args)
        recorder.wait_for(lambda: inode_of(path) not in (None, earlier), "prof samples")
        return recorder

    def follow(self, workload: Process, *target: object) -> Report:
        """Records the work of a gated workload: by its pid, or with `target`."""
        recorder = self.start(*(target or ("-p", workload.pid)))
        workload.work()
        recorder.stop()
        workload.finish()
        return self.report()

    def record_held(self, *args: object) -> Report:
        """Like record(), for a COMMAND that must not exit before the recorder has stopped."""
        recorder = self._processes.gated(self.path, "record", *args).work()
        recorder.send(signal.SIGTERM)
        wait_until(lambda: not recorder.is_running(), "prof has ended its command")
        recorder.finish(128 + signal.SIGTERM)
        return self.report()

    def wait_until_written(self, recorder: Process, condition: Callable[[Report], object],
                           sort: str = BY_CONTAINER) -> None:
        """Until the report on what a running recorder has written meets the condition."""
        def holds() -> object:
            time.sleep(REPORT_INTERVAL)
            return condition(self.report(sort=sort))

        recorder.wait_for(holds, "the recording has what the test waits for")

    def outlive(self, recorder: Process, box: Container, running: Process, function: str) -> None:
        """Ends and removes a held container once it is named. The recorder goes on."""
        self.wait_until_written(recorder, lambda report: report.has_named(box, function))
        running.finish()
        box.remove()

    def report(self, *args: object, sort: str = ALL_KEYS) -> Report:
        return Report(self.run("report", "--json", "--sort", sort, *args).stdout)

    def folded(self, *args: object) -> Counter[tuple[str, ...]]:
        """Counts for each (container, comm, outermost, ..., innermost)."""
        stacks: Counter[tuple[str, ...]] = Counter()
        for line in self.run("export", "--format", "folded", *args).stdout.splitlines():
            stack, count = line.rsplit(" ", 1)
            stacks[tuple(stack.split(";"))] += int(count)
        return stacks

    def error(self, *args: object, status: int | None = 1) -> str:
        """The one line with which prof refuses."""
        return error_line(self.run(*args, status=status))


def error_line(result: Result) -> str:
    assert result.returncode > 0, result.stderr
    assert result.stdout == ""
    lines = result.stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("prof: "), result.stderr
    return lines[0]
