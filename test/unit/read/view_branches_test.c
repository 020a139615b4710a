#include <string.h>

#include "check.h"
#include "scene.h"
#include "view/trace/script.h"

/* Where each function of the traced program starts. */
enum {
	MAIN = 0x100,
	F = 0x200,
	G = 0x300,
	PLT = 0x400,
	JUMPER = 0x500,
	HANDLER = 0x600,
	RESTORER = 0x700,
	COLD = 0x800
};

static const char *const functions[] = { NULL,      "main",    "f",        "g",     "g@plt",
	                                 "longjmp", "handler", "restorer", "f.cold" };

static void trace_init(struct scene *scene)
{
	*scene = (struct scene){ 0 };
	profile_init(&scene->profile);
	add_run(scene, "node-7", START);
	use_event(scene, "branches", UNIT_BRANCH);
	scene->server = add_task(scene, 1, 100, "server");
}

static row_id place(struct scene *scene, row_id parent, uint64_t off)
{
	row_id image = add_image(scene, off / 0x100 == G / 0x100 ? "/lib/libg.so" : "/app", "aa",
	                         (struct image_row){ .kind = IMAGE_FILE });

	return add_call(scene, parent, image, off, functions[off / 0x100]);
}

static void add_branch(struct scene *scene, enum branch_kind kind, uint64_t from, uint64_t to,
                       bool follows_gap)
{
	struct sample branch = { .time = START,
		                 .weight = 1,
		                 .event = scene->event,
		                 .task = scene->server,
		                 .stack = place(scene, place(scene, 0, from), to),
		                 .branch = kind,
		                 .follows_gap = follows_gap };

	sample_log_append(&scene->profile.samples, &branch);
}

static void call(struct scene *scene, uint64_t from, uint64_t to)
{
	add_branch(scene, BRANCH_CALL, from, to, false);
}

static void jump(struct scene *scene, uint64_t from, uint64_t to)
{
	add_branch(scene, BRANCH_JUMP, from, to, false);
}

static void back(struct scene *scene, uint64_t from, uint64_t to)
{
	add_branch(scene, BRANCH_RETURN, from, to, false);
}

static const char *written(struct scene *scene, struct script_style style)
{
	struct filter filter;
	FILE *out = start_output(scene, &filter);

	script_write(&scene->profile, &filter, &style, out);
	return end_output(scene, &filter, out);
}

static const char *calls(struct scene *scene)
{
	return written(scene, (struct script_style){ .shows_calls = true });
}

TEST(branches_are_grouped_as_edges_and_calls)
{
	auto_scene struct scene scene;

	trace_init(&scene);
	profile_add_span(&scene.profile,
	                 (struct span_row){ .dropped_branches = 1200, .branch_gaps = 1 });
	call(&scene, MAIN + 1, F);
	jump(&scene, F + 9, F);
	jump(&scene, F + 9, F);
	jump(&scene, F + 20, G);
	back(&scene, G + 1, MAIN + 6);
	call(&scene, MAIN + 8, G);
	jump(&scene, G + 1, F + 1);
	back(&scene, F + 2, RESTORER);
	check_report_has(&scene, "sym_from,sym_to",
	                 "8 branches, 1,200 dropped for kernel addresses, 1 gap\n#\n"
	                 "#    Share  Branches  From Symbol  To Symbol\n"
	                 "    25.00%         2  f            f\n");
	check_report_has(&scene, "dso_from,dso_to", "    25.00%         2  libg.so      app\n");
	check_report_has(&scene, "sym",
	                 "     Calls  Container    Shared Object  Symbol\n"
	                 "    66.67%         2  container-1  libg.so        [.] g\n"
	                 "    33.33%         1  container-1  app            [.] f\n#\n");
	CHECK(strstr(reported(&scene, "sym", report_write_json),
	             "\"calls\": 2, \"container\": \"container-1\", \"dso\": \"libg.so\", \"sym\": "
	             "\"g\"}"));
}

TEST(branches_are_listed_with_their_gaps)
{
	auto_scene struct scene scene;
	struct script_style style = { 0 };
	struct error err;

	trace_init(&scene);
	call(&scene, MAIN + 1, F);
	add_branch(&scene, BRANCH_RETURN, G + 2, F + 7, true);
	CHECK_EQ(script_choose_fields(&style, (struct choices){ (char *[]){ "-comm", "-time" }, 2 },
	                              &err),
	         0);
	CHECK_TEXT(written(&scene, style), "  101 call                101 main+0x1 (/app) =>"
	                                   "              200 f+0x0 (/app)\n"
	                                   "  101 [gap]\n"
	                                   "  101 return              302 g+0x2 (/lib/libg.so) =>"
	                                   "              207 f+0x7 (/app)\n");
}

TEST(branches_keep_their_depth_across_stubs_and_tail_calls)
{
	auto_scene struct scene scene;

	trace_init(&scene);
	call(&scene, MAIN + 1, F);
	jump(&scene, F + 1, PLT);
	jump(&scene, PLT, G);
	back(&scene, G + 1, MAIN + 6);
	call(&scene, MAIN + 8, F);
	CHECK_TEXT(calls(&scene),
	           "main [running]\n  f\n  g@plt [tail call]\n  g [tail call]\n  f\n");
	scene.spec.symbols = (struct choices)ONE("g");
	CHECK_TEXT(calls(&scene), "  g [tail call]\n");
}

TEST(branches_keep_their_depth_across_longjmp)
{
	for (enum branch_kind kind = BRANCH_JUMP; kind <= BRANCH_RETURN; kind += 2) {
		auto_scene struct scene scene;

		trace_init(&scene);
		call(&scene, MAIN + 40, F);
		call(&scene, F + 1, JUMPER);
		add_branch(&scene, kind, JUMPER + 1, MAIN + 6, false);
		call(&scene, MAIN + 8, G);
		CHECK_TEXT(calls(&scene),
		           "main [running]\n  f\n    longjmp\nmain [unwound to]\n  g\n");
	}
}

TEST(branches_out_of_a_cold_part_do_not_unwind)
{
	auto_scene struct scene scene;

	trace_init(&scene);
	call(&scene, F + 1, F);
	jump(&scene, F + 9, COLD + 4);
	jump(&scene, COLD + 8, F + 20);
	call(&scene, F + 30, G);
	CHECK_TEXT(calls(&scene), "f [running]\n  f\n    g\n");
}

TEST(branches_keep_their_depth_across_signals_and_start_anew_after_gaps)
{
	auto_scene struct scene scene;

	trace_init(&scene);
	call(&scene, MAIN + 1, F);
	call(&scene, HANDLER + 1, G);
	back(&scene, G + 1, HANDLER + 6);
	back(&scene, HANDLER + 7, RESTORER);
	call(&scene, F + 1, G);
	add_branch(&scene, BRANCH_RETURN, F + 9, MAIN + 6, true);
	call(&scene, MAIN + 8, G);
	CHECK_TEXT(calls(&scene), "main [running]\n  f\n    handler [not called]\n      g\n    g\n"
	                          "[gap]\nf [running]\nmain [running]\n  g\n");
}

TEST(branches_of_each_thread_have_their_own_depth)
{
	auto_scene struct scene scene;

	trace_init(&scene);
	call(&scene, MAIN + 1, F);
	scene.server = add_task(&scene, 1, 200, "server");
	call(&scene, G + 1, G);
	scene.server = add_task(&scene, 1, 100, "server");
	call(&scene, F + 1, G);
	CHECK_TEXT(calls(&scene), "main [running]\n  f\ng [running]\n  g\n    g\n");
}
