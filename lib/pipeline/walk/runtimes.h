/* Which runtime made a process's generated code, and so how to walk it. Such code has no tables
 * that could say so, but the runtime is known by the files that its process maps. */
#pragma once

#include "lang/compiled/vms.h"
#include "unwind/walk.h"

#define RUNTIME_SLOTS 64

/* A cache of the answers, by the history of a process's maps. A zeroed one is empty. */
struct runtimes {
	struct vms *vms; /* the owner's to set; without it, no VM is read */
	struct runtime_slot {
		uint64_t maps_history;
		enum framing framing;
		uint64_t runtime_pc; /* in a JVM's own file, or 0 */
	} slots[RUNTIME_SLOTS];
};

/* What the frames of one sample have shown so far. It starts zeroed. */
struct vm_needs {
	struct vm_process *process;  /* its facts may have been lacking */
	struct mapped_file *missing; /* a runtime's file whose tables would tell more */
};

/* `image` is the file's, or NULL if that has no tables. */
static inline bool may_hold_vm(const struct mapped_file *file, const struct image *image)
{
	return image ? image->tables.interpreter.built_ins.end != 0 : file->kind == IMAGE_ANONYMOUS;
}

/* The VM that generated the code at the address, or NULL. */
struct vm_process *runtimes_find_vm(struct runtimes *runtimes, const struct address_space *space,
                                    const struct mapping *mapping, uint64_t pc,
                                    struct vm_needs *needs);

/* The same, for most frames without a call. */
static inline struct vm_process *runtimes_vm(struct runtimes *runtimes,
                                             const struct address_space *space,
                                             const struct mapping *mapping, uint64_t pc,
                                             struct vm_needs *needs)
{
	if (needs->process && mapping->file->kind == IMAGE_ANONYMOUS)
		return needs->process;
	return runtimes_find_vm(runtimes, space, mapping, pc, needs);
}

/* For code without an unwind rule, in a file that `maps` holds. */
enum framing runtimes_framing(struct runtimes *runtimes, const struct maps *maps,
                              const struct mapped_file *file);
