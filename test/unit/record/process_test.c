/* Maps and tasks, driven with no kernel events. */
#include "base/alloc.h"
#include "base/clock.h"
#include "check.h"
#include "process/tasks.h"

#define ADDRESSES 64
#define HOLDERS 4

struct modelled_maps {
	struct maps *maps;
	struct mapped_file *file[ADDRESSES];
	uint64_t off[ADDRESSES];
};

static void check_against_model(const struct modelled_maps *model)
{
	for (uint64_t pc = 0; pc < ADDRESSES; pc++) {
		const struct mapping *found = maps_find(model->maps, pc);

		CHECK((found ? found->file : NULL) == model->file[pc]);
		CHECK(!found || mapping_off(found, pc) == model->off[pc]);
		CHECK_EQ(maps_overlap(model->maps, pc, pc + 1), found != NULL);
	}
}

static void map_at_random(struct modelled_maps *model, struct mapped_file *file)
{
	uint64_t start = test_random_below(ADDRESSES - 16);
	struct mapping mapping = { start, start + 1 + test_random_below(16),
		                   test_random_below(1000), file };

	maps_insert(&model->maps, mapping);
	for (uint64_t pc = start; pc < mapping.end_pc; pc++) {
		model->file[pc] = file;
		model->off[pc] = mapping.file_off + (pc - start);
	}
}

TEST(maps_agree_with_a_table_of_every_address)
{
	struct mapped_file files[2] = { { .refs = 1 }, { .refs = 1 } };
	struct modelled_maps models[HOLDERS] = { 0 };

	for (int round = 0; round < 2000; round++) {
		struct modelled_maps *model = &models[test_random_below(HOLDERS)];
		struct modelled_maps copy = models[test_random_below(HOLDERS)];

		if (test_random_below(4)) {
			map_at_random(model, &files[round % 2]);
		} else {
			maps_ref(copy.maps);
			maps_unref(model->maps);
			*model = copy;
		}
		for (size_t i = 0; i < HOLDERS; i++)
			check_against_model(&models[i]);
	}
	for (size_t i = 0; i < HOLDERS; i++)
		maps_unref(models[i].maps);
	CHECK(files[0].refs == 1 && files[1].refs == 1);
}

#define CODE_PC 0x1000
#define APPLY(tasks, ...) tasks_apply(tasks, &(struct event){ __VA_ARGS__ }, NULL)

static const struct mmap_event code = { .start_pc = CODE_PC, .len = 0x1000 };

static void start_program(struct tasks *tasks, uint32_t pid, const char *name,
                          struct mapped_file *file)
{
	APPLY(tasks, EVENT_COMM, pid, pid, .comm = { name, true });
	tasks_apply(tasks, &(struct event){ EVENT_MMAP, pid, pid, .mmap = code }, file);
}

static const struct mapped_file *file_of(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	const struct mapping *found =
		maps_find(tasks_thread(tasks, pid, tid)->process->maps, CODE_PC);

	return found ? found->file : NULL;
}

TEST(tasks_follow_fork_exec_and_exit)
{
	struct mapped_file shell = { .refs = 1 };
	struct tasks tasks = { 0 };

	start_program(&tasks, 10, "shell", &shell);
	APPLY(&tasks, EVENT_FORK, 10, 11, .parent = { 10, 10 });
	APPLY(&tasks, EVENT_FORK, 20, 20, .parent = { 10, 11 });
	CHECK(file_of(&tasks, 10, 11) == &shell && file_of(&tasks, 20, 20) == &shell);
	CHECK_TEXT(tasks_thread(&tasks, 20, 20)->comm, "shell");
	APPLY(&tasks, EVENT_COMM, 20, 20, .comm = { "tool", true });
	CHECK(!file_of(&tasks, 20, 20) && file_of(&tasks, 10, 10) == &shell);

	APPLY(&tasks, EVENT_EXIT, 10, 10, .time = 0);
	tasks_forget_exited(&tasks, NS_PER_S);
	APPLY(&tasks, EVENT_EXIT, 10, 11, .time = NS_PER_S);
	tasks_forget_exited(&tasks, NS_PER_S);
	CHECK(file_of(&tasks, 10, 11) == &shell);
	tasks_forget_exited(&tasks, 2 * NS_PER_S);
	CHECK_EQ(shell.refs, 1);
	CHECK(tasks.living_threads == 1 && tasks.processes.len == 1);
	tasks_deinit(&tasks);
}

TEST(tasks_keep_no_chain_of_dead_ancestors)
{
	struct tasks tasks = { 0 };
	uint32_t pid = 11;

	tasks_thread(&tasks, 10, 10);
	APPLY(&tasks, EVENT_FORK, pid, pid, .parent = { 10, 10 });
	for (; pid < 1000; pid++) {
		APPLY(&tasks, EVENT_FORK, pid + 1, pid + 1, .parent = { pid, pid });
		APPLY(&tasks, EVENT_EXIT, pid, pid, .time = 0);
		tasks_forget_exited(&tasks, NS_PER_S);
	}
	CHECK_EQ(tasks_thread(&tasks, pid, pid)->process->parent->parent->pid, 10);
	tasks_deinit(&tasks);
}

TEST(tasks_give_a_reused_pid_nothing_of_its_former_owner)
{
	struct mapped_file former = { .refs = 1 };
	struct mapped_file parent = { .refs = 1 };
	struct tasks tasks = { 0 };

	start_program(&tasks, 10, "former", &former);
	start_program(&tasks, 20, "parent", &parent);
	APPLY(&tasks, EVENT_EXIT, 10, 10, .time = 1);
	APPLY(&tasks, EVENT_FORK, 10, 10, .time = 2, .parent = { 20, 20 });
	tasks_forget_exited(&tasks, NS_PER_S);
	CHECK(file_of(&tasks, 10, 10) == &parent);
	CHECK_TEXT(tasks_thread(&tasks, 10, 10)->comm, "parent");
	CHECK_EQ(former.refs, 1);
	tasks_deinit(&tasks);
}

TEST(tasks_trust_only_a_scan_from_after_a_loss)
{
	struct mapped_file before = { .refs = 1, .kind = IMAGE_FILE, .mapping.path = "/before" };
	struct mapped_file after = { .refs = 1 };
	struct mapped_file *files[] = { &after };
	struct proc_snapshot snapshot = { .pid = 10 };
	struct tasks tasks = { 0 };

	vec_push(&snapshot.threads, (struct proc_thread){ 10, "after" });
	vec_push(&snapshot.maps, code);
	snapshot.maps.items[0].path = xstrdup("/after");
	start_program(&tasks, 10, "before", &before);
	tasks_doubt_all(&tasks, 90, 100);
	tasks_apply_snapshot(&tasks, &snapshot, 99, files);
	CHECK(tasks_thread(&tasks, 10, 10)->process->doubted_at);
	tasks_apply_snapshot(&tasks, &snapshot, 101, files);
	CHECK(!tasks_thread(&tasks, 10, 10)->process->doubted_at);
	CHECK(file_of(&tasks, 10, 10) == &after);
	CHECK_TEXT(tasks_thread(&tasks, 10, 10)->comm, "after");
	proc_snapshot_deinit(&snapshot);
	tasks_deinit(&tasks);
}
