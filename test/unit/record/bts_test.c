#include "bts.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/number.h"
#include "check.h"

#define MAX_RECORDS 64

enum half {
	ZERO,
	USER,
	KERNEL,
	HALVES
};

static uint64_t random_pc(enum half half)
{
	/* The edges of each half, with four and five levels of page tables. */
	const uint64_t user[] = { 1, 0x7fffffffffff, 0xffffffffffffff, test_random() >> 17 | 1 };
	const uint64_t kernel[] = { 0xffff800000000000, 0xff00000000000000, UINT64_MAX,
		                    test_random() | 1ULL << 63 };

	if (half == ZERO)
		return 0;
	return (half == USER ? user : kernel)[test_random_below(COUNT_OF(user))];
}

static void check_random_batch(void)
{
	auto_buffer struct buffer batch = { 0 };
	struct branch wanted[MAX_RECORDS];
	size_t kept = 0;
	size_t dropped = 0;

	for (size_t left = test_random_below(MAX_RECORDS); left; left--) {
		enum half from = test_random_below(HALVES);
		enum half to = test_random_below(HALVES);
		uint64_t record[] = { random_pc(from), random_pc(to), test_random() };

		buffer_put(&batch, record, sizeof(record));
		dropped += from == KERNEL || to == KERNEL;
		if (from == USER && to == USER)
			wanted[kept++] = (struct branch){ record[0], record[1] };
	}
	for (size_t cut = test_random_below(BTS_RECORD_BYTES); cut; cut--)
		buffer_put_byte(&batch, 1);

	struct bts_counts counts = bts_count(buffer_cursor(&batch));
	/* Exactly the counted space, so that ASan sees one branch too many. */
	auto_free struct branch *emitted = xmalloc(counts.kept * sizeof(*emitted));

	CHECK_EQ(counts.kept, kept);
	CHECK_EQ(counts.dropped, dropped);
	CHECK_EQ(bts_emit(buffer_cursor(&batch), emitted), kept);
	CHECK(memcmp(emitted, wanted, kept * sizeof(*emitted)) == 0);
}

TEST(bts_filter_keeps_exactly_the_user_branches_in_order)
{
	for (int round = 0; round < 5000; round++)
		check_random_batch();
}
