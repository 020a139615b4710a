/* A scripted machine. Its processes change only when a test says so, and its clock moves only while
 * the pipeline waits. A job runs on the test's own thread, when its delay has passed.
 *
 * Every program has the functions NAME_main, NAME_hot and NAME_cold at the same addresses, so a
 * sample that is given the wrong maps shows a wrong name. Only main has an unwind rule; the others
 * keep a frame pointer. PYTHON_PATH is the interpreter of fake_python.h, and hot its evaluator. A
 * stack is whole once the program's tables are there. */
#pragma once

#include "base/map.h"
#include "fake_python.h"
#include "machine/machine.h"

#define PROGRAM_PC 0x400000
#define PROGRAM_BYTES 0x1000
#define MAIN_PC (PROGRAM_PC + 0x110)
#define HOT_PC (PROGRAM_PC + 0x210)
#define COLD_PC (PROGRAM_PC + 0x310)
#define PLUGIN_PC 0x500000
#define VDSO_PC 0x7ff000
#define JIT_PC 0x7f0000
#define KERNEL_TEXT_PC 0xffffffff81000000
#define KERNEL_PC (KERNEL_TEXT_PC + 0x10) /* in the function `idle` */
#define HOST_MNT 1
#define PYTHON_PATH "/bin/python"
#define JVM_PATH "/lib/libjvm.so"

#define MS NS_PER_MS
#define FOR_EVER UINT32_MAX

struct fake_process {
	uint32_t pid;
	const char *program;  /* its path; NULL if it maps none */
	const char *jit_map;  /* the text of its perf map, or NULL */
	const char *jit_dump; /* likewise, of `jit_dump_len` bytes */
	size_t jit_dump_len;
	uint64_t jit_written_ns; /* the time of those files, on the wall clock */
	bool has_jit_code;
	struct user_place sleeps_at;
	struct thread_queueing queueing;
	const struct memory *memory; /* may be NULL */
	const char *at_plugin_pc;    /* the path of what is mapped there, or NULL */
	uint32_t box;                /* 0 on the host */
};

/* A container, whose files and runtime's state go with its last process. */
struct box {
	char *cgroup;
	size_t table_bytes; /* what each of its programs' tables claim to take */
	size_t rule_nops;   /* if not 0, cold has an unwind rule with so many idle instructions */
};

/* The next `count` jobs of that class begin so late. Past their time limit they stall. */
struct delay {
	const char *class;
	uint64_t ns;
	uint32_t count;
};

struct waiting_job {
	struct job *job;
	uint64_t due_at;
	bool stalls;
};

struct world {
	struct machine machine;
	uint64_t now;
	struct map processes;
	struct map ended;      /* the last process of each pid, for the files that it left */
	VEC(struct box) boxes; /* the first stands for the host */
	VEC(struct delay) delays;
	VEC(struct waiting_job) jobs;
	VEC(uint64_t) signal_times;
	struct interpreter jvm; /* what the file at JVM_PATH holds */
	bool has_side_band;     /* its source has some to send */
	struct buffer job_log;  /* each job's class as it is submitted, and a semicolon */
};

void world_init(struct world *world);
void world_deinit(struct world *world);
/* Finishes all jobs as stalled. */
void world_drop_jobs(struct world *world);
uint64_t cgroup_id_of_box(uint32_t box);
size_t open_descriptors(void);
