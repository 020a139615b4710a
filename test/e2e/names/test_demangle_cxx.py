"""The C++ demangler against c++filt, on every symbol of three large programs."""

import glob
import subprocess

import pytest

from harness.build import make, output_of

FILES = {
    "libstdc++": ["/usr/lib/*/libstdc++.so.6"],
    "libLLVM": ["/usr/lib/*/libLLVM*.so*"],
    # Debian's node is a small program around a library.
    "node": ["/usr/bin/node", "/usr/lib/*/libnode.so.*"],
}


def mangled_names(path):
    words = (output_of("nm", path) + output_of("nm", "-D", path)).split()
    return {word.partition("@")[0] for word in words if word.startswith("_Z")}


def filtered(names, *argv):
    done = subprocess.run(argv, input="\n".join(names) + "\n", capture_output=True, text=True,
                          check=True)
    lines = done.stdout.splitlines()
    assert len(lines) == len(names)
    return lines


@pytest.mark.parametrize("patterns", FILES.values(), ids=FILES)
def test_names_are_those_of_cxxfilt_or_stay_mangled(patterns):
    paths = [max(found) for found in map(glob.glob, patterns) if found]
    if not paths:
        pytest.skip(f"{patterns[0]} is not installed")
    names = sorted(set().union(*map(mangled_names, paths)))
    assert len(names) > 1000
    # By default c++filt gives up on any name above 1,024 bytes.
    theirs = filtered(names, "c++filt", "-p", "--no-recurse-limit")
    ours = filtered(names, make("build/tools/demangle_cxx"))
    known = [(name, want, got) for name, want, got in zip(names, theirs, ours) if want != name]
    assert len(known) >= 0.999 * len(names)
    assert [(name, want, got) for name, want, got in known if got not in (want, name)][:3] == []
    assert sum(got == want for _, want, got in known) >= 0.999 * len(names)
