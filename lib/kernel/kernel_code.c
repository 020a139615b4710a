#include "kernel/kernel_code.h"

#include <string.h>

#include "base/alloc.h"
#include "base/number.h"

#define TAG_DIGITS 16

static size_t count_up_to(const struct code_log *log, uint64_t pc)
{
	return vec_count_up_to(&log->sightings, function.start_pc, pc);
}

/* At one address, what was listed goes before what was reported. */
void code_log_add(struct code_log *log, struct sighting sighting)
{
	uint64_t pc = sighting.function.start_pc;
	size_t at = count_up_to(log, sighting.kind == SIGHTING_LISTED ? pc - 1 : pc);

	sighting.function.name = xstrdup(sighting.function.name);
	vec_splice(&log->sightings, at, 0, 1);
	log->sightings.items[at] = sighting;
	log->longest = (uint32_t)max_u64(log->longest, sighting.function.len);
}

/* Two programs can have one tag, so only the newest is renamed, and only to a longer name. */
void code_log_rename(struct code_log *log, const struct bpf_function *function)
{
	size_t count = count_up_to(log, function->start_pc);
	struct bpf_function *known = count ? &log->sightings.items[count - 1].function : NULL;

	if (!known || known->start_pc != function->start_pc ||
	    strncmp(known->name, function->name, strlen(BPF_NAME_PREFIX) + TAG_DIGITS) != 0 ||
	    strlen(function->name) <= strlen(known->name))
		return;
	free(known->name);
	known->name = xstrdup(function->name);
}

/* The last report before the time decides; else the first one after it; else the list, which is
 * out of date if anything was reported between its address and the pc. */
const struct bpf_function *code_log_find(const struct code_log *log, uint64_t pc, uint64_t time)
{
	const struct sighting *before = NULL;
	const struct sighting *after = NULL;
	const struct bpf_function *listed = NULL;
	size_t count = count_up_to(log, pc);

	for (size_t i = count; i-- > 0;) {
		const struct sighting *sighting = &log->sightings.items[i];
		uint64_t off = pc - sighting->function.start_pc;

		if (off >= log->longest)
			break;
		if (off >= sighting->function.len)
			continue;
		if (sighting->kind == SIGHTING_LISTED)
			listed = i + 1 == count ? &sighting->function : listed;
		else if (sighting->time <= time)
			before = before && before->time >= sighting->time ? before : sighting;
		else
			after = after && after->time < sighting->time ? after : sighting;
	}
	if (before)
		return before->kind == SIGHTING_LOADED ? &before->function : NULL;
	if (after)
		return after->kind == SIGHTING_UNLOADED ? &after->function : NULL;
	return listed;
}

void code_log_deinit(struct code_log *log)
{
	vec_each(sighting, &log->sightings)
		free(sighting->function.name);
	vec_free(&log->sightings);
	log->longest = 0;
}
