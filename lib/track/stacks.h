/* One sample's registers and call chain to a stack row. Capture thread only. */
#pragma once

#include "track/frames.h"
#include "track/tasks.h"

/* The process as it was at the time of the sample. */
struct address_space {
	uint32_t pid;
	uint32_t mnt_inode;
	struct maps *maps;
	bool is_denied;
};

struct stack_builder {
	struct frames frames;
	struct kernel kernel;
	struct files *files;
	const struct tasks *tasks;
	VEC(struct stack_step) steps;
};

enum patience {
	MAY_WAIT,
	MUST_FINISH, /* with whatever tables there are */
};

/* Sets the row's stack and walk_end. Returns false instead if tables that it needs are still being
 * fetched; *ret_awaited is then their file, or NULL for the kernel's. */
bool stack_build(struct stack_builder *builder, const struct sample_event *sample,
                 const struct address_space *space, enum patience patience, struct sample *row,
                 struct mapped_file **ret_awaited);
void stack_builder_deinit(struct stack_builder *builder);
