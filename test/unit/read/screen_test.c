/* The report on a terminal. */
#include "base/escape.h"
#include "base/number.h"
#include "check.h"
#include "scene.h"

static const char *shown(struct scene *scene, const char *sort)
{
	if (!scene->style.window_columns)
		scene->style = (struct report_style){ .window_columns = 100,
			                              .window_lines = 30,
			                              .has_default_keys = true,
			                              .command = "prof report out" };
	return reported(scene, sort, report_write_screen);
}

static void check_shows(struct scene *scene, const char *sort, const char *part)
{
	if (!strstr(shown(scene, sort), part))
		CHECK_TEXT(scene->text, part);
}

struct extent {
	size_t lines;
	size_t columns;
	size_t rows;
	size_t footer_lines;
};

static struct extent extent_of(const char *text)
{
	struct extent extent = { 0 };

	for (struct cursor rest = cur_of_text(text); rest.left; extent.lines++) {
		auto_free char *line = cur_dup(cur_until(&rest, '\n'));

		CHECK(!strchr(line, '\033'));
		extent.columns = max_u64(extent.columns, display_width(line));
		extent.rows += line[0] != '#';
		extent.footer_lines = line[0] == '#' ? extent.footer_lines + 1 : 0;
	}
	return extent;
}

static void add_samples(struct scene *scene, row_id task, row_id stack, unsigned count)
{
	while (count--)
		add_sample(scene, task, stack, 0, 10);
}

TEST(screen_of_a_small_recording)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	CHECK_TEXT(
		shown(&scene, SORT_KEYS_DEFAULT),
		"# node-7  2026-12-25 03:02:11 UTC  5.0 s  8 CPUs  2.0 cores busy  5 samples, 0 "
		"lost\n"
		"#\n"
		"# Container    Lang    Cores  Limit  Throttled  Queue  Where the time goes\n"
		"# container-1  native   1.80      -          -      -  hash 67%\n"
		"# 1 more, 0.20 cores\n"
		"#\n"
		"# Overhead  Container    Command  Shared Object      Symbol\n"
		"    60.00%  container-1  server   server             [.] hash\n"
		"    25.00%  container-1  server   libfoo.so          [.] 0x1300 under start\n"
		"    10.00%  host         find     [kernel.kallsyms]  [k] ext4_readdir\n"
		"     5.00%  container-1  server   libfoo.so          [.] 0x1777 under start\n"
		"# libfoo.so (40.0%) is stripped; build-id ff: prof report FILE --debug-dir DIR\n"
		"# 60% named.\n"
		"# Next: prof report out --container container-1 -g\n");
	check_shows(&scene, "sym", "[.] 0x1300 in libfoo.so under start\n");
}

TEST(screen_of_80_columns_keeps_a_finding_whole)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_label(&scene, 1, "shop/cart-7d9f8b-x2x4z/app",
	          (struct label_row){ .time = 1, .limit_millicores = 125 });
	profile_add_usage(&scene.profile, (struct usage_row){ START, 50, 50, 9 * NS_PER_S,
	                                                      .container = group(&scene, 1) });
	scene.style = (struct report_style){ .window_columns = 80, .window_lines = 24 };
	check_shows(&scene, "sym",
	            "# ! shop/cart-7d9f8b-x2x4z/app\n"
	            "#   throttled in 100% of periods (9.0 s on all CPUs) by its limit of 0.125 "
	            "cores\n");
}

TEST(screen_names_the_caller_of_most_of_an_address_in_its_own_container)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_label(&scene, 2, "other", (struct label_row){ .cid = 8 });

	row_id app = add_image(&scene, "/app/b", "bb", (struct image_row){ .kind = IMAGE_FILE });
	row_id from_pack =
		add_call(&scene, add_call(&scene, 0, app, 0x100, "pack"), app, 0x900, "");
	row_id from_load =
		add_call(&scene, add_call(&scene, 0, app, 0x200, "load"), app, 0x910, "");

	add_samples(&scene, scene.server, from_pack, 7);
	add_samples(&scene, scene.server, from_load, 3);
	add_samples(&scene, add_task(&scene, 2, 300, "server"), from_load, 4);
	check_shows(&scene, "container,sym", "container-1  [.] 0x900 in b mostly under pack\n");
	check_shows(&scene, "container,sym", "other        [.] 0x900 in b under load\n");
	check_shows(&scene, "sym", "[.] 0x900 in b\n");
}

static row_id add_in_cgroup(struct scene *scene, uint32_t serial, const char *cgroup)
{
	return profile_add_task(&scene->profile,
	                        (struct task_row){ group(scene, serial), serial, serial,
	                                           .cgroup = text_id(scene, cgroup) });
}

TEST(screen_splits_the_host_by_service_and_nothing_else_does)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_samples(&scene, add_in_cgroup(&scene, 2, "/system.slice/cron.service"), scene.hot_stack,
	            30);
	add_samples(&scene, add_in_cgroup(&scene, 3, "/system.slice/cron.service/job"),
	            scene.hot_stack, 20);
	add_samples(&scene,
	            add_in_cgroup(&scene, 4, "/user.slice/user@1.service/app.slice/a.scope"),
	            scene.hot_stack, 10);
	check_shows(&scene, "container", "# cron.service  native   0.10");
	check_shows(&scene, "container", "# a.scope       native   0.02");
	check_shows(&scene, "container", "%  host\n");
	check_report_has(&scene, "service", "4.72%  cron.service\n");
	check_report_has(&scene, "container", "# host          0.32");
}

TEST(screen_with_children_leaves_out_callers_that_hand_all_on)
{
	static const char *const chain[] = { "_start", "__libc_start_main", "main", "run",
		                             "serve" };
	auto_scene struct scene scene;
	row_id stack = 0;

	scene_init(&scene);

	row_id app = add_image(&scene, "/app/b", "bb", (struct image_row){ .kind = IMAGE_FILE });
	row_id task = add_task(&scene, 1, 300, "shop");

	for (size_t i = 0; i < COUNT_OF(chain); i++)
		stack = add_call(&scene, stack, app, 0x100 * i, chain[i]);
	add_samples(&scene, task, add_call(&scene, stack, app, 0x900, "parse"), 5);
	add_samples(
		&scene, task,
		add_call(&scene, add_call(&scene, stack, app, 0xa00, "copy"), app, 0xb00, "memcpy"),
		5);
	scene.spec.comms = (struct choices)ONE("shop");
	scene.stacks.wants_children = true;
	check_shows(&scene, "dso,sym",
	            "Symbol\n"
	            "   100.00%   0.00%  b              [.] serve\n"
	            "    50.00%   0.00%  b              [.] copy\n"
	            "    50.00%  50.00%  b              [.] parse\n"
	            "    50.00%  50.00%  b              [.] memcpy\n#");
	check_report_has(&scene, "sym", "[.] __libc_start_main\n");
}

TEST(screen_shortens_the_names_in_a_tree_and_text_does_not)
{
	static const char name[] =
		"shop::Till<std::vector<std::basic_string<char>>, std::less<void>>::scan";
	auto_scene struct scene scene;

	scene_init(&scene);

	row_id app = add_image(&scene, "/app/b", "bb", (struct image_row){ .kind = IMAGE_FILE });

	add_samples(&scene, scene.server, add_call(&scene, scene.hot_stack, app, 0, name), 100);
	scene.stacks.tree = TREE_CALLEE;
	scene.style = (struct report_style){ .window_columns = 60, .window_lines = 30 };
	check_shows(&scene, "sym", "---shop::Till<…>::scan\n");
	check_report_has(&scene, "sym", name);
	scene.stacks.names_objects = true;
	check_shows(&scene, "sym", "---0x1300 in libfoo.so\n");
}

static void add_wait(struct scene *scene, uint32_t tid, row_id stack, struct sample wait)
{
	wait.time = START;
	wait.event = scene->event;
	wait.task = add_task(scene, 1, tid, "server");
	wait.stack = stack;
	wait.state = wait.reason == REASON_CPU ? STATE_RUNNABLE : STATE_BLOCKED;
	wait.whole_wait = wait.weight;
	sample_log_append(&scene->profile.samples, &wait);
}

static void add_idle_pool(struct scene *scene, row_id stack)
{
	use_event(scene, "off-cpu", UNIT_WAITING);
	for (uint32_t tid = 1000; tid < 1020; tid++)
		add_wait(scene, tid, stack,
		         (struct sample){
				 .weight = 5 * NS_PER_S, .reason = REASON_POLL, .is_idle = 1 });
}

TEST(screen_puts_what_holds_threads_up_before_idle_waits)
{
	auto_scene struct scene scene;

	scene_init(&scene);

	row_id app = add_image(&scene, "/app/b", "bb", (struct image_row){ .kind = IMAGE_FILE });
	row_id serve = add_call(&scene, 0, app, 0x100, "serve");
	row_id post = add_call(&scene, serve, app, 0x200, "post");

	add_idle_pool(&scene, serve);
	CHECK(!strstr(shown(&scene, SORT_KEYS_DEFAULT), "Waited"));
	scene.spec.off_cpu = true;
	check_shows(&scene, SORT_KEYS_OFF_CPU,
	            "100.000 s  poll  5.000 s       20  container-1  serve\n");
	add_wait(&scene, 1, post, (struct sample){ .weight = 2 * NS_PER_S, .reason = REASON_LOCK });
	add_wait(&scene, 2, post, (struct sample){ .weight = NS_PER_S, .reason = REASON_LOCK });
	add_wait(
		&scene, 2, serve,
		(struct sample){ .weight = NS_PER_S / 10, .reason = REASON_CPU, .is_estimate = 1 });
	check_shows(&scene, SORT_KEYS_OFF_CPU,
	            "#   Waited  For    Longest  Threads  Container    Where, and its callers\n"
	            "   3.000 s  lock   2.000 s        2  container-1  post ← serve\n"
	            "  ~0.100 s  cpu   ~0.100 s        1  container-1  serve\n"
	            "# Idle, as for work or a timer: 20 threads, 100.0 s.\n");
	scene.spec.off_cpu = false;
	check_shows(&scene, SORT_KEYS_DEFAULT, "post ← serve\n# Idle");
	check_report_has(&scene, SORT_KEYS_DEFAULT, "post ← serve\n# Idle");
}

static char *random_name(size_t longest)
{
	static const char *const parts[] = { "a", "std::", "<int>", "/",
		                             "é", "日本",  "\033[", "shop." };
	struct buffer name = { 0 };

	for (size_t len = 1 + test_random_below(longest); name.len < len;)
		buffer_put_text(&name, parts[test_random_below(COUNT_OF(parts))]);
	return buffer_text(&name);
}

/* Each container is throttled or not, and has notes of its own. */
static void add_crowd(struct scene *scene, uint32_t containers)
{
	for (uint32_t serial = 2; serial < 2 + containers; serial++) {
		auto_free char *name = random_name(120);
		auto_free char *path = random_name(60);
		row_id task = add_task(scene, serial, 10 * serial, "worker");
		row_id image =
			add_image(scene, path, "ab",
		                  (struct image_row){ .kind = IMAGE_FILE, .gap = GAP_STRIPPED });

		add_label(scene, serial, name,
		          (struct label_row){ .cid = serial, .limit_millicores = 125 });
		profile_add_usage(&scene->profile,
		                  (struct usage_row){ START, 50, 50,
		                                      test_random_below(2) * NS_PER_S,
		                                      .container = group(scene, serial) });
		profile_add_note_text(&scene->profile, scene->host, name);
		for (uint64_t i = 0; i < 20; i++) {
			auto_free char *function = random_name(300);
			row_id caller = add_call(scene, 0, image, 0x100 * i, function);

			add_samples(scene, task,
			            i % 4 ? caller
			                  : add_call(scene, caller, image, 0x9000 + i, NULL),
			            1 + (unsigned)test_random_below(3));
		}
	}
}

TEST(screen_of_100_by_30_has_12_rows_and_3_lines_of_notes)
{
	for (uint32_t containers = 1; containers < 30; containers++) {
		auto_scene struct scene scene;

		scene_init(&scene);
		add_crowd(&scene, containers);

		struct extent extent = extent_of(shown(&scene, SORT_KEYS_DEFAULT));

		if (extent.lines > 29 || extent.columns > 100 || extent.rows < 12 ||
		    extent.footer_lines > 3)
			CHECK_TEXT(scene.text, "a screen that fits");
		scene.style.shows_all_notes = true;
		CHECK(strstr(shown(&scene, SORT_KEYS_DEFAULT), "--debug-dir DIR") &&
		      !strstr(scene.text, "more findings"));
	}
}

TEST(screen_fits_any_window_of_a_usable_size)
{
	for (int round = 0; round < 60; round++) {
		auto_scene struct scene scene;

		scene_init(&scene);
		add_crowd(&scene, (uint32_t)test_random_below(20));
		if (round % 3 == 0) {
			add_idle_pool(&scene, scene.hot_stack);
			add_wait(&scene, 1, scene.hot_stack,
			         (struct sample){ .weight = NS_PER_S, .reason = REASON_DISK });
		}
		if (round % 5 < 2)
			add_run(&scene, "later",
			        START + (15 + test_random_below(1 << round / 3)) * NS_PER_S);
		scene.spec.off_cpu = round % 6 == 0;
		scene.stacks.wants_children = round % 4 == 1;
		scene.style =
			(struct report_style){ .window_columns =
			                               50 + (unsigned)test_random_below(150),
			                       .window_lines = 20 + (unsigned)test_random_below(50),
			                       .shows_samples = round % 2,
			                       .has_default_keys = true };

		struct extent extent = extent_of(shown(&scene, SORT_KEYS_DEFAULT));

		if (extent.lines >= scene.style.window_lines ||
		    extent.columns > scene.style.window_columns || !extent.rows)
			CHECK_TEXT(scene.text, "a screen that fits");
	}
}
