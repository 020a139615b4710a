"""Debian's Java and Node on arm64, and Node's BPF program on the oldest kernel."""

import re
from collections import Counter

import pytest

from harness.guest import files_of_program
from harness.interpreters import SOURCES, parse_script
from harness.vms import Vm, calls_of, generated_among, is_named_and_whole, wrong_callers

JDK = "/usr/lib/jvm/java-17-openjdk-arm64"
LIBRARIES = ["libc6", "zlib1g", "libstdc++6", "libgcc-s1"]
NODE_PACKAGES = ["nodejs", "libnode108", "libuv1", "libbrotli1", "libc-ares2", "libnghttp2-14",
                 "libssl3", "libicu72", "node-acorn", "node-cjs-module-lexer", "node-undici"]
COMMANDS = {"java": f"{JDK}/bin/java -Xshare:off -XX:+UseG1GC -XX:CompileThresholdScaling=0.1 "
                    "-cp / Till",
            "node": "node --no-turbo-inlining /till.js"}
# Under emulation, compilers take a while. So only what runs after a first recording is kept.
SCRIPT = """
    export PATH=$PATH:/usr/bin
    mkfifo /tmp/orders /tmp/answers
    await() { while read -r answer <&4 && [ "$answer" != ready ]; do echo "$answer"; done; }
    order() { echo "$@" >&3; await; }
    $TILL </tmp/orders >/tmp/answers &
    till=$!
    exec 3>/tmp/orders 4</tmp/answers
    await
    prof record -F 199 -e cpu-clock -o /tmp/all.data -p $till 3>&- &
    tries=0
    until prof report --sort lang /tmp/all.data 2>/dev/null | grep -qx ".*%  $LANGUAGE"; do
        [ $((tries += 1)) -lt 60 ] || { prof report /tmp/all.data; false; }
        order checkout 1
    done
    order checkout 2
    cut -d' ' -f1 /proc/uptime >since
    order hurry 5
    order checkout 5
    order descend 1
    kill $!
    wait $!
    exec 3>&-
    wait $till
    prof script --ns -F tid,time,sym,dso,srcline /tmp/all.data >script
"""


def files_of(machine, kind, directory):
    if kind == "node":
        files, everything = files_of_program(machine, LIBRARIES + NODE_PACKAGES, "/usr/bin/node")
        return {**files, "/till.js": SOURCES / "till.js",
                **{name: path for name, path in everything.items()
                   if re.match(r"/usr/share/nodejs/.*\.js$", name)}}
    files, everything = files_of_program(machine, [*LIBRARIES, "openjdk-17-jre-headless"],
                                         f"{JDK}/bin/java", f"{JDK}/lib/server/libjvm.so",
                                         f"{JDK}/lib/libmanagement_ext.so")
    Vm("java").compile(directory, SOURCES / "Till.java")
    return {**files, **{f"/{path.name}": path for path in directory.glob("*.class")},
            **{name: path for name, path in everything.items()
               if name.startswith(f"{JDK}/lib/") and not name.endswith(".jsa")},
            f"{JDK}/conf/security/java.security": b"",
            f"{JDK}/lib/jvm.cfg": everything[f"{JDK}/lib/jvm.cfg-default"]}


@pytest.fixture(scope="module", params=[("arm64", "java"), ("arm64", "node"), ("6.1", "node")],
                ids="-".join)
def samples(request, guest, tmp_path_factory):
    kernel, kind = request.param
    booted = guest(kernel)
    outcome = booted.run(f"LANGUAGE={Vm(kind).language} TILL='{COMMANDS[kind]}'\n{SCRIPT}",
                         files_of(booted.machine, kind, tmp_path_factory.mktemp("classes")),
                         memory_mb=2048)
    return [sample for sample in generated_among(parse_script(outcome.text("script")))
            if sample.time > float(outcome.text("since")) * 1e9]


def test_nearly_all_samples_have_named_whole_stacks_and_none_a_wrong_caller(samples):
    assert len(samples) > 500
    assert sum(map(is_named_and_whole, samples)) >= 0.98 * len(samples)
    assert not wrong_callers(samples)


def test_the_three_loops_have_their_order_and_their_lines(samples):
    frames = [calls[-1] for calls in map(calls_of, samples)
              if calls and calls[-1].function in ("scan", "price", "pack")]

    assert [name for name, _ in Counter(frame.function for frame in frames).most_common()] == [
        "scan", "price", "pack"]
    assert all(frame.line for frame in frames)
