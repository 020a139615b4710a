/* A toy shop for the README's picture. shop cart|search|gateway MS [SLOW_MS]: serves requests for
 * MS; in the middle third, each of the cart's requests takes SLOW_MS longer. */
#include <fcntl.h>
#include <string.h>

#include "workload.h"

#define STEP(name, microseconds, ...)                                                              \
	static NAMED void name(void)                                                               \
	{                                                                                          \
		work(microseconds);                                                                \
		__VA_ARGS__;                                                                       \
	}

static uint64_t slowness;

__attribute__((always_inline)) static inline void work(uint64_t microseconds)
{
	for (uint64_t i = 0; i < microseconds * 1000; i++)
		__asm__ volatile("");
}

static NAMED void receive(void)
{
	static char bytes[1 << 16];
	int fd = open("/dev/urandom", O_RDONLY);

	require(read(fd, bytes, sizeof(bytes)) > 0, "read");
	close(fd);
}

STEP(scan_string, 250)
STEP(parse_json, 200, scan_string())
STEP(read_request, 50, receive(), parse_json())
STEP(deflate_block, 350)
STEP(write_response, 150, deflate_block())
STEP(regex_backtrack, slowness)
STEP(match_coupon, 100, regex_backtrack())
STEP(apply_discounts, 150, match_coupon())
STEP(lookup_tax, 400)
STEP(price_basket, 300, apply_discounts(), lookup_tax())
STEP(checkout, 30, read_request(), price_basket(), write_response())
STEP(decode_postings, 700)
STEP(score_bm25, 500)
STEP(rank_results, 150, decode_postings(), score_bm25())
STEP(run_query, 30, read_request(), rank_results())
STEP(verify_token, 500)
STEP(route, 50, receive(), verify_token())

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static NAMED void serve(void (*handle)(void), uint64_t duration, uint64_t slow_microseconds)
{
	for (uint64_t start = now(); now() - start < duration; usleep(4000)) {
		slowness = (now() - start) * 3 / duration == 1 ? slow_microseconds : 0;
		handle();
	}
}

int main(int argc, char **argv)
{
	require(argc > 2, "arguments");

	void (*handle)(void) = strcmp(argv[1], "search") == 0 ? run_query : route;

	begin();
	prctl(PR_SET_NAME, argv[1]);
	serve(strcmp(argv[1], "cart") == 0 ? checkout : handle, milliseconds(argv[2]),
	      argc > 3 ? milliseconds(argv[3]) / 1000 : 0);
	return 0;
}
