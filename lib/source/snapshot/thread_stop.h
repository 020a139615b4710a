/* Stops one thread for a moment with ptrace. The thread is seized, interrupted and detached anew
 * each time, and no signal is sent. So if prof dies at any point, the kernel lets it run on.
 *
 * The tracer is the calling thread, which must be a job's: the wait for the stop has no limit of
 * its own. */
#pragma once

#include "unwind/state.h"

/* A read or a getrandom that has returned less than was asked for, perhaps for the stop. */
struct cut_read {
	uint64_t len; /* as asked for; 0 if there is none */
	int fd;       /* -1 for getrandom */
};

struct stop_request {
	uint32_t pid;
	uint32_t tid;
	uint32_t own_child;   /* a process whose end the main thread waits for; or 0 */
	bool is_on_other_cpu; /* and so will stop in a moment */
};

struct thread_stop {
	uint32_t tid;
	uint32_t own_child;
	int signal;      /* that it was about to take, and gets when it goes on; or 0 */
	bool is_in_call; /* at the end of a system call; arm64 does not tell */
	bool is_32_bit;
	struct cut_read cut_read;
	struct registers registers; /* none is known for a 32-bit thread */
};

/* Sets errno on failure, and the thread is then not held. */
int thread_stop(struct stop_request request, struct thread_stop *ret);
/* Has that read begin anew, if it is of zeros or of random bytes, since programs such as dd count
 * on getting all of those. It takes the thread's directory in /proc, and returns whether it did. */
bool thread_repeat_read(const struct thread_stop *stop, int thread);
void thread_resume(const struct thread_stop *stop);
/* Whether a stop could change the result of the call that a thread sleeps in. It takes the thread's
 * directory in /proc, and the text of its file `syscall`. */
bool stop_would_disturb(int thread, struct cursor call);
