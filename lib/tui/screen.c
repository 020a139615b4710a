/* The screen has two kinds of state. The user's choices, such as the container, the function and
 * the search pattern, are text and last for the whole run. The query, the narrowed filter and
 * the list of rows are derived from those and from the borrowed profile, and are made again when
 * either changes. draw.c paints from both. */
#include "tui/screen.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/number.h"
#include "tui/terminal.h"

#define KEY_DELETE 0x7f
#define MAX_PATTERN_BYTES 200

/* A name, and after a newline what keeps namesakes apart. */
static const char *container_identity(const struct profile *profile,
                                      const struct container_use *use, struct buffer *ret)
{
	const struct label_row *row = profile_label(profile, use->label);

	ret->len = 0;
	container_put_name(profile, use, ret);
	buffer_printf(ret, "\n%s %" PRIu32, profile_string(profile, row->runtime_id), row->cid);
	return buffer_text(ret);
}

/* The last column leads, because this is also the title of the callers. */
static const char *row_identity(const struct screen *screen, const struct query_row *row,
                                struct buffer *ret)
{
	ret->len = 0;
	for (size_t i = screen->keys->len; i > 0; i--) {
		const struct sort_key *key = screen->keys->items[i - 1];

		sort_key_label(key, screen->profile, row->ids[key->source], ret);
		buffer_put_text(ret, "  ");
	}
	return buffer_text(ret);
}

static bool is_chosen(struct screen *screen, const struct container_use *use)
{
	auto_buffer struct buffer identity = { 0 };

	return strcmp(container_identity(screen->profile, use, &identity),
	              buffer_text(&screen->container)) == 0;
}

static void list_rows(struct screen *screen)
{
	auto_buffer struct buffer identity = { 0 };

	screen->rows.len = 0;
	screen->has_function = false;
	if (!screen->query.tables.len)
		return;
	vec_each(row, &screen->query.tables.items[0].rows) {
		const char *text = row_identity(screen, row, &identity);

		if (!strcasestr(text, buffer_text(&screen->pattern)))
			continue;
		if (strcmp(text, buffer_text(&screen->function)) == 0) {
			screen->cursor = screen->rows.len;
			screen->has_function = true;
		}
		vec_push(&screen->rows, row);
	}
	screen->cursor = min_u64(screen->cursor, max_u64(screen->rows.len, 1) - 1);
}

static void run_query(struct screen *screen, const struct filter *filter)
{
	struct stack_options options = { screen->wants_children,
		                         screen->shows_callers ? TREE_CALLEE : TREE_NONE, true };

	if (screen->query.profile)
		query_deinit(&screen->query);
	query_init(&screen->query, screen->profile, filter, screen->keys, options);
}

static void narrow_to_container(struct screen *screen)
{
	row_id count = profile_count(screen->profile, TABLE_TASK);

	free(screen->narrowed.task_passes);
	screen->narrowed = *screen->whole;
	screen->narrowed.task_passes = xmemdup(screen->whole->task_passes, count * sizeof(bool));
	for (row_id task = 0; screen->container.len && task < count; task++) {
		uint32_t use = screen->containers.use_of_task[task];

		screen->narrowed.task_passes[task] &=
			is_chosen(screen, &screen->containers.all.items[use]);
	}
	run_query(screen, &screen->narrowed);
	list_rows(screen);
}

void screen_show(struct screen *screen, const struct profile *profile, const struct filter *filter)
{
	screen->profile = profile;
	screen->whole = filter;
	run_query(screen, filter);
	containers_deinit(&screen->containers);
	findings_deinit(&screen->findings);
	containers_init(&screen->containers, &screen->query, true, NO_HISTORY);
	screen->findings = findings_of(&screen->containers);
	screen->missed = cpu_time_missed(profile, filter);
	screen->container_at = 0;
	for (size_t i = 0; i < screen->containers.busy.len; i++) {
		if (is_chosen(screen, &screen->containers.busy.items[i]))
			screen->container_at = i + 1;
	}
	if (screen->container.len)
		narrow_to_container(screen);
	else
		list_rows(screen);
}

/* `place` is as container_at, and wraps around. */
static void choose_container(struct screen *screen, size_t place)
{
	place %= screen->containers.busy.len + 1;
	screen->container_at = place;
	screen->container.len = 0;
	if (place)
		container_identity(screen->profile, &screen->containers.busy.items[place - 1],
		                   &screen->container);
	screen->function.len = 0;
	screen->cursor = 0;
	screen->shows_callers = false;
	narrow_to_container(screen);
}

static void move(struct screen *screen, int64_t lines)
{
	size_t *place = screen->shows_callers ? &screen->first_caller_line : &screen->cursor;

	*place = (int64_t)*place + lines > 0 ? *place + (size_t)lines : 0;
	if (screen->shows_callers || !screen->rows.len)
		return;
	*place = min_u64(*place, screen->rows.len - 1);
	row_identity(screen, screen->rows.items[*place], &screen->function);
}

static void toggle_callers(struct screen *screen)
{
	if (!screen->shows_callers && !screen->rows.len)
		return;
	move(screen, 0);
	screen->shows_callers = !screen->shows_callers;
	screen->first_caller_line = 0;
	narrow_to_container(screen);
}

static void edit_pattern(struct screen *screen, int key)
{
	struct buffer *pattern = &screen->pattern;

	screen->is_typing = key != '\n' && key != '\r' && key != KEY_ESCAPE;
	if (key == KEY_ESCAPE) {
		pattern->len = 0;
	} else if (key == KEY_DELETE || key == '\b') {
		/* A character of UTF-8 goes whole. */
		while (pattern->len && (pattern->bytes[--pattern->len] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key < KEY_UP && pattern->len < MAX_PATTERN_BYTES) {
		buffer_put_byte(pattern, (uint8_t)key);
	}
	list_rows(screen);
}

static void go_back(struct screen *screen)
{
	if (screen->shows_callers)
		toggle_callers(screen);
	else if (screen->pattern.len)
		edit_pattern(screen, KEY_ESCAPE);
	else
		choose_container(screen, 0);
}

static int64_t lines_moved_by(const struct screen *screen, int key)
{
	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PAGE_UP:
		return -(int64_t)screen->page_lines;
	case KEY_PAGE_DOWN:
		return (int64_t)screen->page_lines;
	case KEY_HOME:
		return INT32_MIN;
	case KEY_END:
		return INT32_MAX;
	default:
		return 0;
	}
}

static void obey(struct screen *screen, int key)
{
	int64_t lines = lines_moved_by(screen, key);

	if (lines) {
		move(screen, lines);
	} else if (key == '\t' || key == KEY_RIGHT) {
		choose_container(screen, screen->container_at + 1);
	} else if (key == KEY_LEFT) {
		choose_container(screen, screen->container_at + screen->containers.busy.len);
	} else if (key == '\n' || key == '\r') {
		toggle_callers(screen);
	} else if (key == KEY_ESCAPE) {
		go_back(screen);
	} else if (key == '/') {
		screen->shows_callers = false;
		screen->is_typing = true;
	} else if (key == 'p' || key == ' ') {
		screen->is_paused = screen->is_live && !screen->is_paused;
	}
}

enum screen_request screen_press(struct screen *screen, int key)
{
	if (key == KEY_NONE)
		return SCREEN_STAY;
	screen->message.len = 0;
	if (key == KEY_HANGUP || (key == 'q' && !screen->is_typing))
		return SCREEN_QUIT;
	if (screen->is_typing)
		edit_pattern(screen, key);
	else if (key == 's')
		return SCREEN_SAVE;
	else
		obey(screen, key);
	return SCREEN_STAY;
}

void screen_deinit(struct screen *screen)
{
	if (screen->query.profile)
		query_deinit(&screen->query);
	free(screen->narrowed.task_passes);
	containers_deinit(&screen->containers);
	findings_deinit(&screen->findings);
	vec_free(&screen->rows);
	buffer_deinit(&screen->container);
	buffer_deinit(&screen->function);
	buffer_deinit(&screen->pattern);
	buffer_deinit(&screen->message);
}
