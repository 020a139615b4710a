/* What the sampler knows of one process, and one look at it. A look is a job, and has the watch to
 * itself meanwhile. */
#pragma once

#include "lang/chain/interpreter.h"
#include "lang/chain/plan.h"
#include "source/ptrace/activity.h"
#include "source/ptrace/code_watch.h"
#include "source/ptrace/thread_files.h"
#include "source/ptrace/trace_rights.h"
#include "source/ptrace/unsampled.h"
#include "source/snapshot/thread_copy.h"

struct watched_thread {
	uint32_t tid;
	struct thread_files files;
	struct activity activity;
	bool has_sample;
	uint64_t looked_at;
	uint64_t spared_until_ns; /* a CPU time, before which it is not stopped */
	uint64_t faults;          /* up to its last sample */
	uint64_t rests_from;      /* a tick */
	char comm[COMM_SIZE]; /* as the pipeline knows it; empty if that may not know the thread */
};

/* Set `pid`, and begin `code`, in a zeroed one. */
struct watch {
	uint32_t pid;
	VEC(struct watched_thread) threads; /* by tid */
	bool has_chosen_threads;            /* by -t: no others are looked for */
	size_t busy_threads;                /* the rest have not run for a while, and rest */
	unsigned refusals;                  /* in a row */
	uint64_t refused_until;
	struct trace_refusal refusal;
	struct code_watch code;
	struct family_time family;
	struct thread_copy scratch; /* so that no thread waits for our page faults */
	struct chain_plan plan;
	uint64_t plan_instance;
};

/* What is the same for all looks of one tick. */
struct tick {
	uint64_t number;
	uint64_t due_at;
	uint64_t period_ns;
	uint64_t stride; /* a thread that rests is looked at once in this many ticks */
	size_t stack_bytes;
	uint32_t command_pid;
	bool wants_callers;
	bool has_schedstat;
	bool has_spare_fds;
	bool keeps_setuid; /* a setuid program that we trace still gets its privileges */
};

/* An event with what it points to. */
struct owned_event {
	struct event event;
	char *text;
	bool is_first_sample; /* of its thread */
	struct thread_copy copy;
};

struct look {
	struct watch watch;
	struct tick tick;
	bool may_stop;
	bool is_left_alone;             /* its other threads have just ended */
	bool is_baseline;               /* what its threads have used so far does not count */
	struct interpreter interpreter; /* to read chains of, if it has a kind */
	struct chain_start start;

	/* The answer. */
	bool has_ended;
	VEC(struct owned_event *) events; /* in order */
	struct family_gain gain;
	uint64_t used_ns;
	uint64_t refused_ns; /* of that, by threads that could not be stopped */
};

static inline struct owned_event *look_add_event(struct look *look, enum event_type type,
                                                 uint32_t tid, uint64_t time)
{
	struct owned_event *owned = xcalloc(1, sizeof(*owned));

	owned->event = (struct event){ type, look->watch.pid, tid, .time = time };
	vec_push(&look->events, owned);
	return owned;
}

static inline void owned_event_free(struct owned_event *owned)
{
	thread_copy_deinit(&owned->copy);
	free(owned->text);
	free(owned);
}
