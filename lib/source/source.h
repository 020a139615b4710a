/* Where events come from. The pipeline calls a source from its main thread, and the source calls
 * the sink back. Its forms:
 *
 *   source/perf/perf_source.c          this machine's perf events
 *   source/uprobes/probe_source.c      the same, with probes
 *   source/snapshot/sleeper_source.c   the same, with threads that are asleep already
 *   branch/branch_source.c             the same, with a branch trace
 *   source/ptrace/ptrace_source.c      threads that are stopped at each tick
 *   source/snapshot/snapshot_source.c  each thread once, for `prof threads`
 *   source/perfdata/perf_data_source.c a perf.data file, which one `drain` reads whole
 *   test/replay/                       a script
 */
#pragma once

#include "base/error.h"
#include "base/fd.h"
#include "model/rows.h"
#include "source/event.h"

typedef VEC(uint32_t) pid_list;

/* What a sample is a sample of: cpu-clock at 997 Hz, one probe, time off the CPU. */
struct sample_kind {
	char *name;           /* NULL if it has no samples */
	struct event_row row; /* without its name */
	bool takes_chains;    /* the chain taker can serve it */
};

/* What the kernel has accounted to a source's target since the start. */
struct cpu_reading {
	uint64_t cpu_ns;
	uint64_t missed_weight; /* counted by the events of threads that ended, but in no sample */
	uint64_t unseen_exits;  /* of threads whose last moments `cpu_ns` lacks */
	uint64_t skipped_samples; /* at most, while a chain taker ran; lost ones are among them */
};

/* A source's way to the CPU time that its samples stand for. The first member of each form. */
struct cpu_meter {
	uint32_t kind;  /* of those samples */
	uint32_t scope; /* ACCOUNT_TARGET or ACCOUNT_CPUS */
	uint64_t started_at;
	/* Whether every task in a cgroup is sampled, wherever it runs. */
	bool (*covers)(const struct cpu_meter *meter, const char *cgroup);
	/* Never waits for a target. Returns false if it cannot tell. */
	bool (*read)(struct cpu_meter *meter, struct cpu_reading *ret);
};

#define MAX_CHAIN_PROGRAMS 64

/* What a chain taker must know of a process. */
struct chain_target {
	uint64_t instance; /* these three as in struct chain_start */
	uint64_t root;
	uint64_t known_object;
	uint32_t pid_inode; /* of its pid namespace */
	uint32_t program;
};

struct chain_plan;

/* A source's way to give samples their interpreters' chains of frames. It knows a process by a key.
 * If that is not its pid, then each of its samples has a chain, if only an empty one, which tells
 * the key. The first member of each form. */
struct chain_taker {
	bool keys_are_pids;
	/* Once, before the others. From then on the kernel may skip samples. */
	enum language_gap (*start)(struct chain_taker *taker);
	/* For a job. `number` is below MAX_CHAIN_PROGRAMS. */
	enum language_gap (*load)(const struct chain_taker *taker, const struct chain_plan *plan,
	                          uint32_t number);
	/* Returns false if it has no room. A NULL target ends the following. */
	bool (*follow)(struct chain_taker *taker, uint32_t key, const struct chain_target *target);
	/* For a thread whose samples lack chains, since it inherited its events before the start.
	 */
	void (*cover)(struct chain_taker *taker, uint32_t tid);
};

struct buffer;

/* The pipeline's way to walk a sample on one of a source's threads, during a round. `walk` appends
 * whole words, or nothing. The source sends them as the sample's `walked`, unless it has changed
 * the sample since. */
struct walk_ahead {
	void (*walk)(void *context, size_t walker, const struct event *sample, struct buffer *ret);
	void *context;
};

/* What the pipeline must know of a source. The source owns it, and may add kinds as it goes. */
struct source_info {
	VEC(struct sample_kind) kinds;
	name_list notes;    /* what it had to do without */
	bool follows_tasks; /* it sees only `processes` and their children */
	bool tells_moves;   /* it sees only some cgroups, which had `processes` at the start */
	pid_list processes;
	uint32_t command_pid;     /* of a COMMAND that has yet to exec; or 0 */
	bool reports_kernel_code; /* every load and unload of a BPF program on the machine */
	bool checks_maps;         /* it compares what it has told with /proc by itself */
	bool tells_wakeups;       /* once it has started: of every thread whose waits it samples */
	bool samples_faults;      /* for --memory */
	struct cpu_meter *meter;  /* or NULL; with one, events are on the machine's clock */
	struct chain_taker *chain_taker; /* or NULL; the same */
	size_t walkers;                  /* its threads that walk samples ahead */
	struct walk_ahead walk_ahead;    /* the pipeline's to set */
	/* The longest time between two rounds: while nothing happens, while samples come, and after
	 * a process has changed or a job has ended. */
	uint64_t idle_round_ns;
	uint64_t busy_round_ns;
	uint64_t news_round_ns;
	/* When the side-band is to be drained although no descriptor says so; or 0. While it is
	 * paused, nothing else is a reason to drain it. */
	uint64_t side_band_due_at;
	bool is_side_band_paused;
};

enum drain {
	DRAIN_SIDE_BAND, /* only that, since a process's files may be about to vanish */
	DRAIN_ROUND,     /* everything so far, and then an EVENT_ROUND */
};

/* The first member of each form. */
struct source {
	struct source_info *info;
	/* Side-band events flow before this, and samples after it. Returns 0, -1, or 1 if it waits
	 * for a job and is to be called again. */
	int (*start)(struct source *source, struct error *err);
	/* Appends the descriptors that become readable when that kind of drain is due. */
	void (*add_fds)(struct source *source, enum drain drain, pollfd_list *fds);
	void (*drain)(struct source *source, enum drain drain, struct event_sink sink);
	/* Lets go of the targets and drains a last round. Fails, after that, if it broke off. */
	int (*stop)(struct source *source, struct event_sink sink, struct error *err);
};

static inline void source_info_deinit(struct source_info *info)
{
	vec_each(kind, &info->kinds)
		free(kind->name);
	vec_free(&info->kinds);
	vec_free(&info->processes);
	name_list_deinit(&info->notes);
}
