#include "source/event_spec.h"

#include <fcntl.h>

#include "base/cursor.h"
#include "base/fd.h"
#include "base/number.h"
#include "event/abi.h"
#include "source/pmu.h"
#include "source/tracepoint.h"

#define MIN_TRACEPOINT_NAME 3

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

static int refuse_name(const char *text, struct error *err)
{
	err_usage(err, "unknown event '%s'", text);
	return err_fix(err, "give -e one of perf's generic names, such as cycles, cpu-clock, "
	                    "instructions, cache-misses, page-faults or context-switches, or rNNN, "
	                    "PMU/TERM=VALUE/ or SUBSYSTEM:TRACEPOINT");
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
	found = parse_raw(name, ret) ? 1 : pmu_find_event(root, name, ret, err);
	/* "cylces:u" is a misspelt name, and no reason to ask for tracefs. */
	if (found || rest->left < MIN_TRACEPOINT_NAME)
		return found;
	return tracepoint_resolve(root, name, cur_until(rest, ':'), ret, err) < 0 ? -1 : 1;
}

int event_spec_parse_at(int root, const char *text, struct event_spec *ret, struct error *err)
{
	struct cursor rest = cur_of_text(text);
	bool user = false;
	bool kernel = false;
	int found;

	*ret = (struct event_spec){ .name = text };
	found = strchr(text, '/') ? parse_with_terms(root, &rest, ret, err)
	                          : parse_name(root, &rest, ret, err);
	if (found < 0)
		return err_wrap(err, "event '%s'", text);
	if (!found)
		return refuse_name(text, err);
	ret->name_has_modifiers = ret->name == text && rest.left;
	while (rest.left) {
		uint8_t modifier = cur_u8(&rest);

		if (modifier != 'u' && modifier != 'k')
			return err_usage(err, "unknown modifier in event '%s'; use :u or :k", text);
		user |= modifier == 'u';
		kernel |= modifier == 'k';
	}
	ret->exclude_user = kernel && !user;
	ret->exclude_kernel = user && !kernel;
	ret->is_every_hit = ret->type == PERF_TYPE_TRACEPOINT;
	return 0;
}

int event_spec_parse(const char *text, struct event_spec *ret, struct error *err)
{
	auto_close int root = open("/", O_PATH | O_CLOEXEC);

	return event_spec_parse_at(root, text, ret, err);
}

bool event_spec_is_cycles(const struct event_spec *spec)
{
	return event_spec_is_plain(spec) && spec->type == PERF_TYPE_HARDWARE &&
	       spec->config == PERF_COUNT_HW_CPU_CYCLES;
}

bool event_spec_is_clock(const struct event_spec *spec)
{
	return spec->type == PERF_TYPE_SOFTWARE && (spec->config == PERF_COUNT_SW_CPU_CLOCK ||
	                                            spec->config == PERF_COUNT_SW_TASK_CLOCK);
}

void event_spec_use_clock(struct event_spec *spec)
{
	spec->name = "cpu-clock";
	spec->name_has_modifiers = false;
	spec->type = PERF_TYPE_SOFTWARE;
	spec->config = PERF_COUNT_SW_CPU_CLOCK;
}
