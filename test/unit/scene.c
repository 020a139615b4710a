#include "scene.h"

#include <string.h>

#include "check.h"
#include "view/notes/quality.h"

void scene_deinit(struct scene *scene)
{
	profile_deinit(&scene->profile);
	free(scene->text);
}

string_id text_id(struct scene *scene, const char *text)
{
	return profile_add_string(&scene->profile, text);
}

row_id group(struct scene *scene, uint32_t serial)
{
	return profile_add_container(&scene->profile,
	                             (struct container_row){ scene->host, serial });
}

void add_label(struct scene *scene, uint32_t serial, const char *name, struct label_row label)
{
	label.container = group(scene, serial);
	label.name = text_id(scene, name);
	profile_add_label(&scene->profile, label);
}

row_id add_task(struct scene *scene, uint32_t serial, uint32_t pid, const char *comm)
{
	struct task_row task = { .container = group(scene, serial),
		                 .pid = pid,
		                 .tid = pid + 1,
		                 .comm = text_id(scene, comm) };

	return profile_add_task(&scene->profile, task);
}

row_id add_image(struct scene *scene, const char *path, const char *build_id,
                 struct image_row image)
{
	image.path = text_id(scene, path);
	image.build_id = text_id(scene, build_id);
	return profile_add_image(&scene->profile, image);
}

/* Functions are 0x100 bytes long. A NULL name gives a frame outside any. */
row_id add_call(struct scene *scene, row_id parent, row_id image, uint64_t off, const char *name)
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

void add_sample(struct scene *scene, row_id task, row_id stack, uint64_t second, uint64_t weight_ms)
{
	struct sample sample = { .time = START + second * NS_PER_S,
		                 .weight = weight_ms * NS_PER_MS,
		                 .event = scene->event,
		                 .task = task,
		                 .stack = stack,
		                 .cpu = (uint32_t)second % 2 };

	sample_log_append(&scene->profile.samples, &sample);
}

void use_event(struct scene *scene, const char *name, enum weight_unit unit)
{
	struct event_row event = { .name = text_id(scene, name), .frequency = 997, .unit = unit };

	scene->event = profile_add_event(&scene->profile, event);
}

void add_run(struct scene *scene, const char *name, uint64_t start)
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
void scene_init(struct scene *scene)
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

FILE *start_output(struct scene *scene, struct filter *filter)
{
	struct error err;

	accounts_index(&scene->profile);
	CHECK_EQ(filter_init(filter, &scene->profile, &scene->spec, &err), 0);
	free(scene->text);
	return open_memstream(&scene->text, &scene->text_len);
}

const char *end_output(struct scene *scene, struct filter *filter, FILE *out)
{
	filter_deinit(filter);
	CHECK_EQ(fclose(out), 0);
	return scene->text;
}

const char *listed(struct scene *scene,
                   void (*write)(const struct profile *, const struct filter *, FILE *))
{
	struct filter filter;
	FILE *out = start_output(scene, &filter);

	write(&scene->profile, &filter, out);
	return end_output(scene, &filter, out);
}

const char *reported(struct scene *scene, const char *sort,
                     void (*write)(const struct query *, const struct report_style *, FILE *))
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

void check_report_has(struct scene *scene, const char *sort, const char *part)
{
	if (!strstr(reported(scene, sort, report_write_text), part))
		CHECK_TEXT(scene->text, part);
}

static void write_notes(const struct query *query, const struct report_style *style, FILE *out)
{
	struct string_set notes;

	(void)style;
	string_set_init(&notes);
	quality_add_gaps(query, &notes);
	quality_add_losses(query->profile, &notes);
	for (size_t i = 1; i < notes.strings.len; i++)
		fprintf(out, "%s\n", notes.strings.items[i]);
	string_set_deinit(&notes);
}

const char *notes_of(struct scene *scene)
{
	return reported(scene, "sym", write_notes);
}
