#include "view/names.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"

/* No machine has been up for ten years, and no recording is from before 1980. */
#define FIRST_DATE_NS (3650 * NS_PER_DAY)

static void put_or_unknown(struct buffer *out, const char *name)
{
	buffer_put_text(out, *name ? name : "[unknown]");
}

/* printf would take longer than all else that a frame without a name needs. */
static void put_address(struct buffer *out, uint64_t address)
{
	buffer_put_text(out, "0x");
	for (int shift = (63 - __builtin_clzll(address | 1)) / 4 * 4; shift >= 0; shift -= 4)
		buffer_put_byte(out, (uint8_t) "0123456789abcdef"[address >> shift & 0xf]);
}

void name_escaped(struct buffer *out, escape_fn escape, name_fn name, const struct profile *profile,
                  row_id id)
{
	auto_buffer struct buffer raw = { 0 };

	name(profile, id, &raw);
	escape(out, buffer_text(&raw));
}

void put_clock(struct buffer *out, uint64_t time, size_t from, size_t to)
{
	time_t seconds = (time_t)(time / NS_PER_S);
	struct tm date;

	gmtime_r(&seconds, &date);

	auto_free char *text =
		xasprintf("%d-%02d-%02d %02d:%02d:%02d", date.tm_year + 1900, date.tm_mon + 1,
	                  date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec);

	buffer_put(out, text + from, to - from);
}

bool time_has_date(uint64_t time)
{
	return time >= FIRST_DATE_NS;
}

void name_date(uint64_t time, struct buffer *out)
{
	if (!time)
		return;
	put_clock(out, time, CLOCK_YEAR, CLOCK_END);
	buffer_put_text(out, " UTC");
}

void name_container(const struct profile *profile, row_id label, struct buffer *out)
{
	string_id name = profile_label(profile, label)->name;

	buffer_put_text(out, name ? profile_string(profile, name) : "host");
}

/* Units nest under user@UID.service, and the innermost is the program's. */
struct cursor cgroup_unit(const char *cgroup)
{
	struct cursor unit = cur_of_text("");

	for (struct cursor rest = cur_of_text(cgroup); rest.left;) {
		struct cursor name = cur_until(&rest, '/');

		if (cur_ends_with(name, ".service") || cur_ends_with(name, ".scope"))
			unit = name;
	}
	return unit;
}

void name_service(const struct profile *profile, row_id task, struct buffer *out)
{
	string_id cgroup = profile_task(profile, task)->cgroup;
	struct cursor unit = cgroup_unit(profile_string(profile, cgroup));

	if (unit.left)
		buffer_put(out, unit.at, unit.left);
	else
		buffer_put_byte(out, '-');
}

void name_host(const struct profile *profile, row_id host, struct buffer *out)
{
	put_or_unknown(out, profile_string(profile, profile_host(profile, host)->name));
}

void name_event(const struct profile *profile, row_id event, struct buffer *out)
{
	put_or_unknown(out, profile_string(profile, profile_event(profile, event)->name));
}

void name_comm(const struct profile *profile, row_id task, struct buffer *out)
{
	const struct task_row *row = profile_task(profile, task);

	if (row->comm)
		buffer_put_text(out, profile_string(profile, row->comm));
	else
		buffer_printf(out, ":%" PRIu32, row->tid); /* as in perf */
}

void name_path(const char *path, struct buffer *out)
{
	const char *slash = strrchr(path, '/');
	bool is_label = path[0] == '['; /* such as "[anon:a/b]" */

	put_or_unknown(out, slash && slash[1] && !is_label ? slash + 1 : path);
}

void name_image(const struct profile *profile, row_id image, struct buffer *out)
{
	name_path(profile_string(profile, profile_image(profile, image)->path), out);
}

const char *language_name(uint32_t language)
{
	static const char *const names[] = {
		[LANGUAGE_PYTHON] = "python", [LANGUAGE_RUBY] = "ruby", [LANGUAGE_PHP] = "php",
		[LANGUAGE_JAVA] = "java",     [LANGUAGE_JS] = "js",
	};

	return language && language < COUNT_OF(names) ? names[language] : "";
}

void name_language(const struct profile *profile, row_id frame, struct buffer *out)
{
	uint32_t language = profile_image(profile, profile_frame(profile, frame)->image)->language;

	if (!frame_is_interpreted(profile, frame))
		buffer_put_text(out, frame_is_kernel(profile, frame) ? "kernel" : "native");
	else
		put_or_unknown(out, language_name(language));
}

void name_frame(const struct profile *profile, row_id frame, struct buffer *out)
{
	const struct frame_row *row = profile_frame(profile, frame);
	const struct function_row *function = profile_function(profile, row->function);

	if (function->name) {
		buffer_put_text(out, profile_string(profile, function->name));
		return;
	}
	if (function->start_off == GENERATED_START_OFF) {
		buffer_put_text(out, "[generated code]");
		return;
	}

	bool has_start = row->function && function->start_off < UNKNOWN_START_OFF;
	uint64_t off = has_start ? function->start_off : row->off;

	put_address(out, off + profile_image(profile, row->image)->bias);
}

void name_frame_or_image(const struct profile *profile, row_id frame, struct buffer *out)
{
	auto_buffer struct buffer image = { 0 };

	if (frame_is_named(profile, frame)) {
		name_frame(profile, frame, out);
		return;
	}
	name_image(profile, profile_frame(profile, frame)->image, &image);
	buffer_printf(out, image.bytes[0] == '[' ? "%s" : "[%s]", buffer_text(&image));
}

void name_inlining(const struct profile *profile, row_id frame, struct buffer *out)
{
	if (frame_is_inlined(profile, frame))
		buffer_put_text(out, " (inlined)");
}

void name_address(const struct profile *profile, row_id frame, struct buffer *out)
{
	const struct frame_row *row = profile_frame(profile, frame);

	if (frame_is_interpreted(profile, frame))
		buffer_put_byte(out, '-');
	else
		put_address(out, row->off + profile_image(profile, row->image)->bias);
}

void name_source_line(const struct profile *profile, row_id frame, struct buffer *out)
{
	const struct line_row *row = profile_line(profile, profile_frame(profile, frame)->line);

	name_path(row->file ? profile_string(profile, row->file) : "??", out);
	buffer_printf(out, ":%" PRIu32, row->line);
}

bool frame_is_inlined(const struct profile *profile, row_id frame)
{
	row_id function = profile_frame(profile, frame)->function;

	return profile_function(profile, function)->start_off == INLINED_START_OFF;
}

bool frame_is_named(const struct profile *profile, row_id frame)
{
	return profile_function(profile, profile_frame(profile, frame)->function)->name != 0;
}

bool frame_is_kernel(const struct profile *profile, row_id frame)
{
	uint32_t kind = profile_image(profile, profile_frame(profile, frame)->image)->kind;

	return kind == IMAGE_KERNEL || kind == IMAGE_MODULE;
}

bool frame_is_interpreted(const struct profile *profile, row_id frame)
{
	return profile_image(profile, profile_frame(profile, frame)->image)->kind == IMAGE_SOURCE;
}

row_id *frames_first_alike(const struct profile *profile)
{
	row_id count = profile_count(profile, TABLE_FRAME);
	row_id *alike = xcalloc(count, sizeof(*alike));
	auto_free row_id *firsts = xcalloc(profile_count(profile, TABLE_FUNCTION), sizeof(*firsts));

	for (row_id id = 1; id < count; id++) {
		const struct frame_row *frame = profile_frame(profile, id);
		row_id *first = &firsts[frame->function];

		if (!*first || !frame->function ||
		    profile_frame(profile, *first)->image != frame->image)
			*first = id;
		alike[id] = *first;
	}
	return alike;
}

row_id *stacks_first_alike(const struct profile *profile, const row_id *alike_frames)
{
	row_id count = profile_count(profile, TABLE_STACK);
	row_id *alike = xcalloc(count, sizeof(*alike));
	VEC(row_id) firsts = { 0 };
	struct row_set seen;

	row_set_init(&seen, sizeof(struct stack_row));
	vec_push(&firsts, 0);
	for (row_id id = 1; id < count; id++) {
		const struct stack_row *stack = profile_stack(profile, id);
		struct stack_row key = { alike[stack->parent], alike_frames[stack->frame] };
		uint32_t index = row_set_add(&seen, &key);

		if (index == firsts.len)
			vec_push(&firsts, id);
		alike[id] = firsts.items[index];
	}
	row_set_deinit(&seen);
	vec_free(&firsts);
	return alike;
}

bool lines_nest_too_deeply(const struct profile *profile, row_id line)
{
	for (size_t depth = 0; line && depth <= MAX_INLINE_DEPTH; depth++)
		line = profile_line(profile, line)->caller;
	return line != 0;
}
