#include "unwind/expression.h"

#include "base/number.h"
#include "check.h"

#define STACK_START 0x7000
#define CODE(text)                                                                                 \
	{                                                                                          \
		.at = (const uint8_t *)(text), .left = sizeof(text) - 1                            \
	}

static enum expression_result evaluate(struct cursor code, const uint64_t *first, uint64_t *ret)
{
	static const uint64_t words[] = { 0x1122334455667788, 42 };
	struct stack_copy stack = { STACK_START, cur_make(words, sizeof(words)) };
	struct registers registers = { 0 };

	register_set(&registers, X86_64_RSP, STACK_START);
	register_set(&registers, ARM64_PC, 100);
	return expression_evaluate(code, &registers, &stack, first, &(uint32_t){ 0 }, ret);
}

TEST(expression_operations)
{
	static const struct {
		struct cursor code;
		int64_t value;
	} cases[] = {
		{ CODE("\x4f\x96"), 31 },                      /* lit31 nop */
		{ CODE("\x08\xff"), 255 },                     /* const1u */
		{ CODE("\x0b\xfe\xff"), -2 },                  /* const2s */
		{ CODE("\x0f\0\0\0\0\0\0\0\x80"), INT64_MIN }, /* const8s */
		{ CODE("\x10\x80\x01\x11\x7f\x22"), 127 },     /* 128 + -1 */
		{ CODE("\x35\x33\x1c\x23\x04"), 6 },           /* 5 - 3 + 4 */
		{ CODE("\x37\x1f\x32\x1b"), -3 },              /* -7 / 2 */
		{ CODE("\x37\x34\x1d\x35\x1e"), 15 },          /* 7 % 4 * 5 */
		{ CODE("\x3c\x36\x27\x33\x21\x20"), ~11 },     /* ~(12 ^ 6 | 3) */
		{ CODE("\x38\x1f\x31\x26\x19"), 4 },           /* abs(-8 >> 1) */
		{ CODE("\x30\x20\x08\x3f\x25"), 1 },           /* ~0 shr 63 */
		{ CODE("\x31\x08\x40\x24"), 0 },               /* 1 << 64 */
		{ CODE("\x31\x1f\x30\x2d"), 1 },               /* -1 < 0 */
		{ CODE("\x31\x1f\x30\x2b"), 0 },               /* -1 > 0 */
		{ CODE("\x31\x12\x2c\x31\x29\x30\x2e"), 1 },   /* (1 <= 1) == 1 != 0 */
		{ CODE("\x31\x35\x16\x1c"), 4 },               /* swap */
		{ CODE("\x31\x32\x34\x17\x1c\x1c"), 5 },       /* rot: 4 - (1 - 2) */
		{ CODE("\x31\x32\x14\x15\x01\x1c"), -1 },      /* over, pick */
		{ CODE("\x31\x32\x13\x2f\x01\x00\x33"), 1 },   /* drop, skip */
		{ CODE("\x33\x31\x1c\x12\x28\xfa\xff"), 0 },   /* counts down from 3 */
		{ CODE("\x92\x20\x7f"), 99 },                  /* bregx */
		{ CODE("\x77\x08\x06"), 42 },                  /* deref */
		{ CODE("\x77\x01\x94\x02"), 0x6677 },          /* deref_size */
	};
	uint64_t value;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		CHECK_EQ(evaluate(cases[i].code, NULL, &value), EXPRESSION_DONE);
		CHECK_EQ(value, cases[i].value);
	}
	CHECK_EQ(evaluate(cur_of_text("\x23\x02"), &(uint64_t){ 5 }, &value), EXPRESSION_DONE);
	CHECK_EQ(value, 7);
}

TEST(expression_faults)
{
	static const struct cursor faulty[] = {
		CODE(""),
		CODE("\x06"),                               /* nothing to read from */
		CODE("\x31\x22"),                           /* one operand short */
		CODE("\x0c\x01"),                           /* cut short */
		CODE("\x76\x00"),                           /* an unknown register */
		CODE("\x31\x30\x1b"),                       /* 1 / 0 */
		CODE("\x31\x30\x1d"),                       /* 1 % 0 */
		CODE("\x0f\0\0\0\0\0\0\0\x80\x31\x1f\x1b"), /* INT64_MIN / -1 */
		CODE("\x31\x2f\xfd\xff"),                   /* loops for ever */
		CODE("\x31\x2f\xfc\xff"),                   /* pushes for ever */
		CODE("\x31\x2f\xf0\xff"),                   /* jumps before the start */
		CODE("\x77\x00\x94\x09"),                   /* reads nine bytes */
		CODE("\x31\x31\xff"),                       /* an unknown operation */
	};
	uint64_t value;

	for (size_t i = 0; i < COUNT_OF(faulty); i++)
		CHECK_EQ(evaluate(faulty[i], NULL, &value), EXPRESSION_FAILED);
	CHECK_EQ(evaluate(cur_of_text("\x77\x09\x06"), NULL, &value), EXPRESSION_OUTSIDE_COPY);
	CHECK_EQ(evaluate(cur_of_text("\x77\x7f\x06"), NULL, &value), EXPRESSION_OUTSIDE_COPY);
}

TEST(expression_of_random_bytes_ends)
{
	unsigned done = 0;

	for (unsigned round = 0; round < 50000; round++) {
		uint8_t code[6];
		uint64_t value = test_random();

		for (size_t i = 0; i < sizeof(code); i++)
			code[i] = (uint8_t)test_random_below(round % 2 ? 0x40 : 0xa0);
		done += evaluate(cur_make(code, sizeof(code)), &value, &value) == EXPRESSION_DONE;
	}
	CHECK(done > 100);
}
