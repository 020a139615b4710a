"""Recordings by earlier releases, one for each version of the format. They are never remade."""

from harness.build import RECORDINGS


def test_version_1_opens_whole(prof):
    path = RECORDINGS / "version1.prof"
    report = prof.report(path, sort="container,cid,comm,dso,sym")
    assert report.recording == {"host": "example", "event": "cpu-clock:u", "frequency": 997,
                                "seconds": 0.254, "samples": 197, "lost": 0, "complete": True,
                                "cores": 0.777, "cores_estimated": False, "sampler": "perf"}
    assert report.rows == [{"percent": 100, "samples": 197, "container": "example",
                            "cid": 4026532175, "comm": "spin", "dso": "spin", "sym": "hot"}]
    assert prof.folded(path) == {
        ("example", "spin", "_start", "__libc_start_main_impl", "__libc_start_call_main", "main",
         "outer", "middle", "hot"): 197}
