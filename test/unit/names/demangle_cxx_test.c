#include "base/number.h"
#include "check.h"
#include "demangle/demangle.h"

#define MUTANTS 50000

/* The texts are those of c++filt -p. */
static const char *const examples[][2] = {
	{ "_ZNK1A1fEv.cold", "A::f" },
	{ "_ZNSsC1Ev",
	  "std::basic_string<char, std::char_traits<char>, std::allocator<char> >::basic_string" },
	{ "_ZN12_GLOBAL__N_11AB3tagD2Ev", "(anonymous namespace)::A[abi:tag]::~A" },
	{ "_ZThn8_NK1A1fEPKc", "non-virtual thunk to A::f(char const*) const" },
	{ "_ZTC1A8_1B", "construction vtable for B-in-A" },
	{ "_ZZ1fvENKUlT_E_clIiEEDaS_", "f()::{lambda(auto:1)#1}::operator()<int>" },
	{ "_Z1fIPFPFvcEiEEvv", "f<void (*(*)(int))(char)>" },
	{ "_Z1fIM1AKFviERA2_A3_KcEvv", "f<void (A::*)(int) const, char const (&) [2][3]>" },
	{ "_ZZ1fIJRicEEvDpOT_E1x", "f<int&, char>(int&, char&&)::x" },
	{ "_Z1fI1AIiEJEEvv", "f<A<int>>" },
	{ "_ZN1AcvT_IiEEv", "A::operator int<int>" },
	{ "_ZN1AltIiEEvv", "A::operator< <int>" },
	{ "_Z1fILb1ELin3ELm4ELc65EEvv", "f<true, -3, 4ul, (char)65>" },
	{ "_Z1fIXadL_ZN1A1gEvEEEvv", "f<&A::g>" },
	{ "_ZZ1fIiEvDTplfp_stT_EE1x", "f<int>(decltype ({parm#1}+(sizeof (int))))::x" },
	{ "_ZZ1fIiEv1BIXsr1AIT_E1vEEE1x", "f<int>(B<A<int>::v>)::x" },
	{ "_ZZ1fIiEv1BIXsr1AIT_EE1vEEE1x", "f<int>(B<A<int>::v>)::x" },
};

/* Also checks that what the buffer held is kept, and that a refusal adds nothing. */
static bool demangles(struct cursor name)
{
	auto_buffer struct buffer out = { 0 };

	buffer_put_byte(&out, '>');

	bool is_understood = demangle_cxx(name, &out);

	CHECK(out.len >= 1 && out.bytes[0] == '>');
	CHECK(is_understood || out.len == 1);
	return is_understood;
}

static void put_repeated(struct buffer *name, const char *text, unsigned count)
{
	while (count--)
		buffer_put_text(name, text);
}

TEST(cxx_examples)
{
	for (size_t i = 0; i < COUNT_OF(examples); i++) {
		auto_buffer struct buffer out = { 0 };

		CHECK(demangle_cxx(cur_of_text(examples[i][0]), &out));
		CHECK_TEXT(buffer_text(&out), examples[i][1]);
	}
}

TEST(cxx_broken_names_stay_mangled)
{
	static const char *const names[] = {
		"",
		"main",
		"_Z",
		"_Z9short",
		"_ZN1A1f",
		"_ZNC1Ev",
		"_Z1fIS5_E",
		"_Z1fIT_E",
		"_Z99999999999999999999999a",
		"_ZN1AcvT_IS0_EEv",
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		CHECK(!demangles(cur_of_text(names[i])));
}

/* Replaces a few bytes of one example with a piece of another. */
static void put_mutant(struct buffer *name)
{
	const char *host = examples[test_random_below(COUNT_OF(examples))][0];
	const char *donor = examples[test_random_below(COUNT_OF(examples))][0];
	size_t cut = test_random_below(strlen(host));

	donor += test_random_below(strlen(donor));
	buffer_put(name, host, cut);
	buffer_put(name, donor, strnlen(donor, test_random_below(12)));
	buffer_put_text(name, host + cut + strnlen(host + cut, test_random_below(4)));
	if (name->len && test_random_below(4) == 0)
		name->bytes[test_random_below(name->len)] = (uint8_t)test_random();
}

TEST(cxx_mutants_are_safe)
{
	unsigned understood = 0;

	for (unsigned i = 0; i < MUTANTS; i++) {
		auto_buffer struct buffer name = { 0 };

		put_mutant(&name);
		understood += demangles(buffer_cursor(&name));
	}
	CHECK(understood > MUTANTS / 20 && understood < MUTANTS / 2);
}

static bool demangles_nested(const char *const parts[5], unsigned depth)
{
	auto_buffer struct buffer name = { 0 };

	for (int i = 0; i < 5; i++)
		put_repeated(&name, parts[i], i % 2 ? depth : 1);
	return demangles(buffer_cursor(&name));
}

TEST(cxx_depth_is_bounded)
{
	/* The second and the fourth part repeat. */
	static const char *const shapes[][5] = {
		{ "_Z1fI", "P", "i", "", "E" },  { "_Z1fI", "1AI", "i", "E", "E" },
		{ "_Z1fI", "J", "i", "E", "E" }, { "_Z1fIX", "nt", "Li1E", "", "EE" },
		{ "_Z", "Z", "1f", "E1x", "" },  { "_Z", "GTt", "1fv", "", "" },
		{ "_ZN", "1a", "", "", "E" },    { "_Z1f", "B1a", "", "", "" },
	};

	for (size_t i = 0; i < COUNT_OF(shapes); i++) {
		CHECK(demangles_nested(shapes[i], 20));
		CHECK(!demangles_nested(shapes[i], 5000));
	}
}

/* Each argument holds the one before it twice. */
static bool demangles_doubling(const char *first, const char *open, const char *close,
                               unsigned count)
{
	auto_buffer struct buffer name = { 0 };

	buffer_printf(&name, "_Z1fI%s", first);
	for (unsigned i = 0; i < count; i++) {
		char index = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];

		buffer_printf(&name, "%sS%c_S%c_%s", open, index, index, close);
	}
	buffer_put_text(&name, "E");
	return demangles(buffer_cursor(&name));
}

TEST(cxx_doubling_is_bounded)
{
	CHECK(demangles_doubling("1A", "S_I", "E", 5));
	CHECK(!demangles_doubling("1A", "S_I", "E", 36));
	CHECK(demangles_doubling("1A", "F", "E", 5));
	CHECK(!demangles_doubling("1A", "F", "E", 36));
}

/* The search for a pack prints nothing, so only the count of steps ends it. The doubling types are
 * inside an inherited constructor's base, which is not shown. */
TEST(cxx_silent_work_is_bounded)
{
	auto_buffer struct buffer name = { 0 };

	buffer_put_text(&name, "_ZN1fCI1Fv1A");
	for (const char *index = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *index; index++)
		buffer_printf(&name, "FS%c_S%c_S%c_E", *index, *index, *index);
	buffer_put_text(&name, "EIDpSZ_EE");
	CHECK(!demangles(buffer_cursor(&name)));
}

TEST(cxx_output_is_bounded)
{
	auto_buffer struct buffer first = { 0 };

	buffer_put_text(&first, "10000");
	put_repeated(&first, "a", 10000);
	CHECK(demangles_doubling(buffer_text(&first), "S_I", "E", 1));
	CHECK(!demangles_doubling(buffer_text(&first), "S_I", "E", 4));
}
