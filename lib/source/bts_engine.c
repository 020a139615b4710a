/* Branches from BTS hardware. Each thread has an event of its own: a CPU's buffer is not flushed
 * at a context switch, and the kernel maps no ring for an event that children inherit. */
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/map.h"
#include "base/number.h"
#include "source/bts_choice.h"
#include "source/bts_thread.h"
#include "source/perf_open.h"
#include "source/procfs.h"
#include "source/refusal.h"

#define EXITS_PER_DRAIN 64

struct bts_source {
	struct branch_source source;
	struct branch_target target;
	struct bts_choice choice;
	unsigned features;
	bool has_started;
	struct map threads;   /* by the tid that they were opened with */
	uint64_t newest_time; /* of any batch */
	struct error failure; /* of a living thread that could not be traced */
};

static struct bts_source *bts_of(struct branch_source *source)
{
	return (struct bts_source *)source;
}

static struct branch_source *create(const struct branch_target *target, struct error *err)
{
	struct bts_choice choice;

	if (bts_choose(&choice, err) < 0)
		return NULL;

	int fd = epoll_create1(EPOLL_CLOEXEC);

	if (fd < 0) {
		err_set(err, errno, "cannot create an epoll descriptor");
		return NULL;
	}

	struct bts_source *bts = xcalloc(1, sizeof(*bts));

	bts->source = (struct branch_source){ &bts_engine, .fd = fd, .horizon = UINT64_MAX };
	bts->target = *target;
	bts->choice = choice;
	return &bts->source;
}

/* A thread that is gone already is no failure. */
static int open_event(struct bts_source *bts, struct bts_thread *thread, bool from_exec,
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
	if (epoll_ctl(bts->source.fd, EPOLL_CTL_ADD, thread->ring.fd, &wanted) < 0 ||
	    (!from_exec && ioctl(thread->ring.fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
		return err_set(err, errno, "cannot start its event");
	return 0;
}

/* A thread that cannot be traced stays until the next drain, which gives its gap. */
static void add_thread(struct bts_source *bts, uint32_t pid, uint32_t tid)
{
	struct bts_thread *thread = xcalloc(1, sizeof(*thread));
	bool is_late = bts->has_started;

	thread->next = (struct branch_batch){
		.pid = pid,
		.tid = tid,
		.time = bts->features & FEATURE_CLOCKID ? monotonic_ns() : bts->newest_time,
		.follows_gap = is_late,
	};
	if (open_event(bts, thread, bts->target.from_exec && !is_late, &bts->failure) < 0) {
		err_wrap(&bts->failure, "thread %u was not traced", tid);
		bts_thread_deinit(thread);
	}
	thread->has_exited = !thread->ring.control;
	map_put(&bts->threads, tid, thread);
}

static int check_failure(const struct bts_source *bts, struct error *err)
{
	if (!bts->failure.text[0])
		return 0;
	*err = bts->failure;
	return -1;
}

static int start(struct branch_source *source, unsigned features, struct error *err)
{
	struct bts_source *bts = bts_of(source);
	struct ns_home home;
	pid_list tids = { 0 };

	bts->features = features;
	ns_home_init(&home);
	proc_list_threads(&home, bts->target.pid, &tids);
	ns_home_deinit(&home);
	if (!tids.len)
		vec_push(&tids, bts->target.pid);
	vec_each(tid, &tids)
		add_thread(bts, bts->target.pid, *tid);
	vec_free(&tids);
	bts->has_started = true;
	return check_failure(bts, err);
}

static void follow(struct branch_source *source, uint32_t pid, uint32_t tid)
{
	struct bts_source *bts = bts_of(source);

	if (bts->has_started && !map_get(&bts->threads, tid))
		add_thread(bts, pid, tid);
}

static void free_thread(struct bts_thread *thread)
{
	bts_thread_deinit(thread);
	free(thread);
}

static void note_exits(const struct bts_source *bts)
{
	struct epoll_event ready[EXITS_PER_DRAIN];
	int count = epoll_wait(bts->source.fd, ready, EXITS_PER_DRAIN, 0);

	for (int i = 0; i < count; i++) {
		struct bts_thread *thread = ready[i].data.ptr;

		thread->has_exited |= !!(ready[i].events & EPOLLHUP);
	}
}

static void drain(struct branch_source *source, batch_sink sink, void *context)
{
	struct bts_source *bts = bts_of(source);
	pid_list exited = { 0 };

	note_exits(bts);
	map_each(slot, &bts->threads) {
		struct bts_thread *thread = slot->value;

		if (thread->has_exited) {
			bts_thread_finish(thread, sink, context);
			vec_push(&exited, (uint32_t)slot->key);
		} else {
			bts_thread_drain(thread, sink, context);
		}
		bts->newest_time = max_u64(bts->newest_time, thread->next.time);
	}
	vec_each(tid, &exited)
		free_thread(map_remove(&bts->threads, *tid));
	vec_free(&exited);
}

static int stop(struct branch_source *source, batch_sink sink, void *context, struct error *err)
{
	struct bts_source *bts = bts_of(source);

	map_each(slot, &bts->threads)
		bts_thread_finish(slot->value, sink, context);
	return check_failure(bts, err);
}

static void destroy(struct branch_source *source)
{
	struct bts_source *bts = bts_of(source);

	map_each(slot, &bts->threads)
		free_thread(slot->value);
	map_deinit(&bts->threads);
	close_fd(&source->fd);
	free(bts);
}

const struct branch_engine bts_engine = {
	.create = create,
	.start = start,
	.follow = follow,
	.drain = drain,
	.stop = stop,
	.destroy = destroy,
};
