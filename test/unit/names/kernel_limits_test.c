/* The limits on the kernel's names, at their value and just past it. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "check.h"
#include "kernel/kernel_names.h"

#define LINES (1U << 23)
#define LINE_BYTES (64 * KIB)
#define MODULES 8192
#define SIGHTINGS 65536

static int read_text(const struct buffer *text, struct kallsyms *ret)
{
	auto_close int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	struct error err;

	CHECK_EQ(write_all(fd, text->bytes, text->len), 0);
	CHECK_EQ(lseek(fd, 0, SEEK_SET), 0);
	return kallsyms_read(ret, fd, &err);
}

/* The text is one good line, `count` times the byte, and a newline. */
static bool is_read_with(char byte, size_t count)
{
	auto_buffer struct buffer text = { 0 };
	struct kallsyms kallsyms;

	buffer_put_text(&text, "1000 T _text\n");
	memset(buffer_room(&text, count), byte, count);
	text.len += count;
	buffer_put_byte(&text, '\n');

	bool is_read = read_text(&text, &kallsyms) == 0;

	CHECK_EQ(kallsyms.text_pc, is_read ? 0x1000 : 0);
	kallsyms_deinit(&kallsyms);
	return is_read;
}

TEST(kallsyms_with_too_long_a_line_is_not_read)
{
	CHECK(is_read_with('x', LINE_BYTES));
	CHECK(!is_read_with('x', LINE_BYTES + 1));
}

TEST(kallsyms_with_too_many_lines_is_not_read)
{
	CHECK(!is_read_with('\n', LINES - 1));
}

TEST(kallsyms_names_no_module_past_the_limit)
{
	auto_buffer struct buffer text = { 0 };
	const struct kernel_module *module;
	struct kallsyms kallsyms;

	for (unsigned number = 1; number <= MODULES + 1; number++)
		buffer_printf(&text, "%x0 t f\t[m%u]\n", number, number);
	CHECK_EQ(read_text(&text, &kallsyms), 0);
	CHECK(kallsyms_find(&kallsyms, MODULES * 16ULL, &module));
	CHECK_TEXT(module->name, "[m8192]");
	CHECK(!kallsyms_find(&kallsyms, (MODULES + 1) * 16ULL, &module));
	kallsyms_deinit(&kallsyms);
}

static void load_code(struct kernel *kernel, uint64_t number)
{
	struct event event = { .type = EVENT_KERNEL_CODE,
		               .time = number,
		               .code = { .start_pc = number * 16, .len = 16, .name = "program" } };

	kernel_add_event(kernel, &event);
}

TEST(kernel_code_past_the_limit_is_forgotten_and_listed_again)
{
	struct kernel kernel = { .is_read = true, .is_code_listed = true };
	const uint64_t last = SIGHTINGS + 1;

	for (uint64_t number = 1; number < last; number++)
		load_code(&kernel, number);
	CHECK_TEXT(kernel_place_of(&kernel, 16, last).path, "program");
	CHECK(kernel.is_code_listed);
	load_code(&kernel, last);
	CHECK_TEXT(kernel_place_of(&kernel, 16, last).path, "[unknown]");
	CHECK_TEXT(kernel_place_of(&kernel, last * 16, last).path, "program");
	CHECK(!kernel.is_code_listed);
	kernel_deinit(&kernel);
}
