"""What is shipped: the installed tree, the man page, completion, and the packages."""

import platform
import re
import shutil

import pytest

from harness.build import ROOT, make, output_of
from harness.prof import Prof
from harness.shell import Shell

VERSION = (ROOT / "VERSION").read_text().strip()
OPTION_LINE = re.compile(r"^ {2,7}(?:(-\w)(?:, |\s))?(--[\w-]+)?", re.MULTILINE)
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="make dist needs x86-64")


def run_make(*args, directory=ROOT):
    output_of("flock", directory / "Makefile", "env", "-u", "MAKEFLAGS", "make", "-s", "-j2",
              "-C", directory, *args)


def files_below(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def options_in(text):
    return {word for pair in OPTION_LINE.findall(text) for word in pair if word}


@pytest.fixture(scope="module")
def options():
    """Each subcommand's options, according to --help."""
    program = make("prof")
    names = re.findall(r"^  (\S+)", output_of(program).split("\n\n")[2], re.MULTILINE)
    found = {name: options_in(output_of(program, name, "--help")) for name in names}
    assert {"-a", "--all-cpus", "-g", "--off-cpu"} <= found["record"]
    return found


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run_make("install", f"PREFIX={prefix}")
    return prefix / "share"


@pytest.fixture(params=["bash", "zsh"])
def shell(request, share, tmp_path, cleanup):
    return Shell(request.param, share, tmp_path, cleanup)


def test_version(prof):
    assert prof.run("--version").stdout == f"prof {VERSION}\n"


@pytest.mark.parametrize("typed, meant, status", [
    ("reprot out", "report", 127),
    ("help flam", "flame", 2),
    ("--verison", "--version", 2),
    ("--durtion 5", "--duration", 2),
    ("report --sotr=sym", "--sort", 2),
    ("check --hlep", "--help", 2),
])
def test_mistyped_name_gets_a_suggestion(prof, tmp_path, typed, meant, status):
    assert prof.error(*typed.split(), status=status).endswith(f"; did you mean {meant}?")
    assert not files_below(tmp_path)


def test_name_that_is_near_nothing_gets_no_suggestion(prof):
    assert "mean" not in prof.error("no-such-program", status=127)
    assert "mean" not in prof.error("report", "--zzz", status=2)


@pytest.mark.parametrize("typed", ["reprot", "./reprot"])
def test_program_named_like_a_subcommand_is_recorded(prof, workload, tmp_path, monkeypatch, typed):
    shutil.copy(workload("spin"), tmp_path / "reprot")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    prof.run(typed, 100)
    assert prof.report().hottest(comm="reprot") == "hot"


@pytest.mark.parametrize("prefix, zsh", [("usr", "vendor-completions"), ("opt", "site-functions")])
@pytest.mark.slow_unless("usr")
def test_install_and_uninstall(tmp_path, prefix, zsh):
    stage = tmp_path / "a stage"
    places = (f"DESTDIR={stage}", f"PREFIX=/{prefix}")
    run_make("install", *places)
    assert {name for name in files_below(stage / prefix) if "/docs/" not in name} == {
        "bin/prof", "share/man/man1/prof.1", "share/bash-completion/completions/prof",
        f"share/zsh/{zsh}/_prof", "share/doc/prof/README.md"}
    assert VERSION in output_of(stage / prefix / "bin/prof", "--version")

    (stage / prefix / "bin/other").touch()
    run_make("uninstall", *places)
    assert files_below(stage) == {f"{prefix}/bin/other"}


def test_man_page_is_clean_and_has_every_option(share, options):
    page = share / "man/man1/prof.1"
    # A clock behind the release's date is no fault of the page.
    findings = output_of("sh", "-c", 'mandoc -Tlint "$0" 2>&1 || true', page).splitlines()
    assert [line for line in findings if "date in the future" not in line] == []

    text = re.sub(".\b", "", output_of("mandoc", "-Tascii", page))
    parts = re.split(r"^   prof (\S+)\n", text, flags=re.MULTILINE)
    assert dict(zip(parts[1::2], map(options_in, parts[2::2]))) == options


def test_shell_completes_every_subcommand_and_option(shell, options):
    assert shell.completions("") == set(options)
    assert shell.completions("-") == options["record"] | {"--version"}
    assert {name: shell.completions(f"{name} -") for name in options} == options


def test_shell_completes_values(shell, tmp_path):
    (tmp_path / "some file").touch()
    (tmp_path / "symbols").mkdir()
    assert shell.after_tab("repo") == "report"
    assert shell.after_tab("report so") == "report some file"
    assert shell.after_tab("-a -o so") == "-a -o some file"
    assert shell.after_tab("report --input=so") == "report --input=some file"
    assert shell.after_tab("report --debug-dir s").rstrip("/") == "report --debug-dir symbols"
    assert shell.after_tab("record -F so") == "record -F so"
    assert shell.after_tab("record -- sha256su") == "record -- sha256sum"
    assert shell.completions("report -g call") == {"caller", "callee"}


@on_x86
def test_unpacked_deb_names_a_function_in_a_container(processes, container, spin_image, tmp_path):
    output_of("dpkg-deb", "-x", make(f"build/dist/prof_{VERSION}_amd64.deb"), tmp_path / "deb")
    installed = Prof(tmp_path / "deb/usr/bin/prof", processes)
    box = container(spin_image)
    installed.follow(box.gated("/spin", 100), "-G", box.cgroup)
    assert installed.report(sort="container,sym").hottest(container=box.name) == "hot"


@on_x86
@pytest.mark.slow
def test_deb_does_not_show_the_clock_or_the_umask():
    name = f"build/dist/prof_{VERSION}_amd64.deb"
    first = make(name).read_bytes()
    (ROOT / name).unlink()
    output_of("flock", ROOT / "Makefile",
              "sh", "-c", 'umask 077; env -u MAKEFLAGS TZ=EAST-9 make -s -C "$@"', "-", ROOT, name)
    assert (ROOT / name).read_bytes() == first


def test_object_does_not_show_the_directory(tmp_path):
    """`make test-fresh` compares whole builds, which takes too long here."""
    name = "build/musl/prof.o"
    copy = tmp_path / "else where"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", "build", "node_modules"))
    run_make(name, directory=copy)
    assert (copy / name).read_bytes() == make(name).read_bytes()
