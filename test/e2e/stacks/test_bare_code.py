"""Rules worked out from machine code, against the unwind entries that were withheld."""

import bisect
import platform
import re
import shutil
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from harness.build import ROOT, output_of

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 libraries")

SAME, UNDEFINED, AT_CFA = range(3)
SIGRETURN = 2
BY_EXPRESSION = 255
Instruction = namedtuple("Instruction", "address length text symbol is_return")
Rule = namedtuple("Rule", "flags register offset saved")
PADDING = re.compile(r"(data16 |cs )*nop|xchg +%ax,%ax|int3|udf")


def disassemble(path):
    if "AArch64" in output_of("readelf", "-h", path):
        if not shutil.which("llvm-objdump"):
            pytest.skip("needs llvm-objdump")
        listing = output_of("llvm-objdump", "-d", path)
    else:
        listing = output_of("objdump", "-d", "--insn-width=15", path)
    found, symbol, is_return = [], "", False
    for line in listing.splitlines():
        if line.endswith(">:"):
            symbol, is_return = line.split("<")[1][:-2], False
        elif match := re.match(r" *(\w+):\s([0-9a-f ]+)\t(.*)", line):
            length = len(match[2].replace(" ", "")) // 2
            found.append(Instruction(int(match[1], 16), length, match[3], symbol, is_return))
            is_return = bool(re.match(r"(addr32 )?call|blr?\s", match[3]))
    return found


def parse_rule(text):
    if not text:
        return None
    flags, register, offset, *saved = map(int, text.split())
    return Rule(flags, register, offset, list(zip(saved[::2], saved[1::2])))


def extents_of(path):
    rows = [line.split() for line in output_of("readelf", "-sW", path).splitlines()]
    return sorted((int(row[1], 16), int(row[1], 16) + int(row[2], 0))
                  for row in rows if row[3:4] == ["FUNC"])


def analyse(tool, path, instructions, extents=()):
    """For each instruction: its length, the rule of its unwind entry, and the one worked out."""
    places = []
    for each in instructions:
        index = bisect.bisect(extents, (each.address - each.is_return + 1, 0))
        start, end = extents[index - 1] if index else (0, 0)
        places.append(f"{each.address:x} {each.is_return:d} {start:x} {end:x}\n")
    done = subprocess.run([tool("bare_rules"), path], input="".join(places), text=True,
                          stdout=subprocess.PIPE, check=True)
    rows = [line.split("|") for line in done.stdout.splitlines()]
    assert len(rows) == len(instructions)
    return [(int(length), parse_rule(entry), parse_rule(ours)) for length, entry, ours in rows]


def judge(instruction, entry, ours):
    if not ours:
        return "unanswered"
    if UNDEFINED in (entry.saved[0][0], ours.saved[0][0]):
        return "right" if entry.saved[0][0] == ours.saved[0][0] else "wrong"
    # In a function with a frame pointer, either register can lead to the CFA.
    if entry.register == ours.register and entry.offset != ours.offset:
        return "wrong"
    for theirs, mine in zip(entry.saved, ours.saved):
        # Between a save and the next write, the register and its copy are both right.
        must_agree = instruction.is_return or theirs[0] == mine[0]
        if must_agree and mine[0] != UNDEFINED and theirs != mine:
            return "wrong"
    return "right" if entry.register == ours.register else "by another register"


def compare(tool, path, has_symbols, stride=1, only_calls=False):
    instructions = [each for each in disassemble(path)
                    if each.is_return or not (only_calls or PADDING.match(each.text))][::stride]
    answers = analyse(tool, path, instructions, extents_of(path) if has_symbols else ())
    verdicts, wrong = Counter(), []
    for instruction, (_, entry, ours) in zip(instructions, answers):
        if entry and entry.register != BY_EXPRESSION:
            verdict = judge(instruction, entry, ours)
            verdicts[verdict] += 1
            if verdict == "wrong":
                wrong.append(f"{instruction.address:x} {instruction} {entry} {ours}")
    print(path.name, dict(verdicts), *wrong, sep="\n")
    return 1 - verdicts["unanswered"] / verdicts.total(), len(wrong) / verdicts.total()


@pytest.fixture
def glibc():
    return Path(output_of("gcc", "-print-file-name=libc.so.6").strip())


@pytest.mark.slow
def test_lengths_match_objdump(tool, glibc):
    # objdump shows fwait and the instruction after it as one.
    instructions = [each for each in disassemble(glibc) if not re.match(r"fst[cse]", each.text)]
    assert any("%zmm" in each.text for each in instructions)
    done = analyse(tool, glibc, instructions)
    assert [each for each, answer in zip(instructions, done) if each.length != answer[0]] == []


@pytest.mark.slow
def test_rules_match_those_of_glibc(tool, glibc):
    answered, wrong = compare(tool, glibc, has_symbols=False, stride=5)
    assert answered > 0.9
    # The entries of some assembly, such as __mpn_addmul_1, leave out its pushes.
    assert wrong < 0.001


@pytest.mark.parametrize("build", [
    "gcc -O2", "clang -O2 --target=aarch64-linux-gnu",
    *(pytest.param(build, marks=pytest.mark.slow)
      for build in ("gcc -Os", "clang -O2 -fuse-ld=lld"))])
def test_rules_match_those_of_compilers(tool, tmp_path, build):
    compiler, *flags = build.split()
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    if "aarch64" in build:
        # The code is never run, so the host's headers will do.
        flags += ["-fuse-ld=lld", "-fomit-frame-pointer",
                  "-isystem", "/usr/include/x86_64-linux-musl"]
    library = tmp_path / "library.so"
    sources = [ROOT / "elf_mini.c", *ROOT.glob("lib/unwind/[bcx]*.c"),
               *ROOT.glob("lib/isa/[bx]*.c"), ROOT / "lib/codec/json.c"]
    output_of(compiler, *flags, "-shared", "-fPIC", "-nostdlib", "-fasynchronous-unwind-tables",
              "-fstack-protector-strong", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/lib",
              "-o", library, *sources)
    for has_symbols in (False, True):
        # For arm64, older versions of clang describe neither prologues nor epilogues.
        answered, wrong = compare(tool, library, has_symbols, only_calls="aarch64" in build)
        assert answered > 0.9
        assert wrong == 0


def test_musl_without_symbols(tool, tmp_path):
    source = tmp_path / "main.c"
    source.write_text("int main(void) { return 0; }\n")
    program = tmp_path / "program"
    output_of("musl-gcc", "-static", "-Wl,-u,qsort,-u,pthread_create,-u,sigaction", "-o", program,
              source)
    instructions = disassemble(program)
    rules = {each: ours for each, (_, _, ours) in
             zip(instructions, analyse(tool, program, instructions))}

    def after_calls_in(symbol):
        found = [rule for each, rule in rules.items() if each.symbol == symbol and each.is_return]
        assert found, symbol
        return found

    for symbol in ("libc_start_main_stage2", "start", "exit", "trinkle", "sift"):
        for rule in after_calls_in(symbol):
            assert rule and rule.saved[0] == (AT_CFA, -8), symbol
    outermost = [rule for each, rule in rules.items() if each.symbol == "_start"]
    for rule in [outermost[0], *after_calls_in("__clone")]:
        assert rule.saved[0][0] == UNDEFINED
    trampoline = [rule for each, rule in rules.items() if each.symbol == "__restore_rt"]
    assert [rule.flags for rule in trampoline[:2]] == [SIGRETURN, SIGRETURN]
