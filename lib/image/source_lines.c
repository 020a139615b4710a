#include "image/source_lines.h"

#include "base/alloc.h"
#include "base/map.h"

struct answer {
	uint64_t vaddr;
	place_list places; /* it owns their strings */
	bool is_there;
};

struct source_lines {
	struct machine *machine;
	uint32_t container;
	struct dwarf_lines *dwarf; /* NULL while a job has it, and after one has stalled with it */
	struct map answers;        /* by address */
	VEC(struct answer *) unasked;
	struct pending finding;
	bool is_destroyed; /* the job that is under way frees it */
};

struct find_job {
	struct job job;
	struct source_lines *lines;
	struct dwarf_lines *dwarf;
	VEC(struct answer) answers;
};

static void places_deinit(place_list *places)
{
	vec_each(place, places) {
		free((char *)place->function);
		free((char *)place->file);
	}
	vec_free(places);
}

static void find_run(struct job *job)
{
	struct find_job *find = (struct find_job *)job;

	vec_each(answer, &find->answers) {
		dwarf_lines_find(find->dwarf, answer->vaddr, &answer->places);
		vec_each(place, &answer->places)
			*place = (struct source_place){ xstrdup(place->function),
				                        xstrdup(place->file), place->line };
		answer->is_there = true;
	}
}

static void find_finish(struct job *job, bool stalled)
{
	struct find_job *find = (struct find_job *)job;
	struct source_lines *lines = find->lines;

	if (!stalled) {
		lines->dwarf = find->dwarf;
		find->dwarf = NULL;
		vec_each(answer, &find->answers)
			*(struct answer *)map_get(&lines->answers, answer->vaddr) = *answer;
		find->answers.len = 0;
	}
	pending_answer(&lines->finding);
	if (lines->is_destroyed)
		source_lines_destroy(lines);
}

static void find_release(struct job *job)
{
	struct find_job *find = (struct find_job *)job;

	vec_each(answer, &find->answers)
		places_deinit(&answer->places);
	vec_free(&find->answers);
	dwarf_lines_destroy(find->dwarf);
}

static void start_find(struct source_lines *lines)
{
	static const struct job_class class = { "find lines", SLOW_JOB_NS, false,
		                                find_run,     find_finish, find_release };
	struct find_job find = { .job = { .class = &class,
		                          .priority = PRIORITY_SLOW,
		                          .container = lines->container,
		                          .subject = SUBJECT_OWN_MEMORY },
		                 .lines = lines,
		                 .dwarf = lines->dwarf };

	vec_each(answer, &lines->unasked)
		vec_push(&find.answers, **answer);
	lines->unasked.len = 0;
	lines->dwarf = NULL;
	pending_ask(&lines->finding);
	machine_submit(lines->machine, xmemdup(&find, sizeof(find)));
}

struct source_lines *source_lines_create(struct machine *machine, struct dwarf_lines *dwarf,
                                         uint32_t container)
{
	struct source_lines lines = { .machine = machine, .container = container, .dwarf = dwarf };

	return dwarf ? xmemdup(&lines, sizeof(lines)) : NULL;
}

struct pending *source_lines_fetch(struct source_lines *lines, uint64_t vaddr)
{
	struct answer *answer = map_get(&lines->answers, vaddr);

	if (!answer) {
		answer = xmemdup(&(struct answer){ .vaddr = vaddr }, sizeof(*answer));
		map_put(&lines->answers, vaddr, answer);
		vec_push(&lines->unasked, answer);
	}
	if (!answer->is_there && lines->dwarf)
		start_find(lines);
	return !answer->is_there && pending_is_asked(&lines->finding) ? &lines->finding : NULL;
}

const place_list *source_lines_at(const struct source_lines *lines, uint64_t vaddr)
{
	const struct answer *answer = map_get(&lines->answers, vaddr);

	return answer && answer->is_there ? &answer->places : NULL;
}

void source_lines_destroy(struct source_lines *lines)
{
	if (!lines)
		return;
	lines->is_destroyed = true;
	if (pending_is_asked(&lines->finding))
		return;
	map_each(slot, &lines->answers) {
		places_deinit(&((struct answer *)slot->value)->places);
		free(slot->value);
	}
	map_deinit(&lines->answers);
	vec_free(&lines->unasked);
	dwarf_lines_destroy(lines->dwarf);
	free(lines);
}
