#include "source/cgroupfs.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/fields.h"
#include "base/number.h"

#define MAX_MOUNTINFO_BYTES (64 * MIB)

/* ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS [TAGS...] - TYPE SOURCE SUPER-OPTIONS */
char *cgroup_find_mount(struct cursor mountinfo, const char *controller)
{
	struct cursor unified = { 0 };

	while (mountinfo.left) {
		struct cursor line = cur_until(&mountinfo, '\n');

		for (int field = 0; field < 4; field++)
			cur_word(&line);

		struct cursor mount_point = cur_word(&line);

		while (line.left && !cur_equals(cur_word(&line), "-"))
			continue;

		struct cursor type = cur_word(&line);

		cur_word(&line);
		if (cur_equals(type, "cgroup") && field_list_has(cur_word(&line), controller))
			return cur_dup(mount_point);
		if (cur_equals(type, "cgroup2") && !unified.left)
			unified = mount_point;
	}
	return unified.left ? cur_dup(unified) : NULL;
}

char *cgroup_own_mount(const char *controller)
{
	auto_buffer struct buffer text = { 0 };

	read_file_at(AT_FDCWD, "/proc/self/mountinfo", MAX_MOUNTINFO_BYTES, &text);
	return cgroup_find_mount(buffer_cursor(&text), controller);
}
