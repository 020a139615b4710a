/* Why perf_event_open said no, and what lifts it. The errno alone cannot tell a sysctl from a
 * missing capability, seccomp or a sandbox. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "source/capabilities.h"

/* How to give a container a capability, named without its CAP_. */
#define GRANT(name)                                                                                \
	"docker run --cap-add " name ", or securityContext: {capabilities: {add: [" name "]}}"

/* What was asked for. The value is the highest perf_event_paranoid that grants it to anyone. */
enum need {
	NEED_ALL_TASKS = 0,
	NEED_KERNEL = 1,
	NEED_OWN_TASKS = 2,
};

struct privileges {
	uint64_t capabilities;
	int paranoid;
	bool knows_paranoid;
	bool has_seccomp;
	bool in_user_namespace; /* where capabilities count for nothing with perf */
	/* A call that any kernel answers with EINVAL got another answer: it never arrived. */
	bool is_filtered;
};

struct privileges privileges_read(void);
/* False inside a user namespace. */
bool privileges_has_on_host(const struct privileges *privileges, enum capability capability);
/* Both set the cause and the fix, and return -1. The second reads our own privileges. */
int refusal_describe(const struct privileges *privileges, int errnum, enum need need,
                     struct error *err);
int refusal_explain(int errnum, enum need need, struct error *err);
