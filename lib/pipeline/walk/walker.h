/* The second stage of a sample: its registers, stack bytes and chains to a list of frames. A walk
 * only reads the maps and the tables as they are. It starts no job and adds no row, and if a file's
 * tables or a VM's facts are missing it says so. */
#pragma once

#include "lang/language.h"
#include "pipeline/walk/runtimes.h"

/* A walked stack, innermost first. It borrows its frames. */
struct trace {
	const struct walk_frame *frames;
	size_t depth;
	size_t kernel_depth;
	enum walk_end end;
};

/* For one thread. A zeroed one serves for walks, and vm_frames.h needs the languages too. */
struct walker {
	const language_list *languages;
	struct rule_slot *rules; /* a cache by image and offset, which replicas thus share */
	struct runtimes runtimes;
	bool may_wait; /* the owner's to set: a walk that lacks something will be done again */
	uint64_t walks;
	frame_list frames;
};

/* With `missing` or `vm`, a later walk may do better. */
struct walk_result {
	struct trace trace; /* valid until the next walk */
	struct mapped_file *missing;
	struct vm_process *vm; /* its facts may have been lacking */
	bool may_have_vm;      /* also if no VM is read */
};

struct walk_result walker_walk(struct walker *walker, const struct sample_event *sample,
                               const struct address_space *space);
void walker_deinit(struct walker *walker);
/* The bits of a process's return addresses that may hold a signature, on arm64. */
uint64_t walker_signature_bits(const struct maps *maps);
