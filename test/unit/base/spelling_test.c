#include <limits.h>
#include <string.h>

#include "base/number.h"
#include "base/spelling.h"
#include "check.h"

TEST(spelling_counts_edits)
{
	char too_long[SPELLING_MAX_LEN + 2] = { 0 };

	memset(too_long, 'a', SPELLING_MAX_LEN + 1);
	CHECK_EQ(spelling_distance("kitten", "sitting"), 3);
	CHECK_EQ(spelling_distance("malloc", "mallco"), 1);
	CHECK_EQ(spelling_distance("Free", "free"), 0);
	CHECK_EQ(spelling_distance("", too_long + 1), SPELLING_MAX_LEN);
	CHECK_EQ(spelling_distance("a", too_long), UINT_MAX);
}

TEST(spelling_suggests_the_nearest_once_each)
{
	const char *names[] = { "je::mallco", "calloc", "free", "malloc", "malloc", "valloc" };
	struct spelling spelling = { .wanted = "mallco" };
	struct error err;

	err_set(&err, 0, "no");
	spelling_suggest(&spelling, "look", &err);
	CHECK_TEXT(err.text, "no; look");
	for (size_t i = 0; i < COUNT_OF(names); i++)
		spelling_offer(&spelling, names[i]);
	err_set(&err, 0, "no");
	spelling_suggest(&spelling, "look", &err);
	CHECK_TEXT(err.text, "no; did you mean malloc, calloc or valloc?");
}
