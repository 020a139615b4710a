"""Programs that overlayfs has copied up. stat still shows the lower file's inode number, while many
kernels report the upper file's for a mapping."""

import pytest

from harness.prof import Report

# Each program waits at its gate until the descriptor 3 is closed.
SCRIPT = """
insmod /overlay.ko
mkdir /layers /merged
mount -t tmpfs none /layers
mkdir /layers/lower /layers/upper /layers/work
for name in running new ended replaced; do cp /spin /layers/lower/$name; done
mount -t overlay -o lowerdir=/layers/lower,upperdir=/layers/upper,workdir=/layers/work none /merged
chmod 700 /merged/*
mkfifo /tmp/gate

hold() {
    WORKLOAD_GATE=1 /merged/$1 300 </tmp/gate >/tmp/$1.ready &
    held=$!
    exec 3>/tmp/gate
    until [ -s /tmp/$1.ready ]; do sleep 0.1; done
}
follow() {
    prof -p $held -e cpu-clock:u -o $1.data 3>&- &
    until [ -e $1.data ]; do sleep 0.1; done
    exec 3>&-
    wait
}
hold running
stat -c %i /merged/running >stat.inode
awk '/running/ { print $5; exit }' /proc/$held/maps >maps.inode
follow running

prof -e cpu-clock:u -o new.data /merged/new 300

# The recorder stands still until the program is gone, so only its path is left.
prof -e cpu-clock:u --call-graph none -o ended.data sh -c '
    kill -STOP $PPID; /merged/ended 100; kill -CONT $PPID'

# The path leads to another program by then, which was there before the mapping.
mkdir /merged/first /merged/second
cp /spin /merged/first/app
cp /other /merged/second/app
prof -e cpu-clock:u --call-graph none -o swapped.data sh -c '
    kill -STOP $PPID; /merged/first/app 100
    mv /merged/first /merged/former; mv /merged/second /merged/first; kill -CONT $PPID'

prof -e cpu-clock:u --call-graph none -o replaced.data sh -c '
    kill -STOP $PPID; /merged/replaced 100; cat /other >/merged/replaced; kill -CONT $PPID'

umount /merged
rm /spin /other
for name in running new ended swapped replaced; do
    prof report --json --sort comm,dso,sym $name.data >$name.json
done
"""


@pytest.fixture(scope="module", params=["early-6.1", "6.1", "6.12"])
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def outcome(kernel, guest, workload):
    booted = guest(kernel)
    # Without build-ids, the kernels that report them must prove a file by its inode too.
    flags = ["-Wl,--build-id=none"]
    return booted.run(SCRIPT, {
        "/overlay.ko": booted.module("overlay"),
        "/spin": booted.workload(workload, "spin", *flags),
        "/other": booted.workload(workload, "spin", "-DHOT=other", *flags)},
        cpus=1, qemu=("-icount", "shift=2,sleep=off"))


def test_linux_6_1_reports_another_inode_than_stat(kernel, outcome):
    differs = int(outcome.text("stat.inode")) != int(outcome.text("maps.inode"))

    assert differs == kernel.endswith("6.1")


@pytest.mark.parametrize("name", ["running", "new", "ended"])
def test_a_copied_up_program_is_named(outcome, name):
    assert Report(outcome.text(f"{name}.json")).shares(comm=name)["hot"] > 90


@pytest.mark.parametrize("name, comm", [("swapped", "app"), ("replaced", "replaced")])
def test_another_file_at_its_path_gives_no_name(outcome, name, comm):
    report = Report(outcome.text(f"{name}.json"))

    assert report.samples(comm=comm) > 50
    assert report.samples(sym="other") == 0
