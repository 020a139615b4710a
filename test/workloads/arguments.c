/* For each N from 1 to COUNT: calls six(N, 2, 3, 4, 5, -6), passes a marker that a semaphore
 * guards, and calls getppid. usage: arguments COUNT */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier): sdt.h asks for it */
#include <sys/sdt.h>

#include "workload.h"

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;

NAMED long six(long a, long b, long c, long d, long e, long f)
{
	__asm__ volatile("" : "+r"(a));
	return a + b + c + d + e + f;
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage: arguments COUNT");

	long count = strtol(argv[1], NULL, 10);

	for (long n = 1; n <= count; n++) {
		long sum = six(n, 2, 3, 4, 5, -6);

		if (shop_sale_semaphore)
			DTRACE_PROBE4(shop, sale, (int)-n, (unsigned char)-n, sum << 32, -7);
		getppid();
	}
	return 0;
}
