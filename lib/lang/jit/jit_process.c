#include "lang/jit/jit_process.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/number.h"

#define READ_INTERVAL_NS (100 * NS_PER_MS)
/* Most runtimes never write a map. Their samples then stop waiting for one, for a while. */
#define EMPTY_READS_BEFORE_REST 5
#define REST_NS (500 * NS_PER_MS)
/* A JVM lists all its code each time. It is asked often only at first, when most is compiled. */
#define MAX_ATTACH_INTERVAL_NS (2 * NS_PER_S)
/* A sample is written within a second. The rounds that start jobs can be this far apart. */
#define FLUSH_INTERVAL_NS NS_PER_S
#define LONGEST_ROUND_NS (260 * NS_PER_MS)
/* So that listing its code takes at most a quarter of a JVM's time. */
#define RESTS_FOR_EACH_ATTACH 3
/* A JVM that is still starting drops the signal. */
#define MAX_FAILED_ATTACHES 2
/* Only a dump, which holds the machine code too, gets near this. */
#define MAX_FILE_BYTES (4096 * MIB)

#define NO_NAMES ((struct jit_names){ .file = JIT_NO_FILE })

struct jit_job {
	struct job job;
	struct jit_process *process;
	struct jit_target target;
	char *dump_path;
	struct jit_names names[JIT_FORMATS];
	uint64_t wall_offset;
	bool seeks_forebears;
	struct forebear forebears[MAX_FOREBEARS];
	uint64_t written_at; /* of what it has read, on the events' clock; or 0 */
	bool has_more;
	enum jit_gap attach_result;
};

struct jit_process *jit_process_create(struct machine *machine, const struct address_space *space,
                                       bool may_attach)
{
	struct jit_process process = {
		.machine = machine,
		.target = { machine->host.home, space->pid, space->wall_time },
		.reset_time = space->reset_time,
		.wall_offset = space->wall_time - space->time,
		.container = space->container,
		.may_attach = may_attach,
		.names = { NO_NAMES, NO_NAMES },
		.ended_at = UINT64_MAX,
	};

	return xmemdup(&process, sizeof(process));
}

static void job_release(struct job *untyped)
{
	struct jit_job *job = (struct jit_job *)untyped;

	for (int format = 0; format < JIT_FORMATS; format++) {
		close_fd(&job->names[format].file.fd);
		close_fd(&job->names[format].file.directory);
		jit_table_deinit(&job->names[format].table);
	}
	free(job->dump_path);
}

static struct jit_job *new_job(struct jit_process *process, const struct job_class *class)
{
	struct jit_job job = { .job = { .class = class,
		                        .priority = PRIORITY_NORMAL,
		                        .container = process->container,
		                        .subject = SUBJECT_JIT_FILES },
		               .process = process,
		               .target = process->target,
		               .dump_path = process->dump_path ? xstrdup(process->dump_path) : NULL,
		               .names = { NO_NAMES, NO_NAMES },
		               .wall_offset = process->wall_offset,
		               .seeks_forebears = process->seeks_forebears };

	pending_ask(&process->reading);
	return xmemdup(&job, sizeof(job));
}

static void move_names(struct jit_names *to, struct jit_names *from)
{
	for (int format = 0; format < JIT_FORMATS; format++) {
		to[format] = from[format];
		from[format] = NO_NAMES;
	}
}

/* At least 1, which stands for all that came before the events' clock began. */
static uint64_t on_events_clock(const struct jit_job *job, uint64_t wall_ns)
{
	return max_u64(wall_ns, job->wall_offset + 1) - job->wall_offset;
}

/* Returns whether the file has more. */
static bool read_piece(struct jit_job *job, enum jit_format format)
{
	struct machine *machine = job->job.machine;
	struct jit_file *file = &job->names[format].file;
	struct jit_table *table = &job->names[format].table;
	struct jit_piece piece = { .forebears = format == JIT_MAP && job->seeks_forebears
		                                        ? job->forebears
		                                        : NULL };

	if (table->gap || (format == JIT_DUMP && !job->dump_path))
		return false;
	machine->read_jit_file(machine, file, &job->target,
	                       format == JIT_DUMP ? job->dump_path : NULL, &piece);
	/* What was found while the process lived says more. */
	if (piece.gap != JIT_GAP_GONE || !job->names[format].gap)
		job->names[format].gap = piece.gap;
	if (piece.starts_over)
		jit_table_deinit(table);
	if (piece.bytes.len)
		job->written_at = table->listed_by = on_events_clock(job, piece.written_ns);

	struct cursor bytes = buffer_cursor(&piece.bytes);
	uint64_t done = format == JIT_DUMP ? jit_table_add_dump(table, bytes, machine_now(machine))
	                                   : jit_table_add_map(table, bytes);

	buffer_deinit(&piece.bytes);
	file->offset += done;

	enum jit_gap gap = table->gap;

	if (!gap && piece.has_more && !done)
		gap = JIT_GAP_DAMAGED;
	if (!gap && file->offset > MAX_FILE_BYTES)
		gap = JIT_GAP_TOO_LARGE;
	if (gap) {
		jit_table_deinit(table);
		table->gap = gap;
	}
	return piece.has_more && !gap;
}

/* One piece of each file, so that a large one neither keeps the turn nor passes for a stall. */
static void read_run(struct job *untyped)
{
	struct jit_job *job = (struct jit_job *)untyped;

	for (int format = 0; format < JIT_FORMATS; format++)
		job->has_more |= read_piece(job, format);
}

bool jit_process_attaches(const struct jit_process *process)
{
	return process->may_attach && process->runtime == JIT_HOTSPOT &&
	       process->failed_attaches < MAX_FAILED_ATTACHES;
}

/* Samples wait for the JVM's next map, and are lost with the recorder until they are written. So
 * that map should be there just before the profile is next written. */
static uint64_t time_before_flush(const struct jit_process *process, uint64_t now)
{
	uint64_t took_ns = now - process->asked_at;
	uint64_t lead_ns = took_ns + LONGEST_ROUND_NS;
	uint64_t ready_at = now + RESTS_FOR_EACH_ATTACH * took_ns + lead_ns;
	uint64_t flushes = (ready_at - process->flushed_at) / FLUSH_INTERVAL_NS + 1;

	return process->flushed_at + flushes * FLUSH_INTERVAL_NS - lead_ns;
}

static uint64_t next_refresh(const struct jit_process *process)
{
	uint64_t now = machine_now(process->machine);

	if (!jit_process_attaches(process))
		return now + READ_INTERVAL_NS;
	return min_u64(now + min_u64(READ_INTERVAL_NS * process->attaches, MAX_ATTACH_INTERVAL_NS),
	               time_before_flush(process, now));
}

static bool has_no_source(const struct jit_process *process)
{
	return !jit_process_attaches(process) && !process->dump_path &&
	       process->names[JIT_MAP].file.fd < 0;
}

static void start_read(struct jit_process *process);

/* Events tell more exactly than /proc does, so one that is known stays as it is. */
static void add_forebear(struct jit_process *process, const struct forebear *found)
{
	for (struct forebear *at = process->forebears; at < process->forebears + MAX_FOREBEARS;
	     at++) {
		if (!at->fork_time)
			*at = *found;
		if (at->pid == found->pid)
			return;
	}
}

static void take_forebears(struct jit_process *process, struct jit_job *job)
{
	process->seeks_forebears = false;
	for (size_t i = 0; i < MAX_FOREBEARS && job->forebears[i].fork_time; i++) {
		job->forebears[i].fork_time = on_events_clock(job, job->forebears[i].fork_time);
		add_forebear(process, &job->forebears[i]);
	}
}

static void read_finish(struct job *untyped, bool stalled)
{
	struct jit_job *job = (struct jit_job *)untyped;
	struct jit_process *process = job->process;

	process->known_until = process->table_bytes = 0;
	if (stalled) {
		pending_fail(&process->reading, machine_now(process->machine));
		return;
	}
	move_names(process->names, job->names);
	take_forebears(process, job);
	if (job->written_at)
		jit_tickets_see_growth(&process->tickets, job->written_at);
	process->table_bytes =
		process->names[JIT_DUMP].table.bytes + process->names[JIT_MAP].table.bytes;
	if (process->is_over_budget) {
		jit_process_drop_tables(process);
	} else if (job->has_more) {
		start_read(process);
		return;
	}
	process->known_until = process->reading_until;
	for (int format = 0; format < JIT_FORMATS; format++)
		process->names[format].table.listed_since = process->reading_until + 1;
	process->due_at = next_refresh(process);
	process->empty_reads = has_no_source(process) ? process->empty_reads + 1 : 0;
	if (process->empty_reads >= EMPTY_READS_BEFORE_REST)
		process->known_until += REST_NS;
	pending_answer(&process->reading);
}

static void start_read(struct jit_process *process)
{
	static const struct job_class class = { "read JIT names", QUICK_JOB_NS, true,
		                                read_run,         read_finish,  job_release };
	struct jit_job *job = new_job(process, &class);

	move_names(job->names, process->names);
	for (int format = 0; format < JIT_FORMATS; format++)
		job->job.holds_files |=
			job->names[format].file.fd >= 0 || job->names[format].file.directory >= 0;
	machine_submit(process->machine, job);
}

static void attach_run(struct job *untyped)
{
	struct jit_job *job = (struct jit_job *)untyped;

	job->attach_result = untyped->machine->attach_jvm(untyped->machine, &job->target);
}

static void attach_finish(struct job *untyped, bool stalled)
{
	struct jit_job *job = (struct jit_job *)untyped;
	struct jit_process *process = job->process;

	if (stalled) {
		process->failed_attaches++;
		pending_fail(&process->reading, machine_now(process->machine));
		return;
	}
	process->attaches++;
	process->attach_result = job->attach_result;
	if (job->attach_result == JIT_GAP_NONE) {
		/* HotSpot's map is a snapshot, written over the last one. */
		process->names[JIT_MAP].file.read_end = 0;
		process->failed_attaches = 0;
	} else if (job->attach_result != JIT_GAP_JVM_NOT_READY) {
		process->failed_attaches++;
	}
	start_read(process);
}

/* The first that a process maps decides: OpenJ9 has a libjvm.so too. */
static const struct {
	const char *prefix;
	enum jit_runtime runtime;
} signs[] = {
	{ "libj9vm", JIT_OPENJ9 },    { "libjvm.so", JIT_HOTSPOT }, { "libcoreclr", JIT_DOTNET },
	{ "libnode.so", JIT_NODE },   { "node", JIT_NODE },         { "beam.", JIT_ERLANG },
	{ "wasmtime", JIT_WASMTIME },
};

static enum jit_runtime jit_runtime_of(const struct maps *maps)
{
	for (size_t i = 0; i < COUNT_OF(signs); i++) {
		maps_each(mapping, maps) {
			struct cursor name = cur_of_text(base_name(mapping->file->mapping.path));

			if (cur_accept(&name, signs[i].prefix))
				return signs[i].runtime;
		}
	}
	return JIT_OTHER;
}

/* The path of a mapped jit-PID.dump, or NULL. A child's own lies beside the one that it inherits.
 */
static const char *jit_dump_path(const struct maps *maps)
{
	maps_each(mapping, maps) {
		if (fnmatch("jit-*.dump", base_name(mapping->file->mapping.path), 0) == 0)
			return mapping->file->mapping.path;
	}
	return NULL;
}

static void refresh(struct jit_process *process, const struct maps *maps)
{
	/* It is awaited because it keeps a file in the JVM's /tmp while it runs. */
	static const struct job_class class = { "attach",   SLOW_JOB_NS,   true,
		                                attach_run, attach_finish, job_release };
	const char *dump_path = process->dump_path ? NULL : jit_dump_path(maps);

	if (dump_path)
		process->dump_path =
			xstrndup(dump_path, (size_t)(base_name(dump_path) - dump_path));
	process->runtime = jit_runtime_of(maps);
	process->reading_until = process->wanted_until;
	process->asked_at = machine_now(process->machine);
	if (jit_process_attaches(process))
		machine_submit(process->machine, new_job(process, &class));
	else
		start_read(process);
}

struct pending *jit_process_fetch(struct jit_process *process, const struct address_space *space,
                                  bool is_ending)
{
	uint64_t now = machine_now(process->machine);
	struct pending *reading = &process->reading;

	process->sampled_at = now;
	process->wanted_until = max_u64(process->wanted_until, space->time);
	if (pending_is_asked(reading))
		return reading;
	if (space->time <= (is_ending ? process->reading_until : process->known_until) ||
	    process->is_over_budget || pending_is_resting(reading, now))
		return NULL;
	if (is_ending || now >= process->due_at)
		refresh(process, space->maps);
	return reading;
}

static bool is_proven(const struct jit_table *table, const struct jit_code *code,
                      const struct jit_query *query, uint64_t until)
{
	if (!code->listed_by)
		return code->time <= query->first;
	return code->listed_by <= query->listed_by &&
	       (code->listed_by <= query->doubted_after ||
	        !jit_table_has_rival(table, query->pc, until, code));
}

const struct jit_code *jit_process_find(const struct jit_process *process,
                                        const struct jit_query *query, const char **ret_name)
{
	for (int format = 0; format < JIT_FORMATS; format++) {
		const struct jit_table *table = &process->names[format].table;
		uint64_t until = query->takes_later && !table->has_times ? UINT64_MAX : query->last;
		const struct jit_code *code = jit_table_find(table, query->pc, until);

		if (code) {
			*ret_name = is_proven(table, code, query, until)
			                    ? jit_table_name(table, code)
			                    : NULL;
			return code;
		}
	}
	*ret_name = NULL;
	return NULL;
}

/* What is wrong with a file that is there, or else `otherwise`. */
static enum jit_gap file_gap_or(const struct jit_names *names, enum jit_gap otherwise)
{
	if (names->table.gap)
		return names->table.gap;
	return names->gap && names->gap != JIT_GAP_NO_MAP ? names->gap : otherwise;
}

enum jit_gap jit_process_gap(const struct jit_process *process)
{
	const struct jit_names *map = &process->names[JIT_MAP];
	const struct jit_names *dump = &process->names[JIT_DUMP];
	bool has_file = map->file.fd >= 0 || dump->file.fd >= 0;
	enum jit_gap gap = has_file ? JIT_GAP_NOT_LISTED : JIT_GAP_NO_MAP;

	if (process->is_over_budget)
		return JIT_GAP_OVER_BUDGET;
	if (process->reading.state != PENDING_READY)
		return JIT_GAP_STALLED;
	if (process->runtime != JIT_HOTSPOT || dump->file.fd >= 0)
		return file_gap_or(dump, dump->file.fd >= 0 ? gap : file_gap_or(map, gap));
	if (!process->may_attach)
		return map->table.gap ? map->table.gap : JIT_GAP_JVM_NOT_ASKED;
	if (process->attach_result)
		return process->attach_result;
	return file_gap_or(map, has_file ? gap : JIT_GAP_JVM_WROTE_NONE);
}

void jit_process_drop_tables(struct jit_process *process)
{
	for (int format = 0; format < JIT_FORMATS; format++)
		jit_table_deinit(&process->names[format].table);
	jit_tickets_clear(&process->tickets);
	process->table_bytes = 0;
	process->is_over_budget = true;
}

void jit_process_destroy(struct jit_process *process)
{
	jit_process_drop_tables(process);
	for (int format = 0; format < JIT_FORMATS; format++) {
		const struct jit_file *file = &process->names[format].file;

		machine_close(process->machine, file->fd, process->container, SUBJECT_JIT_FILES);
		machine_close(process->machine, file->directory, process->container,
		              SUBJECT_JIT_FILES);
	}
	free(process->dump_path);
	free(process);
}
