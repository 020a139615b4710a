"""Linux's perf, as a second opinion."""

from collections import Counter

from harness.process import Process, Processes


def start_perf(processes: Processes, pid: int, *sampling: object) -> Process:
    """Starts to record the process into perf.data, and waits until sampling is on."""
    # perf runs its command once the events are enabled. This one is a gate, like a workload's.
    return processes.gated("perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache",
                           "--no-bpf-event", *sampling, "-p", pid,
                           "-o", "perf.data", "--", "sh", "-c", "echo ready; cat")


def perf_shares(processes: Processes, *options: object) -> dict[str, float]:
    """Percent of perf.data's samples for each symbol."""
    script = processes.run("perf", "script", "-i", "perf.data", "-F", "ip,sym", *options).stdout
    counts = Counter(line.split()[-1] for line in script.splitlines())
    return {symbol: 100 * count / counts.total() for symbol, count in counts.items()}
