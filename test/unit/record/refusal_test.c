#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/number.h"
#include "check.h"
#include "record/surroundings.h"
#include "source/perf/perf_open.h"

#define HOLDS(name) (1ULL << CAP_##name)

static void check_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		CHECK_TEXT(text, part);
}

static struct privileges at_level(int paranoid, uint64_t capabilities)
{
	return (struct privileges){ capabilities, paranoid, .knows_paranoid = true };
}

static void check_refusal(struct privileges privileges, int errnum, enum need need,
                          const char *cause, const char *fix)
{
	struct error err = { 0 };

	CHECK_EQ(refusal_describe(&privileges, errnum, need, &err), -1);
	check_has(err.text, cause);
	check_has(err.text, fix);
}

TEST(refusal_paranoid_2_wants_perfmon)
{
	check_refusal(at_level(2, 0), EACCES, NEED_ALL_TASKS, "whole CPUs needs CAP_PERFMON",
	              "sysctl kernel.perf_event_paranoid=0");
	check_refusal(at_level(2, 0), EACCES, NEED_KERNEL, "paranoid is 2",
	              "sysctl kernel.perf_event_paranoid=1");
}

TEST(refusal_paranoid_3_and_4_want_sys_admin)
{
	check_refusal(at_level(3, 0), EACCES, NEED_OWN_TASKS, "paranoid is 3", "paranoid=2");
	check_refusal(at_level(3, HOLDS(PERFMON)), EACCES, NEED_OWN_TASKS, "needs CAP_SYS_ADMIN",
	              "--cap-add SYS_ADMIN");
	check_refusal(at_level(4, HOLDS(PERFMON)), EACCES, NEED_OWN_TASKS, "paranoid is 4",
	              "add: [SYS_ADMIN]");
}

TEST(refusal_missing_capability)
{
	struct privileges container = at_level(2, ~(HOLDS(PERFMON) | HOLDS(SYS_ADMIN)));

	container.has_seccomp = true; /* one that lets the call through is not to blame */
	check_refusal(container, EACCES, NEED_ALL_TASKS, "needs CAP_PERFMON", "--cap-add PERFMON");
	container.capabilities |= HOLDS(PERFMON);
	check_refusal(container, EACCES, NEED_ALL_TASKS, "security module", "audit log");
}

TEST(refusal_user_namespace)
{
	struct privileges inside = at_level(2, UINT64_MAX);

	inside.in_user_namespace = true;
	check_refusal(inside, EACCES, NEED_ALL_TASKS, "user namespace", "hostUsers: true");
}

TEST(refusal_seccomp)
{
	struct privileges filtered = at_level(2, 0);

	filtered.has_seccomp = true;
	filtered.is_filtered = true;
	check_refusal(filtered, EPERM, NEED_OWN_TASKS, "seccomp filter", "seccomp=unconfined");
	check_refusal(filtered, ENOSYS, NEED_OWN_TASKS, "seccomp filter", "type: Unconfined");
}

TEST(refusal_seccomp_advises_only_what_was_not_granted)
{
	static const uint64_t sets[] = { 0, HOLDS(PERFMON), HOLDS(SYS_ADMIN),
		                         HOLDS(PERFMON) | HOLDS(SYS_ADMIN) };

	for (size_t i = 0; i < COUNT_OF(sets); i++) {
		struct privileges filtered = { .has_seccomp = true,
			                       .is_filtered = true,
			                       .granted = sets[i] };
		struct error err = { 0 };

		refusal_describe(&filtered, EPERM, NEED_OWN_TASKS, &err);
		CHECK_EQ(!strstr(err.text, "PERFMON"), !!(sets[i] & HOLDS(PERFMON)));
		CHECK_EQ(!strstr(err.text, "SYS_ADMIN"), !!(sets[i] & HOLDS(SYS_ADMIN)));
		check_has(err.text, "seccomp=unconfined");
	}
}

TEST(refusal_of_a_capability_that_only_root_gets)
{
	struct privileges user = at_level(2, 0);

	user.granted = HOLDS(PERFMON);
	check_refusal(user, EACCES, NEED_ALL_TASKS, "needs CAP_PERFMON", "--user 0");
	user.paranoid = 3;
	check_refusal(user, EACCES, NEED_ALL_TASKS, "needs CAP_SYS_ADMIN", "--cap-add SYS_ADMIN");
}

TEST(refusal_no_perf_events)
{
	struct privileges bare = { .is_filtered = true };

	check_refusal(bare, ENOSYS, NEED_OWN_TASKS, "has no perf events", "CONFIG_PERF_EVENTS");
	bare.has_seccomp = true;
	check_refusal(bare, ENOSYS, NEED_OWN_TASKS, "has no perf events", "gVisor");
}

static char *verdicts(const struct surroundings *found)
{
	char *text = NULL;
	size_t len = 0;
	FILE *out = open_memstream(&text, &len);

	surroundings_write(found, out);
	CHECK_EQ(fclose(out), 0);
	return text;
}

static void check_lack(const char *text, const char *topic, const char *fix)
{
	auto_free char *start = xasprintf("no  %s ", topic);

	check_has(text, start);

	const char *at = strstr(text, start);
	auto_free char *line = xstrndup(at, strcspn(at, "\n"));

	check_has(line, fix);
}

TEST(check_gives_each_lack_its_fix)
{
	struct surroundings found = { .privileges = at_level(2, HOLDS(DAC_OVERRIDE)),
		                      .can_sample = true,
		                      .features = FEATURE_MMAP2,
		                      .has_proc = true,
		                      .kptr_restrict = 2,
		                      .cpus = 4,
		                      .lockable_bytes = 65536,
		                      .descriptors = 64 };
	auto_free char *text = verdicts(&found);

	check_has(text, "ok  sampling\n");
	check_has(text, "ok  inodes of mappings\n");
	check_has(text, "ok  other users' files\n");
	check_lack(text, "kernel samples", "paranoid=1");
	check_lack(text, "whole CPUs", "paranoid=0");
	check_lack(text, "cgroup of samples", "5.7");
	check_lack(text, "kallsyms", "kptr_restrict=1");
	check_lack(text, "host's processes", "hostPID: true");
	check_lack(text, "setns", "--cap-add SYS_ADMIN");
	check_lack(text, "other users' maps", "--cap-add SYS_PTRACE");
	check_lack(text, "locked memory", "ulimit -l 8192");
	check_lack(text, "descriptors", "ulimit -n 1024");
}

TEST(check_without_events_judges_no_feature)
{
	struct surroundings found = { .refusal.text = "the cause" };
	auto_free char *text = verdicts(&found);

	check_lack(text, "sampling", "the cause");
	check_lack(text, "/proc", "mount -t proc");
	CHECK(!strstr(text, "PMU"));
}
