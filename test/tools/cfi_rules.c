/* For each hex address on standard input, prints "CFA RETURN FRAME_POINTER BASE FLAGS" much as
 * readelf would, or "none". A second file is a debug file.
 * usage: cfi_rules FILE... */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "unwind/cfi.h"

static void print_rule(const struct unwind_rule *rule)
{
	static const char *const formats[] = {
		[SAVED_SAME] = " u",
		[SAVED_UNDEFINED] = " u",
		[SAVED_AT_CFA] = " c%+d",
		[SAVED_IS_CFA] = " v%+d",
		[SAVED_IN_REGISTER] = " r%d",
		[SAVED_AT_EXPRESSION] = " exp",
		[SAVED_IS_EXPRESSION] = " vexp",
	};

	if (rule->cfa_register == CFA_BY_EXPRESSION)
		printf("exp");
	else
		printf("r%d%+d", rule->cfa_register, rule->cfa_offset);
	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		printf(formats[rule->how[slot]], rule->value[slot]);
	printf(" %d\n", rule->flags);
}

static int add_file(struct cfi *cfi, const char *path, struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct elf elf;

	if (fd < 0)
		return err_set(err, 0, "cannot open %s", path);
	if (elf_init(&elf, elf_source_of_fd(fd, (uint64_t)lseek(fd, 0, SEEK_END)), err) < 0)
		return -1;
	cfi_add_elf(cfi, &elf);
	elf_deinit(&elf);
	return 0;
}

int main(int argc, char **argv)
{
	struct cfi cfi = { 0 };
	struct unwind_rule rule;
	struct error err;
	char line[32];

	for (int i = 1; i < argc; i++) {
		if (add_file(&cfi, argv[i], &err) < 0) {
			fprintf(stderr, "%s\n", err.text);
			cfi_deinit(&cfi);
			return 1;
		}
	}
	while (fgets(line, sizeof(line), stdin)) {
		if (cfi_find_rule(&cfi, strtoull(line, NULL, 16), &(uint32_t){ 0 }, &rule))
			print_rule(&rule);
		else
			puts("none");
	}
	cfi_deinit(&cfi);
	return 0;
}
