/* Inputs that hold the same samples, read by the loader from files. */
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "check.h"
#include "cmd/options.h"
#include "export/formats.h"
#include "file_tree.h"
#include "load/input.h"
#include "recording.h"
#include "scene.h"
#include "view/summary.h"

#define WORDS(...) ((char *[]){ __VA_ARGS__, NULL })
#define NOTE "The inputs overlap"

static struct tree tree;
static int home;

/* A test works in a directory of its own. */
static void enter_directory(void)
{
	home = open(".", O_PATH | O_CLOEXEC);
	tree = tree_create();
	CHECK_EQ(chdir(tree.path), 0);
}

static void leave_directory(void)
{
	CHECK_EQ(fchdir(home), 0);
	close_fd(&home);
	tree_remove(&tree);
}

/* Appends to the file. The mode is zlib's: "aT" is plain, and "a" gzipped. */
static void save(struct profile *profile, const char *path, const char *mode)
{
	auto_buffer struct buffer bytes = { 0 };
	struct encoder encoder = { 0 };
	gzFile file = gzopen(path, mode);

	encoder_flush(&encoder, profile, &bytes);
	encoder_finish(&encoder, &bytes);
	CHECK_EQ(gzwrite(file, bytes.bytes, (unsigned)bytes.len), bytes.len);
	CHECK_EQ(gzclose(file), Z_OK);
}

/* Five seconds of a run, from `second` on. */
static void start_file(struct scene *scene, uint32_t recorder_pid, uint64_t second)
{
	*scene = (struct scene){ 0 };
	profile_init(&scene->profile);
	scene->host = profile_add_host(
		&scene->profile,
		(struct host_row){ .start_time = START, .recorder_pid = recorder_pid });
	profile_add_span(&scene->profile,
	                 (struct span_row){ .begin_time = START + second * NS_PER_S,
	                                    .end_time = START + (second + 5) * NS_PER_S,
	                                    .lost_samples = 7,
	                                    .throttles = 3,
	                                    .host = scene->host });
	use_event(scene, "cpu-clock", UNIT_NANOSECONDS);
	scene->server = add_task(scene, 1, 100, "server");
}

static row_id stack_at(struct scene *scene, uint64_t off, const char *name)
{
	return add_call(scene, 0,
	                add_image(scene, "/app", "aa", (struct image_row){ .kind = IMAGE_FILE }),
	                off, name);
}

/* A sample each second, in "even" and "odd" by turns. */
static void record(const char *path, const char *mode, uint32_t recorder_pid, uint64_t first)
{
	auto_scene struct scene scene;

	start_file(&scene, recorder_pid, first);
	profile_add_usage(&scene.profile, (struct usage_row){ .time = START + first * NS_PER_S,
	                                                      .throttled_ns = 9,
	                                                      .container = group(&scene, 1) });
	for (uint64_t second = first; second < first + 5; second++)
		add_sample(&scene, scene.server,
		           second % 2 ? stack_at(&scene, 0x100, "odd")
		                      : stack_at(&scene, 0x200, "even"),
		           second, 1);
	save(&scene.profile, path, mode);
}

static void merge(char **words)
{
	auto_names name_list copies = { 0 };
	struct arguments arguments;
	struct error err;

	for (; *words; words++)
		vec_push(&copies, xstrdup(*words));
	vec_push(&copies, NULL);
	CHECK_EQ(options_parse(&cmd_merge, copies.items, &arguments, &err), 0);
	CHECK_EQ(cmd_merge.run(arguments.settings, &arguments.operands, &err), 0);
	arguments_deinit(&arguments, &cmd_merge);
}

static void load(struct input *input, char **paths)
{
	word_list operands = { .items = paths };
	struct error err;

	while (paths[operands.len])
		operands.len++;
	CHECK_EQ(input_load(input, &(struct input_settings){ 0 }, NULL, &operands, NULL, &err), 0);
}

/* The totals of these inputs. Valid until the next call. */
static const char *totals_of(char **paths)
{
	static char text[128];
	struct input input;

	load(&input, paths);

	struct summary summary = summary_of(&input.profile);

	snprintf(text, sizeof(text), "%d samples, %.0f s, %d lost, %d throttles%s",
	         (int)input.profile.samples.count, summary.seconds, (int)summary.lost_samples,
	         (int)summary.throttles, has_note(&input.profile, NOTE) ? ", noted" : "");
	input_deinit(&input);
	return text;
}

#define TOTALS(...) totals_of(WORDS(__VA_ARGS__))
#define ONE_FILE "5 samples, 5 s, 7 lost, 3 throttles"

TEST(overlap_of_copies_counts_once)
{
	struct input input;

	enter_directory();
	record("a", "aT", 1, 0);
	record("a.gz", "a", 1, 0);
	record("joined", "aT", 1, 0);
	record("joined", "aT", 1, 0);
	CHECK_TEXT(TOTALS("a"), ONE_FILE);
	CHECK_TEXT(TOTALS("a", "a"), ONE_FILE ", noted");
	CHECK_TEXT(TOTALS("a.gz", "a"), ONE_FILE ", noted");
	CHECK_TEXT(TOTALS("joined"), ONE_FILE ", noted");
	load(&input, WORDS("."));
	CHECK_EQ(profile_count(&input.profile, TABLE_USAGE), 2);
	/* From first_late_note on, notes go to stderr too. */
	CHECK_TEXT(profile_string(&input.profile,
	                          profile_note(&input.profile, input.first_late_note)->text),
	           NOTE
	           ", and each sample counts once. Repeats left out of ./a.gz and others: 15.");
	input_deinit(&input);
	leave_directory();
}

TEST(overlap_with_a_merge_counts_once)
{
	enter_directory();
	record("a", "aT", 1, 0);
	merge(WORDS("-o", "whole", "a", "a"));
	merge(WORDS("-o", "early", "a", "--time", "0,2.5"));
	merge(WORDS("-o", "late", "a", "--time", "1.5,5"));
	merge(WORDS("-o", "odd", "a", "-S", "odd"));
	merge(WORDS("-o", "even", "a", "-S", "even"));
	CHECK_TEXT(TOTALS("whole"), ONE_FILE);
	for (char **merged = WORDS("whole", "early", "late", "odd"); *merged; merged++) {
		CHECK_TEXT(TOTALS("a", *merged), ONE_FILE ", noted");
		CHECK_TEXT(TOTALS(*merged, "a"), ONE_FILE ", noted");
	}
	CHECK_TEXT(TOTALS("late", "early"), ONE_FILE ", noted");
	CHECK_TEXT(TOTALS("odd", "even"), ONE_FILE);
	leave_directory();
}

TEST(overlap_is_not_seen_in_rotated_files_or_other_runs)
{
	enter_directory();
	record("a", "aT", 1, 0);
	record("b", "aT", 1, 5);
	record("c", "aT", 1, 10);
	record("other", "aT", 2, 0);
	CHECK_TEXT(TOTALS("."), "20 samples, 15 s, 28 lost, 12 throttles");
	CHECK_TEXT(TOTALS("c", "a"), "10 samples, 10 s, 14 lost, 6 throttles");
	merge(WORDS("-o", "ab", "a", "b", "other"));
	merge(WORDS("-o", "bc", "b", "c"));
	CHECK_TEXT(TOTALS("ab", "bc"), "20 samples, 15 s, 28 lost, 12 throttles, noted");
	leave_directory();
}

TEST(overlap_of_a_sample_that_was_written_late)
{
	auto_scene struct scene scene;

	enter_directory();
	record("a", "aT", 1, 0);
	start_file(&scene, 1, 5);
	add_sample(&scene, scene.server, stack_at(&scene, 0x300, "late"), 2, 1);
	save(&scene.profile, "b", "aT");
	merge(WORDS("-o", "early", "a", "b", "--time", "0,3.5"));
	CHECK_EQ(strncmp(TOTALS("a", "b"), "6 samples", 9), 0);
	CHECK(strstr(TOTALS("early", "b"), "noted"));
	leave_directory();
}

TEST(overlap_keeps_equal_branches_in_their_order)
{
	static const char *const targets[] = { "f", "g", "f", "f", "g" };
	auto_scene struct scene scene;
	auto_buffer struct buffer want = { 0 };
	auto_buffer struct buffer got = { 0 };
	struct input input;

	enter_directory();
	start_file(&scene, 1, 0);
	use_event(&scene, "branches", UNIT_BRANCH);
	for (size_t i = 0; i < 5; i++)
		add_sample(&scene, scene.server,
		           stack_at(&scene, *targets[i] * 0x100ULL, targets[i]), 1, 1);
	put_fingerprints(&scene.profile, &want);
	save(&scene.profile, "trace", "aT");
	merge(WORDS("-o", "f", "trace", "-S", "f"));
	merge(WORDS("-o", "g", "trace", "-S", "g"));
	CHECK_TEXT(TOTALS("f", "g"), ONE_FILE);
	load(&input, WORDS("g", "trace"));
	put_fingerprints(&input.profile, &got);
	CHECK(got.len == want.len && memcmp(got.bytes, want.bytes, want.len) == 0);
	input_deinit(&input);
	leave_directory();
}

TEST(overlap_of_folded_text_is_only_a_whole_copy)
{
	enter_directory();
	tree_put(&tree, "a", "main;f 3\nmain;g 2\n");
	tree_put(&tree, "b", "main;f 2\nmain;g 3\n");
	merge(WORDS("-o", "merged", "a"));
	CHECK_TEXT(TOTALS("a", "b"), "10 samples, 0 s, 0 lost, 0 throttles");
	CHECK_TEXT(TOTALS("a", "b", "a", "merged"), "10 samples, 0 s, 0 lost, 0 throttles, noted");
	leave_directory();
}

TEST(overlap_of_perf_data_counts_once)
{
	auto_scene struct scene scene;
	struct filter filter;
	struct error err;

	enter_directory();
	scene_init(&scene);

	FILE *file = fopen("perf.data", "w");

	CHECK_EQ(filter_init(&filter, &scene.profile, &scene.spec, &err), 0);
	perf_data_write(&scene.profile, &filter, file);
	CHECK_EQ(fclose(file), 0);
	filter_deinit(&filter);
	merge(WORDS("-o", "merged", "perf.data"));

	auto_free char *once = xasprintf("%s, noted", TOTALS("perf.data"));

	CHECK_EQ(strncmp(once, "5 samples", 9), 0);
	CHECK_TEXT(TOTALS("perf.data", "perf.data"), once);
	CHECK_TEXT(TOTALS("merged", "perf.data"), once);
	leave_directory();
}
