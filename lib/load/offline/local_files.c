#include "load/offline/local_files.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/stat.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* What a linker or a copy takes to write a program and give it its name. */
#define WRITING_NS (3 * NS_PER_S)

static uint64_t stamp_ns(struct statx_timestamp stamp)
{
	return (uint64_t)stamp.tv_sec * NS_PER_S + stamp.tv_nsec;
}

static bool stat_regular_file(int fd, struct statx *ret)
{
	return syscall(SYS_statx, fd, "", AT_EMPTY_PATH, STATX_ALL, ret) == 0 &&
	       (ret->stx_mode & S_IFMT) == S_IFREG;
}

/* Without perf's -k, events count from a boot on a clock that drifts, and nothing dates them.
 *
 * A file that was being written for as long as its events last is the one that perf made, and was
 * born before the first of them. For any other there are two guesses. Each is too late where it
 * does not hold, so the earlier one counts: that the events are of this boot, and that the last of
 * them came when the file was last written. Returns false for a guess. */
static bool find_wall_offset(const struct perf_data_source *file, uint64_t *ret)
{
	const struct perf_data *data = &file->data;
	struct statx st;

	*ret = file->wall_offset ? file->wall_offset : clock_ns(CLOCK_REALTIME) - monotonic_ns();
	if (file->wall_offset || !stat_regular_file(file->stream->fd, &st))
		return file->wall_offset != 0;

	uint64_t by_birth = stamp_ns(st.stx_btime) - data->first_time;
	uint64_t by_last_write =
		stamp_ns(st.stx_mtime) - min_u64(data->last_time, stamp_ns(st.stx_mtime));
	bool is_original =
		data->is_surveyed && (st.stx_mask & STATX_BTIME) && by_birth <= by_last_write;

	*ret = is_original ? by_birth : min_u64(*ret, by_last_write);
	return is_original;
}

/* Such a file has had one content under its inode, whenever it was mapped. */
static bool was_written_once(int fd)
{
	struct statx st;

	return stat_regular_file(fd, &st) && (st.stx_mask & STATX_BTIME) &&
	       stamp_ns(st.stx_ctime) - stamp_ns(st.stx_btime) <= WRITING_NS;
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

	bool is_dated = find_wall_offset(file, &own.mapped_ns);

	own.mapped_ns += time;
	locate_file(home, &own, ret);
	if (ret->is_found && (!has_generation(ret->fd, request->mapping.generation) ||
	                      (!is_dated && !was_written_once(ret->fd))))
		close_fd(&ret->fd);
	return ret->fd >= 0;
}
