#include <string.h>

#include "check.h"
#include "scene.h"
#include "view/trace/calls.h"
#include "view/trace/latency.h"

#define ENTRY SITE_ENTRY
#define RETURN SITE_RETURN

static void add_marked_hit(struct scene *scene, row_id task, uint64_t ns, struct call_marks marks)
{
	use_event(scene, "probe_app:f", UNIT_COUNT);
	sample_log_append(&scene->profile.samples, &(struct sample){ .time = START + ns,
	                                                             .event = scene->event,
	                                                             .task = task,
	                                                             .site_roles = marks.roles,
	                                                             .stack_mark = marks.stack,
	                                                             .caller_mark = marks.caller });
}

static void add_hit(struct scene *scene, row_id task, uint32_t roles, uint64_t ns, uint32_t mark)
{
	add_marked_hit(scene, task, ns, (struct call_marks){ roles, mark, 1 });
}

static void start_scene(struct scene *scene)
{
	scene_init(scene);
	sample_log_deinit(&scene->profile.samples);
}

/* A word such as "E2" or "R2.7" is a role, the depth of the stack in steps of 1024 bytes, and the
 * caller's mark. A minus before it makes it unselected, and a plus that of a late thread. */
static struct call_marks parse_hit(struct cursor word, uint32_t common_roles)
{
	static const char letters[] = "ERSTAJXGNP"; /* in the order of enum site_role */
	struct call_marks marks = { .roles = common_roles, .caller = 1 };

	if (cur_accept(&word, "-"))
		marks.roles |= SITE_UNSELECTED;
	if (cur_accept(&word, "+"))
		marks.roles |= SITE_IN_LATE_THREAD;
	marks.roles |= 1U << (strchr(letters, cur_u8(&word)) - letters);
	marks.stack = 1025 - 1024 * (uint32_t)cur_number(&word, 10);
	if (cur_accept(&word, "."))
		marks.caller = (uint32_t)cur_number(&word, 10);
	return marks;
}

/* Hits are 10 ns apart. Gives the durations, then a letter for each untimed call and an "r" for
 * each return without an entry. */
static void check_pairing(uint32_t common_roles, const char *hits, const char *expected)
{
	static const char reasons[CALL_END_COUNT + 1] = " uxeado";
	auto_scene struct scene scene;
	auto_buffer struct buffer found = { 0 };
	struct cursor words = cur_of_text(hits);
	struct calls calls;

	start_scene(&scene);
	for (uint64_t ns = 0; words.left; ns += 10)
		add_marked_hit(&scene, scene.server, ns, parse_hit(cur_word(&words), common_roles));
	calls_init(&calls, &scene.profile);
	vec_each(group, &calls.groups) {
		vec_each(duration, &group->durations)
			buffer_printf(&found, "%d ", (int)*duration);
		for (size_t end = 0; end < CALL_END_COUNT; end++) {
			for (uint64_t i = 0; i < group->untimed[end]; i++)
				buffer_put_byte(&found, reasons[end]);
		}
	}
	for (uint64_t i = 0; i < calls.unpaired_returns; i++)
		buffer_put_byte(&found, 'r');
	CHECK_TEXT(buffer_text(&found), expected);
	calls_deinit(&calls);
}

TEST(latency_pairs_recursion_and_tail_calls_of_the_function_itself)
{
	check_pairing(0, "E1 E2 E3 R3 R2 R1", "10 30 50 ");
	check_pairing(0, "E1 J1 E1 R1", "10 30 ");
	check_pairing(0, "E1 J1 N1 E1 R1", "10 u");
	check_pairing(SITE_HAS_TRAMPOLINE, "E1 E1 R1 R1", "10 30 ");
}

TEST(latency_pairs_around_jumps_and_missing_hits)
{
	check_pairing(0, "E1 E2 E3 R1", "30 oo");
	check_pairing(0, "E1 E1 E1 R1", "10 uu");
	check_pairing(0, "E1.3 E1.5 R1.5", "10 u");
	check_pairing(0, "E1 R2 R1", "20 r");
	check_pairing(0, "E1 X1 E1 R1", "10 x");
	check_pairing(SITE_HAS_UNSEEN_EXITS, "E1 E1 R1", "10 e");
}

TEST(latency_takes_a_targets_return_only_after_the_jump_to_it)
{
	check_pairing(0, "E1 T1 A1 S1 A1 S1", "30 ");
	check_pairing(0, "E1 T1 S1 S1", "20 ");
	check_pairing(0, "E1 T1 A1 A2 S2 S1", "50 ");
	check_pairing(0, "E1 S1", "o");
	check_pairing(0, "E1 A1 S1", "u");
	check_pairing(0, "E1 T1 A1 A1 S1", "u");
	check_pairing(0, "E1 T1 N1 A1 S1", "u");
	check_pairing(0, "E1 T1 A1 A1.3 S1.0", "u");
}

TEST(latency_never_mixes_up_fibers_that_share_a_stack)
{
	check_pairing(0, "E1.3 E1.5 R1.3 E1.3 R1.5 R1.3", "20 20 30 ");
	check_pairing(0, "R1.3 E1.3 R1.5 E1.5 R1.3", "30 orr");
	check_pairing(0, "E1 E1 R1 R1 E2 R2", "10 uar");
}

TEST(latency_follows_a_goroutine_whose_stack_moves)
{
	check_pairing(SITE_IN_GOROUTINE, "E1 E1.2 R11 R21.2", "20 20 ");
	check_pairing(SITE_IN_GOROUTINE, "E1 G1 E11 R11", "30 ");
	check_pairing(SITE_IN_GOROUTINE, "E1 E2 E3 R13 R12 R11", "10 30 50 ");
	check_pairing(SITE_IN_GOROUTINE, "E1 P5 R11", "20 ");
	check_pairing(SITE_IN_GOROUTINE, "E1 P5 E11 R21", "10 u");
	check_pairing(SITE_IN_GOROUTINE, "E1 G1 E3 P5 E11 P15 R21", "20 u");
	check_pairing(SITE_IN_GOROUTINE, "E1 E2 P5 E3 P5 R11", "uaor");
	check_pairing(SITE_IN_GOROUTINE, "E1 E2 E3 P5 R11", "aaor");
}

TEST(latency_survives_a_hit_that_the_kernel_repeats)
{
	check_pairing(SITE_IN_GOROUTINE, "E1 E3 E3 R3 R1", "10 40 u");
	check_pairing(SITE_IN_GOROUTINE, "E1 E3 R3 R3 R1", "10 40 r");
}

TEST(latency_takes_no_old_entry_for_one_that_a_new_thread_missed)
{
	check_pairing(0, "E1 +R1 +E1 +R1", "10 ar");
	check_pairing(0, "E1 E1 R1 +R1", "10 ur");
	check_pairing(0, "+E1 +E1 +R1 +R1", "uar");
}

TEST(latency_counts_the_calls_that_begin_in_the_selection)
{
	check_pairing(0, "E1 -R1 -E1 R1 -R2", "10 ");
}

TEST(latency_bounds_the_calls_that_are_open_in_one_place)
{
	auto_scene struct scene scene;
	struct calls calls;

	start_scene(&scene);
	for (uint64_t i = 0; i < 1000; i++) {
		add_hit(&scene, scene.server, ENTRY, 2 * i, 9);
		add_hit(&scene, scene.server, i < 999 ? SITE_JUMP_TO_ENTRY : RETURN, 2 * i + 1, 9);
	}
	calls_init(&calls, &scene.profile);
	CHECK_EQ(calls.groups.items[0].durations.len, 256);
	CHECK_EQ(calls.groups.items[0].untimed[CALL_TOO_DEEP], 744);
	calls_deinit(&calls);
}

static const char *written(struct scene *scene, bool is_json)
{
	struct filter filter;
	FILE *out = start_output(scene, &filter);

	latency_write(&scene->profile, is_json, out);
	return end_output(scene, &filter, out);
}

TEST(latency_keeps_threads_and_containers_apart)
{
	auto_scene struct scene scene;

	start_scene(&scene);

	row_id outside = add_task(&scene, 0, 200, "find");

	for (uint64_t i = 1; i <= 100; i++) {
		add_hit(&scene, scene.server, ENTRY, 1000 * i, 8);
		add_hit(&scene, scene.server, RETURN, 1000 * i + i, 8);
	}
	add_hit(&scene, outside, ENTRY, 0, 8);
	add_hit(&scene, outside, RETURN, 50001, 8);
	CHECK(strstr(written(&scene, true),
	             "\"container-1\", \"event\": \"probe_app:f\", \"calls\": 100, \"p50_ns\": 50, "
	             "\"p90_ns\": 90, \"p99_ns\": 99, \"max_ns\": 100,"));
	CHECK(strstr(scene.text, "{\"from_ns\": 64, \"to_ns\": 128, \"calls\": 37}]"));
	CHECK(strstr(written(&scene, false), "host  probe_app:f\n  calls 1   p50 50.00 us"));
}

TEST(latency_leaves_out_calls_near_a_loss_unless_there_are_no_others)
{
	auto_scene struct scene scene;

	start_scene(&scene);
	profile_add_span(&scene.profile, (struct span_row){ .begin_time = START + 5 * NS_PER_S,
	                                                    .end_time = START + 6 * NS_PER_S,
	                                                    .lost_samples = 2,
	                                                    .host = scene.host });
	add_hit(&scene, scene.server, ENTRY, NS_PER_S, 8);
	add_hit(&scene, scene.server, RETURN, 7 * NS_PER_S, 8);
	CHECK(strstr(written(&scene, false), "max 6.00 s"));
	CHECK(strstr(scene.text, "# Calls near a loss: 1. There are no others"));
	for (uint64_t second = 0; second <= 8; second += 8) {
		add_hit(&scene, scene.server, ENTRY, second * NS_PER_S, 8);
		add_hit(&scene, scene.server, RETURN, second * NS_PER_S + 5, 8);
	}
	CHECK(strstr(written(&scene, false),
	             "calls 2   p50 5 ns   p90 5 ns   p99 5 ns   max 5 ns"));
	CHECK(strstr(scene.text, "# Lost hits: 2."));
	CHECK(strstr(scene.text, "# Calls near a loss: 1. They are left out"));
}
