"""Programs that tempt a profiler into a wrong line, or into reading too many."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness.interpreters import VERSIONS, Interpreter, builds, read_samples
from harness.prof import recorder_of

pytestmark = pytest.mark.root

# The hash is made by one instruction, which a jump leads to.
JUMPS_OVER_A_LINE = """def price(is_free)
  if is_free
    raise 'never'
  end
  { a: 1, b: 2, c: 3, d: 4, e: 5, f: 6, g: 7, h: 8, i: 9, j: 10 }
end
10_000.times { price(false) } while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 1
"""
# The last line of `made` is 13 or 23, as its caller says. All else about it stays the same.
COMPILES_ANEW = {
    "python": """import time
def run(blanks, turns):
    scope = {}
    exec(compile("def made(turns):" + "\\n" * blanks + " for _ in range(turns): pass", "made.py",
                 "exec"), scope)
    scope.pop("made")(turns)
def on_13(turns): run(12, turns)
def on_23(turns): run(22, turns)
while time.process_time() < 1:
    for caller in on_13, on_23:
        for turns in [2_000_000] + [20_000] * 100: caller(turns)
""",
    "ruby": """def run(blanks, turns)
  eval("#{"\\n" * blanks}turns -= 1 while turns > 0", binding, 'made.rb')
  GC.start(full_mark: false)
end
def on_13(turns) = run(12, turns)
def on_23(turns) = run(22, turns)
while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 1
  %i[on_13 on_23].product([4_000_000, *[40_000] * 100]) { |caller, turns| send(caller, turns) }
end
"""}
# Each of its 60 frames has a line for each of a million instructions.
HUGE_TABLES = """import time, types
def descend(depth):
    if depth: return copies[depth - 1](depth - 1)
    print("ready", flush=True)
    while True: pass
code = descend.__code__.replace(co_linetable=b"\\xd8" * (1 << 20))
copies = [types.FunctionType(code.replace(co_qualname=f"f{i}"), globals()) for i in range(60)]
descend(60)
"""


def builds_of(*languages):
    return [build for build in builds(*VERSIONS)
            if getattr(build, "values", [build])[0].startswith(languages)]


@pytest.mark.parametrize("name", builds_of("ruby"))
def test_a_line_that_is_jumped_over_has_no_time(prof, tmp_path, name):
    (tmp_path / "jump.rb").write_text(JUMPS_OVER_A_LINE)
    prof.run("record", Interpreter(name).program, "--disable-gems", "jump.rb")
    lines = Counter(frame.line for sample in read_samples(prof) for frame in sample.interpreted
                    if frame.function == "price")

    assert lines.total() >= 100 and not lines[3]


@pytest.mark.parametrize("name", builds_of("python", "ruby"))
def test_code_that_is_compiled_anew_does_not_get_the_lines_of_the_code_before(prof, tmp_path, name):
    interpreter = Interpreter(name)
    script = tmp_path / interpreter.script.name
    script.write_text(COMPILES_ANEW[interpreter.language])
    prof.run("record", interpreter.program, script)
    made = Counter((caller, sample.interpreted[-1].name, sample.interpreted[-1].line)
                   for sample in read_samples(prof) for caller in sample.functions
                   if caller.startswith("on_") and sample.interpreted[-1].file.startswith("made."))

    assert made.total() >= 100
    assert not [(caller, line) for caller, _, line in made if line > 1 and caller != f"on_{line}"]
    assert not [name for _, name, _ in made if "#<" in name]


def test_huge_tables_of_lines_take_little_memory(prof, processes):
    target = processes.gated("/usr/bin/python3", "-c", HUGE_TABLES)
    recorder = prof.start("-p", target.pid)
    recorder.wait_for(lambda: prof.report(sort="sym").samples(sym="f0") > 500, "it has frames")
    status = Path(f"/proc/{recorder_of(recorder.pid)}/status").read_text()

    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 100 * 1024
