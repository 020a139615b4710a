/* The files that CPU time is read from. */
#include "check.h"
#include "system/cpus.h"

TEST(unused_ticks_are_idle_waiting_and_stolen)
{
	struct cursor stat = cur_of_text("cpu  9 9 9 9 9 9 9 9 9 9\n"
	                                 "cpu0 7 7 7 100 20 7 7 3 7 7\n"
	                                 "cpu2 7 7 7 4000 0 7 7 0 7 7\n"
	                                 "intr 1 2 3 4 5 6 7 8 9\n");
	struct cpu_set chosen;
	uint64_t ticks;

	CHECK_EQ(cpus_unused_ticks(stat, NULL, &ticks), 2);
	CHECK_EQ(ticks, 4123);
	CHECK(cpu_set_parse(cur_of_text("0-1"), &chosen));
	CHECK_EQ(cpus_unused_ticks(stat, &chosen, &ticks), 1);
	CHECK_EQ(ticks, 123);
}
