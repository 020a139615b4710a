#include "track/jit_process.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"
#include "base/remote.h"
#include "track/locate.h"

#define READ_INTERVAL_NS (100 * NS_PER_MS)
/* Most runtimes never write a map. Their samples then stop waiting for one, for a while. */
#define EMPTY_READS_BEFORE_REST 5
#define REST_NS (500 * NS_PER_MS)
/* A JVM lists all its code each time. It is asked often only at first, when most is compiled. */
#define MAX_ATTACH_INTERVAL_NS (2 * NS_PER_S)
/* A JVM that is still starting drops the signal. */
#define MAX_FAILED_ATTACHES 2
/* Only a dump, which holds the machine code too, gets near this. */
#define MAX_FILE_BYTES (4096 * MIB)

struct jit_job {
	struct job job;
	struct jit_process *process;
	struct jit_target target;
	char *dump_path;
	struct jit_file files[JIT_FORMATS];
	struct jit_piece pieces[JIT_FORMATS];
	bool is_wanted[JIT_FORMATS];
	enum attach_result attach_result;
	bool is_refused;
	bool needs_server;
};

static void job_destroy(struct job *untyped)
{
	struct jit_job *job = (struct jit_job *)untyped;

	for (int format = 0; format < JIT_FORMATS; format++) {
		close_fd(&job->files[format].fd);
		buffer_deinit(&job->pieces[format].bytes);
	}
	free(job->dump_path);
	free(job);
}

/* The job holds the descriptors until it ends, since a stalled one may still use them. */
static struct job *new_job(struct jit_process *process, const struct job_class *class)
{
	struct jit_job job = { .job = { .class = class, .tenant = process->tenant },
		               .process = process,
		               .target = process->target,
		               .needs_server = process->needs_server };

	for (int format = 0; format < JIT_FORMATS; format++) {
		job.files[format] = process->files[format];
		job.is_wanted[format] = !process->tables[format].is_unusable;
		process->files[format] = JIT_NO_FILE;
	}
	if (process->dump_path)
		job.dump_path = xstrdup(process->dump_path);
	else
		job.is_wanted[JIT_DUMP] = false;
	process->is_busy = true;
	return xmemdup(&job, sizeof(job));
}

/* Returns false after a stall. Names that can no longer be kept up would turn wrong. */
static bool end_job(struct jit_job *job, bool stalled)
{
	struct jit_process *process = job->process;

	process->is_busy = false;
	process->is_given_up = stalled;
	for (int format = 0; format < JIT_FORMATS; format++) {
		if (stalled) {
			jit_table_deinit(&process->tables[format]);
		} else {
			process->files[format] = job->files[format];
			job->files[format] = JIT_NO_FILE;
		}
	}
	return !stalled;
}

static void read_run(struct job *untyped)
{
	struct jit_job *job = (struct jit_job *)untyped;

	job->is_refused = !worker_admits(locate_tenant(&job->target.home, job->target.pid));
	if (!job->needs_server)
		remote_begin_haste();
	for (int format = 0; format < JIT_FORMATS; format++) {
		if (job->is_wanted[format] && !job->is_refused)
			jit_file_read(&job->files[format], &job->target,
			              format == JIT_DUMP ? job->dump_path : NULL,
			              &job->pieces[format]);
	}
	job->needs_server |= remote_end_haste();
}

/* Returns whether the file has more. */
static bool parse_piece(struct jit_process *process, int format, const struct jit_piece *piece)
{
	struct jit_table *table = &process->tables[format];
	struct cursor bytes = buffer_cursor(&piece->bytes);

	if (piece->starts_over)
		jit_table_deinit(table);

	uint64_t done = format == JIT_DUMP ? jit_table_add_dump(table, bytes, monotonic_ns())
	                                   : jit_table_add_map(table, bytes);

	process->files[format].offset += done;
	if (table->is_unusable || (piece->has_more && !done) ||
	    process->files[format].offset > MAX_FILE_BYTES) {
		jit_table_deinit(table);
		table->is_unusable = true;
	}
	return piece->has_more && !table->is_unusable;
}

static bool may_attach(const struct jit_process *process)
{
	return process->workers->attacher && process->runtime == JIT_HOTSPOT &&
	       process->failed_attaches < MAX_FAILED_ATTACHES;
}

static uint64_t interval_of(const struct jit_process *process)
{
	if (!may_attach(process))
		return READ_INTERVAL_NS;
	return min_u64(READ_INTERVAL_NS * process->attaches, MAX_ATTACH_INTERVAL_NS);
}

static bool has_no_source(const struct jit_process *process)
{
	return !may_attach(process) && !process->dump_path && process->files[JIT_MAP].fd < 0;
}

static void start_read(struct jit_process *process);

static void read_finish(struct job *untyped, bool stalled)
{
	struct jit_job *job = (struct jit_job *)untyped;
	struct jit_process *process = job->process;

	if (!end_job(job, stalled || job->is_refused))
		return;

	bool has_more = job->needs_server && !process->needs_server;

	process->needs_server = job->needs_server;
	for (int format = 0; format < JIT_FORMATS; format++)
		has_more |= parse_piece(process, format, &job->pieces[format]);
	if (has_more) {
		start_read(process);
		return;
	}
	process->known_until = process->reading_until;
	process->due_at = monotonic_ns() + interval_of(process);
	process->empty_reads = has_no_source(process) ? process->empty_reads + 1 : 0;
	if (process->empty_reads >= EMPTY_READS_BEFORE_REST)
		process->known_until += REST_NS;
}

/* The side-band thread waits for no server: other containers may end meanwhile. */
static void start_read(struct jit_process *process)
{
	static const struct job_class class = { read_run, read_finish, job_destroy };

	worker_submit(process->needs_server ? process->workers->loader
	                                    : process->workers->side_band,
	              new_job(process, &class));
}

static void attach_run(struct job *untyped)
{
	struct jit_job *job = (struct jit_job *)untyped;

	job->attach_result = jit_attach(&job->target);
}

static void attach_finish(struct job *untyped, bool stalled)
{
	struct jit_job *job = (struct jit_job *)untyped;
	struct jit_process *process = job->process;

	if (!end_job(job, stalled))
		return;
	process->attaches++;
	process->attach_result = job->attach_result;
	if (job->attach_result == ATTACH_DONE) {
		/* HotSpot's map is a snapshot, written over the last one. */
		process->files[JIT_MAP].read_end = 0;
		process->failed_attaches = 0;
	} else if (job->attach_result != ATTACH_NOT_READY) {
		process->failed_attaches++;
	}
	start_read(process);
}

void jit_process_refresh(struct jit_process *process)
{
	static const struct job_class class = { attach_run, attach_finish, job_destroy };

	if (process->is_busy || process->is_given_up)
		return;
	process->reading_until = process->wanted_until;
	if (may_attach(process))
		worker_submit(process->workers->attacher, new_job(process, &class));
	else
		start_read(process);
}

/* The last close of a dead container's file tears its file system down, which can take long. */
void jit_process_destroy(struct jit_process *process)
{
	for (int format = 0; format < JIT_FORMATS; format++) {
		close_on_worker(process->workers->loader, process->files[format].fd);
		jit_table_deinit(&process->tables[format]);
	}
	free(process->dump_path);
	free(process);
}
