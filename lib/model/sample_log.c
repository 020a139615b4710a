/* Every view spends its time here, and what costs most is a branch that depends on the data. So an
 * entry starts with the lengths of its parts, and a part is read as a whole word and masked.
 *
 * The header has four bits for each of the seven fields that every sample uses: the bytes of its
 * change, zigzag-coded. Its last four bits are for a mask of the changed 32-bit words in the rest
 * of the struct, which few samples use. Those words follow as they are.
 *
 * The bytes are our own, so they need no checks. */
#include "model/sample_log.h"

#include <stddef.h>

#include "base/alloc.h"
#include "base/number.h"

#define EACH_COMMON_FIELD(DO)                                                                      \
	DO(0, time)                                                                                \
	DO(1, weight)                                                                              \
	DO(2, event)                                                                               \
	DO(3, task)                                                                                \
	DO(4, stack)                                                                               \
	DO(5, cpu)                                                                                 \
	DO(6, walk_end)
#define MASK_PART 7
#define LENGTH_BITS 4
#define RARE_START offsetof(struct sample, state)
#define RARE_WORDS ((sizeof(struct sample) - RARE_START) / sizeof(uint32_t))
/* The header and the mask, and a word of room after the last part. No part is longer than twice its
 * field. */
#define ENTRY_BYTES_MAX (3 * sizeof(uint64_t) + 2 * sizeof(struct sample))

#define PUT_CHANGE(part, field)                                                                    \
	header |= put_part(&at, zigzag_encode((uint64_t)sample->field - log->last.field), part);
#define TAKE_CHANGE(part, field) iter->sample.field += zigzag_decode(take_part(&at, header, part));

typedef uint32_t __attribute__((may_alias)) word;

static inline word *rare_words(const struct sample *sample)
{
	return (word *)((const char *)sample + RARE_START);
}

/* Returns its bits of the header. */
static inline uint32_t put_part(uint8_t **at, uint64_t value, unsigned part)
{
	uint32_t bytes = (64 + 7 - __builtin_clzll(value | 1)) / 8 - !value;

	__builtin_memcpy(*at, &value, sizeof(value));
	*at += bytes;
	return bytes << part * LENGTH_BITS;
}

static inline uint64_t changed_rare_words(const struct sample *before, const struct sample *after)
{
	const word *old = rare_words(before);
	const word *new = rare_words(after);
	uint32_t differences = 0;
	uint64_t mask = 0;

#pragma GCC unroll 32
	for (size_t i = 0; i < RARE_WORDS; i++)
		differences |= old[i] ^ new[i];
	for (size_t i = 0; differences && i < RARE_WORDS; i++)
		mask |= (uint64_t)(old[i] != new[i]) << i;
	return mask;
}

void sample_log_append(struct sample_log *log, const struct sample *sample)
{
	uint8_t *start = buffer_room(&log->encoded, ENTRY_BYTES_MAX);
	uint64_t changed = changed_rare_words(&log->last, sample);
	uint32_t header = 0;
	uint8_t *at = start + sizeof(header);

	EACH_COMMON_FIELD(PUT_CHANGE)
	header |= put_part(&at, changed, MASK_PART);
	for (; changed; changed &= changed - 1, at += sizeof(word))
		__builtin_memcpy(at, &rare_words(sample)[__builtin_ctzll(changed)], sizeof(word));
	__builtin_memcpy(start, &header, sizeof(header));
	log->encoded.len += (size_t)(at - start);
	log->last = *sample;
	log->len++;
	log->count += sample_count(sample);
	log->times.first = log->times.last ? min_u64(log->times.first, sample->time) : sample->time;
	log->times.last = max_u64(log->times.last, sample->time);
}

struct sample_iter sample_log_iter_from(const struct sample_log *log, size_t offset,
                                        const struct sample *before)
{
	size_t left = log->encoded.len - offset;

	return (struct sample_iter){ left ? log->encoded.bytes + offset : NULL, left, *before,
		                     before->stack, log->new_stacks };
}

struct sample_iter sample_log_iter(const struct sample_log *log)
{
	return sample_log_iter_from(log, 0, &(struct sample){ 0 });
}

static inline uint64_t take_part(const uint8_t **at, uint32_t header, unsigned part)
{
	static const uint64_t masks[] = {
		0,          0xff,         0xffff,         0xffffff,
		0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
		UINT64_MAX
	};
	uint32_t bytes = header >> part * LENGTH_BITS & ((1 << LENGTH_BITS) - 1);
	uint64_t value;

	__builtin_memcpy(&value, *at, sizeof(value));
	*at += bytes;
	return value & masks[bytes];
}

bool sample_next(struct sample_iter *iter)
{
	uint32_t header;

	if (!iter->left)
		return false;

	const uint8_t *at = iter->at + sizeof(header);

	__builtin_memcpy(&header, iter->at, sizeof(header));
	iter->sample.stack = iter->stored_stack;
	EACH_COMMON_FIELD(TAKE_CHANGE)
	iter->stored_stack = iter->sample.stack;
	if (iter->new_stacks)
		iter->sample.stack = iter->new_stacks[iter->stored_stack];
	for (uint64_t changed = take_part(&at, header, MASK_PART); changed;
	     changed &= changed - 1, at += sizeof(word))
		__builtin_memcpy(&rare_words(&iter->sample)[__builtin_ctzll(changed)], at,
		                 sizeof(word));
	iter->left -= (size_t)(at - iter->at);
	iter->at = at;
	return true;
}

void sample_log_renumber_stacks(struct sample_log *log, const row_id *new_ids, row_id count)
{
	for (row_id stack = 0; stack < log->stored_stacks; stack++)
		log->new_stacks[stack] = new_ids[log->new_stacks[stack]];
	if (log->new_stacks)
		return;
	log->new_stacks = xmemdup(new_ids, count * sizeof(*new_ids));
	log->stored_stacks = count;
}

void sample_log_deinit(struct sample_log *log)
{
	free(log->new_stacks);
	buffer_deinit(&log->encoded);
	*log = (struct sample_log){ 0 };
}
