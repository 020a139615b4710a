"""Compares folded stacks with known call chains."""

import re
from collections import Counter

Stacks = Counter[tuple[str, ...]]
CUT = "[cut]"
ANY = "(?:[^;]+;)*"


def stacks_of(folded: Stacks, comm: str) -> Stacks:
    """The frames, outermost first, of the samples that have this comm."""
    found: Stacks = Counter()
    for (_, its_comm, *frames), count in folded.items():
        if its_comm == comm:
            found[tuple(frames)] += count
    return found


def matching(stacks: Stacks, pattern: str) -> Stacks:
    """The stacks that match in full, when each frame is written with a `;` after it."""
    return Counter({stack: count for stack, count in stacks.items()
                    if re.fullmatch(pattern, ";".join(stack) + ";")})


def assert_share(stacks: Stacks, pattern: str, share: float = 0.99) -> None:
    assert stacks, "no samples"
    right = matching(stacks, pattern)
    assert right.total() >= share * stacks.total(), (stacks - right).most_common(5)
