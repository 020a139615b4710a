/* The quick way over x86-64 instructions, against decoding each. */
#include "check.h"
#include "isa/instruction.h"

static uint8_t random_code_byte(void)
{
	static const uint8_t telling[] = { 0x0f, 0x48, 0x41, 0x8d, 0x05,
		                           0x04, 0x25, 0xb8, 0xe8, 0x66 };

	return test_random_below(3) ? (uint8_t)test_random()
	                            : telling[test_random_below(sizeof(telling))];
}

TEST(skipped_instructions_are_whole_and_mark_no_function)
{
	const struct instruction_set *set = &x86_64_instructions;
	size_t total = 0;

	for (int round = 0; round < 50000; round++) {
		uint8_t bytes[48];
		struct instruction instruction;
		size_t at = 0;

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = random_code_byte();

		struct cursor code =
			cur_from(cur_make(bytes, sizeof(bytes)), test_random_below(sizeof(bytes)));
		size_t skipped = set->skip_plain(code);

		for (; at < skipped; at += instruction.length) {
			set->decode(cur_from(code, at), 1ULL << 40, &instruction);
			CHECK(!instruction.target || instruction.flow == FLOW_BRANCH ||
			      instruction.flow == FLOW_JUMP);
		}
		CHECK_EQ(at, skipped);
		CHECK(skipped < code.left);
		total += skipped;
	}
	CHECK(total > 100000);
}
