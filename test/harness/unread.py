"""Keeps a recording of the whole machine out of the memory of programs that no test started.

Such a prof may be started by a shell, a runtime or a terminal, where no option can be added. But
one that can neither make a BPF map nor call process_vm_readv reads no process, as with
--no-languages. Nor may it seize a thread with PTRACE_O_TRACEEXEC alone, as `prof threads` and the
ptrace sampler do and the stepper does not. A seccomp filter belongs to a thread and its children,
so one thread has it, and starts those commands."""

import ctypes
import functools
import os
import platform
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

SYS_BPF = {"x86_64": 321, "aarch64": 280}
SYS_PROCESS_VM_READV = {"x86_64": 310, "aarch64": 270}
SYS_PTRACE = {"x86_64": 101, "aarch64": 117}
BPF_MAP_CREATE, PTRACE_SEIZE, PTRACE_O_TRACEEXEC = 0, 0x4206, 0x10
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NUMBER_AT, FIRST_ARGUMENT_AT, FOURTH_ARGUMENT_AT = 0, 16, 40
# After EPERM from process_vm_readv, prof would read /proc/PID/mem.
ALLOW, FAIL_WITH_EACCES = 0x7fff0000, 0x0005000d


def refuse_reading() -> None:
    steps = [(LOAD_WORD, 0, 0, NUMBER_AT),
             (JUMP_IF_EQUAL, 0, 4, SYS_PTRACE[platform.machine()]),
             (LOAD_WORD, 0, 0, FIRST_ARGUMENT_AT), (JUMP_IF_EQUAL, 0, 7, PTRACE_SEIZE),
             (LOAD_WORD, 0, 0, FOURTH_ARGUMENT_AT), (JUMP_IF_EQUAL, 4, 5, PTRACE_O_TRACEEXEC),
             (JUMP_IF_EQUAL, 3, 0, SYS_PROCESS_VM_READV[platform.machine()]),
             (JUMP_IF_EQUAL, 0, 3, SYS_BPF[platform.machine()]),
             (LOAD_WORD, 0, 0, FIRST_ARGUMENT_AT), (JUMP_IF_EQUAL, 0, 1, BPF_MAP_CREATE),
             (RETURN, 0, 0, FAIL_WITH_EACCES), (RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    assert ctypes.CDLL(None).prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER),
                                   program) == 0


@functools.cache
def filtered_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, initializer=refuse_reading)


def without_reading(spawn: Callable[[], T]) -> T:
    """Only root has the right to BPF, or to set the filter."""
    return filtered_thread().submit(spawn).result() if os.geteuid() == 0 else spawn()
