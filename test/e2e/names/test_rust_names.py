"""Rust's mangled names, against llvm-cxxfilt for v0 and c++filt for the legacy scheme."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.build import WORKLOADS, output_of

RUST_SYMBOL = re.compile(r"^(?:_R\w+|_ZN\S+17h[0-9a-f]{16}E)(?=\.|$)", re.MULTILINE)
HASH = "17h0123456789abcdefE"
needs_rustc = pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")


def through(program, names):
    done = subprocess.run([program], input="\n".join(names) + "\n", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split("\n")[:-1]


def symbols_of(*paths):
    return sorted(set(RUST_SYMBOL.findall(output_of("nm", "-j", *paths))))


def compare(tool, names):
    """Fails at a wrong name, and gives those that stay mangled."""
    v0 = [name for name in names if name.startswith("_R")]
    legacy = [name for name in names if name.startswith("_ZN")]
    expected = dict(zip(v0, through("llvm-cxxfilt", v0)))
    for name, text in zip(legacy, through("c++filt", legacy)):
        expected[name] = re.sub(r"::h[0-9a-f]{16}$", "", text)
    ours = dict(zip(names, through(tool("rust_names"), names), strict=True))
    assert [(name, text) for name, text in ours.items() if text not in (name, expected[name])] == []
    return [name for name, text in ours.items() if text == name]


def zoo_symbols(tmp_path, *flags):
    output_of("rustc", "--edition=2021", "--emit=obj", *flags, "-o", tmp_path / "zoo.o",
              WORKLOADS / "name_zoo.rs")
    return symbols_of(tmp_path / "zoo.o")


@needs_rustc
def test_the_compilers_own_libraries(tool):
    libraries = Path(output_of("rustc", "--print=target-libdir").strip())
    root = Path(output_of("rustc", "--print=sysroot").strip())
    names = symbols_of(*libraries.glob("*.rlib"), *root.glob("lib/librustc_driver*.so"))
    assert len(names) > 1000
    assert len(compare(tool, names)) <= len(names) / 1000


@needs_rustc
def test_rare_forms_of_v0(tool, tmp_path):
    names = zoo_symbols(tmp_path, "-Csymbol-mangling-version=v0")
    assert compare(tool, names) == []
    assert "name_zoo::größe_大小" in through(tool("rust_names"), names)


@needs_rustc
def test_the_default_scheme(tool, tmp_path):
    """c++filt leaves the escapes of characters beyond ASCII as they are."""
    names = zoo_symbols(tmp_path)
    assert compare(tool, [name for name in names if "$u5927$" not in name]) == []
    assert "name_zoo::größe_大小" in through(tool("rust_names"), names)


@needs_rustc
def test_mutated_names_do_no_harm(tool, tmp_path):
    names = zoo_symbols(tmp_path) + zoo_symbols(tmp_path, "-Csymbol-mangling-version=v0")
    rng = random.Random(1)
    damaged = []
    for name in rng.choices(names, k=30_000):
        at = rng.randrange(2, len(name))
        filler = "".join(rng.choices(name + "$._BGKLu09", k=rng.randrange(3)))
        damaged.append(name[:at] + filler + name[at + rng.choice([0, 1, 1, 2, 999]):])
    results = through(tool("rust_names"), damaged)
    assert len(results) == len(damaged)
    assert not re.search(r"[\x00-\x1f\x7f]", "".join(results))


@pytest.mark.parametrize("name, expected", [
    ("_RNvCs1_1a1f.llvm.123", "a::f"), ("_RNvC1a1f.llvm.123.cold", "a::f.cold"),
    (f"_ZN1a1f{HASH}.llvm.9AF", "a::f"), (f"_ZN1a1f{HASH}.12", "a::f.12")])
def test_suffixes(tool, name, expected):
    assert through(tool("rust_names"), [name]) == [expected]


def doubling_name():
    """Each tuple holds the next one twice, so the whole has 2 to the 50th members."""
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    references = "".join(f"B{digits[3 + level]}_E" for level in range(50, 0, -1))
    return "_RIC1a" + "T" * 50 + "u" + references + "E"


def test_other_and_endless_names_stay_as_they_are(tool):
    names = ["main", "_R", "_RC0", "_Reset", "_ZN1a1fE", "_ZN1a1fEv", f"_ZN1a1f{HASH}v",
             f"_ZN{HASH}", f"_ZN4$XX${HASH}", f"_ZN5$u1b${HASH}", "_RNvC1a9f", "_RNvB_1f", "_RB_",
             "_RIC1a" + "R" * 50_000 + "uE", "_RIC1aFGzzzzzz_EuE", doubling_name()]
    assert through(tool("rust_names"), names) == names
