"""The true stacks of test/workloads/chains.*, as patterns for harness.stacks."""

import re
from collections import Counter
from collections.abc import Mapping

from harness.stacks import ANY, CUT, Stacks, matching, stacks_of

OWN = ("main|outer|middle|work|spin|sort_pair|compare|await_signal|interrupted|handler|in_thread|"
       "read_zeros|ask_time|descend|descend_far|ends_in_call|never_returns|in_main")
# A frame of libc, the vDSO or the kernel. These differ from system to system.
FOREIGN = rf"(?:(?!(?:{OWN}|{re.escape(CUT)});)[^;]+;)"
KERNEL = r"(?:[^;]+_\[k\];)"
# work() also reads the clock, and an interrupt can come anywhere.
WORK = f"work;(?:spin;{KERNEL}*|{FOREIGN}*)"
PLAIN = f"main;outer;middle;{WORK}"
FAR = f"main;(?:descend_far;){{100}}{WORK}"
CUT_MARK = re.escape(CUT) + ";"
CHAINS = {
    "plain": PLAIN,
    "qsort": f"main;sort_pair;{FOREIGN}+compare;{WORK}",
    "signal": f"main;await_signal;interrupted;{FOREIGN}?handler;{WORK}",
    "thread": f"in_thread;outer;middle;{WORK}",
    "syscall": f"main;read_zeros;{FOREIGN}*",
    "vdso": f"main;ask_time;{FOREIGN}*",
    "deep": f"main;(?:descend;){{100}}{WORK}",
    "noreturn": f"main;ends_in_call;never_returns;{WORK}",
}
GO_ENTRY = r"runtime\.goexit[^;]*;"
GO_WORK = rf"main\.work;(?:main\.spin;{KERNEL}*|main\.setComm;{ANY})"
GO_CHAINS = {
    "plain": rf"{GO_ENTRY}runtime\.main;main\.main;{GO_WORK}",
    "thread": rf"{GO_ENTRY}main\.main\.(?:func|gowrap)1;main\.inGoroutine;{GO_WORK}",
}


def whole(chain: str) -> str:
    return f"{FOREIGN}+{chain}"


def assert_chains(folded: Stacks, patterns: Mapping[str, str]) -> None:
    """99% of all samples are right. One stray sample is more than 1% of a single short chain."""
    total = 0
    wrong: Counter[str] = Counter()
    for comm, pattern in patterns.items():
        stacks = stacks_of(folded, comm)
        assert stacks.total() >= 20, f"{comm} has {stacks.total()} samples"
        total += stacks.total()
        for stack, count in (stacks - matching(stacks, pattern)).items():
            wrong[f"{comm}: {';'.join(stack)}"] = count
    assert wrong.total() <= total / 100, "\n".join(
        [f"{wrong.total()} of {total} are wrong", *map(str, wrong.most_common(12))])
