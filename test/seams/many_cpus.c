/* Stands in for a kernel with 256 CPUs. It collects REPLAY_ORIGINALS real samples of the target.
 * Then, on each of REPLAY_WAKES wake-ups, it offers REPLAY_BURST of them to every CPU's ring, and
 * reports those that do not fit as lost. At the end it prints its totals as JSON and stops prof.
 *
 * REPLAY_FILE keeps the originals. If it is there, its samples are taken in place of real ones. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "source/perf/perf_syscall.h"
#include "source/perf/sampler.h"

#define CPUS 256
#define REAL_FREQUENCY 997

/* How each of the sampler's samples begins. */
struct sample_start {
	struct perf_event_header header;
	uint64_t pc, task, time, id, cpu;
};

struct lost_record {
	struct perf_event_header header;
	uint64_t id, lost, task, time, sample_id, cpu;
};

struct original {
	uint8_t *bytes;
	size_t len;
	size_t unused_from, unused_to; /* the kernel skips what the stack does not fill */
};

static struct {
	struct sampler *sampler; /* NULL unless sampling */
	int first_invented_cpu;
	ring_list real_rings;
	VEC(struct original) originals;
	uint64_t unreported[CPUS];
	uint64_t wakes, offered, dropped, replayed, stack_bytes, ring_bytes;
	uint64_t capture_ns, left_at;
} kernel;

static uint64_t setting(const char *name)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 10) : 0;
}

static void put(struct ring *ring, size_t offset, const void *bytes, size_t len)
{
	size_t at = (ring->control->data_head + offset) & (ring->size - 1);
	size_t before_end = min_u64(len, ring->size - at);

	memcpy((uint8_t *)ring->data + at, bytes, before_end);
	memcpy((uint8_t *)ring->data, (const uint8_t *)bytes + before_end, len - before_end);
}

static bool has_room(const struct ring *ring, size_t len)
{
	return ring->control->data_head - ring->control->data_tail + len <= ring->size;
}

static void report_loss(size_t cpu)
{
	struct ring *ring = &kernel.sampler->sample_rings.items[cpu];
	struct lost_record record = { .header = { PERF_RECORD_LOST, 0, sizeof(record) },
		                      .lost = kernel.unreported[cpu],
		                      .time = monotonic_ns() };

	if (!record.lost || !has_room(ring, sizeof(record)))
		return;
	put(ring, 0, &record, sizeof(record));
	ring->control->data_head += sizeof(record);
	kernel.unreported[cpu] = 0;
}

static void offer(size_t cpu, const struct original *original)
{
	struct ring *ring = &kernel.sampler->sample_rings.items[cpu];
	struct sample_start start;

	kernel.offered++;
	if (!has_room(ring, original->len)) {
		kernel.unreported[cpu]++;
		kernel.dropped++;
		return;
	}
	memcpy(&start, original->bytes, sizeof(start));
	start.time = monotonic_ns();
	start.cpu = cpu;
	put(ring, 0, original->bytes, original->unused_from);
	put(ring, 0, &start, sizeof(start));
	put(ring, original->unused_to, original->bytes + original->unused_to,
	    original->len - original->unused_to);
	ring->control->data_head += original->len;
}

/* It is passed on at once, so that the replay finds the tables loaded. */
static void keep_original(struct cursor record)
{
	struct event event;

	if (!event_parse(&kernel.sampler->sample_layout, record, &event, NULL) ||
	    event.type != EVENT_SAMPLE || !event.sample.user_stack.left)
		return;

	size_t stack_at = (size_t)(event.sample.user_stack.at - record.at);

	vec_push(&kernel.originals,
	         (struct original){
			 xmemdup(record.at, record.left), record.left,
			 stack_at + event.sample.user_stack.left,
			 stack_at + kernel.sampler->events.items[0].attr.sample_stack_user });
	kernel.stack_bytes += event.sample.user_stack.left;
	offer(kernel.offered % CPUS, &kernel.originals.items[kernel.originals.len - 1]);
}

/* Returns false without the file. */
static bool load_originals(void)
{
	auto_buffer struct buffer file = { 0 };
	const char *path = getenv("REPLAY_FILE");

	if (!path || read_file_at(AT_FDCWD, path, SIZE_MAX / 2, &file) < 0)
		return false;
	for (struct cursor rest = buffer_cursor(&file); rest.left;)
		keep_original(cur_slice(&rest, ((const struct perf_event_header *)rest.at)->size));
	return true;
}

static void save_originals(const char *path)
{
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);

	vec_each(original, &kernel.originals)
		write_all(fd, original->bytes, original->len);
}

static void collect_originals(void)
{
	if (load_originals())
		return;
	vec_each(ring, &kernel.real_rings) {
		ring_note_head(ring);
		for (struct cursor record = ring_peek(ring); record.left;
		     record = ring_peek(ring)) {
			keep_original(record);
			ring_consume(ring, record);
		}
	}
}

/* The CPU time of each walker, as the items of a JSON list. */
static void print_walkers(void)
{
	const char *separator = "";
	glob_t tasks;

	glob("/proc/self/task/*", 0, NULL, &tasks);
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		auto_close int task = open(tasks.gl_pathv[i], O_PATH);
		auto_buffer struct buffer text = { 0 };
		struct cursor name = read_text_at(task, "comm", KIB, &text);

		if (!cur_accept(&name, "prof-walk"))
			continue;

		struct cursor times = read_text_at(task, "schedstat", KIB, &text);

		printf("%s%" PRIu64, separator, cur_number(&times, 10));
		separator = ", ";
	}
	globfree(&tasks);
}

static void finish(void)
{
	if (getenv("REPLAY_FILE"))
		save_originals(getenv("REPLAY_FILE"));
	printf("{\"offered\": %" PRIu64 ", \"dropped\": %" PRIu64 ", \"replayed\": %" PRIu64
	       ", \"capture_ns\": %" PRIu64 ", \"ring_bytes\": %" PRIu64
	       ", \"mean_stack_bytes\": %" PRIu64 ", \"walkers_ns\": [",
	       kernel.offered, kernel.dropped, kernel.replayed, kernel.capture_ns,
	       kernel.ring_bytes, kernel.stack_bytes / kernel.originals.len);
	print_walkers();
	puts("]}");
	fflush(stdout);
	kill(getpid(), SIGINT);
	kernel.sampler = NULL;
}

static void replay(void)
{
	if (kernel.wakes)
		kernel.capture_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - kernel.left_at;
	else
		event_fds_control(&kernel.sampler->fds, PERF_EVENT_IOC_DISABLE);
	for (size_t cpu = 0; cpu < CPUS; cpu++)
		report_loss(cpu);
	if (kernel.wakes++ == setting("REPLAY_WAKES")) {
		finish();
		return;
	}
	for (uint64_t left = setting("REPLAY_BURST") * CPUS; left > 0; left--)
		offer(left % CPUS,
		      &kernel.originals.items[kernel.replayed++ % kernel.originals.len]);
	kernel.left_at = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __real_perf_syscall(struct perf_event_attr *attr, int pid, int cpu, int leader,
                        unsigned long flags);
int __wrap_perf_syscall(struct perf_event_attr *attr, int pid, int cpu, int leader,
                        unsigned long flags);
void __real_cpus_online(int root, cpu_list *ret);
void __wrap_cpus_online(int root, cpu_list *ret);
void __real_sampler_start(struct sampler *sampler);
void __wrap_sampler_start(struct sampler *sampler);
int __real_poll(struct pollfd *fds, nfds_t count, int timeout);
int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout);

void __wrap_cpus_online(int root, cpu_list *ret)
{
	__real_cpus_online(root, ret);
	ret->len = min_u64(ret->len, CPUS);
	kernel.first_invented_cpu = ret->items[ret->len - 1].number + 1;
	for (int cpu = kernel.first_invented_cpu; ret->len < CPUS; cpu++)
		vec_push(ret, (struct cpu){ .number = cpu });
}

/* An invented CPU gets real but silent events, so that polling them has its real cost. They watch
 * the idle parent, since each mmap of a task walks all of that task's events. */
int __wrap_perf_syscall(struct perf_event_attr *attr, int pid, int cpu, int leader,
                        unsigned long flags)
{
	struct perf_event_attr silent = { .size = sizeof(silent),
		                          .type = PERF_TYPE_SOFTWARE,
		                          .config = PERF_COUNT_SW_DUMMY,
		                          .read_format = attr->read_format,
		                          .exclude_kernel = 1,
		                          .use_clockid = attr->use_clockid,
		                          .clockid = attr->clockid };

	if (cpu >= kernel.first_invented_cpu)
		return __real_perf_syscall(&silent, getppid(), 0, -1, 0);
	if (attr->freq)
		attr->sample_freq = REAL_FREQUENCY;
	return __real_perf_syscall(attr, pid, cpu, leader, flags);
}

/* Only the kernel can write to a real ring, so prof gets plain memory in its place. */
void __wrap_sampler_start(struct sampler *sampler)
{
	size_t page = (size_t)getpagesize();

	vec_each(ring, &sampler->side_rings)
		kernel.ring_bytes += ring->size;
	vec_each(ring, &sampler->sample_rings) {
		vec_push(&kernel.real_rings, *ring);
		ring->control = mmap(NULL, page + ring->size, PROT_READ | PROT_WRITE,
		                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		ring->data = (uint8_t *)ring->control + page;
		kernel.ring_bytes += ring->size;
	}
	kernel.sampler = sampler;
	__real_sampler_start(sampler);
}

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
	if (!kernel.sampler || count < CPUS)
		return __real_poll(fds, count, timeout);
	if (kernel.originals.len < setting("REPLAY_ORIGINALS")) {
		collect_originals();
		return __real_poll(fds, count, timeout);
	}
	replay();
	__real_poll(fds, count, 0);
	/* The first ring of samples has reached its watermark. */
	fds[0].revents = POLLIN;
	return 1;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
