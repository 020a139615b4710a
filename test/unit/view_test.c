#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "check.h"
#include "export/formats.h"
#include "view/build_ids.h"
#include "view/report.h"

#define START (1798167731 * NS_PER_S)
#define ONE(word)                                                                                  \
	{                                                                                          \
		(char *[]){ word }, 1                                                              \
	}

/* A profile, how to read it, and the latest output. */
struct scene {
	struct profile profile;
	row_id host;
	row_id event;
	row_id server;
	row_id hot_stack;
	struct filter_spec spec;
	struct report_style style;
	struct stack_options stacks;
	char *text;
	size_t text_len;
};

#define auto_scene __attribute__((cleanup(scene_deinit)))

static void scene_deinit(struct scene *scene)
{
	profile_deinit(&scene->profile);
	free(scene->text);
}

static string_id text_id(struct scene *scene, const char *text)
{
	return profile_add_string(&scene->profile, text);
}

static row_id group(struct scene *scene, uint32_t serial)
{
	return profile_add_container(&scene->profile,
	                             (struct container_row){ scene->host, serial });
}

static void add_label(struct scene *scene, uint32_t serial, const char *name,
                      struct label_row label)
{
	label.container = group(scene, serial);
	label.name = text_id(scene, name);
	profile_add_label(&scene->profile, label);
}

static row_id add_task(struct scene *scene, uint32_t serial, uint32_t pid, const char *comm)
{
	struct task_row task = { .container = group(scene, serial),
		                 .pid = pid,
		                 .tid = pid + 1,
		                 .comm = text_id(scene, comm) };

	return profile_add_task(&scene->profile, task);
}

static row_id add_image(struct scene *scene, const char *path, const char *build_id,
                        struct image_row image)
{
	image.path = text_id(scene, path);
	image.build_id = text_id(scene, build_id);
	return profile_add_image(&scene->profile, image);
}

/* Functions are 0x100 bytes long. A NULL name gives a frame outside any. */
static row_id add_call(struct scene *scene, row_id parent, row_id image, uint64_t off,
                       const char *name)
{
	struct profile *profile = &scene->profile;
	struct frame_row frame = { .off = off, .image = image };

	if (name)
		frame.function = profile_add_function(
			profile, (struct function_row){ .start_off = off & ~0xffULL,
		                                        .size = 0x100,
		                                        .image = image,
		                                        .name = text_id(scene, name) });
	return profile_add_stack(profile,
	                         (struct stack_row){ parent, profile_add_frame(profile, frame) });
}

static void add_sample(struct scene *scene, row_id task, row_id stack, uint64_t second,
                       uint64_t weight_ms)
{
	struct sample sample = { .time = START + second * NS_PER_S,
		                 .weight = weight_ms * NS_PER_MS,
		                 .event = scene->event,
		                 .task = task,
		                 .stack = stack,
		                 .cpu = (uint32_t)second % 2 };

	sample_log_append(&scene->profile.samples, &sample);
}

static void use_event(struct scene *scene, const char *name, enum weight_unit unit)
{
	struct event_row event = { .name = text_id(scene, name), .frequency = 997, .unit = unit };

	scene->event = profile_add_event(&scene->profile, event);
}

static void add_run(struct scene *scene, const char *name, uint64_t start)
{
	struct host_row host = { .start_time = start, .name = text_id(scene, name), .cpus = 8 };

	scene->host = profile_add_host(&scene->profile, host);
	profile_add_span(&scene->profile, (struct span_row){ .begin_time = start,
	                                                     .end_time = start + 5 * NS_PER_S,
	                                                     .host = scene->host });
	add_label(scene, 0, "", (struct label_row){ .cid = 5 });
	add_label(scene, 1, "container-1", (struct label_row){ .cid = 7 });
}

/* Five samples, one each second, whose weights are 40, 20, 25, 10 and 5 percent. */
static void scene_init(struct scene *scene)
{
	*scene = (struct scene){ 0 };
	profile_init(&scene->profile);
	add_run(scene, "node-7", START);
	use_event(scene, "cpu-clock", UNIT_NANOSECONDS);
	scene->server = add_task(scene, 1, 100, "server");

	struct image_row file = { .kind = IMAGE_FILE };
	struct image_row stripped = { .kind = IMAGE_FILE, .gap = GAP_STRIPPED, .bias = 0x1000 };
	row_id libc = add_image(scene, "/lib/libc.so.6", "cc", file);
	row_id app = add_image(scene, "/app/server", "aa", file);
	row_id foo = add_image(scene, "/lib/libfoo.so", "ff", stripped);
	row_id kernel = add_image(scene, "[kernel.kallsyms]", "",
	                          (struct image_row){ .kind = IMAGE_KERNEL });
	row_id root = add_call(scene, 0, libc, 0x110, "start");
	row_id find = add_task(scene, 0, 200, "find");

	add_call(scene, root, add_image(scene, "/never/sampled", "ee", file), 0, "idle");
	scene->hot_stack = add_call(scene, root, app, 0x210, "hash");
	add_sample(scene, scene->server, scene->hot_stack, 0, 4000);
	add_sample(scene, add_task(scene, 1, 102, "server"),
	           add_call(scene, root, app, 0x220, "hash"), 1, 2000);
	add_sample(scene, scene->server, add_call(scene, root, foo, 0x345, ""), 2, 2500);
	add_sample(scene, find, add_call(scene, root, kernel, 0x10, "ext4_readdir"), 3, 1000);
	add_sample(scene, scene->server, add_call(scene, root, foo, 0x777, NULL), 4, 500);
}

static FILE *start_output(struct scene *scene, struct filter *filter)
{
	struct error err;

	CHECK_EQ(filter_init(filter, &scene->profile, &scene->spec, &err), 0);
	free(scene->text);
	return open_memstream(&scene->text, &scene->text_len);
}

static const char *end_output(struct scene *scene, struct filter *filter, FILE *out)
{
	filter_deinit(filter);
	CHECK_EQ(fclose(out), 0);
	return scene->text;
}

static const char *listed(struct scene *scene,
                          void (*write)(const struct profile *, const struct filter *, FILE *))
{
	struct filter filter;
	FILE *out = start_output(scene, &filter);

	write(&scene->profile, &filter, out);
	return end_output(scene, &filter, out);
}

static const char *reported(struct scene *scene, const char *sort,
                            void (*write)(const struct query *, const struct report_style *,
                                          FILE *))
{
	struct filter filter;
	FILE *out = start_output(scene, &filter);
	key_list keys = { 0 };
	struct query query;
	struct error err;

	CHECK_EQ(sort_keys_parse(sort, &keys, &err), 0);
	query_init(&query, &scene->profile, &filter, &keys, scene->stacks);
	write(&query, &scene->style, out);
	query_deinit(&query);
	vec_free(&keys);
	return end_output(scene, &filter, out);
}

static void check_report_has(struct scene *scene, const char *sort, const char *part)
{
	if (!strstr(reported(scene, sort, report_write_text), part))
		CHECK_TEXT(scene->text, part);
}

TEST(view_default_report)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	CHECK_TEXT(reported(&scene, SORT_KEYS_DEFAULT, report_write_text),
	           "# node-7  2026-12-25 03:02:11 UTC  5.0 s  cpu-clock at 997 Hz  8 CPUs  2.0 "
	           "cores busy\n"
	           "# 5 samples, 0 lost\n"
	           "#\n"
	           "# Container    Cores  Limit  Throttled  Kernel  Hottest\n"
	           "# container-1   1.80      -          -      0%  hash 67%\n"
	           "# host          0.20      -          -    100%  ext4_readdir 100%\n"
	           "#\n"
	           "# Overhead  Container    Command  Shared Object      Symbol\n"
	           "    60.00%  container-1  server   server             [.] hash\n"
	           "    25.00%  container-1  server   libfoo.so          [.] 0x1300\n"
	           "    10.00%  host         find     [kernel.kallsyms]  [k] ext4_readdir\n"
	           "     5.00%  container-1  server   libfoo.so          [.] 0x1777\n"
	           "#\n"
	           "# 60% of samples are named.\n"
	           "# libfoo.so (40.0%) is stripped; build-id ff: record a build that keeps its "
	           "symbols.\n");
}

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
		"\"seconds\": 5.000, \"samples\": 5, \"lost\": 0, \"complete\": false},\n"
		" \"notes\": [\"\\\"out\\\" ends early\", "
		"\"libfoo.so (40.0%) is stripped; build-id ff: record a build that keeps its "
		"symbols.\"],\n"
		" \"stacks\": {\"whole\": 0, \"copy_exhausted\": 0, \"no_rule\": 0, "
	        "\"image_missing\": 0, \"no_progress\": 0, \"no_copy\": 0, \"too_deep\": 0, "
	        "\"frame_pointers\": 0, \"not_tried\": 5},\n"
		" \"containers\": [\n"
		"  {\"container\": \"container-1\", \"cid\": 7, \"pod\": \"\", \"image\": \"\", "
		"\"id\": \"\", \"samples\": 4, \"cores\": 1.800, \"limit\": null, \"throttled\": "
		"null, \"kernel\": 0.000, \"hottest\": \"hash\", \"exited\": false},\n"
		"  {\"container\": \"host\", \"cid\": 5, \"pod\": \"\", \"image\": \"\", \"id\": "
		"\"\", \"samples\": 1, \"cores\": 0.200, \"limit\": null, \"throttled\": null, "
		"\"kernel\": 100.000, \"hottest\": \"ext4_readdir\", \"exited\": false}],\n"
		" \"rows\": [\n"
		"  {\"percent\": 40.00, \"samples\": 1, \"tid\": 101, \"cpu\": 0, "
		"\"host\": \"node-7\", \"sym\": \"hash\"}]}\n");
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
	                 "# a\\x1b (exited)   1.80   0.25        75%      0%  hash 67%\n");
	CHECK(strstr(reported(&scene, "sym", report_write_json),
	             "\"limit\": 0.250, \"throttled\": 75.000"));
	CHECK(strstr(scene.text, "\"exited\": true"));
	scene.spec.time = ",2";
	check_report_has(&scene, "sym", "(exited)   3.00   0.25       100%      0%  hash 100%\n");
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
	                 "# job-11        0.10      -          -      0%  hash 100%\n# 28 more     "
	                 "  2.80  (");
}

static size_t count_lines(const char *text)
{
	size_t lines = 0;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

TEST(view_fits_the_window)
{
	auto_scene struct scene scene;

	scene_init(&scene);
	add_crowd(&scene);
	scene.style = (struct report_style){ .window_lines = 30, .window_columns = 100 };
	check_report_has(&scene, "container", "# 6 of 40 rows; to see all, add --stdio");
	CHECK_EQ(count_lines(scene.text), 29);
	scene.style.window_columns = 70; /* the first line and the last one wrap */
	check_report_has(&scene, "container", "# 4 of 40 rows");
	scene.style.window_lines = 2;
	check_report_has(&scene, "container", "# 1 of 40 rows");
	scene.style.window_lines = 100;
	CHECK(!strstr(reported(&scene, "container", report_write_text), "--stdio"));
}
