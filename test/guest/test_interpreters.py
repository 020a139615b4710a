"""Debian's Python, Ruby and PHP on each kernel and architecture, with each kind of target."""

import pytest

from harness.guest import files_of_program
from harness.interpreters import SOURCES, parse_script, share_with_frames, within_spans, wrong_ones
from harness.mimic import assert_damage_costs_only_frames

KERNELS = ["6.1", "6.12", "arm64"]
PACKAGES = ["python3.11-minimal", "libpython3.11-minimal", "ruby3.1", "libruby3.1", "php8.2-cli",
            "libc6", "libexpat1", "zlib1g", "libgmp10", "libcrypt1", "libargon2-1", "libpcre2-8-0",
            "libsodium23", "libssl3", "libxml2", "libicu72", "liblzma5", "libstdc++6", "libgcc-s1"]
COMMANDS = {"python": "python3.11 -S /till.py", "ruby": "ruby3.1 --disable-gems /till.rb",
            "php": "php8.2 -n /till.php"}
TARGETS = ["all", "cgroup", "pid", "command"]
# Under emulation, the first frames take a while. So the workload goes on until there are some, and
# only what it does after that is kept. Its input is a pipe, as is its output.
SCRIPT = """
    export PYTHONHOME=/usr TURNS=6000 LANG=C.UTF-8 PATH=$PATH:/usr/bin
    mount -t cgroup2 none /sys/fs/cgroup
    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/shop
    mkfifo /tmp/orders /tmp/answers
    await() { while read -r answer <&4 && [ "$answer" != ready ]; do echo "$answer"; done; }
    order() { echo "$@" >&3; await; }
    for target in all cgroup pid command; do
        record="prof record -F 199 -e cpu-clock -o /tmp/$target.data"
        [ $target = command ] && before=$record || before=
        $before $TILL </tmp/orders >/tmp/answers &
        till=$!
        exec 3>/tmp/orders 4</tmp/answers
        await
        case $target in
        all) $record -a 3>&- & ;;
        cgroup) echo $till >/sys/fs/cgroup/shop/cgroup.procs; $record -G shop 3>&- & ;;
        pid) $record -p $till 3>&- & ;;
        esac
        tries=0
        until prof report --sort lang /tmp/$target.data 2>/dev/null | grep -qx ".*%  $LANGUAGE"; do
            [ $((tries += 1)) -lt 60 ] || { prof report /tmp/$target.data; false; }
            order checkout 0.3
        done
        rm -f spans
        order checkout 1.5
        [ $LANGUAGE = php ] || order in_threads 0.4
        [ $target = command ] || { kill $!; wait $!; }
        exec 3>&-
        wait $till
        mv spans $target.spans
        prof script --ns -F tid,time,sym,dso,srcline /tmp/$target.data >$target.script
    done
"""
MIMIC = """
    prof record -F 199 -e cpu-clock /mimic 500
    prof check >check || true
"""


def files_of(machine, language):
    """The interpreter with its libraries, from Debian's packages."""
    files, everything = files_of_program(machine, PACKAGES,
                                         f"/usr/bin/{COMMANDS[language].split()[0]}")
    if language == "python":
        files.update({name: path for name, path in everything.items()
                      if name.startswith("/usr/lib/python3.11/") and name.endswith(".py")})
    script = COMMANDS[language].split()[-1]
    return {**files, script: SOURCES / script[1:]}


@pytest.fixture(scope="module", params=[(kernel, language) for kernel in KERNELS
                                        for language in COMMANDS], ids="-".join)
def outcome(request, guest):
    kernel, language = request.param
    booted = guest(kernel)
    return booted.run(f"LANGUAGE={language} TILL='{COMMANDS[language]}'\n{SCRIPT}",
                      files_of(booted.machine, language), memory_mb=1024)


@pytest.mark.parametrize("target", TARGETS)
def test_samples_have_their_frames_and_none_has_a_wrong_one(outcome, target):
    proven = within_spans(parse_script(outcome.text(f"{target}.script")),
                          outcome.out / f"{target}.spans", clock_error_ns=100_000)

    assert len(proven) >= 20
    assert not wrong_ones(proven)
    assert share_with_frames(proven) >= 0.95
    assert all(sample.interpreted[-2].line for sample in proven if sample.interpreted)
    assert any(sample.interpreted[-1].line for sample in proven if sample.interpreted)


@pytest.mark.parametrize("kernel", KERNELS)
def test_damage_in_a_static_musl_build_costs_only_those_samples_frames(guest, workload, prof,
                                                                       kernel):
    booted = guest(kernel)
    outcome = booted.run(MIMIC, {"/mimic": booted.workload(workload, "mimic")})

    assert_damage_costs_only_frames(prof.folded(outcome.out / "prof.data"))
    assert "ok  Python, Ruby, PHP\n" in outcome.text("check")
