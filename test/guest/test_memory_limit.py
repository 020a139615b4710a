"""A memory limit on cgroup v2, which a host with v1 cannot show."""

import pytest

SCRIPT = """
    mount -t cgroup2 none /sys/fs/cgroup
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir -p /sys/fs/cgroup/pod/box
    limited() { sh -c 'echo $$ >/sys/fs/cgroup/pod/box/cgroup.procs; exec "$@"' sh "$@"; }
    spin 600000 &
    echo 24M >/sys/fs/cgroup/pod/memory.max
    limited prof -p $! -F 199 -d 2 -o poorer.data 2>poorer.txt
    echo 3M >/sys/fs/cgroup/pod/memory.max
    limited prof -p $! -F 199 -d 30 -o killed.data 2>killed.txt || echo $? >killed.status
    kill $!
"""


@pytest.fixture(scope="module")
def outcome(guest, workload, tmp_path_factory):
    booted = guest("6.1")
    names = tmp_path_factory.mktemp("names") / "names.c"
    names.write_text("".join(f"void {'f' * 100_000}{n}(void) {{}}\n" for n in range(200)))
    return booted.run(SCRIPT, {"/bin/spin": booted.workload(workload, "spin", str(names))})


def test_a_file_that_does_not_fit_gets_a_note(outcome, prof):
    report = prof.report(outcome.out / "poorer.data")

    assert report.recording["complete"] and report.samples(dso="spin") > 0
    assert "24 MiB in /sys/fs/cgroup/pod/memory.max" in outcome.text("poorer.txt")


def test_a_killed_recorder_is_explained(outcome):
    assert outcome.text("killed.status").strip() == "1"
    assert "killed the recorder for lack of memory" in outcome.text("killed.txt")
