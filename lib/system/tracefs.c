#include "system/tracefs.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"

#define MAX_MOUNTS_BYTES (64 * MIB)

/* Looking below debugfs makes the kernel mount tracefs there, so that comes last. */
char *tracefs_find_events(int root)
{
	auto_buffer struct buffer text = { 0 };
	struct cursor lines = read_text_at(root, "proc/self/mounts", MAX_MOUNTS_BYTES, &text);
	struct cursor debugfs = { 0 };

	while (lines.left) {
		struct cursor line = cur_until(&lines, '\n');

		cur_word(&line);

		struct cursor place = cur_word(&line);
		struct cursor type = cur_word(&line);

		if (cur_equals(type, "tracefs"))
			return xasprintf("%.*s/events", CUR_ARGS(place));
		if (cur_equals(type, "debugfs"))
			debugfs = place;
	}
	if (!debugfs.left)
		return NULL;
	return xasprintf("%.*s/tracing/events", CUR_ARGS(debugfs));
}

/* A line reads "field:pid_t pid; offset:24; size:4; signed:1;", with tabs. */
uint64_t tracefs_field_offset(struct cursor format, const char *field)
{
	while (format.left) {
		struct cursor line = cur_until(&format, '\n');

		cur_skip_blanks(&line);
		if (!cur_accept(&line, "field:") || !cur_equals(cur_until(&line, ';'), field))
			continue;
		cur_skip_blanks(&line);
		return cur_accept(&line, "offset:") ? cur_number(&line, 10) : 0;
	}
	return 0;
}
