/* Tables for code that ran at another time, and perhaps on another machine. Only a build-id proves
 * that something here is that code. Nothing waits for a worker. */
#pragma once

#include "track/files.h"
#include "track/kernel.h"

/* Gives a file with a build-id its image, or else a gap. */
void import_file(struct mapped_file *file);
/* `text_pc` is where its _text was, or 0. Without names, addresses are left for late naming. */
void import_kernel(struct kernel *kernel, const struct build_id *id, uint64_t text_pc,
                   const struct debug_places *places);
