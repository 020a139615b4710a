#include "track/segment.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/number.h"
#include "base/system_name.h"

#define MAX_SEGMENT_ROWS 400000

static row_id add_host(struct profile *profile, const struct sampler *sampler, struct host_row host)
{
	auto_buffer struct buffer text = { 0 };
	struct utsname system = { 0 };

	system_name(&system);
	read_file_at(sampler->home->proc, "sys/kernel/random/boot_id", KIB, &text);

	struct cursor lines = buffer_cursor(&text);
	auto_free char *boot_id = cur_dup(cur_until(&lines, '\n'));

	host.name = profile_add_string(profile, system.nodename);
	host.kernel = profile_add_string(profile, system.release);
	host.arch = profile_add_string(profile, system.machine);
	host.boot_id = profile_add_string(profile, boot_id);
	host.cpus = (uint32_t)sampler->cpus.len;
	host.recorder_pid = (uint32_t)getpid();
	return profile_add_host(profile, host);
}

enum weight_unit segment_unit_of(const struct event_spec *spec)
{
	if (spec->is_trace)
		return UNIT_BRANCH;
	if (event_spec_is_clock(spec))
		return UNIT_NANOSECONDS;
	return event_spec_is_cycles(spec) ? UNIT_CYCLES : UNIT_COUNT;
}

static row_id add_event(struct profile *profile, const struct sampler *sampler,
                        const struct sampled_event *event)
{
	const struct event_spec *spec = &event->spec;
	bool asked_for_user = spec->exclude_kernel && (sampler->features & FEATURE_KERNEL);
	const char *modifier = asked_for_user ? ":u" : spec->exclude_user ? ":k" : "";
	auto_free char *name =
		xasprintf("%s%s", spec->name, spec->name_has_modifiers ? "" : modifier);
	struct event_row row = {
		.period = event->attr.freq ? 0 : event->attr.sample_period,
		.frequency = event->attr.freq ? (uint32_t)event->attr.sample_freq : 0,
		.name = profile_add_string(profile, name),
		.unit = event->attr.context_switch ? UNIT_WAITING : segment_unit_of(spec),
		.user_only = spec->exclude_kernel,
	};

	return profile_add_event(profile, row);
}

void segment_init(struct segment *segment, const struct sampler *sampler, uint64_t start_time,
                  uint64_t start_monotonic)
{
	struct profile *profile = &segment->profile;

	*segment = (struct segment){ 0 };
	profile_init(profile);
	segment->host = add_host(
		profile, sampler,
		(struct host_row){ .start_time = start_time, .start_monotonic = start_monotonic });
	vec_each(event, &sampler->events)
		vec_push(&segment->events, add_event(profile, sampler, event));
	vec_each(note, &sampler->notes)
		profile_add_note_text(profile, segment->host, *note);
}

bool segment_is_full(const struct segment *segment)
{
	size_t rows = segment->profile.strings.strings.len;

	for (enum table table = 0; table < TABLE_COUNT; table++)
		rows += profile_count(&segment->profile, table);
	return rows > MAX_SEGMENT_ROWS;
}

void segment_deinit(struct segment *segment)
{
	profile_deinit(&segment->profile);
	vec_free(&segment->events);
}
