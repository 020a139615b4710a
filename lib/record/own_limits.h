/* The limits that prof itself runs under, and the words for running short of what they limit. */
#pragma once

#include "base/error.h"
#include "base/fd.h"

struct own_limits {
	bool has_memory_cgroup;  /* with a limit */
	bool has_told_of_memory; /* own_limits_news has */
	uint64_t memory_room;    /* these three are UINT64_MAX without a limit */
	uint64_t address_space;
	uint64_t cpu_time_ns;
	uint64_t memory_kills;
	char memory_fix[512]; /* names the limit that is the tightest */
};

void own_limits_read(struct own_limits *ret);

/* For the recorder. The first sizes its budgets, before it has threads. */
void own_limits_apply(const struct own_limits *limits, bool has_command);
/* Makes the recorder the one that is killed if its cgroup runs out. Its target may be in there. */
void own_limits_yield_to_others(const struct own_limits *limits);
/* Fails while there is still just enough CPU time left to complete the recording. */
int own_limits_check_cpu_time(const struct own_limits *limits, struct error *err);
/* Once the set-up is done: a note if too few descriptors are left, or NULL. The caller frees it. */
char *own_limits_descriptor_note(void);
/* The same if memory has run short, once. */
char *own_limits_news(struct own_limits *limits);

/* For the supervisor. Fails if it was a limit that ended the recorder by SIGKILL. */
int own_limits_explain_kill(const struct own_limits *limits, uint64_t used_cpu_ns,
                            struct error *err);
/* Always fails. */
int own_limits_blame_memory(const struct own_limits *limits, const char *what, struct error *err);
