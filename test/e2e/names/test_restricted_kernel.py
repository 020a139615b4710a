"""Reports on recordings that were made while the kernel hid its addresses."""

import platform
import re
from pathlib import Path

import pytest

from harness.build import output_of
from harness.prof import perf_event_paranoid

pytestmark = pytest.mark.root
KALLSYMS = Path("/proc/kallsyms")
LINKED = 0xffff800000000000
ALIGN = 2 << 20


@pytest.fixture
def record(prof, processes, workload):
    if perf_event_paranoid() < 2 or "0000000000000000 T _stext" in KALLSYMS.read_text():
        pytest.skip("needs a machine where CAP_SYSLOG alone decides who sees kernel addresses")

    def run(*options):
        processes.run("setpriv", "--bounding-set=-syslog", prof.path, "record", *options, "--",
                      workload("kernel"), "fault", 30000)

    run()
    return run


def kernel_frames(prof, *args):
    return {frame.removesuffix("_[k]") for stack in prof.folded(*args) for frame in stack
            if frame.endswith("_[k]")}


def names(prof, *args):
    return {frame for frame in kernel_frames(prof, *args) if not frame.startswith("[")}


def explanation(prof, *args):
    notes = [note for note in prof.report(*args).notes if "Modules cannot be named" in note]
    assert len(notes) == 1 and "/proc/sys/kernel/kptr_restrict" in notes[0]
    return notes[0]


def imitate_vmlinux(prof, path, build_id):
    """The running kernel's symbols at other addresses, and a call under each sampled address."""
    symbols = [(int(address, 16), name) for address, name in re.findall(
        r"^(\w+) [tT] (_stext|_etext|\w+_\w+)$", KALLSYMS.read_text(), re.M)]
    start, end = (next(address for address, name in symbols if name == wanted)
                  for wanted in ("_stext", "_etext"))
    base = start - start % ALIGN
    callers = {int(name, 16) + 1 for name in prof.report("--children").counts()
               if name.startswith("0x")}
    call = b"\xff\xd0" if platform.machine() == "x86_64" else b"\0\0\0\x94"
    code = bytearray(end - base)
    for address in filter(lambda address: start < address < end, callers):
        code[address - base - len(call):address - base] = call
    path.with_suffix(".bin").write_bytes(code)
    path.with_suffix(".s").write_text(f'.Lbase: .incbin "{path}.bin"\n' + "".join(
        f"{name} = .Lbase + {address - base}\n"
        for name, address in {name: at for at, name in symbols if start <= at <= end}.items()))
    output_of("gcc", "-nostdlib", "-static", "-o", path, path.with_suffix(".s"),
              f"-Wl,-e0,--build-id=0x{build_id},-Ttext={LINKED:#x}")
    return path


def test_without_symbols_addresses_are_shown_and_explained(prof, record, tmp_path):
    if "Names are from" in explanation(prof):
        pytest.skip("this machine has its vmlinux")

    assert "No usable vmlinux or kallsyms" in explanation(prof)
    assert "[k] 0xffff" in prof.run("report").stdout
    assert "kptr_restrict" in prof.run("export", "--format", "folded").stderr
    assert any({"main", "touch_page"} <= set(stack) for stack in prof.folded())

    zeroed = tmp_path / "zeroed"
    zeroed.write_text(re.sub(r"(?m)^\w+", "0" * 16, KALLSYMS.read_text()))
    assert "no address for _text" in explanation(prof, "--kallsyms", zeroed)
    assert not names(prof, "--kallsyms", zeroed)
    assert "was not used" in explanation(prof, "-k", zeroed)
    assert "--vmlinux" in prof.error("report", "-k", "missing")
    assert "--kallsyms" in prof.error("report", "--kallsyms", "missing")


def test_kallsyms_is_used_if_given_or_cached_in_the_same_boot(prof, record, tmp_path):
    given = names(prof, "--kallsyms", KALLSYMS)
    assert "handle_mm_fault" in given
    assert "one boot only" in explanation(prof, "--kallsyms", KALLSYMS)

    prof.run("buildid-cache", "--add", KALLSYMS)
    assert names(prof) == given
    assert "one boot only" in explanation(prof)

    next(tmp_path.glob(".debug/.build-id/*/*/boot_id")).write_text("another\n")
    assert "of another boot" in explanation(prof)
    assert "one boot only" not in explanation(prof)


def test_vmlinux_needs_the_build_id_and_a_proven_slide(prof, record, tmp_path):
    if "Names are from" in explanation(prof):
        pytest.skip("this machine has its vmlinux")
    build_id = prof.run("buildid-list", "-k").stdout.strip()
    right = imitate_vmlinux(prof, tmp_path / "right", build_id)
    wrong = imitate_vmlinux(prof, tmp_path / "wrong", build_id[::-1])
    record("-o", "flat.data", "--call-graph", "none")

    assert "handle_mm_fault" in names(prof, "-k", right)
    assert "at the KASLR slide" in explanation(prof, "-k", right)
    assert not names(prof, "-k", wrong)
    assert not names(prof, "flat.data", "-k", right)
    assert "do not prove" in explanation(prof, "flat.data", "-k", right)

    right.rename(tmp_path / "vmlinux")
    assert "Names are from vmlinux," in explanation(prof)
    prof.run("buildid-cache", "--add", "vmlinux")
    (tmp_path / "vmlinux").unlink()
    assert "handle_mm_fault" in names(prof)
