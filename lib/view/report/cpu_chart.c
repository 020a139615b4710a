/* A bar shows the busiest of its slots. Its mean would hide a spike of a minute in a day. Each line
 * has its own scale, up to its peak, or else a small container would be flat beside a large one. */
#include "view/report/cpu_chart.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "view/report/comment.h"
#include "view/report/grid.h"

#define MAX_CONTAINERS 4
#define MIN_BARS 12
/* For the '#', a name and the peak. A wide window gives them three eighths. */
#define OTHER_COLUMNS 32
#define HEIGHTS 8
#define LOWEST_BAR "▁"
#define LABEL_GAP 2

struct chart {
	const struct containers *containers;
	const struct cpu_history *history;
	struct time_slots bars;
	size_t bar_width;
	struct grid grid;
};

/* Each divides a day, or is a number of days, so that bars start at round times. */
static uint64_t next_round_length(uint64_t ns)
{
	static const uint16_t seconds[] = { 2,   5,   10,   15,   20,   30,   60,    120,   300,
		                            600, 900, 1200, 1800, 3600, 7200, 10800, 21600, 43200 };

	for (size_t i = 0; i < COUNT_OF(seconds); i++) {
		if (seconds[i] * NS_PER_S > ns)
			return seconds[i] * NS_PER_S;
	}
	return 2 * ns;
}

static void lay_bars(struct chart *chart, size_t room)
{
	const struct time_slots *slots = &chart->history->slots;
	uint64_t last = time_slot_start(slots, slots->count - 1);

	for (uint64_t ns = slots->ns;; ns = next_round_length(ns)) {
		uint64_t early = time_has_date(slots->origin) ? slots->origin % ns : 0;

		chart->bars = time_slots_up_to(slots->origin - early, ns, last);
		if (ns % slots->ns == 0 && chart->bars.count <= room)
			break;
	}
	chart->bar_width = room / chart->bars.count;
}

/* As much of the clock as tells the labels apart; without a date, the seconds from the start. */
static void put_label(const struct chart *chart, uint64_t time, struct buffer *out)
{
	uint64_t ns = chart->bars.count * chart->bars.ns;

	if (!time_has_date(time))
		put_duration(out, time - chart->bars.origin);
	else if (ns > 2 * NS_PER_DAY)
		put_clock(out, time, CLOCK_MONTH, CLOCK_SECOND - 1);
	else
		put_clock(out, time, CLOCK_HOUR,
		          chart->bars.ns % NS_PER_MINUTE ? CLOCK_END : CLOCK_SECOND - 1);
}

/* Each label starts above the bar whose start it tells. */
static void put_axis(const struct chart *chart, struct buffer *out)
{
	auto_buffer struct buffer label = { 0 };
	uint64_t step = chart->bars.ns;
	uint64_t zero = time_has_date(chart->bars.origin) ? 0 : chart->bars.origin;

	put_label(chart, time_slot_start(&chart->bars, chart->bars.count - 1), &label);
	while (step % chart->bars.ns ||
	       step / chart->bars.ns * chart->bar_width < label.len + LABEL_GAP)
		step = next_round_length(step);
	for (size_t bar = 0; bar < chart->bars.count; bar++) {
		uint64_t time = time_slot_start(&chart->bars, bar);
		size_t column = bar * chart->bar_width;

		label.len = 0;
		put_label(chart, time, &label);
		if ((time - zero) % step == 0 && column >= out->len &&
		    column + label.len <= chart->bars.count * chart->bar_width)
			buffer_printf(out, "%*s%s", (int)(column - out->len), "",
			              buffer_text(&label));
	}
}

/* The eight blocks follow one another in Unicode. The height is rounded to the nearest. */
static void put_bar(struct buffer *out, double cores, double peak)
{
	if (cores == NOT_RECORDED) {
		buffer_put_byte(out, ' ');
		return;
	}
	buffer_put_text(out, LOWEST_BAR);
	if (peak > 0)
		out->bytes[out->len - 1] += ((uint8_t)(2 * cores / peak * (HEIGHTS - 1)) + 1) / 2;
}

static void add_bars(struct chart *chart, uint32_t use, struct cpu_time time)
{
	const struct cpu_history *history = chart->history;
	auto_free double *cores = cpu_history_cores(history, use);
	auto_free double *heights = xcalloc(chart->bars.count, sizeof(*heights));
	double peak = 0;

	for (size_t bar = 0; bar < chart->bars.count; bar++)
		heights[bar] = NOT_RECORDED;
	for (uint32_t slot = 0; slot < history->slots.count; slot++) {
		double *height = &heights[time_slot_of(&chart->bars,
		                                       time_slot_start(&history->slots, slot))];

		*height = cores[slot] > *height ? cores[slot] : *height;
		peak = cores[slot] > peak ? cores[slot] : peak;
	}
	if (cpu_time_is_estimate(history->total))
		time = history->total;
	grid_printf(&chart->grid, "%s%.2f", cpu_time_mark(time), peak);
	for (size_t column = 0; column < chart->bars.count * chart->bar_width; column++)
		put_bar(&chart->grid.text, heights[column / chart->bar_width], peak);
	grid_end_cell(&chart->grid);
}

static void add_container(struct chart *chart, uint32_t use)
{
	const struct containers *containers = chart->containers;

	container_put_name(containers->query->profile, &containers->all.items[use],
	                   &chart->grid.text);
	grid_end_cell(&chart->grid);
	add_bars(chart, use, containers->all.items[use].time);
}

/* The one that made the busiest span comes first, however little it did at other times. */
static void add_lines(struct chart *chart, size_t left)
{
	const struct cpu_history *history = chart->history;
	const container_list *busy = &chart->containers->busy;

	if (busy->len > 1) {
		grid_printf(&chart->grid, "Together");
		add_bars(chart, ALL_CONTAINERS, history->total);
	}
	add_container(chart, history->busiest.riser);
	vec_each(use, busy) {
		if (left > 1 && use->index != history->busiest.riser && use->total.samples) {
			add_container(chart, use->index);
			left--;
		}
	}
}

static void put_busiest(struct buffer *out, const struct cpu_history *history, size_t width)
{
	struct comment comment = { out, width, " ", "#   ", .used = 0 };
	const char *mark = cpu_time_mark(history->total);

	buffer_printf(&comment.piece, "Busiest, %s%.2f cores (average %s%.2f):", mark,
	              history->busiest.cores, mark, history->average_cores);
	comment_end_piece(&comment);
	cpu_history_put_options(history, &comment.piece);
	comment_end(&comment);
}

void cpu_chart_put(struct buffer *out, const struct containers *containers, size_t width,
                   size_t shown)
{
	const struct cpu_history *history = &containers->history;
	struct chart chart = { .containers = containers, .history = history };
	auto_buffer struct buffer title = { 0 };
	auto_buffer struct buffer axis = { 0 };

	if (!history->slots.count)
		return;
	if (shown && width >= OTHER_COLUMNS + MIN_BARS) {
		lay_bars(&chart, width - max_u64(OTHER_COLUMNS, width * 3 / 8));
		buffer_put_text(&title, "Cores, in slots of ");
		put_duration(&title, history->slots.ns);
		put_axis(&chart, &axis);
		grid_add_column(&chart.grid, buffer_text(&title), GRID_TEXT);
		grid_add_column(&chart.grid, "Peak", GRID_FIGURE);
		grid_add_column(&chart.grid, buffer_text(&axis), GRID_WORD);
		add_lines(&chart, min_u64(shown, MAX_CONTAINERS));
		grid_put_table(&chart.grid, width, "# ", out);
		grid_deinit(&chart.grid);
	}
	put_busiest(out, history, width);
}
