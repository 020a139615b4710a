#include "track/needs.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

#define TO_READ_TARGETS                                                                            \
	(CAPABILITY_BIT(DAC_READ_SEARCH) | CAPABILITY_BIT(SYS_PTRACE) |                            \
	 CAPABILITY_BIT(SYS_ADMIN) | CAPABILITY_BIT(SYS_CHROOT) |                                  \
	 CAPABILITY_BIT(CHECKPOINT_RESTORE) | CAPABILITY_BIT(SYSLOG) | CAPABILITY_BIT(PERFMON))
#define TO_WRITE_AS_OTHERS (CAPABILITY_BIT(DAC_OVERRIDE) | CAPABILITY_BIT(FOWNER))

static bool is_ours_to_write(const char *path)
{
	struct stat st;

	return stat(path, &st) < 0 || (st.st_uid == geteuid() && (st.st_mode & S_IWUSR));
}

static bool output_is_ours(const char *path)
{
	if (!path || strcmp(path, "-") == 0)
		return true;

	auto_free char *directory = xstrdup(path);
	auto_free char *old_path = xasprintf("%s.old", path);

	return is_ours_to_write(path) && is_ours_to_write(old_path) &&
	       is_ours_to_write(dirname(directory));
}

uint64_t needed_while_recording(const struct recorder_options *options)
{
	uint64_t needed = TO_READ_TARGETS;

	/* Without it, we may look only into processes that have no capability that we lack. */
	if (!(capabilities_effective() & CAPABILITY_BIT(SYS_PTRACE)))
		return UINT64_MAX;
	/* Docker's default set has only this one of the two that let us read anyone's files. */
	if (!(capabilities_effective() & CAPABILITY_BIT(DAC_READ_SEARCH)))
		needed |= CAPABILITY_BIT(DAC_OVERRIDE);
	if (!output_is_ours(options->path))
		needed |= TO_WRITE_AS_OTHERS;
	if (options->command || options->branch_engine)
		needed |= CAPABILITY_BIT(KILL);
	if (options->branch_engine)
		needed |= CAPABILITY_BIT(IPC_LOCK);
	if (options->jvm_attach)
		needed |= TO_WRITE_AS_OTHERS | CAPABILITY_BIT(CHOWN) | CAPABILITY_BIT(KILL);
	return needed;
}
