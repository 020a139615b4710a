"""The threaded pipeline under ThreadSanitizer. Only `make test-threads` runs this file."""

import secrets

import pytest

from harness.build import WORKLOADS, make, need
from harness.container import come_and_go
from harness.interpreters import DEBIAN, Interpreter, wait_for_frames
from harness.prof import BY_CONTAINER, Prof

pytestmark = pytest.mark.root


@pytest.fixture(params=["0", "2"], ids="{} walkers".format)
def watched(prof, processes, monkeypatch, request):
    """A prof that ends with status 66 at the first race."""
    monkeypatch.setenv("WALKERS", request.param)
    monkeypatch.setenv("TSAN_OPTIONS", "halt_on_error=1")
    return Prof(make("build/threads/prof"), processes)


@pytest.mark.parametrize("options", [[], ["--lines"], ["--off-cpu"]], ids=str)
@pytest.mark.alone
def test_containers_come_and_go(watched, prof, container, spin_image, options):
    recorder = watched.start("-a", "-F", 199, *options)
    boxes = come_and_go(lambda: container(spin_image), 8, "/spin", 200)
    recorder.stop()

    report = prof.report(sort=BY_CONTAINER)
    assert any(report.has_named(box, "hot") for box in boxes)


@pytest.mark.alone
def test_probes(watched, prof, container, workload):
    calls = workload("calls", "-static", f"-Wl,--build-id=0x{secrets.token_hex(20)}")
    box = container({"/calls": calls})
    running = box.gated("/calls", "children", 1000)

    report = watched.follow(running, "--target-ns", box.pid(), "-e", "uprobe:/calls:counted",
                            "-e", "uretprobe:/calls:counted", "-e", "usdt:/calls:shop:order")

    assert report.samples(sym="counted") > 0


@pytest.mark.alone
def test_generated_code(watched, container, workload):
    box = container({"/jit": workload("jit", "-static")},
                    mounts=[{"destination": "/tmp", "type": "tmpfs", "source": "tmpfs"}])
    recorder = watched.start("--container", box.name)
    running = box.gated("/jit", "anon", "/tmp/perf-1.map", "first", "second")
    running.work()
    watched.wait_until_written(recorder, lambda report: report.samples(sym="second"))
    recorder.stop()
    running.finish()

    assert watched.report().samples(sym="second") > 0


@pytest.mark.parametrize("language", DEBIAN)
def test_interpreters(watched, prof, processes, language):
    till = Interpreter(language).start_till(processes)
    recorder = watched.start("-p", till.pid, "-F", 199, "--off-cpu")
    wait_for_frames(prof, till, language)
    till.work("make 0.3").work("doze 0.2").work("in_children 0.4")
    recorder.stop()

    assert prof.report(sort="lang").samples(lang=language) > 20


def test_programs_and_a_vm_together(watched, prof):
    watched.run("-F", 199, "sh", WORKLOADS / "mixed.sh", 8)

    report = prof.report(sort="comm")
    assert all(report.samples(comm=comm) for comm in ("cc1plus", "python3", "node"))


def test_memory(watched, prof, processes, workload):
    watched.run("--memory", "-F", 199, "sh", "-c", '"$0" 200 mmap & "$0" 400 dontneed; wait',
                workload("hoard"))

    assert prof.report("--memory").samples(sym="keep") > 20


def test_the_ptrace_sampler(watched, prof, processes, workload):
    till = Interpreter("python").start_till(processes)
    recorder = watched.start("--sampler", "ptrace", "-p", till.pid, "-F", 499)
    wait_for_frames(prof, till, "python")
    till.work("in_threads 0.4").work("in_children 0.4")
    recorder.stop()
    assert prof.report(sort="lang").samples(lang="python") > 20

    watched.run("record", "--sampler", "ptrace", "-F", 499, workload("storm"), 100,
                workload("spin"), 30)
    assert prof.report().samples(sym="hot") > 0


@pytest.mark.alone
def test_rotation(watched, workload, tmp_path):
    watched.run("record", "--rotate", 1, "--keep", 2, "-o", "rotation",
                workload("storm"), 200, workload("spin"), 30)

    assert len(list(tmp_path.glob("rotation/*.prof"))) == 2
    assert watched.report("rotation").samples(sym="hot") > 0


def test_perf_data(watched, processes, workload):
    processes.run(need("perf"), "record", "-q", "-e", "cpu-clock", "--call-graph", "dwarf", "-o",
                  "perf.data", "sh", "-c", '"$0" 200; ls -R /usr/lib >/dev/null', workload("spin"))

    report = watched.report("perf.data", "perf.data")
    assert report.samples(sym="hot") > 0 and report.samples(dso="[kernel.kallsyms]") > 0
