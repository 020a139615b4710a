/* Prints what prof reads from Go's table. Addresses and sizes are in hex.
 * usage: go_table functions FILE     "START SIZE NAME" for each function
 *        go_table rules FILE         "START END CFA RETURN FRAME_POINTER FLAGS" for each run of
 *                                    addresses that share a rule, in readelf's notation
 *        go_table mutate FILE COUNT  loads COUNT damaged copies, and prints how many had a table */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "lang/go/go_table.h"

#define MUTATED_BYTES 4
#define PROBES 200

static void load(struct go_table *table, const struct buffer *file)
{
	struct error ignored;
	struct elf elf;

	*table = (struct go_table){ 0 };
	if (elf_init(&elf, elf_source_of_memory(file->bytes, file->len), &ignored) < 0)
		return;
	go_table_load(table, &elf);
	elf_deinit(&elf);
}

/* Aborts unless a search for the address leads back to the function. */
static void check_search(const struct go_table *table, const struct go_function *function,
                         uint64_t vaddr)
{
	struct go_function found;

	if (function->range.start == function->range.end)
		return;
	if (!go_table_find_function(table, vaddr, &found) || found.name != function->name)
		abort();
}

static void print_function(const struct go_table *table, const struct go_function *function)
{
	struct vaddr_range range = function->range;

	check_search(table, function, range.start);
	check_search(table, function, range.end - 1);
	printf("%" PRIx64 " %" PRIx64 " %s\n", range.start, range.end - range.start,
	       function->name);
}

static void print_slot(const struct unwind_rule *rule, enum saved_slot slot)
{
	if (rule->how[slot] == SAVED_AT_CFA)
		printf(" c%+d", rule->value[slot]);
	else
		printf(" %c", rule->how[slot] == SAVED_SAME ? 's' : 'u');
}

static bool has_rule(const struct go_table *table, uint64_t vaddr, const struct unwind_rule *rule)
{
	struct unwind_rule found;

	return go_table_find_rule(table, vaddr, &found) && found.cfa_offset == rule->cfa_offset &&
	       memcmp(found.how, rule->how, sizeof(found.how)) == 0 &&
	       memcmp(found.value, rule->value, sizeof(found.value)) == 0;
}

static void print_rules(const struct go_table *table, struct vaddr_range range)
{
	struct unwind_rule rule;

	for (uint64_t at = range.start; at < range.end;) {
		uint64_t start = at;

		at += table->pc_quantum;
		if (!go_table_find_rule(table, start, &rule))
			continue;
		while (at < range.end && has_rule(table, at, &rule))
			at += table->pc_quantum;
		printf("%" PRIx64 " %" PRIx64 " r%d%+d", start, at, rule.cfa_register,
		       rule.cfa_offset);
		print_slot(&rule, SLOT_RETURN);
		print_slot(&rule, SLOT_FRAME_POINTER);
		printf(" %d\n", rule.flags);
	}
}

static void print_table(const struct buffer *file, bool wants_rules)
{
	struct go_function function;
	struct go_table table;

	load(&table, file);
	for (uint32_t i = 0; go_table_function_at(&table, i, &function); i++) {
		if (wants_rules)
			print_rules(&table, function.range);
		else
			print_function(&table, &function);
	}
	go_table_deinit(&table);
}

static bool probe(const struct buffer *file)
{
	struct go_function function;
	struct unwind_rule rule;
	struct go_table table;

	load(&table, file);

	uint32_t count = table.function_count;

	for (int i = 0; count && i < PROBES; i++) {
		if (!go_table_function_at(&table, (uint32_t)random() % count, &function))
			continue;
		check_search(&table, &function, function.range.start);
		go_table_find_rule(&table, function.range.start + (uint64_t)random() % 64, &rule);
	}
	go_table_deinit(&table);
	return count != 0;
}

/* Offsets are spread over every scale, so that headers are hit as often as what follows them. */
static size_t pick_offset(const struct buffer *file, size_t table_off)
{
	size_t from = random() % 4 ? table_off : 0;
	size_t scale = (size_t)64 << random() % 16;

	return (from + (size_t)random() % scale) % file->len;
}

static void mutate(struct buffer *file, long count)
{
	auto_buffer struct buffer copy = { 0 };
	struct go_table table;
	long loaded = 0;

	load(&table, file);
	if (!table.function_count)
		abort();

	const uint8_t *header = memmem(file->bytes, file->len, table.bytes.bytes, 16);

	go_table_deinit(&table);
	for (long seed = 1; header && seed <= count; seed++) {
		srandom((unsigned)seed);
		copy.len = 0;
		buffer_put(&copy, file->bytes, file->len);
		for (long left = random() % MUTATED_BYTES; left >= 0; left--) {
			size_t at = pick_offset(file, (size_t)(header - file->bytes));

			copy.bytes[at] = (uint8_t)random();
		}
		loaded += probe(&copy);
	}
	printf("%ld\n", loaded);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	auto_close int fd = open(argv[2], O_RDONLY | O_CLOEXEC);
	struct elf whole = { .source = elf_source_of_fd(fd, (uint64_t)lseek(fd, 0, SEEK_END)) };
	auto_buffer struct buffer file = { 0 };
	struct error err;

	if (elf_read_range(&whole, 0, whole.source.size, &file, &err) < 0) {
		fprintf(stderr, "%s: %s\n", argv[2], err.text);
		return 1;
	}
	if (strcmp(argv[1], "mutate") == 0)
		mutate(&file, strtol(argv[argc - 1], NULL, 10));
	else
		print_table(&file, strcmp(argv[1], "rules") == 0);
	return 0;
}
