"""The builds of Python, Ruby and PHP that tests run, and the check of a recording of
test/workloads/languages/till.* against what that says it ran."""

import bisect
import functools
import re
import shutil
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness.build import WORKLOADS, make, output_of
from harness.guest import CACHE
from harness.process import Process, Processes
from harness.prof import REPORT_INTERVAL, Prof

SOURCES = WORKLOADS / "languages"
SUFFIXES = {"python": "py", "ruby": "rb", "php": "php"}
DEBIAN = {"python": "/usr/bin/python3", "ruby": "/usr/bin/ruby", "php": "/usr/bin/php"}
IN_CI = ["python", "ruby", "php", "python-3.14"]
# `make test-all` installs these from conda-forge.
VERSIONS = [*(f"python-3.{minor}" for minor in range(8, 14)),
            *(f"ruby-3.{minor}" for minor in range(1, 5)),
            "php-7.4", "php-8.0", "php-8.1", "php-8.5"]
VARIANTS = ["python+shared", "python-3.9+stripped", "ruby-3.4+stripped", "ruby-3.4+jit",
            "php+opcache", "php-8.5+jit"]
OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]
OPTIONS = {
    "ruby+jit": ["--yjit"],
    "php+opcache": ["-dzend_extension=opcache", *OPCACHE],
    "php+jit": [*OPCACHE, "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=16M",
                "-dmemory_limit=1G"],
}
# In each, the method waits on line 3, and is called on line 4.
ASLEEP = {
    "python": "class Till:\n def größe(self):\n  print('ready', flush=True); input()\n"
              "Till().größe()",
    "ruby": "class Till\n def self.größe\n  'a' =~ /a/; puts 'ready'; $stdout.flush; "
            "[1].each { gets } end end\nTill.größe",
    "php": "<?php class Till {\n function größe() {\n  echo \"ready\\n\"; fgets(STDIN); } }\n"
           "(new Till)->größe();",
}
# prof's times go through the wall clock and back.
CLOCK_ERROR_NS = 5000


def builds(*others: str) -> list[object]:
    """Parameters for the builds that CI runs, and for others that only `make test-all` does."""
    return [*IN_CI, *(pytest.param(name, marks=pytest.mark.matrix) for name in others)]


class Interpreter:
    """By a name such as "ruby", which is Debian's, "ruby-3.4" or "ruby-3.4+stripped"."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._base, _, self.variant = name.partition("+")
        self.language = self._base.partition("-")[0]
        self.program = Path(DEBIAN.get(self._base) or CACHE / self._base / "bin" / self.language)
        if not self.program.exists():
            pytest.skip(f"needs {self._base}: make test-all installs it")
        self.script = SOURCES / f"till.{SUFFIXES[self.language]}"

    def evaluate(self, code: str) -> str:
        options = {"python": ["-c"], "ruby": ["-e"], "php": ["-n", "-r"]}[self.language]
        return output_of(self.program, *options, code).strip()

    @functools.cached_property
    def version(self) -> tuple[int, int]:
        found = re.search(r"(\d+)\.(\d+)", output_of(self.program, "--version"))
        assert found
        return int(found[1]), int(found[2])

    @functools.cached_property
    def headers(self) -> list[Path]:
        if self.language == "php":
            top = Path(output_of(self.program.with_name("php-config"), "--include-dir").strip())
            return [top, top / "main", top / "Zend", top / "TSRM"]
        return [Path(line) for line in self.evaluate({
            "python": "import sysconfig; print(sysconfig.get_path('include'))",
            "ruby": "puts RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir')",
        }[self.language]).splitlines()]

    @functools.cached_property
    def own_file(self) -> Path:
        """The one that holds the interpreter."""
        found = re.search(r"libruby\S* => (\S+)", output_of("ldd", self.program))
        return Path(found[1] if found else self.program).resolve()

    def compile(self, *args: object) -> None:
        output_of("gcc", "-O1", "-D_GNU_SOURCE", *(f"-isystem{path}" for path in self.headers),
                  *args)

    def _launcher(self, directory: Path) -> list[object]:
        copy = directory / self.own_file.name
        if self.variant == "shared":
            (directory / "main.c").write_text(
                "#include <Python.h>\nint main(int c, char **v) { return Py_BytesMain(c, v); }")
            self.compile("-o", copy, directory / "main.c", "-lpython%d.%d" % self.version)
            return [copy]
        if self.variant != "stripped":
            return [self.program]
        output_of("strip", "-o", copy, self.own_file)
        libraries = f"LD_LIBRARY_PATH={self.program.parents[1]}/lib"
        if self.language == "ruby":
            return ["env", libraries, f"LD_PRELOAD={copy}", self.program]
        return ["env", libraries, f"PYTHONHOME={self.program.parents[1]}", copy]

    def till(self, directory: Path) -> list[object]:
        """The command for its workload, which must run in `directory`."""
        bridge = directory / "bridge.so"
        self.compile("-shared", "-fPIC", "-o", bridge, SOURCES / f"{self.language}_bridge.c")
        options = {"python": ["-S"], "ruby": ["--disable-gems"],
                   "php": ["-n", f"-dextension={bridge}"]}[self.language]
        return [*self._launcher(directory), *options,
                *OPTIONS.get(f"{self.language}+{self.variant}", []),
                shutil.copy(self.script, directory)]

    def start_till(self, processes: Processes) -> Process:
        return processes.gated(*self.till(processes.directory))

    def read_asleep(self, processes: Processes) -> list[str]:
        """What the plain reader finds in the program of ASLEEP. It leaves a fuzzer's `seed`.
        Addresses and hashes are fixed, so that the seed varies little."""
        script = processes.directory / f"asleep.{SUFFIXES[self.language]}"
        script.write_text(ASLEEP[self.language])
        sleeper = processes.gated("env", "PYTHONHASHSEED=0", "setarch", "-R", self.program,
                                  script.name)
        stat = Path(f"/proc/{sleeper.pid}/stat")
        sleeper.wait_for(lambda: ") S " in stat.read_text(), "it sleeps")
        return output_of(make("build/tools/read_interpreter"), sleeper.pid, self.own_file,
                         processes.directory / "seed").splitlines()


def with_capabilities(*names: str) -> list[str]:
    return ["setpriv", "--inh-caps=-all",
            "--bounding-set=" + ",".join(["-all", *(f"+{name}" for name in names)])]


def wait_for_frames(prof: Prof, till: Process, language: str) -> None:
    """Keeps a workload busy until the running recorder has written frames of its language."""
    def has_frames() -> int:
        till.work("checkout 0.05")
        time.sleep(REPORT_INTERVAL)
        return prof.report(sort="lang").samples(lang=language)

    till.wait_for(has_frames, f"the recording has {language} frames")


@dataclass(frozen=True)
class Frame:
    name: str
    file: str
    line: int

    @property
    def is_interpreted(self) -> bool:
        return self.file.rpartition(".")[2] in SUFFIXES.values()

    @property
    def function(self) -> str:
        """Its name without a class. A block goes by its method, and a PHP file by its name."""
        if self.name == "{main}":
            return Path(self.file).stem
        return re.split(r"[.#: ]", self.name)[-1]


@dataclass
class Sample:
    tid: int
    time: int
    frames: list[Frame]  # outermost first
    calls: list[str] = field(default_factory=list)  # what the workload says; or nothing

    @functools.cached_property
    def interpreted(self) -> list[Frame]:
        """None if one has no name, as while its page is not yet mapped in a forked process."""
        if any(frame.file == "[unknown]" for frame in self.frames):
            return []
        return [frame for frame in self.frames if frame.is_interpreted]

    @property
    def functions(self) -> list[str]:
        return [frame.function for frame in self.interpreted]


def parse_script(text: str) -> list[Sample]:
    samples = []
    for block in text.strip("\n").split("\n\n"):
        tid, seconds = block.split(":", 1)[0].split()
        frames = re.findall(r"^\t *(.*) \((.*)\)\n  .*:(\d+)$", block, re.M)
        samples.append(Sample(int(tid), int(seconds.replace(".", "")),
                              [Frame(name, file, int(line)) for name, file, line in frames[::-1]]))
    return samples


def read_samples(prof: Prof, *args: object) -> list[Sample]:
    return parse_script(prof.run("script", "--ns", "-F", "tid,time,sym,dso,srcline", *args).stdout)


def within_spans(samples: list[Sample], spans: Path,
                 clock_error_ns: int = CLOCK_ERROR_NS) -> list[Sample]:
    """The samples of which the workload says what they must be, with their `calls`."""
    by_thread = defaultdict(list)
    for line in spans.read_text().splitlines():
        tid, start, end, calls = line.split()
        by_thread[int(tid)].append((int(start), int(end), calls))
    found = []
    for sample in samples:
        own = by_thread[sample.tid]
        at = bisect.bisect(own, (sample.time - clock_error_ns,)) - 1
        if at >= 0 and sample.time + clock_error_ns < own[at][1]:
            sample.calls = own[at][2].split(";")
            found.append(sample)
    return found


def wrong_ones(samples: list[Sample]) -> Counter[str]:
    """Of samples within spans: those that have frames, but not the ones that ran."""
    return Counter(f"{';'.join(sample.functions[-6:])} for {';'.join(sample.calls[-6:])}"
                   for sample in samples
                   if sample.interpreted and sample.functions[-len(sample.calls):] != sample.calls)


def share_with_frames(samples: list[Sample]) -> float:
    return sum(bool(sample.interpreted) for sample in samples) / len(samples)
