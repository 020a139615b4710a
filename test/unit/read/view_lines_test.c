#include "check.h"
#include "export/formats.h"
#include "load/inlined.h"
#include "scene.h"

static row_id add_line(struct scene *scene, row_id caller, const char *function, uint32_t line)
{
	struct line_row row = { caller, text_id(scene, function), text_id(scene, "/src/a.c"),
		                line };

	return profile_add_line(&scene->profile, row);
}

/* Half of the weight is in "hash", at a place where `depth` calls are inlined. */
static void inlining_init(struct scene *scene, uint32_t depth)
{
	struct profile *profile = &scene->profile;

	scene_init(scene);

	struct stack_row stack = *profile_stack(profile, scene->hot_stack);
	struct frame_row frame = *profile_frame(profile, stack.frame);

	frame.line = add_line(scene, 0, "hash", 10);
	for (uint32_t i = 1; i <= depth; i++)
		frame.line = add_line(scene, frame.line, i % 2 ? "mix" : "hash", 10 + i);
	stack.frame = profile_add_frame(profile, frame);
	add_sample(scene, scene->server, profile_add_stack(profile, stack), 1, 10000);
}

TEST(view_srcline_is_the_innermost_line)
{
	auto_scene struct scene scene;

	inlining_init(&scene, 2);
	check_report_has(&scene, "srcline", "50.00%  a.c:12\n");
	check_report_has(&scene, "srcline", "50.00%  ??:0\n");
	check_report_has(&scene, "sym", "80.00%  [.] hash\n");
}

TEST(view_keeps_an_inlined_copy_apart_from_the_function)
{
	auto_scene struct scene scene;

	inlining_init(&scene, 2);
	lines_expand_inlined(&scene.profile);
	scene.stacks.wants_children = true;
	check_report_has(&scene, "sym", "80.00%    30.00%  [.] hash\n");
	check_report_has(&scene, "sym", "50.00%     0.00%  [.] mix (inlined)\n");
	check_report_has(&scene, "sym", "50.00%    50.00%  [.] hash (inlined)\n");
	check_report_has(&scene, "srcline", "50.00%     0.00%  a.c:10\n");
	scene.spec.symbols = (struct choices)ONE("hash");
	CHECK_TEXT(listed(&scene, folded_write), "container-1;server;start;hash 2\n"
	                                         "container-1;server;start;hash;mix;hash 1\n");
}

TEST(view_leaves_endless_inlining_as_one_frame)
{
	auto_scene struct scene scene;

	inlining_init(&scene, 1000);
	lines_expand_inlined(&scene.profile);
	check_report_has(&scene, "sym", "80.00%  [.] hash\n");
}
