/* The text has one block for the threads of a container that have the same state and the same
 * frames, innermost first as in a debugger. The smallest blocks come first, since a pool of idle
 * threads is seldom what is sought. */
#include "view/threads/threads.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/labels.h"
#include "view/names.h"
#include "view/notes/quality.h"
#include "view/walks.h"

#define MAX_LISTED_THREADS 8

struct thread {
	struct sample sample;
	struct task_row task;
	row_id label;
	uint32_t block; /* its text, in the listing's `blocks` */
};

struct listing {
	const struct profile *profile;
	VEC(struct thread) threads;
	struct string_set blocks;
	struct string_set notes;
};

/* The recorder's sample of a thread that it could not read has an address of 0 and no walk. */
static row_id stack_of(const struct thread *thread)
{
	return thread->sample.walk_end == WALK_NOT_TRIED ? 0 : thread->sample.stack;
}

static void put_text_frame(struct buffer *out, const struct profile *profile, row_id frame)
{
	buffer_put_text(out, "    ");
	name_escaped(out, escape_for_terminal, name_frame, profile, frame);
	buffer_put_text(out, " (");
	if (profile_line(profile, profile_frame(profile, frame)->line)->line)
		name_escaped(out, escape_for_terminal, name_source_line, profile, frame);
	else
		name_escaped(out, escape_for_terminal, name_image, profile,
		             profile_frame(profile, frame)->image);
	buffer_put_text(out, ")\n");
}

/* All of a block but its count and its threads. */
static uint32_t add_block(struct listing *listing, const struct thread *thread)
{
	const struct profile *profile = listing->profile;
	auto_buffer struct buffer text = { 0 };

	buffer_printf(&text, "%s in ", profile_string(profile, thread->sample.arguments));
	name_escaped(&text, escape_for_terminal, name_container, profile, thread->label);
	buffer_put_byte(&text, '\n');
	for (row_id id = stack_of(thread); id; id = profile_stack(profile, id)->parent)
		put_text_frame(&text, profile, profile_stack(profile, id)->frame);
	if (!stack_of(thread))
		buffer_put_text(&text, "    [no stack]\n");
	else if (stack_is_cut(&thread->sample))
		buffer_put_text(&text, "    " CUT_FRAME_NAME "\n");
	return string_set_add(&listing->blocks, buffer_text(&text));
}

static int compare_ids(const void *a, const void *b, void *context)
{
	const struct task_row *first = &((const struct thread *)a)->task;
	const struct task_row *second = &((const struct thread *)b)->task;

	(void)context;
	return first->pid != second->pid ? compare_u64(first->pid, second->pid)
	                                 : compare_u64(first->tid, second->tid);
}

static int compare_blocks(const void *a, const void *b, void *context)
{
	const size_t *sizes = context;
	uint32_t first = ((const struct thread *)a)->block;
	uint32_t second = ((const struct thread *)b)->block;

	if (first == second)
		return compare_ids(a, b, NULL);
	return sizes[first] != sizes[second] ? compare_u64(sizes[first], sizes[second])
	                                     : compare_u64(first, second);
}

static void put_block(struct buffer *out, const struct listing *listing,
                      const struct thread *threads, size_t count)
{
	struct cursor text = cur_of_text(listing->blocks.strings.items[threads->block]);
	struct cursor title = cur_until(&text, '\n');

	buffer_printf(out, "%zu thread%s %.*s:", count, count == 1 ? "" : "s", CUR_ARGS(title));
	for (size_t i = 0; i < min_u64(count, MAX_LISTED_THREADS); i++) {
		buffer_put_text(out, i ? ", " : " ");
		name_escaped(out, escape_for_terminal, name_comm, listing->profile,
		             threads[i].sample.task);
		buffer_printf(out, " %" PRIu32 "/%" PRIu32, threads[i].task.pid,
		              threads[i].task.tid);
	}
	if (count > MAX_LISTED_THREADS)
		buffer_printf(out, " and %zu more", count - MAX_LISTED_THREADS);
	buffer_printf(out, "\n%.*s", CUR_ARGS(text));
}

static void put_text(struct buffer *out, struct listing *listing)
{
	auto_free size_t *sizes = xcalloc(listing->threads.len + 1, sizeof(*sizes));

	vec_each(thread, &listing->threads) {
		thread->block = add_block(listing, thread);
		sizes[thread->block]++;
	}
	vec_sort(&listing->threads, compare_blocks, sizes);
	for (size_t at = 0; at < listing->threads.len;) {
		const struct thread *first = &listing->threads.items[at];

		buffer_put_text(out, at ? "\n" : "");
		put_block(out, listing, first, sizes[first->block]);
		at += sizes[first->block];
	}
	for (size_t i = 1; i < listing->notes.strings.len; i++) {
		buffer_put_text(out, i == 1 ? "\n# " : "# ");
		escape_for_terminal(out, listing->notes.strings.items[i]);
		buffer_put_byte(out, '\n');
	}
}

static void put_json_frames(struct buffer *out, const struct profile *profile,
                            const struct thread *thread)
{
	auto_vec VEC(row_id) frames = { 0 };

	for (row_id id = stack_of(thread); id; id = profile_stack(profile, id)->parent)
		vec_push(&frames, profile_stack(profile, id)->frame);
	if (stack_is_cut(&thread->sample))
		buffer_put_text(out, "\"" CUT_FRAME_NAME "\", ");
	while (frames.len) {
		name_escaped(out, escape_for_json, name_frame, profile, frames.items[--frames.len]);
		buffer_put_text(out, frames.len ? ", " : "");
	}
}

static void put_json(struct buffer *out, const struct listing *listing)
{
	const struct profile *profile = listing->profile;

	buffer_put_text(out, "{\"threads\": [");
	vec_each(thread, &listing->threads) {
		buffer_printf(out, "%s\n  {\"pid\": %" PRIu32 ", \"tid\": %" PRIu32 ", \"comm\": ",
		              thread == listing->threads.items ? "" : ",", thread->task.pid,
		              thread->task.tid);
		name_escaped(out, escape_for_json, name_comm, profile, thread->sample.task);
		buffer_put_text(out, ", \"container\": ");
		name_escaped(out, escape_for_json, name_container, profile, thread->label);
		buffer_printf(out, ", \"state\": \"%s\", \"frames\": [",
		              profile_string(profile, thread->sample.arguments));
		put_json_frames(out, profile, thread);
		buffer_put_text(out, "]}");
	}
	buffer_put_text(out, "],\n \"notes\": [");
	for (size_t i = 1; i < listing->notes.strings.len; i++) {
		buffer_put_text(out, i > 1 ? ", " : "");
		escape_for_json(out, listing->notes.strings.items[i]);
	}
	buffer_put_text(out, "]}\n");
}

void threads_write(const struct profile *profile, const struct filter *filter, bool is_json,
                   FILE *out)
{
	auto_free row_id *labels = labels_resolve(profile);
	auto_buffer struct buffer text = { 0 };
	struct listing listing = { .profile = profile };

	string_set_init(&listing.blocks);
	string_set_init(&listing.notes);
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct task_row *task = profile_task(profile, it.sample.task);

		vec_push(&listing.threads,
		         (struct thread){ it.sample, *task, .label = labels[task->container] });
	}
	vec_sort(&listing.threads, compare_ids, NULL);
	/* In the text, the recorder's notes would only repeat what it has said on stderr. */
	for (row_id id = 1; is_json && id < profile_count(profile, TABLE_NOTE); id++)
		string_set_add(&listing.notes,
		               profile_string(profile, profile_note(profile, id)->text));
	quality_add_language_gaps(profile, filter, &listing.notes);
	if (is_json)
		put_json(&text, &listing);
	else
		put_text(&text, &listing);
	fputs(buffer_text(&text), out);
	string_set_deinit(&listing.blocks);
	string_set_deinit(&listing.notes);
	vec_free(&listing.threads);
}
