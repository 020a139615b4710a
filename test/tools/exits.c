/* exits FILE [STEP]: prints "function START END NAME" for each function, or for one in STEP, and
 * then "ADDRESS ROLES" for each site that would see its calls. Numbers are hexadecimal. */
#include "probe/exits.h"

#include <inttypes.h>
#include <stdio.h>

static void print_sites(const struct program_code *code, const struct function *function)
{
	uint64_t entry = function->vaddr;
	auto_vec call_site_list sites = { 0 };

	exits_find(code, &(entry_list){ &entry, 1, 1 }, MAX_TAIL_TARGETS, &sites);
	printf("function %" PRIx64 " %" PRIx64 " %s\n", entry, entry + function->size,
	       function->name);
	vec_each(site, &sites)
		printf("%" PRIx64 " %" PRIx32 "\n", site->vaddr, site->meaning.roles);
}

int main(int argc, char **argv)
{
	size_t step = argc > 2 ? strtoul(argv[2], NULL, 10) : 1;
	auto_functions struct functions functions = { 0 };
	auto_program_code struct program_code code = { 0 };
	auto_program struct program program;
	struct error err;

	if (program_open(&program, 0, argv[1], &err) < 0 ||
	    functions_read(&functions, &program, &(struct debug_places){ 0 }, &err) < 0) {
		fprintf(stderr, "%s\n", err.text);
		return 1;
	}
	program_code_init(&code, &program.elf, &functions);
	for (size_t at = 0; at < functions.all.len; at += step) {
		if (!is_cold_name(functions.all.items[at].name))
			print_sites(&code, &functions.all.items[at]);
	}
	return 0;
}
