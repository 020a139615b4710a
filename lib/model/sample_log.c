/* An entry is a mask of the fields that changed, then the change of each as a zigzag varint. */
#include "model/sample_log.h"

#include "base/number.h"

#define FIELD_COUNT 8

static void to_fields(const struct sample *sample, uint64_t fields[FIELD_COUNT])
{
	fields[0] = sample->time;
	fields[1] = sample->weight;
	fields[2] = sample->event;
	fields[3] = sample->task;
	fields[4] = sample->stack;
	fields[5] = sample->cpu;
	fields[6] = sample->walk_end;
	fields[7] = sample->state;
}

static struct sample from_fields(const uint64_t fields[FIELD_COUNT])
{
	return (struct sample){
		.time = fields[0],
		.weight = fields[1],
		.event = (row_id)fields[2],
		.task = (row_id)fields[3],
		.stack = (row_id)fields[4],
		.cpu = (uint32_t)fields[5],
		.walk_end = (uint32_t)fields[6],
		.state = (uint32_t)fields[7],
	};
}

void sample_log_append(struct sample_log *log, const struct sample *sample)
{
	uint64_t before[FIELD_COUNT];
	uint64_t after[FIELD_COUNT];
	uint64_t changed = 0;

	to_fields(&log->last, before);
	to_fields(sample, after);
	for (size_t i = 0; i < FIELD_COUNT; i++)
		changed |= (uint64_t)(before[i] != after[i]) << i;
	buffer_put_uleb(&log->encoded, changed);
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		if (before[i] != after[i])
			buffer_put_uleb(&log->encoded, zigzag_encode(after[i] - before[i]));
	}
	log->last = *sample;
	log->len++;
}

struct sample_iter sample_log_iter(const struct sample_log *log)
{
	return (struct sample_iter){ .rest = cur_make(log->encoded.bytes, log->encoded.len) };
}

bool sample_next(struct sample_iter *iter)
{
	uint64_t fields[FIELD_COUNT];

	if (!iter->rest.left)
		return false;

	uint64_t changed = cur_uleb(&iter->rest);

	to_fields(&iter->sample, fields);
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		if (changed >> i & 1)
			fields[i] += zigzag_decode(cur_uleb(&iter->rest));
	}
	iter->sample = from_fields(fields);
	return true;
}

void sample_log_deinit(struct sample_log *log)
{
	buffer_deinit(&log->encoded);
	*log = (struct sample_log){ 0 };
}
