#include "base/number.h"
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

TEST(demangle_reads_ocaml_names_of_each_release)
{
	static const char *const names[][2] = {
		{ "camlHot__churn_81", "Hot.churn_81" },
		{ "camlStdlib__List__map_334", "Stdlib.List.map_334" },
		{ "camlStdlib__$40_196@plt", "Stdlib.@_196@plt" },
		{ "camlHot___hidden_9", "Hot._hidden_9" },
		{ "camlHot__entry", "Hot.entry" },
		{ "camlHot__churn_3_7_code", "Hot.churn_3_7_code" },
		{ "camlStdlib__List.map_334", "Stdlib.List.map_334" },
		{ "camlHot.$3e$3e$3d_274", "Hot.>>=_274" },
		{ "camlHot.a__b$27_281", "Hot.a__b'_281" },
		{ "camlHot.code_begin", "Hot.code_begin" },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		auto_buffer struct buffer out = { 0 };

		CHECK(demangle(names[i][0], &out));
		CHECK_TEXT(buffer_text(&out), names[i][1]);
	}
}

TEST(demangle_leaves_other_names_that_start_with_caml)
{
	static const char *const names[] = {
		"caml",
		"caml_apply2",
		"caml_system__code_begin",
		"camlidl__free_1",
		"camlInit",
		"camlInit_2",
		"camlInit.part.0",
		"camlInit_2.cold",
		"camlGlue__reentry",
		"camlGlue__open",
		"camlHot.$1b_1",
		"camlHot.$zz_1",
		"camlHot.f$4_1",
	};
	auto_buffer struct buffer out = { 0 };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		CHECK(!demangle(names[i], &out));
	CHECK_EQ(out.len, 0);
}
