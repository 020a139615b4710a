#include "replay.h"

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"
#include "export/formats.h"
#include "lang/jit/jit.h"
#include "recording.h"
#include "store/chunk.h"
#include "unwind/arch.h"

#define STACK_START 0x7ffd0000
#define ROUND_NS (25 * MS)

struct queued_event {
	struct link link;
	struct event event;
	struct registers registers;
	uint64_t stack[4];
	struct buffer walked;
};

static void send_all(struct list *queue, struct event_sink sink)
{
	for (struct queued_event *queued; (queued = list_pop(queue)); free(queued)) {
		event_send(sink, &queued->event);
		buffer_deinit(&queued->walked);
	}
}

/* The walkers take turns, and are as far ahead as they can be. */
static void walk_samples_ahead(struct replay *replay)
{
	const struct walk_ahead *ahead = &replay->info.walk_ahead;
	size_t turn = 0;

	for (struct link *link = replay->samples.first; link; link = link->next) {
		struct queued_event *queued = (struct queued_event *)link;

		if (queued->event.type != EVENT_SAMPLE)
			continue;
		ahead->walk(ahead->context, turn++ % replay->info.walkers, &queued->event,
		            &queued->walked);
		queued->event.sample.walked = buffer_cursor(&queued->walked);
	}
}

static void drain(struct source *source, enum drain drain, struct event_sink sink)
{
	struct replay *replay = (struct replay *)source;

	replay->world.has_side_band = false;
	send_all(&replay->side_band, sink);
	if (drain != DRAIN_ROUND)
		return;
	if (replay->info.walkers)
		walk_samples_ahead(replay);
	send_all(&replay->samples, sink);
	event_send(sink, &(struct event){ EVENT_ROUND, .time = replay->world.now });
}

static int start_source(struct source *source, struct error *err)
{
	const struct replay *replay = (struct replay *)source;

	(void)err;
	return replay->world.now < replay->source_ready_at;
}

static void add_fds(struct source *source, enum drain drain, pollfd_list *fds)
{
	(void)source;
	(void)drain;
	(void)fds;
}

static int stop_source(struct source *source, struct event_sink sink, struct error *err)
{
	struct event losses = { EVENT_LOST, .lost = ((struct replay *)source)->closing_losses };

	(void)err;
	drain(source, DRAIN_ROUND, sink);
	if (losses.lost)
		event_send(sink, &losses);
	return 0;
}

static struct fake_process *put_process(struct replay *replay, struct fake_process process)
{
	struct fake_process *own = xmemdup(&process, sizeof(process));

	CHECK(!map_put(&replay->world.processes, process.pid, own));
	return own;
}

void replay_init(struct replay *replay)
{
	static const struct sample_kind kinds[] = {
		[KIND_CLOCK] = { "cpu-clock", { .frequency = 1000, .unit = UNIT_NANOSECONDS } },
		[KIND_OFF_CPU] = { "off-cpu", { .period = 1, .unit = UNIT_WAITING } },
	};

	const char *walkers = getenv("WALKERS");

	*replay = (struct replay){
		.source = { &replay->info, start_source, add_fds, drain, stop_source },
		.info = { .idle_round_ns = 4 * ROUND_NS,
		          .busy_round_ns = ROUND_NS,
		          .news_round_ns = ROUND_NS,
		          .walkers = walkers ? strtoul(walkers, NULL, 10) : 0 },
		.descriptors = open_descriptors(),
	};
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		vec_push(&replay->info.kinds,
		         (struct sample_kind){ xstrdup(kinds[i].name), kinds[i].row, true });
	world_init(&replay->world);
	put_process(replay, (struct fake_process){ .pid = SHELL, .program = "/bin/sh" });
	pipeline_init(&replay->pipeline, &replay->source, &replay->world.machine,
	              &replay->containers);
	vec_push(&replay->pipeline.languages,
	         jit_language_create(&replay->world.machine, &replay->pipeline.timeline.tasks,
	                             JIT_FOLLOWS));
	pipeline_take(&replay->pipeline,
	              &(struct event){ EVENT_CLOCK, .wall_offset = WALL_OFFSET });
	profile_init(&replay->profile);
}

void replay_deinit(struct replay *replay)
{
	world_drop_jobs(&replay->world);
	pipeline_deinit(&replay->pipeline);
	world_deinit(&replay->world);
	source_info_deinit(&replay->info);
	vec_free(&replay->containers);
	profile_deinit(&replay->profile);
	buffer_deinit(&replay->file);
	scene_deinit(&replay->report);
	CHECK_EQ(open_descriptors(), replay->descriptors);
}

void start(struct replay *replay)
{
	struct error err;

	CHECK_EQ(pipeline_start(&replay->pipeline, &err), 0);
	replay->flushed_at = replay->world.now;

	struct host_row host = { .start_time = replay->world.now + WALL_OFFSET, .cpus = 1 };

	pipeline_begin_segment(&replay->pipeline, &replay->profile,
	                       profile_add_host(&replay->profile, host));
}

static void flush(struct replay *replay)
{
	pipeline_flush(&replay->pipeline, replay->flushed_at + WALL_OFFSET,
	               replay->world.now + WALL_OFFSET);
	encoder_flush(&replay->encoder, &replay->profile, &replay->file);
	replay->flushed_at = replay->world.now;
}

void pass(struct replay *replay, uint64_t ns)
{
	for (uint64_t end = replay->world.now + ns; replay->world.now < end;) {
		pipeline_step(&replay->pipeline, min_u64(end, replay->flushed_at + NS_PER_S));
		if (replay->world.now >= replay->flushed_at + NS_PER_S) {
			pipeline_tidy(&replay->pipeline);
			flush(replay);
		}
	}
}

void stop(struct replay *replay)
{
	auto_buffer struct buffer deflated = { 0 };
	struct error err;

	CHECK_EQ(pipeline_stop(&replay->pipeline, &err), 0);
	flush(replay);
	encoder_finish(&replay->encoder, &replay->file);
	chunks_deflate(buffer_cursor(&replay->file), &deflated);
	CHECK_EQ(load_bytes(deflated.bytes, deflated.len, &replay->report.profile, &err), 0);
	CHECK(!replay->report.profile.is_incomplete);
}

void delay_jobs(struct replay *replay, const char *class, uint64_t ns, uint32_t count)
{
	vec_push(&replay->world.delays, (struct delay){ class, ns, count });
}

size_t count_jobs(struct replay *replay, const char *class)
{
	size_t count = 0;

	for (struct cursor log = buffer_cursor(&replay->world.job_log); log.left;)
		count += cur_equals(cur_until(&log, ';'), class);
	return count;
}

static bool is_side_band(enum event_type type)
{
	return type != EVENT_SAMPLE && type != EVENT_BRANCHES && type != EVENT_SWITCH &&
	       type != EVENT_WAKEUP && type != EVENT_LOST && type != EVENT_CLOCK;
}

struct event *tell(struct replay *replay, struct event event)
{
	struct queued_event *queued = xcalloc(1, sizeof(*queued));

	queued->event = event;
	queued->event.time = replay->world.now += NS_PER_US;
	if (is_side_band(event.type) && replay->loses_side_band)
		queued->event.type = EVENT_OTHER;
	list_append(is_side_band(event.type) ? &replay->side_band : &replay->samples,
	            &queued->link);
	replay->world.has_side_band |= is_side_band(event.type);
	return &queued->event;
}

static struct fake_process *process_of(struct replay *replay, uint32_t pid)
{
	return map_get(&replay->world.processes, pid);
}

uint32_t make_container(struct replay *replay, const char *name)
{
	uint32_t box = (uint32_t)replay->world.boxes.len;
	char *cgroup = xasprintf("/boxes/%s", name);

	vec_push(&replay->world.boxes, (struct box){ .cgroup = cgroup });
	if (!replay->lacks_cgroup_ids)
		tell(replay,
		     (struct event){ EVENT_CGROUP, .cgroup = { cgroup_id_of_box(box), cgroup } });
	return box;
}

struct fake_process *do_fork(struct replay *replay, uint32_t parent, uint32_t pid)
{
	struct fake_process child = *process_of(replay, parent);

	child.pid = pid;
	child.jit_map = NULL;
	tell(replay, (struct event){ EVENT_FORK, pid, pid, .parent = { parent, parent } });
	return put_process(replay, child);
}

void do_map(struct replay *replay, uint32_t pid, uint64_t pc, const char *path)
{
	process_of(replay, pid)->has_jit_code |= pc == JIT_PC;
	if (pc == PLUGIN_PC)
		process_of(replay, pid)->at_plugin_pc = path;
	tell(replay,
	     (struct event){ EVENT_MMAP, pid, pid, .mmap = { pc, PROGRAM_BYTES, .path = path } });
}

void do_exec(struct replay *replay, uint32_t pid, const char *program)
{
	struct fake_process *process = process_of(replay, pid);

	*process = (struct fake_process){ .pid = pid, .program = program, .box = process->box };
	tell(replay, (struct event){ EVENT_COMM, pid, pid, .comm = { base_name(program), true } });
	do_map(replay, pid, PROGRAM_PC, program);
}

struct fake_process *run_in(struct replay *replay, uint32_t box, uint32_t pid, const char *program)
{
	do_fork(replay, SHELL, pid)->box = box;
	do_exec(replay, pid, program);
	return process_of(replay, pid);
}

void do_exit(struct replay *replay, uint32_t pid)
{
	free(map_put(&replay->world.ended, pid, map_remove(&replay->world.processes, pid)));
	tell(replay, (struct event){ EVENT_EXIT, pid, pid, .time = 0 });
}

void write_jit_map(struct replay *replay, struct fake_process *process, const char *text)
{
	process->jit_map = text;
	process->jit_written_ns = (replay->world.now += NS_PER_US) + WALL_OFFSET;
}

struct event *sample_at(struct replay *replay, uint32_t pid, uint64_t pc)
{
	const struct unwind_arch *arch = UNWIND_NATIVE;
	struct event *event =
		tell(replay, (struct event){ EVENT_SAMPLE, pid, pid, .kind = KIND_CLOCK });
	struct queued_event *queued = (struct queued_event *)replay->samples.last;

	/* One frame record: no further one, and a return into main. */
	queued->stack[1] = MAIN_PC;
	register_set(&queued->registers, arch->pc, pc);
	register_set(&queued->registers, arch->sp, STACK_START);
	register_set(&queued->registers, arch->saved[SLOT_FRAME_POINTER], STACK_START);
	event->sample = (struct sample_event){
		.pc = pc,
		.period = MS,
		.cgroup_id = replay->lacks_cgroup_ids
		                     ? 0
		                     : cgroup_id_of_box(process_of(replay, pid)->box),
		.has_stack = true,
		.has_user_part = true,
		.registers = &queued->registers,
		.user_stack = cur_make(queued->stack, sizeof(queued->stack)),
		.user_place = { STACK_START, pc },
	};
	return event;
}

void sample(struct replay *replay, uint32_t pid, unsigned count)
{
	while (count--)
		sample_at(replay, pid, HOT_PC);
}

static int by_text(const void *a, const void *b, void *context)
{
	(void)context;
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *sorted_lines(const char *text)
{
	auto_names name_list lines = { 0 };
	struct buffer sorted = { 0 };

	for (struct cursor rest = cur_of_text(text); rest.left;)
		vec_push(&lines, cur_dup(cur_until(&rest, '\n')));
	vec_sort(&lines, by_text, NULL);
	vec_each(line, &lines)
		buffer_printf(&sorted, "%s\n", *line);
	return buffer_text(&sorted);
}

void check_stacks(struct replay *replay, const char *folded)
{
	auto_free char *got = sorted_lines(listed(&replay->report, folded_write));
	auto_free char *expected = sorted_lines(folded);

	CHECK_TEXT(got, expected);
}

void check_report(struct replay *replay, const char *part)
{
	check_report_has(&replay->report, "container,comm,sym", part);
}
