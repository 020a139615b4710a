/* The limits on mangled names, at their value and just past it. */
#include "check.h"
#include "demangle/demangle.h"
#include "made_elf.h"

/* The length of the demangled name, or 0. The second and the fourth part repeat. */
static size_t demangled_len(const char *const parts[5], size_t count)
{
	auto_buffer struct buffer name = { 0 };
	auto_buffer struct buffer out = { 0 };

	for (int i = 0; i < 5; i++)
		put_copies(&name, cur_of_text(parts[i]), i % 2 ? count : 1);

	bool is_understood = demangle(buffer_text(&name), &out);

	CHECK_EQ(is_understood, out.len > 0);
	return out.len;
}

#define CHECK_MOST(count, ...)                                                                     \
	do {                                                                                       \
		CHECK(demangled_len((const char *[]){ __VA_ARGS__ }, count));                      \
		CHECK(!demangled_len((const char *[]){ __VA_ARGS__ }, (count) + 1));               \
	} while (0)

TEST(limit_cxx_name)
{
	CHECK_MOST(32 * KIB - strlen("_Z1f"), "_Z1f", "i", "", "", "");
}

/* The name, its argument and the innermost type take a level each. */
TEST(limit_cxx_nesting)
{
	CHECK_MOST(192 - 3, "_Z1fI", "P", "i", "", "E");
}

/* Scopes are read in a loop, and nest only when they are printed. */
TEST(limit_cxx_nesting_in_print)
{
	CHECK_MOST(256, "_ZN", "1a", "", "", "E");
}

/* Each argument is printed as "unsigned long, ". */
TEST(limit_demangled_cxx_name)
{
	size_t count = 4368;

	CHECK_EQ(
		demangled_len((const char *[]){ "_Z16abcdefghijklmnopI", "m", "", "", "E" }, count),
		64 * KIB);
	CHECK_EQ(demangled_len((const char *[]){ "_Z17abcdefghijklmnopqI", "m", "", "", "E" },
	                       count),
	         0);
}

/* Each argument is a copy of a template with 1,000 empty packs: it takes 4,000 steps and prints
 * five bytes. */
TEST(limit_steps_to_print_a_cxx_name)
{
	auto_buffer struct buffer start = { 0 };

	buffer_put_text(&start, "_Z1fI1AI");
	put_copies(&start, MADE_BYTES("JE"), 1000);
	buffer_put_text(&start, "E");

	const char *parts[] = { buffer_text(&start), "S1_", "", "", "E" };

	CHECK(demangled_len(parts, 60));
	CHECK(!demangled_len(parts, 70));
}

TEST(limit_rust_name)
{
	CHECK_MOST(64 * KIB - strlen("_RC1a.llvm."), "_RC1a.llvm.", "1", "", "", "");
}

/* Each argument is printed as "isize, ". */
TEST(limit_demangled_rust_name)
{
	size_t count = 9361;

	CHECK_EQ(demangled_len((const char *[]){ "_RIC7abcdefg", "i", "", "", "E" }, count),
	         64 * KIB);
	CHECK_EQ(demangled_len((const char *[]){ "_RIC8abcdefgh", "i", "", "", "E" }, count), 0);
}

TEST(limit_rust_nesting)
{
	CHECK_MOST(256 - 1, "_R", "Nv", "C1a", "1b", "");
}

/* Each argument refers back to a path of 98 parts without a name, and takes 100 steps. */
TEST(limit_steps_to_print_a_rust_name)
{
	auto_buffer struct buffer start = { 0 };

	buffer_put_text(&start, "_RI");
	put_copies(&start, MADE_BYTES("Nv"), 98);
	buffer_put_text(&start, "C1a");
	put_copies(&start, MADE_BYTES("0"), 98);
	CHECK_MOST(999, buffer_text(&start), "B0_", "", "", "E");
}

TEST(limit_rust_identifier_beyond_ascii)
{
	CHECK(demangled_len((const char *[]){ "_RCu256", "a", "_", "", "" }, 255));
	CHECK(!demangled_len((const char *[]){ "_RCu257", "a", "_", "", "" }, 256));
}
