#include "view/keys.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/number.h"

static void task_container(const struct profile *profile, row_id task, struct buffer *out)
{
	name_container(profile, profile_task(profile, task)->container, out);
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

static void frame_mode(const struct profile *profile, row_id frame, struct buffer *out)
{
	buffer_put_text(out, frame_is_kernel(profile, frame) ? "[k] " : "[.] ");
}

static void cpu_number(const struct profile *profile, row_id cpu, struct buffer *out)
{
	(void)profile;
	buffer_printf(out, "%" PRIu32, cpu);
}

static const struct sort_key all_keys[] = {
	{ "container", NULL, "Container", SOURCE_TASK, false, task_container, NULL },
	{ "comm", "command", "Command", SOURCE_TASK, false, name_comm, NULL },
	{ "pid", "tgid", "Pid", SOURCE_TASK, true, task_pid, NULL },
	{ "tid", NULL, "Tid", SOURCE_TASK, true, task_tid, NULL },
	{ "dso", NULL, "Shared Object", SOURCE_FRAME, false, frame_image, NULL },
	{ "sym", "symbol", "Symbol", SOURCE_FRAME, false, name_frame, frame_mode },
	{ "cpu", NULL, "CPU", SOURCE_CPU, true, cpu_number, NULL },
	{ "host", NULL, "Host", SOURCE_TASK, false, task_host, NULL },
	{ "event", NULL, "Event", SOURCE_EVENT, false, name_event, NULL },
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

static void add_once(key_list *keys, const struct sort_key *key)
{
	vec_each(present, keys) {
		if (*present == key)
			return;
	}
	vec_push(keys, key);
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
		add_once(keys, key);
	}
	return keys->len ? 0 : refuse_key(text, err);
}

void sort_key_label(const struct sort_key *key, const struct profile *profile, row_id id,
                    struct buffer *out)
{
	if (key->mark)
		key->mark(profile, id, out);
	key->value(profile, id, out);
}
