/* /proc is read later than the samples were taken, and may show mappings whose events are still in
 * a ring. So a difference counts only once those have been applied, and only for mappings that they
 * have left alone. */
#include "process/maps_checker.h"

#include "base/alloc.h"
#include "process/maps_diff.h"

#define SAMPLES_BETWEEN_CHECKS 1000
/* Each reading is followed by a rest. First samples may run up a debt of rest, since programs load
 * their files in bursts. */
#define REST_NS (250 * NS_PER_MS)
#define MAX_DEBT_NS (2 * NS_PER_S)
/* The round under way may miss an event. The next one drains it, and on a kernel without our clock
 * only the third reaches its time. */
#define ROUNDS_UNTIL_APPLIED 3

struct finding {
	struct maps_check *check;
	struct maps *known; /* when the reading started; it keeps the diff's files */
	struct maps_diff diff;
	unsigned rounds;
};

struct check_job {
	struct job job;
	struct maps_checker *checker;
	struct finding *finding;
	bool compares_text;
	struct proc_snapshot snapshot;
	size_t text_len;
};

static void make_due(struct maps_checker *checker, struct maps_check *check)
{
	if (check->is_due)
		return;
	check->is_due = true;
	pending_ask(&check->answer);
	vec_push(&checker->due, maps_check_ref(check));
}

static struct maps_check *check_of(struct maps_checker *checker, struct process *process)
{
	struct maps_check fresh = { .refs = 1, .pid = process->pid };

	if (process->check)
		return process->check;
	process->check = xmemdup(&fresh, sizeof(fresh));
	make_due(checker, process->check);
	return process->check;
}

static bool owes_at_most(struct maps_checker *checker, const struct maps_check *check, uint64_t ns)
{
	return check->paid_at <= machine_now(checker->machine) + ns;
}

struct check_ticket maps_checker_count(struct maps_checker *checker, struct process *process,
                                       uint32_t container, uint64_t user_pc)
{
	if (checker->is_needless || !checker->machine->read_maps || !process->maps)
		return (struct check_ticket){ 0 };

	struct maps_check *check = check_of(checker, process);
	const struct mapping *mapping = user_pc ? maps_find(process->maps, user_pc) : NULL;

	check->container = container;
	/* A JIT makes new anonymous mappings all the time. */
	if (mapping && !mapping->file->was_checked && mapping->file->kind != IMAGE_ANONYMOUS &&
	    owes_at_most(checker, check, MAX_DEBT_NS)) {
		mapping->file->was_checked = true;
		make_due(checker, check);
	}
	if (++check->samples % SAMPLES_BETWEEN_CHECKS == 0 && owes_at_most(checker, check, 0))
		make_due(checker, check);
	if (process->doubted_at) {
		make_due(checker, check);
		check->needed_reading = check->started + 1;
	}

	uint64_t reading = check->started + check->is_due;

	return (struct check_ticket){ reading > check->answered ? check : NULL, reading,
		                      process->doubted_at };
}

/* NULL if it has gone on to another program, or has been forgotten. */
static struct process *process_of(const struct maps_checker *checker,
                                  const struct maps_check *check)
{
	struct process *process = map_get(&checker->tasks->processes, check->pid);

	return process && process->check == check ? process : NULL;
}

static void answer(struct maps_check *check)
{
	check->answered = check->started;
	pending_answer(&check->answer);
	if (check->is_due)
		pending_ask(&check->answer);
}

static void finding_destroy(struct finding *finding)
{
	maps_diff_deinit(&finding->diff);
	maps_unref(finding->known);
	maps_check_unref(finding->check);
	free(finding);
}

/* Takes out what is left of the part. Each event's mapping has a file of its own. */
static void remove_part(struct process *process, const struct mapping *part, struct maps **removed)
{
	for (uint64_t pc = part->start_pc; pc < part->end_pc;) {
		const struct mapping *next = maps_first_ending_after(process->maps, pc);

		if (!next || next->start_pc >= part->end_pc)
			return;

		struct mapping left = mapping_part(next, max_u64(pc, next->start_pc),
		                                   min_u64(next->end_pc, part->end_pc));

		pc = left.end_pc;
		if (left.file != part->file)
			continue;
		if (removed)
			maps_insert(removed, left);
		maps_remove(&process->maps, left.start_pc, left.end_pc);
	}
}

static void correct(struct process *process, const struct finding *finding)
{
	struct maps_check *check = finding->check;

	vec_each(part, &finding->diff.replaced)
		remove_part(process, part, &check->replaced);
	/* Samples that wait for the next reading may lie there, and it has to judge them. */
	if (check->is_due)
		return;
	vec_each(part, &finding->diff.gone)
		remove_part(process, part, NULL);
}

/* A scan then fills in the code that is missing. */
static void apply(struct maps_checker *checker, struct finding *finding)
{
	struct process *process = process_of(checker, finding->check);

	if (process) {
		correct(process, finding);
		vec_each(range, &finding->diff.unknown)
			process->wants_scan |=
				!maps_overlap(process->maps, range->start_pc, range->end_pc);
	}
	finding->check->is_running = false;
	answer(finding->check);
	finding_destroy(finding);
}

static void check_run(struct job *job)
{
	struct check_job *read = (struct check_job *)job;

	read->text_len =
		job->machine->read_maps(job->machine, read->compares_text, &read->snapshot);
}

static void check_release(struct job *job)
{
	proc_snapshot_deinit(&((struct check_job *)job)->snapshot);
}

static void submit(struct maps_checker *checker, struct finding *finding, bool compares_text);
static void start_due(struct maps_checker *checker);

static void take_reading(struct maps_checker *checker, const struct check_job *read)
{
	struct finding *finding = read->finding;
	struct maps_check *check = finding->check;
	struct maps_diff *diff = &finding->diff;

	check->paid_at = max_u64(check->paid_at, machine_now(checker->machine)) + REST_NS +
	                 read->text_len * MAPS_REST_NS_PER_BYTE;
	maps_diff_init(diff, finding->known, &read->snapshot);
	if (diff->confirms && check->started <= check->needed_reading) {
		maps_unref(check->confirmed);
		check->confirmed = maps_ref(finding->known);
		check->confirmed_by = check->started;
	}
	if (diff->may_be_moved_text && !read->compares_text) {
		maps_diff_deinit(diff);
		submit(checker, finding, true);
	} else if (checker->has_all_events || !(diff->gone.len || diff->unknown.len)) {
		apply(checker, finding);
	} else {
		vec_push(&checker->findings, finding);
		if (!diff->replaced.len)
			answer(check);
	}
}

static void check_finish(struct job *job, bool stalled)
{
	struct check_job *read = (struct check_job *)job;

	if (stalled)
		apply(read->checker, read->finding);
	else
		take_reading(read->checker, read);
	if (read->checker->has_all_events)
		start_due(read->checker);
}

static void submit(struct maps_checker *checker, struct finding *finding, bool compares_text)
{
	static const struct job_class class = { "check maps", QUICK_JOB_NS, false,
		                                check_run,    check_finish, check_release };
	uint32_t pid = finding->check->pid;
	struct check_job read = {
		.job = { .class = &class,
		         .priority = PRIORITY_NORMAL,
		         .container = finding->check->container,
		         .subject = pid },
		.checker = checker,
		.finding = finding,
		.compares_text = compares_text,
		.snapshot.pid = pid,
	};

	machine_submit(checker->machine, xmemdup(&read, sizeof(read)));
}

/* Takes the reference. Most short-lived processes have ended by now, and cost no job. */
static void start(struct maps_checker *checker, struct maps_check *check)
{
	const struct process *process = process_of(checker, check);
	struct finding *finding = xmalloc(sizeof(*finding));

	*finding = (struct finding){ .check = check };
	check->is_due = false;
	check->is_running = true;
	check->started++;
	if (!process || !process->living_threads) {
		apply(checker, finding);
		return;
	}
	finding->known = maps_ref(process->maps);
	submit(checker, finding, false);
}

/* A process can stay in doubt for long, and each of its samples then asks for a reading. */
static bool must_rest(struct maps_checker *checker, const struct maps_check *check)
{
	return check->needed_reading > check->started && !checker->has_all_events &&
	       !owes_at_most(checker, check, MAX_DEBT_NS);
}

static void start_due(struct maps_checker *checker)
{
	auto_vec check_list due = checker->due;

	checker->due = (check_list){ 0 };
	vec_each(check, &due) {
		if ((*check)->is_running || must_rest(checker, *check))
			vec_push(&checker->due, *check);
		else
			start(checker, *check);
	}
}

/* Readings start only now, so that one serves all the files that a round's samples have shown. */
void maps_checker_end_round(struct maps_checker *checker, bool is_last)
{
	size_t kept = 0;

	checker->has_all_events = is_last;
	vec_each(finding, &checker->findings) {
		if (is_last || ++(*finding)->rounds == ROUNDS_UNTIL_APPLIED)
			apply(checker, *finding);
		else
			checker->findings.items[kept++] = *finding;
	}
	checker->findings.len = kept;
	start_due(checker);
}

void maps_checker_deinit(struct maps_checker *checker)
{
	vec_each(finding, &checker->findings)
		finding_destroy(*finding);
	vec_each(check, &checker->due)
		maps_check_unref(*check);
	vec_free(&checker->findings);
	vec_free(&checker->due);
}
