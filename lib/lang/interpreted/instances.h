/* The interpreters that run on the machine, and the processes that the chain taker follows.
 *
 * An instance is an interpreter's file at one load address in one mount namespace, so a process
 * shares it with those that it forks. The first sample that shows one starts the taker, and has a
 * job load the program for its build. Main thread only. */
#pragma once

#include "lang/chain/chain_reader.h"
#include "process/tasks.h"

struct chain_program;

struct instance {
	uint64_t key;
	uint64_t image_key;
	uint64_t pc; /* any in its code, and where that is in its file */
	uint64_t off;
	uint64_t bias;
	uint32_t mnt_inode;
	struct interpreter interpreter;
	struct chain_program *program; /* NULL if `gap` is set */
	enum language_gap gap;
	uint64_t root; /* 0 until it is found */
	struct pending root_search;
	unsigned root_searches;
	unsigned processes; /* that are followed */
	bool is_used;       /* since the last tidying */
};

/* Set the first three in a zeroed one. It must not move. */
struct instances {
	struct machine *machine;
	const struct tasks *tasks;
	const struct source_info *info;
	bool has_started;
	enum language_gap start_gap;
	uint64_t started_at;
	struct map programs; /* by the hash of their plan */
	struct map by_key;
	struct map followed; /* by pid */
};

/* NULL unless the address is in an interpreter's code, or with no room for another. */
struct instance *instances_at(struct instances *instances, const struct address_space *space,
                              uint64_t pc);
/* The one that a chain names, if the process had it mapped at that time. */
struct instance *instances_get(struct instances *instances, const struct address_space *space,
                               uint64_t key);
/* Starts to get the taker ready for it. Returns what stands in the way, if that is known. */
enum language_gap instances_prepare(struct instances *instances, struct instance *instance,
                                    const struct address_space *space);
/* For a sample of the instance that lacks its chain: takes the next step towards having them, and
 * says why. `kernel_ids` is from its empty chain, or 0. */
enum language_gap instances_follow(struct instances *instances, struct instance *instance,
                                   const struct address_space *space, uint32_t tid,
                                   uint64_t kernel_ids);
/* A child has its parent's interpreter, and must not wait for the next round. */
void instances_see_fork(struct instances *instances, uint32_t pid, uint32_t parent_pid);
/* NULL unless the process is followed. */
const struct instance *instances_of_process(const struct instances *instances, uint32_t pid);
/* Without the process's and the thread's id. */
struct chain_start instance_chain_start(const struct instance *instance);
/* Once a second. */
void instances_tidy(struct instances *instances);
/* It must have no job. */
void instances_deinit(struct instances *instances);
