/* The page is web/, which the Makefile joins and gzips into the file FLAME_PAGE. Its data goes in
 * as JSON, in the shape of the type Data in web/data.js. */
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/escape.h"
#include "view/flame/flame.h"
#include "view/text/shorten.h"

#define DATA_MARK "@DATA@"
#define PACKED_BASE 28

__asm__(".pushsection .rodata.flame_page, \"a\"\n"
        ".globl flame_page\n"
        "flame_page: .incbin \"" FLAME_PAGE "\"\n"
        ".globl flame_page_end\n"
        "flame_page_end:\n"
        ".popsection");

extern const uint8_t flame_page[], flame_page_end[];

/* Inside a script element, only "<" can start something that is not text. */
static void write_string(const char *before, const char *text, FILE *out)
{
	auto_buffer struct buffer json = { 0 };

	escape_for_json(&json, text);
	fputs(before, out);
	for (size_t i = 0; i < json.len; i++) {
		if (json.bytes[i] == '<')
			fputs("\\u003c", out);
		else
			fputc(json.bytes[i], out);
	}
}

/* Nodes are most of a page, and this halves them. Low digits come first and count from "]"; the
 * last counts from "@". Neither range has a character that JSON or HTML would need escaped. */
static void write_packed(uint32_t number, FILE *out)
{
	for (; number >= PACKED_BASE; number /= PACKED_BASE)
		fputc(']' + (int)(number % PACKED_BASE), out);
	fputc('@' + (int)number, out);
}

/* The page does not read names. It is given a function's shorter forms, each after a tab, and takes
 * the longest that fits a box. */
static void write_label(const char *label, FILE *out)
{
	static const uint8_t widths[] = { 72, 40, 24, 16, 11, 7 };
	auto_buffer struct buffer forms = { 0 };
	size_t last = 1; /* where the shortest so far begins */

	buffer_put_text(&forms, label);
	for (size_t i = 0; flame_is_function(label) && i < sizeof(widths); i++) {
		if (display_width(buffer_text(&forms) + last) <= widths[i])
			continue;
		buffer_put_byte(&forms, '\t');
		last = forms.len;
		shorten_name(&forms, label + 1, widths[i]);
	}
	write_string(",", buffer_text(&forms), out);
}

static void write_names(const struct flame *flame, FILE *out)
{
	fputs(",\n\"labels\":[\"rall\"", out);
	for (size_t id = 1; id < flame->labels.strings.len; id++)
		write_label(flame->labels.strings.items[id], out);
	fputs("],\n\"places\":[\"\"", out);
	for (size_t id = 1; id < flame->places.strings.len; id++)
		write_string(",", flame->places.strings.items[id], out);
	fputc(']', out);
}

static void write_slots(const struct flame_slots *strip, FILE *out)
{
	const struct time_slots *slots = &strip->slots;
	uint64_t first = slots->count ? (slots->origin - strip->start_time) / slots->ns : 0;

	fprintf(out, ",\"start\":%.3f,\"slotSeconds\":%g,\"firstSlot\":%" PRIu64 ",\"recorded\":[",
	        (double)strip->start_time / NS_PER_S, (double)slots->ns / NS_PER_S, first);
	for (size_t slot = 0; slot < slots->count; slot++)
		fprintf(out, "%s%g", slot ? "," : "", strip->recorded[slot]);
	fputc(']', out);
}

static void write_nodes(const struct flame *flame, FILE *out)
{
	fprintf(out, ",\n\"nodeCount\":%zu,\"nodes\":\"", flame->nodes.len);
	for (uint32_t id = 0; id < flame->nodes.len; id++) {
		const struct flame_node *node = row_set_at(&flame->nodes, id);

		write_packed(id - node->parent, out);
		write_packed(node->label, out);
		if (flame->places.strings.len > 1)
			write_packed(node->place, out);
	}
	fputc('"', out);
}

static void write_cells(const struct flame *flame, FILE *out)
{
	fputs(",\n\"cells\":[", out);
	for (uint32_t id = 0; id < flame->cells.amounts.len; id++) {
		const struct flame_cell *cell = row_set_at(&flame->cells.keys, id);
		struct amount amount = flame->cells.amounts.items[id];
		double seconds = flame->is_off_cpu ? amount_seconds(amount) : amount.cpu_seconds;

		/* The page adds megabytes up as it does seconds. */
		if (flame->is_memory)
			seconds = amount.weight / BYTES_PER_MB;
		fprintf(out, "%s%" PRIu32 ",%" PRIu32 ",%" PRIu64 ",%.0f,%.0f", id ? "," : "",
		        cell->node, cell->slot, amount.samples, amount.weight, seconds * 1e6);
	}
	fputc(']', out);
}

static void write_comparison(const struct flame *flame, FILE *out)
{
	const struct diff *diff = flame->diff;
	auto_free char *remarks = cur_dup(buffer_cursor(&flame->remarks));

	write_string(",\n\"remarks\":", remarks, out);
	if (!diff->scale.is_share)
		fprintf(out, ",\"time\":{\"unit\":\"%s\",\"perPoint\":%.9g,\"points\":[%.9g,%.9g]}",
		        flame_unit_name(diff), diff_unit(diff), diff->scale.points[DIFF_OLD],
		        diff->scale.points[DIFF_NEW]);
	fputs(",\"squares\":[", out);
	for (size_t id = 0; id < flame->squares.len; id++)
		fprintf(out, "%s%.9g", id ? "," : "", flame->squares.items[id]);
	fputc(']', out);
}

static void write_data(const struct flame *flame, FILE *out)
{
	fprintf(out, "{\"isDiff\":%d,\"isOffCpu\":%d,\"isMemory\":%d,\"noiseLimit\":%g",
	        flame->diff != NULL, flame->is_off_cpu, flame->is_memory, DIFF_NOISE_LIMIT);
	write_string(",\"title\":", (const char *)flame->title.bytes, out);
	write_string(",\"subtitle\":", (const char *)flame->subtitle.bytes, out);
	fprintf(out, ",\"startsLate\":%d", flame->starts_late);
	write_slots(&flame->slots, out);
	write_names(flame, out);
	write_nodes(flame, out);
	write_cells(flame, out);
	if (flame->diff)
		write_comparison(flame, out);
	fputc('}', out);
}

/* A gzip file ends in the size of its content. */
static char *unzip_page(void)
{
	struct cursor zipped = cur_make(flame_page, (size_t)(flame_page_end - flame_page));
	struct cursor trailer = cur_from(zipped, zipped.left - sizeof(uint32_t));
	uint32_t size = cur_u32(&trailer);
	char *page = xcalloc(size + 1, 1);
	z_stream stream = { .next_in = (Bytef *)zipped.at,
		            .avail_in = zipped.left,
		            .next_out = (Bytef *)page,
		            .avail_out = size,
		            .zalloc = alloc_for_zlib };

	inflateInit2(&stream, GZIP_WINDOW_BITS);
	inflate(&stream, Z_FINISH);
	inflateEnd(&stream);
	return page;
}

void flame_write_page(const struct flame *flame, FILE *out)
{
	auto_free char *page = unzip_page();
	const char *mark = strstr(page, DATA_MARK);

	fwrite(page, 1, (size_t)(mark - page), out);
	write_data(flame, out);
	fputs(mark + strlen(DATA_MARK), out);
}
