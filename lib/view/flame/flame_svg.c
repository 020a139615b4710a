/* The flame graph as a picture without scripts, for places that show no page. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/sort.h"
#include "view/flame/flame.h"
#include "view/text/shorten.h"

#define WIDTH 1200
#define MARGIN 12
#define TOP 62
#define ROW_HEIGHT 19
#define PIXELS_PER_POINT ((WIDTH - 2 * MARGIN) / 100.0)
#define NARROWEST_BOX 0.5
#define CHARACTER_WIDTH 7.3
#define POINTS_OF_FULL_COLOUR 10
/* In characters. */
#define SHORTEST_NAME 4
#define SHORTEST_NAME_BESIDE_SHARE 16
/* A few samples with deep stacks would leave most of the picture empty. So the rows below the last
 * box of this width are drawn flat, without names, and together take no more than FLAT_HEIGHT. */
#define NARROWEST_TALL_BOX (4 * PIXELS_PER_POINT)
#define FLAT_HEIGHT (2.0 * ROW_HEIGHT)

struct box {
	struct amount amounts[DIFF_SIDES]; /* with its callees; only DIFF_OLD unless compared */
	double squares[DIFF_SIDES];
	double x;
	double next_x; /* where its next child goes */
	double width;
	uint32_t depth;
};

struct rows {
	uint32_t tall;
	uint32_t count;
};

static const char *label_of(const struct flame *flame, uint32_t id)
{
	const struct flame_node *node = row_set_at(&flame->nodes, id);

	return id ? flame->labels.strings.items[node->label] : "rall";
}

static uint32_t parent_of(const struct flame *flame, uint32_t id)
{
	return ((const struct flame_node *)row_set_at(&flame->nodes, id))->parent;
}

static struct box *sum_boxes(const struct flame *flame)
{
	struct box *boxes = xcalloc(flame->nodes.len, sizeof(*boxes));

	for (uint32_t id = 0; id < flame->cells.amounts.len; id++) {
		const struct flame_cell *cell = row_set_at(&flame->cells.keys, id);
		uint32_t side = flame->diff ? cell->slot : DIFF_OLD;

		amount_add(&boxes[cell->node].amounts[side], flame->cells.amounts.items[id]);
		if (id < flame->squares.len)
			boxes[cell->node].squares[side] += flame->squares.items[id];
	}
	for (uint32_t id = (uint32_t)flame->nodes.len - 1; id; id--) {
		struct box *parent = &boxes[parent_of(flame, id)];

		for (int side = 0; side < DIFF_SIDES; side++) {
			amount_add(&parent->amounts[side], boxes[id].amounts[side]);
			parent->squares[side] += boxes[id].squares[side];
		}
	}
	return boxes;
}

static struct diff_part part_of(const struct flame *flame, const struct box *box,
                                const struct box *root)
{
	bool is_time = flame->diff && !flame->diff->scale.is_share;
	struct diff_part part;

	for (int side = 0; side < DIFF_SIDES; side++) {
		double percent = amount_percent(box->amounts[side], root->amounts[side]);

		part.points[side] =
			is_time ? diff_points(flame->diff, side, box->amounts[side]) : percent;
		part.squares[side] = root->squares[side] > 0
		                             ? 100 * box->squares[side] / root->squares[side]
		                             : percent;
	}
	return part;
}

static int by_parent_and_name(const void *a, const void *b, void *flame)
{
	uint32_t first = *(const uint32_t *)a;
	uint32_t second = *(const uint32_t *)b;

	if (parent_of(flame, first) != parent_of(flame, second))
		return parent_of(flame, first) < parent_of(flame, second) ? -1 : 1;
	return strcmp(label_of(flame, first) + 1, label_of(flame, second) + 1);
}

static struct rows place_boxes(const struct flame *flame, struct box *boxes)
{
	VEC(uint32_t) order = { 0 };
	const double *totals = flame->diff ? flame->diff->scale.points : (double[]){ 100, 0 };
	double wholes = (totals[DIFF_OLD] + totals[DIFF_NEW]) / 100;
	struct rows rows = { 1, 1 };

	for (uint32_t id = 0; id < flame->nodes.len; id++) {
		struct diff_part part = part_of(flame, &boxes[id], boxes);
		double points = part.points[DIFF_OLD] + part.points[DIFF_NEW];

		boxes[id].width = points * PIXELS_PER_POINT / wholes;
		if (id && boxes[id].width >= NARROWEST_BOX)
			vec_push(&order, id);
	}
	vec_sort(&order, by_parent_and_name, (void *)flame);
	vec_each(id, &order) {
		struct box *parent = &boxes[parent_of(flame, *id)];
		struct box *box = &boxes[*id];

		box->x = parent->next_x;
		box->next_x = box->x;
		box->depth = parent->depth + 1;
		parent->next_x += box->width;
		if (box->depth >= rows.count)
			rows.count = box->depth + 1;
		if (box->depth >= rows.tall && box->width >= NARROWEST_TALL_BOX)
			rows.tall = box->depth + 1;
	}
	vec_free(&order);
	return rows;
}

static double top_of_row(struct rows rows, uint32_t row)
{
	double flat_rows = rows.count - rows.tall;

	if (row <= rows.tall || flat_rows * ROW_HEIGHT <= FLAT_HEIGHT)
		return TOP + row * ROW_HEIGHT;
	return TOP + rows.tall * ROW_HEIGHT + (row - rows.tall) * FLAT_HEIGHT / flat_rows;
}

/* `text` is valid UTF-8 without controls. */
static void write_text(const char *text, FILE *out)
{
	for (; *text; text++) {
		/* XML has no way to spell U+FFFE and U+FFFF. */
		if (strncmp(text, "\xef\xbf", 2) == 0 && (uint8_t)text[2] >= 0xbe) {
			fputs((uint8_t)text[2] == 0xbe ? "\\ufffe" : "\\uffff", out);
			text += 2;
		} else if (strchr("<>&", *text)) {
			fprintf(out, "&#%d;", *text);
		} else {
			fputc(*text, out);
		}
	}
}

/* Both end the title, start the rectangle with its colour, and give the box's figure. */
static void write_change(const struct diff *diff, struct diff_part part, struct buffer *figure,
                         FILE *out)
{
	double old = part.points[DIFF_OLD] * diff_unit(diff);
	double new = part.points[DIFF_NEW] * diff_unit(diff);
	double strength = diff_size(&part) / POINTS_OF_FULL_COLOUR;

	if (diff->scale.is_share)
		fprintf(out, " (%.2f%% → %.2f%%)</title><rect", old, new);
	else
		fprintf(out, " (%.3f → %.3f %s)</title><rect", old, new, flame_unit_name(diff));
	if (diff_is_noise(&diff->scale, &part))
		return;
	fprintf(out, " style=\"fill:hsl(%d,85%%,%.0f%%)\"", new > old ? 4 : 214,
	        strength < 1 ? 86 - 20 * strength : 66);
	buffer_printf(figure, " %+.*f", diff->scale.is_share ? 1 : 3, new - old);
}

static void write_amount(const struct flame *flame, const struct box *box, char kind,
                         struct buffer *figure, FILE *out)
{
	struct amount amount = box->amounts[DIFF_OLD];

	if (flame->is_memory)
		fprintf(out, " (%.1f MB", amount.weight / BYTES_PER_MB);
	else
		fprintf(out, " (%" PRIu64 " samples", amount.samples);
	fprintf(out, ", %.2f%%)</title><rect class=\"%c\"", box->width / PIXELS_PER_POINT, kind);
	buffer_printf(figure, " %.1f%%", box->width / PIXELS_PER_POINT);
}

/* Where both do not fit, a change matters more than its name, and a name more than its share. */
static void write_caption(const char *label, struct buffer *figure, bool is_change, size_t room,
                          FILE *out)
{
	auto_buffer struct buffer name = { 0 };
	size_t least =
		is_change ? 0 : min_u64(display_width(label + 1), SHORTEST_NAME_BESIDE_SHARE);

	if (room < least + figure->len)
		figure->len = 0;
	(flame_is_function(label) ? shorten_name : shorten_middle)(&name, label + 1,
	                                                           room - figure->len);
	fputs("<text x=\"4\" y=\"14\">", out);
	write_text(buffer_text(&name), out);
	fprintf(out, "%s</text>", buffer_text(figure));
}

static void write_box(const struct flame *flame, const struct box *boxes, struct rows rows,
                      uint32_t id, FILE *out)
{
	const struct box *box = &boxes[id];
	const char *label = label_of(flame, id);
	size_t columns = (size_t)(box->width / CHARACTER_WIDTH); /* one is for the padding */
	double top = top_of_row(rows, box->depth);
	double height = top_of_row(rows, box->depth + 1) - top;
	auto_buffer struct buffer figure = { 0 };

	fprintf(out, "<g transform=\"translate(%.1f %g)\"><title>", MARGIN + box->x, top);
	write_text(label + 1, out);
	if (flame->diff)
		write_change(flame->diff, part_of(flame, box, boxes), &figure, out);
	else
		write_amount(flame, box, label[0], &figure, out);
	fprintf(out, " width=\"%.1f\" height=\"%.3g\" %s/>", box->width, height,
	        height < ROW_HEIGHT ? "stroke=\"none\"" : "rx=\"2\"");
	if (columns > SHORTEST_NAME && height >= ROW_HEIGHT)
		write_caption(label, &figure, flame->diff, columns - 1, out);
	fputs("</g>\n", out);
}

/* They stand below the boxes, from `top` on. */
static void write_remarks(const struct flame *flame, uint32_t top, FILE *out)
{
	for (struct cursor rest = buffer_cursor(&flame->remarks); rest.left;) {
		auto_free char *line = cur_dup(cur_until(&rest, '\n'));

		top += ROW_HEIGHT;
		fprintf(out, "<text x=\"12\" y=\"%" PRIu32 "\" fill=\"#566\">", top);
		write_text(line, out);
		fputs("</text>\n", out);
	}
}

void flame_write_svg(const struct flame *flame, FILE *out)
{
	auto_free struct box *boxes = sum_boxes(flame);
	struct rows rows = place_boxes(flame, boxes);
	uint32_t bottom = (uint32_t)top_of_row(rows, rows.count);
	uint32_t height = bottom + MARGIN;

	for (size_t i = 0; i < flame->remarks.len; i++)
		height += flame->remarks.bytes[i] == '\n' ? ROW_HEIGHT : 0;
	fprintf(out,
	        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %" PRIu32 "\" "
	        "width=\"%d\" height=\"%" PRIu32 "\" "
	        "font-family=\"monospace\" font-size=\"12\" stroke=\"#fff\" stroke-width=\".7\">\n"
	        "<style>text{stroke:none}rect{fill:#e2e5ea}.c{fill:#b9c4d6}.u{fill:#fbbf77}"
	        ".k{fill:#93c5f5}.j{fill:#cfd9a0}.p{fill:#8fd9a8}.b{fill:#f3a9d3}.h{fill:#b9b4f7}"
	        ".v{fill:#7fd8d8}.s{fill:#f2e065}.x{fill:#f59a9a}</style>\n"
	        "<rect width=\"100%%\" height=\"100%%\" style=\"fill:#fff\"/>\n"
	        "<text x=\"12\" y=\"28\" font-size=\"18\" font-weight=\"bold\">",
	        WIDTH, height, WIDTH, height);
	write_text((const char *)flame->title.bytes, out);
	fputs("</text><text x=\"12\" y=\"48\" fill=\"#566\">", out);
	write_text((const char *)flame->subtitle.bytes, out);
	fputs("</text>\n", out);
	for (uint32_t id = 0; id < flame->nodes.len; id++) {
		if (boxes[id].width >= NARROWEST_BOX)
			write_box(flame, boxes, rows, id, out);
	}
	write_remarks(flame, bottom, out);
	fputs("</svg>\n", out);
}
