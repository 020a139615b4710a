/* Computes and sleeps with copies of the environment's SECRET just above its stack pointer. */
#include <string.h>

#include "workload.h"

NAMED void hold_secret(const char *secret)
{
	char copies[2048];
	size_t length = strlen(secret);

	for (size_t i = 0; i < sizeof(copies); i++)
		copies[i] = secret[i % length];
	__asm__ volatile("" : : "r"(copies) : "memory");
	burn(200 * MILLISECOND);
	usleep(10000);
	__asm__ volatile("" : : "r"(copies) : "memory");
}

int main(void)
{
	const char *secret = getenv("SECRET");

	require(secret && *secret, "SECRET");
	hold_secret(secret);
	return 0;
}
