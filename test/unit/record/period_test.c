/* From a period to the requests of --push. prof's own reader takes the bodies apart. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/number.h"
#include "check.h"
#include "foreign/pprof_samples.h"
#include "push/period.h"
#include "scene.h"
#include "view/accounts.h"

/* Of all requests together. */
struct pushed {
	size_t requests;
	uint64_t samples;
	uint64_t weight;
	uint64_t moments;       /* different start times */
	uint64_t other_samples; /* not of CPU time */
	char type[32];          /* of the last */
};

static void read_back(struct cursor body, struct profile *profile)
{
	auto_close int fd = memfd_create("body", 0);
	struct stream stream = { .fd = fd };
	uint64_t earlier = profile->samples.len;
	struct cursor plain_size = cur_from(body, body.left - sizeof(uint32_t));
	struct error err;

	CHECK_EQ(pwrite(fd, body.at, body.left, 0), body.left);
	CHECK_EQ(pprof_read(&stream, "body", profile, &err), 0);
	CHECK(profile->samples.len - earlier <= 16000 && cur_u32(&plain_size) < 2 * MIB);
	stream_deinit(&stream);
}

static struct pushed push_scene(struct scene *scene)
{
	struct sender_counts counts = { 0 };
	struct outbox outbox = { UINT64_MAX, .counts = &counts };
	struct given_labels given = { 0 };
	struct input input = { .profile = scene->profile };
	struct pushed pushed = { 0 };
	struct profile stored;
	struct error err;
	uint64_t time = 0;

	CHECK_EQ(filter_init(&input.filter, &input.profile, &scene->spec, &err), 0);
	period_enqueue(&input, &given, &outbox, 0);
	profile_init(&stored);
	for (struct parcel *parcel; (parcel = list_pop(&outbox.parcels)); free(parcel)) {
		read_back(parcel->body, &stored);
		pushed.requests++;
	}
	for (struct sample_iter it = sample_log_iter(&stored.samples); sample_next(&it);) {
		string_id type = profile_event(&stored, it.sample.event)->name;

		/* Under this name, the numbers of samples read back as an event of their own. */
		if (strcmp(profile_string(&stored, type), "sample_count") == 0) {
			pushed.other_samples += it.sample.weight;
			continue;
		}
		pushed.samples += sample_count(&it.sample);
		pushed.weight += it.sample.weight;
		pushed.moments += it.sample.time != time;
		time = it.sample.time;
		snprintf(pushed.type, sizeof(pushed.type), "%s", profile_string(&stored, type));
	}
	profile_deinit(&stored);
	filter_deinit(&input.filter);
	buffer_deinit(&given.others);
	return pushed;
}

static void start_scene(struct scene *scene, const char *event, enum weight_unit unit)
{
	*scene = (struct scene){ 0 };
	profile_init(&scene->profile);
	add_run(scene, "node-7", START);
	use_event(scene, event, unit);
	scene->server = add_task(scene, 1, 100, "server");
}

/* Each has a function of its own, whose name has that many digits. */
static void add_samples(struct scene *scene, unsigned count, int digits)
{
	row_id image = add_image(scene, "/server", "aa", (struct image_row){ .kind = IMAGE_FILE });

	for (unsigned i = 0; i < count; i++) {
		auto_free char *name = xasprintf("f%0*u", digits, i);

		add_sample(scene, scene->server, add_call(scene, 0, image, i * 0x100ULL, name), 1,
		           1);
	}
}

TEST(period_is_split_at_the_stores_limit_on_samples)
{
	auto_scene struct scene scene;

	start_scene(&scene, "cpu-clock", UNIT_NANOSECONDS);
	add_samples(&scene, 16001, 1);

	struct pushed pushed = push_scene(&scene);

	CHECK_EQ(pushed.samples, 16001);
	CHECK_EQ(pushed.requests, 2);
	CHECK_EQ(pushed.moments, 2);
}

TEST(period_is_split_at_the_stores_limit_on_bytes)
{
	auto_scene struct scene scene;

	start_scene(&scene, "cpu-clock", UNIT_NANOSECONDS);
	add_samples(&scene, 301, 8000);
	CHECK_EQ(push_scene(&scene).samples, 301);
}

TEST(period_has_one_request_for_a_container_that_restarted)
{
	auto_scene struct scene scene;

	start_scene(&scene, "cpu-clock", UNIT_NANOSECONDS);
	add_samples(&scene, 1, 1);
	add_label(&scene, 2, "container-1", (struct label_row){ .cid = 8 });
	scene.server = add_task(&scene, 2, 200, "server");
	add_samples(&scene, 1, 1);

	struct pushed pushed = push_scene(&scene);

	CHECK_EQ(pushed.samples, 2);
	CHECK_EQ(pushed.requests, 1);
}

TEST(period_sends_cycles_as_cpu_time)
{
	auto_scene struct scene scene;

	start_scene(&scene, "cycles", UNIT_CYCLES);
	add_samples(&scene, 1, 1);

	struct pushed pushed = push_scene(&scene);

	CHECK_TEXT(pushed.type, "cpu");
	CHECK_EQ(pushed.weight, NS_PER_S / 997);
}

TEST(period_sends_the_first_event_under_a_valid_name_and_no_memory)
{
	auto_scene struct scene scene;

	start_scene(&scene, MEMORY_EVENT, UNIT_BYTES);
	add_samples(&scene, 1, 1);
	use_event(&scene, "page-faults:u", UNIT_COUNT);
	add_samples(&scene, 2, 1);
	use_event(&scene, "cpu-clock", UNIT_NANOSECONDS);
	add_samples(&scene, 4, 1);

	struct pushed pushed = push_scene(&scene);

	CHECK_TEXT(pushed.type, "page_faults_u");
	CHECK_EQ(pushed.other_samples, 2);
}

/* NULL if the labels are refused. */
static const char *series_of(const char *name, const char *pod, word_list words)
{
	static char result[8192];
	auto_buffer struct buffer out = { 0 };
	auto_scene struct scene scene;
	struct given_labels given = { 0 };
	struct error err;
	bool is_good = given_labels_init(&given, &words, &err) == 0;

	start_scene(&scene, "cpu-clock", UNIT_NANOSECONDS);
	add_label(&scene, 2, name, (struct label_row){ .pod = text_id(&scene, pod) });
	series_name(&scene.profile, profile_count(&scene.profile, TABLE_LABEL) - 1, &given, &out);
	cur_copy_text(buffer_cursor(&out), result, sizeof(result));
	buffer_deinit(&given.others);
	return is_good ? result : NULL;
}

#define WORDS(...)                                                                                 \
	((word_list){ (char *[]){ __VA_ARGS__ }, .len = COUNT_OF(((char *[]){ __VA_ARGS__ })) })

TEST(series_are_named_by_container)
{
	word_list none = { 0 };

	CHECK_TEXT(series_of("", "", none), "host{host=node-7,container=host}");
	CHECK_TEXT(series_of("a/b/c", "", none), "a/b/c{host=node-7,container=a/b/c}");
	CHECK_TEXT(series_of("shop/cart-1/app", "cart-1", none),
	           "shop/app{host=node-7,namespace=shop,pod=cart-1,container=app}");
	CHECK_TEXT(series_of("web", "", WORDS("host=a=b", "service_name=x/y", "ghost=1")),
	           "x/y{container=web,host=a=b,ghost=1}");
}

TEST(series_keep_hostile_names_as_text)
{
	word_list none = { 0 };
	char endless[5000] = { 0 };

	CHECK_TEXT(series_of("a},b=\n\xff{", "", none),
	           "a__b____{host=node-7,container=a\\x7d\\x2cb=\\x0a\\xff\\x7b}");
	memset(endless, ',', sizeof(endless) - 1);
	CHECK_EQ(strlen(strstr(series_of(endless, "", none), "container=")),
	         strlen("container=}") + 2000);
}

TEST(series_refuse_labels_that_the_store_would_misread)
{
	char *const bad[] = { "",
		              "a",
		              "a=",
		              "=b",
		              "1a=b",
		              "__name__=b",
		              "a-b=c",
		              "a=b,c=d",
		              "a=b}",
		              "a=\n",
		              "a=\xff",
		              "service_name=a b",
		              "service_name=" };
	char keys[21][4];
	char *many[COUNT_OF(keys)];

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		CHECK(!series_of("web", "", WORDS(bad[i])));
	CHECK(!series_of("web", "", WORDS("a=1", "a=2")));
	CHECK(!series_of("web", "", WORDS("service_name=a", "service_name=b")));
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		many[i] = memcpy(keys[i], "a=b", sizeof(keys[i]));
		keys[i][0] = (char)('a' + i);
	}
	CHECK(series_of("web", "", (word_list){ many, .len = 20 }));
	CHECK(!series_of("web", "", (word_list){ many, .len = 21 }));
}
