/* Replay tests: a script's events go through the real pipeline, encoder and reader, on the machine
 * of world.h, and the report is compared with the expected one. They need no root and never sleep.
 *
 * The recorder runs only inside `pass`, `start` and `stop`. So whatever a script does between two
 * of those has all happened by the time the recorder looks, as on a loaded machine.
 *
 * The variable WALKERS gives the source that many walkers, which must change no report. */
#pragma once

#include "check.h"
#include "pipeline/pipeline.h"
#include "scene.h"
#include "store/encoder.h"
#include "world.h"

#define SHELL 10 /* a process of the host, /bin/sh, that every script starts with */
#define WALL_OFFSET (1700000000 * NS_PER_S)

enum {
	KIND_CLOCK,
	KIND_OFF_CPU,
};

struct replay {
	struct source source;
	struct source_info info;
	struct world world;
	glob_list containers;
	struct pipeline pipeline;
	struct list side_band; /* events that the source has yet to send */
	struct list samples;
	bool loses_side_band;     /* the script's to set, as the three below */
	uint64_t closing_losses;  /* told after the last round */
	bool lacks_cgroup_ids;    /* in samples, as with cgroup v1 */
	uint64_t source_ready_at; /* until then its `start` asks to be called again */
	struct profile profile;
	struct encoder encoder;
	struct buffer file;
	uint64_t flushed_at;
	size_t descriptors;  /* that were open at the beginning */
	struct scene report; /* the recording as a reader has it, after `stop` */
};

#define auto_replay __attribute__((cleanup(replay_deinit)))

void replay_init(struct replay *replay);
/* It checks that the pipeline has left no descriptor open. */
void replay_deinit(struct replay *replay);

/* The recorder. */
void start(struct replay *replay);
void pass(struct replay *replay, uint64_t ns);
void stop(struct replay *replay);
void delay_jobs(struct replay *replay, const char *class, uint64_t ns, uint32_t count);
/* How many of that class have been submitted. */
size_t count_jobs(struct replay *replay, const char *class);

/* The processes. Each action takes a microsecond, and sends the kernel's events for it. */
uint32_t make_container(struct replay *replay, const char *name);
struct fake_process *do_fork(struct replay *replay, uint32_t parent, uint32_t pid);
void do_exec(struct replay *replay, uint32_t pid, const char *program);
/* What a runtime does: a fork of SHELL, a move into the container, which has no event, and an exec.
 */
struct fake_process *run_in(struct replay *replay, uint32_t box, uint32_t pid, const char *program);
void do_map(struct replay *replay, uint32_t pid, uint64_t pc, const char *path);
void do_exit(struct replay *replay, uint32_t pid);
/* Gives the process's perf map that text, as of now. */
void write_jit_map(struct replay *replay, struct fake_process *process, const char *text);
/* Queues a copy of any event, at the present time, and returns that copy. */
struct event *tell(struct replay *replay, struct event event);
/* A sample at `pc`, called from the program's main. It returns the event, which can be changed. */
struct event *sample_at(struct replay *replay, uint32_t pid, uint64_t pc);
void sample(struct replay *replay, uint32_t pid, unsigned count);

/* The report, after `stop`: the folded stacks in any order, and a part of the text. */
void check_stacks(struct replay *replay, const char *folded);
void check_report(struct replay *replay, const char *part);
