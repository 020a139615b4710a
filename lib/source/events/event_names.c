#include "source/events/event_names.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/fd.h"
#include "base/number.h"
#include "base/spelling.h"
#include "probe/events.h"
#include "source/events/event_spec.h"
#include "system/perf_abi.h"
#include "system/tracefs.h"

#define MODIFIERS "ukpP"
#define MIN_TRACEPOINT_NAME 3
#define PMUS "sys/bus/event_source/devices"
#define MAX_FILE_BYTES (4 * KIB)
#define MAX_NAMES 4096
#define NAMES_SHOWN 16
#define CONFIG_BITS 64

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

static const struct generic_event {
	const char *name;
	const char *alias;
	uint32_t type;
	uint32_t config;
} generic_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
};

static const struct generic_event *find_generic(struct cursor name)
{
	for (size_t i = 0; i < COUNT_OF(generic_events); i++) {
		const struct generic_event *event = &generic_events[i];

		if (cur_equals(name, event->name) ||
		    (event->alias && cur_equals(name, event->alias)))
			return event;
	}
	return NULL;
}

/* perf spells an event of a cache as in LLC-loads and LLC-load-misses. Its config has a byte each
 * for the cache, the operation and the result. The lists are in the order of the kernel's enums. */
#define CACHE_EVENTS (PERF_COUNT_HW_CACHE_MAX * PERF_COUNT_HW_CACHE_OP_MAX * 2)

/* The name of one of the CACHE_EVENTS, for the caller to free. */
static char *cache_event(unsigned index, uint64_t *ret_config)
{
	static const char caches[][10] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
		                           "iTLB",      "branch",    "node" };
	static const char accesses[][16] = { "loads",        "load-misses", "stores",
		                             "store-misses", "prefetches",  "prefetch-misses" };
	uint64_t cache = index / COUNT_OF(accesses);
	uint64_t access = index % COUNT_OF(accesses);

	*ret_config = cache | access / 2 << 8 | access % 2 << 16;
	return xasprintf("%s-%s", caches[cache], accesses[access]);
}

static bool parse_cache(struct cursor name, struct event_spec *ret)
{
	for (unsigned i = 0; i < CACHE_EVENTS; i++) {
		uint64_t config;
		auto_free char *known = cache_event(i, &config);

		if (cur_equals(name, known)) {
			ret->type = PERF_TYPE_HW_CACHE;
			ret->config = config;
			return true;
		}
	}
	return false;
}

static bool parse_raw(struct cursor name, struct event_spec *ret)
{
	bool has_prefix = cur_accept(&name, "r0x") || cur_accept(&name, "r");
	uint64_t config = cur_number(&name, 16);

	if (!has_prefix || name.failed || name.left)
		return false;
	ret->type = PERF_TYPE_RAW;
	ret->config = config;
	return true;
}

/* A PMU's directory has its `type`, a file in format/ for each term, which says where its bits go
 * ("config:0-7,32-35"), and a file in events/ for each named list of terms. */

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

/* `terms` is what stands between the slashes of cpu/event=0x3c,inv/ or cpu/ref-cycles/. */
static int pmu_resolve(int root, struct cursor pmu, struct cursor terms, struct event_spec *ret,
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

/* An event by its name alone. Returns 1 if one PMU has it, 0 if none has, else -1. */
static int pmu_find_event(int root, struct cursor name, struct event_spec *ret, struct error *err)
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
			                 owner, *pmu, owner, CUR_ARGS(name));
		owner = *pmu;
	}
	if (!owner)
		return 0;
	return pmu_resolve(root, cur_of_text(owner), name, ret, err) < 0 ? -1 : 1;
}

static int tracepoint_resolve(int root, struct cursor subsystem, struct cursor name,
                              struct event_spec *ret, struct error *err)
{
	auto_free char *events = tracefs_find_events(root);
	int64_t id;

	if (!events) {
		err_set(err, 0, "tracepoints need tracefs, which is not mounted");
		return err_fix(
			err,
			"mount -t tracefs nodev /sys/kernel/tracing, or give the "
			"container the host's (-v /sys/kernel/tracing:/sys/kernel/tracing:ro)");
	}

	auto_free char *path =
		xasprintf(".%s/%.*s/%.*s/id", events, CUR_ARGS(subsystem), CUR_ARGS(name));

	if (read_number_at(root, path, &id) < 0) {
		if (!is_denial(errno))
			return err_usage(err, "no such tracepoint; %s lists them", events);
		err_set(err, errno, "cannot read %s", events);
		return err_fix(err, "use sudo");
	}
	ret->type = PERF_TYPE_TRACEPOINT;
	ret->config = (uint64_t)id;
	return 0;
}

/* Each of these leaves the modifiers in `rest`, and returns 1, 0 for an unknown name, or -1. */
static int parse_with_terms(int root, struct cursor *rest, struct event_spec *ret,
                            struct error *err)
{
	struct cursor pmu = cur_until(rest, '/');

	if (!rest->left || !memchr(rest->at, '/', rest->left))
		return err_usage(err, "its terms must end with a slash, as in cpu/event=0x3c/");
	if (pmu_resolve(root, pmu, cur_until(rest, '/'), ret, err) < 0)
		return -1;
	cur_accept(rest, ":");
	return 1;
}

static bool are_modifiers(struct cursor text)
{
	while (text.left && strchr(MODIFIERS, cur_peek(&text)))
		cur_take(&text, 1);
	return !text.left;
}

static int parse_name(int root, struct cursor *rest, struct event_spec *ret, struct error *err)
{
	struct cursor name = cur_until(rest, ':');
	const struct generic_event *event = find_generic(name);
	int found;

	if (event) {
		*ret = (struct event_spec){ .name = event->name,
			                    .type = event->type,
			                    .config = event->config };
		return 1;
	}
	found = parse_cache(name, ret) || parse_raw(name, ret)
	                ? 1
	                : pmu_find_event(root, name, ret, err);
	/* "cylces:u" is a misspelt name, and no reason to ask for tracefs. */
	if (found || rest->left < MIN_TRACEPOINT_NAME || are_modifiers(*rest))
		return found;
	return tracepoint_resolve(root, name, cur_until(rest, ':'), ret, err) < 0 ? -1 : 1;
}

static void offer_pmu_events(int root, struct spelling *spelling)
{
	auto_names name_list pmus = { 0 };
	auto_names name_list events = { 0 };

	list_directory_at(root, PMUS, MAX_NAMES, &pmus);
	vec_each(pmu, &pmus) {
		auto_close int dir = open_pmu(root, *pmu);

		list_directory_at(dir, "events", MAX_NAMES, &events);
	}
	vec_each(event, &events) {
		if (!strchr(*event, '.'))
			spelling_offer(spelling, *event);
	}
}

static int refuse_name(int root, const char *text, struct error *err)
{
	auto_free char *name = xstrndup(text, strcspn(text, ":"));
	struct spelling spelling = { .wanted = name };

	for (size_t i = 0; i < COUNT_OF(generic_events); i++) {
		spelling_offer(&spelling, generic_events[i].name);
		if (generic_events[i].alias)
			spelling_offer(&spelling, generic_events[i].alias);
	}
	for (unsigned i = 0; i < CACHE_EVENTS; i++) {
		uint64_t config;
		auto_free char *known = cache_event(i, &config);

		spelling_offer(&spelling, known);
	}
	offer_pmu_events(root, &spelling);
	err_usage(err, "unknown event '%s'", text);
	return spelling_suggest(&spelling,
	                        "give -e one of perf's generic names, such as cycles, cpu-clock, "
	                        "instructions, cache-misses, page-faults or context-switches, or "
	                        "rNNN, PMU/TERM=VALUE/ or SUBSYSTEM:TRACEPOINT",
	                        err);
}

static int apply_modifiers(struct cursor modifiers, const char *text, struct event_spec *spec,
                           struct error *err)
{
	bool user = false;
	bool kernel = false;

	while (modifiers.left) {
		if (cur_accept(&modifiers, "u"))
			user = true;
		else if (cur_accept(&modifiers, "k"))
			kernel = true;
		else if (cur_accept(&modifiers, "P"))
			spec->takes_any_precision = true;
		else if (!cur_accept(&modifiers, "p") || ++spec->precision > MAX_PRECISION)
			return err_usage(
				err,
				"unknown modifier in event '%s'; use :u, :k, :p, :pp, :ppp or :P",
				text);
	}
	if (spec->takes_any_precision)
		spec->precision = MAX_PRECISION;
	spec->name_has_modifiers = spec->name == text && (user || kernel);
	spec->exclude_user = kernel && !user;
	spec->exclude_kernel = user && !kernel;
	return 0;
}

int event_spec_parse_at(int root, const char *text, struct event_spec *ret, struct error *err)
{
	struct cursor rest = cur_of_text(text);
	int found;

	*ret = (struct event_spec){ .name = text };
	found = strchr(text, '/') ? parse_with_terms(root, &rest, ret, err)
	                          : parse_name(root, &rest, ret, err);
	if (found < 0)
		return err_wrap(err, "event '%s'", text);
	if (!found)
		return refuse_name(root, text, err);
	ret->is_every_hit = ret->type == PERF_TYPE_TRACEPOINT;
	return apply_modifiers(rest, text, ret, err);
}

int event_spec_parse(const char *text, struct event_spec *ret, struct error *err)
{
	auto_close int root = open("/", O_PATH | O_CLOEXEC);

	return event_spec_parse_at(root, text, ret, err);
}

/* With several kinds of core, the upper half of a hardware event's config tells the PMU. */
static char *plain_name_of(uint32_t type, uint64_t config)
{
	for (size_t i = 0; i < COUNT_OF(generic_events); i++) {
		if (generic_events[i].type == type && generic_events[i].config == (uint32_t)config)
			return xstrdup(generic_events[i].name);
	}
	for (unsigned i = 0; type == PERF_TYPE_HW_CACHE && i < CACHE_EVENTS; i++) {
		uint64_t known;
		char *name = cache_event(i, &known);

		if (known == (uint32_t)config)
			return name;
		free(name);
	}
	if (type == PERF_TYPE_RAW)
		return xasprintf("r%" PRIx64, config);
	return xasprintf("%u:%#" PRIx64, type, config);
}

char *event_name_of(const struct perf_event_attr *attr)
{
	auto_free char *name = plain_name_of(attr->type, attr->config);
	const char *mode = attr->exclude_kernel ? "u" : attr->exclude_user ? "k" : "";

	return xasprintf("%s%s%s%.*s", name, *mode || attr->precise_ip ? ":" : "", mode,
	                 (int)attr->precise_ip, "ppp");
}

size_t event_name_length(const char *text)
{
	bool is_probe = probe_is_event(text);
	bool is_in_terms = false;
	size_t len = 0;

	for (int depth = 0; text[len] && (text[len] != ',' || depth > 0 || is_in_terms); len++) {
		is_in_terms ^= text[len] == '/' && !is_probe;
		depth += text[len] == '(' || text[len] == '<';
		depth -= text[len] == ')' || text[len] == '>';
	}
	return len;
}
