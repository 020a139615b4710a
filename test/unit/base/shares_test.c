/* One container cannot use up what the others need. */
#include "base/shares.h"
#include "check.h"

TEST(shares_leave_room_for_each_newcomer)
{
	struct shares shares = { 0 };

	for (uint32_t container = 0; container < 8; container++) {
		size_t taken = 0;

		for (; shares_have_room(&shares, container, 1024); taken++)
			shares_take(&shares, container, 1);
		CHECK_EQ(taken, 1024 >> container);
	}
	shares_deinit(&shares);
}
