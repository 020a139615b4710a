/* The recorder's rows of docs/limits.md. test/e2e/test_recorder_limits.py has what it does then. */
#include "check.h"
#include "track/segment.h"

TEST(limit_rows_of_a_segment)
{
	struct segment segment = { 0 };
	struct profile *profile = &segment.profile;

	profile_init(profile);
	profile_add_string(profile, "a string is a row too");

	size_t rows = profile->strings.strings.len;

	for (enum table table = 0; table < TABLE_COUNT; table++)
		rows += profile_count(profile, table);
	for (; rows < 400000; rows++)
		profile_add_stack(profile, (struct stack_row){ .frame = (row_id)rows });
	CHECK(!segment_is_full(&segment));
	profile_add_stack(profile, (struct stack_row){ .frame = (row_id)rows });
	CHECK(segment_is_full(&segment));
	segment_deinit(&segment);
}
