"""Text that a program has moved to anonymous memory."""

import pytest


@pytest.mark.root
@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",)], ids=str)
def test_text_moved_before_the_recording_keeps_its_names(prof, processes, workload, flags):
    report = prof.follow(processes.gated(workload("moved_text", *flags), "mremap"))
    assert report.hottest() == "in_moved_text"


@pytest.mark.parametrize("method", ["mremap", "overwrite"])
def test_text_moved_during_the_recording_keeps_its_names(prof, workload, method):
    report = prof.record_held(workload("moved_text"), method)
    assert report.hottest() == "in_moved_text"


def test_a_copy_that_differs_gets_no_name(prof, processes, workload):
    report = prof.follow(processes.gated(workload("moved_text"), "mremap", "changed"))
    assert report.samples() > 0
    assert report.samples(sym="in_moved_text") == 0
