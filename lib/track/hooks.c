#include "track/hooks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/number.h"
#include "source/uprobe.h"

#define OPENER_STALL_NS (30 * NS_PER_S)
#define MAX_CLAIMS 65536
#define REMOVED_GRACE_NS NS_PER_S

struct request {
	struct perf_event_attr attr;
	int pid; /* or a cgroup's descriptor */
	unsigned long flags;
	int cpu;
	int ring_fd;
	struct hook hook;
	int errnum;
};

struct open_job {
	struct job job;
	struct hooks *hooks;
	struct hook_set *set;
	int file;
	VEC(struct request) requests;
};

int hooks_init(struct hooks *hooks, struct sampler *sampler, int wake_fd, struct error *err)
{
	*hooks = (struct hooks){ .sampler = sampler };
	hooks->opener = worker_create(wake_fd, OPENER_STALL_NS, err);
	hooks->closer = worker_create(wake_fd, 0, err);
	return hooks->opener && hooks->closer ? 0 : -1;
}

static void open_run(struct job *job)
{
	struct open_job *open = (struct open_job *)job;

	vec_each(request, &open->requests) {
		request->hook.fd = uprobe_open(request->attr, open->file, request->pid,
		                               request->cpu, request->flags);
		request->errnum = errno;
	}
}

static void note_failure(struct hooks *hooks, const struct hook *hook, int errnum)
{
	if (errnum == ESRCH || hooks->failure.text[0])
		return;
	err_set(&hooks->failure, errnum, "the kernel refuses to set %s at offset %#" PRIx64,
	        hooks->sampler->events.items[hook->event_at].spec.name, hook->site->off);
	err_fix(&hooks->failure, errnum == EMFILE
	                                 ? "raise ulimit -n, or probe fewer places"
	                                 : "it cannot step every instruction: try another place");
}

static void start_hook(struct hooks *hooks, struct hook_set *set, struct request *request)
{
	if (request->hook.fd < 0) {
		note_failure(hooks, &request->hook, request->errnum);
		return;
	}
	if (ioctl(request->hook.fd, PERF_EVENT_IOC_SET_OUTPUT, request->ring_fd) < 0 ||
	    ioctl(request->hook.fd, PERF_EVENT_IOC_ENABLE, 0) < 0) {
		note_failure(hooks, &request->hook, errno);
		return;
	}

	struct hook *hook = xmemdup(&request->hook, sizeof(*hook));

	request->hook.fd = -1;
	hook->id = event_read(hook->fd).id;
	map_put(&hooks->by_id, hook->id, hook);
	vec_push(&set->hooks, hook);
}

static void open_finish(struct job *job, bool stalled)
{
	struct open_job *open = (struct open_job *)job;
	struct hooks *hooks = open->hooks;
	struct hook_set *set = open->set;

	hooks->opening--;
	set->is_opening = false;
	if (set->is_removed) {
		free(set);
		return;
	}
	if (stalled) {
		err_set(&hooks->failure, 0, "a file did not answer while it was being probed");
		return;
	}
	vec_each(request, &open->requests)
		start_hook(hooks, set, request);
	if (set->since_ns) {
		hooks->late_sets++;
		hooks->longest_delay_ns =
			max_u64(hooks->longest_delay_ns, clock_ns(CLOCK_REALTIME) - set->since_ns);
	}
}

static void open_destroy(struct job *job)
{
	struct open_job *open = (struct open_job *)job;

	vec_each(request, &open->requests)
		close_fd(&request->hook.fd);
	vec_free(&open->requests);
	close_fd(&open->file);
	free(open);
}

static void request_on_each_cpu(struct open_job *open, struct request request)
{
	const struct sampler *sampler = open->hooks->sampler;

	request.hook.team = ++open->hooks->teams;
	for (size_t at = 0; at < sampler->cpus.len; at++) {
		request.cpu = sampler->cpus.items[at].number;
		request.ring_fd = sampler->sample_rings.items[at].fd;
		if (sampler_uses_cpu(sampler, request.cpu))
			vec_push(&open->requests, request);
	}
}

static void request_site(struct open_job *open, struct hook hook, uint32_t tid)
{
	const struct sampler *sampler = open->hooks->sampler;
	const struct sampled_event *event = &sampler->events.items[hook.event_at];
	struct request request = {
		.attr = uprobe_attr(event->attr, event->spec.probe, hook.site),
		.pid = tid == ALL_THREADS ? -1 : (int)tid,
		.hook = hook,
	};

	if (!sampler->cgroup_dirs.len)
		request_on_each_cpu(open, request);
	vec_each(dir, &sampler->cgroup_dirs) {
		request.pid = *dir;
		request.flags = PERF_FLAG_PID_CGROUP;
		request_on_each_cpu(open, request);
	}
}

struct hook_set *hooks_add(struct hooks *hooks, int file, const bool *fits, uint32_t tid,
                           uint64_t since_ns)
{
	static const struct job_class class = { open_run, open_finish, open_destroy };
	struct hook_set *set = xmalloc(sizeof(*set));
	struct open_job open = { .job.class = &class,
		                 .hooks = hooks,
		                 .set = set,
		                 .file = fcntl(file, F_DUPFD_CLOEXEC, 0) };

	*set = (struct hook_set){ .is_opening = true, .since_ns = since_ns };
	for (size_t at = 0; at < hooks->sampler->events.len; at++) {
		if (!fits[at])
			continue;
		vec_each(site, &hooks->sampler->events.items[at].spec.probe->sites)
			request_site(&open, (struct hook){ .fd = -1, .event_at = at, .site = site },
			             tid);
	}
	hooks->opening++;
	worker_submit(hooks->opener, xmemdup(&open, sizeof(open)));
	return set;
}

size_t hooks_needed(const struct hooks *hooks, const bool *fits)
{
	size_t sites = 0;

	for (size_t at = 0; at < hooks->sampler->events.len; at++)
		sites += fits[at] ? hooks->sampler->events.items[at].spec.probe->sites.len : 0;
	return sites * hooks->sampler->cpus.len;
}

void hooks_remove(struct hooks *hooks, struct hook_set *set)
{
	set->is_removed = true;
	if (set->is_opening)
		return;
	vec_each(entry, &set->hooks) {
		struct hook *hook = *entry;

		ioctl(hook->fd, PERF_EVENT_IOC_DISABLE, 0);
		hook->removed_at = monotonic_ns();
		hooks->fired += event_read(hook->fd).count;
		close_on_worker(hooks->closer, take_fd(&hook->fd));
		vec_push(&hooks->removed, hook);
	}
	vec_free(&set->hooks);
	free(set);
}

const struct hook *hooks_receive(struct hooks *hooks, const struct event *sample)
{
	const struct hook *hook = map_get(&hooks->by_id, sample->id);

	hooks->delivered += hook != NULL;
	return hook;
}

/* Of the teams that report a place to a thread, the first counts until it is removed. Not so for
 * each CPU apart: a thread can move between two reports of one hit. */
bool hooks_is_double(struct hooks *hooks, const struct hook *hook, const struct event *hit,
                     uint64_t program)
{
	const uint64_t place[] = { hit->tid, program, hook->event_at, hit->sample.pc,
		                   hook->site->off };
	uint64_t key = hash_bytes(place, sizeof(place));
	const struct hook *owner = map_get(&hooks->claims, key);

	if (owner && owner->team == hook->team)
		return false;
	if (owner && (!owner->removed_at || hit->time < owner->removed_at))
		return true;
	if (hooks->claims.len >= MAX_CLAIMS)
		map_deinit(&hooks->claims);
	map_put(&hooks->claims, key, (void *)hook);
	return false;
}

void hooks_trim(struct hooks *hooks, uint64_t now)
{
	VEC(uint64_t) lapsed = { 0 };
	size_t old = 0;

	while (old < hooks->removed.len &&
	       hooks->removed.items[old]->removed_at + REMOVED_GRACE_NS < now)
		map_remove(&hooks->by_id, hooks->removed.items[old++]->id);
	if (!old)
		return;
	map_each(slot, &hooks->claims) {
		if (!map_get(&hooks->by_id, ((struct hook *)slot->value)->id))
			vec_push(&lapsed, slot->key);
	}
	vec_each(key, &lapsed)
		map_remove(&hooks->claims, *key);
	vec_free(&lapsed);
	for (size_t i = 0; i < old; i++)
		free(hooks->removed.items[i]);
	vec_splice(&hooks->removed, 0, old, 0);
}

void hooks_deinit(struct hooks *hooks)
{
	worker_destroy(hooks->opener);
	worker_destroy(hooks->closer);
	hooks_trim(hooks, UINT64_MAX);
	vec_free(&hooks->removed);
	map_deinit(&hooks->by_id);
	map_deinit(&hooks->claims);
}
