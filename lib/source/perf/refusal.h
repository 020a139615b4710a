/* Why the kernel refuses an event or hides its addresses, and what lifts that. The errno alone
 * cannot tell a sysctl from a missing capability, seccomp or a sandbox. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "system/capabilities.h"

/* How to give a container a capability, named without its CAP_. */
#define GRANT(name)                                                                                \
	"docker run --cap-add " name ", or securityContext: {capabilities: {add: [" name "]}}"
#define KPTR_HIDDEN_FROM_ALL 2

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
	/* The bounding set: what a container was given, of which a user other than root may have
	 * nothing. Engines choose their seccomp rules by it. */
	uint64_t granted;
};

/* EAGAIN is from the fork of a holder. */
static inline bool is_shortage(int errnum)
{
	return errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM || errnum == EAGAIN;
}

struct privileges privileges_read(void);
/* False inside a user namespace. */
bool privileges_has_on_host(const struct privileges *privileges, int capability);
/* Both set the cause and the fix, and return -1. The second reads our own privileges. */
int refusal_describe(const struct privileges *privileges, int errnum, enum need need,
                     struct error *err);
int refusal_explain(int errnum, enum need need, struct error *err);
/* For events that have opened on ourselves, and not on their target. `kind` is "process" or
 * "thread". */
int refusal_of_target(int errnum, enum need need, struct error *err);
int refusal_of_cgroup(const char *name, int errnum, struct error *err);
int refusal_of_task(const char *kind, uint32_t id, int errnum, struct error *err);

/* Whether the kernel shows us its addresses. That depends on two sysctls, a capability, the user
 * namespace and the kernel's age, so it is decided from what /proc/kallsyms gives. */
bool kernel_addresses_are_readable(void);
/* What their lack costs, and what lifts it here. The caller frees it. */
char *kernel_addresses_explain(void);
