#include <locale.h>
#include <stdlib.h>

#include "base/escape.h"
#include "check.h"

static void check_escaped(void (*escape)(struct buffer *, const char *), const char *text,
                          const char *want)
{
	auto_buffer struct buffer out = { 0 };

	escape(&out, text);
	CHECK_TEXT(buffer_text(&out), want);
}

TEST(escape_keeps_ordinary_names)
{
	const char *name = "std::map<é, 名前>::at(\"\\\") 🔥";

	check_escaped(escape_for_terminal, name, name);
}

TEST(escape_shows_controls)
{
	check_escaped(escape_for_terminal, "\033[2J\n\x7f", "\\x1b[2J\\x0a\\x7f");
	check_escaped(escape_for_terminal, "\xc2\x9b", "\\u009b");
	check_escaped(escape_for_terminal, "\xe2\x80\xae\xe2\x80\xac", "\\u202e\\u202c");
	check_escaped(escape_for_terminal, "\xe2\x81\xa6\xe2\x81\xa9", "\\u2066\\u2069");
}

TEST(escape_shows_invalid_utf8)
{
	check_escaped(escape_for_terminal, "\x9b", "\\x9b");
	check_escaped(escape_for_terminal, "\xc0\xaf", "\\xc0\\xaf");
	check_escaped(escape_for_terminal, "\xed\xa0\x80", "\\xed\\xa0\\x80");
	check_escaped(escape_for_terminal, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80");
	check_escaped(escape_for_terminal, "cut\xe5\x90", "cut\\xe5\\x90");
}

TEST(escape_writes_json_strings)
{
	check_escaped(escape_for_json, "", "\"\"");
	check_escaped(escape_for_json, "a\"\\\né\xff", "\"a\\\"\\\\\\u000aé\\\\xff\"");
}

TEST(escape_measures_width)
{
	CHECK_EQ(display_width("main"), 4);
	CHECK_EQ(display_width("名前"), 4);
	CHECK_EQ(display_width("e\xcc\x81"), 1);
}

static void check_decodes_without_controls(const char *text)
{
	wchar_t wide[128];
	size_t len = mbstowcs(wide, text, 128);

	CHECK(len < 128);
	for (size_t i = 0; i < len; i++)
		CHECK(wide[i] >= 0x20 && (wide[i] < 0x7f || wide[i] > 0x9f));
}

TEST(escape_gives_what_libc_decodes)
{
	CHECK(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int round = 0; round < 20000; round++) {
		auto_buffer struct buffer shown = { 0 };
		auto_buffer struct buffer json = { 0 };
		char text[9] = { 0 };

		for (size_t i = 0; i + 1 < sizeof(text); i++)
			text[i] = (char)test_random();
		escape_for_terminal(&shown, text);
		escape_for_json(&json, text);
		check_decodes_without_controls(buffer_text(&shown));
		check_decodes_without_controls(buffer_text(&json));
		check_escaped(escape_for_terminal, buffer_text(&shown), buffer_text(&shown));
	}
	setlocale(LC_CTYPE, "C");
}
