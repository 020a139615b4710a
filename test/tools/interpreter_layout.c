/* Prints what prof makes of an interpreter's file: its release, the parts of its evaluator, and the
 * rows of its table as "NAME VALUE". With --tids, where it takes a pthread_t to have its tid.
 * usage: interpreter_layout FILE | --tids */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/fd.h"
#include "image/load_tables.h"
#include "lang/chain/plan.h"

static void print_tid_offset(const char *library, bool is_glibc)
{
	auto_vec step_list steps = { 0 };

	plan_read_tid(&steps, VAR_TID, VAR_THREAD, is_glibc);
	printf("%s %d\n", library, steps.items->operand.value);
}

static void print_interpreter(const struct interpreter *interpreter)
{
	printf("release %s\nlibc %s\n", interpreter->release,
	       interpreter->is_glibc ? "glibc" : "musl");
	for (size_t i = 0; i < MAX_EVALUATOR_PARTS && interpreter->evaluator[i].end; i++)
		printf("evaluator.%zu %" PRIu64 "\n", i, interpreter->evaluator[i].start);
	for (size_t i = 0; interpreter->is_known && i < interpreter->kind->row_count; i++)
		printf("%s %u\n", interpreter->kind->rows[i].name, interpreter->layout[i]);
}

int main(int argc, char **argv)
{
	struct file_identity identity;
	struct image_tables tables;

	if (argc == 2 && strcmp(argv[1], "--tids") == 0) {
		print_tid_offset("glibc", true);
		print_tid_offset("musl", false);
		return 0;
	}

	auto_close int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	if (fd < 0 || image_identify(fd, &identity) < 0)
		return 1;
	image_load_file(&tables, fd, &identity, (struct image_request){ 0 });
	if (tables.interpreter.kind)
		print_interpreter(&tables.interpreter);
	image_tables_deinit(&tables);
	return 0;
}
