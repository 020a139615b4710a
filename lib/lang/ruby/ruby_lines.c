/* An iseq has a list of lines, and an index that says at which words of its bytecode the next entry
 * of that list begins. For the first words the index has the entry's number, counted from 1. For
 * the rest it has a bit each. */
#include "lang/ruby/ruby_layout.h"

#define WORD sizeof(uint64_t)
#define MAX_BYTECODE_WORDS (1U << 20)
#define NUMBERED_WORDS 54
#define NUMBERS_PER_WORD 9
#define NUMBER_BITS 7
#define NUMBERS_BYTES (NUMBERED_WORDS / NUMBERS_PER_WORD * WORD)
/* The bits come in blocks, each after two words of counts. */
#define BLOCK_BITS 512
#define BLOCK_COUNTS_BYTES (2 * WORD)
#define BLOCK_BYTES (BLOCK_COUNTS_BYTES + BLOCK_BITS / 8)

static size_t index_bytes(uint64_t words)
{
	if (words <= NUMBERED_WORDS)
		return (words + NUMBERS_PER_WORD - 1) / NUMBERS_PER_WORD * WORD;
	return NUMBERS_BYTES + (words - NUMBERED_WORDS + BLOCK_BITS - 1) / BLOCK_BITS * BLOCK_BYTES;
}

/* `former` is the number at the word before. */
static uint64_t entry_number(struct cursor index, uint64_t word, uint64_t former)
{
	if (word < NUMBERED_WORDS) {
		index = cur_from(index, word / NUMBERS_PER_WORD * WORD);
		return cur_u64(&index) >> (word % NUMBERS_PER_WORD * NUMBER_BITS) & 0x7f;
	}

	uint64_t bit = word - NUMBERED_WORDS;

	index = cur_from(index, NUMBERS_BYTES + bit / BLOCK_BITS * BLOCK_BYTES +
	                                BLOCK_COUNTS_BYTES + bit % BLOCK_BITS / 8);
	return former + (cur_u8(&index) >> (bit % 8) & 1);
}

void ruby_read_lines(const struct interpreter *ruby, const struct memory *memory, uint64_t iseq,
                     struct code_details *ret)
{
	const uint16_t *at = ruby->layout;
	uint64_t body = memory_word(memory, iseq + at[ISEQ_BODY]);
	uint64_t bytecode = memory_word(memory, body + at[BODY_BYTECODE]);
	uint64_t words = memory_uint(memory, body + at[BODY_WORDS], sizeof(uint32_t));
	uint64_t count = memory_uint(memory, body + at[BODY_LINE_COUNT], sizeof(uint32_t));
	auto_buffer struct buffer lines_storage = { 0 };
	auto_buffer struct buffer index_storage = { 0 };

	if (words > MAX_BYTECODE_WORDS || count > words)
		return;

	struct cursor lines = memory_read(memory, memory_word(memory, body + at[BODY_LINES]),
	                                  count * at[LINE_SIZE], &lines_storage);
	struct cursor index = memory_read(memory, memory_word(memory, body + at[BODY_LINE_INDEX]),
	                                  count > 1 ? index_bytes(words) : 0, &index_storage);

	/* The pc has passed an instruction that calls. It stands before one that is about to run,
	 * as after a jump, and up to 3.2 also before one that runs and cannot call: hence the lag.
	 */
	for (uint64_t word = 0, number = 1; word < words && !index.failed; word++) {
		number = count > 1 ? entry_number(index, word, number) : 1;

		struct cursor entry = cur_from(lines, (number - 1) * at[LINE_SIZE]);

		code_details_add_line(ret, bytecode + (word ? word + 1 : 0) * WORD,
		                      (int32_t)cur_u32(&entry));
	}
	code_details_add_line(ret, bytecode + (words + 1) * WORD, 0);
}
