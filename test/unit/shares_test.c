/* One container cannot use up what the others need. */
#include <semaphore.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "check.h"
#include "track/jit.h"
#include "track/samples.h"

enum {
	MODEST = 1,
	GREEDY,
};

TEST(shares_leave_room_for_each_newcomer)
{
	struct shares shares = { 0 };

	for (uint32_t tenant = 0; tenant < 8; tenant++) {
		size_t taken = 0;

		for (; shares_have_room(&shares, tenant, 1024); taken++)
			shares_take(&shares, tenant, 1);
		CHECK_EQ(taken, 1024 >> tenant);
	}
	shares_deinit(&shares);
}

TEST(shares_of_parked_samples)
{
	static uint8_t stack[32 * KIB];
	struct host_view host = { 0 };
	struct groups groups = { .host = &host };
	struct timeline timeline = { .groups = &groups };
	struct samples samples = { .containers = &(glob_list){ 0 }, .timeline = &timeline };
	struct pending_sample sample = { .event.user_stack = cur_make(stack, sizeof(stack)),
		                         .space.mnt_inode = GREEDY,
		                         .awaited = &(struct mapped_file){ .is_opening = true } };

	while (samples.parked_bytes.total < 16 * MIB)
		samples_submit(&samples, &sample);
	sample.space.mnt_inode = MODEST;
	for (int i = 0; i < 200; i++)
		samples_submit(&samples, &sample);
	CHECK(samples.parked_bytes.total > 22 * MIB);
	samples_deinit(&samples);
}

static struct image *add_tables(struct images *images, uint32_t tenant, uint64_t inode,
                                size_t bytes)
{
	struct image *image =
		images_acquire(images, "/a", &(struct file_identity){ .inode = inode, .size = 1 });

	image->tenant = tenant;
	image->tables.lines_bytes = bytes;
	images_set_ready(images, image);
	return image;
}

TEST(shares_of_tables)
{
	struct images images = { 0 };
	const struct image *oldest = add_tables(&images, MODEST, 1, 10 * MIB);

	images_trim(&images);
	for (uint64_t inode = 2; inode < 10; inode++)
		add_tables(&images, GREEDY, inode, 50 * MIB);
	for (int period = 0; period < 3; period++)
		images_trim(&images);
	CHECK_EQ(oldest->state, IMAGE_READY);
	CHECK_EQ(images.loaded_bytes.total / MIB, 110);
	images_deinit(&images);
}

static void add_jit(struct jits *jits, uint32_t tenant, size_t bytes)
{
	struct jit_process process = { .tenant = tenant,
		                       .workers = &jits->workers,
		                       .files = { JIT_NO_FILE, JIT_NO_FILE },
		                       .tables[JIT_MAP].bytes = bytes,
		                       .is_busy = true };

	map_put(&jits->processes, jits->processes.len, xmemdup(&process, sizeof(process)));
}

TEST(shares_of_jit_tables)
{
	struct timeline timeline = { 0 };
	struct jits jits = { .timeline = &timeline };
	size_t kept[GREEDY + 1] = { 0 };

	for (int i = 0; i < 10; i++) {
		add_jit(&jits, GREEDY, 50 * MIB);
		add_jit(&jits, MODEST, 10 * MIB);
	}
	jits_trim(&jits);
	map_each(slot, &jits.processes) {
		const struct jit_process *process = slot->value;

		kept[process->tenant] += process->tables[JIT_MAP].bytes;
	}
	CHECK_EQ(kept[MODEST], 100 * MIB);
	CHECK_EQ(kept[GREEDY], 150 * MIB);
	jits_deinit(&jits);
}

TEST(shares_of_leases)
{
	struct error err;
	struct ns_home home;
	struct files files = { .home = &home,
		               .side_band = worker_create(-1, 0, &err),
		               .max_leases = 4 };
	struct mapped_file oldest = { .files = &files, .tenant = MODEST, .lease = STDIN_FILENO };
	struct mapped_file *ours[10];
	auto_free char *path = realpath("/proc/self/exe", NULL);

	ns_home_init(&home);
	files.oldest_lease = files.newest_lease = &oldest;
	shares_take(&files.leases, MODEST, 1);
	for (size_t i = 0; i < COUNT_OF(ours); i++) {
		ours[i] = files_add(&files, &(struct mmap_event){ .path = path }, UINT64_MAX);
		file_open_early(ours[i], (uint32_t)getpid(), 0);
		while (worker_backlog(files.side_band))
			worker_collect(files.side_band);
	}
	CHECK_EQ(oldest.lease, STDIN_FILENO);
	for (size_t i = 0; i < COUNT_OF(ours); i++) {
		CHECK_EQ(ours[i]->lease >= 0, i + 3 >= COUNT_OF(ours));
		file_unref(ours[i]);
	}
	worker_destroy(files.side_band);
	shares_deinit(&files.leases);
	files_deinit(&files);
	ns_home_deinit(&home);
}

struct tenant_job {
	struct job job;
	uint32_t tenant;
};

static sem_t never_posted;
static unsigned stalls[GREEDY + 1];
static unsigned returns[GREEDY + 1];

static void tenant_run(struct job *job)
{
	uint32_t tenant = ((struct tenant_job *)job)->tenant;

	if (worker_admits(tenant) && tenant == GREEDY)
		sem_wait(&never_posted);
}

static void tenant_finish(struct job *job, bool stalled)
{
	(stalled ? stalls : returns)[((struct tenant_job *)job)->tenant]++;
}

static void tenant_destroy(struct job *job)
{
	free(job);
}

TEST(shares_of_a_workers_threads)
{
	static const struct job_class class = { tenant_run, tenant_finish, tenant_destroy };
	struct error err;
	struct worker *worker = worker_create(-1, 300 * NS_PER_MS, &err);

	sem_init(&never_posted, 0, 0);
	for (uint32_t i = 0; i < 100; i++) {
		struct tenant_job job = { .job.class = &class, .tenant = i % 2 ? MODEST : GREEDY };

		worker_submit(worker, xmemdup(&job, sizeof(job)));
	}
	while (worker_backlog(worker)) {
		usleep(1000);
		worker_collect(worker);
	}
	CHECK_EQ(stalls[GREEDY], 2);
	CHECK_EQ(returns[MODEST], 50);
	worker_destroy(worker);
}
