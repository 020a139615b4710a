/* A node is a parent, a label and a place, and is interned, so stacks that read the same fall into
 * one path whatever their addresses. Below the root come the container and the command, then the
 * frames from the outermost in. A sample is added to one cell: its innermost node, in its slot.
 * Whoever draws the graph sums the cells upwards. */
#include "view/flame/flame.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/number.h"
#include "view/cpu_time.h"
#include "view/diff/diff_headline.h"
#include "view/labels.h"
#include "view/summary.h"
#include "view/walks.h"

/* The samples of one profile on their way into the tree. */
struct builder {
	struct flame *flame;
	const struct profile *profile;
	row_id *containers;
	uint32_t *task_nodes;           /* 0 until first needed */
	struct flame_node *frame_nodes; /* likewise; they have no parents */
	struct row_set starts;          /* of struct start */
	VEC(uint32_t) ends;             /* the innermost node for each start */
	VEC(row_id) frames;
};

struct start {
	uint32_t node;
	row_id stack;
};

/* What was renamed goes by its new name on both sides. An object stands in brackets. */
static void rename_if_paired(const pair_list *pairs, enum flame_kind kind, struct buffer *name)
{
	const char *key = kind == FLAME_CONTAINER ? "container" : "comm";
	bool is_object = kind != FLAME_CONTAINER && kind != FLAME_COMMAND;
	struct cursor bare = buffer_cursor(name);

	if (is_object && !(cur_accept(&bare, "[") && cur_accept_suffix(&bare, "]")))
		return;

	auto_free char *text = cur_dup(bare);
	const struct diff_pair *pair = diff_pair_of(pairs, is_object ? "dso" : key, text);

	if (!pair)
		return;
	name->len = 0;
	buffer_printf(name, is_object ? "[%s]" : "%s", pair->names[DIFF_NEW]);
}

static uint32_t add_label(struct builder *builder, enum flame_kind kind, name_fn name, row_id id)
{
	auto_buffer struct buffer raw = { 0 };
	auto_buffer struct buffer label = { 0 };

	name(builder->profile, id, &raw);
	if (builder->flame->diff)
		rename_if_paired(&builder->flame->diff->pairs, kind, &raw);
	buffer_put_byte(&label, kind);
	escape_for_terminal(&label, buffer_text(&raw));
	return string_set_add(&builder->flame->labels, buffer_text(&label));
}

static uint32_t add_node(struct builder *builder, uint32_t parent, uint32_t label)
{
	return row_set_add(&builder->flame->nodes, &(struct flame_node){ parent, label, 0 });
}

static void name_box(const struct profile *profile, row_id frame, struct buffer *out)
{
	name_frame_or_image(profile, frame, out);
	name_inlining(profile, frame, out);
}

static enum flame_kind kind_of(const struct profile *profile, row_id frame)
{
	static const char by_language[] = {
		[LANGUAGE_NATIVE] = FLAME_NATIVE, [LANGUAGE_PYTHON] = FLAME_PYTHON,
		[LANGUAGE_RUBY] = FLAME_RUBY,     [LANGUAGE_PHP] = FLAME_PHP,
		[LANGUAGE_JAVA] = FLAME_JAVA,     [LANGUAGE_JS] = FLAME_JS,
	};
	const struct image_row *image =
		profile_image(profile, profile_frame(profile, frame)->image);

	if (frame_is_kernel(profile, frame))
		return FLAME_KERNEL;
	if (frame_is_interpreted(profile, frame) && image->language < sizeof(by_language))
		return by_language[image->language];
	return image->kind == IMAGE_ANONYMOUS ? FLAME_JIT : FLAME_NATIVE;
}

/* The line in the frame's own function, and not in one that was inlined there; or nothing. */
static void name_place(const struct profile *profile, row_id frame, struct buffer *out)
{
	row_id id = profile_frame(profile, frame)->line;
	const struct line_row *line = profile_line(profile, id);

	if (lines_nest_too_deeply(profile, id))
		return;
	while (line->caller && !frame_is_inlined(profile, frame))
		line = profile_line(profile, line->caller);
	if (line->file)
		name_path(profile_string(profile, line->file), out);
	if (line->file && line->line)
		buffer_printf(out, ":%" PRIu32, line->line);
}

static uint32_t add_frame(struct builder *builder, uint32_t parent, row_id frame)
{
	struct flame_node *node = &builder->frame_nodes[frame];

	if (!node->label) {
		auto_buffer struct buffer place = { 0 };

		if (builder->flame->has_places)
			name_escaped(&place, escape_for_terminal, name_place, builder->profile,
			             frame);
		node->place = string_set_add(&builder->flame->places, buffer_text(&place));
		node->label = add_label(builder, kind_of(builder->profile, frame), name_box, frame);
	}
	return row_set_add(&builder->flame->nodes,
	                   &(struct flame_node){ parent, node->label, node->place });
}

static uint32_t node_of_task(struct builder *builder, row_id task)
{
	row_id container = builder->containers[profile_task(builder->profile, task)->container];
	uint32_t *node = &builder->task_nodes[task];

	if (*node)
		return *node;
	if (builder->flame->has_containers)
		*node = add_node(builder, 0,
		                 add_label(builder, FLAME_CONTAINER, name_container, container));
	if (builder->flame->has_commands)
		*node = add_node(builder, *node,
		                 add_label(builder, FLAME_COMMAND, name_comm, task));
	return *node;
}

static uint32_t add_stack(struct builder *builder, struct start start)
{
	uint32_t node = start.node;

	for (row_id id = start.stack; id; id = profile_stack(builder->profile, id)->parent)
		vec_push(&builder->frames, profile_stack(builder->profile, id)->frame);
	while (builder->frames.len)
		node = add_frame(builder, node, builder->frames.items[--builder->frames.len]);
	return node;
}

static uint32_t node_of_sample(struct builder *builder, const struct sample *sample)
{
	struct start start = { node_of_task(builder, sample->task), sample->stack };

	/* The label's first byte is FLAME_CUT. */
	if (stack_is_cut(sample))
		start.node = add_node(builder, start.node,
		                      string_set_add(&builder->flame->labels, "x" CUT_FRAME_NAME));

	uint32_t index = row_set_add(&builder->starts, &start);

	if (index == builder->ends.len)
		vec_push(&builder->ends, add_stack(builder, start));
	return builder->ends.items[index];
}

static void describe(struct buffer *out, const struct profile *profile, const struct filter *filter,
                     row_id event, uint64_t samples)
{
	struct summary summary = summary_of(profile);

	if (summary.start_time) {
		name_date(max_u64(summary.start_time, filter->first_time), out);
		buffer_printf(
			out, " · %.1f s · ",
			summary_seconds_between(profile, filter->first_time, filter->last_time));
	}
	buffer_printf(out, "%" PRIu64 " samples", samples);
	if (samples && strcmp(profile_string(profile, profile_event(profile, event)->name),
	                      COUNTS_EVENT) != 0) {
		buffer_put_text(out, " of ");
		name_event(profile, event, out);
	}
	if (samples < filter->candidates)
		buffer_printf(out, ", filtered from %" PRIu64, filter->candidates);

	if (summary.lost_samples)
		buffer_printf(out, " · %" PRIu64 " lost", summary.lost_samples);
	if (profile->is_incomplete)
		buffer_put_text(out, " · incomplete recording");
}

static void add_square(struct flame *flame, uint32_t cell, double square)
{
	while (flame->squares.len <= cell)
		vec_push(&flame->squares, 0);
	flame->squares.items[cell] += square;
}

static void add_samples(struct flame *flame, const struct profile *profile,
                        const struct filter *filter, enum diff_which side)
{
	auto_free row_id *containers = labels_resolve(profile);
	auto_free uint32_t *tasks = xcalloc(profile_count(profile, TABLE_TASK), sizeof(*tasks));
	auto_free struct flame_node *frames =
		xcalloc(profile_count(profile, TABLE_FRAME), sizeof(*frames));
	struct builder builder = { .flame = flame,
		                   .profile = profile,
		                   .containers = containers,
		                   .task_nodes = tasks,
		                   .frame_nodes = frames };
	uint64_t samples = 0;
	row_id event = 0;

	row_set_init(&builder.starts, sizeof(struct start));
	vec_push(&builder.ends, 0);
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		if (!filter_passes(filter, &it.sample))
			continue;

		struct flame_cell cell = { node_of_sample(&builder, &it.sample), side };

		if (!flame->diff)
			cell.slot = flame_slot_of(&flame->slots, &it.sample);

		uint32_t at =
			tally_add(&flame->cells, &cell, amount_of_sample(profile, &it.sample));

		if (flame->diff)
			add_square(flame, at, sample_squared_weight(&it.sample));
		event = it.sample.event;
		samples += sample_count(&it.sample);
	}
	describe(&flame->subtitle, profile, filter, event, samples);
	row_set_deinit(&builder.starts);
	vec_free(&builder.ends);
	vec_free(&builder.frames);
}

static void init_empty(struct flame *flame, const struct filter *filter)
{
	*flame = (struct flame){ .is_off_cpu = filter->off_cpu, .is_memory = filter->memory };
	string_set_init(&flame->labels);
	string_set_init(&flame->places);
	row_set_init(&flame->nodes, sizeof(struct flame_node));
	tally_init(&flame->cells, sizeof(struct flame_cell));
}

static void escape_in_place(struct buffer *text)
{
	auto_buffer struct buffer raw = *text;

	*text = (struct buffer){ 0 };
	escape_for_terminal(text, buffer_text(&raw));
	buffer_text(text);
}

void flame_init(struct flame *flame, const struct profile *profile, const struct filter *filter,
                bool has_places)
{
	init_empty(flame, filter);
	flame->has_places = has_places;
	flame->has_containers = true;
	flame->has_commands = true;
	if (!summary_list_hosts(profile, &flame->title))
		buffer_put_text(&flame->title, "Flame graph");
	flame_slots_init(&flame->slots, profile, filter);
	add_samples(flame, profile, filter, DIFF_OLD);
	if (cpu_time_is_estimate(cpu_time_of_code(profile, filter)))
		buffer_put_text(&flame->subtitle, " · " ESTIMATE_REMARK);
	escape_in_place(&flame->title);
	escape_in_place(&flame->subtitle);
}

void flame_init_diff(struct flame *flame, const char *title, const struct diff *diff)
{
	const struct diff_side *old = &diff->sides[DIFF_OLD];
	const struct diff_side *new = &diff->sides[DIFF_NEW];

	init_empty(flame, old->filter);
	flame->diff = diff;
	flame->has_containers = sort_keys_have(&diff->keys, "container");
	flame->has_commands = sort_keys_have(&diff->keys, "comm");
	add_samples(flame, old->profile, old->filter, DIFF_OLD);
	buffer_put_text(&flame->subtitle, " → ");
	add_samples(flame, new->profile, new->filter, DIFF_NEW);
	buffer_printf(&flame->title, "%s%s", title, diff_has_time(diff) ? ": " : "");
	diff_put_headline(diff, &flame->title);
	diff_put_remarks(diff, &flame->remarks);
	if (!diff->scale.is_share &&
	    (cpu_time_is_estimate(cpu_time_of_code(old->profile, old->filter)) ||
	     cpu_time_is_estimate(cpu_time_of_code(new->profile, new->filter))))
		buffer_put_text(&flame->remarks, ESTIMATE_REMARK ".\n");
	escape_in_place(&flame->title);
	escape_in_place(&flame->subtitle);
}

void flame_deinit(struct flame *flame)
{
	string_set_deinit(&flame->labels);
	string_set_deinit(&flame->places);
	flame_slots_deinit(&flame->slots);
	row_set_deinit(&flame->nodes);
	tally_deinit(&flame->cells);
	vec_free(&flame->squares);
	buffer_deinit(&flame->remarks);
	buffer_deinit(&flame->title);
	buffer_deinit(&flame->subtitle);
}

flame_writer flame_writer_for(const char *path, struct error *err)
{
	const char *dot = strrchr(path, '.');

	if (dot && strcasecmp(dot, ".svg") == 0)
		return flame_write_svg;
	if (strcmp(path, "-") == 0 || (dot && strcasecmp(dot, ".html") == 0))
		return flame_write_page;
	err_usage(err, "cannot tell a format from the name %s; end it in .html or .svg", path);
	return NULL;
}
