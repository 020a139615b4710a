#include "record/surroundings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/number.h"
#include "branch/bts_engine.h"
#include "ns.h"
#include "source/chains/bpf_taker.h"
#include "source/perf/event_fds.h"
#include "source/perf/perf_open.h"
#include "source/ptrace/trace_rights.h"
#include "system/cpus.h"

/* Whole copies of the stack at the default rate take a sample ring of 1 MiB. Each CPU also has a
 * side-band ring and a doorbell. */
#define WANTED_BYTES_PER_CPU (2 * MIB)
#define WANTED_DESCRIPTORS 1024
#define WANTED_DESCRIPTORS_PER_CPU 4
#define TOPIC_WIDTH 20

static bool probe_pmu(void)
{
	struct perf_event_attr attr = attr_quiet(0);

	attr.type = PERF_TYPE_HARDWARE;
	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	attr.sample_period = MIB;

	auto_close int fd = perf_open(&attr, 0, -1, 0);

	return fd >= 0;
}

static uint64_t lockable_bytes(const struct privileges *privileges, uint64_t cpus)
{
	struct rlimit limit = { 0 };
	int64_t pool_kib = 0;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || privileges->paranoid < 0 ||
	    privileges_has_on_host(privileges, CAP_IPC_LOCK))
		return UINT64_MAX;
	read_number_at(AT_FDCWD, "/proc/sys/kernel/perf_event_mlock_kb", &pool_kib);
	return limit.rlim_cur + (uint64_t)pool_kib * KIB * cpus;
}

void surroundings_probe(struct surroundings *ret)
{
	struct ns_home home;
	struct bts_choice bts;
	auto_root struct ns_root root = NS_NO_ROOT;
	auto_vec cpu_list cpus = { 0 };

	*ret = (struct surroundings){ .privileges = privileges_read() };
	ns_home_init(&home);
	cpus_online(home.root, &cpus);

	auto_close int self = ns_open_process(&home, (uint32_t)getpid());
	int cpu = cpus.len ? cpus.items[0].number : 0;

	ret->can_sample = features_probe(cpu, &ret->features) == 0;
	if (!ret->can_sample) {
		refusal_explain(errno, NEED_OWN_TASKS, &ret->refusal);
		trace_rights_check_own_user(&home, &ret->ptrace_refusal);
	}
	ret->has_pmu = probe_pmu();
	ret->has_bts = bts_choose(&bts, &ret->bts_refusal) == 0;
	ret->has_proc = home.proc >= 0;
	ret->sees_host_pids = ns_inode(self, "pid") == INITIAL_PID_NAMESPACE;
	ret->has_kernel_names = kernel_addresses_are_readable();
	read_number_at(AT_FDCWD, "/proc/sys/kernel/kptr_restrict", &ret->kptr_restrict);
	ret->cpus = cpus.len;
	ret->lockable_bytes = lockable_bytes(&ret->privileges, ret->cpus);
	ret->descriptors = descriptor_limit_raise();
	bpf_lift_memory_limit();
	ret->language_gap = bpf_taker_probe();
	/* Last, since it moves our root and working directory. */
	ret->can_setns = ns_enter_root(&home, self, &root) == 0;
	ns_home_deinit(&home);
}

static void write_verdict(const char *topic, bool is_there, const char *lack, FILE *out)
{
	if (is_there)
		fprintf(out, "ok  %s\n", topic);
	else
		fprintf(out, "no  %-*s%s\n", TOPIC_WIDTH, topic, lack);
}

static void write_scope(const struct surroundings *found, const char *topic, enum feature feature,
                        enum need need, FILE *out)
{
	struct error why = { 0 };

	refusal_describe(&found->privileges, EACCES, need, &why);
	write_verdict(topic, found->features & feature, why.text, out);
}

static void write_features(const struct surroundings *found, FILE *out)
{
	static const struct {
		enum feature feature;
		const char *topic;
		const char *lack;
	} features[] = {
		{ FEATURE_DUMMY, "dummy event", "a rare event stands in; use Linux 3.12 or later" },
		{ FEATURE_MMAP2, "inodes of mappings",
		  "mapped files are known by path alone; use Linux 3.16 or later" },
		{ FEATURE_CLOCKID, "monotonic clock",
		  "times are on the kernel's own clock; use Linux 4.1 or later" },
		{ FEATURE_CGROUP, "cgroup of samples",
		  "short-lived containers may be missed; use Linux 5.7 or later with "
		  "CONFIG_CGROUP_PERF" },
		{ FEATURE_BUILD_ID, "kernel's build-ids",
		  "mapped files are checked by inode alone; use Linux 5.12 or later, with the "
		  "updates that keep build-ids from leaking to other profilers" },
		{ FEATURE_USER_STACK, "copies of stacks",
		  "stacks need frame pointers; use a newer kernel" },
		{ FEATURE_LOST_COUNT, "count of losses",
		  "the last lost samples may go uncounted; use Linux 6.0 or later" },
	};

	write_scope(found, "kernel samples", FEATURE_KERNEL, NEED_KERNEL, out);
	write_scope(found, "whole CPUs", FEATURE_CPU_WIDE, NEED_ALL_TASKS, out);
	write_verdict("PMU", found->has_pmu,
	              "cpu-clock stands in for cycles, and hardware events are missing; in a "
	              "virtual machine, turn on its virtual PMU",
	              out);
	write_verdict("branch tracing", found->has_bts, found->bts_refusal.text, out);
	write_verdict("Python, Ruby, PHP", !found->language_gap,
	              found->language_gap == LANGUAGE_GAP_DENIED
	                      ? "their functions get no names, since bpf() is refused; use "
	                        "sudo, " GRANT("BPF") ", beside PERFMON, or --sampler ptrace"
	                      : "their functions get no names; use Linux 5.7 or later with "
	                        "CONFIG_BPF_EVENTS",
	              out);
	for (size_t i = 0; i < COUNT_OF(features); i++)
		write_verdict(features[i].topic, found->features & features[i].feature,
		              features[i].lack, out);
}

static void write_access(const struct surroundings *found, FILE *out)
{
	const struct privileges *privileges = &found->privileges;
	bool reads_all = privileges_has_on_host(privileges, CAP_DAC_READ_SEARCH) ||
	                 privileges_has_on_host(privileges, CAP_DAC_OVERRIDE);

	write_verdict("kallsyms", found->has_kernel_names,
	              found->kptr_restrict >= KPTR_HIDDEN_FROM_ALL
	                      ? "kernel functions get no names; on the host: sysctl "
	                        "kernel.kptr_restrict=1, and record with CAP_SYSLOG"
	                      : "kernel functions get no names without CAP_SYSLOG and a readable "
	                        "/proc/kallsyms; use sudo, " GRANT("SYSLOG"),
	              out);
	write_verdict("/proc", found->has_proc, "programs get no names; mount -t proc proc /proc",
	              out);
	if (found->has_proc)
		write_verdict("host's processes", found->sees_host_pids,
		              "only this pid namespace is visible; use docker run --pid=host, or "
		              "hostPID: true",
		              out);
	write_verdict("setns", found->can_setns,
	              "a container's files can be read only while its process lives; use "
	              "sudo, " GRANT("SYS_ADMIN") ", and keep SYS_CHROOT",
	              out);
	write_verdict("other users' maps", privileges_has_on_host(privileges, CAP_SYS_PTRACE),
	              "their programs get no names; use sudo, " GRANT("SYS_PTRACE"), out);
	write_verdict("other users' files", reads_all,
	              "their private files get no names; use sudo, " GRANT("DAC_READ_SEARCH"), out);
}

static void write_limits(const struct surroundings *found, FILE *out)
{
	uint64_t bytes = found->cpus * WANTED_BYTES_PER_CPU;
	uint64_t descriptors =
		max_u64(WANTED_DESCRIPTORS, found->cpus * WANTED_DESCRIPTORS_PER_CPU);
	auto_buffer struct buffer lack = { 0 };

	buffer_printf(&lack,
	              "rings must fit in %" PRIu64
	              " KiB, so stacks may be cut or samples lost; use ulimit -l "
	              "%" PRIu64 ", " GRANT("IPC_LOCK"),
	              (uint64_t)(found->lockable_bytes / KIB), (uint64_t)(bytes / KIB));
	write_verdict("locked memory", found->lockable_bytes >= bytes, buffer_text(&lack), out);
	lack.len = 0;
	buffer_printf(&lack,
	              "with %" PRIu64 ", short-lived programs may get no names; use ulimit -n "
	              "%" PRIu64 ", or docker run --ulimit nofile=%" PRIu64,
	              found->descriptors, descriptors, descriptors);
	write_verdict("descriptors", found->descriptors >= descriptors, buffer_text(&lack), out);
}

void surroundings_write(const struct surroundings *found, FILE *out)
{
	write_verdict("sampling", found->can_sample, found->refusal.text, out);
	/* Without any event, nothing is known of them. */
	if (found->can_sample)
		write_features(found, out);
	else
		write_verdict("sampling by ptrace", !*found->ptrace_refusal.text,
		              found->ptrace_refusal.text, out);
	write_access(found, out);
	if (found->privileges.in_user_namespace)
		write_verdict(
			"host's users", false,
			"capabilities in a user namespace do not reach the host; use docker run "
			"--userns=host, or hostUsers: true",
			out);
	write_limits(found, out);
}
