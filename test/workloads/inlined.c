/* inlined MS: burns MS milliseconds in main > host > wrapper > core, of which the last two are
 * inlined. The tests find the marked lines. */
#include "workload.h"

#define INLINED __attribute__((always_inline)) static inline

INLINED void core(void)
{
	/* The loop is on one line, so that all its samples are. */
	/* clang-format off */
	for (int i = 0; i < 10 * SPINS_BETWEEN_CLOCK_READS; i++) __asm__ volatile(""); /* in core */
	/* clang-format on */
}

INLINED void wrapper(void)
{
	core(); /* in wrapper */
}

NAMED static void host(uint64_t duration)
{
	uint64_t end = thread_time() + duration;

	while (thread_time() < end)
		wrapper(); /* in host */
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage: inlined MS");
	begin();
	host(milliseconds(argv[1]));
	return 0;
}
