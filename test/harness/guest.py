"""Boots Debian's kernels under QEMU's software emulation, with nothing but busybox and prof."""

import base64
import io
import lzma
import os
import platform
import re
import shutil
import stat
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pytest

from harness.build import ROOT, Workloads, make, output_of

USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
# Fixed in the environment for the scripts, because tests change HOME.
CACHE = Path(os.environ.setdefault("PROF_TEST_CACHE", str(USER_CACHE / "prof-tests")))
INIT = ROOT / "test" / "guest" / "init.sh"
BOOTED, BEGIN, END = "--- booted ---", "--- results ---", "--- end ---"
NO_SUCH_PACKAGE = 3
# A kernel patches its own code as it boots, and an emulated CPU now and then runs a stale
# breakpoint of that. Nothing of prof's has run by then.
STALE_BREAKPOINT = "int3"
# Only a hang reaches this.
TIMEOUT = 300

Files = Mapping[str, Path | str | bytes]


@dataclass(frozen=True)
class Machine:
    debian_name: str
    qemu: tuple[str, ...]
    console: str
    prof_target: str
    musl_compiler: str


X86_64 = Machine("amd64", ("qemu-system-x86_64",), "ttyS0", "prof", "musl-gcc")
ARM64 = Machine("arm64", ("qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72"), "ttyAMA0",
                "build/arm64/prof", str(ROOT / "scripts" / "arm64-cc.sh"))
# A slash marks a meta-package, which follows Debian's updates. The early builds still leak one
# profiler's build-id flag to others.
KERNELS = {
    "6.1": (X86_64, "linux-image-cloud-amd64/"),
    "6.12": (X86_64, "linux-image-6.12-cloud-amd64/"),
    "arm64": (ARM64, "linux-image-cloud-arm64/"),
    "early-6.1": (X86_64, "linux-image-6.1.0-47-cloud-amd64"),
    "early-6.12": (X86_64, "linux-image-6.12.100+deb12-cloud-amd64"),
}


def unpacked(machine: Machine, package: str, *patterns: str) -> Path:
    """The directory with a package's files. See scripts/unpack-package.sh."""
    done = subprocess.run(
        [str(ROOT / "scripts" / "unpack-package.sh"), machine.debian_name, package, *patterns],
        capture_output=True, text=True)
    if done.returncode == NO_SUCH_PACKAGE:
        pytest.skip(f"needs Debian 12's packages: {done.stderr.splitlines()[-1]}")
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


def files_of_program(machine: Machine, packages: list[str], program: str,
                     *plugins: str) -> tuple[dict[str, Path], dict[str, Path]]:
    """What a guest needs to run it, and all that Debian's packages have; each by its path."""
    roots = [unpacked(machine, package) for package in packages]
    everything = {f"/{path.relative_to(root)}": path for root in roots for path in root.rglob("*")
                  if path.is_file()}
    libraries = {Path(name).name: path for name, path in everything.items() if "/lib" in name}
    loader = re.findall(r"interpreter: (\S+)]", output_of("readelf", "-l", everything[program]))[0]
    files = {program: everything[program], loader: libraries[Path(loader).name]}
    unread = [everything[name] for name in (program, *plugins)]
    while unread:
        for name in re.findall(r"NEEDED.*\[(.*)]", output_of("readelf", "-d", unread.pop())):
            unread += [libraries[name]] * (f"/lib/{name}" not in files)
            files[f"/lib/{name}"] = libraries[name]
    return files, everything


def cpio_entry(name: str, mode: int, data: bytes = b"") -> bytes:
    """One member of an archive in the "newc" format, owned by root."""
    fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
    header = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return header + bytes(-len(header) % 4) + data + bytes(-len(data) % 4)


def bytes_of(content: Path | str | bytes) -> bytes:
    if isinstance(content, Path):
        return content.read_bytes()
    return content.encode() if isinstance(content, str) else content


def initramfs(files: Files) -> bytes:
    parents = {str(parent) for name in files for parent in PurePosixPath(name).parents}
    entries = [cpio_entry(name, stat.S_IFDIR | 0o755) for name in sorted(parents)]
    entries += [cpio_entry(name, stat.S_IFREG | 0o755, bytes_of(content))
                for name, content in files.items()]
    return b"".join(entries) + cpio_entry("TRAILER!!!", 0)


@dataclass(frozen=True)
class Outcome:
    """What a script printed on both streams, and a directory with what it left in /out."""

    output: str
    out: Path

    def text(self, name: str) -> str:
        return (self.out / name).read_text(errors="replace")


class Guest:
    """One of KERNELS. Each run() is a boot of its own."""

    def __init__(self, name: str, directory: Path) -> None:
        self.machine, package = KERNELS[name]
        if platform.machine() != "x86_64":
            pytest.skip("needs an x86-64 machine to build for the guests")
        if not shutil.which(self.machine.qemu[0]):
            pytest.skip(f"needs {self.machine.qemu[0]}")
        self._directory = directory
        self._package = unpacked(self.machine, package)
        self._image = next(self._package.glob("boot/vmlinuz-*"))
        self.release = self._image.name.removeprefix("vmlinuz-")
        self._prof = make(self.machine.prof_target)

    def run(self, script: str, files: Files | None = None, append: str = "",
            memory_mb: int = 512, cpus: int = 2, qemu: Sequence[str] = ()) -> Outcome:
        """Runs `script` as root under `sh -e`, in /out, with prof and busybox on its PATH.

        `files` maps absolute paths in the guest to files or contents, and `append` adds to the
        kernel's command line, `qemu` to QEMU's. /proc, /sys and /dev are mounted; no cgroup
        hierarchy is.
        """
        directory = Path(tempfile.mkdtemp(dir=self._directory))
        busybox = unpacked(self.machine, "busybox-static") / "bin" / "busybox"
        archive = directory / "initramfs"
        archive.write_bytes(initramfs({
            "/init": INIT, "/script": script, "/bin/busybox": busybox,
            "/bin/prof": self._prof, **(files or {})}))
        options = ["-m", str(memory_mb), "-smp", str(cpus), *qemu]
        console = self._boot(archive, append, options)
        if BOOTED not in console and STALE_BREAKPOINT in console:
            console = self._boot(archive, append, options)
        assert END in console, console[-4000:]
        archive.unlink()
        packed = base64.b64decode(console.partition(BEGIN)[2].partition(END)[0])
        with tarfile.open(fileobj=io.BytesIO(packed)) as results:
            results.extractall(directory)
        output = (directory / "output").read_text(errors="replace")
        status = int((directory / "status").read_text())
        assert status == 0, f"the script ended with status {status}:\n{output}"
        return Outcome(output, directory / "out")

    def command(self, console: Path, append: str, options: Sequence[str],
                timeout: int = TIMEOUT) -> list[str]:
        """Boots this kernel, with no device but the console and those in `options`."""
        return ["timeout", "--foreground", "--kill-after=5", str(timeout), *self.machine.qemu,
                "-accel", "tcg", *options, "-nodefaults", "-nic", "none", "-display", "none",
                "-monitor", "none", "-serial", f"file:{console}", "-no-reboot",
                "-kernel", str(self._image),
                "-append", f"console={self.machine.console} quiet panic=-1 {append}"]

    def _boot(self, archive: Path, append: str, options: list[str]) -> str:
        log = archive.with_name("console")
        done = subprocess.run(self.command(log, append, [*options, "-initrd", str(archive)]),
                              stdin=subprocess.DEVNULL, capture_output=True, text=True)
        console = log.read_text(errors="replace") if log.exists() else ""
        return f"{console}\nQEMU: status {done.returncode}\n{done.stderr}"

    def workload(self, workloads: Workloads, name: str, *flags: str) -> Path:
        """test/workloads/NAME.c for this guest: static, with musl and without frame pointers."""
        return workloads(name, "-O2", "-static", "-fomit-frame-pointer", *flags,
                         compiler=self.machine.musl_compiler)

    def module(self, name: str) -> Path:
        """One of the kernel's modules, uncompressed, for insmod."""
        found = next(self._package.rglob(f"{name}.ko*"))
        if found.suffix == ".ko":
            return found
        plain = self._directory / found.stem
        plain.write_bytes(lzma.decompress(found.read_bytes()))
        return plain

    def vmlinux(self) -> Path:
        """The kernel with its symbols. Skips the test rather than download it unasked."""
        package = f"linux-image-{self.release}-dbg"
        is_cached = (CACHE / self.machine.debian_name / package).is_dir()
        if not is_cached and os.environ.get("PROF_TEST_VMLINUX") != "1":
            pytest.skip(f"needs {package}, which is large: PROF_TEST_VMLINUX=1 downloads it")
        member = f"./usr/lib/debug/boot/vmlinux-{self.release}"
        return unpacked(self.machine, package, member) / member
