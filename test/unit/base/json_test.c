#include "base/alloc.h"
#include "base/buffer.h"
#include "base/number.h"
#include "check.h"
#include "codec/json.h"

static struct cursor parse(const char *text)
{
	return json_parse(cur_of_text(text));
}

static void check_string(struct cursor value, const char *want)
{
	auto_free char *got = json_string(value);

	CHECK(got);
	CHECK_TEXT(got, want);
	CHECK(json_is_string(value, want));
}

TEST(json_follows_the_grammar)
{
	static const char *const good[] = { "0",
		                            "-0.5e+10",
		                            " [ ] ",
		                            "{}",
		                            "\"\"",
		                            "[true,false,null]",
		                            "{\"a\" :\n[1, {}]}\r\n" };
	static const char *const bad[] = {
		"",        "01",     "1.",         "1e",          "-",
		"+1",      "[1,]",   "[,1]",       "[1 2]",       "[1}",
		"{\"a\"}", "{1:2}",  "{\"a\":1,}", "{} x",        "tru",
		"\"a",     "\"\n\"", "\"\\x\"",    "\"\\u12g4\"", "\"\\ud800\\u1\""
	};

	for (size_t i = 0; i < COUNT_OF(good); i++)
		CHECK(!parse(good[i]).failed);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		CHECK(parse(bad[i]).failed);
}

TEST(json_decodes_escapes)
{
	check_string(parse("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\""), "\"\\/\b\f\n\r\t");
	check_string(parse("\"\\u0041\\u00e9\\u540D\\ud83d\\udd25é\""), "Aé名🔥é");
	check_string(parse("\"\\ud83d\\u0041\\udd25\""), "\ufffdA\ufffd");
	CHECK(!json_string(parse("\"a\\u0000b\"")));
	CHECK(!json_string(parse("12")));
}

TEST(json_finds_only_direct_members)
{
	struct cursor root =
		parse("{\"x\":{\"id\":1},\"y\":\"\\\"id\\\":2\",\"\\u0069d\":3,\"\":4.5}");
	auto_free char *inner = json_string(parse("\"{\\\"a\\\":\\\"b\\\\n\\\"}\""));

	CHECK_EQ(json_uint(json_member(root, "id")), 3);
	CHECK(cur_equals(json_member(root, ""), "4.5"));
	CHECK_EQ(json_uint(json_member(root, "")), 0);
	CHECK(json_member(json_member(root, "i"), "id").failed);
	check_string(json_member(parse(inner), "a"), "b\n");
}

TEST(json_limits_depth)
{
	for (size_t depth = JSON_MAX_DEPTH; depth <= JSON_MAX_DEPTH + 1; depth++) {
		auto_buffer struct buffer text = { 0 };

		for (size_t i = 0; i < 2 * depth; i++)
			buffer_put_byte(&text, i < depth ? '[' : ']');
		CHECK_EQ(json_parse(buffer_cursor(&text)).failed, depth > JSON_MAX_DEPTH);
	}
}

TEST(json_survives_mutation)
{
	static const char sample[] =
		"{\"a\":[1,-2.5e3,\"x\\u00e9\\ud83d\\udd25\",{\"b\":null}],\"c\":\"d\"}";
	static const char alphabet[] = "{}[]\",:\\u0de- \xff";
	unsigned accepted = 0;

	for (size_t cut = 0; cut < strlen(sample); cut++)
		CHECK(json_parse(cur_make(sample, cut)).failed);
	for (int round = 0; round < 20000; round++) {
		auto_free char *text = xmemdup(sample, strlen(sample));

		for (uint64_t edits = 1 + test_random_below(3); edits; edits--)
			text[test_random_below(strlen(sample))] =
				alphabet[test_random_below(sizeof(alphabet))];

		struct cursor root = json_parse(cur_make(text, strlen(sample)));
		struct cursor items = json_items(json_member(root, "a"));

		accepted += !root.failed;
		for (struct cursor item; json_next(&items, &item);) {
			auto_free char *decoded = json_string(item);

			CHECK_EQ(json_parse(item).left, item.left);
			CHECK(!decoded || json_is_string(item, decoded));
		}
	}
	CHECK(accepted > 100 && accepted < 10000);
}
