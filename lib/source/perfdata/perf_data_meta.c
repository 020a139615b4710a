#include "source/perfdata/perf_data_meta.h"

#include "base/alloc.h"
#include "base/number.h"

#define WORD sizeof(uint64_t)
#define MAX_EVENTS 65536
#define UPDATE_OF_NAME 2
#define TYPE_NAME_BYTES 64
#define MAX_EVENT_TYPES 4096

enum feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST = 3,
	FEATURE_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPUS = 7,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK = 29,
};

bool perf_meta_add_event(struct perf_meta *meta, struct cursor attr, struct cursor ids)
{
	if (attr.left < PERF_ATTR_SIZE_VER0 || meta->events.len >= MAX_EVENTS)
		return false;

	struct perf_meta_event *event = xcalloc(1, sizeof(*event));

	memcpy(&event->attr, attr.at, min_u64(attr.left, sizeof(event->attr)));
	event->layout = (struct event_layout){
		.sample_type = event->attr.sample_type,
		.user_regs_mask = event->attr.sample_regs_user,
		.read_format = event->attr.read_format,
		.branch_sample_type = event->attr.branch_sample_type,
		.interrupt_regs_mask = event->attr.sample_regs_intr,
		/* The flag can stray only to an event that asks the kernel for mappings. */
		.has_build_ids = event->attr.build_id || !event->attr.mmap,
		.may_be_injected = true,
		.lacks_trailer = !event->attr.sample_id_all,
	};
	event->at = meta->events.len;
	vec_push(&meta->events, event);
	while (ids.left)
		map_put(&meta->event_by_id, cur_u64(&ids), event);
	return true;
}

static void set_text(char **text, struct cursor padded)
{
	free(*text);
	*text = cur_peek(&padded) ? cur_dup(cur_until(&padded, '\0')) : NULL;
}

static void take_text(struct cursor *cur, char **text)
{
	set_text(text, cur_slice(cur, cur_u32(cur)));
}

void perf_meta_update_event(struct perf_meta *meta, struct cursor update)
{
	uint64_t kind = cur_u64(&update);
	struct perf_meta_event *event = map_get(&meta->event_by_id, cur_u64(&update));

	if (event && kind == UPDATE_OF_NAME)
		set_text(&event->name, update);
}

/* An entry gives only a config, which tells nothing but a tracepoint from the other events. */
void perf_meta_name_tracepoints(struct perf_meta *meta, struct cursor types)
{
	for (; types.left && meta->event_types < MAX_EVENT_TYPES; meta->event_types++) {
		uint64_t config = cur_u64(&types);
		struct cursor name = cur_slice(&types, min_u64(types.left, TYPE_NAME_BYTES));

		vec_each(event, &meta->events) {
			if ((*event)->attr.type == PERF_TYPE_TRACEPOINT &&
			    (*event)->attr.config == config)
				set_text(&(*event)->name, name);
		}
	}
}

static void take_event_names(struct perf_meta *meta, struct cursor cur)
{
	uint32_t count = cur_u32(&cur);
	uint32_t attr_size = cur_u32(&cur);

	for (size_t i = 0; i < count && i < meta->events.len && cur.left; i++) {
		cur_take(&cur, attr_size);

		uint64_t ids = cur_u32(&cur);

		take_text(&cur, &meta->events.items[i]->name);
		cur_take(&cur, ids * WORD);
	}
}

bool perf_meta_wants_feature(uint64_t feature)
{
	return (feature >= FEATURE_BUILD_IDS && feature <= FEATURE_EVENT_NAMES) ||
	       feature == FEATURE_DIRECTORY || feature == FEATURE_CLOCK;
}

void perf_meta_add_feature(struct perf_meta *meta, uint64_t feature, struct cursor content)
{
	switch (feature) {
	case FEATURE_BUILD_IDS:
		perf_builds_add_records(&meta->builds, content);
		break;
	case FEATURE_HOST:
		take_text(&content, &meta->host);
		break;
	case FEATURE_RELEASE:
		take_text(&content, &meta->release);
		break;
	case FEATURE_ARCH:
		take_text(&content, &meta->arch);
		break;
	case FEATURE_CPUS:
		cur_u32(&content); /* those that are possible */
		meta->cpus = cur_u32(&content);
		break;
	case FEATURE_EVENT_NAMES:
		take_event_names(meta, content);
		break;
	case FEATURE_CLOCK:
		cur_u64(&content); /* a version, and which clock */
		meta->wall_offset = cur_u64(&content);
		meta->wall_offset -= cur_u64(&content);
		break;
	default:
		meta->is_split |= feature == FEATURE_DIRECTORY;
	}
}

/* perf makes sure that all events of a file have their id in the same place. */
static uint64_t id_of(uint64_t type, struct cursor record)
{
	const uint64_t before =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	struct cursor header = record;
	bool is_sample = cur_u32(&header) == PERF_RECORD_SAMPLE;
	size_t words = 1;

	if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		words += (size_t)__builtin_popcountll(type & (is_sample ? before : after));
	record = cur_from(record, is_sample ? words * WORD : record.left - words * WORD);
	return cur_u64(&record);
}

const struct perf_meta_event *perf_meta_event_of(const struct perf_meta *meta, struct cursor record)
{
	const struct perf_meta_event *first = meta->events.items[0];
	const struct perf_meta_event *found =
		map_get(&meta->event_by_id, id_of(first->attr.sample_type, record));

	return found ? found : first;
}

void perf_meta_deinit(struct perf_meta *meta)
{
	vec_each(event, &meta->events) {
		free((*event)->name);
		free(*event);
	}
	vec_free(&meta->events);
	map_deinit(&meta->event_by_id);
	perf_builds_deinit(&meta->builds);
	free(meta->host);
	free(meta->release);
	free(meta->arch);
}
