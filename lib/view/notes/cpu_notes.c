#include "view/notes/cpu_notes.h"

#include "base/number.h"

static const struct {
	enum doubt doubt;
	const char *reason;
} reasons[] = {
	{ DOUBT_LOSSES, "samples were lost or throttled: record at a lower rate" },
	{ DOUBT_BRIEF_RUNS, "it lacks the time of the lost samples: record with perf events" },
	{ DOUBT_SHORT_THREADS, "the samples miss short threads: record with -G or -a" },
	{ DOUBT_EXITS, "it lacks what short threads take to exit: record with -G or -a" },
	{ DOUBT_DETACHED, "the kernel stopped following a process: record with -G or -a" },
	{ DOUBT_CUT, "the recording is incomplete, and may lack its last samples" },
	{ DOUBT_ONE_MODE, "only one of user mode and the kernel was sampled: record both, as root "
	                  "and without :u or :k" },
	{ DOUBT_BARE_CYCLES,
	  "it is a count of samples of cycles, which can be several times off for "
	  "work in short bursts: record with -e cpu-clock" },
};

static void add_short_threads(const struct profile *profile, const struct filter *filter,
                              struct string_set *notes)
{
	auto_buffer struct buffer note = { 0 };
	struct missed_time missed = cpu_time_missed(profile, filter);

	if (missed.seconds == 0)
		return;
	buffer_printf(&note,
	              "The samples miss %s%.2f s of the %.2f s of CPU time used (%.0f%%), because "
	              "threads ended before their next sample was due. Their code is undercounted: "
	              "record their cgroup with -G, or the machine with -a.",
	              missed.is_estimate ? "about " : "", missed.seconds, missed.used_seconds,
	              missed_percent(missed));
	string_set_add(notes, buffer_text(&note));
}

static unsigned doubts_of(struct cpu_time time)
{
	return cpu_time_is_estimate(time) ? time.doubts : 0;
}

static void add_reasons(const char *subject, unsigned doubts, struct string_set *notes)
{
	for (size_t i = 0; i < COUNT_OF(reasons); i++) {
		auto_buffer struct buffer note = { 0 };

		if (!(doubts & reasons[i].doubt))
			continue;
		buffer_printf(&note, "%s an estimate, because %s.", subject, reasons[i].reason);
		string_set_add(notes, buffer_text(&note));
	}
}

void cpu_figures_init(struct cpu_figures *figures, const struct query *query, bool by_service,
                      uint64_t history_ns)
{
	figures->busy = cpu_time_of_runs(query->profile, query->filter);
	containers_init(&figures->containers, query, by_service, history_ns);
	figures->findings = findings_of(&figures->containers);
}

void cpu_figures_deinit(struct cpu_figures *figures)
{
	containers_deinit(&figures->containers);
	findings_deinit(&figures->findings);
}

void cpu_notes_add(const struct query *query, const struct cpu_figures *figures,
                   struct string_set *notes)
{
	unsigned doubts = doubts_of(figures->busy);

	add_short_threads(query->profile, query->filter, notes);
	vec_each(use, &figures->containers.busy)
		doubts |= doubts_of(use->time);
	add_reasons("A figure of cores with " ESTIMATE_MARK " is", doubts, notes);
}

void cpu_notes_add_for_code(const struct profile *profile, const struct filter *filter,
                            unsigned ignored, struct string_set *notes)
{
	unsigned doubts = doubts_of(cpu_time_of_code(profile, filter)) & ~ignored;

	add_short_threads(profile, filter, notes);
	add_reasons("The CPU time is", doubts & ~(unsigned)DOUBT_SHORT_THREADS, notes);
}
