#include "source/kernel_addresses.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "source/refusal.h"

#define KPTR_RESTRICT "/proc/sys/kernel/kptr_restrict"
/* Enough to pass the per-CPU symbols whose addresses really are 0. */
#define KALLSYMS_HEAD_BYTES (16 * KIB)

static bool read_head(struct buffer *ret)
{
	auto_close int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	if (pread_all(fd, buffer_room(ret, KALLSYMS_HEAD_BYTES), KALLSYMS_HEAD_BYTES, 0) < 0)
		return false;
	ret->len = KALLSYMS_HEAD_BYTES;
	return true;
}

bool kernel_addresses_are_readable(void)
{
	auto_buffer struct buffer head = { 0 };

	read_head(&head);
	for (struct cursor rest = buffer_cursor(&head); rest.left;) {
		struct cursor line = cur_until(&rest, '\n');

		if (cur_number(&line, 16))
			return true;
	}
	return false;
}

static const char *remedy(int64_t setting)
{
	struct privileges privileges = privileges_read();
	auto_buffer struct buffer head = { 0 };

	if (!read_head(&head))
		return "/proc/kallsyms cannot be read: mount /proc, with nothing over that file";
	if (setting >= KPTR_HIDDEN_FROM_ALL)
		return "that hides them from root too: on the host, sysctl kernel.kptr_restrict=1, "
		       "and record with CAP_SYSLOG";
	if (privileges.in_user_namespace)
		return "record outside this user namespace, with CAP_SYSLOG";
	return "record with CAP_SYSLOG: use sudo, " GRANT("SYSLOG");
}

char *kernel_addresses_explain(void)
{
	int64_t setting = 0;
	bool is_known = read_number_at(AT_FDCWD, KPTR_RESTRICT, &setting) == 0;
	auto_free char *value = is_known ? xasprintf("%d", (int)setting) : xstrdup("unknown");

	return xasprintf(
		"kernel addresses are hidden, so the recording has no names for the kernel "
		"and its modules (" KPTR_RESTRICT " is %s); %s",
		value, remedy(setting));
}
