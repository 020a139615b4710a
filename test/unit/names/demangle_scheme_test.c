#include "check.h"
#include "demangle/demangle.h"

TEST(demangle_picks_the_scheme_and_keeps_the_suffix)
{
	auto_buffer struct buffer out = { 0 };

	CHECK(demangle("_ZN1a1fEi@plt", &out));
	CHECK(demangle("_ZN2_b1g17h0123456789abcdefE@@V1", &out));
	CHECK(!demangle("_RNvC1c9h@plt", &out));
	CHECK(!demangle("main", &out));
	CHECK(demangle("_RNvC1c1h", &out));
	CHECK_TEXT(buffer_text(&out), "a::f@plt_b::g@@V1c::h");
}
