#include "source/event_spec.h"

#include "base/cursor.h"
#include "base/number.h"
#include "event/abi.h"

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
	return err_fix(
		err,
		"give -e one of perf's generic names, such as cycles, cpu-clock, instructions, "
		"cache-misses, page-faults or context-switches");
}

int event_spec_parse(const char *text, struct event_spec *ret, struct error *err)
{
	struct cursor rest = cur_of_text(text);
	const struct generic_event *event = find_generic(cur_until(&rest, ':'));
	bool user = false;
	bool kernel = false;

	if (!event)
		return refuse_name(text, err);
	while (rest.left) {
		uint8_t modifier = cur_u8(&rest);

		if (modifier != 'u' && modifier != 'k')
			return err_usage(err, "unknown modifier in event '%s'; use :u or :k", text);
		user |= modifier == 'u';
		kernel |= modifier == 'k';
	}
	*ret = (struct event_spec){
		.name = event->name,
		.type = event->type,
		.config = event->config,
		.exclude_user = kernel && !user,
		.exclude_kernel = user && !kernel,
	};
	return 0;
}

bool event_spec_is_cycles(const struct event_spec *spec)
{
	return spec->type == PERF_TYPE_HARDWARE && spec->config == PERF_COUNT_HW_CPU_CYCLES;
}

bool event_spec_is_clock(const struct event_spec *spec)
{
	return spec->type == PERF_TYPE_SOFTWARE && (spec->config == PERF_COUNT_SW_CPU_CLOCK ||
	                                            spec->config == PERF_COUNT_SW_TASK_CLOCK);
}

void event_spec_use_clock(struct event_spec *spec)
{
	spec->name = "cpu-clock";
	spec->type = PERF_TYPE_SOFTWARE;
	spec->config = PERF_COUNT_SW_CPU_CLOCK;
}
