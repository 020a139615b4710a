"""Each table of offsets against that version's own headers or binary."""

import re

import pytest

from harness.build import output_of
from harness.interpreters import VERSIONS, Interpreter, builds

PYTHON_HEADERS = """#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
"""
PHP_FIELDS = {
    "globals.frame": "zend_executor_globals.current_execute_data",
    "frame.instruction": "zend_execute_data.opline", "frame.function": "zend_execute_data.func",
    "frame.flags": "zend_execute_data.This.u1.type_info",
    "frame.previous": "zend_execute_data.prev_execute_data",
    "function.type": "zend_op_array.type", "function.flags": "zend_op_array.fn_flags",
    "function.name": "zend_op_array.function_name", "function.class": "zend_op_array.scope",
    "function.length": "zend_op_array.last", "function.instructions": "zend_op_array.opcodes",
    "function.file": "zend_op_array.filename", "class.name": "zend_class_entry.name",
    "instruction.line": "zend_op.lineno", "instruction.size": "zend_op",
    "string.type": "zend_string.gc.u.type_info", "string.length": "zend_string.len",
    "string.text": "zend_string.val"}
RUBY_FIELDS = {
    "thread.next": "rb_thread_struct.lt_node", "thread.vm": "rb_thread_struct.vm",
    "thread.context": "rb_thread_struct.ec", "thread.native": "rb_thread_struct.nt",
    "context.stack": "rb_execution_context_struct.vm_stack",
    "context.stack_words": "rb_execution_context_struct.vm_stack_size",
    "context.frame": "rb_execution_context_struct.cfp",
    "frame.pc": "rb_control_frame_t.pc", "frame.iseq": "rb_control_frame_t.iseq",
    "frame.environment": "rb_control_frame_t.ep", "frame.size": "rb_control_frame_t",
    "iseq.body": "rb_iseq_struct.body", "body.words": "rb_iseq_constant_body.iseq_size",
    "body.bytecode": "rb_iseq_constant_body.iseq_encoded",
    "body.path": "rb_iseq_constant_body.location.pathobj",
    "body.label": "rb_iseq_constant_body.location.label",
    "body.first_line": "rb_iseq_constant_body.location.first_lineno",
    "body.lines": "rb_iseq_constant_body.insns_info",
    "method.definition": "rb_callable_method_entry_struct.def",
    "method.owner": "rb_callable_method_entry_struct.owner",
    "definition.serial": "rb_method_definition_struct.method_serial"}
# From 3.3 on nothing describes these. Without them no sample would have its frames or lines.
RUBY_FIELDS_IN_HEADER = {
    "vm.main_thread": "rb_vm_struct.ractor.main_thread",
    "native.pthread": "rb_native_thread.thread_id",
    "body.line_count": "rb_iseq_constant_body.insns_info.size",
    "body.line_index": "rb_iseq_constant_body.insns_info.succ_index_table",
    "line.size": "iseq_insn_info_entry"}
RUBY_PUBLIC_FIELDS = {
    "string.length": "RString.as.heap.len", "string.pointer": "RString.as.heap.ptr",
    "string.embedded": "RString.as.embed.ary", "array.pointer": "RArray.as.heap.ptr",
    "array.embedded": "RArray.as.ary"}
# The compiler that 3.3 and 3.4 have in Ruby knows the C structs.
ASK_RJIT = """ARGV.each_slice(2) do |row, path|
  name, *fields = path.split('.')
  type, at = RubyVM::RJIT::C.send(name), 0
  fields.each do |field|
    at += type.offsetof(field.to_sym)
    type = RubyVM::RJIT::C.rb_iseq_location_t
  end
  puts "#{row} #{fields.empty? ? type.size : at}"
end"""


def python_fields(minor):
    frame = "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject"

    def since(*choices):
        """Of (first minor version, value), the newest that applies."""
        return [value for first, value in choices if minor >= first][-1]

    fields = {
        "runtime.interpreter": "_PyRuntimeState.interpreters.head",
        "interpreter.next": "PyInterpreterState.next",
        "interpreter.thread": "PyInterpreterState." + since((8, "tstate_head"),
                                                            (11, "threads.head")),
        "thread.next": "PyThreadState.next",
        "thread.id": "PyThreadState." + since((8, "thread_id"), (12, "native_thread_id")),
        "thread.frame": "PyThreadState." + since((8, "frame"), (11, "cframe"),
                                                 (13, "current_frame")),
        "cframe.frame": since((8, None), (11, "_PyCFrame.current_frame"), (13, None)),
        "cframe.previous": since((8, None), (11, "_PyCFrame.previous"), (13, None)),
        "frame.previous": f"{frame}." + since((8, "f_back"), (11, "previous")),
        "frame.code": f"{frame}." + since((8, "f_code"), (13, "f_executable")),
        "frame.instruction": f"{frame}." + since((8, "f_lasti"), (11, "prev_instr"),
                                                 (13, "instr_ptr")),
        "frame.owner": since((8, None), (11, f"{frame}.owner")),
        "frame.is_entry": since((8, None), (11, f"{frame}.is_entry"), (12, None)),
        "object.type": "PyObject.ob_type", "code.file": "PyCodeObject.co_filename",
        "code.name": "PyCodeObject." + since((8, "co_name"), (11, "co_qualname")),
        "code.first_line": "PyCodeObject.co_firstlineno",
        "code.line_table": "PyCodeObject." + since((8, "co_lnotab"), (10, "co_linetable")),
        "code.first_traceable": since((8, None), (11, "PyCodeObject._co_firsttraceable")),
        "code.bytecode": since((8, None), (11, "PyCodeObject.co_code_adaptive")),
        "bytes.length": "PyVarObject.ob_size", "bytes.content": "PyBytesObject.ob_sval",
        "bytes.hash": "PyBytesObject.ob_shash",
        "string.length": "PyASCIIObject.length", "string.state": "PyASCIIObject.state",
        "string.ascii_text": "PyASCIIObject", "string.other_text": "PyCompactUnicodeObject"}
    return fields


def rows_in(text):
    return dict(line.split(" ", 1) for line in text.splitlines())


def ask_compiler(interpreter, headers, fields, directory):
    """A field is "TYPE.MEMBER" for an offset, "TYPE" for a size, or None for a row without use."""
    def expression(path):
        name, _, member = path.partition(".")
        kind = f"struct {name}" if interpreter.language == "ruby" and name[-2:] != "_t" else name
        return f"__builtin_offsetof({kind}, {member})" if member else f"sizeof({kind})"

    prints = "".join(f'__builtin_printf("{row} %d\\n", (int){expression(path) if path else 0});'
                     for row, path in fields.items())
    (directory / "ask.c").write_text(f"{headers}\nint main(void) {{ {prints} }}")
    interpreter.compile("-w", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections",
                        *(f"-I{path}/internal/mimalloc" for path in interpreter.headers),
                        "-o", directory / "ask", directory / "ask.c")
    return rows_in(output_of(directory / "ask"))


def ruby_offsets(ruby, directory):
    if ruby.version >= (3, 3):
        public = {**RUBY_PUBLIC_FIELDS, "string.length": "RString.len"}
        words = [word for pair in RUBY_FIELDS.items() for word in pair]
        return {**ask_compiler(ruby, "#include <ruby.h>", public, directory),
                **rows_in(output_of(ruby.program, "--rjit-disable", "-e", ASK_RJIT, *words))}
    fields = {**RUBY_FIELDS, **RUBY_FIELDS_IN_HEADER, **RUBY_PUBLIC_FIELDS}
    if ruby.version == (3, 1):
        fields.update({"thread.native": None, "native.pthread": "rb_thread_struct.thread_id"})
    header = next(ruby.headers[1].glob("rb_mjit_min_header-*.h"))
    return ask_compiler(ruby, f'#include "{header}"', fields, directory)


def true_offsets(interpreter, directory):
    if interpreter.language == "ruby":
        return ruby_offsets(interpreter, directory)
    if interpreter.language == "php":
        return ask_compiler(interpreter, "#include <php.h>", PHP_FIELDS, directory)
    return ask_compiler(interpreter, PYTHON_HEADERS, python_fields(interpreter.version[1]),
                        directory)


@pytest.mark.parametrize("name", builds(*VERSIONS))
def test_a_table_has_the_versions_own_offsets(name, tool, tmp_path):
    interpreter = Interpreter(name)
    found = rows_in(output_of(tool("interpreter_layout"), interpreter.own_file))
    rows = {row: value for row, value in found.items() if re.match(r"(?!evaluator)\w+\.", row)}
    if interpreter.language == "ruby" and interpreter.version >= (3, 3):
        rows = {row: value for row, value in rows.items() if row not in RUBY_FIELDS_IN_HEADER}

    assert "%d.%d" % interpreter.version in found["release"] and found["libc"] == "glibc"
    assert rows == true_offsets(interpreter, tmp_path)


@pytest.mark.parametrize("name", builds(*VERSIONS)[3:])
def test_the_evaluators_cold_part_is_found_without_its_symbol(name, tool, tmp_path):
    interpreter = Interpreter(name)
    output_of("strip", "-o", tmp_path / "stripped", interpreter.own_file)
    found = rows_in(output_of(tool("interpreter_layout"), tmp_path / "stripped"))
    evaluator = r"^(\w+) [tT] (?:_PyEval_EvalFrameDefault|execute_ex|rb_vm_exec)(?:\.cold)?$"
    named = re.findall(evaluator, output_of("nm", interpreter.own_file), re.M)
    is_exported = interpreter.language != "ruby" or interpreter.version < (3, 3)

    assert {int(start) for row, start in found.items() if row.startswith("evaluator")} == {
        int(start, 16) for start in named if is_exported}


@pytest.mark.parametrize("name", builds(*VERSIONS))
def test_the_plain_reader_follows_the_same_table(name, processes):
    interpreter = Interpreter(name)
    method = "Till.größe" if interpreter.version >= (3, 11) else "größe"
    frames = [re.sub(r" /\S*/", " ", line) for line in interpreter.read_asleep(processes)]

    assert frames == {
        "python": [f"{method} asleep.py 3", "<module> asleep.py 4"],
        "ruby": ["block in Till.größe asleep.rb 3", "Till.größe asleep.rb 3", "<main> asleep.rb 4"],
        "php": ["Till::größe asleep.php 3", "{main} asleep.php 4"]}[interpreter.language]


@pytest.mark.parametrize("library,compiler", [("glibc", "gcc"), ("musl", "musl-gcc")])
def test_a_pthread_has_its_tid_where_prof_looks(library, compiler, tool, tmp_path):
    at = rows_in(output_of(tool("interpreter_layout"), "--tids"))[library]
    (tmp_path / "tid.c").write_text(
        "#include <pthread.h>\n#include <unistd.h>\nint main(void) { "
        f"return *(int *)((char *)pthread_self() + {at}) != getpid(); }}")
    output_of(compiler, "-o", tmp_path / "tid", tmp_path / "tid.c")

    assert output_of(tmp_path / "tid") == ""
