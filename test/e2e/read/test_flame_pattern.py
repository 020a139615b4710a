"""The page's own matcher of regular expressions, against Python's."""

import json
import random
import re

from harness.build import ROOT, output_of

ATOMS = ["a", "B", ":", ".", r"\w", r"\d", r"\.", r"\(", "[ab]", "[^a:]", r"[\]1]", "/"]
# Gives the names that each pattern finds, or its fault.
SCRIPT = """
const [module, patterns, names] = process.argv.slice(1).map((text) => JSON.parse(text));
import(`data:text/javascript,${encodeURIComponent(module)}`).then(({ compilePattern }) =>
  console.log(JSON.stringify(patterns.map((pattern) => {
    try { return names.filter(compilePattern(pattern)); } catch (error) { return error.message; }
  }))));"""


def find(patterns, names):
    given = ((ROOT / "web/pattern.js").read_text(), patterns, names)
    return json.loads(output_of("node", "-e", SCRIPT, *map(json.dumps, given)))


def make_pattern(chance, depth=2):
    def piece():
        if chance.random() < 0.15:
            return chance.choice("^$")
        is_group = depth and chance.random() < 0.3
        atom = (f"{chance.choice(['(', '(?:'])}{make_pattern(chance, depth - 1)})" if is_group
                else chance.choice(ATOMS))
        return atom + chance.choice(["", "", "", "", "*", "+", "?", "+?", "*?"])

    return "|".join("".join(piece() for _ in range(chance.choice([0, *[1, 2, 3, 4] * 4])))
                    for _ in range(chance.choice([1, 1, 1, 2])))


def test_it_finds_what_python_finds():
    chance = random.Random(1)
    names = ["".join(chance.choices("aAb1:.(]/", k=chance.randint(1, 6))) for _ in range(60)]
    patterns = [make_pattern(chance) for _ in range(600)]
    expected = [list(filter(re.compile(pattern, re.I).search, names)) for pattern in patterns]
    assert sum(0 < len(found) < len(names) for found in expected) > 200
    assert dict(zip(patterns, find(patterns, names))) == dict(zip(patterns, expected))


def test_what_it_cannot_do_is_refused_and_not_misread():
    assert find([r"\ba", r"(a)\1", "a{2}", "(?=a)", r"\x61"], ["aa"]) == [
        f"{token} is not supported" for token in (r"\b", r"\1", "{2}", "(?", r"\x")]
