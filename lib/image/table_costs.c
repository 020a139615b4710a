#include "image/table_costs.h"

#include "dwarf/file.h"

/* What xz packed and its inflated form, at the usual ratio. */
#define INFLATED_TIMES 6

struct cost {
	const char *section;
	unsigned times; /* its size */
};

/* An entry of .eh_frame_hdr is read, and becomes one of twice the size. */
static const struct cost rule_costs[] = {
	{ ".eh_frame", 1 },  { ".eh_frame_hdr", 3 },          { ".debug_frame", 2 },
	{ ".gopclntab", 1 }, { ".data.rel.ro.gopclntab", 1 }, { 0 },
};

/* A symbol is held twice while the table is sorted. */
static const struct cost name_costs[] = {
	{ ".symtab", 2 },
	{ ".strtab", 1 },
	{ ".dynsym", 2 },
	{ ".dynstr", 1 },
	{ ".gnu_debugdata", 2 * INFLATED_TIMES },
	{ 0 },
};

static uint64_t cost_of(const struct elf *elf, const struct cost *costs)
{
	uint64_t bytes = 0;

	for (const struct cost *cost = costs; cost->section; cost++) {
		const struct elf_section *section = elf_find_section(elf, cost->section);

		if (section)
			bytes += elf_section_cost(elf, section, cost->times);
	}
	return bytes;
}

uint64_t cost_of_rules(const struct elf *elf)
{
	return cost_of(elf, rule_costs);
}

uint64_t cost_of_names(const struct elf *elf)
{
	return cost_of(elf, name_costs);
}

uint64_t cost_of_lines(const struct elf *elf)
{
	return dwarf_file_cost(elf, "") + dwarf_file_cost(elf, SPLIT_SUFFIX);
}
