"""The limits as the source defines them, and as docs/limits.md states them."""

import re
from collections.abc import Iterator

from harness.build import ROOT

UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def defined(path: str, name: str) -> int:
    """The value of a macro made of numbers, KIB, MIB and other macros of its file."""
    match = re.search(rf"^#define {name} +(.+?)(?: */\*.*)?$", (ROOT / path).read_text(), re.M)
    assert match, f"{path} does not define {name}"

    def value_of(word: re.Match[str]) -> str:
        return str({"KIB": 2**10, "MIB": 2**20}.get(word[0]) or defined(path, word[0]))

    without_suffixes = re.sub(r"\b(\d+)[UL]+\b", r"\1", match[1])
    return int(eval(re.sub(r"[A-Z]\w*", value_of, without_suffixes), {"__builtins__": {}}))


def number_of(text: str) -> int:
    """Of 4,096, 2^20, 16 MiB or 63 bytes."""
    digits, _, unit = text.replace(",", "").partition(" ")
    base, _, exponent = digits.partition("^")
    return int(int(base) ** int(exponent or 1)) * UNITS.get(unit, 1)


def stated() -> Iterator[tuple[str, str, int]]:
    """The file, the macro and the value of each limit in the table."""
    section = (ROOT / "docs/limits.md").read_text().split("## Sizes, counts and depths")[1]
    for row in re.findall(r"^\| (?!\*\*).*", section.split("\n## ")[0], re.M)[1:]:
        _, _, values, _, links, _ = (cell.strip() for cell in row.split("|"))
        macros = re.findall(r"\[`(\w+)`\]\(\.\./(.+?)\)", links)
        for value, (name, path) in zip(values.split("; "), macros, strict=True):
            yield path, name, number_of(value)
