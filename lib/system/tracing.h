/* The requests of ptrace that the stepper, the sampler and the snapshot share. */
#pragma once

#include <elf.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "base/fd.h"

/* The bare system call, which takes numbers and tells a failed read from a word of ones. */
static inline long trace_request(long request, uint32_t tid, uint64_t address, uint64_t data)
{
	return syscall(SYS_ptrace, request, (long)tid, address, data);
}

/* Whether waitid has told of a tracee's stop, and not of its end. gVisor calls that a death by a
 * signal that does not exist. */
static inline bool trace_is_stop(const siginfo_t *info)
{
	return info->si_code == CLD_TRAPPED ||
	       (info->si_code == CLD_KILLED && info->si_status >= NSIG);
}

/* Fails with ENOEXEC for a 32-bit thread. */
static inline int trace_read_registers(uint32_t tid, struct user_regs_struct *ret)
{
	struct iovec room = { ret, sizeof(*ret) };

	if (trace_request(PTRACE_GETREGSET, tid, NT_PRSTATUS, (uintptr_t)&room) < 0)
		return -1;
	return room.iov_len == sizeof(*ret) ? 0 : fail_with(ENOEXEC);
}
