/* Each sampled process with generated code has a jit_process, and so have its forebears. There are
 * two budgets: their number, and the size of their tables. Main thread only. */
#pragma once

#include "lang/jit/jit_mode.h"
#include "lang/jit/jit_process.h"
#include "lang/language.h"

struct jits {
	struct language language;
	struct machine *machine;
	const struct tasks *tasks;
	enum jit_mode mode;
	struct map processes;
	struct shares process_counts;
	uint32_t last_ticket;
	uint64_t seen_endings;
	bool has_news; /* for `redeem` */
};

struct jit_process *jits_find(const struct jits *jits, uint32_t pid, uint64_t reset_time);
bool jits_have_room(const struct jits *jits, const struct address_space *space);
/* NULL if there is no room. The last two may be 0. */
struct jit_process *jits_add(struct jits *jits, const struct address_space *space,
                             uint32_t inner_pid, uint64_t began_time);
void jits_drop(struct jits *jits, struct jit_process *process);
/* These two are the language's. */
void jits_tidy(struct language *language);
void jits_destroy(struct language *language);
