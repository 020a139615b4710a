/* The tests' own build takes the other form of the macros. */
#define BUILT_FOR_SIZE
#include "base/vec.h"

#include "check.h"

#define ITEMS 100

TEST(vec_for_size_works_an_item_out_before_it_grows)
{
	VEC(size_t) lengths = { 0 };

	for (size_t i = 0; i < ITEMS; i++)
		vec_push(&lengths, lengths.len);
	CHECK_EQ(lengths.len, ITEMS);
	for (size_t i = 0; i < lengths.len; i++)
		CHECK_EQ(lengths.items[i], i);
	vec_free(&lengths);
	CHECK(!lengths.items && !lengths.len && !lengths.cap);
}
