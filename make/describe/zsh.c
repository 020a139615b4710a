/* The tables that ending.zsh completes from, as specifications for _arguments. */
#include <stdio.h>
#include <string.h>

#include "describe.h"

/* For use between single quotes, where _arguments gives brackets and colons a meaning. */
static void print_quoted(const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
	}
}

static void print_value(const struct option *option)
{
	static const char *const actions[] = {
		[COMPLETE_NOTHING] = " ",
		[COMPLETE_FILE] = "_files",
		[COMPLETE_DIRECTORY] = "_files -/",
		[COMPLETE_PID] = "_pids",
	};

	if (option->kind == OPTION_CHOICE) {
		fputs("::choice:(", stdout);
		print_choices(option);
		putchar(')');
		return;
	}
	putchar(':');
	print_quoted(option->value_name ? option->value_name : "VALUE");
	printf(":%s", actions[completion_of(option)]);
}

/* `joint` says how a value may share the option's word. */
static void print_after_name(const struct option *option, const char *joint)
{
	printf("%s[", option_takes_value(option) ? joint : "");
	print_quoted(option->help);
	putchar(']');
	if (option_takes_value(option))
		print_value(option);
	puts("'");
}

static void print_option(const struct option *option)
{
	if (option->letter) {
		printf("\t\t'*-%c", option->letter);
		print_after_name(option, "+");
	}
	if (option->name) {
		printf("\t\t'*--%s", option->name);
		print_after_name(option, "=");
	}
}

void describe_for_zsh(void)
{
	puts("#compdef prof\n# Completion of prof for zsh, generated from its option tables.\n\n"
	     "local -a specs subcommands\n\nsubcommands=(");
	for (size_t i = 0; commands[i]; i++) {
		printf("\t'%s:", commands[i]->name);
		print_quoted(commands[i]->summary);
		puts("'");
	}
	puts(")\n\n# Sets `specs` for a subcommand. Fails for other words.\n"
	     "_prof_load() {\n\tcase $1 in");
	for (size_t i = 0; commands[i]; i++) {
		printf("\t%s) specs=(\n", commands[i]->name);
		visit_options(commands[i], print_option);
		printf("\t\t'%s'\n\t) ;;\n",
		       commands[i]->takes_program ? "*::command:_prof_program" : "*:file:_files");
	}
	puts("\t*) return 1 ;;\n\tesac\n}");
}
