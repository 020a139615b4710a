/* The threads that were asleep before a recording of waits began, and the race with their waking.
 */
#include "replay.h"
#include "source/snapshot/sleeper_source.h"
#include "unwind/arch.h"
#include "view/summary.h"

#define STACK_START 0x7ffd0000

struct scene_with_sleepers {
	struct replay replay;
	struct sleeper_source sleepers;
};

/* Each thread is found asleep in `cold`, called from main. */
static void read_sleeper(struct machine *machine, const struct thread_request *request,
                         struct thread_reading *ret)
{
	const uint64_t stack[] = { 0, MAIN_PC + 1, 0, 0 };

	CHECK(!request->may_stop);
	ret->time = machine_now(machine);
	register_set(&ret->copy.registers, UNWIND_NATIVE->pc, COLD_PC);
	register_set(&ret->copy.registers, UNWIND_NATIVE->sp, STACK_START);
	register_set(&ret->copy.registers, UNWIND_NATIVE->saved[SLOT_FRAME_POINTER], STACK_START);
	buffer_put(&ret->copy.stack, stack, sizeof(stack));
}

static void read_runnable(struct machine *machine, const struct thread_request *request,
                          struct thread_reading *ret)
{
	(void)request;
	*ret = (struct thread_reading){ .state = 'R', .time = machine_now(machine) };
}

static struct replay *begin_with(struct scene_with_sleepers *scene, __typeof__(read_sleeper) read,
                                 const char *slow_job, uint64_t ns)
{
	static const struct sampler_options options = { .off_cpu = true };
	struct replay *replay = &scene->replay;

	replay_init(replay);
	sleeper_source_init(&scene->sleepers, &replay->source, &replay->pipeline.samples, &options);
	scene->sleepers.census.read = read;
	replay->pipeline.source = &scene->sleepers.source;
	delay_jobs(replay, slow_job, ns, 1);
	start(replay);
	return replay;
}

static struct replay *begin(struct scene_with_sleepers *scene, const char *slow_job, uint64_t ns)
{
	return begin_with(scene, read_sleeper, slow_job, ns);
}

static void switch_in(struct replay *replay)
{
	replay->world.now -= NS_PER_US;
	tell(replay, (struct event){ EVENT_SWITCH, SHELL, SHELL, .context_switch.is_out = false });
}

static void end(struct scene_with_sleepers *scene, const char *folded)
{
	stop(&scene->replay);
	scene->replay.report.spec.off_cpu = *folded;
	check_stacks(&scene->replay, folded);
	replay_deinit(&scene->replay);
	census_deinit(&scene->sleepers.census);
}

TEST(replay_a_sleeper_counts_from_the_start_however_late_it_is_read)
{
	struct scene_with_sleepers scene;

	pass(begin(&scene, "read thread", 1200 * MS), 2500 * MS);
	end(&scene, "host;sh;sh_main;sh_cold 2500000\n");
}

TEST(replay_a_thread_that_woke_before_it_was_read_has_no_such_wait)
{
	struct scene_with_sleepers scene;
	struct replay *replay = begin(&scene, "read thread", 10 * MS);

	/* The job ends first, while the switch is still in its ring. */
	replay->world.now += 5 * MS;
	switch_in(replay);
	sample_at(replay, SHELL, HOT_PC)->kind = KIND_OFF_CPU;
	pass(replay, 500 * MS);
	end(&scene, "host;sh;sh_main;sh_hot 500000\n");
}

TEST(replay_a_sleeper_that_wakes_while_its_tables_load_keeps_its_wait)
{
	struct scene_with_sleepers scene;
	struct replay *replay = begin(&scene, "load", 400 * MS);

	pass(replay, 300 * MS);
	switch_in(replay);
	pass(replay, 700 * MS);
	end(&scene, "host;sh;sh_main;sh_cold 300000\n");
}

static void end_runnable(struct scene_with_sleepers *scene, const char *seconds)
{
	struct replay *replay = &scene->replay;

	stop(replay);
	replay->report.spec.off_cpu = seconds;
	if (!seconds)
		CHECK_EQ(summary_count_samples(&replay->report.profile, true), 0);
	else if (!strstr(reported(&replay->report, "state,sym", report_write_json), seconds) ||
	         !strstr(replay->report.text, "\"runnable\", \"sym\": \"[run queue]\""))
		CHECK_TEXT(replay->report.text, seconds);
	replay_deinit(replay);
	census_deinit(&scene->sleepers.census);
}

TEST(replay_a_thread_that_was_runnable_at_the_start_waits_unless_it_had_a_cpu)
{
	enum {
		RUNS_LATER,
		NEVER_RUNS,
		RAN,
		CASES
	};

	for (int which = 0; which < CASES; which++) {
		static const char *const seconds[CASES] = { "\"runnable_seconds\": 1.49",
			                                    "\"runnable_seconds\": 1.99" };
		struct scene_with_sleepers scene;
		struct replay *replay = begin_with(&scene, read_runnable, "read thread", 5 * MS);

		pass(replay, 1500 * MS);
		if (which == RUNS_LATER)
			switch_in(replay);
		if (which == RAN)
			sample_at(replay, SHELL, HOT_PC);
		pass(replay, 500 * MS);
		end_runnable(&scene, seconds[which]);
	}
}

TEST(replay_a_thread_that_is_preempted_after_the_start_keeps_its_stack)
{
	struct scene_with_sleepers scene;
	struct replay *replay = begin_with(&scene, read_runnable, "read thread", 5 * MS);

	pass(replay, 500 * MS);
	replay->world.now -= NS_PER_US;
	sample_at(replay, SHELL, HOT_PC)->kind = KIND_OFF_CPU;
	tell(replay,
	     (struct event){ EVENT_SWITCH, SHELL, SHELL, .context_switch = { true, true } });
	pass(replay, 500 * MS - NS_PER_US);
	end(&scene, "host;sh;sh_main;sh_hot 500000\n");
}

TEST(replay_after_a_loss_a_sleeper_counts_only_from_its_reading)
{
	for (int is_still_there = 0; is_still_there <= 1; is_still_there++) {
		struct scene_with_sleepers scene;
		struct replay *replay = begin(&scene, "read thread", 200 * MS);
		struct fake_process *shell = map_get(&replay->world.processes, SHELL);

		if (is_still_there)
			shell->sleeps_at = (struct user_place){ STACK_START, COLD_PC };
		replay->world.now -= NS_PER_US;
		tell(replay, (struct event){ EVENT_LOST, .lost = 1 });
		pass(replay, 1500 * MS);
		end(&scene, is_still_there ? "host;sh;sh_main;sh_cold 1300000\n" : "");
	}
}

TEST(replay_a_sleeper_whose_reading_stalls_is_left_out_with_a_note)
{
	struct scene_with_sleepers scene;
	auto_names name_list notes = { 0 };

	pass(begin(&scene, "read thread", 60 * NS_PER_S), 3000 * MS);
	sleeper_source_add_notes(&scene.sleepers, &notes);
	CHECK(notes.len == 1 && strstr(notes.items[0], "in time"));
	end(&scene, "");
}
