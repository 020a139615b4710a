/* Folded stacks, as flamegraph.pl reads them: "container;comm;outermost;...;innermost COUNT".
 * Stacks that differ only in addresses read the same, so they are first merged into paths of
 * labels. Lines come in the order of their first samples. */
#include "export/formats.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/escape.h"
#include "view/labels.h"
#include "view/names.h"
#include "view/summary.h"
#include "view/tally.h"
#include "view/walks.h"

struct path {
	uint32_t parent;
	uint32_t label;
};

/* Two paths, written one after the other. */
struct line {
	uint32_t task;
	uint32_t stack;
	uint32_t is_cut;
};

struct folder {
	const struct profile *profile;
	struct string_set labels;
	struct row_set paths;
	struct buffer raw;
	struct buffer text;
	VEC(uint32_t) pending; /* labels of the line being written, innermost first */
};

static void frame_label(const struct profile *profile, row_id frame, struct buffer *out)
{
	name_frame_or_image(profile, frame, out);
	if (frame_is_kernel(profile, frame))
		buffer_put_text(out, "_[k]");
}

static uint32_t add_label(struct folder *folder, name_fn name, row_id id)
{
	folder->raw.len = 0;
	folder->text.len = 0;
	name(folder->profile, id, &folder->raw);
	/* The format has no way to quote its separator. */
	for (size_t i = 0; i < folder->raw.len; i++) {
		if (folder->raw.bytes[i] == ';')
			folder->raw.bytes[i] = ':';
	}
	escape_for_terminal(&folder->text, buffer_text(&folder->raw));
	return string_set_add(&folder->labels, buffer_text(&folder->text));
}

static uint32_t add_path(struct folder *folder, uint32_t parent, uint32_t label)
{
	return row_set_add(&folder->paths, &(struct path){ parent, label });
}

static uint32_t *paths_of_tasks(struct folder *folder)
{
	row_id count = profile_count(folder->profile, TABLE_TASK);
	auto_free row_id *containers = labels_resolve(folder->profile);
	uint32_t *paths = xcalloc(count, sizeof(*paths));

	for (row_id task = 0; task < count; task++) {
		row_id container = containers[profile_task(folder->profile, task)->container];
		uint32_t root = add_path(folder, 0, add_label(folder, name_container, container));

		paths[task] = add_path(folder, root, add_label(folder, name_comm, task));
	}
	return paths;
}

static uint32_t *paths_of_stacks(struct folder *folder)
{
	row_id frame_count = profile_count(folder->profile, TABLE_FRAME);
	row_id stack_count = profile_count(folder->profile, TABLE_STACK);
	auto_free uint32_t *labels = xcalloc(frame_count, sizeof(*labels));
	uint32_t *paths = xcalloc(stack_count, sizeof(*paths));

	for (row_id frame = 0; frame < frame_count; frame++)
		labels[frame] = add_label(folder, frame_label, frame);
	for (row_id id = 1; id < stack_count; id++) {
		const struct stack_row *stack = profile_stack(folder->profile, id);

		paths[id] = add_path(folder, paths[stack->parent], labels[stack->frame]);
	}
	return paths;
}

static void tally_lines(struct folder *folder, const struct filter *filter, struct tally *lines)
{
	auto_free uint32_t *tasks = paths_of_tasks(folder);
	auto_free uint32_t *stacks = paths_of_stacks(folder);

	for (struct sample_iter it = sample_log_iter(&folder->profile->samples);
	     sample_next(&it);) {
		struct line line = { tasks[it.sample.task], stacks[it.sample.stack],
			             stack_is_cut(&it.sample) };

		if (filter_passes(filter, &it.sample))
			tally_add(lines, &line, amount_of_sample(folder->profile, &it.sample));
	}
}

static void push_labels(struct folder *folder, uint32_t id)
{
	while (id) {
		const struct path *path = row_set_at(&folder->paths, id);

		vec_push(&folder->pending, path->label);
		id = path->parent;
	}
}

/* The highest rate at which CPU time was sampled, if samples differ in the time that they stand
 * for: there are several rates, the periods of cycles, or ptrace's weights. Else 0. */
static double common_rate(const struct profile *profile, const struct filter *filter)
{
	double highest = 0;
	bool differs = summary_traits(profile).of_any & RUN_USES_PTRACE;

	for (row_id id = 1; id < profile_count(profile, TABLE_EVENT); id++) {
		const struct event_row *event = profile_event(profile, id);
		double rate = event->frequency;

		if (!filter->event_passes[id])
			continue;
		if (event->unit == UNIT_NANOSECONDS && event->period)
			rate = NS_PER_S / (double)event->period;
		if (rate == 0 || (event->unit != UNIT_NANOSECONDS && event->unit != UNIT_CYCLES))
			return 0;
		differs |= (highest > 0 && rate != highest) ||
		           (event_counted_cycles(event) && profile->accounts.rows.len);
		highest = rate > highest ? rate : highest;
	}
	return differs ? highest : 0;
}

static bool samples_weigh_alike(const struct tally *lines)
{
	const struct amount *last = &lines->amounts.items[lines->amounts.len - 1];

	vec_each(line, &lines->amounts) {
		if (line->weight * (double)last->samples != last->weight * (double)line->samples)
			return false;
	}
	return true;
}

/* The weight that a count of one stands for, or 0 if it stands for a sample. Another tool's profile
 * may state no rate, and then only its weights say what its samples are worth. */
static double weight_of_one(const struct profile *profile, const struct filter *filter,
                            const struct tally *lines)
{
	if (filter->off_cpu)
		return NS_PER_US;
	for (row_id id = 1; id < profile_count(profile, TABLE_EVENT); id++) {
		const struct event_row *event = profile_event(profile, id);

		if (!filter->event_passes[id])
			continue;
		if (event->has_fractions)
			return MILLIONTHS;
		if (event_weighs_sizes(event) ||
		    (!event->period && !event->frequency && !samples_weigh_alike(lines)))
			return 1;
	}
	return 0;
}

/* Many lines stand for less than one sample, and must not all round the same way. */
static double round_with_carry(double count, double *carried)
{
	double exact = count + *carried;
	double whole = exact < (double)INT64_MAX ? (double)(int64_t)(exact + 0.5) : exact;

	*carried = exact - whole;
	return whole;
}

static void write_line(struct folder *folder, const struct line *line, double count, int decimals,
                       FILE *out)
{
	push_labels(folder, line->stack);
	if (line->is_cut)
		vec_push(&folder->pending, string_set_add(&folder->labels, CUT_FRAME_NAME));
	push_labels(folder, line->task);
	while (folder->pending.len) {
		uint32_t label = folder->pending.items[--folder->pending.len];

		fputs(folder->labels.strings.items[label], out);
		fputc(folder->pending.len ? ';' : ' ', out);
	}
	fprintf(out, "%.*f\n", decimals, count);
}

void folded_write(const struct profile *profile, const struct filter *filter, FILE *out)
{
	struct folder folder = { .profile = profile };
	double rate = common_rate(profile, filter);
	double carried = 0;
	struct tally lines;

	string_set_init(&folder.labels);
	row_set_init(&folder.paths, sizeof(struct path));
	tally_init(&lines, sizeof(struct line));
	tally_lines(&folder, filter, &lines);

	double unit = weight_of_one(profile, filter, &lines);

	for (uint32_t i = 1; i < lines.amounts.len; i++) {
		struct amount amount = lines.amounts.items[i];
		double count = unit > 0 ? amount.weight / unit : (double)amount.samples;

		if (rate > 0)
			count = round_with_carry(amount.cpu_seconds * rate, &carried);
		if (rate == 0 || count > 0)
			write_line(&folder, row_set_at(&lines.keys, i), count,
			           unit == MILLIONTHS ? 6 : 0, out);
	}
	tally_deinit(&lines);
	string_set_deinit(&folder.labels);
	row_set_deinit(&folder.paths);
	buffer_deinit(&folder.raw);
	buffer_deinit(&folder.text);
	vec_free(&folder.pending);
}
