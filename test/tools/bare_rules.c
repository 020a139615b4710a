/* Usage: bare_rules FILE < PLACES
 * Each line of PLACES is "ADDRESS IS_RETURN FUNCTION_START FUNCTION_END", in hex. The answer is the
 * instruction's length, the rule of the file's unwind entries, and the rule that the analysis finds
 * without them, separated by "|". */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "isa/instruction.h"
#include "unwind/bare_code.h"

static void print_rule(bool is_found, const struct unwind_rule *rule)
{
	putchar('|');
	if (!is_found)
		return;
	printf("%d %d %d", rule->flags, rule->cfa_register, rule->cfa_offset);
	for (int slot = 0; slot < SLOT_COUNT; slot++)
		printf(" %d %d", rule->how[slot], rule->value[slot]);
}

static void answer(const struct cfi *cfi, const struct bare_code *code, char *line)
{
	uint64_t vaddr = strtoull(line, &line, 16);
	bool is_return = strtoull(line, &line, 16);
	struct vaddr_range function;
	struct instruction instruction;
	struct unwind_rule rule;

	function.start = strtoull(line, &line, 16);
	function.end = strtoull(line, &line, 16);
	code->instruction_set->decode(bare_text_at(code, vaddr), vaddr, &instruction);
	printf("%d", instruction.length);
	print_rule(cfi_find_rule(cfi, vaddr - is_return, &(uint32_t){ 0 }, &rule), &rule);
	print_rule(bare_code_find_rule(code, vaddr, is_return, function, &(uint32_t){ 0 }, &rule),
	           &rule);
	putchar('\n');
}

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	struct error err = { 0 };
	struct bare_code code = { 0 };
	struct cfi cfi = { 0 };
	struct elf elf;
	char line[128];

	if (fd < 0 || elf_init(&elf, elf_source_of_fd(fd, lseek(fd, 0, SEEK_END)), &err) < 0)
		return 2;
	bare_code_load(&code, &elf, &cfi);
	cfi_add_elf(&cfi, &elf);
	while (code.instruction_set && fgets(line, sizeof(line), stdin))
		answer(&cfi, &code, line);
	bare_code_deinit(&code);
	cfi_deinit(&cfi);
	elf_deinit(&elf);
	return 0;
}
