"""What a report says about the stacks that are not whole."""

import json
import re
from collections import Counter

from harness.prof import Prof


def stack_kinds(prof: Prof, *args: object) -> Counter[str]:
    return Counter(json.loads(prof.run("report", "--json", *args).stdout)["stacks"])


def stack_notes(prof: Prof, *args: object, least_percent: float = 20) -> list[str]:
    """The notes without their shares. A program's start and exit can earn small ones."""
    text = prof.run("report", *args).stdout.replace("\n#   ", " ")
    return [note for share, note in re.findall(r"^# ([\d.]+)% of stacks (.*)$", text, re.MULTILINE)
            if float(share) >= least_percent]


def the_stack_note(prof: Prof, *args: object) -> str:
    notes = stack_notes(prof, *args)
    assert len(notes) == 1, notes
    return notes[0]
