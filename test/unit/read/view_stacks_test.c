#include <string.h>

#include "base/alloc.h"
#include "check.h"
#include "export/formats.h"
#include "scene.h"

static void empty_scene_init(struct scene *scene)
{
	*scene = (struct scene){ 0 };
	profile_init(&scene->profile);
	add_run(scene, "node-7", START);
	use_event(scene, "cpu-clock", UNIT_NANOSECONDS);
	scene->server = add_task(scene, 1, 100, "server");
}

/* Each letter of `calls` is a function, outermost first. Each depth has its own address. */
static void add_stack(struct scene *scene, const char *calls, uint64_t ms, struct sample sample)
{
	row_id app = add_image(scene, "/app", "aa", (struct image_row){ .kind = IMAGE_FILE });

	for (size_t i = 0; calls[i]; i++)
		sample.stack =
			add_call(scene, sample.stack, app, (uint64_t)calls[i] * 0x100 + i % 0x100,
		                 (char[]){ calls[i], 0 });
	sample.time = START;
	sample.weight = ms * NS_PER_MS;
	sample.event = scene->event;
	sample.task = scene->server;
	sample_log_append(&scene->profile.samples, &sample);
}

static void add_walk(struct scene *scene, const char *calls, uint64_t ms, enum walk_end end)
{
	add_stack(scene, calls, ms, (struct sample){ .walk_end = end });
}

static void calls_init(struct scene *scene)
{
	empty_scene_init(scene);
	add_walk(scene, "maaax", 500, WALK_COMPLETE);
	add_walk(scene, "mbx", 296, WALK_SPLICED);
	add_walk(scene, "mb", 100, WALK_FRAME_POINTERS);
	add_walk(scene, "ax", 100, WALK_COPY_EXHAUSTED);
	add_walk(scene, "mtx", 4, WALK_COMPLETE);
}

static void add_waits(struct scene *scene)
{
	use_event(scene, "off-cpu", UNIT_WAITING);
	add_stack(scene, "mw", 30, (struct sample){ .state = STATE_BLOCKED });
	add_stack(scene, "mw", 10, (struct sample){ .state = STATE_RUNNABLE });
}

static void check_json_has(struct scene *scene, const char *sort, const char *part)
{
	if (!strstr(reported(scene, sort, report_write_json), part))
		CHECK_TEXT(scene->text, part);
}

TEST(view_children_count_recursion_once)
{
	auto_scene struct scene scene;

	calls_init(&scene);
	scene.stacks.wants_children = true;
	scene.style.percent_limit = 1;
	check_report_has(&scene, "sym",
	                 "# Children      Self  Symbol\n"
	                 "    90.00%     0.00%  [.] m\n"
	                 "    90.00%    90.00%  [.] x\n"
	                 "    60.00%     0.00%  [.] a\n"
	                 "    39.60%    10.00%  [.] b\n#\n");
	check_report_has(&scene, "dso", "   100.00%   100.00%  app\n#\n");
	check_json_has(&scene, "sym",
	               "{\"percent\": 0.00, \"samples\": 0, \"children\": 60.00, "
	               "\"children_samples\": 2, \"sym\": \"a\"}");
}

TEST(view_stacks_are_alike_if_they_differ_only_within_functions)
{
	auto_scene struct scene scene;

	empty_scene_init(&scene);

	row_id app = add_image(&scene, "/app", "aa", (struct image_row){ .kind = IMAGE_FILE });
	row_id first = add_call(&scene, add_call(&scene, 0, app, 0x101, "m"), app, 0x201, "x");
	row_id twin = add_call(&scene, add_call(&scene, 0, app, 0x102, "m"), app, 0x202, "x");
	row_id other = add_call(&scene, add_call(&scene, 0, app, 0x301, "b"), app, 0x201, "x");
	auto_free row_id *frames = frames_first_alike(&scene.profile);
	auto_free row_id *stacks = stacks_first_alike(&scene.profile, frames);

	CHECK(twin != first);
	CHECK_EQ(stacks[first], first);
	CHECK_EQ(stacks[twin], first);
	CHECK_EQ(stacks[other], other);
}

TEST(view_callee_tree_is_pruned_and_marks_cuts)
{
	auto_scene struct scene scene;

	calls_init(&scene);
	scene.stacks.tree = TREE_CALLEE;
	check_report_has(&scene, "sym",
	                 "    90.00%  [.] x\n"
	                 "            |\n"
	                 "            ---x\n"
	                 "               |\n"
	                 "               |--60.00%--a\n"
	                 "               |          |\n"
	                 "               |          |--50.00%--a\n"
	                 "               |          |          a\n"
	                 "               |          |          m\n"
	                 "               |          |\n"
	                 "               |           --10.00%--[cut]\n"
	                 "               |\n"
	                 "                --29.60%--b\n"
	                 "                          m\n\n");
}

TEST(view_caller_tree_with_children)
{
	auto_scene struct scene scene;

	calls_init(&scene);
	scene.stacks = (struct stack_options){ .wants_children = true, .tree = TREE_CALLER };
	check_report_has(&scene, "sym",
	                 "[.] b\n"
	                 "            |\n"
	                 "            |--29.60%--b\n"
	                 "            |          x\n"
	                 "            |\n"
	                 "             --10.00%--m\n"
	                 "                       b\n\n");
	check_report_has(&scene, "sym", " --10.00%--[cut]\n                       a\n");
	check_report_has(&scene, "sym", "[.] a\n            |\n            ---a\n");
}

TEST(view_trees_take_empty_and_endless_stacks)
{
	auto_scene struct scene scene;
	char calls[5000] = { 0 };

	empty_scene_init(&scene);
	memset(calls, 'r', sizeof(calls) - 1);
	add_walk(&scene, calls, 3, WALK_COMPLETE);
	add_walk(&scene, "", 1, WALK_NOT_TRIED);
	scene.stacks = (struct stack_options){ .wants_children = true, .tree = TREE_CALLER };
	check_report_has(&scene, "sym", "75.00%  [.] r\n            |\n            ---[cut]\n");
	check_report_has(&scene, "sym", "25.00%  [.] 0x0\n#\n");
}

TEST(view_stack_quality_is_of_the_filtered_samples)
{
	auto_scene struct scene scene;

	calls_init(&scene);
	check_report_has(&scene, "sym",
	                 "# 100% of samples are named and 60% of stacks are whole.\n# 20.0% of "
	                 "stacks are deeper");
	check_report_has(&scene, "sym", "dwarf,65528");
	scene.spec.symbols = (struct choices)ONE("x");
	check_report_has(&scene, "sym", "75% of stacks are whole");
	CHECK(!strstr(scene.text, "frame pointers"));
}

/* The note for one sample in /app, or in an image of another kind. */
static void check_note(enum walk_end end, struct event_row event, enum image_kind kind,
                       const char *note)
{
	auto_scene struct scene scene;

	empty_scene_init(&scene);
	event.name = text_id(&scene, "cpu-clock");

	row_id image = add_image(&scene, "/app", "aa", (struct image_row){ .kind = kind });
	struct sample sample = { .time = START,
		                 .event = profile_add_event(&scene.profile, event),
		                 .task = scene.server,
		                 .stack = add_call(&scene, 0, image, 1, "x"),
		                 .walk_end = end };

	sample_log_append(&scene.profile.samples, &sample);
	scene.stacks.wants_children = true;
	check_report_has(&scene, "sym", note);
}

TEST(view_stack_notes_advise_only_what_can_help)
{
	struct event_row small = { .stack_method = METHOD_COPY, .stack_bytes = 8192 };
	struct event_row capped = { .stack_method = METHOD_CAPPED_COPY, .stack_bytes = 8192 };

	check_note(WALK_COPY_EXHAUSTED, small, IMAGE_FILE, "of them: record with --call-graph");
	check_note(WALK_COPY_EXHAUSTED, capped, IMAGE_FILE, "the rings had room for.\n");
	check_note(WALK_COPY_EXHAUSTED, (struct event_row){ 0 }, IMAGE_FILE, "stack: unless");
	check_note(WALK_NO_RULE, small, IMAGE_FILE, "no unwind rules (app): compile");
	check_note(WALK_NO_RULE, small, IMAGE_ANONYMOUS, "keeps no frame pointer.\n");
	check_note(WALK_NO_PROGRESS, small, IMAGE_FILE, "led to no caller (app).\n");
	check_note(WALK_IMAGE_MISSING, small, IMAGE_FILE, "could not be read (app).\n");
	check_note(WALK_IMAGE_MISSING, small, IMAGE_UNKNOWN, "that the recorder saw.\n");
	check_note(WALK_NO_COPY, small, IMAGE_FILE, "or a page fault.\n");
	check_note(WALK_TOO_DEEP, small, IMAGE_FILE, "the recorder keeps.\n");
	check_note(WALK_UNPROVEN, small, IMAGE_FILE, "may have skipped a caller.\n");
	check_note(WALK_NOT_TRIED, small, IMAGE_FILE, "their source gives none.\n");
}

TEST(view_every_end_of_a_walk_is_counted)
{
	auto_scene struct scene scene;

	empty_scene_init(&scene);
	for (unsigned end = WALK_NOT_TRIED; end <= WALK_GO_UNFRAMED; end++) {
		for (unsigned i = 0; i <= end; i++)
			add_walk(&scene, "mx", 1, end);
	}
	check_json_has(&scene, "sym",
	               "{\"whole\": 6, \"copy_exhausted\": 5, \"no_rule\": 20, \"image_missing\": "
	               "7, \"no_progress\": 8, \"no_copy\": 9, \"too_deep\": 10, "
	               "\"too_slow\": 11, \"frame_pointers\": 3, \"not_tried\": 1, "
	               "\"out_of_reach\": 12, \"unproven\": 28}");
	CHECK_TEXT(listed(&scene, folded_write),
	           "container-1;server;m;x 38\ncontainer-1;server;[cut];m;x 82\n");
}

TEST(view_waits_change_nothing_unless_asked_for)
{
	auto_scene struct scene plain;
	auto_scene struct scene scene;

	calls_init(&plain);
	calls_init(&scene);
	add_waits(&scene);
	CHECK_TEXT(reported(&scene, "sym", report_write_text),
	           reported(&plain, "sym", report_write_text));
	CHECK_TEXT(reported(&scene, "sym", report_write_json),
	           reported(&plain, "sym", report_write_json));
	CHECK_TEXT(listed(&scene, folded_write), listed(&plain, folded_write));
}

TEST(view_off_cpu_shows_waits_alone)
{
	auto_scene struct scene scene;
	struct filter filter;
	struct error err;

	calls_init(&scene);
	scene.spec.off_cpu = true;
	CHECK_EQ(filter_init(&filter, &scene.profile, &scene.spec, &err), -1);
	add_waits(&scene);
	check_report_has(&scene, SORT_KEYS_OFF_CPU,
	                 "    75.00%  container-1  server   blocked   app            [.] w\n"
	                 "    25.00%  container-1  server   runnable  app            [.] w\n#\n");
	check_report_has(&scene, "state", "# Container     Blocked s  Runnable s  Limit");
	check_report_has(&scene, "state", "# container-1       0.030       0.010      -");
	check_json_has(&scene, "state",
	               "\"seconds\": 0.030000, \"max_seconds\": 0.000000, \"state\": \"blocked\"}");
	check_json_has(&scene, "state",
	               "\"blocked_seconds\": 0.030000, \"runnable_seconds\": 0.010000");
	CHECK_TEXT(listed(&scene, folded_write), "container-1;server;m;w 40000\n");
}
