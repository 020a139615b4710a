#include "check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/vec.h"

struct test {
	const char *name;
	void (*run)(void);
};

static VEC(struct test) tests;
static uint64_t random_state;

void test_register(const char *name, void (*run)(void))
{
	vec_push(&tests, (struct test){ name, run });
}

void check_failed(const char *file, int line, const char *what)
{
	fprintf(stderr, "%s:%d: check failed: %s\n", file, line, what);
	_exit(1);
}

void check_numbers(const char *file, int line, const char *what, uint64_t got, uint64_t want)
{
	if (got == want)
		return;
	fprintf(stderr, "got %" PRId64 " (%#" PRIx64 "), want %" PRId64 " (%#" PRIx64 ")\n",
	        (int64_t)got, got, (int64_t)want, want);
	check_failed(file, line, what);
}

void check_texts(const char *file, int line, const char *what, const char *got, const char *want)
{
	if (got && strcmp(got, want) == 0)
		return;
	fprintf(stderr, "got \"%s\", want \"%s\"\n", got ? got : "(null)", want);
	check_failed(file, line, what);
}

uint64_t test_random(void)
{
	random_state += 0x9e3779b97f4a7c15ULL;
	return hash_mix(hash_mix(0, random_state), 1);
}

uint64_t test_random_below(uint64_t limit)
{
	return test_random() % limit;
}

/* Runs the test of this name, or every test for NULL. */
static bool run_tests(const char *name)
{
	const char *seed = getenv("TEST_SEED");
	bool found = false;

	vec_each(test, &tests) {
		if (name && strcmp(name, test->name) != 0)
			continue;
		random_state = seed ? strtoull(seed, NULL, 0) : 1;
		test->run();
		found = true;
	}
	if (!found)
		fprintf(stderr, "no such test: %s\n", name ? name : "any");
	return found;
}

int main(int argc, char **argv)
{
	if (argc == 1)
		return !run_tests(NULL);
	if (strcmp(argv[1], "--list") == 0) {
		vec_each(test, &tests)
			puts(test->name);
		return 0;
	}
	for (int i = 1; i < argc; i++) {
		if (!run_tests(argv[i]))
			return 1;
	}
	return 0;
}
