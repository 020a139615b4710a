#include <string.h>

#include "check.h"
#include "scene.h"
#include "view/trace/calls.h"
#include "view/trace/latency.h"

#define ENTRY "probe_app:f"
#define RETURN ENTRY RETURN_SUFFIX

static void add_hit(struct scene *scene, row_id task, const char *event, uint64_t ns, uint32_t mark)
{
	use_event(scene, event, UNIT_COUNT);
	sample_log_append(&scene->profile.samples, &(struct sample){ .time = START + ns,
	                                                             .event = scene->event,
	                                                             .task = task,
	                                                             .stack_mark = mark });
}

static void start_scene(struct scene *scene)
{
	scene_init(scene);
	sample_log_deinit(&scene->profile.samples);
}

/* Hits are 10 ns apart. A capital is an entry and a small letter a return; B is deeper than A.
 * The marks wrap around between B and C. */
static void check_pairing(const char *hits, const char *expected)
{
	auto_scene struct scene scene;
	auto_buffer struct buffer found = { 0 };
	struct calls calls;

	start_scene(&scene);
	for (size_t i = strlen(hits); i-- > 0;) {
		bool is_return = hits[i] >= 'a';
		uint32_t depth = (uint32_t)(hits[i] - (is_return ? 'a' : 'A'));

		add_hit(&scene, scene.server, is_return ? RETURN : ENTRY, 10 * i, 24 - 16 * depth);
	}
	calls_init(&calls, &scene.profile);
	vec_each(group, &calls.groups) {
		vec_each(duration, &group->durations)
			buffer_printf(&found, "%d ", (int)*duration);
	}
	buffer_printf(&found, "-%d -%d", (int)calls.unpaired_entries, (int)calls.unpaired_returns);
	CHECK_TEXT(buffer_text(&found), expected);
	calls_deinit(&calls);
}

TEST(latency_pairs_recursion_and_tail_calls)
{
	check_pairing("ABCcba", "10 30 50 -0 -0");
	check_pairing("AAaa", "10 30 -0 -0");
}

TEST(latency_pairs_around_jumps_and_missing_hits)
{
	check_pairing("ABCa", "30 -2 -0");
	check_pairing("AAAa", "10 -2 -0");
	check_pairing("Aba", "20 -0 -1");
	check_pairing("BAab", "10 -1 -1");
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
