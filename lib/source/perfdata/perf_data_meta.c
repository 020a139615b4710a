#include "source/perfdata/perf_data_meta.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/number.h"

#define WORD sizeof(uint64_t)
#define MAX_EVENTS 65536
#define ID_FIELD_BYTES 20
#define MISC_HAS_ID_LENGTH 0x8000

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

struct listed_build {
	struct build_id id;
	uint64_t inode;
	bool is_disputed;
	char path[];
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
		.lacks_trailer = !event->attr.sample_id_all,
	};
	event->at = meta->events.len;
	vec_push(&meta->events, event);
	while (ids.left)
		map_put(&meta->event_by_id, cur_u64(&ids), event);
	return true;
}

static void take_text(struct cursor *cur, char **text)
{
	struct cursor field = cur_slice(cur, cur_u32(cur));

	free(*text);
	*text = field.left ? cur_dup(cur_until(&field, '\0')) : NULL;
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
		perf_meta_add_builds(meta, content);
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

static struct listed_build *build_for(struct perf_meta *meta, const char *path)
{
	size_t len = strlen(path);
	uint64_t key = hash_bytes(path, len);
	struct listed_build *build = map_get(&meta->builds, key);

	if (!build) {
		build = xcalloc(1, sizeof(*build) + len + 1);
		memcpy(build->path, path, len + 1);
		map_put(&meta->builds, key, build);
	}
	build->is_disputed |= strcmp(build->path, path) != 0;
	return build;
}

static void add_build(struct perf_meta *meta, uint16_t misc, struct cursor body)
{
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	cur_u32(&body); /* a guest's pid */

	struct cursor field = cur_slice(&body, ID_FIELD_BYTES);
	uint8_t len = (uint8_t)cur_u32(&body);
	struct build_id id = build_id_of_bytes(
		cur_slice(&field, misc & MISC_HAS_ID_LENGTH ? len : ID_FIELD_BYTES));
	const char *path = cur_string(&body);

	if (body.failed || (mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER))
		return;

	struct listed_build *build = build_for(meta, path);

	build->is_disputed |= build->id.len && !build_id_matches(&build->id, &id);
	build->id = id;
}

void perf_meta_add_builds(struct perf_meta *meta, struct cursor records)
{
	meta->build_records++;
	while (records.left) {
		cur_u32(&records); /* the type */

		uint16_t misc = cur_u16(&records);
		uint64_t size = cur_u16(&records);

		add_build(meta, misc, cur_slice(&records, size - sizeof(struct perf_event_header)));
	}
}

void perf_meta_add_mapping(struct perf_meta *meta, const struct mmap_event *mapping)
{
	if (!mapping->inode)
		return;

	struct listed_build *build = build_for(meta, mapping->path);

	build->is_disputed |= build->inode && build->inode != mapping->inode;
	build->inode = mapping->inode;
}

struct build_id perf_meta_build_of(const struct perf_meta *meta, const char *path)
{
	const struct listed_build *build = map_get(&meta->builds, hash_bytes(path, strlen(path)));

	if (!build || build->is_disputed || strcmp(build->path, path) != 0)
		return (struct build_id){ 0 };
	return build->id;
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
	map_free_values(&meta->builds);
	free(meta->host);
	free(meta->release);
	free(meta->arch);
}
