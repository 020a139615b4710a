"""C++, Rust and OCaml names as the readers show them."""

import platform
import re
import shutil

import pytest

from harness.build import WORKLOADS, need, output_of
from harness.guest import X86_64, unpacked

PRICE = "shop::Basket<int, long>::price"


def test_cxx_names_are_those_of_cxxfilt_in_every_view(prof, compile_with):
    report = prof.record(compile_with("mangled.cc", "g++", "-O1"))

    mangled = prof.report("--no-demangle").hottest()
    assert mangled.startswith("_Z")
    assert report.hottest() == output_of("c++filt", "-p", mangled).strip() == PRICE
    assert [entry["hottest"] for entry in report.containers] == [PRICE]
    assert prof.folded().most_common(1)[0][0][-2:] == ("main", PRICE)
    assert prof.folded("--no-demangle").most_common(1)[0][0][-1] == mangled
    trees = prof.run("report", "--children", "-g").stdout
    assert f"[.] {PRICE}\n" in trees and trees.count(PRICE) > 2 and mangled not in trees
    for wanted in (PRICE, mangled, f"absent,{PRICE},other"):
        assert prof.report("--symbols", wanted).counts() == {PRICE: report.samples(sym=PRICE)}
        assert set(prof.report("--symbols", wanted, "--no-demangle").counts()) == {mangled}
    assert not prof.report("--symbols", "price").rows


def test_rust_names_have_no_hash(prof, compile_with):
    report = prof.record(compile_with("mangled.rs", "rustc", "-O"))

    mangled = prof.report("--no-demangle").hottest()
    # The compiler's version decides the scheme.
    by_scheme = {"_Z": "mangled::shop::Basket::price", "_R": "<mangled::shop::Basket>::price"}
    assert report.hottest() == by_scheme[mangled[:2]]


def test_rust_names_of_the_v0_scheme(prof, compile_with):
    program = compile_with("mangled.rs", "rustc", "-O", "-Csymbol-mangling-version=v0")

    assert prof.record(program).hottest() == "<mangled::shop::Basket>::price"


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["debian", "installed"])
def test_ocaml_names_are_those_of_perf(prof, tmp_path, origin):
    """Debian 12 has OCaml 4. ocamlopt writes its objects beside the source."""
    if origin == "installed":
        compiler = [need("ocamlopt")]
    elif platform.machine() == "x86_64":
        root = unpacked(X86_64, "ocaml")
        compiler = ["env", f"OCAMLLIB={root}/usr/lib/ocaml", root / "usr/bin/ocamlopt.opt"]
    else:
        pytest.skip("needs x86-64")
    source = shutil.copy(WORKLOADS / "mangled.ml", tmp_path)
    output_of(*compiler, "-o", tmp_path / "mangled", source)

    name = prof.record(tmp_path / "mangled").hottest()

    assert re.fullmatch(r"Mangled\.\+!_\d+", name)
    output_of(need("perf"), "record", "-N", "-e", "cpu-clock:u", "-o", tmp_path / "perf.data",
              tmp_path / "mangled")
    assert f"[.] {name}" in output_of("perf", "report", "--stdio", "-i", tmp_path / "perf.data")
