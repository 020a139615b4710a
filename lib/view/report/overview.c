#include "view/report/overview.h"

#include "base/escape.h"
#include "base/number.h"
#include "view/report/comment.h"
#include "view/text/shorten.h"

/* Fewer samples than this name a function by chance. */
#define HANDFUL 10
#define MIN_NAME_WIDTH 16
#define MAX_CALLERS 12

static size_t escaped_width(const char *text)
{
	auto_buffer struct buffer escaped = { 0 };

	escape_for_terminal(&escaped, text);
	return display_width(buffer_text(&escaped));
}

/* Returns the width that it took. */
static size_t put_within(struct buffer *out, const char *text, size_t width)
{
	auto_buffer struct buffer escaped = { 0 };
	size_t start = out->len;

	escape_for_terminal(&escaped, text);
	shorten_middle(out, buffer_text(&escaped), width);
	return display_width(buffer_text(out) + start);
}

/* Of the names' column; 0 where that would cut a text, which then gets a line of its own. */
static size_t fit_names(const finding_list *findings, size_t count, size_t room)
{
	size_t names = 0;
	size_t texts = strlen("  ");

	for (size_t i = 0; i < count; i++) {
		names = max_u64(names, escaped_width(findings->items[i].name));
		texts = max_u64(texts, strlen("  ") + escaped_width(findings->items[i].text));
	}
	return texts + min_u64(names, MIN_NAME_WIDTH) > room ? 0 : min_u64(names, room - texts);
}

void overview_put_findings(struct buffer *out, const finding_list *findings, const char *prefix,
                           size_t width, size_t lines)
{
	size_t room = width - min_u64(width, strlen(prefix) + strlen("! "));
	size_t name_width = fit_names(findings, min_u64(findings->len, lines), room);
	size_t each = name_width || lines < 2 ? 1 : 2;
	size_t shown =
		findings->len <= lines / each ? findings->len : (max_u64(lines, 1) - 1) / each;

	for (size_t i = 0; i < shown; i++) {
		size_t column = each == 2 ? room : name_width ? name_width : room / 4;

		buffer_printf(out, "%s! ", prefix);

		size_t used = put_within(out, findings->items[i].name, column);

		if (each == 2)
			buffer_printf(out, "\n%s  ", prefix);
		else
			buffer_printf(out, "%*s", (int)(column - used + strlen("  ")), "");
		put_within(out, findings->items[i].text,
		           each == 2 ? room : room - min_u64(room, column + strlen("  ")));
		buffer_put_byte(out, '\n');
	}
	if (shown < findings->len)
		buffer_printf(out, "%s! %zu more findings; report -v has all\n", prefix,
		              findings->len - shown);
}

void overview_add_columns(struct grid *grid)
{
	grid_add_column(grid, "Container", GRID_TEXT);
	grid_add_column(grid, "Lang", GRID_WORD);
	grid_add_column(grid, "Cores", GRID_FIGURE);
	grid_add_column(grid, "Limit", GRID_FIGURE);
	grid_add_column(grid, "Throttled", GRID_FIGURE);
	grid_add_column(grid, "Queue", GRID_FIGURE);
	grid_add_column(grid, "Where the time goes", GRID_FUNCTION);
}

void overview_add_place(struct grid *grid, const struct profile *profile, row_id id)
{
	const struct stack_row *stack = profile_stack(profile, id);
	size_t callers = 0;

	where_put_name(profile, stack->frame, &grid->text);
	where_put_origin(profile, stack->frame, &grid->tail);
	while (stack->parent && callers < MAX_CALLERS) {
		stack = profile_stack(profile, stack->parent);
		if (!frame_is_named(profile, stack->frame) ||
		    code_owner_of(profile, stack->frame) == OWNER_RUNTIME)
			continue;
		buffer_put_text(&grid->tail, GRID_CALLER);
		name_frame(profile, stack->frame, &grid->tail);
		callers++;
	}
	grid_end_cell(grid);
}

void overview_add_name(struct grid *grid, const struct profile *profile,
                       const struct container_use *use)
{
	container_put_name(profile, use, &grid->text);
	if (profile_label(profile, use->label)->has_exited)
		buffer_put_text(&grid->tail, " (exited)");
	grid_end_cell(grid);
}

void overview_add_container(struct grid *grid, const struct profile *profile,
                            const struct container_use *use)
{
	overview_add_name(grid, profile, use);
	grid_printf(grid, "%s", use->language);
	container_put_cores(use, &grid->text);
	grid_end_cell(grid);
	container_put_limit(profile, use, &grid->text);
	grid_end_cell(grid);
	if (use->usage.periods > 0)
		grid_printf(grid, "%.0f%%", container_throttled_percent(use));
	else
		grid_printf(grid, "-");
	if (use->usage.has_queue)
		grid_printf(grid, "%.0f%%", container_queue_percent(use));
	else
		grid_printf(grid, "-");
	container_put_where(profile, use, &grid->text, &grid->tail);
	grid_end_cell(grid);
}

static bool has_finding(const finding_list *findings, const struct container_use *use)
{
	vec_each(finding, findings) {
		if (finding->label == use->label && finding->unit_cgroup == use->unit_cgroup)
			return true;
	}
	return false;
}

/* The busiest has a row in any case, and then those with findings go first. The caller frees the
 * flags. */
static bool *choose_shown(const container_list *uses, const finding_list *findings, size_t lines)
{
	bool *is_shown = xcalloc(uses->len, sizeof(*is_shown));
	size_t wanted = 1;

	for (size_t i = 1; i < uses->len; i++)
		wanted += uses->items[i].total.samples >= HANDFUL ||
		          has_finding(findings, &uses->items[i]);

	size_t left = wanted == uses->len && wanted <= lines ? wanted : min_u64(wanted, lines - 1);

	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < uses->len && left; i++) {
			const struct container_use *use = &uses->items[i];
			bool is_due = pass ? use->total.samples >= HANDFUL
			                   : !i || has_finding(findings, use);

			left -= is_due && !is_shown[i];
			is_shown[i] |= is_due;
		}
	}
	return is_shown;
}

static void put_folded(struct buffer *out, size_t count, const struct container_use *sum,
                       size_t width)
{
	auto_buffer struct buffer text = { 0 };

	buffer_printf(&text, "%zu more", count);
	if (sum->cores > 0) {
		buffer_put_text(&text, ", ");
		container_put_cores(sum, &text);
		buffer_put_text(&text, count > 1 ? " cores together" : " cores");
	}
	comment_put_sentence(out, buffer_text(&text), width);
}

void overview_put_containers(struct buffer *out, const struct containers *containers,
                             const finding_list *findings, size_t width, size_t lines)
{
	const container_list *uses = &containers->busy;
	auto_grid struct grid grid = { 0 };
	struct container_use rest = { 0 };

	if (!uses->len)
		return;

	auto_free bool *is_shown = choose_shown(uses, findings, max_u64(lines, 2));

	overview_add_columns(&grid);
	for (size_t i = 0; i < uses->len; i++) {
		if (is_shown[i]) {
			overview_add_container(&grid, containers->query->profile, &uses->items[i]);
		} else if (uses->items[i].cores > 0) {
			rest.cores += uses->items[i].cores;
			cpu_time_add(&rest.time, uses->items[i].time);
		}
	}
	grid_put_table(&grid, width, "# ", out);
	if (grid_rows(&grid) < uses->len)
		put_folded(out, uses->len - grid_rows(&grid), &rest, width);
}
