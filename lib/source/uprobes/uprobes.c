#include "source/uprobes/uprobes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/number.h"
#include "source/perf/uprobe.h"
#include "source/rings/ring.h"

#define OPEN_TIME_LIMIT_NS (30 * NS_PER_S)
#define MAX_CLAIMS 65536
#define REMOVED_GRACE_NS NS_PER_S

struct request {
	struct perf_event_attr attr;
	int pid; /* or a cgroup's descriptor */
	unsigned long flags;
	int cpu;
	int ring_fd;
	struct uprobe uprobe;
	int errnum;
};

struct open_job {
	struct job job;
	struct uprobes *uprobes;
	struct uprobe_set *set;
	int file;
	VEC(struct request) requests;
};

static void open_run(struct job *job)
{
	struct open_job *open = (struct open_job *)job;

	vec_each(request, &open->requests) {
		request->uprobe.fd = uprobe_open(request->attr, open->file, request->pid,
		                                 request->cpu, request->flags);
		request->errnum = errno;
	}
}

static void note_failure(struct uprobes *uprobes, const struct uprobe *uprobe, int errnum)
{
	if (errnum == ESRCH || uprobes->failure.text[0])
		return;
	err_set(&uprobes->failure, errnum, "the kernel refuses to set %s at offset %#" PRIx64,
	        uprobes->sampler->events.items[uprobe->event_at].spec.name, uprobe->site->off);
	err_fix(&uprobes->failure, errnum == EMFILE
	                                   ? "raise ulimit -n, or probe fewer places"
	                                   : "it cannot step every instruction: try another place");
}

static void start_uprobe(struct uprobes *uprobes, struct uprobe_set *set, struct request *request)
{
	if (request->uprobe.fd < 0) {
		note_failure(uprobes, &request->uprobe, request->errnum);
		return;
	}
	if (ring_connect(request->ring_fd, request->uprobe.fd) < 0) {
		note_failure(uprobes, &request->uprobe, errno);
		return;
	}

	struct uprobe *uprobe = xmemdup(&request->uprobe, sizeof(*uprobe));

	request->uprobe.fd = -1;
	uprobe->id = event_read(uprobe->fd).id;
	map_put(&uprobes->by_id, uprobe->id, uprobe);
	map_put(&uprobes->sampler->event_by_id, uprobe->id,
	        &uprobes->sampler->events.items[uprobe->event_at]);
	vec_push(&set->uprobes, uprobe);
}

static void open_finish(struct job *job, bool stalled)
{
	struct open_job *open = (struct open_job *)job;
	struct uprobes *uprobes = open->uprobes;
	struct uprobe_set *set = open->set;

	uprobes->opening--;
	set->is_opening = false;
	if (set->is_removed) {
		free(set);
		return;
	}
	if (stalled) {
		err_set(&uprobes->failure, 0, "a file did not answer while it was being probed");
		return;
	}
	vec_each(request, &open->requests)
		start_uprobe(uprobes, set, request);

	uint64_t now = monotonic_ns();

	vec_each(uprobe, &set->uprobes)
		(*uprobe)->added_at = now;
	if (set->since_ns) {
		uprobes->late_sets++;
		uprobes->longest_delay_ns = max_u64(uprobes->longest_delay_ns,
		                                    clock_ns(CLOCK_REALTIME) - set->since_ns);
	}
}

static void open_release(struct job *job)
{
	struct open_job *open = (struct open_job *)job;

	vec_each(request, &open->requests)
		close_fd(&request->uprobe.fd);
	vec_free(&open->requests);
	close_fd(&open->file);
}

/* A call that is timed can go on, and return, on any CPU. */
static void request_on_each_cpu(struct open_job *open, struct request request)
{
	const struct sampler *sampler = open->uprobes->sampler;

	request.uprobe.team = ++open->uprobes->teams;
	for (size_t at = 0; at < sampler->cpus.len; at++) {
		request.cpu = sampler->cpus.items[at].number;
		request.ring_fd = sampler->sample_rings.items[at].fd;
		if (sampler->options->keeps_stack_marks || sampler_uses_cpu(sampler, request.cpu))
			vec_push(&open->requests, request);
	}
}

static void request_site(struct open_job *open, struct uprobe uprobe, uint32_t tid)
{
	const struct sampler *sampler = open->uprobes->sampler;
	const struct sampled_event *event = &sampler->events.items[uprobe.event_at];
	struct request request = {
		.attr = uprobe_attr(event->attr, uprobe.site),
		.pid = tid == ALL_THREADS ? -1 : (int)tid,
		.uprobe = uprobe,
	};

	request.uprobe.is_in_late_thread = tid != ALL_THREADS && open->set->since_ns;
	if (!sampler->cgroup_dirs.len)
		request_on_each_cpu(open, request);
	vec_each(dir, &sampler->cgroup_dirs) {
		request.pid = *dir;
		request.flags = PERF_FLAG_PID_CGROUP;
		request_on_each_cpu(open, request);
	}
}

struct uprobe_set *uprobes_add(struct uprobes *uprobes, int file, const bool *fits, uint32_t tid,
                               uint64_t since_ns)
{
	static const struct job_class class = { "set uprobes", OPEN_TIME_LIMIT_NS, false,
		                                open_run,      open_finish,        open_release };
	struct uprobe_set *set = xmalloc(sizeof(*set));
	struct open_job open = { .job.class = &class,
		                 .uprobes = uprobes,
		                 .set = set,
		                 .file = fcntl(file, F_DUPFD_CLOEXEC, 0) };

	*set = (struct uprobe_set){ .is_opening = true, .since_ns = since_ns };
	for (size_t at = 0; at < uprobes->sampler->events.len; at++) {
		if (!fits[at])
			continue;
		vec_each(site, &uprobes->sampler->events.items[at].spec.probe->sites)
			request_site(&open,
			             (struct uprobe){ .fd = -1, .event_at = at, .site = site },
			             tid);
	}
	uprobes->opening++;
	machine_submit(uprobes->machine, xmemdup(&open, sizeof(open)));
	return set;
}

size_t uprobes_needed(const struct uprobes *uprobes, const bool *fits)
{
	size_t sites = 0;

	for (size_t at = 0; at < uprobes->sampler->events.len; at++)
		sites += fits[at] ? uprobes->sampler->events.items[at].spec.probe->sites.len : 0;
	return sites * uprobes->sampler->cpus.len;
}

void uprobes_remove(struct uprobes *uprobes, struct uprobe_set *set)
{
	uint64_t now = monotonic_ns();

	set->is_removed = true;
	if (set->is_opening)
		return;
	vec_each(entry, &set->uprobes) {
		struct uprobe *uprobe = *entry;

		ioctl(uprobe->fd, PERF_EVENT_IOC_DISABLE, 0);
		uprobe->removed_at = now;
		uprobes->fired += event_read(uprobe->fd).count;
		machine_close(uprobes->machine, take_fd(&uprobe->fd), 0, 0);
		vec_push(&uprobes->removed, uprobe);
	}
	vec_free(&set->uprobes);
	free(set);
}

static bool was_in_place(const struct uprobe *uprobe, uint64_t time)
{
	return time >= uprobe->added_at && (!uprobe->removed_at || time < uprobe->removed_at);
}

/* A set is switched on and off one uprobe at a time. Meanwhile it would report entries without
 * their returns, or the reverse. */
const struct uprobe *uprobes_receive(struct uprobes *uprobes, const struct event *sample)
{
	const struct uprobe *uprobe = map_get(&uprobes->by_id, sample->id);

	uprobes->delivered += uprobe != NULL;
	return uprobe && was_in_place(uprobe, sample->time) ? uprobe : NULL;
}

/* Of the teams that report a place to a thread, the first counts until it is removed. Not so for
 * each CPU apart: a thread can move between two reports of one hit. */
bool uprobes_is_double(struct uprobes *uprobes, const struct uprobe *uprobe,
                       const struct event *hit, uint64_t program)
{
	const uint64_t place[] = { hit->tid, program, uprobe->event_at, hit->sample.pc,
		                   uprobe->site->off };
	uint64_t key = hash_bytes(place, sizeof(place));
	const struct uprobe *owner = map_get(&uprobes->claims, key);

	if (owner && owner->team == uprobe->team)
		return false;
	if (owner && was_in_place(owner, hit->time))
		return true;
	if (uprobes->claims.len >= MAX_CLAIMS)
		map_deinit(&uprobes->claims);
	map_put(&uprobes->claims, key, (void *)uprobe);
	return false;
}

void uprobes_trim(struct uprobes *uprobes, uint64_t now)
{
	size_t old = 0;

	while (old < uprobes->removed.len &&
	       uprobes->removed.items[old]->removed_at + REMOVED_GRACE_NS < now)
		map_remove(&uprobes->by_id, uprobes->removed.items[old++]->id);
	if (!old)
		return;
	map_each_copy(slot, &uprobes->claims) {
		if (!map_get(&uprobes->by_id, ((struct uprobe *)slot->value)->id))
			map_remove(&uprobes->claims, slot->key);
	}
	for (size_t i = 0; i < old; i++) {
		map_remove(&uprobes->sampler->event_by_id, uprobes->removed.items[i]->id);
		free(uprobes->removed.items[i]);
	}
	vec_splice(&uprobes->removed, 0, old, 0);
}
