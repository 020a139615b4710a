#include "load/offline/left_maps.h"

#include <sys/stat.h>

#include "base/fd.h"
#include "lang/jit/jit.h"
#include "lang/jit/jit_file.h"
#include "load/offline/offline_machine.h"

static bool is_alive(const struct jit_target *target)
{
	auto_owner struct jit_owner owner;

	return jit_owner_init(&owner, target) == 0;
}

/* Unless the file tells the time of day, its clock is taken for this boot's monotonic one. A file
 * of an earlier boot is then older than its own samples. */
static void read_left_file(struct machine *machine, struct jit_file *file,
                           const struct jit_target *recorded, const char *dump_path,
                           struct jit_piece *ret)
{
	const struct perf_data_source *source = ((struct offline_machine *)machine)->file;
	const struct perf_meta *meta = &source->data.meta;
	uint64_t boot_ns = meta->wall_offset ? 0 : clock_ns(CLOCK_REALTIME) - monotonic_ns();
	uint64_t drift_ns = meta->wall_offset ? 0 : JIT_MAX_DRIFT_NS;
	struct jit_target target = *recorded;
	struct stat st;

	target.alive_ns += boot_ns;
	if (target.began_ns)
		target.began_ns += boot_ns - drift_ns;
	ret->gap = JIT_GAP_NOT_LEFT;
	if (!meta->host || strcmp(meta->host, source->system.nodename) != 0 ||
	    fstat(source->stream->fd, &st) < 0 ||
	    timespec_ns(st.st_mtim) + JIT_MAX_DRIFT_NS < target.alive_ns)
		return;
	ns_home_init(&target.home);
	/* This thread uses paths, so it must enter no container. */
	close_fd(&target.home.mnt);
	/* Times in /proc are of no use without the time of day. */
	ret->forebears = NULL;
	jit_file_read(file, &target, dump_path, ret);
	/* The pid may have passed on since the recording. */
	if (ret->written_ns > timespec_ns(st.st_mtim) && !is_alive(&target))
		ret->gap = JIT_GAP_GONE;
	if (ret->gap) {
		ret->gap = JIT_GAP_NOT_LEFT;
		ret->bytes.len = ret->has_more = 0;
	}
	ret->written_ns += drift_ns - boot_ns;
	ns_home_deinit(&target.home);
}

void left_maps_connect(struct pipeline *pipeline)
{
	pipeline->machine->read_jit_file = read_left_file;
	vec_push(&pipeline->languages,
	         jit_language_create(pipeline->machine, &pipeline->timeline.tasks, JIT_LOOKS_BACK));
}
