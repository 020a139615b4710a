#include "describe.h"

#include <stdio.h>
#include <string.h>

void visit_options(const struct command *command, void (*visit)(const struct option *option))
{
	each_option(group, option, command)
		visit(option);
	visit(&help_option);
}

static bool value_starts_with(const struct option *option, const char *word)
{
	return option->value_name && strncmp(option->value_name, word, strlen(word)) == 0;
}

enum completion completion_of(const struct option *option)
{
	if (option->kind == OPTION_CHOICE)
		return COMPLETE_CHOICE;
	if (value_starts_with(option, "FILE") || value_starts_with(option, "RECORDING"))
		return COMPLETE_FILE;
	if (value_starts_with(option, "DIR"))
		return COMPLETE_DIRECTORY;
	return value_starts_with(option, "PID") ? COMPLETE_PID : COMPLETE_NOTHING;
}

void print_choices(const struct option *option)
{
	for (const char *at = option->value_name + 1; *at && *at != ']'; at++)
		putchar(*at == '|' ? ' ' : *at);
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "man") == 0) {
		describe_for_man(argv[2]);
	} else if (argc == 2 && strcmp(argv[1], "bash") == 0) {
		describe_for_bash();
	} else if (argc == 2 && strcmp(argv[1], "zsh") == 0) {
		describe_for_zsh();
	} else {
		fputs("usage: describe man DATE | bash | zsh\n", stderr);
		return EXIT_FAILURE;
	}
	return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
