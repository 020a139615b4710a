#include "base/number.h"
#include "check.h"
#include "scene.h"
#include "view/time_order.h"
#include "view/trace/script.h"

static const char *scripted(struct scene *scene, struct choices fields)
{
	struct script_style style = { 0 };
	struct filter filter;
	struct error err;
	FILE *out = start_output(scene, &filter);

	CHECK_EQ(script_choose_fields(&style, fields, &err), 0);
	script_write(&scene->profile, &filter, &style, out);
	return end_output(scene, &filter, out);
}

TEST(script_has_perfs_layout)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	scene.spec.comms = (struct choices)ONE("find");
	CHECK_TEXT(scripted(&scene, (struct choices){ 0 }),
	           "find   201 [001]     3.000000: 1000000000 cpu-clock: \n"
	           "\t              10 ext4_readdir+0x10 ([kernel.kallsyms])\n"
	           "\t             110 start+0x10 (/lib/libc.so.6)\n\n");
	CHECK_TEXT(scripted(&scene, (struct choices){ (char *[]){ "pid", "container", "cid" }, 3 }),
	           "5 host   200 \n");
}

TEST(script_keeps_names_text_and_marks_a_cut_stack)
{
	auto_scene struct scene scene;

	scene_init(&scene);

	struct sample hit = { .time = START,
		              .event = scene.event,
		              .task = add_task(&scene, 1, 300, "#a\n"),
		              .stack = add_call(&scene, 0, 0, 0x10, "f\033"),
		              .walk_end = WALK_NO_RULE,
		              .arguments = text_id(&scene, "arg1=5\r") };
	char *fields[] = { "-time", "-cpu", "-period", "+pid" };

	sample_log_append(&scene.profile.samples, &hit);
	scene.spec.pids = (struct choices)ONE("300");
	CHECK_TEXT(scripted(&scene, (struct choices){ fields, COUNT_OF(fields) }),
	           "\\x23a\\x0a   300/301   cpu-clock: arg1=5\\x0d\n"
	           "\t              10 f\\x1b+0x10 ([unknown])\n"
	           "\t               0 [cut] ([unknown])\n\n");
}

struct order_check {
	struct sample last;
	uint64_t count;
};

/* A sample's weight is its place in the log. */
static bool check_order(const struct sample *sample, void *context)
{
	struct order_check *seen = context;

	CHECK(sample->time > seen->last.time ||
	      (sample->time == seen->last.time && sample->weight > seen->last.weight));
	seen->last = *sample;
	seen->count++;
	return true;
}

TEST(time_order_is_stable_whatever_the_disorder)
{
	for (uint64_t spread = 1; spread < 100000; spread *= 9) {
		struct sample_log log = { 0 };
		struct order_check seen = { 0 };
		uint64_t count = spread == 1 ? 8192 : test_random_below(40000);

		for (uint64_t i = 1; i <= count; i++)
			sample_log_append(
				&log, &(struct sample){ .time = i / 4 + test_random_below(spread),
			                                .weight = i });
		time_order_each(&log, check_order, &seen);
		CHECK_EQ(seen.count, count);
		sample_log_deinit(&log);
	}
}
