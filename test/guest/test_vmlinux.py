"""A kernel that hides its addresses, named from its vmlinux although KASLR moved it."""

import re

import pytest

from harness.build import build_id

SCRIPT = """
load() { prof record "$@" -- sh -c 'for i in $(seq 15); do cat /proc/self/maps; done' >/dev/null; }
echo 0 >/proc/sys/kernel/kptr_restrict
gzip -1 </proc/kallsyms >kallsyms.gz
load -o open.data
echo 2 >/proc/sys/kernel/kptr_restrict
load -o hidden.data 2>record.txt
load -o flat.data --call-graph none
prof report hidden.data >report.txt
"""


def names(prof, *args):
    """Each stack's kernel frames, where they have a name."""
    return {frame.removesuffix("_[k]") for stack in prof.folded(*args) for frame in stack
            if frame.endswith("_[k]") and not frame.startswith(("0x", "["))}


def explanation(prof, *args):
    notes = [note for note in prof.report(*args).notes if "Modules cannot be named" in note]
    assert len(notes) == 1
    return notes[0]


@pytest.mark.parametrize("name", ["6.1", "arm64"])
def test_vmlinux_names_a_restricted_kernel(guest, prof, processes, tmp_path, name):
    vmlinux = guest(name).vmlinux()
    outcome = guest(name).run(SCRIPT)
    hidden = outcome.out / "hidden.data"
    kallsyms = outcome.out / "kallsyms"
    processes.run("gunzip", outcome.out / "kallsyms.gz")
    linked = re.search(r"(\w+) . _stext", processes.run("nm", vmlinux).stdout)[1]
    assert f"{linked} T _stext" not in kallsyms.read_text(), "KASLR did not move the kernel"

    assert "No usable vmlinux or kallsyms" in outcome.text("report.txt").replace("\n#  ", "")
    assert "[k] 0xffff" in outcome.text("report.txt")
    assert not names(prof, hidden)

    assert "at the KASLR slide" in explanation(prof, hidden, "-k", vmlinux)
    assert prof.folded(hidden, "-k", vmlinux) == prof.folded(hidden, "--kallsyms", kallsyms)
    assert len(names(prof, hidden, "-k", vmlinux) & names(prof, outcome.out / "open.data")) > 30

    assert "do not prove" in explanation(prof, outcome.out / "flat.data", "-k", vmlinux)
    assert not names(prof, outcome.out / "flat.data", "-k", vmlinux)

    another = tmp_path / "another"
    own_id = bytes.fromhex(build_id(vmlinux))
    processes.run("cp", vmlinux, another)
    with another.open("r+b") as file:
        start = file.read(64 << 20)
        file.seek(0)
        file.write(start.replace(own_id, own_id[::-1]))
    assert "was not used" in explanation(prof, hidden, "-k", another)
    assert not names(prof, hidden, "-k", another)
    another.unlink()

    prof.run("buildid-cache", "--add", vmlinux)
    assert names(prof, hidden) == names(prof, hidden, "-k", vmlinux)
    prof.run("buildid-cache", "--purge-all")

    assert "/proc/sys/kernel/kptr_restrict" in outcome.text("record.txt")
