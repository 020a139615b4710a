#include "check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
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

static void run_test(const struct test *test)
{
	const char *seed = getenv("TEST_SEED");

	random_state = seed ? strtoull(seed, NULL, 0) : 1;
	test->run();
}

static bool run_named(const char *name)
{
	bool found = false;

	vec_each(test, &tests) {
		if (strcmp(name, test->name) != 0)
			continue;
		run_test(test);
		found = true;
	}
	if (!found)
		fprintf(stderr, "no such test: %s\n", name);
	return found;
}

/* Gives the wait status. The child ends by exit(), so that the sanitizer looks for leaks. */
static int run_in_child(const struct test *test)
{
	int status;
	pid_t child = fork();

	CHECK(child >= 0);
	if (child == 0) {
		run_test(test);
		exit(0);
	}
	CHECK_EQ(waitpid(child, &status, 0), child);
	return status;
}

static bool run_all(void)
{
	unsigned passed = 0, failed = 0;

	vec_each(test, &tests) {
		if (run_in_child(test) == 0) {
			passed++;
		} else {
			fprintf(stderr, "FAILED %s\n", test->name);
			failed++;
		}
	}
	printf("%u passed, %u failed\n", passed, failed);
	return failed == 0;
}

int main(int argc, char **argv)
{
	if (argc == 1)
		return !run_all();
	if (strcmp(argv[1], "--list") == 0) {
		vec_each(test, &tests)
			puts(test->name);
		return 0;
	}
	for (int i = 1; i < argc; i++) {
		if (!run_named(argv[i]))
			return 1;
	}
	return 0;
}
