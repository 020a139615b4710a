#include "source/tracepoint.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "event/abi.h"

#define MAX_MOUNTS_BYTES (64 * MIB)

/* The absolute path of tracefs's events/, for the caller to free; or NULL. Looking below debugfs
 * makes the kernel mount tracefs there, so that comes last. */
static char *find_events(int root)
{
	auto_buffer struct buffer text = { 0 };
	struct cursor debugfs = { 0 };

	read_file_at(root, "proc/self/mounts", MAX_MOUNTS_BYTES, &text);
	for (struct cursor lines = buffer_cursor(&text); lines.left;) {
		struct cursor line = cur_until(&lines, '\n');

		cur_word(&line);

		struct cursor place = cur_word(&line);
		struct cursor type = cur_word(&line);

		if (cur_equals(type, "tracefs"))
			return xasprintf("%.*s/events", (int)place.left, (const char *)place.at);
		if (cur_equals(type, "debugfs"))
			debugfs = place;
	}
	if (!debugfs.left)
		return NULL;
	return xasprintf("%.*s/tracing/events", (int)debugfs.left, (const char *)debugfs.at);
}

int tracepoint_resolve(int root, struct cursor subsystem, struct cursor name,
                       struct event_spec *ret, struct error *err)
{
	auto_free char *events = find_events(root);
	int64_t id;

	if (!events) {
		err_set(err, 0, "tracepoints need tracefs, which is not mounted");
		return err_fix(
			err,
			"mount -t tracefs nodev /sys/kernel/tracing, or give the "
			"container the host's (-v /sys/kernel/tracing:/sys/kernel/tracing:ro)");
	}

	auto_free char *path =
		xasprintf(".%s/%.*s/%.*s/id", events, (int)subsystem.left,
	                  (const char *)subsystem.at, (int)name.left, (const char *)name.at);

	if (read_number_at(root, path, &id) < 0) {
		if (errno != EACCES && errno != EPERM)
			return err_usage(err, "no such tracepoint; %s lists them", events);
		err_set(err, errno, "cannot read %s", events);
		return err_fix(err, "use sudo");
	}
	ret->type = PERF_TYPE_TRACEPOINT;
	ret->config = (uint64_t)id;
	return 0;
}
