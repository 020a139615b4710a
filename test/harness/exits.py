"""Reads what prof latency found, and compares the sites of return probes with a disassembler."""

import bisect
import contextlib
import json
import os
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.build import make, output_of
from harness.process import Process, Processes
from harness.prof import Prof

OPTIMIZED = ("-O2", "-foptimize-sibling-calls", "-fomit-frame-pointer")
# Of enum site_role.
RETURNS, JUMPS, HAS_UNSEEN_EXITS, BEFORE_RESTORE = 0x6, 0xe8, 0x1000, 0x2000
RETURN = re.compile(r"((repz?|bnd)\s+)?ret")
JUMP = re.compile(r"(bnd\s+)?(j\w+|loop\w*|b|br|b\.\w+|[ct]bn?z)\s")

# For `exits 100`.
EXPECTED_OF_100 = {
    "exit_by_tail_calls": {"timed": 80, "unwound": 20},
    "exit_by_pointer": {"timed": 50, "tail_call": 50},
    "exit_by_branch": {"timed": 100},
    "exit_by_switch": {"timed": 100},
    "exit_in_cold_part": {"timed": 100},
    "exit_after_detour": {"timed": 100},
    "exit_after_data": {"timed": 100},
}


def own_build() -> str:
    """A build of the test's own, so that no probe reaches anything else."""
    return f"-Wl,--build-id=0x{secrets.token_hex(20)}"


def timed(prof: Prof, processes: Processes, file: Path, function: str,
          *command: object) -> dict[str, Any]:
    """The result of prof latency, on a command that must print the sum that it prints alone."""
    # The kernel can repeat or drop the hit of a thread that changes CPUs.
    on_one_cpu = ["env", "GOMAXPROCS=4", "taskset", "-c", max(os.sched_getaffinity(0))]
    done = prof.run("latency", "-x", file, function, "--json", "--", *on_one_cpu, *command)
    alone = processes.run(*command).stderr
    assert alone.startswith("sum ") and alone in done.stderr
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def has_started(pid: int) -> bool:
    """The recording of prof latency gets its first bytes once the probes are on."""
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "prof-latency" in str(link.readlink()):
                return link.stat().st_size > 0
    return False


def start_latency(prof: Prof, processes: Processes, *args: object) -> Process:
    timer = processes.start(prof.path, "latency", "--json", *args)
    timer.wait_for(lambda: has_started(timer.pid), "the function is probed")
    return timer


def outcomes(result: dict[str, Any]) -> dict[str, dict[str, int]]:
    """For each function in prof latency's JSON, its calls by how they ended."""
    assert result["recording"]["lost"] == 0
    found: dict[str, dict[str, int]] = {}
    for row in result["rows"] + result["untimed"]:
        function = row["event"].partition(":")[2]
        found.setdefault(function, {})[row.get("reason", "timed")] = row["calls"]
    return found


def check_go_server(result: dict[str, Any], count: int) -> None:
    """For `panics COUNT`. A call that panicked is unfinished until its goroutine is used again."""
    found = {name: (ends.pop("timed"), ends.pop("unwound", 0) + ends.pop("unfinished", 0), ends)
             for name, ends in outcomes(result).items()}
    assert found == {"main.serve": (count, 0, {}), "main.handle": (count * 3 // 4, count // 4, {}),
                     "main.descend": (75 * count, 25 * count, {})}
    assert result["recording"]["unpaired_returns"] == 0
    for row in result["rows"]:
        assert row["event"].endswith("descend") or row["histogram"][0]["to_ns"] > 2_000_000


@dataclass
class Comparison:
    functions: int = 0
    sites: int = 0
    returns: int = 0
    """Sites that start no instruction, or one that does not fit their role."""
    misplaced: list[str] = field(default_factory=list)
    """Returns of the listing that have no site, though their function claims to have all."""
    missed: list[str] = field(default_factory=list)
    partial: int = 0


def instructions_of(program: Path, disassembler: str) -> dict[int, str]:
    listing = output_of(disassembler, "-d", "--no-show-raw-insn", program)
    return {int(address, 16): text
            for address, text in re.findall(r"^ *([0-9a-f]+):\s+(.*)", listing, re.M)}


def fits(roles: int, text: str | None) -> bool:
    if text is None or text.startswith((".word", "(bad)")):
        return False
    if roles & RETURNS and not roles & BEFORE_RESTORE:
        return bool(RETURN.match(text) or JUMP.match(text))
    return not roles & JUMPS or bool(JUMP.match(text))


def compare(program: Path, disassembler: str = "objdump", step: int = 1) -> Comparison:
    """Looks at one function in `step`."""
    instructions = instructions_of(program, disassembler)
    returns = sorted(address for address, text in instructions.items() if RETURN.match(text))
    result = Comparison()
    for block in output_of(make("build/tools/exits"), program, step).split("function ")[1:]:
        head, *lines = block.splitlines()
        start, end = (int(word, 16) for word in head.split()[:2])
        sites = {int(address, 16): int(roles, 16) for address, roles in map(str.split, lines)}
        own = returns[bisect.bisect_left(returns, start):bisect.bisect_left(returns, end)]
        result.functions += 1
        result.sites += len(sites)
        result.returns += len(own)
        result.misplaced += [f"{head}: {address:x}" for address, roles in sites.items()
                             if not fits(roles, instructions.get(address))]
        if sites[start] & HAS_UNSEEN_EXITS:
            result.partial += 1
        else:
            result.missed += [f"{head}: {address:x}" for address in own if address not in sites]
    return result
