/* When a process is followed, and what becomes of chains whose process or code has changed. */
#include "made_elf.h"
#include "replay.h"

#define WORKER 20
#define CHILD 21
#define KERNEL_IDS_ABOVE_PIDS 1000
#define ON_LINE(offset) cur_make((uint8_t[]){ 0xd7 + 8 * (offset), 0, 0 }, 3)

/* It does what the BPF programs do, with the plain reader. */
struct fake_taker {
	struct chain_taker taker;
	enum language_gap start_gap;
	unsigned starts;
	unsigned covers;
	struct map targets;
};

struct scene_of_python {
	struct replay replay;
	struct fake_taker taker;
	struct fake_python python;
	uint64_t scan;
	VEC(uint8_t *) chains;
};

static enum language_gap start_taker(struct chain_taker *taker)
{
	((struct fake_taker *)taker)->starts++;
	return ((struct fake_taker *)taker)->start_gap;
}

static enum language_gap load(const struct chain_taker *taker, const struct chain_plan *plan,
                              uint32_t number)
{
	CHECK(taker && plan && number == 0);
	return LANGUAGE_GAP_NONE;
}

static bool follow(struct chain_taker *taker, uint32_t key, const struct chain_target *target)
{
	struct map *targets = &((struct fake_taker *)taker)->targets;

	free(target ? map_put(targets, key, xmemdup(target, sizeof(*target)))
	            : map_remove(targets, key));
	return true;
}

static void cover(struct chain_taker *taker, uint32_t tid)
{
	CHECK_EQ(tid, WORKER);
	((struct fake_taker *)taker)->covers++;
}

/* The worker is in scan, on line 11, which main has called on line 2. */
static struct scene_of_python *begin(bool keys_are_pids)
{
	struct scene_of_python *scene = xcalloc(1, sizeof(*scene));
	struct fake_python *python = &scene->python;

	replay_init(&scene->replay);
	scene->taker.taker =
		(struct chain_taker){ keys_are_pids, start_taker, load, follow, cover };
	scene->replay.info.chain_taker = &scene->taker.taker;
	fake_python_init(python, 312);
	scene->scan = fake_python_code(python, "scan", 10, ON_LINE(1));
	fake_python_call(python, 0, 0);
	fake_python_call(python, fake_python_code(python, "main", 1, ON_LINE(1)), 0);
	fake_python_call(python, scene->scan, 0);
	start(&scene->replay);
	run_in(&scene->replay, 0, WORKER, PYTHON_PATH)->memory = &python->memory;
	return scene;
}

static void end(struct scene_of_python **at)
{
	struct scene_of_python *scene = *at;

	replay_deinit(&scene->replay);
	map_free_values(&scene->taker.targets);
	vec_each(bytes, &scene->chains)
		free(*bytes);
	vec_free(&scene->chains);
	free(scene);
}

#define auto_python __attribute__((cleanup(end)))

static uint32_t key_of(const struct scene_of_python *scene, uint32_t pid)
{
	return scene->taker.taker.keys_are_pids ? pid : pid + KERNEL_IDS_ABOVE_PIDS;
}

static struct event *take(struct scene_of_python *scene, uint32_t pid)
{
	const struct chain_target *target = map_get(&scene->taker.targets, key_of(scene, pid));
	uint64_t ids[] = { (uint64_t)key_of(scene, pid) << 32, 0 };
	struct event *event = sample_at(&scene->replay, pid, HOT_PC);
	struct buffer bytes = { 0 };

	if (target)
		fake_python_read(&scene->python, target->instance, &bytes);
	else if (scene->taker.starts && !scene->taker.taker.keys_are_pids)
		chain_put_item(&bytes, (struct chain_item){ ITEM_BEGIN, .len = sizeof(ids) }, ids);
	event->sample.language_chain = buffer_cursor(&bytes);
	vec_push(&scene->chains, bytes.bytes);
	return event;
}

static void take_and_pass(struct scene_of_python *scene, uint32_t pid)
{
	take(scene, pid);
	pass(&scene->replay, 100 * MS);
}

static void check_lines(struct scene_of_python *scene, const char *wanted)
{
	const struct profile *profile = &scene->replay.report.profile;
	auto_buffer struct buffer lines = { 0 };

	for (row_id id = 1; id < profile_count(profile, TABLE_LINE); id++)
		buffer_printf(&lines, "%s:%u ",
		              profile_string(profile, profile_line(profile, id)->function),
		              profile_line(profile, id)->line);
	CHECK_TEXT(buffer_text(&lines), wanted);
}

#define BARE "host;python;python_main;python_hot "
#define MIXED "host;python;python_main;main;scan;python_hot "

TEST(replay_the_taker_starts_at_the_first_sample_of_an_interpreter)
{
	auto_python struct scene_of_python *scene = begin(true);

	take_and_pass(scene, SHELL);
	CHECK_EQ(scene->taker.starts, 0);
	take_and_pass(scene, WORKER);
	take_and_pass(scene, WORKER);
	take_and_pass(scene, WORKER);
	stop(&scene->replay);
	CHECK_EQ(scene->taker.starts, 1);
	CHECK_EQ(count_jobs(&scene->replay, "read code"), 1);
	check_stacks(&scene->replay, "host;sh;sh_main;sh_hot 1\n" BARE "1\n" MIXED "2\n");
	check_lines(scene, "main:2 scan:11 ");
	check_report(&scene->replay,
	             "Python 3.12.0 has only native frames in 25.0% of samples: they");
}

TEST(replay_in_a_pid_namespace_a_sample_tells_the_key)
{
	auto_python struct scene_of_python *scene = begin(false);

	for (int i = 0; i < 3; i++)
		take_and_pass(scene, WORKER);
	stop(&scene->replay);
	CHECK_EQ(scene->taker.covers, 0);
	check_stacks(&scene->replay, BARE "2\n" MIXED "1\n");
}

TEST(replay_idle_workers_and_new_children_are_followed_before_their_first_sample)
{
	auto_python struct scene_of_python *scene = begin(true);

	pass(&scene->replay, 100 * MS);
	do_fork(&scene->replay, WORKER, CHILD);
	take_and_pass(scene, WORKER);
	take(scene, CHILD);
	do_fork(&scene->replay, WORKER, CHILD + 1);
	pass(&scene->replay, MS);
	take(scene, CHILD + 1);
	stop(&scene->replay);
	check_stacks(&scene->replay, BARE "1\n" MIXED "2\n");
}

TEST(replay_a_chain_from_after_an_exec_is_dropped_and_the_following_ends)
{
	auto_python struct scene_of_python *scene = begin(true);

	take_and_pass(scene, WORKER);
	do_fork(&scene->replay, WORKER, CHILD);
	pass(&scene->replay, MS);
	do_exec(&scene->replay, CHILD, "/bin/ls");
	take(scene, CHILD);
	CHECK_EQ(scene->taker.targets.len, 2);
	do_exit(&scene->replay, WORKER);
	pass(&scene->replay, 2000 * MS);
	CHECK_EQ(scene->taker.targets.len, 0);
	stop(&scene->replay);
	check_stacks(&scene->replay, BARE "1\nhost;ls;ls_main;ls_hot 1\n");
}

TEST(replay_code_that_is_reused_before_its_lines_are_read_keeps_its_name_and_has_none)
{
	auto_python struct scene_of_python *scene = begin(true);

	take_and_pass(scene, WORKER);
	take(scene, WORKER);
	fake_python_reuse(&scene->python, scene->scan, "pack", ON_LINE(2));
	take_and_pass(scene, WORKER);
	stop(&scene->replay);
	check_lines(scene, "main:2 scan:0 pack:12 ");
}

TEST(replay_code_that_is_reused_under_the_same_name_has_its_own_lines)
{
	auto_python struct scene_of_python *scene = begin(true);

	take_and_pass(scene, WORKER);
	take_and_pass(scene, WORKER);
	fake_python_reuse(&scene->python, scene->scan, "scan", ON_LINE(2));
	take_and_pass(scene, WORKER);
	stop(&scene->replay);
	check_lines(scene, "main:2 scan:11 scan:12 ");
}

TEST(replay_a_stalled_read_or_an_exit_costs_only_lines)
{
	for (int stalls = 0; stalls < 2; stalls++) {
		auto_python struct scene_of_python *scene = begin(true);

		take_and_pass(scene, WORKER);
		take(scene, WORKER);
		if (stalls)
			delay_jobs(&scene->replay, "read code", 10 * NS_PER_S, FOR_EVER);
		else
			do_exit(&scene->replay, WORKER);
		stop(&scene->replay);
		check_stacks(&scene->replay, BARE "1\n" MIXED "1\n");
		check_lines(scene, "main:0 scan:0 ");
	}
}

TEST(replay_a_refused_taker_is_asked_once_and_no_memory_is_read)
{
	auto_python struct scene_of_python *scene = begin(true);

	scene->taker.start_gap = LANGUAGE_GAP_DENIED;
	take_and_pass(scene, WORKER);
	take(scene, WORKER)->kind = KIND_OFF_CPU;
	run_in(&scene->replay, make_container(&scene->replay, "shop"), CHILD, PYTHON_PATH);
	take(scene, CHILD);
	pass(&scene->replay, 3000 * MS);
	stop(&scene->replay);
	CHECK_EQ(scene->taker.starts, 1);
	CHECK_EQ(count_jobs(&scene->replay, "read sleeper"), 0);
	check_report(&scene->replay, "need bpf()");
}

TEST(replay_only_a_sample_from_after_the_following_began_asks_for_new_events)
{
	auto_python struct scene_of_python *scene = begin(true);

	take(scene, WORKER);
	take_and_pass(scene, WORKER);
	CHECK_EQ(scene->taker.covers, 0);
	sample(&scene->replay, WORKER, 1);
	stop(&scene->replay);
	CHECK(scene->taker.covers > 0);
}

static void wake_up(struct scene_of_python *scene)
{
	scene->replay.world.now -= NS_PER_US;
	tell(&scene->replay, (struct event){ EVENT_SWITCH, WORKER, WORKER, .time = 0 });
}

TEST(replay_a_thread_that_sleeps_through_the_read_has_frames_for_all_its_wait)
{
	auto_python struct scene_of_python *scene = begin(true);

	take(scene, WORKER)->kind = KIND_OFF_CPU;
	pass(&scene->replay, 2500 * MS);
	wake_up(scene);
	stop(&scene->replay);
	scene->replay.report.spec.off_cpu = true;
	check_stacks(&scene->replay, MIXED "2500000\n");
}

TEST(replay_a_sleeper_is_read_at_once_and_waits_without_frames_count_by_their_time)
{
	auto_python struct scene_of_python *scene = begin(true);

	take(scene, WORKER)->kind = KIND_OFF_CPU;
	scene->replay.world.now += 100 * MS;
	wake_up(scene);
	take(scene, WORKER)->kind = KIND_OFF_CPU;
	pass(&scene->replay, 300 * MS);
	wake_up(scene);
	stop(&scene->replay);
	scene->replay.report.spec.off_cpu = true;
	check_stacks(&scene->replay, BARE "100000\n" MIXED "300000\n");
	check_report(&scene->replay, "only native frames in 25.0% of the waiting time");
}

TEST(replay_a_thread_that_woke_before_the_read_has_none)
{
	auto_python struct scene_of_python *scene = begin(true);

	delay_jobs(&scene->replay, "read sleeper", 100 * MS, 1);
	take(scene, WORKER)->kind = KIND_OFF_CPU;
	pass(&scene->replay, 90 * MS);
	wake_up(scene);
	fake_python_return(&scene->python);
	pass(&scene->replay, 1000 * MS);
	stop(&scene->replay);
	CHECK_EQ(count_jobs(&scene->replay, "read sleeper"), 1);
	scene->replay.report.spec.off_cpu = true;
	check_stacks(&scene->replay, BARE "90000\n");
}
