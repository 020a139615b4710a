/* The reasons of waits, their whole lengths, and the filters by length and by glob. */
#include "check.h"
#include "load/explain_waits.h"
#include "scene.h"
#include "view/wait_reasons.h"

#define MS NS_PER_MS

static void begin_waits(struct scene *scene)
{
	scene_init(scene);
	sample_log_deinit(&scene->profile.samples);
	use_event(scene, "off-cpu", UNIT_WAITING);
	scene->spec.off_cpu = true;
}

static void add_wait(struct scene *scene, struct sample sample, uint64_t from_ms, uint64_t to_ms)
{
	sample.time = START + from_ms * MS;
	sample.weight = (to_ms - from_ms) * MS;
	sample.event = scene->event;
	sample.task = sample.task ? sample.task : scene->server;
	sample_log_append(&scene->profile.samples, &sample);
}

/* Frames are "FILE:NAME", outermost first. The file "k" is the kernel. */
static row_id stack_of(struct scene *scene, const char *frames)
{
	auto_free char *copy = xstrdup(frames);
	char *rest = NULL;
	row_id stack = 0;

	for (char *file = strtok_r(copy, " ", &rest); file; file = strtok_r(NULL, " ", &rest)) {
		char *name = strchr(file, ':');
		struct image_row image = { .kind = IMAGE_FILE };

		*name++ = '\0';
		if (strcmp(file, "k") == 0)
			image.kind = IMAGE_KERNEL;
		if (strstr(file, ".py") || strstr(file, ".java")) {
			image.kind = IMAGE_SOURCE;
			image.language = strstr(file, ".py") ? LANGUAGE_PYTHON : LANGUAGE_JAVA;
		}
		stack = add_call(scene, stack, add_image(scene, file, "", image), 0x100,
		                 *name ? name : NULL);
	}
	return stack;
}

/* For each sample, its reason, and " idle" or its whole length. */
static void check_explained(struct scene *scene, bool with_lengths, const char *expected)
{
	auto_buffer struct buffer text = { 0 };

	explain_waits(&scene->profile);
	for (struct sample_iter it = sample_log_iter(&scene->profile.samples); sample_next(&it);) {
		buffer_printf(&text, "%s%s%s", text.len ? ", " : "",
		              wait_reason_name(it.sample.reason), it.sample.is_idle ? " idle" : "");
		if (with_lengths)
			buffer_printf(&text, " %u", (unsigned)(it.sample.whole_wait / MS));
	}
	CHECK_TEXT(buffer_text(&text), expected);
}

TEST(waits_have_the_reason_that_their_stacks_show)
{
	static const char *const cases[][2] = {
		{ "c:fsync k:__x64_sys_fsync k:io_schedule k:schedule", "disk" },
		{ "c:recv k:sock_recvmsg k:sk_wait_data", "network" },
		{ "c:recv k:sock_recvmsg k:filemap_fault k:io_schedule", "disk" },
		{ "c:accept4 k:do_accept k:unix_accept k:__skb_wait_for_more_packets",
		  "network idle" },
		{ "c:epoll_wait k:do_epoll_wait.isra.0", "poll idle" },
		{ "c:syscall k:futex_wait", "other" },
		{ "c:__GI___pthread_mutex_lock c: k:futex_wait", "lock" },
		{ "c:pthread_cond_wait@@GLIBC_2.3.2 c:__lll_lock_wait k:futex_wait", "other idle" },
		{ "pg:ProcSleep pg:WaitLatch c:epoll_wait k:do_epoll_wait", "lock" },
		{ "pg:ProcSleep pg:errfinish c:write k:balance_dirty_pages", "disk" },
		{ "jvm:_ZN13ObjectMonitor5enterEP10JavaThread c:pthread_cond_wait k:futex_wait",
		  "lock" },
		{ "jvm:_ZN13ObjectMonitor4waitElbP10JavaThread c:pthread_cond_wait", "other idle" },
		{ "a.java:java.util.concurrent.locks.ReentrantLock.lock c:pthread_cond_wait",
		  "lock" },
		{ "go:runtime.lock2 go:runtime.futex.abi0 k:futex_wait", "lock" },
		{ "threading.py:run a.py:pay py:PyThread_acquire_lock_timed k:futex_wait", "lock" },
		{ "a.py:pay threading.py:wait py:PyThread_acquire_lock_timed", "other idle" },
		{ "a.py:pay /l/_queue.so: py:PyThread_acquire_lock_timed", "other idle" },
		{ "py:PyThread_acquire_lock_timed k:futex_wait", "other" },
		/* The kernel's names are hidden. */
		{ "app:main c:fdatasync c:__syscall_cancel k: k:", "disk" },
		{ "app:main c:__clock_nanosleep k:", "timer idle" },
		{ "app:poll c:read k:", "other" },
		{ "app:io_schedule c:read k:", "other" },
		{ "", "other" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_scene struct scene scene;

		begin_waits(&scene);
		add_wait(&scene,
		         (struct sample){ .state = STATE_BLOCKED,
		                          .stack = stack_of(&scene, cases[i][0]) },
		         0, 1);
		check_explained(&scene, false, cases[i][1]);
	}
}

static void write_longest(const struct query *query, const struct report_style *style, FILE *out)
{
	(void)style;
	vec_each(row, &query->tables.items[0].rows)
		fprintf(out, "%s %.3f %.3f;", wait_reason_name(row->ids[SOURCE_REASON]),
		        amount_seconds(row->amount), row->max_seconds);
}

TEST(waits_are_joined_from_their_parts_in_any_order)
{
	auto_scene struct scene scene;

	begin_waits(&scene);

	struct sample asleep = { .state = STATE_BLOCKED };
	struct sample other = { .state = STATE_BLOCKED, .task = add_task(&scene, 1, 300, "other") };

	add_wait(&scene, asleep, 1000, 2000);
	add_wait(&scene, other, 2300, 2400);
	add_wait(&scene, asleep, 500, 1000);
	add_wait(&scene, asleep, 2000, 2300);
	add_wait(&scene, (struct sample){ .state = STATE_RUNNABLE }, 2300, 2350);
	add_wait(&scene, asleep, 2351, 2400);
	check_explained(&scene, true,
	                "other 1800, other 100, other 1800, other 1800, cpu 50, other 49");
	CHECK_TEXT(reported(&scene, "reason", write_longest), "other 1.949 1.800;cpu 0.050 0.050;");
	scene.spec.min_wait = 1800 * MS;
	CHECK_TEXT(reported(&scene, "reason", write_longest), "other 1.800 1.800;");
}

TEST(waits_are_throttled_as_far_as_the_cgroup_counted)
{
	auto_scene struct scene scene;

	begin_waits(&scene);

	struct sample first = { .state = STATE_RUNNABLE };
	struct sample second = { .state = STATE_RUNNABLE, .task = add_task(&scene, 1, 300, "b") };
	struct sample outside = { .state = STATE_RUNNABLE, .task = add_task(&scene, 0, 400, "c") };

	profile_add_usage(&scene.profile, (struct usage_row){ .time = START + 4 * NS_PER_S,
	                                                      .throttled_ns = 158 * MS,
	                                                      .container = group(&scene, 1) });
	add_wait(&scene, first, 100, 190); /* long before the count rose */
	add_wait(&scene, first, 3020, 3100);
	add_wait(&scene, second, 3021, 3100); /* on the same CPU, so it takes no more room */
	add_wait(&scene, first, 3105, 3115);  /* there is no room left */
	add_wait(&scene, first, 3121, 3200);
	add_wait(&scene, outside, 3120, 3200);
	add_wait(&scene, first, 4100, 4190); /* after it */
	check_explained(&scene, false, "cpu, throttled, throttled, cpu, throttled, cpu, cpu");
}

static void write_count(const struct query *query, const struct report_style *style, FILE *out)
{
	(void)style;
	fprintf(out, "%u", (unsigned)query->samples);
}

TEST(filters_take_globs_unless_a_name_matches_as_it_stands)
{
	static const struct {
		const char *comms, *dsos, *symbols, *samples;
	} cases[] = {
		{ "serv*", NULL, NULL, "7" },         { "f?nd", NULL, NULL, "1" },
		{ NULL, "libf*", NULL, "2" },         { NULL, "/app/*", NULL, "2" },
		{ NULL, "*app*", NULL, "0" },         { NULL, "[vdso]", NULL, "0" },
		{ NULL, NULL, "operator*", "1" },     { NULL, NULL, "operat*", "2" },
		{ NULL, NULL, "ha*,operator*", "3" }, { NULL, NULL, "pair<int, *>", "1" },
		{ NULL, "server", "operator*", "0" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_scene struct scene scene;

		scene_init(&scene);

		row_id image =
			add_image(&scene, "/o", "", (struct image_row){ .kind = IMAGE_FILE });

		add_sample(&scene, scene.server, add_call(&scene, 0, image, 0, "operator*"), 0, 1);
		add_sample(&scene, scene.server, add_call(&scene, 0, image, 0, "operator+"), 0, 1);
		add_sample(&scene, scene.server, add_call(&scene, 0, image, 0, "pair<int, long>"),
		           0, 1);
		scene.spec.comms =
			(struct choices){ (char *const *)&cases[i].comms, !!cases[i].comms };
		scene.spec.dsos =
			(struct choices){ (char *const *)&cases[i].dsos, !!cases[i].dsos };
		scene.spec.symbols =
			(struct choices){ (char *const *)&cases[i].symbols, !!cases[i].symbols };
		CHECK_TEXT(reported(&scene, "sym", write_count), cases[i].samples);
	}
}
