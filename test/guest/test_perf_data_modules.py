"""A real perf's recording of real modules, read on a machine with another kernel."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness.build import need, output_of

MODULES = ["af_alg", "algif_hash", "md4"]
SCRIPT = """
for name in af_alg algif_hash md4; do insmod /$name.ko; done
perf record -q -N --buildid-mmap -e cpu-clock -F 499 -o perf.data kernel_hash md4 600
perf script -i perf.data -F ip,sym >theirs
cat /proc/kallsyms >kallsyms
"""


@pytest.mark.parametrize("release", ["6.1", "6.12"])
def test_modules_and_the_kernel_get_perfs_names(guest, prof, workload, release):
    kernel, perf = guest(release), shutil.which(need("perf"))
    files = {path: Path(path) for path in re.findall(r"/\S+", output_of("ldd", perf))}
    files.update({f"/{name}.ko": kernel.module(name) for name in MODULES})
    files.update({"/bin/perf": Path(perf), "/bin/kernel_hash": workload("kernel_hash", "-static")})
    out = kernel.run(SCRIPT, files).out
    theirs = Counter(re.findall(r"md4_\w+", (out / "theirs").read_text()))

    unnamed = prof.report(out / "perf.data")
    assert unnamed.samples(dso="[md4]") >= theirs.total() > 0
    named = prof.report(out / "perf.data", "--debug-dir", kernel.module("md4").parent,
                        "--kallsyms", out / "kallsyms")
    assert {name: named.samples(dso="[md4]", sym=name) for name in theirs} == theirs
    assert any(not name.startswith("0x") for name in named.counts(dso="[kernel.kallsyms]"))
