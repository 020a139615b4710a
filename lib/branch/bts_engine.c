/* Branches from BTS hardware. Each thread has an event of its own: a CPU's buffer is not flushed
 * at a context switch, and the kernel maps no ring for an event that children inherit. */
#include "branch/bts_engine.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/map.h"
#include "base/number.h"
#include "branch/bts_thread.h"
#include "bts.h"
#include "source/perf/perf_open.h"
#include "source/perf/refusal.h"
#include "system/procfs.h"

#define EXITS_PER_DRAIN 64
#define PMU_TYPE_FILE "/sys/bus/event_source/devices/intel_bts/type"
#define MAX_CPUINFO_BYTES (16 * MIB)

/* Of the first CPU. */
static bool cpu_has(struct cursor cpuinfo, const char *field, const char *word)
{
	while (cpuinfo.left) {
		struct cursor line = cur_until(&cpuinfo, '\n');

		if (!cur_equals(cur_word(&line), field))
			continue;
		while (line.left) {
			if (cur_equals(cur_word(&line), word))
				return true;
		}
		break;
	}
	return false;
}

/* Elsewhere the older event opens too, as a counter that interrupts at each branch and knows no
 * targets. So that it opens proves nothing. */
static int check_cpu(struct cursor cpuinfo, struct error *err)
{
	if (!cpuinfo.left)
		return err_set(err, 0, "cannot read /proc/cpuinfo to see whether this CPU has BTS");
	if (!cpu_has(cpuinfo, "vendor_id", "GenuineIntel"))
		return err_set(err, 0, "only Intel's CPUs have BTS, and this is another vendor's");
	if (cpu_has(cpuinfo, "flags", "bts"))
		return 0;
	if (cpu_has(cpuinfo, "flags", "hypervisor"))
		return err_set(err, 0, "the hypervisor does not give this virtual machine BTS");
	return err_set(err, 0, "this CPU has no BTS");
}

static struct perf_event_attr bts_chosen_attr(const struct bts_choice *choice, unsigned features)
{
	struct perf_event_attr attr = attr_quiet(features);

	if (choice->has_aux)
		bts_attr_aux(&attr, choice->pmu_type);
	else
		bts_attr_samples(&attr);
	return attr;
}

/* Returns the errno, or 0. */
static int try_choice(const struct bts_choice *choice)
{
	struct perf_event_attr attr = bts_chosen_attr(choice, 0);
	auto_close int fd = perf_open(&attr, 0, -1, 0);

	return fd < 0 ? errno : 0;
}

/* Says why the event did not open, and returns -1. */
static int bts_explain(int errnum, struct error *err)
{
	if (is_denial(errnum) || errnum == ENOSYS || errnum == EMFILE || errnum == ENFILE)
		return refusal_explain(errnum, NEED_OWN_TASKS, err);
	if (errnum != EBUSY)
		return err_set(err, errnum, "the kernel does not offer BTS");
	err_set(err, 0, "BTS is busy: another tracer uses it, LBR or Intel PT");
	return err_fix(err, "end that tracer");
}

static int choose(struct bts_choice *ret, struct error *err)
{
	auto_buffer struct buffer cpuinfo = { 0 };
	int64_t type = 0;
	bool has_pmu = read_number_at(AT_FDCWD, PMU_TYPE_FILE, &type) == 0;

	*ret = (struct bts_choice){ .has_aux = true, .pmu_type = (uint32_t)type };

	int aux_errnum = has_pmu ? try_choice(ret) : ENOENT;

	if (!aux_errnum)
		return 0;
	ret->has_aux = false;
	if (check_cpu(read_text_at(AT_FDCWD, "/proc/cpuinfo", MAX_CPUINFO_BYTES, &cpuinfo), err) <
	    0)
		return -1;

	int errnum = try_choice(ret);

	if (!errnum)
		return 0;
	if (is_denial(aux_errnum) && !is_denial(errnum))
		return refusal_explain(aux_errnum, NEED_KERNEL, err);
	bts_explain(errnum, err);
	if (!has_pmu && errnum == EOPNOTSUPP && cpu_has(buffer_cursor(&cpuinfo), "flags", "pti"))
		err_wrap(err,
		         "page-table isolation turns intel_bts off, and the older event fails");
	return -1;
}

int bts_choose(struct bts_choice *ret, struct error *err)
{
	if (choose(ret, err) == 0)
		return 0;
	return err_fix(err, "prof bts --step traces without BTS, slowly");
}

struct bts_trace {
	struct branch_trace trace;
	struct branch_target target;
	struct bts_choice choice;
	unsigned features;
	bool is_running;
	struct map threads;   /* by the tid that they were opened with */
	uint64_t newest_time; /* of any batch */
};

static struct bts_trace *bts_of(struct branch_trace *trace)
{
	return (struct bts_trace *)trace;
}

static struct branch_trace *create(const struct branch_target *target, struct error *err)
{
	struct bts_choice choice;

	if (bts_choose(&choice, err) < 0)
		return NULL;

	int fd = epoll_create1(EPOLL_CLOEXEC);

	if (fd < 0) {
		err_set(err, errno, "cannot create an epoll descriptor");
		return NULL;
	}

	struct bts_trace *bts = xcalloc(1, sizeof(*bts));

	bts->trace = (struct branch_trace){ &bts_engine, .fd = fd, .horizon = UINT64_MAX };
	bts->target = *target;
	bts->choice = choice;
	return &bts->trace;
}

/* A thread that is gone already is no failure. */
static int open_event(struct bts_trace *bts, struct bts_thread *thread, bool from_exec,
                      struct error *err)
{
	struct perf_event_attr attr = bts_chosen_attr(&bts->choice, bts->features);
	struct epoll_event wanted = { .events = EPOLLIN, .data.ptr = thread };

	attr.enable_on_exec = from_exec;

	int fd = perf_open(&attr, (int)thread->next.tid, -1, 0);

	if (fd < 0)
		return errno == ESRCH ? 0 : bts_explain(errno, err);
	if (bts_thread_map(thread, fd, bts->choice.has_aux) < 0) {
		err_set(err, errno, "cannot map its buffer");
		return err_fix(err, "raise ulimit -l, or use sudo, " GRANT("IPC_LOCK"));
	}
	if (epoll_ctl(bts->trace.fd, EPOLL_CTL_ADD, thread->ring.fd, &wanted) < 0 ||
	    (!from_exec && ioctl(thread->ring.fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
		return err_set(err, errno, "cannot start its event");
	return 0;
}

/* A thread that cannot be traced stays until the next drain, which gives its gap. */
static void add_thread(struct bts_trace *bts, uint32_t pid, uint32_t tid)
{
	struct bts_thread *thread = xcalloc(1, sizeof(*thread));
	bool is_late = bts->is_running;

	thread->sink = bts->trace.sink;
	thread->next = (struct event){ EVENT_BRANCHES, pid, tid, .branches.follows_gap = is_late };
	thread->next.time = bts->features & FEATURE_CLOCKID ? monotonic_ns() : bts->newest_time;
	if (open_event(bts, thread, bts->target.from_exec && !is_late, &bts->trace.failure) < 0) {
		err_wrap(&bts->trace.failure, "thread %u was not traced", tid);
		bts_thread_deinit(thread);
	}
	thread->has_exited = !thread->ring.control;
	map_put(&bts->threads, tid, thread);
}

static void start(struct branch_trace *trace, unsigned features)
{
	struct bts_trace *bts = bts_of(trace);
	struct ns_home home;
	auto_vec pid_list tids = { 0 };

	bts->features = features;
	ns_home_init(&home);
	proc_list_threads(&home, bts->target.pid, &tids);
	ns_home_deinit(&home);
	if (!tids.len)
		vec_push(&tids, bts->target.pid);
	vec_each(tid, &tids)
		add_thread(bts, bts->target.pid, *tid);
	bts->is_running = true;
}

static void follow(struct branch_trace *trace, uint32_t pid, uint32_t tid)
{
	struct bts_trace *bts = bts_of(trace);

	if (bts->is_running && !map_get(&bts->threads, tid))
		add_thread(bts, pid, tid);
}

static void free_thread(struct bts_thread *thread)
{
	bts_thread_deinit(thread);
	free(thread);
}

static void note_exits(const struct bts_trace *bts)
{
	struct epoll_event ready[EXITS_PER_DRAIN];
	int count = epoll_wait(bts->trace.fd, ready, EXITS_PER_DRAIN, 0);

	for (int i = 0; i < count; i++) {
		struct bts_thread *thread = ready[i].data.ptr;

		thread->has_exited |= !!(ready[i].events & EPOLLHUP);
	}
}

static void drain(struct branch_trace *trace)
{
	struct bts_trace *bts = bts_of(trace);

	note_exits(bts);
	map_each_copy(slot, &bts->threads) {
		struct bts_thread *thread = slot->value;

		if (!thread->has_exited)
			bts_thread_drain(thread);
		else
			bts_thread_finish(thread);
		bts->newest_time = max_u64(bts->newest_time, thread->next.time);
		if (thread->has_exited)
			free_thread(map_remove(&bts->threads, slot->key));
	}
}

static void stop(struct branch_trace *trace)
{
	struct bts_trace *bts = bts_of(trace);

	bts->is_running = false;
	map_each(slot, &bts->threads) {
		bts_thread_finish(slot->value);
		free_thread(slot->value);
	}
	map_deinit(&bts->threads);
}

const struct branch_engine bts_engine = { create, start, follow, drain, stop };
