/* A PMU's directory has its `type`, a file in format/ for each term, which says where its bits go
 * ("config:0-7,32-35"), and a file in events/ for each named list of terms. */
#include "source/pmu.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"

#define PMUS "sys/bus/event_source/devices"
#define MAX_FILE_BYTES (4 * KIB)
#define MAX_NAMES 4096
#define NAMES_SHOWN 16
#define CONFIG_BITS 64

/* Names with a dot are "..", or an event's scale and unit. */
static bool read_entry(int pmu, const char *directory, struct cursor name, struct buffer *ret)
{
	auto_free char *text = cur_dup(name);
	auto_free char *path = xasprintf("%s/%s", directory, text);

	return !strpbrk(text, "./") && read_file_at(pmu, path, MAX_FILE_BYTES, ret) == 0;
}

static struct cursor first_line(const struct buffer *file)
{
	struct cursor text = buffer_cursor(file);

	return cur_until(&text, '\n');
}

static int offer_names(int dir, const char *path, const char *what, struct error *err)
{
	auto_names name_list names = { 0 };
	auto_buffer struct buffer list = { 0 };

	list_directory_at(dir, path, MAX_NAMES, &names);
	for (size_t i = 0; i < min_u64(names.len, NAMES_SHOWN); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", names.items[i]);
	if (!names.len)
		return -1;
	return err_fix(err, "%s: %s%s", what, buffer_text(&list),
	               names.len > NAMES_SHOWN ? ", ..." : "");
}

static uint64_t *config_named(struct cursor name, struct event_spec *spec)
{
	if (cur_equals(name, "config"))
		return &spec->config;
	if (cur_equals(name, "config1"))
		return &spec->config1;
	return cur_equals(name, "config2") ? &spec->config2 : NULL;
}

/* Spreads the value over the format's ranges, its low bits first. */
static int place_bits(struct cursor format, uint64_t value, struct event_spec *spec,
                      struct error *err)
{
	uint64_t *config = config_named(cur_until(&format, ':'), spec);

	while (config && format.left) {
		uint64_t first = cur_number(&format, 10);
		uint64_t last = cur_accept(&format, "-") ? cur_number(&format, 10) : first;

		if (last >= CONFIG_BITS || first > last)
			cur_fail(&format);
		for (uint64_t bit = first; !format.failed && bit <= last; bit++) {
			*config = (*config & ~(1ULL << bit)) | (value & 1) << bit;
			value >>= 1;
		}
		cur_accept(&format, ",");
	}
	if (!config || format.failed)
		return err_set(err, 0, "prof cannot set this term's bits; leave it out");
	return value ? err_usage(err, "the value has too many bits; give a smaller one") : 0;
}

/* NAME=NUMBER, or NAME for NAME=1. */
static int apply_term(int pmu, struct cursor term, struct event_spec *spec, struct error *err)
{
	bool has_value = term.left && memchr(term.at, '=', term.left);
	struct cursor name = cur_until(&term, '=');
	uint64_t value = has_value ? cur_number(&term, cur_accept(&term, "0x") ? 16 : 10) : 1;
	uint64_t *config = config_named(name, spec);
	auto_free char *shown = cur_dup(name);
	auto_buffer struct buffer format = { 0 };

	if (!config && !read_entry(pmu, "format", name, &format)) {
		err_usage(err, "the PMU has no term or event '%s'", shown);
		offer_names(pmu, "format", "its terms are", err);
		return has_value ? -1 : offer_names(pmu, "events", "its events are", err);
	}
	if (term.failed || term.left)
		return err_usage(err, "'%s' needs a number, such as %s=0x3c", shown, shown);
	if (config)
		*config = value;
	else if (place_bits(first_line(&format), value, spec, err) < 0)
		return err_wrap(err, "%s", shown);
	return 0;
}

/* A named event stands for terms, and never for another event. */
static int apply_item(int pmu, struct cursor item, struct event_spec *spec, struct error *err)
{
	auto_buffer struct buffer event = { 0 };
	struct cursor terms = read_entry(pmu, "events", item, &event) ? first_line(&event) : item;

	while (terms.left) {
		if (apply_term(pmu, cur_until(&terms, ','), spec, err) < 0)
			return -1;
	}
	return 0;
}

static int open_pmu(int root, const char *name)
{
	auto_free char *path = xasprintf(PMUS "/%s", name);

	return openat(root, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int pmu_resolve(int root, struct cursor pmu, struct cursor terms, struct event_spec *ret,
                struct error *err)
{
	auto_free char *name = cur_dup(pmu);
	auto_close int dir = open_pmu(root, name);
	int64_t type;

	if (dir < 0 || read_number_at(dir, "type", &type) < 0) {
		err_set(err, 0, "/" PMUS " has no PMU '%s'", name);
		return offer_names(root, PMUS, "it has", err);
	}
	ret->type = (uint32_t)type;
	while (terms.left) {
		if (apply_item(dir, cur_until(&terms, ','), ret, err) < 0)
			return -1;
	}
	return 0;
}

int pmu_find_event(int root, struct cursor name, struct event_spec *ret, struct error *err)
{
	auto_names name_list pmus = { 0 };
	auto_buffer struct buffer event = { 0 };
	const char *owner = NULL;

	list_directory_at(root, PMUS, MAX_NAMES, &pmus);
	vec_each(pmu, &pmus) {
		auto_close int dir = open_pmu(root, *pmu);

		if (dir < 0 || !read_entry(dir, "events", name, &event))
			continue;
		if (owner)
			return err_usage(err, "both %s and %s have it; choose one, as in %s/%.*s/",
			                 owner, *pmu, owner, (int)name.left, (const char *)name.at);
		owner = *pmu;
	}
	if (!owner)
		return 0;
	return pmu_resolve(root, cur_of_text(owner), name, ret, err) < 0 ? -1 : 1;
}
