/* An entry is a mask of the fields that changed, then the change of each as a zigzag varint. */
#include "model/sample_log.h"

#include "base/number.h"

/* The mask of the common fields is one byte. Few samples have the others. */
#define EACH_COMMON_FIELD(DO)                                                                      \
	DO(0, time)                                                                                \
	DO(1, weight)                                                                              \
	DO(2, event)                                                                               \
	DO(3, task)                                                                                \
	DO(4, stack)                                                                               \
	DO(5, cpu)                                                                                 \
	DO(6, walk_end)
#define FIRST_RARE_BIT 7
#define EACH_RARE_FIELD(DO)                                                                        \
	DO(7, state)                                                                               \
	DO(8, arguments)                                                                           \
	DO(9, stack_mark)                                                                          \
	DO(10, branch)                                                                             \
	DO(11, follows_gap)                                                                        \
	DO(12, caller_mark)                                                                        \
	DO(13, site_roles)                                                                         \
	DO(14, language_gap)                                                                       \
	DO(15, is_estimate)                                                                        \
	DO(16, whole_wait)                                                                         \
	DO(17, reason)                                                                             \
	DO(18, is_idle)                                                                            \
	DO(19, values)                                                                             \
	DO(20, page)                                                                               \
	DO(21, count)

#define NOTE_CHANGE(bit, field) changed |= (uint64_t)(sample->field != log->last.field) << (bit);
#define PUT_CHANGE(bit, field) at = put_change(at, log->last.field, sample->field);
#define TAKE_CHANGE(bit, field) iter->sample.field += take_change(&at, changed >> (bit)&1);

/* The mask and each change take ten bytes at most, and no field is under four. */
#define ENTRY_BYTES_MAX (10 * (1 + sizeof(struct sample) / 4))

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static inline uint8_t *put_change(uint8_t *at, uint64_t before, uint64_t after)
{
	return before == after ? at : put_varint(at, zigzag_encode(after - before));
}

void sample_log_append(struct sample_log *log, const struct sample *sample)
{
	uint64_t changed = 0;

	EACH_COMMON_FIELD(NOTE_CHANGE)
	EACH_RARE_FIELD(NOTE_CHANGE)

	uint8_t *at = put_varint(buffer_room(&log->encoded, ENTRY_BYTES_MAX), changed);

	EACH_COMMON_FIELD(PUT_CHANGE)
	if (changed >> FIRST_RARE_BIT) {
		EACH_RARE_FIELD(PUT_CHANGE)
	}
	log->encoded.len = (size_t)(at - log->encoded.bytes);
	log->last = *sample;
	log->len++;
	log->count += sample_count(sample);
	log->times.first = log->times.last ? min_u64(log->times.first, sample->time) : sample->time;
	log->times.last = max_u64(log->times.last, sample->time);
}

struct sample_iter sample_log_iter(const struct sample_log *log)
{
	return (struct sample_iter){ .at = log->encoded.bytes, .left = log->encoded.len };
}

/* The bytes are our own, so they need no checks. Every view spends its time here. */
static inline uint64_t take_varint(const uint8_t **at)
{
	uint64_t value = 0;
	unsigned shift = 0;

	for (; **at & 0x80; shift += 7)
		value |= (uint64_t)(*(*at)++ & 0x7f) << shift;
	return value | (uint64_t) * (*at)++ << shift;
}

static inline uint64_t take_change(const uint8_t **at, bool has_changed)
{
	return has_changed ? zigzag_decode(take_varint(at)) : 0;
}

bool sample_next(struct sample_iter *iter)
{
	const uint8_t *at = iter->at;

	if (!iter->left)
		return false;

	uint64_t changed = take_varint(&at);

	EACH_COMMON_FIELD(TAKE_CHANGE)
	if (changed >> FIRST_RARE_BIT) {
		EACH_RARE_FIELD(TAKE_CHANGE)
	}
	iter->left -= (size_t)(at - iter->at);
	iter->at = at;
	return true;
}

void sample_log_deinit(struct sample_log *log)
{
	buffer_deinit(&log->encoded);
	*log = (struct sample_log){ 0 };
}
