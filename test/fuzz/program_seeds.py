"""Seeds that compilers make of our workloads. They are linked small, so that most of a mutant's
changes land in a table."""

import lzma
import random
import re
import shutil
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness.build import ROOT, WORKLOADS, need, output_of
from harness.sections import with_compressed

SMALL = ["-D_GNU_SOURCE", "-fPIC", "-shared", "-nostdlib", "-Wl,--build-id,--gc-sections",
         "-Wl,-z,norelro,-z,max-page-size=16,-z,common-page-size=16,-z,noseparate-code"]
ARM64 = "clang --target=aarch64-linux-gnu -fuse-ld=lld"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
STACK_START = 0x7000
OPERATIONS = [3, 6, *range(8, 0x31), 0x92, 0x94, 0x96]
RARE_NAMES = ["_RNvC4shopu9gre_6ka8i", "_RINvC4shop4withKc5927_Kb1_Kan7_KRe616263_KpE",
              "_RINvC4shop2ofFG_UKCRL0_hEuDG_NtC1a1Tp1XhEL_Ahj2_E", "_Z1fIiEvDTcl1gfp_Lj1EEE",
              "_RINvC4shop2ofKVNtC1a1SS1xh1_EKTh1_Ah2_EEE", "_Z1fIXtlT_ilLl1ELx2ELy3EEEEEvv"]
OPERANDS = ["-4@%edi 8@-8(%rbp) 1@$5 -2@4(%rsp,%rax,2) 8@name(%rip) 1@%ah 8f@%xmm0",
            "-4@x0 8@[sp, 16] 4@5 8@[x1] -1@w3 8@[x2, x3]"]
# Just enough of each interpreter's file to be told as one.
PYTHON = ("void Py_InitializeEx() {} void PyIter_Send() {} long PyCode_Type;"
          "void _PyEval_EvalFrameDefault() { PyIter_Send(); }")
INTERPRETERS = [
    PYTHON + "long _PyRuntime;",
    PYTHON + 'char _PyRuntime[700] = "xdebugpy"; const long Py_Version = 0x030e00f0;',
    'void ruby_init_loadpath() {} long rb_cObject; const char ruby_version[] = "3.4.1";',
    "void php_module_startup() {} void execute_ex() {} long executor_globals;"
    'const char texts[] = "X-Powered-By: PHP/8.2.1\\0API20220829,NTS";',
    'void JVM_StartThread() {} long gHotSpotVMStructs, gHotSpotVMTypes;'
    'const char t[] = " JRE (a) (1)";',
    "void _ZN2v82V810GetVersionEv() {} int _ZN2v88internal7Version6major_E = 12,"
    "v8dbg_type_Code__CODE_TYPE = 206;"]


def build(scratch: Path, command: str, workload: str | Path) -> Path:
    output_of(*command.split(), *SMALL, "-o", scratch / "built", WORKLOADS / workload)
    return scratch / "built"


def without_sections(program: bytes) -> bytes:
    return program[:40] + bytes(8) + program[48:60] + bytes(4) + program[64:]


def elf(scratch: Path) -> Iterator[bytes]:
    for command in ["gcc -m32", "gcc -fcf-protection -Wl,-z,ibtplt", "gcc -fno-plt", ARM64,
                    f"{ARM64} -mbranch-protection=standard -Wl,-z,pac-plt",
                    "gcc -Wl,--hash-style=sysv", "gcc -Wl,--default-symver"]:
        program = build(scratch, f"{command} -O1", "symbol_zoo.c").read_bytes()
        yield from (program, without_sections(program))
    yield build(scratch, "gcc -O1", "arguments.c").read_bytes()
    for packing in ["zlib", "zlib-gnu"]:
        yield build(scratch, f"gcc -O1 -g -gz={packing}", "frames.c").read_bytes()
    yield with_compressed(build(scratch, "gcc -O1 -g", "arguments.c").read_bytes(), "zstd")
    for source in INTERPRETERS:
        (scratch / "interpreter.c").write_text(source)
        yield build(scratch, "gcc -O1", scratch / "interpreter.c").read_bytes()
    built = build(scratch, "gcc -O1", "symbol_zoo.c")
    (scratch / "packed").write_bytes(lzma.compress(built.read_bytes(), preset=0))
    output_of("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={scratch}/packed",
              f"--add-gnu-debuglink={scratch}/packed", built)
    yield built.read_bytes()


def dwarf(scratch: Path) -> Iterator[bytes]:
    for command in ["gcc -gdwarf-2", "gcc -gdwarf-4 -ffunction-sections", "gcc -gdwarf-5 -flto",
                    "gcc -gdwarf-5 -gdwarf64", "clang -gdwarf-5 -ffunction-sections",
                    "clang -gdwarf-4 -gsplit-dwarf=single -fsplit-dwarf-inlining"]:
        yield build(scratch, f"{command} -O2", "inlined.c").read_bytes()
    yield build(scratch, "clang++ -gdwarf-5 -gline-tables-only -O2", "mangled.cc").read_bytes()
    yield build(scratch, "gcc -m32 -g -O2", "frames.c").read_bytes()
    for version in (4, 5):
        built = build(scratch, f"gcc -gdwarf-{version} -O2", "inlined.c")
        output_of(need("dwz"), *["-5"] * (version == 5), "-m", scratch / "shared", built,
                  shutil.copy(built, scratch / "twin"))
        yield built.read_bytes() + (scratch / "shared").read_bytes()
        output_of("clang", f"-gdwarf-{version}", "-gsplit-dwarf", "-O2", "-D_GNU_SOURCE", "-fPIC",
                  "-c", "-o", scratch / "split.o", WORKLOADS / "inlined.c")
        output_of(need("llvm-dwp"), "-o", scratch / "split.dwp", scratch / "split.dwo")
        program = build(scratch, "gcc", scratch / "split.o").read_bytes()
        yield from (program + (scratch / part).read_bytes() for part in ("split.dwo", "split.dwp"))


def stack_for(program: bytes) -> bytes:
    """Addresses in the program and in the stack itself, as unwind.c expects them."""
    choice = random.Random(len(program))
    return b"".join(struct.pack("<Q", choice.choice([
        choice.randrange(0x2c0, 0x600), STACK_START + 8 * (at + choice.randrange(1, 9))]))
        for at in range(128))


def rare_entries() -> Iterator[str]:
    """Directives for each call frame instruction, and each operation of an expression."""
    yield from (f".cfi_escape {code}, 6, 1, 0x30, 0" for code in [*range(1, 23), 0x2e, 0x2f, 0xc6])
    for code in OPERATIONS:
        yield f".cfi_escape 0x16, 16, 8, 0x77, 8, 0x32, {code}, 1, 0, 0x96, 0x96"
    yield from (".cfi_signal_frame", ".cfi_personality 0, 1; .cfi_lsda 0, 1")


def assembled(scratch: Path) -> Iterator[bytes]:
    """Also the code that returns from a signal, which has no entry."""
    entries = [f".cfi_startproc; nop; {each}; .fill 3, 1, 0x90; .cfi_endproc"
               for each in rare_entries()]
    sources = [("gcc", "\n".join(entries[at:at + 10])) for at in range(0, len(entries), 10)]
    sources += [("gcc", "nop; mov $15, %rax; syscall"), (ARM64, "nop; mov x8, 139; svc 0")]
    for compiler, source in sources:
        (scratch / "rare.s").write_text(f".globl rare\nrare:\n{source}\n")
        yield build(scratch, compiler, scratch / "rare.s").read_bytes()


def unwind(scratch: Path) -> Iterator[bytes]:
    builds = [(f"{compiler} {flags}", "frames.c") for compiler in ("gcc", ARM64) for flags in
              ("-O2", "-O1 -fno-omit-frame-pointer", f"-O2 {NO_TABLES}", f"-O0 {NO_TABLES}",
               f"-O2 -g1 {NO_TABLES}")]
    builds += [(f"{ARM64} -O2 -mbranch-protection=standard", "frames.c"),
               ("gcc -O2 -fexceptions", "chains.c"), (f"gcc -O2 {NO_TABLES}", "chains.c")]
    programs = [build(scratch, command, workload).read_bytes() for command, workload in builds]
    for program in [*programs, *assembled(scratch)]:
        yield program + stack_for(program)
    yield from (bytes([0x33, 0x32, code, 1, 0]) for code in OPERATIONS)


def names(scratch: Path) -> Iterator[bytes]:
    """Those that the demanglers' tests spell out, some that a compiler makes, and operands."""
    tests = [*ROOT.glob("test/unit/names/demangle*.c"),
             *ROOT.glob("test/e2e/names/test_*demangle*.py"),
             ROOT / "test/e2e/names/test_rust_names.py"]
    text = "".join(path.read_text() for path in tests)
    text += output_of("nm", build(scratch, "g++", "mangled.cc"))
    found = sorted(set(re.findall(r"\b(?:_[ZR]|caml)[\w$.]+", text)))
    yield from (name.encode() for name in found + RARE_NAMES + OPERANDS)


def xz(scratch: Path) -> Iterator[bytes]:
    program = build(scratch, "gcc -O1", "frames.c").read_bytes()
    for check in (lzma.CHECK_NONE, lzma.CHECK_CRC32, lzma.CHECK_CRC64, lzma.CHECK_SHA256):
        for content in (program, random.Random(1).randbytes(64), b"ab" * 200):
            yield lzma.compress(content, check=check, preset=0)
    yield lzma.compress(program, filters=[{"id": lzma.FILTER_X86},
                                          {"id": lzma.FILTER_LZMA2, "preset": 0}])


def zstd(scratch: Path) -> Iterator[bytes]:
    """A small window makes many blocks."""
    program = build(scratch, "gcc -O1", "frames.c").read_bytes()
    rng = random.Random(1)
    for content in (program, rng.randbytes(64), bytes(5000), bytes(rng.choices(range(4), k=3000))):
        for options in ("-1", "-19 --no-check --zstd=wlog=10", f"--stream-size={len(content)}"):
            yield subprocess.run([need("zstd"), *options.split()], input=content, check=True,
                                 capture_output=True).stdout
    yield struct.pack("<II", 0x184d2a50, 2) + b"ab"
