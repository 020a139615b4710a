#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "check.h"
#include "export/formats.h"
#include "scene.h"
#include "view/build_ids.h"
#include "view/report/report.h"

TEST(view_default_report)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	CHECK_TEXT(reported(&scene, SORT_KEYS_DEFAULT, report_write_text),
	           "# node-7  2026-12-25 03:02:11 UTC  5.0 s  cpu-clock at 997 Hz  8 CPUs  2.0 "
	           "cores busy\n"
	           "# 5 samples, 0 lost\n"
	           "#\n"
	           "# Container    Cores  Limit  Throttled  Kernel  Hottest            Lang    "
	           "Queue  Where\n"
	           "# container-1   1.80      -          -      0%  hash 67%           native      "
	           "-  hash 67%\n"
	           "# host          0.20      -          -    100%  ext4_readdir 100%  native      "
	           "-  start 100% (libc.so.6)\n"
	           "#\n"
	           "# Overhead  Container    Command  Shared Object      Symbol\n"
	           "    60.00%  container-1  server   server             [.] hash\n"
	           "    25.00%  container-1  server   libfoo.so          [.] 0x1300\n"
	           "    10.00%  host         find     [kernel.kallsyms]  [k] ext4_readdir\n"
	           "     5.00%  container-1  server   libfoo.so          [.] 0x1777\n"
	           "#\n"
	           "# 60% of samples are named.\n"
	           "# libfoo.so (40.0%) is stripped; build-id ff: "
	           "prof report FILE --debug-dir DIR\n");
}

#define NO_COUNTERS                                                                                \
	"\"limit_source\": null, \"throttled_seconds\": null, \"queue\": null, \"rss_growth\": "   \
	"null"

TEST(view_json_report)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	scene.profile.is_incomplete = true;
	scene.style.percent_limit = 30;
	profile_add_note_text(&scene.profile, scene.host, "\"out\" ends early");
	CHECK_TEXT(
		reported(&scene, "tid,cpu,host,symbol,sym", report_write_json),
		"{\"recording\": {\"host\": \"node-7\", \"event\": \"cpu-clock\", "
		"\"frequency\": 997, "
		"\"seconds\": 5.000, \"cores\": 2.000, \"cores_estimated\": true, "
		"\"sampler\": \"perf\", "
		"\"samples\": 5, \"lost\": 0, \"complete\": false},\n"
		" \"notes\": [\"\\\"out\\\" ends early\", "
		"\"libfoo.so (40.0%) is stripped; build-id ff: "
		"prof report FILE --debug-dir DIR\", "
		"\"A figure of cores with ~ is an estimate, because the recording is incomplete, "
		"and may lack its last samples.\"],\n"
		" \"stacks\": {\"whole\": 0, \"copy_exhausted\": 0, \"no_rule\": 0, "
		"\"image_missing\": 0, \"no_progress\": 0, \"no_copy\": 0, \"too_deep\": 0, "
		"\"too_slow\": 0, \"frame_pointers\": 0, \"not_tried\": 5, \"out_of_reach\": 0, "
		"\"unproven\": 0},\n"
		" \"containers\": [\n"
		"  {\"container\": \"container-1\", \"cid\": 7, \"pod\": \"\", \"image\": \"\", "
		"\"id\": \"\", \"samples\": 4, \"cores\": 1.800, \"cores_estimated\": true, "
		"\"limit\": null, \"throttled\": "
		"null, \"kernel\": 0.000, \"hottest\": \"hash\", \"exited\": false, \"lang\": "
		"\"native\", \"where\": \"hash\", \"where_percent\": 66.667, " NO_COUNTERS "},\n"
		"  {\"container\": \"host\", \"cid\": 5, \"pod\": \"\", \"image\": \"\", \"id\": "
		"\"\", \"samples\": 1, \"cores\": 0.200, \"cores_estimated\": true, "
		"\"limit\": null, \"throttled\": null, "
		"\"kernel\": 100.000, \"hottest\": \"ext4_readdir\", \"exited\": false, \"lang\": "
		"\"native\", \"where\": \"start\", \"where_percent\": 100.000, " NO_COUNTERS "}],\n"
		" \"findings\": [],\n"
		" \"rows\": [\n"
		"  {\"percent\": 40.00, \"samples\": 1, \"tid\": 101, \"cpu\": 0, "
		"\"host\": \"node-7\", \"sym\": \"hash\"}]}\n");
}

TEST(only_time_that_a_cut_may_have_emptied_makes_cores_an_estimate)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	check_report_has(&scene, "sym", "  2.0 cores busy");
	scene.profile.is_incomplete = true;
	check_report_has(&scene, "sym", "  ~2.0 cores busy");
	add_sample(&scene, scene.server, scene.hot_stack, 5, 5000);
	check_report_has(&scene, "sym", "  3.0 cores busy");
}

TEST(view_sample_column_and_limit)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	scene.style = (struct report_style){ .shows_samples = true, .percent_limit = 20 };
	check_report_has(&scene, "pid,cpu",
	                 "# Overhead   Samples  Pid  CPU\n"
	                 "    70.00%         3  100    0\n"
	                 "    20.00%         1  102    1\n#\n");
}

static void check_filtered(struct filter_spec spec, const char *rows)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	scene.spec = spec;
	check_report_has(&scene, "pid", rows);
}

TEST(view_filters)
{
	check_filtered((struct filter_spec){ .comms = ONE("find") }, "100.00%  200\n#");
	check_filtered((struct filter_spec){ .containers = ONE("h*") }, "100.00%  200\n#");
	check_filtered((struct filter_spec){ .pids = ONE("102") }, "100.00%  102\n#");
	check_filtered((struct filter_spec){ .dsos = ONE("libfoo.so") }, "100.00%  100\n#");
	check_filtered((struct filter_spec){ .dsos = ONE("/app/server") }, "33.33%  102\n#");
	check_filtered((struct filter_spec){ .symbols = ONE("hash") }, "33.33%  102\n#");
	check_filtered((struct filter_spec){ .time = "1,2" }, "100.00%  102\n#");
	check_filtered((struct filter_spec){ .time = "2.5," }, "66.67%  200\n");
	check_filtered((struct filter_spec){ .time = ",1.5" }, "the 2 samples that passed");
	check_filtered((struct filter_spec){ .comms = ONE("find"), .pids = ONE("100") },
	               "No sample passes");
}

static void check_refused(struct filter_spec spec, const char *part)
{
	auto_scene struct scene scene;
	struct filter filter;
	struct error err;

	scene_init(&scene);
	CHECK_EQ(filter_init(&filter, &scene.profile, &spec, &err), -1);
	CHECK(strstr(err.text, part));
}

TEST(view_refuses_bad_choices)
{
	key_list keys = { 0 };
	struct error err;

	check_refused((struct filter_spec){ .time = "3" }, "--time");
	check_refused((struct filter_spec){ .time = "3,1" }, "--time");
	check_refused((struct filter_spec){ .time = "nan," }, "--time");
	check_refused((struct filter_spec){ .time = "0x1," }, "--time");
	check_refused((struct filter_spec){ .time = "1,2,3" }, "--time");
	check_refused((struct filter_spec){ .pids = ONE("12x") }, "not a pid");
	check_refused((struct filter_spec){ .events = ONE("cpu") }, "choose from: cpu-clock");
	CHECK_EQ(sort_keys_parse("colour", &keys, &err), -1);
	CHECK(err.is_usage && strstr(err.text, "'colour'"));
	CHECK_EQ(sort_keys_parse(",", &keys, &err), -1);
	CHECK(!export_format_find("csv", &err));
}

TEST(view_merges_runs_by_name)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_run(&scene, "node-8", START + 2 * NS_PER_S);

	row_id rebuilt = add_image(&scene, "/opt/server", "bb", (struct image_row){ 0 });

	add_sample(&scene, add_task(&scene, 1, 9, "server"),
	           add_call(&scene, 0, rebuilt, 0, "hash"), 6, 10000);
	check_report_has(&scene, SORT_KEYS_DEFAULT, "80.00%  container-1  server   server ");
	check_report_has(&scene, "host", "# node-7,node-8  2026-12-25 03:02:11 UTC  7.0 s");
	check_report_has(&scene, "host", "50.00%  node-7\n    50.00%  node-8\n");
}

TEST(view_keeps_events_apart)
{
	auto_scene struct scene scene;
	struct filter filter;
	struct error err;

	scene_init(&scene);
	use_event(&scene, "page-faults:u", UNIT_COUNT);
	add_sample(&scene, scene.server, scene.hot_stack, 0, 0);
	check_report_has(&scene, "comm", "5 samples of cpu-clock\n# Overhead  Command\n    90.00%");
	check_report_has(&scene, "comm", "of page-faults:u\n# Overhead  Command\n   100.00%");
	CHECK(strstr(reported(&scene, "comm", report_write_json),
	             "\"server\", \"event\": \"page-faults:u\"}"));
	CHECK_EQ(filter_init(&filter, &scene.profile, &scene.spec, &err), 0);
	CHECK_EQ(filter_keep_one_event(&filter, &scene.profile), 1);
	CHECK(filter.event_passes[1] && !filter.event_passes[scene.event]);
	filter_deinit(&filter);
	scene.spec.events = (struct choices)ONE("page-faults");
	CHECK_TEXT(listed(&scene, folded_write), "container-1;server;start;hash 1\n");
}

TEST(view_states_losses)
{
	auto_scene struct scene scene;
	struct span_row span = { .lost_samples = 1002003, .lost_records = 4, .throttles = 5 };

	scene_init(&scene);
	profile_add_span(&scene.profile, span);
	check_report_has(&scene, "sym", "5 samples, 1,002,003 lost\n");
	check_report_has(&scene, "sym", "forks and exits: 4.");
	check_report_has(&scene, "sym", "throttled sampling: 5.");
}

TEST(view_empty_profile)
{
	auto_scene struct scene scene = { 0 };

	profile_init(&scene.profile);
	check_report_has(&scene, "sym", "# No samples");
	CHECK(strstr(reported(&scene, "sym", report_write_json), "\"rows\": []}\n"));
	CHECK_TEXT(listed(&scene, folded_write), "");
	CHECK_TEXT(listed(&scene, build_ids_write), "");
}

TEST(view_long_name_leaves_other_rows_narrow)
{
	auto_scene struct scene scene;
	char name[200] = { 0 };

	scene_init(&scene);
	memset(name, 'x', sizeof(name) - 1);
	add_sample(&scene, add_task(&scene, 0, 1, name), scene.hot_stack, 0, 0);
	check_report_has(&scene, "comm,sym", name);
	CHECK(strcspn(strstr(scene.text, "    60.00%"), "\n") <= 100);
}

TEST(view_names_stay_text)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_sample(&scene, add_task(&scene, 0, 1, "a;\n\033"), scene.hot_stack, 0, 1);
	profile_add_note_text(&scene.profile, scene.host, "b\n");
	check_report_has(&scene, "comm", "a;\\x0a\\x1b\n");
	check_report_has(&scene, "comm", "# b\\x0a\n");
	CHECK(strstr(listed(&scene, folded_write), "\nhost;a:\\x0a\\x1b;start;hash 1\n"));
}

TEST(view_folded_stacks)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	CHECK_TEXT(listed(&scene, folded_write), "container-1;server;start;hash 2\n"
	                                         "container-1;server;start;[libfoo.so] 2\n"
	                                         "host;find;start;ext4_readdir_[k] 1\n");
}

TEST(view_build_ids_of_sampled_stacks)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	CHECK_TEXT(listed(&scene, build_ids_write),
	           "cc /lib/libc.so.6\naa /app/server\nff /lib/libfoo.so\n");
}

static void add_busy_group(struct scene *scene, uint32_t serial, uint64_t weight_ms)
{
	add_sample(scene, add_task(scene, serial, serial, "job"), scene->hot_stack, 0, weight_ms);
}

TEST(view_follows_latest_labels_and_owners)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_label(&scene, 1, "new", (struct label_row){ .time = 9, .cid = 7 });
	add_label(&scene, 1, "old", (struct label_row){ .time = 8, .cid = 7 });
	add_label(&scene, 2, "part", (struct label_row){ .owner = group(&scene, 1) });
	add_label(&scene, 3, "", (struct label_row){ .owner = group(&scene, 2) });
	add_label(&scene, 4, "loop", (struct label_row){ .owner = group(&scene, 4) });
	add_label(&scene, 5, "", (struct label_row){ .cid = 99 });
	for (uint32_t serial = 2; serial <= 6; serial++)
		add_busy_group(&scene, serial, 2000);
	check_report_has(&scene, "cid,container", "65.00%    7  new\n    35.00%    5  host\n#");
	CHECK(strstr(listed(&scene, folded_write),
	             "\nnew;job;start;hash 2\nhost;job;start;hash 3\n"));
}

TEST(view_reused_cid_stays_two_rows)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_label(&scene, 2, "container-1", (struct label_row){ .cid = 7 });
	add_busy_group(&scene, 2, 10000);
	check_report_has(&scene, "cid", "50.00%    7\n    45.00%    7\n");
	check_report_has(&scene, "container", "95.00%  container-1\n");
	CHECK(strstr(reported(&scene, "cid", report_write_json), "\"samples\": 1, \"cid\": 7}"));
}

TEST(view_selects_and_sorts_by_traits)
{
	char *globs[] = { "shop/*", "app", "cart-?", "nginx:*", "abc*", "42" };
	auto_scene struct scene scene;

	scene_init(&scene);
	add_label(&scene, 2, "shop/cart-1/app",
	          (struct label_row){ .cid = 42,
	                              .pod = text_id(&scene, "cart-1"),
	                              .image = text_id(&scene, "nginx:1"),
	                              .runtime_id = text_id(&scene, "abcdef") });

	struct task_row task = { .container = group(&scene, 2), .cgroup = text_id(&scene, "/a/b") };

	add_sample(&scene, profile_add_task(&scene.profile, task), scene.hot_stack, 0, 10000);
	check_report_has(&scene, "pod,image,cgroup", "50.00%  -       -        -\n");
	for (size_t i = 0; i < COUNT_OF(globs); i++) {
		scene.spec.containers = (struct choices){ &globs[i], 1 };
		check_report_has(&scene, "pod,image,cgroup", "100.00%  cart-1  nginx:1  /a/b\n");
	}
}

static void add_usage(struct scene *scene, uint64_t second, uint64_t periods, uint64_t throttled)
{
	struct usage_row usage = { .time = START + second * NS_PER_S,
		                   .periods = periods,
		                   .throttled_periods = throttled,
		                   .container = group(scene, 1) };

	profile_add_usage(&scene->profile, usage);
}

TEST(view_shows_limit_and_throttling)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_label(&scene, 1, "a\033",
	          (struct label_row){ .limit_millicores = 250, .has_exited = 1 });
	add_usage(&scene, 1, 10, 10);
	add_usage(&scene, 4, 30, 20);
	check_report_has(&scene, "sym",
	                 "# a\\x1b (exited)   1.80   0.25        75%      0%  hash 67%  ");
	CHECK(strstr(reported(&scene, "sym", report_write_json),
	             "\"limit\": 0.250, \"throttled\": 75.000"));
	CHECK(strstr(scene.text, "\"exited\": true"));
	scene.spec.time = ",2";
	check_report_has(&scene, "sym", "(exited)   3.00   0.25       100%      0%  hash 100%  ");
}

static void add_crowd(struct scene *scene)
{
	for (uint32_t serial = 2; serial < 40; serial++) {
		auto_free char *name = xasprintf("job-%u", serial);

		add_label(scene, serial, name, (struct label_row){ .cid = serial });
		add_busy_group(scene, serial, 500);
	}
}

TEST(view_sums_containers_past_a_dozen)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_crowd(&scene);
	check_report_has(&scene, "sym",
	                 "# job-11        0.10      -          -      0%  hash 100%          "
	                 "native      -  hash 100%\n# 28 more     "
	                 "  2.80  (");
}
