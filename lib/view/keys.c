#include "view/keys.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/number.h"
#include "model/builds.h"
#include "view/labels.h"
#include "view/time_slots.h"
#include "view/wait_reasons.h"

static void container_cid(const struct profile *profile, row_id label, struct buffer *out)
{
	buffer_printf(out, "%" PRIu32, label_cid(profile, label));
}

/* A cid alone does not tell containers apart, because the kernel gives a dead container's cid to
 * the next one. */
static void container_identity(const struct profile *profile, row_id label, struct buffer *out)
{
	const struct label_row *row = profile_label(profile, label);

	buffer_printf(out, "/%" PRIu32, row->name ? row->container : 0);
}

static void put_or_dash(const struct profile *profile, string_id text, struct buffer *out)
{
	buffer_put_text(out, text ? profile_string(profile, text) : "-");
}

static void container_pod(const struct profile *profile, row_id label, struct buffer *out)
{
	put_or_dash(profile, profile_label(profile, label)->pod, out);
}

static void container_image(const struct profile *profile, row_id label, struct buffer *out)
{
	put_or_dash(profile, profile_label(profile, label)->image, out);
}

static void task_cgroup(const struct profile *profile, row_id task, struct buffer *out)
{
	put_or_dash(profile, profile_task(profile, task)->cgroup, out);
}

static void task_host(const struct profile *profile, row_id task, struct buffer *out)
{
	row_id container = profile_task(profile, task)->container;

	name_host(profile, profile_container(profile, container)->host, out);
}

static void task_pid(const struct profile *profile, row_id task, struct buffer *out)
{
	buffer_printf(out, "%" PRIu32, profile_task(profile, task)->pid);
}

static void task_tid(const struct profile *profile, row_id task, struct buffer *out)
{
	buffer_printf(out, "%" PRIu32, profile_task(profile, task)->tid);
}

static void frame_image(const struct profile *profile, row_id frame, struct buffer *out)
{
	name_image(profile, profile_frame(profile, frame)->image, out);
}

static void frame_directory(const struct profile *profile, row_id frame, struct buffer *out)
{
	const struct image_row *image =
		profile_image(profile, profile_frame(profile, frame)->image);

	if (image->kind == IMAGE_SOURCE)
		buffer_put_text(out, profile_string(profile, image->origin));
}

/* An address means nothing without its file. */
static void frame_file(const struct profile *profile, row_id frame, struct buffer *out)
{
	const struct image_row *image =
		profile_image(profile, profile_frame(profile, frame)->image);

	if (image->kind != IMAGE_SOURCE)
		buffer_printf(out, "/%" PRIu32 "/%" PRIu32, image->path, image_id(image));
}

static void frame_mode(const struct profile *profile, row_id frame, struct buffer *out)
{
	buffer_put_text(out, frame_is_kernel(profile, frame) ? "[k] " : "[.] ");
}

static void cpu_number(const struct profile *profile, row_id cpu, struct buffer *out)
{
	(void)profile;
	buffer_printf(out, "%" PRIu32, cpu);
}

static void state_name(const struct profile *profile, row_id state, struct buffer *out)
{
	static const char *const names[] = {
		[STATE_RUNNING] = "running",
		[STATE_RUNNABLE] = "runnable",
		[STATE_BLOCKED] = "blocked",
	};

	(void)profile;
	buffer_put_text(out, state < COUNT_OF(names) ? names[state] : UNKNOWN_NAME);
}

static void reason_name(const struct profile *profile, row_id reason, struct buffer *out)
{
	(void)profile;
	buffer_put_text(out, wait_reason_name(reason));
}

static const struct sort_key all_keys[] = {
	{ "container", NULL, "Container", SOURCE_LABEL, false, name_container, NULL, NULL, NULL },
	{ "cid", NULL, "Cid", SOURCE_LABEL, true, container_cid, NULL, container_identity, NULL },
	{ "pod", NULL, "Pod", SOURCE_LABEL, false, container_pod, NULL, NULL, NULL },
	{ "image", NULL, "Image", SOURCE_LABEL, false, container_image, NULL, NULL, NULL },
	{ "cgroup", NULL, "Cgroup", SOURCE_TASK, false, task_cgroup, NULL, NULL, NULL },
	{ "service", NULL, "Service", SOURCE_TASK, false, name_service, NULL, NULL, NULL },
	{ "comm", "command", "Command", SOURCE_TASK, false, name_comm, NULL, NULL, NULL },
	{ "pid", "tgid", "Pid", SOURCE_TASK, true, task_pid, NULL, NULL, NULL },
	{ "tid", NULL, "Tid", SOURCE_TASK, true, task_tid, NULL, NULL, NULL },
	{ "dso", NULL, "Shared Object", SOURCE_FRAME, false, frame_image, frame_directory, NULL,
	  NULL },
	{ "sym", "symbol", "Symbol", SOURCE_FRAME, false, name_frame, frame_mode, NULL,
	  name_inlining },
	{ "srcline", NULL, "Source:Line", SOURCE_FRAME, false, name_source_line, frame_directory,
	  NULL, NULL },
	{ "addr", NULL, "Address", SOURCE_FRAME, false, name_address, NULL, frame_file, NULL },
	{ "lang", NULL, "Language", SOURCE_FRAME, false, name_language, NULL, NULL, NULL },
	{ "cpu", NULL, "CPU", SOURCE_CPU, true, cpu_number, NULL, NULL, NULL },
	{ "host", NULL, "Host", SOURCE_TASK, false, task_host, NULL, NULL, NULL },
	{ "event", NULL, "Event", SOURCE_EVENT, false, name_event, NULL, NULL, NULL },
	{ "state", NULL, "State", SOURCE_STATE, false, state_name, NULL, NULL, NULL },
	{ "reason", NULL, "Reason", SOURCE_REASON, false, reason_name, NULL, NULL, NULL },
	{ "time", NULL, "Time", SOURCE_TIME, false, name_slot, NULL, NULL, NULL },
	{ "dso_from", NULL, "From Object", SOURCE_FROM, false, frame_image, NULL, NULL, NULL },
	{ "dso_to", NULL, "To Object", SOURCE_FRAME, false, frame_image, NULL, NULL, NULL },
	{ "sym_from", "symbol_from", "From Symbol", SOURCE_FROM, false, name_frame, NULL, NULL,
	  name_inlining },
	{ "sym_to", "symbol_to", "To Symbol", SOURCE_FRAME, false, name_frame, NULL, NULL,
	  name_inlining },
};

const struct sort_key *sort_key_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(all_keys); i++) {
		const struct sort_key *key = &all_keys[i];

		if (strcasecmp(name, key->name) == 0)
			return key;
		if (key->alias && strcasecmp(name, key->alias) == 0)
			return key;
	}
	return NULL;
}

static int refuse_key(const char *name, struct error *err)
{
	auto_buffer struct buffer known = { 0 };

	for (size_t i = 0; i < COUNT_OF(all_keys); i++)
		buffer_printf(&known, " %s", all_keys[i].name);
	err_usage(err, "unknown sort key '%s'", name);
	return err_fix(err, "choose from%s", buffer_text(&known));
}

bool sort_keys_have(const key_list *keys, const char *name)
{
	vec_each(key, keys) {
		if (strcmp((*key)->name, name) == 0)
			return true;
	}
	return false;
}

int sort_keys_parse(const char *text, key_list *keys, struct error *err)
{
	auto_free char *copy = xstrdup(text);
	char *rest = NULL;

	for (char *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
		/* perf users name the percentage as a key. It is always shown. */
		if (strcmp(name, "overhead") == 0)
			continue;

		const struct sort_key *key = sort_key_find(name);

		if (!key)
			return refuse_key(name, err);
		if (!sort_keys_have(keys, key->name))
			vec_push(keys, key);
	}
	return keys->len ? 0 : refuse_key(text, err);
}

int sort_keys_parse_timeless(const char *text, key_list *keys, struct error *err)
{
	if (sort_keys_parse(text, keys, err) < 0)
		return -1;
	if (sort_keys_have(keys, "time"))
		return err_usage(err, "only prof report sorts by time; leave that key out");
	return 0;
}

bool sort_keys_lead_with_time(const char *text)
{
	const char *time = strcasestr(text, "time");

	return time && strstr(time, "overhead");
}

void sort_key_label(const struct sort_key *key, const struct profile *profile, row_id id,
                    struct buffer *out)
{
	if (key->mark)
		key->mark(profile, id, out);
	key->value(profile, id, out);
	if (key->suffix)
		key->suffix(profile, id, out);
}
