#include "cmd/command.h"
#include "record/surroundings.h"

static int run_check(void *settings, const word_list *operands, struct error *err)
{
	struct surroundings found;

	(void)settings;
	if (operands->len)
		return err_usage(err, "check takes no operand; leave out '%s'", operands->items[0]);
	surroundings_probe(&found);
	surroundings_write(&found, stdout);
	return found.can_sample ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command cmd_check = {
	.name = "check",
	.summary = "Show what can be recorded here, and how to get the rest",
	.usage = "",
	.examples = "prof check\n"
		    "prof check | grep ^no\n",
	.run = run_check,
};
