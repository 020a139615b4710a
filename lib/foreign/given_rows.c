#include "foreign/given_rows.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/number.h"
#include "store/decoder.h"

#define MAX_EVENTS 1024
#define KERNEL_HALF 0xff00000000000000
/* perf's markers in a chain of calls. */
#define FIRST_MARKER ((uint64_t)-4095)

string_id given_string(struct profile *profile, struct cursor text)
{
	auto_free char *copy = cur_dup(text);

	return profile_add_string(profile, copy);
}

enum language_id given_language(struct cursor path)
{
	static const struct {
		char ending[7];
		uint8_t language;
	} endings[] = {
		{ ".py", LANGUAGE_PYTHON }, { ".rb", LANGUAGE_RUBY },   { ".ru", LANGUAGE_RUBY },
		{ ".php", LANGUAGE_PHP },   { ".java", LANGUAGE_JAVA }, { ".js", LANGUAGE_JS },
		{ ".mjs", LANGUAGE_JS },    { ".cjs", LANGUAGE_JS },
	};

	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		if (cur_ends_with(path, endings[i].ending))
			return endings[i].language;
	}
	return LANGUAGE_NATIVE;
}

bool given_address_is_kernel(uint64_t address)
{
	return address >= KERNEL_HALF && address < FIRST_MARKER;
}

/* The first pattern that matches holds. perf puts a module's name in brackets too. What comes with
 * that is a kernel's address, or an offset, which is below the mappings of a 64-bit process. */
static enum image_kind kind_of(const char *path, uint64_t address)
{
	static const struct {
		const char *pattern;
		enum image_kind kind;
	} kinds[] = {
		{ "\\[unknown]", IMAGE_UNKNOWN }, { "\\[guest*", IMAGE_UNKNOWN },
		{ "\\[kernel*", IMAGE_KERNEL },   { "\\[vdso*", IMAGE_VDSO },
		{ "\\[vsyscall]", IMAGE_VDSO },   { "\\[jit]", IMAGE_ANONYMOUS },
		{ "\\[anon*", IMAGE_ANONYMOUS },  { "\\[heap]", IMAGE_ANONYMOUS },
		{ "\\[stack*", IMAGE_ANONYMOUS }, { "\\[uprobes*", IMAGE_ANONYMOUS },
		{ "//anon", IMAGE_ANONYMOUS },    { "\\[*]", IMAGE_MODULE },
	};

	bool is_kernel = given_address_is_kernel(address);
	bool is_user = !is_kernel && address > UINT32_MAX;

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (fnmatch(kinds[i].pattern, path, 0) == 0)
			return kinds[i].kind == IMAGE_MODULE && is_user ? IMAGE_ANONYMOUS
			                                                : kinds[i].kind;
	}
	if (!is_kernel)
		return IMAGE_FILE;
	return strstr(path, "vmlinu") ? IMAGE_KERNEL : IMAGE_MODULE;
}

struct image_row given_image(struct profile *profile, struct cursor path, uint64_t address)
{
	struct image_row image = { .gap = GAP_GIVEN, .language = given_language(path) };

	/* One name may come up millions of times, and no real path is longer. */
	path.left = min_u64(path.left, PATH_MAX);
	cur_accept_suffix(&path, " (deleted)");
	if (!path.left || cur_equals(path, UNKNOWN_NAME))
		path = cur_of_text(given_address_is_kernel(address) ? KERNEL_PATH : UNKNOWN_NAME);
	image.path = given_string(profile, path);
	/* perf has an object for each process's generated code, and prof has one for all. */
	if (cur_ends_with(path, ".map") &&
	    fnmatch("*perf-[0-9]*", profile_string(profile, image.path), 0) == 0)
		image.path = profile_add_string(profile, JIT_PATH);
	image.kind = image.language ? IMAGE_SOURCE
	                            : kind_of(profile_string(profile, image.path), address);
	return image;
}

row_id given_unknown_stack(struct profile *profile)
{
	row_id image = profile_add_image(profile, given_image(profile, cur_of_text(""), 0));
	row_id frame = profile_add_frame(profile, (struct frame_row){ .image = image });

	return profile_add_stack(profile, (struct stack_row){ .frame = frame });
}

int given_check_size(const struct profile *profile, const char *name, struct error *err)
{
	if (profile->samples.len > SAMPLES_MAX || profile->strings.strings.len > IDS_MAX ||
	    profile_count(profile, TABLE_STACK) > IDS_MAX ||
	    profile_count(profile, TABLE_TASK) > IDS_MAX ||
	    profile_count(profile, TABLE_EVENT) > MAX_EVENTS)
		return decoder_refuse_size(name, err);
	if (profile->samples.count <= MAX_TOTAL_COUNT)
		return 0;
	return err_set(err, 0, "%s takes the sum of counts past 10^17; give them in a larger unit",
	               name);
}

void given_note(struct profile *profile, const char *format, ...)
{
	struct error note;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(note.text, sizeof(note.text), format, arguments);
	va_end(arguments);
	profile_add_note_text(profile, 0, note.text);
}
