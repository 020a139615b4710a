#include "model/sample_log.h"

#include "base/number.h"
#include "check.h"

#define SAMPLES 2000

/* Changes bytes rather than fields, so that a field that the log forgets fails the test. */
TEST(sample_log_returns_every_byte)
{
	static struct sample samples[SAMPLES];
	struct sample_log log = { 0 };
	struct sample sample = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < SAMPLES; i++) {
		while (test_random_below(3))
			((uint8_t *)&sample)[test_random_below(sizeof(sample))] ^=
				(uint8_t)test_random();
		samples[i] = sample;
		sample_log_append(&log, &sample);
	}
	for (struct sample_iter it = sample_log_iter(&log); sample_next(&it); count++)
		CHECK(count < SAMPLES && memcmp(&it.sample, &samples[count], sizeof(sample)) == 0);
	CHECK_EQ(count, SAMPLES);
	CHECK_EQ(log.len, SAMPLES);
	sample_log_deinit(&log);
}

TEST(sample_log_reads_stacks_as_they_were_renumbered_each_time)
{
	static const row_id stored[] = { 3, 1, 2, 2, 0, 3 };
	static const row_id expected[] = { 7, 9, 9, 9, 0, 7 };
	struct sample_log log = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(stored); i++)
		sample_log_append(&log, &(struct sample){ .stack = stored[i] });
	sample_log_renumber_stacks(&log, (row_id[]){ 0, 2, 2, 1 }, 4);
	sample_log_renumber_stacks(&log, (row_id[]){ 0, 7, 9 }, 3);
	for (struct sample_iter it = sample_log_iter(&log); sample_next(&it); count++)
		CHECK_EQ(it.sample.stack, expected[count]);
	CHECK_EQ(count, COUNT_OF(stored));
	sample_log_deinit(&log);
}
