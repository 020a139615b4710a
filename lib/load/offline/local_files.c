#include "load/offline/local_files.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/stat.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

static uint64_t stamp_ns(struct statx_timestamp stamp)
{
	return (uint64_t)stamp.tv_sec * NS_PER_S + stamp.tv_nsec;
}

/* Without perf's -k, events count from a boot on a clock that drifts, and nothing dates them.
 *
 * A file that was being written for as long as its events last is the one that perf made, and was
 * born before the first of them. For any other there are two estimates. Each is too late where it
 * does not hold, so the earlier one counts: that the events are of this boot, and that the last of
 * them came when the file was last written. */
static uint64_t estimate_wall_offset(const struct perf_data_source *file)
{
	const struct perf_data *data = &file->data;
	uint64_t booted_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns();
	struct statx st;

	if (syscall(SYS_statx, file->stream->fd, "", AT_EMPTY_PATH, STATX_ALL, &st) < 0 ||
	    (st.stx_mode & S_IFMT) != S_IFREG)
		return booted_ns;

	uint64_t by_birth = stamp_ns(st.stx_btime) - data->first_time;
	uint64_t by_last_write =
		stamp_ns(st.stx_mtime) - min_u64(data->last_time, stamp_ns(st.stx_mtime));

	if (data->is_surveyed && (st.stx_mask & STATX_BTIME) && by_birth <= by_last_write)
		return by_birth;
	return min_u64(booted_ns, by_last_write);
}

/* A number that is used again gets a new generation, where the file system keeps one. */
static bool has_generation(int fd, uint32_t mapped)
{
	long found = 0;

	return !mapped || ioctl(fd, (int)FS_IOC_GETVERSION, &found) < 0 ||
	       (uint32_t)found == mapped;
}

bool local_file_find(const struct ns_home *home, const struct perf_data_source *file,
                     const struct locate_request *request, struct located_file *ret)
{
	const char *host = file->data.meta.host;
	/* The mappings that perf found when it began have no time. */
	uint64_t time = max_u64(request->mapped_ns - file->wall_offset, file->data.first_time);
	struct locate_request own = { request->mapping, .mapper.shares_our_mounts = true };

	if (!request->mapping.inode || !host || strcmp(host, file->system.nodename) != 0)
		return false;
	own.mapped_ns = time + (file->wall_offset ? file->wall_offset : estimate_wall_offset(file));
	locate_file(home, &own, ret);
	if (ret->is_found && !has_generation(ret->fd, request->mapping.generation))
		close_fd(&ret->fd);
	return ret->fd >= 0;
}
