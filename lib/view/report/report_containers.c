/* The containers of the text report, as comment lines above its table. Scripts read these columns:
 * add to their end, and change none. */
#include "view/report/report_parts.h"

#include "base/escape.h"
#include "base/number.h"
#include "view/labels.h"
#include "view/summary.h"

#define MAX_CONTAINERS_SHOWN 12
/* A wider name pushes the rest of its own line aside. */
#define NAME_MAX_WIDTH 48

#define CORES_WIDTH 7
#define SECONDS_WIDTH 12
#define LIMIT_WIDTH 7
#define THROTTLED_WIDTH 11
#define KERNEL_WIDTH 8
#define QUEUE_WIDTH 7

static void put_title(struct buffer *out, const struct profile *profile, row_id label)
{
	name_escaped(out, escape_for_terminal, name_container, profile, label);
	if (profile_label(profile, label)->has_exited)
		buffer_put_text(out, " (exited)");
}

/* Writes the first column and empties it. */
static void write_title(struct buffer *title, size_t width, FILE *out)
{
	size_t used = display_width(buffer_text(title));

	fprintf(out, "# %s%*s", buffer_text(title), (int)(width - min_u64(used, width)), "");
	title->len = 0;
}

static void write_figure(bool is_known, double value, int decimals, int width, FILE *out)
{
	if (is_known)
		fprintf(out, " %*.*f", width - 1, decimals, value);
	else
		fprintf(out, "%*s", width, "-");
}

static void write_time(const struct container_use *use, bool off_cpu, FILE *out)
{
	if (off_cpu) {
		write_figure(true, use->blocked_seconds, 3, SECONDS_WIDTH, out);
		write_figure(true, use->runnable_seconds, 3, SECONDS_WIDTH, out);
	} else {
		auto_buffer struct buffer cores = { 0 };

		container_put_cores(use, &cores);
		fprintf(out, " %*s", CORES_WIDTH - 1, buffer_text(&cores));
	}
}

static void put_hottest(struct buffer *out, const struct profile *profile,
                        const struct container_use *use)
{
	if (use->total.samples)
		name_escaped(out, escape_for_terminal, name_frame, profile, use->hottest_frame);
	else
		buffer_put_byte(out, '-');
	buffer_printf(out, " %.0f%%", amount_percent(use->hottest, use->total));
}

static void write_figures(const struct profile *profile, const struct container_use *use,
                          bool off_cpu, FILE *out)
{
	auto_buffer struct buffer limit = { 0 };

	container_put_limit(profile, use, &limit);
	fprintf(out, " %*s", LIMIT_WIDTH - 1, buffer_text(&limit));
	if (use->usage.periods > 0)
		fprintf(out, "%*.0f%%", THROTTLED_WIDTH - 1, container_throttled_percent(use));
	else
		fprintf(out, "%*s", THROTTLED_WIDTH, "-");
	if (!off_cpu && !summary_tells_kernel_time(profile))
		fprintf(out, "%*s", KERNEL_WIDTH, "-");
	else if (!off_cpu)
		fprintf(out, "%*.0f%%", KERNEL_WIDTH - 1, amount_percent(use->kernel, use->total));
}

static void write_answers(const struct profile *profile, const struct container_use *use,
                          size_t hottest_width, FILE *out)
{
	auto_buffer struct buffer hottest = { 0 };
	auto_buffer struct buffer where = { 0 };
	auto_buffer struct buffer escaped = { 0 };

	put_hottest(&hottest, profile, use);

	size_t used = min_u64(display_width(buffer_text(&hottest)), hottest_width);

	fprintf(out, "  %s%*s  %-6s", buffer_text(&hottest), (int)(hottest_width - used), "",
	        use->language);
	if (use->usage.has_queue)
		fprintf(out, "%*.0f%%", QUEUE_WIDTH - 1, container_queue_percent(use));
	else
		fprintf(out, "%*s", QUEUE_WIDTH, "-");
	container_put_where(profile, use, &where, &where);
	escape_for_terminal(&escaped, buffer_text(&where));
	fprintf(out, "  %s\n", buffer_text(&escaped));
}

static size_t hottest_width(const struct profile *profile, const container_list *uses, size_t shown)
{
	auto_buffer struct buffer text = { 0 };
	size_t width = display_width("Hottest");

	for (size_t i = 0; i < shown; i++) {
		text.len = 0;
		put_hottest(&text, profile, &uses->items[i]);
		width = max_u64(width, display_width(buffer_text(&text)));
	}
	return min_u64(width, NAME_MAX_WIDTH);
}

static size_t title_width(const struct profile *profile, const container_list *uses, size_t shown)
{
	auto_buffer struct buffer title = { 0 };
	size_t width = display_width("Container");

	for (size_t i = 0; i < shown; i++) {
		title.len = 0;
		put_title(&title, profile, uses->items[i].label);
		width = max_u64(width, display_width(buffer_text(&title)));
	}
	return min_u64(width, NAME_MAX_WIDTH);
}

static void write_rest(const container_list *uses, size_t shown, size_t width, bool off_cpu,
                       FILE *out)
{
	auto_buffer struct buffer title = { 0 };
	struct container_use rest = { 0 };

	for (size_t i = shown; i < uses->len; i++) {
		rest.cores += uses->items[i].cores;
		if (uses->items[i].cores > 0)
			cpu_time_add(&rest.time, uses->items[i].time);
		rest.blocked_seconds += uses->items[i].blocked_seconds;
		rest.runnable_seconds += uses->items[i].runnable_seconds;
	}
	buffer_printf(&title, "%zu more", uses->len - shown);
	write_title(&title, width, out);
	write_time(&rest, off_cpu, out);
	fputs("  (--sort container lists all)\n", out);
}

void report_write_containers(const struct query *query, const container_list *uses, FILE *out)
{
	bool off_cpu = query->filter->off_cpu;
	size_t shown = min_u64(uses->len, MAX_CONTAINERS_SHOWN);
	size_t width = title_width(query->profile, uses, shown);
	size_t hottest = hottest_width(query->profile, uses, shown);
	auto_buffer struct buffer title = { 0 };

	if (shown)
		fprintf(out, "#\n# %-*s  %s  Limit  Throttled%s  %-*s  Lang    Queue  Where\n",
		        (int)width, "Container", off_cpu ? " Blocked s  Runnable s" : "Cores",
		        off_cpu ? "" : "  Kernel", (int)hottest, "Hottest");
	for (size_t i = 0; i < shown; i++) {
		put_title(&title, query->profile, uses->items[i].label);
		write_title(&title, width, out);
		write_time(&uses->items[i], off_cpu, out);
		write_figures(query->profile, &uses->items[i], off_cpu, out);
		write_answers(query->profile, &uses->items[i], hottest, out);
	}
	if (shown < uses->len)
		write_rest(uses, shown, width, off_cpu, out);
}
