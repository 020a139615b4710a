#include "view/text/shorten.h"

#include <string.h>

#include "base/escape.h"
#include "base/number.h"
#include "check.h"

typedef void (*shortener)(struct buffer *out, const char *escaped, size_t width);

static void check_short(shortener shorten, const char *text, size_t width, const char *want)
{
	auto_buffer struct buffer out = { 0 };

	shorten(&out, text, width);
	CHECK_TEXT(buffer_text(&out), want);
}

TEST(shorten_collapses_arguments_and_then_drops_scopes)
{
	const char *name =
		"std::__detail::_Executor<char const*, std::allocator<int>, true>::_M_dfs";

	check_short(shorten_name, name, strlen(name), name);
	check_short(shorten_name, name, 50, "std::__detail::_Executor<…>::_M_dfs");
	check_short(shorten_name, name, 30, "…::_Executor<…>::_M_dfs");
	check_short(shorten_name, name, 12, "…::_M_dfs");
	check_short(shorten_name, name, 7, "…_M_dfs");
	check_short(shorten_name, name, 6, "_M_dfs");
	check_short(shorten_name, name, 5, "_M…fs");
	check_short(shorten_name, name, 0, "");
}

TEST(shorten_reads_each_language)
{
	static const struct {
		const char *name;
		size_t width;
		const char *want;
	} cases[] = {
		{ "std::ostream<char, traits>::operator<<(long)", 30,
		  "std::ostream<…>::operator<<(…)" },
		{ "std::operator<< <std::char_traits<char> >", 30, "std::operator<< <…>" },
		{ "shop::Less<shop::Item>::operator()(int, int) const", 40,
		  "shop::Less<…>::operator()(…) const" },
		{ "shop::Ptr<shop::Item>::operator->", 26, "shop::Ptr<…>::operator->" },
		{ "shop::Price::operator std::string", 24, "…::operator std::string" },
		{ "shop::If<(1>2), shop::Item>::run", 20, "shop::If<…>::run" },
		{ "(anonymous namespace)::Till<long>::scan", 36,
		  "(anonymous namespace)::Till<…>::scan" },
		{ "shop::Till::scan(int, long)::{lambda(int)#1}::operator()", 39,
		  "…::scan(…)::{lambda(…)#1}::operator()" },
		{ "shop::Till::scan(int, long)::{lambda(int)#1}::operator()", 12, "scan(…)…" },
		{ "shop::Till::checkout(long) [clone .cold]", 12, "checkout(…)…" },
		{ "price_the_whole_basket.constprop.0", 24, "price_the_whole_basket…" },
		{ "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", 52,
		  "<alloc::vec::Vec<…> as core::ops::drop::Drop>::drop" },
		{ "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", 30,
		  "<…Vec<…> as …Drop>::drop" },
		{ "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", 10, "…::drop" },
		{ "core::ptr::drop_in_place::<shop::Item>", 22, "…::drop_in_place::<…>" },
		{ "tokio::runtime::task::poll::{{closure}}", 22, "…::poll::{{closure}}" },
		{ "github.com/acme/shop.(*Till).Scan", 20, "…/shop.(*Till).Scan" },
		{ "github.com/acme/shop.(*Till[go.shape.int]).Scan", 20, "….(*Till[…]).Scan" },
		{ "github.com/acme/shop.Checkout.func1", 10, "Checkout…" },
		{ "org.acme.shop.Till$Drawer.lambda$open$0", 30, "….Till$Drawer.lambda$open$0" },
		{ "void org.acme.Till.scan(java.lang.String)", 15, "….Till.scan(…)" },
		{ "JS:*checkout /srv/app/lib/till.js:12:3", 20, "JS:*checkout…" },
		{ "py::checkout:/srv/app/lib/till.py", 20, "checkout…" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		check_short(shorten_name, cases[i].name, cases[i].width, cases[i].want);
}

TEST(shorten_middle_keeps_both_ends_and_whole_characters)
{
	check_short(shorten_middle, "shop/cart-7d9f/app", 18, "shop/cart-7d9f/app");
	check_short(shorten_middle, "shop/cart-7d9f/app", 10, "shop/…/app");
	check_short(shorten_middle, "日本語の名前", 8, "日本…前");
	check_short(shorten_middle, "日本語の名前", 7, "日…名前");
	check_short(shorten_middle, "ab", 1, "…");
	check_short(shorten_middle, "ab", 0, "");
}

/* Half a character would be escaped. */
static void check_fits(shortener shorten, const char *text, size_t width, struct buffer *out)
{
	auto_buffer struct buffer escaped = { 0 };

	shorten(out, text, width);
	escape_for_terminal(&escaped, buffer_text(out));
	CHECK_TEXT(buffer_text(&escaped), buffer_text(out));
	CHECK(display_width(buffer_text(out)) <= width);
	if (display_width(text) <= width)
		CHECK_TEXT(buffer_text(out), text);
}

#define ANY_OF(list) ((list)[test_random_below(COUNT_OF(list))])

TEST(shorten_fits_any_text)
{
	static const char *const pieces[] = { "<",  ">", "(",  ")", "[",  "]",        "{",
		                              "}",  ".", "::", " ", "->", "operator", "name",
		                              "日", "é", ":/", "1", "…",  "e\u0301",  "()" };

	for (int round = 0; round < 20000; round++) {
		auto_buffer struct buffer text = { 0 };
		auto_buffer struct buffer out = { 0 };

		for (uint64_t left = test_random_below(20); left; left--)
			buffer_put_text(&text, ANY_OF(pieces));
		check_fits(round % 4 ? shorten_name : shorten_middle, buffer_text(&text),
		           test_random_below(30), &out);
	}
}

TEST(shorten_keeps_the_own_name_whenever_it_fits)
{
	static const char *const scopes[] = { "std::",
		                              "Map<int, Less<char> >::",
		                              "(anonymous namespace)::",
		                              "<a::B<T> as c::D>::",
		                              "github.com/a/b.",
		                              "(*T).",
		                              "名前::",
		                              "outer(int)::Local::" };
	static const char *const owns[] = { "x", "price_basket", "operator<<=", "operator[]",
		                            "計算" };
	static const char *const ends[] = {
		"",        "(int, a::B<c>)", "(long) const",
		".cold",   "::{{closure}}",  "::{lambda()#1}::operator()",
		".func2.1"
	};

	for (int round = 0; round < 20000; round++) {
		auto_buffer struct buffer name = { 0 };
		auto_buffer struct buffer out = { 0 };
		const char *own = ANY_OF(owns);
		size_t width = display_width(own) + test_random_below(40);

		for (uint64_t left = test_random_below(5); left; left--)
			buffer_put_text(&name, ANY_OF(scopes));
		buffer_printf(&name, "%s%s", own, ANY_OF(ends));
		check_fits(shorten_name, buffer_text(&name), width, &out);
		if (!strstr(buffer_text(&out), own))
			CHECK_TEXT(buffer_text(&out), buffer_text(&name));
	}
}
