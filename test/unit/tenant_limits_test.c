/* Past the limits on what a container can ask of prof; docs/limits.md has the values. */
#include <fcntl.h>
#include <inttypes.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "check.h"
#include "file_tree.h"
#include "track/jit.h"
#include "track/moved_text.h"
#include "track/samples.h"

#define CODE_PC 0x10000
#define auto_table __attribute__((cleanup(jit_table_deinit)))

enum {
	MODEST = 1,
	GREEDY,
};

static void run_all_jobs(struct worker *worker)
{
	while (worker_backlog(worker)) {
		usleep(100);
		worker_collect(worker);
	}
}

static sem_t all_are_queued;
static struct buffer turns;

static void note_turn(struct job *job)
{
	if (job->tenant)
		buffer_put_byte(&turns, job->tenant == MODEST ? 'm' : 'G');
	else
		sem_wait(&all_are_queued);
}

static void ignore_end(struct job *job, bool stalled)
{
	(void)job;
	(void)stalled;
}

static void free_job(struct job *job)
{
	free(job);
}

TEST(tenants_take_turns_on_a_worker)
{
	static const struct job_class class = { note_turn, ignore_end, free_job };
	static const uint32_t tenants[] = { 0, GREEDY, GREEDY, GREEDY, GREEDY, MODEST, MODEST };
	struct error err;
	struct worker *worker = worker_create(-1, 0, &err);

	sem_init(&all_are_queued, 0, 0);
	for (size_t i = 0; i < COUNT_OF(tenants); i++) {
		struct job job = { .class = &class, .tenant = tenants[i] };

		worker_submit(worker, xmemdup(&job, sizeof(job)));
	}
	sem_post(&all_are_queued);
	run_all_jobs(worker);
	CHECK_TEXT(buffer_text(&turns), "GmGmGG");
	buffer_deinit(&turns);
	worker_destroy(worker);
}

static struct mapped_file *needed_file;

static void note_if_opened(struct job *job, bool stalled)
{
	(void)job;
	(void)stalled;
	buffer_put_byte(&turns, needed_file->is_opening ? '.' : 'o');
}

TEST(a_sampled_file_does_not_wait_its_turn)
{
	static const struct job_class class = { note_turn, note_if_opened, free_job };
	struct error err;
	struct ns_home home = { .root = -1, .proc = -1, .mnt = -1 };
	struct files files = { .home = &home,
		               .side_band = worker_create(-1, 0, &err),
		               .max_leases = 512 };
	struct job held = { .class = &class };

	needed_file = files_add(&files, &(struct mmap_event){ .path = "/app" }, 0);
	sem_init(&all_are_queued, 0, 0);
	worker_submit_urgent(files.side_band, xmemdup(&held, sizeof(held)));
	worker_submit(files.side_band, xmemdup(&held, sizeof(held)));
	file_open_at_leisure(needed_file, 1);
	file_fetch(needed_file, &(struct witnesses){ .pid = 1 });
	sem_post(&all_are_queued);
	sem_post(&all_are_queued);
	run_all_jobs(files.side_band);
	CHECK_TEXT(buffer_text(&turns), ".o");
	buffer_deinit(&turns);
	file_unref(needed_file);
	worker_destroy(files.side_band);
	files_deinit(&files);
}

static bool is_opened_early(struct files *files, uint32_t tenant)
{
	struct mapped_file *file = files_add(files, &(struct mmap_event){ .path = "/none" }, 0);

	file_open_early(file, 0, tenant);

	bool is_opening = file->is_opening;

	file_unref(file);
	return is_opening;
}

TEST(tenants_share_the_queue_of_files)
{
	struct error err;
	struct ns_home home = { .root = -1, .proc = -1, .mnt = -1 };
	struct files files = { .home = &home,
		               .side_band = worker_create(-1, 0, &err),
		               .max_leases = 512 };
	size_t opened[GREEDY + 1] = { 0 };

	for (uint32_t tenant = GREEDY; tenant >= MODEST; tenant--) {
		for (int i = 0; i < 600; i++)
			opened[tenant] += is_opened_early(&files, tenant);
	}
	CHECK_EQ(opened[GREEDY], 512);
	CHECK_EQ(opened[MODEST], 256);
	run_all_jobs(files.side_band);
	CHECK(is_opened_early(&files, GREEDY));
	worker_destroy(files.side_band);
	files_deinit(&files);
}

static bool keeps_tables(struct images *images, uint32_t tenant, size_t bytes)
{
	struct image *image = images_acquire(
		images, "/a", &(struct file_identity){ .inode = images->by_key.len });

	image->tenant = tenant;
	image->tables.lines_bytes = bytes;
	images_set_ready(images, image);
	CHECK_EQ(image->state, IMAGE_READY);
	CHECK_EQ(image->tables.gap, image->tables.lines_bytes ? GAP_NONE : GAP_MALFORMED);
	return image->tables.lines_bytes;
}

TEST(tenants_share_the_tables_in_use)
{
	struct images images = { 0 };

	CHECK(keeps_tables(&images, GREEDY, 2047 * MIB));
	CHECK(!keeps_tables(&images, GREEDY, 2 * MIB));
	CHECK(keeps_tables(&images, MODEST, 1000 * MIB));
	CHECK(keeps_tables(&images, 0, 3000 * MIB));
	images_deinit(&images);
}

/* These samples wait for their container's name, and are dropped if they may not. */
TEST(tenants_park_no_more_samples_than_their_share)
{
	static uint8_t stack[32 * KIB];
	const char *glob = "other";
	struct host_view host = { 0 };
	struct groups groups = { .host = &host };
	struct timeline timeline = { .groups = &groups };
	struct samples samples = { .containers = &(glob_list){ .items = &glob, .len = 1 },
		                   .timeline = &timeline };
	struct pending_sample sample = { .event.user_stack = cur_make(stack, sizeof(stack)),
		                         .groups.counted = &(struct group){ .is_looking = true } };

	for (sample.space.mnt_inode = GREEDY; sample.space.mnt_inode; sample.space.mnt_inode--) {
		for (int i = 0; i < 1000; i++)
			samples_submit(&samples, &sample);
		CHECK_EQ(samples.parked_bytes.total / MIB,
		         sample.space.mnt_inode == GREEDY ? 16 : 24);
	}
	samples_deinit(&samples);
}

TEST(jit_processes_are_limited_for_each_tenant)
{
	struct error err;
	struct ns_home home = { .root = -1, .proc = -1, .mnt = -1 };
	struct files files = { .home = &home };
	struct timeline timeline = { .files = &files };
	struct jits jits = { .workers.side_band = worker_create(-1, 0, &err),
		             .timeline = &timeline };
	struct trace trace = { .frames = &(struct walk_frame){ .pc = CODE_PC }, .depth = 1 };
	struct address_space space = { .time = 1 };
	struct mapped_file *code = files_add(&files, &(struct mmap_event){ .path = "//anon" }, 0);

	maps_insert(&space.maps, (struct mapping){ CODE_PC, CODE_PC + 1, 0, code });
	for (space.mnt_inode = GREEDY; space.mnt_inode; space.mnt_inode--) {
		size_t awaited = 0;

		for (int i = 0; i < 300; i++, space.pid++)
			awaited += !jits_can_name(&jits, &trace, &space);
		CHECK_EQ(awaited, space.mnt_inode == GREEDY ? 256 : 128);
	}
	worker_destroy(jits.workers.side_band);
	jits_deinit(&jits);
	maps_unref(space.maps);
	file_unref(code);
}

static void add_code(struct jit_table *table, uint64_t pc, uint64_t size, const char *name)
{
	auto_free char *line = xasprintf("%" PRIx64 " %" PRIx64 " %s\n", pc, size, name);

	jit_table_add_map(table, cur_of_text(line));
}

TEST(jit_code_and_its_names_are_limited_in_size)
{
	auto_table struct jit_table table = { 0 };
	auto_free char *name = xasprintf("%02000d", 0);

	add_code(&table, CODE_PC, 64 * MIB + 1, "huge");
	CHECK(!jit_table_find(&table, CODE_PC, 0));
	add_code(&table, CODE_PC, 64 * MIB, name);
	CHECK_EQ(strlen(jit_table_name(&table, jit_table_find(&table, CODE_PC, 0))), KIB);
	while (table.bytes <= 64 * MIB) {
		CHECK(jit_table_find(&table, CODE_PC, 0));
		add_code(&table, 2 * (uint64_t)CODE_PC, 1, name);
	}
	CHECK(!jit_table_find(&table, CODE_PC, 0));
}

TEST(jit_code_below_too_many_newer_ones_has_no_name)
{
	auto_table struct jit_table table = { 0 };

	add_code(&table, CODE_PC, 1, "old");
	for (int newer = 0; newer < 4096; newer++) {
		CHECK(jit_table_find(&table, CODE_PC, 0));
		add_code(&table, CODE_PC + 1, 1, "new");
	}
	CHECK(!jit_table_find(&table, CODE_PC, 0));
}

/* A dump of our own, whose one record claims to be that long. */
static bool dump_gives_names(uint32_t record_bytes)
{
	const uint64_t words[] = {
		0x14A695444, 40,      0, 0, 0,  (uint64_t)record_bytes << 32, 0, 0,
		CODE_PC,     CODE_PC, 1, 0, 'f'
	};
	struct tree tree = tree_create();
	struct error err;
	struct jit_workers workers = { .side_band = worker_create(-1, 0, &err) };
	struct jit_process *process = xmalloc(sizeof(*process));

	*process = (struct jit_process){
		.target = { .pid = (uint32_t)getpid(), .alive_ns = clock_ns(CLOCK_REALTIME) },
		.workers = &workers,
		.dump_path = xasprintf("%s/jit-%d.dump", tree.path, getpid()),
		.files = { JIT_NO_FILE, JIT_NO_FILE },
	};
	ns_home_init(&process->target.home);

	auto_close int fd = open(process->dump_path, O_WRONLY | O_CREAT, 0600);

	CHECK(write_all(fd, words, sizeof(words)) == 0 && ftruncate(fd, 4 * KIB) == 0);
	jit_process_refresh(process);
	run_all_jobs(workers.side_band);

	bool has_name = jit_table_find(&process->tables[JIT_DUMP], CODE_PC, UINT64_MAX);

	ns_home_deinit(&process->target.home);
	jit_process_destroy(process);
	worker_destroy(workers.side_band);
	tree_remove(&tree);
	return has_name;
}

TEST(jit_files_past_4_gib_give_no_names)
{
	CHECK(dump_gives_names(UINT32_MAX - 39));
	CHECK(!dump_gives_names(UINT32_MAX - 38));
}

static int errno_of_walk(const struct tree *tree, const char *path)
{
	auto_close int fd = ns_walk_path(tree->root, path);

	return fd < 0 ? errno : 0;
}

TEST(paths_are_limited_in_links_and_depth)
{
	struct tree tree = tree_create();
	auto_buffer struct buffer links = { 0 };
	auto_buffer struct buffer directories = { 0 };

	CHECK_EQ(symlinkat(".", tree.root, "here"), 0);
	for (int count = 1; count <= 41; count++) {
		buffer_put(&links, "here/", 5);
		CHECK_EQ(errno_of_walk(&tree, buffer_text(&links)), count > 40 ? ELOOP : 0);
	}
	for (int count = 1; count <= 129; count++) {
		buffer_put(&directories, "d/", 2);
		CHECK_EQ(mkdirat(tree.root, buffer_text(&directories), 0700), 0);
		CHECK_EQ(errno_of_walk(&tree, buffer_text(&directories)),
		         count > 128 ? ENAMETOOLONG : 0);
	}
	tree_remove(&tree);
}

/* Our own text stands for its copy, in an anonymous mapping that claims to be that long. */
static bool is_taken_for_moved_text(uint64_t len)
{
	uint64_t pc = (uintptr_t)is_taken_for_moved_text;
	struct proc_snapshot ours;
	struct proc_snapshot moved = { .pid = (uint32_t)getpid() };
	struct ns_home home;

	ns_home_init(&home);
	CHECK_EQ(proc_snapshot_read(&home, moved.pid, &ours), 0);
	vec_each(text, &ours.maps) {
		if (pc - text->start_pc >= text->len)
			continue;
		vec_push(&moved.maps, (struct mmap_event){ .start_pc = text->start_pc,
		                                           .len = len,
		                                           .path = xstrdup("//anon") });
		vec_push(&moved.neighbours, (struct proc_neighbour){ .mapping = *text });
		moved.neighbours.items[0].mapping.path = xstrdup(text->path);
	}
	moved_text_restore(&home, &moved);

	bool is_taken = moved.maps.len && moved.maps.items[0].is_moved_text;

	proc_snapshot_deinit(&moved);
	proc_snapshot_deinit(&ours);
	ns_home_deinit(&home);
	return is_taken;
}

TEST(moved_text_past_512_mib_is_not_compared)
{
	CHECK(is_taken_for_moved_text(512 * MIB));
	CHECK(!is_taken_for_moved_text(512 * MIB + 1));
}
