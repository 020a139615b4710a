"""The limits as the source defines them."""

import re

from harness.build import ROOT


def defined(path: str, name: str) -> int:
    """The value of a macro made of numbers, KIB, MIB and other macros of its file."""
    match = re.search(rf"^#define {name} +(.+?)(?: */\*.*)?$", (ROOT / path).read_text(), re.M)
    assert match, f"{path} does not define {name}"

    def value_of(word: re.Match[str]) -> str:
        return str({"KIB": 2**10, "MIB": 2**20}.get(word[0]) or defined(path, word[0]))

    without_suffixes = re.sub(r"\b(\d+)[UL]+\b", r"\1", match[1])
    return int(eval(re.sub(r"[A-Z]\w*", value_of, without_suffixes), {"__builtins__": {}}))
