/* The unit tests' harness. Every C file below test/unit and test/replay is linked into one program.
 * It lists its tests with --list, or runs those that are named. With no argument it runs each test
 * in a process of its own, and counts the results. A failed check ends the test's process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void test_register(const char *name, void (*run)(void));
_Noreturn void check_failed(const char *file, int line, const char *what);
void check_numbers(const char *file, int line, const char *what, uint64_t got, uint64_t want);
void check_texts(const char *file, int line, const char *what, const char *got, const char *want);
/* The same sequence in every test, unless TEST_SEED is set. */
uint64_t test_random(void);
uint64_t test_random_below(uint64_t limit);

#define TEST(name)                                                                                 \
	static void test_##name(void);                                                             \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		test_register(#name, test_##name);                                                 \
	}                                                                                          \
	static void test_##name(void)

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_EQ(got, want)                                                                        \
	check_numbers(__FILE__, __LINE__, #got, (uint64_t)(got), (uint64_t)(want))
#define CHECK_TEXT(got, want) check_texts(__FILE__, __LINE__, #got, got, want)
