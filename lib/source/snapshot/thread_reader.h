/* Reads one thread's registers, its stack and its interpreter's frames, all of one moment.
 *
 * /proc tells the stack pointer and the pc of a sleeping thread, so that is read where it lies, and
 * then shown not to have run meanwhile. For a running thread, and for any other register, it takes
 * a stop. For a job. */
#pragma once

#include "lang/chain/interpreter.h"
#include "source/snapshot/thread_copy.h"

struct thread_request {
	uint32_t pid;
	uint32_t tid;
	size_t stack_bytes; /* at most; with 0, none of its memory is read */
	bool may_stop;
	bool wants_registers;    /* worth a stop, also if it sleeps */
	bool wants_kernel_stack; /* without this, only that of an uninterruptible sleep is read */
	struct interpreter interpreter; /* to read a chain of, if it has a kind */
	struct chain_start start;
};

/* Why a reading lacks what was asked for. */
enum thread_gap {
	THREAD_GAP_NONE,
	THREAD_GAP_GONE,
	THREAD_GAP_DENIED,
	THREAD_GAP_TRACED,     /* another process holds it */
	THREAD_GAP_NO_PTRACE,  /* it may be read, but the stop was refused */
	THREAD_GAP_DISTURBING, /* a stop could have changed the result of its system call */
	THREAD_GAP_RESTLESS,   /* it was never still for long enough */
	THREAD_GAP_STALLED,    /* the job took too long, or had no turn before the end */
	THREAD_GAP_COUNT,
};

/* A zeroed one is empty. */
struct thread_reading {
	char state; /* the letter of ps, before any stop */
	uint32_t cpu;
	uint32_t tracer_pid;
	enum thread_gap gap;
	uint64_t time;              /* it was as given here at this moment */
	uint64_t stopped_ns;        /* 0 if it was not stopped */
	struct thread_copy copy;    /* no register is known if it could not be read */
	struct buffer kernel_stack; /* the text of /proc/TID/stack, or else of wchan */
};

void thread_read(struct machine *machine, const struct thread_request *request,
                 struct thread_reading *ret);
void thread_reading_deinit(struct thread_reading *reading);
