/* The tables that ending.bash completes from. */
#include <stdio.h>

#include "describe.h"

static void print_entry(const struct option *option)
{
	static const char *const kinds[] = {
		[COMPLETE_NOTHING] = "nothing",     [COMPLETE_FILE] = "file",
		[COMPLETE_DIRECTORY] = "directory", [COMPLETE_PID] = "pid",
		[COMPLETE_CHOICE] = "choice ",
	};

	if (option_takes_value(option))
		fputs(kinds[completion_of(option)], stdout);
	if (option->kind == OPTION_CHOICE)
		print_choices(option);
	puts("'");
}

static void print_option(const struct option *option)
{
	if (option->letter) {
		printf("\t\t\t[-%c]='", option->letter);
		print_entry(option);
	}
	if (option->name) {
		printf("\t\t\t[--%s]='", option->name);
		print_entry(option);
	}
}

void describe_for_bash(void)
{
	puts("# Completion of prof for bash, generated from its option tables.\n\n"
	     "# Sets `options` to what follows each option of a subcommand. Fails for other "
	     "words.\n"
	     "_prof_load() {\n\tcase $1 in");
	for (size_t i = 0; commands[i]; i++) {
		printf("\t%s)\n\t\ttakes_program=%s\n\t\toptions=(\n", commands[i]->name,
		       commands[i]->takes_program ? "yes" : "");
		visit_options(commands[i], print_option);
		puts("\t\t)\n\t\t;;");
	}
	puts("\t*) return 1 ;;\n\tesac\n}\n\n_prof_subcommands=(");
	for (size_t i = 0; commands[i]; i++)
		printf("\t%s\n", commands[i]->name);
	puts(")");
}
