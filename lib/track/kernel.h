/* The running kernel's names, read on the loader at the first sample that needs them.
 * Capture thread only. */
#pragma once

#include "base/worker.h"
#include "symbol/kallsyms.h"
#include "track/images.h"

struct kernel {
	enum image_state state;
	struct kallsyms symbols;
	struct build_id build_id;
	enum image_gap gap;
};

/* Starts the reading if that is still to do. Returns whether it is over. */
bool kernel_fetch(struct kernel *kernel, struct worker *loader);
void kernel_deinit(struct kernel *kernel);
