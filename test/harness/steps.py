"""Reads branch traces, and knows the branches of test/workloads/known_branches.c."""

import json
import re
from collections import Counter
from typing import NamedTuple

from harness.prof import Prof

CALLS = 50
THREADS = 3
LINE = re.compile(r" (\d+) +[\d.]+: (\w+) +\w+ (\S+) \(.*\) => +\w+ (\S+) \(")


class Branch(NamedTuple):
    tid: int
    kind: str
    source: str
    target: str


def branches_of(prof: Prof, *args: object) -> list[Branch]:
    """Each end is NAME+0xOFFSET, or NAME alone at offset 0."""
    text = prof.run("script", *args).stdout.replace("+0x0 ", " ")
    branches = [Branch(int(tid), *rest) for tid, *rest in LINE.findall(text)]
    assert len(branches) == len(text.splitlines())
    return branches


def calls_by_thread(branches: list[Branch], function: str = "counted") -> list[int]:
    return list(Counter(branch.tid for branch in branches if branch.target == function).values())


def call_counts(prof: Prof, dso: str) -> dict[str, int]:
    rows = json.loads(prof.run("report", "--json").stdout)["calls"]
    return {row["sym"]: row["calls"] for row in rows if row["dso"] == dso}


def assert_known_branches(branches: list[Branch], middle: list[tuple[str, str, str]]) -> None:
    """`middle` is the part that differs between the architectures."""
    call = [("call", "again", "leaf"), ("return", "leaf", "called")]
    assert [branch[1:] for branch in branches] == [
        *call, *2 * [("jump", "repeat", "again"), *call], ("jump", "to_next", "next"), *middle,
        ("call", "indirect", "leaf"), ("return", "leaf", "called_again"), ("jump", "to_end", "end")]


ON_X86_64 = 2 * [("jump", "to_itself", "to_itself")]
ON_ARM64 = [("jump", "stored", "retry"), ("jump", "leave", "left"),
            ("jump", "to_store", "store_ahead"), ("jump", "stored_ahead", "done")]
