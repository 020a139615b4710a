#include "check.h"
#include "fake_python.h"
#include "made_elf.h"

static char *names_of(struct cursor bytes)
{
	struct frame_chain chain = { 0 };
	struct buffer text = { 0 };

	chain_decode(bytes, &chain);
	vec_each(frame, &chain.frames) {
		if (frame->kept[VAR_CODE])
			chain_text_put(frame->texts[TEXT_NAME], &text);
		buffer_put_byte(&text, ';');
	}
	vec_free(&chain.frames);
	return buffer_text(&text);
}

static void read_two_calls(struct buffer *out)
{
	static struct fake_python python;

	fake_python_init(&python, 312);
	fake_python_call(&python, 0, 0);
	fake_python_call(&python, fake_python_code(&python, "main", 1, MADE_BYTES("")), 0);
	fake_python_call(&python, fake_python_code(&python, "scan", 1, MADE_BYTES("")), 0);
	fake_python_read(&python, 1, out);
}

TEST(a_chain_that_lacks_its_end_has_no_frames)
{
	auto_buffer struct buffer bytes = { 0 };

	read_two_calls(&bytes);
	for (size_t len = 0; len <= bytes.len; len++) {
		auto_free char *names = names_of(cur_make(bytes.bytes, len));

		CHECK_TEXT(names, len == bytes.len ? "scan;main;;" : "");
	}
}

TEST(a_chain_that_no_sample_followed_is_void)
{
	auto_buffer struct buffer bytes = { 0 };

	read_two_calls(&bytes);
	read_two_calls(&bytes);

	auto_free char *names = names_of(buffer_cursor(&bytes));

	CHECK_TEXT(names, "scan;main;;");
}

static void check_text(struct cursor bytes, unsigned width, const char *wanted)
{
	auto_buffer struct buffer text = { 0 };

	chain_text_put((struct chain_text){ bytes, width }, &text);
	CHECK_TEXT(buffer_text(&text), wanted);
}

TEST(texts_of_each_width_become_utf8)
{
	check_text(MADE_BYTES("gr\xc3\xb6"), 0, "grö");
	check_text(MADE_BYTES("gr\xf6"), 1, "grö");
	check_text(MADE_BYTES("\xf7\x4e\x3c\x68"), 2, "价格");
	check_text(MADE_BYTES("a\0\0\0\x0d\xf4\x01\0"), 4, "a🐍");
	check_text(MADE_BYTES("a\0\xff\xdc"), 2, "a\xff");
	check_text(MADE_BYTES("class@anonymous\0/app/till.php"), 0, "class@anonymous");
	check_text(MADE_BYTES("a\0b"), 9, "");
}

/* `wanted` has the line at each even position. */
static void check_lines(unsigned version, struct cursor table, const char *wanted)
{
	static struct fake_python python;
	struct code_details details = { 0 };
	auto_buffer struct buffer lines = { 0 };

	fake_python_init(&python, version);

	struct chain_frame frame = { .kept[VAR_CODE] = fake_python_code(&python, "f", 10, table) };

	python.build.kind->read_details(&python.build, &python.memory, 0, &frame, &details);
	for (uint64_t position = 0; position < 12; position += 2)
		buffer_printf(&lines, " %u", code_details_line(&details, position));
	code_details_deinit(&details);
	CHECK_TEXT(buffer_text(&lines) + 1, wanted);
}

TEST(pythons_line_tables_have_long_and_backward_steps_and_code_without_a_line)
{
	check_lines(309, MADE_BYTES("\x00\x01\x04\x7f\x00\x49\x02\xfe"), "11 11 211 209 209 209");
	check_lines(310, MADE_BYTES("\x04\x01\x00\x7f\x02\x49\x02\x80\x02\xfe"),
	            "11 11 211 0 209 0");
	check_lines(311, MADE_BYTES("\xd9\x04\x09\xe8\x50\x06\xf8\xf0\x05\x00\x01\x02"),
	            "11 11 211 0 209 0");
}
