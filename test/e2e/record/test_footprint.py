"""How little prof needs, and how little it leaves."""

import pytest

from harness.build import make
from harness.container import NOBODY

SAMPLING = ["SYS_ADMIN", "SYS_CHROOT", "SYS_PTRACE", "SYSLOG"]


@pytest.fixture
def image(prof, workload):
    return {"/prof": prof.path, "/spin": workload("spin", "-static"),
            "/kernel": workload("kernel", "-static")}


def test_the_binary_is_under_1_mib(prof):
    assert prof.path.stat().st_size < 1024 * 1024


def test_the_debug_file_of_the_build_gives_prof_its_names_and_stacks(prof):
    def functions(*options):
        prof.run("record", "-e", "page-faults:u", "-c", 1, *options, prof.path, "--help")
        return prof.report("--children", *options).counts(dso="prof")

    assert "main" not in functions()
    assert "main" in functions("--debug-dir", make("build/prof.debug").parent)


@pytest.mark.unprivileged
def test_records_in_an_empty_image_with_no_capabilities(prof, container, image):
    box = container(image)
    box.run("/prof", "/spin", 200)
    assert prof.report(box.root / "work/prof.data").hottest() == "hot"


@pytest.mark.unprivileged
def test_unprivileged_user_gets_user_mode_and_a_note(prof, container, image):
    box = container(image, user=NOBODY)
    # Half of the time goes to the kernel, where this user may not look.
    box.run("/prof", "/kernel", "fault", 100_000)

    report = prof.report(box.root / "work/prof.data")
    assert "kernel" in report.counts("dso")
    assert "[kernel.kallsyms]" not in report.counts("dso")
    assert any("user" in note.lower() for note in report.notes), report.notes


@pytest.mark.alone
def test_records_every_cpu_without_sys(prof, container, image):
    box = container(image, capabilities=SAMPLING)
    box.run("/prof", "-a", "/spin", 200)

    assert not (box.root / "sys").exists()
    assert prof.report(box.root / "work/prof.data").hottest(comm=box.name) == "hot"


def test_recording_writes_no_other_file(container, image, tmp_path):
    (tmp_path / "keep").touch()
    places = {f"/{name}/keep": tmp_path / "keep" for name in ("root", "tmp", "var/tmp", "run")}
    box = container({**image, **places}, capabilities=SAMPLING, process={"env": ["HOME=/root"]})

    box.run("/prof", "-o", "out", "/spin", 100)

    assert box.written_files() == {"/work/out"}
