/* The names of a process's generated code: from its own files, or else from those of its forebears,
 * which alone list the code that it inherited. */
#pragma once

#include "lang/jit/jit_set.h"

void jit_learn_forebears(struct jit_process *process, const struct process *task);
/* As a language's `fetch`. */
struct pending *jits_fetch(struct jits *jits, struct jit_process *process,
                           const struct address_space *space, bool is_ending);
/* Adds the frame's image and function, or returns false. `mapping` may be NULL. */
bool jits_name_frame(const struct jits *jits, const struct jit_process *process,
                     const struct mapping *mapping, const struct jit_query *query,
                     struct profile *profile, struct frame_row *frame);
/* Why a frame has no name. */
enum jit_gap jits_gap(const struct jits *jits, const struct jit_process *process);
