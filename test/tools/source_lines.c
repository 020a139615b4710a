/* Prints the source lines that prof finds for the hex addresses on standard input.
 * usage: source_lines SOURCE FILE        a line for each address, with "FUNCTION\tFILE\tLINE\t" for
 *                                        each place
 *        source_lines SOURCE FILE COUNT  for each of COUNT damaged copies, a sum over the places
 * SOURCE is dwarf, go, or go-bare, which does not load the inlined calls. The other files of
 * the DWARF are sought as prof seeks them. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "image/dwarf_parts.h"
#include "lang/go/go_table.h"

#define MUTATED_BYTES 8

struct query {
	const char *source;
	struct debug_query debug;
	VEC(uint64_t) addresses;
	bool prints_places;
};

static uint64_t show(const struct query *query, const place_list *places)
{
	uint64_t sum = 0;

	vec_each(place, places) {
		sum += strlen(place->function) + strlen(place->file) + place->line;
		if (query->prints_places)
			printf("%s\t%s\t%u\t", place->function, place->file, place->line);
	}
	if (query->prints_places)
		putchar('\n');
	return sum;
}

static uint64_t look_up(const struct query *query, struct elf *elf)
{
	struct image_tables tables = { 0 };
	struct go_table table = { 0 };
	place_list places = { 0 };
	struct error err;
	uint64_t sum = 0;

	if (strcmp(query->source, "dwarf") != 0)
		go_table_load(&table, elf);
	else if (dwarf_lines_load(elf, &tables.lines, &err) < 0)
		fprintf(stderr, "%s\n", err.text);
	image_add_dwarf_parts(&tables, (struct parts_request){ .query = &query->debug });
	if (strcmp(query->source, "go") == 0)
		go_table_load_inlines(&table, elf);
	vec_each(vaddr, &query->addresses) {
		if (tables.lines)
			dwarf_lines_find(tables.lines, *vaddr, &places);
		else
			go_table_find_places(&table, *vaddr, &places);
		sum += show(query, &places);
	}
	vec_free(&places);
	go_table_deinit(&table);
	image_tables_deinit(&tables);
	return sum;
}

static bool is_read(const struct query *query, const struct elf_section *section)
{
	const char *prefix = strcmp(query->source, "dwarf") == 0 ? ".debug_" : ".go";

	return section->size && strncmp(section->name, prefix, strlen(prefix)) == 0;
}

/* Offsets are spread over every scale, so that headers are hit as often as what follows them. */
static void damage(struct buffer *file, const struct elf_section *section)
{
	for (long left = random() % MUTATED_BYTES; left >= 0; left--) {
		uint64_t scale = (uint64_t)16 << random() % 20;
		uint64_t at = (uint64_t)random() % scale % section->size;

		file->bytes[section->off + at] = random() % 4 ? (uint8_t)random() : UINT8_MAX;
	}
}

/* `elf` reads from `file`. */
static void mutate(const struct query *query, struct elf *elf, struct buffer *file, long count)
{
	auto_buffer struct buffer original = { 0 };

	buffer_put(&original, file->bytes, file->len);
	for (long seed = 1; seed <= count; seed++) {
		srandom((unsigned)seed);
		vec_each(section, &elf->sections) {
			if (is_read(query, section) && random() % 3 == 0)
				damage(file, section);
		}
		printf("%" PRIu64 "\n", look_up(query, elf));
		memcpy(file->bytes, original.bytes, file->len);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	auto_close int fd = open(argv[2], O_RDONLY | O_CLOEXEC);
	struct elf elf = { .source = elf_source_of_fd(fd, (uint64_t)lseek(fd, 0, SEEK_END)) };
	struct query query = { .source = argv[1], .prints_places = argc == 3 };
	auto_buffer struct buffer file = { 0 };
	struct error err;
	struct ns_home home;
	char line[32];

	ns_home_init(&home);
	query.debug = (struct debug_query){ .places = &(struct debug_places){ 0 },
		                            .home = &home,
		                            .path = argv[2] };
	if (elf_read_range(&elf, 0, elf.source.size, &file, &err) < 0 ||
	    elf_init(&elf, elf_source_of_memory(file.bytes, file.len), &err) < 0 ||
	    elf_read_sections(&elf, &err) < 0) {
		fprintf(stderr, "%s: %s\n", argv[2], err.text);
		return 1;
	}
	while (fgets(line, sizeof(line), stdin))
		vec_push(&query.addresses, strtoull(line, NULL, 16));
	if (query.prints_places)
		look_up(&query, &elf);
	else
		mutate(&query, &elf, &file, strtol(argv[3], NULL, 10));
	vec_free(&query.addresses);
	elf_deinit(&elf);
	return 0;
}
