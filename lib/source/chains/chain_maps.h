/* What the BPF programs that take chains share with each other and with the recorder.
 *
 * One small program, the entry, is attached to the sampling events. If the sampled process is in
 * `processes`, it passes on to the program for that build of interpreter, by a tail call. That
 * writes the chain into the CPU's ring of samples, where it lands just before its sample. */
#pragma once

#include "bpf/assembler.h"
#include "lang/chain/plan.h"
#include "source/source.h"

#define MAX_FOLLOWED_PROCESSES 8192
#define HINT_SLOTS 4096
/* A longer chain goes out in several records. A CPU's value in a map may have 32 KiB. */
#define PIECE_BYTES (24 * KIB)
#define MAX_FRAME_BYTES (TEXT_SLOTS * (MAX_TEXT_BYTES + 8) + (KEPT_VARIABLES + 1) * 8)

/* Descriptors. They do not change once they are made, so a job may have a copy. */
struct chain_maps {
	int processes; /* struct chain_target, by the pid in the first pid namespace */
	int programs;  /* by struct chain_target's `program` */
	int scratch;   /* struct scratch, for each CPU */
	int hints;     /* struct hint, by the low bits of the tid */
	int outputs;   /* an event for each CPU */
};

/* Where a thread's state was at its last sample, which mostly spares the search for it. */
struct hint {
	uint64_t kernel_ids;
	uint64_t thread;
};

enum stage {
	STAGE_NEW,
	STAGE_SEARCHING,
	STAGE_WALKING,
};

/* The stack does not survive a tail call, so all state is here. The kernel runs only one tracing
 * program at a time on a CPU. */
struct scratch {
	uint64_t variables[VARIABLE_COUNT];
	uint64_t stage;
	uint64_t count; /* of threads, and then of frames */
	uint64_t sent_bytes;
	/* The entry zeroes all above. */
	uint64_t used_bytes;
	uint64_t program;
	uint64_t kernel_ids;
	uint64_t last_address;
	uint64_t ahead_address; /* these two tell what the block has, if it was read ahead */
	uint64_t ahead_len;
	uint8_t block[MAX_READ_BYTES];
	uint8_t out[PIECE_BYTES + 2 * MAX_FRAME_BYTES];
};

#define SCRATCH_AT(field) ((int)offsetof(struct scratch, field))
#define VARIABLE_AT(variable) ((int)((variable) * sizeof(uint64_t)))
#define WORD_BYTES 8

/* These registers hold the same in every part of both programs. */
#define CONTEXT R6
#define SCRATCH R7

/* Both return a descriptor, or -1 with errno. `pid_device` is that of the files in /proc/PID/ns.
 * With `tells_ids`, the sample of a process that is not followed gets an empty chain, which has the
 * process's key. */
int entry_program_load(const struct chain_maps *maps, uint64_t pid_device, bool tells_ids);
int chain_program_load(const struct chain_maps *maps, const struct chain_plan *plan);
