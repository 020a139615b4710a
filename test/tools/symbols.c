/* Prints the functions that prof finds, one "START SIZE NAME" in hex on each line.
 * usage: symbols FILE | --build-id FILE | --vdso COPY | --kallsyms FILE */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/fd.h"
#include "kernel/kallsyms.h"

static void print_table(const struct symtab *table)
{
	vec_each(symbol, &table->symbols)
		printf("%" PRIx64 " %x %s\n", symbol->start, symbol->size,
		       symtab_name(table, symbol));
}

static int print_elf(struct elf_source source, bool wants_build_id, struct error *err)
{
	auto_symtab_builder struct symtab_builder builder = { 0 };
	char text[BUILD_ID_TEXT_SIZE];
	struct symtab table = { 0 };
	struct elf elf;
	int status = 0;

	if (elf_init(&elf, source, err) < 0)
		return -1;
	if (wants_build_id)
		puts(build_id_text(&elf.build_id, text));
	else if (symtab_add_elf(&builder, &elf, err) < 0 ||
	         symtab_finish(&builder, &table, err) < 0)
		status = -1;
	print_table(&table);
	symtab_deinit(&table);
	elf_deinit(&elf);
	return status;
}

/* Its section headers come last. */
static int copy_and_print_vdso(int copy, struct error *err)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT */

	if (!header)
		return err_set(err, 0, "there is no vDSO");

	size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);

	if (write_all(copy, header, size) < 0)
		return err_set(err, 0, "cannot write the copy");
	return print_elf(elf_source_of_memory(header, size), false, err);
}

static int print_kallsyms(int fd, struct error *err)
{
	struct kallsyms kallsyms;

	if (kallsyms_read(&kallsyms, fd, err) < 0)
		return -1;
	print_table(&kallsyms.core);
	vec_each(module, &kallsyms.modules)
		print_table(&module->table);
	kallsyms_deinit(&kallsyms);
	return 0;
}

static int run(const char *mode, const char *path, struct error *err)
{
	bool is_vdso = strcmp(mode, "--vdso") == 0;
	auto_close int fd = open(path, O_CLOEXEC | (is_vdso ? O_WRONLY | O_CREAT : O_RDONLY), 0600);

	if (fd < 0)
		return err_set(err, 0, "cannot open %s", path);
	if (is_vdso)
		return copy_and_print_vdso(fd, err);
	if (strcmp(mode, "--kallsyms") == 0)
		return print_kallsyms(fd, err);
	return print_elf(elf_source_of_fd(fd, (uint64_t)lseek(fd, 0, SEEK_END)),
	                 strcmp(mode, "--build-id") == 0, err);
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc < 2)
		return 2;
	if (run(argv[1], argv[argc - 1], &err) == 0)
		return 0;
	fprintf(stderr, "%s\n", err.text);
	return 1;
}
