/* Containers that are placed late, named late or gone early, and their shares of the budgets. */
#include "base/alloc.h"
#include "base/number.h"
#include "replay.h"

TEST(replay_a_container_that_ends_before_its_samples_are_read)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	run_in(&replay, make_container(&replay, "brief"), 20, "/app");
	pass(&replay, MS);
	sample(&replay, 20, 5);
	do_exit(&replay, 20);
	delay_jobs(&replay, "load", 3 * NS_PER_S, 1);
	pass(&replay, 500 * MS);
	stop(&replay);
	check_stacks(&replay, "brief;app;app_main;app_hot 5\n");
	check_report(&replay, "brief (exited)");
}

TEST(replay_a_container_that_ends_before_any_look_gets_no_name)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	run_in(&replay, make_container(&replay, "brief"), 20, "/bin/sh");
	sample(&replay, 20, 5);
	do_exit(&replay, 20);
	stop(&replay);
	/* Not the names of the host's file with the same path. */
	check_stacks(&replay, "host;sh;[cut];[sh] 5\n");
	check_report(&replay, "went away");
}

static void run_with_late_placement(struct replay *replay)
{
	replay->lacks_cgroup_ids = true;
	start(replay);
	delay_jobs(replay, "place", 500 * MS, 1);
	run_in(replay, make_container(replay, "box"), 20, "/app");
	sample(replay, 20, 2);
	sample(replay, SHELL, 1);
	pass(replay, 100 * MS);
	stop(replay);
}

TEST(replay_samples_wait_for_the_cgroup_of_a_new_program)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	run_with_late_placement(&replay);
	check_stacks(&replay, "box;app;app_main;app_hot 2\n"
	                      "host;sh;sh_main;sh_hot 1\n");
	CHECK_EQ(profile_task(&replay.report.profile, 2)->inner_pid, 1);
}

TEST(replay_a_chosen_container_keeps_its_first_samples)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	vec_push(&replay.containers, "box");
	delay_jobs(&replay, "name container", 900 * MS, FOR_EVER);
	run_with_late_placement(&replay);
	check_stacks(&replay, "box;app;app_main;app_hot 2\n");
}

TEST(replay_a_forgotten_process_has_its_file_found_through_its_parent)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	run_in(&replay, make_container(&replay, "box"), 20, "/init");
	pass(&replay, 100 * MS);
	delay_jobs(&replay, "open", 500 * MS, 1);
	do_fork(&replay, 20, 21);
	do_exec(&replay, 21, "/tool");
	sample(&replay, 21, 3);
	do_exit(&replay, 21);
	pass(&replay, NS_PER_S);
	stop(&replay);
	check_stacks(&replay, "box;tool;tool_main;tool_hot 3\n");
}

static void start_beside_container(struct replay *replay)
{
	replay->loses_side_band = true;
	run_in(replay, make_container(replay, "box"), 20, "/app");
	replay->loses_side_band = false;
	delay_jobs(replay, "open", 500 * MS, FOR_EVER);
	start(replay);
}

TEST(replay_a_followed_target_that_ends_at_once_has_its_names)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	replay.info.follows_tasks = true;
	vec_push(&replay.info.processes, 20);
	start_beside_container(&replay);
	sample(&replay, 20, 1);
	do_exit(&replay, 20);
	stop(&replay);
	check_stacks(&replay, "box;app;app_main;app_hot 1\n");
}

TEST(replay_a_sampled_file_does_not_wait_behind_idle_ones)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start_beside_container(&replay);
	sample(&replay, 20, 1);
	pass(&replay, 100 * MS);
	do_exit(&replay, 20);
	stop(&replay);
	check_stacks(&replay, "box;app;app_main;app_hot 1\n");
}

/* Starts the process 20 in "greedy" and the process 30 in "modest". */
static void start_neighbours(struct replay *replay)
{
	start(replay);
	run_in(replay, make_container(replay, "greedy"), 20, "/hog");
	run_in(replay, make_container(replay, "modest"), 30, "/app");
	pass(replay, 100 * MS);
}

/* Maps that many files into the process, all of them called "lib", and returns the last address. */
static uint64_t map_libraries(struct replay *replay, uint32_t pid, unsigned count, name_list *paths)
{
	uint64_t pc = 0;

	while (count--) {
		pc = 0x10000000 + PROGRAM_BYTES * (uint64_t)paths->len;
		vec_push(paths, xasprintf("/%zu/lib", paths->len));
		do_map(replay, pid, pc, paths->items[paths->len - 1]);
	}
	return pc;
}

TEST(replay_a_hog_of_leases_loses_its_own)
{
	auto_replay struct replay replay;
	auto_names name_list paths = { 0 };

	replay_init(&replay);
	replay.world.machine.max_leases = 8;
	start_neighbours(&replay);
	for (int i = 0; i < 20; i++) {
		map_libraries(&replay, 20, 1, &paths);
		pass(&replay, MS);
	}
	CHECK_EQ(open_descriptors() - replay.descriptors, 8);
	sample(&replay, 20, 1);
	sample(&replay, 30, 1);
	do_exit(&replay, 20);
	do_exit(&replay, 30);
	stop(&replay);
	check_stacks(&replay, "greedy;hog;[cut];[hog] 1\n"
	                      "modest;app;app_main;app_hot 1\n");
}

TEST(replay_containers_share_the_queue_of_files)
{
	auto_replay struct replay replay;
	auto_names name_list paths = { 0 };

	replay_init(&replay);
	start_neighbours(&replay);
	delay_jobs(&replay, "open", NS_PER_S, FOR_EVER);

	size_t before = count_jobs(&replay, "open");

	map_libraries(&replay, 20, 600, &paths);
	map_libraries(&replay, 30, 600, &paths);
	pass(&replay, MS);
	CHECK_EQ(count_jobs(&replay, "open") - before, 512 + 256);
}

/* A container that makes mount namespaces gets no more by that. */
TEST(replay_containers_share_the_room_for_waiting_samples)
{
	static uint8_t stack[32 * KIB];
	auto_replay struct replay replay;

	replay_init(&replay);
	start_neighbours(&replay);
	delay_jobs(&replay, "load", NS_PER_S, FOR_EVER);
	for (uint32_t i = 0; i < 2000; i++) {
		uint32_t pid = i < 1000 ? 20 : 30;

		tell(&replay,
		     (struct event){ EVENT_NAMESPACES, pid, pid,
		                     .namespaces = { 100 + i, INITIAL_PID_NAMESPACE, 0 } });
		sample_at(&replay, pid, HOT_PC)->sample.user_stack = cur_make(stack, sizeof(stack));
		if (i % 1000 < 999)
			continue;
		pass(&replay, 50 * MS);
		CHECK_EQ(replay.pipeline.samples.parked_bytes.total / MIB, pid == 20 ? 16 : 24);
	}
	stop(&replay);
	check_report(&replay, "2,000 samples, 0 lost");
}

TEST(replay_tables_past_the_budget_are_not_called_malformed)
{
	auto_replay struct replay replay;
	auto_names name_list paths = { 0 };

	replay_init(&replay);
	start_neighbours(&replay);
	replay.world.boxes.items[0].table_bytes = 3000 * MIB;
	replay.world.boxes.items[1].table_bytes = 1100 * MIB;
	replay.world.boxes.items[2].table_bytes = 1000 * MIB;
	sample(&replay, 20, 1);
	pass(&replay, 100 * MS);
	sample_at(&replay, 20, map_libraries(&replay, 20, 1, &paths) + 0x210);
	sample(&replay, 30, 1);
	pass(&replay, 100 * MS);
	sample(&replay, SHELL, 1);
	stop(&replay);
	check_stacks(&replay, "greedy;hog;[cut];[lib] 1\n"
	                      "greedy;hog;hog_main;hog_hot 1\n"
	                      "host;sh;sh_main;sh_hot 1\n"
	                      "modest;app;app_main;app_hot 1\n");
	check_report(&replay, "did not fit into the memory");
	CHECK(!strstr(replay.report.text, "damaged"));
}

TEST(replay_unused_tables_of_a_hog_are_dropped_and_read_again)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start_neighbours(&replay);
	replay.world.boxes.items[1].table_bytes = 200 * MIB;
	replay.world.boxes.items[2].table_bytes = 10 * MIB;
	for (int burst = 0; burst < 2; burst++) {
		sample(&replay, 20, 1);
		sample(&replay, 30, 1);
		pass(&replay, 5 * NS_PER_S);
		CHECK_EQ(replay.pipeline.files.images.loaded_bytes.total / MIB, 10);
	}
	stop(&replay);
	CHECK_EQ(count_jobs(&replay, "load"), 3);
	check_stacks(&replay, "greedy;hog;hog_main;hog_hot 2\n"
	                      "modest;app;app_main;app_hot 2\n");
}

TEST(replay_a_process_that_moves_without_an_exec_leaves_its_namespaces_behind)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);

	struct fake_process *mover = do_fork(&replay, SHELL, 20);

	sample(&replay, 20, 1);
	pass(&replay, 50 * MS);
	mover->box = make_container(&replay, "box");

	const struct process *known = map_get(&replay.pipeline.timeline.tasks.processes, 20);

	for (int round = 0; round < 10; round++) {
		sample(&replay, 20, 1);
		pass(&replay, 50 * MS);
		CHECK(known->namespaces.mnt != HOST_MNT);
	}
	CHECK_EQ(known->namespaces.mnt, HOST_MNT + mover->box);
	stop(&replay);
}

TEST(replay_a_thread_in_another_cgroup_leaves_its_process_its_namespaces)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);

	uint32_t box = make_container(&replay, "threaded");
	const struct process *known = map_get(&replay.pipeline.timeline.tasks.processes, SHELL);

	for (int round = 0; round < 20; round++) {
		struct event *event = sample_at(&replay, SHELL, HOT_PC);

		event->tid = SHELL + 1;
		event->sample.cgroup_id = cgroup_id_of_box(box);
		pass(&replay, 50 * MS);
		CHECK_EQ(known->namespaces.mnt, HOST_MNT);
	}
	stop(&replay);
}

TEST(replay_a_process_is_asked_for_its_namespaces_ever_more_rarely)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	run_in(&replay, make_container(&replay, "box"), 20, "/app");
	for (int round = 0; round < 600; round++) {
		sample(&replay, 20, 1);
		pass(&replay, 100 * MS);
	}
	stop(&replay);
	/* At its exec, after a quarter of a second, and at each doubling of its age. */
	CHECK_EQ(count_jobs(&replay, "place"), 9);
}
