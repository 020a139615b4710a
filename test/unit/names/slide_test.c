#include "kernel/slide.h"

#include <elf.h>

#include "base/buffer.h"
#include "base/number.h"
#include "check.h"

#define CODE_BYTES (6 * MIB)
#define LINKED 0xffffffff81000000
#define SLIDE (74 * MIB)
#define CALLS 40
#define STRAYS 200

/* Random bytes, with calls before the first CALLS addresses. The other addresses are random. */
struct sampled {
	struct buffer bytes;
	struct kernel_code code;
	uint64_t pcs[CALLS + STRAYS];
};

static void put_call(struct sampled *sampled, uint64_t return_off)
{
	static const uint8_t x86_64_call[] = { 0xe8, 0xf0, 0xff, 0xff, 0xff };
	static const uint8_t arm64_call[] = { 0, 0x10, 0, 0, 0x94 };

	memcpy(sampled->bytes.bytes + return_off - sizeof(x86_64_call),
	       sampled->code.machine == EM_X86_64 ? x86_64_call : arm64_call, sizeof(x86_64_call));
}

static void sample(struct sampled *sampled, uint16_t machine, uint64_t slide)
{
	*sampled = (struct sampled){ 0 };
	while (sampled->bytes.len < CODE_BYTES)
		buffer_put_uint(&sampled->bytes, test_random(), sizeof(uint64_t));
	sampled->code = (struct kernel_code){ machine, LINKED, buffer_cursor(&sampled->bytes) };
	for (size_t i = 0; i < CALLS + STRAYS; i++) {
		uint64_t off = 16 * (1 + test_random_below(2 * MIB / 16));

		sampled->pcs[i] = LINKED + slide + off;
		if (i < CALLS)
			put_call(sampled, off);
	}
}

static void check_proofs(uint16_t machine, uint64_t distance)
{
	struct sampled sampled;
	struct slide slide;

	sample(&sampled, machine, distance);
	CHECK(slide_find(&sampled.code, sampled.pcs, CALLS + 10, &slide));
	CHECK_EQ(slide.distance, distance);
	CHECK_EQ(slide.inside, CALLS + 10);
	CHECK(!slide_find(&sampled.code, sampled.pcs, 0, &slide));
	CHECK(!slide_find(&sampled.code, sampled.pcs, 7, &slide));
	CHECK(!slide_find(&sampled.code, sampled.pcs, CALLS + STRAYS, &slide));
	CHECK(!slide_find(&sampled.code, sampled.pcs + CALLS, STRAYS, &slide));
	buffer_deinit(&sampled.bytes);
}

TEST(slide_needs_enough_addresses_and_most_behind_calls)
{
	check_proofs(EM_X86_64, SLIDE);
	check_proofs(EM_X86_64, 0);
	check_proofs(EM_AARCH64, SLIDE + 192 * KIB);
	check_proofs(EM_AARCH64, 0 - SLIDE);
}

TEST(slide_is_not_proven_when_two_fit)
{
	struct sampled sampled;
	struct slide slide;

	sample(&sampled, EM_X86_64, SLIDE);
	for (size_t i = 0; i < CALLS; i++)
		put_call(&sampled, sampled.pcs[i] - LINKED - SLIDE + 2 * MIB);
	CHECK(!slide_find(&sampled.code, sampled.pcs, CALLS, &slide));
	buffer_deinit(&sampled.bytes);
}
