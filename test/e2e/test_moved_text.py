"""Text that a program has moved to anonymous memory."""

import subprocess

import pytest


def record_running(prof, *command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        assert program.stdout.readline() == b"moved\n"
        recorder = prof.start("-p", program.pid)
        program.communicate(b"\n")
    recorder.finish()
    return prof.report()


@pytest.mark.root
@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",)], ids=str)
def test_text_moved_before_the_recording_keeps_its_names(prof, workload, flags):
    report = record_running(prof, workload("moved_text", *flags), "mremap")
    assert report.hottest() == "in_moved_text"


@pytest.mark.parametrize("method", ["mremap", "overwrite"])
def test_text_moved_during_the_recording_keeps_its_names(prof, workload, method):
    report = prof.record("sh", "-c", f"exec {workload('moved_text')} {method} </dev/null")
    assert report.hottest() == "in_moved_text"


def test_a_copy_that_differs_gets_no_name(prof, workload):
    report = record_running(prof, workload("moved_text"), "mremap", "changed")
    assert report.samples() > 100
    assert report.samples(sym="in_moved_text") == 0
