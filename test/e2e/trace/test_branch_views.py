"""What report and script make of a stepped trace."""

import json
import re

OWN = {"detours", "ends_in_leaf", "leaf", "jumps_out", "handler", "loop"}
PLACE = r"[0-9a-f]+ \S+ \(\S+\)"


def calls_of(prof, *options):
    rows = json.loads(prof.run("report", "--json", *options).stdout)["calls"]
    return {(row["container"], row["dso"], row["sym"]): row["calls"] for row in rows}


def test_the_call_trace_survives_tail_calls_longjmp_and_signals(prof, workload):
    program = workload("detours", "-O2", "-foptimize-sibling-calls")
    prof.run("bts", "--step", "--from", "detours", program, 1)

    trace = prof.run("script", "--calls", "-F", "sym").stdout.splitlines()

    own = [line for line in trace if line.split()[0] in OWN]
    handler = own[5].removesuffix("handler [not called]")
    assert own == ["detours [running]", "  ends_in_leaf", "  leaf [tail call]", "  jumps_out",
                   "detours [unwound to]", f"{handler}handler [not called]", f"{handler}  leaf",
                   "  loop", "    leaf"]
    assert trace[trace.index("  raise@plt") + 1:].count("  raise [tail call]") == 1
    for line in prof.run("script").stdout.splitlines():
        assert re.search(rf" (call|jump|return) +{PLACE} => +{PLACE}$", line)
    assert "script --calls" in prof.error("report", "-g", status=2)


def test_a_loop_takes_under_two_bytes_a_branch(prof, workload, tmp_path):
    prof.run("bts", "--step", "--from", "loop", workload("detours"), 6000)

    report = prof.report(sort="sym_from,sym_to")

    assert report.samples(sym_from="loop", sym_to="leaf") == 2000
    assert (tmp_path / "prof.data").stat().st_size < 2 * report.samples()


def test_branches_are_named_inside_a_container(prof, workload, container, processes, tmp_path):
    box = container({"/detours": workload("detours", "-static")})
    runc = box.gated("/detours", 30)
    tracer = processes.start(prof.path, "bts", "--step", "-p", box.pid())
    tracer.wait_for((tmp_path / "prof.data").exists, "prof steps")
    runc.finish()
    tracer.finish()
    box.remove()

    assert calls_of(prof)[box.name, "detours", "leaf"] == 12
    edges = prof.report(sort="container,dso_from,sym_from,sym_to")
    assert edges.samples(container=box.name, dso_from="detours", sym_from="loop",
                         sym_to="leaf") == 10


def test_samples_have_no_call_trace(prof):
    prof.run("record", "true")
    assert "prof bts" in prof.error("script", "--calls", status=2)
