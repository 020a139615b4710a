"""What prof must make of test/workloads/mimic.c."""

from collections import Counter

NAMES = {"outer", "inner", "[unknown]", "[cut]", r"\x1b[2J\x0a"}
NONE = ()
WANTED = {"sound": ("outer", "inner"), "deep": ("[cut]", *["outer"] * 511, "inner"),
          "kernel_name": ("outer", "[unknown]"), "controls": ("outer", r"\x1b[2J\x0a"),
          "cycle": NONE, "wild_frame": NONE, "kernel_frame": NONE, "no_code": NONE,
          "huge_name": NONE, "thread_cycle": NONE}


def assert_damage_costs_only_frames(folded: Counter[tuple[str, ...]]) -> None:
    """Takes stacks from a time at which the process was followed. A page cannot be read while the
    kernel moves it, so a rare sample may have no frames, but none may have wrong ones."""
    for comm, wanted in WANTED.items():
        chains = Counter(tuple(name for name in stack[2:] if name in NAMES)
                         for stack in folded.elements()
                         if stack[1] == comm and not stack[-1].endswith("_[k]"))
        shown = (comm, [(chain[-5:], count) for chain, count in chains.items()])
        assert set(chains) <= {wanted, NONE} and chains[wanted] > 0.9 * chains.total(), shown
