/* Each command has one struct of settings, and tables that give each option's field as an offset
 * into it. The parser allocates that struct, takes the words in order, and stores each value as
 * the option's kind says. Text is not copied: the settings point into argv. --help is printed
 * from the same tables. */
#include "cmd/options.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/decimal.h"
#include "base/number.h"
#include "base/spelling.h"

#define HELP_COLUMN 30
#define HELP_WIDTH 100

struct parser {
	const struct command *command;
	char **rest;
	struct arguments *arguments;
};

/* An option that was found, and the field that it fills. */
struct match {
	const struct option *option;
	void *field;
};

const struct option help_option = { .letter = 'h', .name = "help", .help = "Show this help" };

static bool split_list(char *value, word_list *list)
{
	size_t before = list->len;

	for (char *item; (item = strsep(&value, ","));) {
		if (*item)
			vec_push(list, item);
	}
	return list->len > before;
}

static bool is_choice(const struct option *option, const char *word)
{
	struct cursor brackets = cur_of_text(option->value_name + 1);

	for (struct cursor rest = cur_until(&brackets, ']'); word && rest.left;) {
		if (cur_equals(cur_until(&rest, '|'), word))
			return true;
	}
	return false;
}

/* Returns NULL, or what the value should have been. */
static const char *store_value(struct match match, char *value)
{
	struct cursor cur = cur_of_text(value);
	uint64_t *number = match.field;

	switch (match.option->kind) {
	case OPTION_CHOICE:
		*(const char **)match.field = value;
		return is_choice(match.option, value) ? NULL : match.option->value_name;
	case OPTION_TEXT:
		*(const char **)match.field = value;
		break;
	case OPTION_WORDS:
		vec_push((word_list *)match.field, value);
		break;
	case OPTION_LIST:
		if (!split_list(value, match.field))
			return "one or more values, with commas between them";
		break;
	case OPTION_COUNT:
		*number = cur_number(&cur, 10);
		if (cur.failed || cur.left || !*number)
			return "a whole number above zero";
		break;
	case OPTION_DECIMAL:
		if (!decimal_parse(value, match.field))
			return "a number such as 2 or 0.5";
		break;
	case OPTION_DURATION:
		if (!parse_duration(value, number) || !*number)
			return "a time above zero, such as 5, 0.5, 500ms, 2m or 1h";
		break;
	case OPTION_FLAG:
	case OPTION_IGNORED:
		break;
	}
	return NULL;
}

bool option_takes_value(const struct option *option)
{
	if (option->kind == OPTION_IGNORED)
		return option->value_name != NULL;
	return option->kind != OPTION_FLAG;
}

/* `spelling` is "-x" or "--name". */
static struct match find_option(const struct parser *parser, const char *spelling)
{
	bool is_long = spelling[1] == '-' && spelling[2];
	char *settings = parser->arguments->settings;

	each_option(group, option, parser->command) {
		if (is_long ? option->name && strcmp(option->name, spelling + 2) == 0
		            : option->letter == spelling[1])
			return (struct match){ option, settings + group->offset + option->offset };
	}
	return (struct match){ 0 };
}

static int refuse_unknown(const struct command *command, const char *spelling, struct error *err)
{
	struct spelling near = { .wanted = spelling + 2 };

	/* A single letter gets no suggestion: it is as near to every other. */
	if (*near.wanted) {
		each_option(group, option, command) {
			if (option->name)
				spelling_offer(&near, option->name);
		}
		spelling_offer(&near, help_option.name);
	}
	err_usage(err, "%s has no option %s", command->name, spelling);
	if (near.count)
		return err_fix(err, "did you mean --%s?", near.nearest[0].name);
	return err_fix(err, "see prof %s --help", command->name);
}

static int handle_unknown(struct parser *parser, const char *spelling, struct error *err)
{
	if (strcmp(spelling, "-h") != 0 && strcmp(spelling, "--help") != 0)
		return refuse_unknown(parser->command, spelling, err);
	parser->arguments->wants_help = true;
	return 0;
}

/* `value` is what the option's own word holds after it, or NULL. */
static int apply(struct parser *parser, struct match match, const char *spelling, char *value,
                 struct error *err)
{
	if (!option_takes_value(match.option)) {
		if (value)
			return err_usage(err, "%s takes no value; leave out =%s", spelling, value);
		if (match.option->kind == OPTION_FLAG)
			*(bool *)match.field = true;
		return 0;
	}
	if (match.option->kind == OPTION_CHOICE && !value &&
	    !is_choice(match.option, *parser->rest)) {
		*(const char **)match.field = "";
		return 0;
	}
	if (!value && !*parser->rest)
		return err_usage(err, "%s needs a value; type %s %s", spelling, spelling,
		                 match.option->value_name ? match.option->value_name : "VALUE");
	if (!value)
		value = *parser->rest++;

	const char *expected = store_value(match, value);

	if (expected)
		return err_usage(err, "%s cannot be '%s'; give %s", spelling, value, expected);
	return 0;
}

static int parse_long(struct parser *parser, char *word, struct error *err)
{
	size_t len = strcspn(word, "=");
	auto_free char *spelling = xstrndup(word, len);
	struct match match = find_option(parser, spelling);

	if (!match.option)
		return handle_unknown(parser, spelling, err);
	return apply(parser, match, spelling, word[len] ? word + len + 1 : NULL, err);
}

static int parse_letters(struct parser *parser, char *word, struct error *err)
{
	for (char *letter = word + 1; *letter; letter++) {
		const char spelling[] = { '-', *letter, '\0' };
		struct match match = find_option(parser, spelling);

		if (!match.option)
			return handle_unknown(parser, spelling, err);
		if (option_takes_value(match.option))
			return apply(parser, match, spelling, letter[1] ? letter + 1 : NULL, err);
		if (apply(parser, match, spelling, NULL, err) < 0)
			return -1;
	}
	return 0;
}

int options_parse(const struct command *command, char **words, struct arguments *ret,
                  struct error *err)
{
	struct parser parser = { command, words, ret };
	bool options_ended = false;

	*ret = (struct arguments){ .settings = xcalloc(1, max_u64(command->settings_size, 1)) };
	while (*parser.rest && !ret->wants_help) {
		char *word = *parser.rest++;
		int result = 0;

		if (options_ended || word[0] != '-' || !word[1]) {
			vec_push(&ret->operands, word);
			options_ended |= command->takes_program;
		} else if (strcmp(word, "--") == 0) {
			options_ended = true;
		} else if (word[1] == '-') {
			result = parse_long(&parser, word, err);
		} else {
			result = parse_letters(&parser, word, err);
		}
		if (result < 0)
			return -1;
	}
	vec_push(&ret->operands, NULL);
	ret->operands.len--;
	return 0;
}

void arguments_deinit(struct arguments *arguments, const struct command *command)
{
	each_option(group, option, command) {
		void *field = (char *)arguments->settings + group->offset + option->offset;

		if (option->kind == OPTION_WORDS || option->kind == OPTION_LIST)
			vec_free((word_list *)field);
	}
	free(arguments->settings);
	vec_free(&arguments->operands);
}

/* Puts the words of `text` between HELP_COLUMN and HELP_WIDTH. The line holds `column` bytes. */
static void put_wrapped(struct buffer *out, size_t column, const char *text)
{
	bool needs_new_line = column + 2 > HELP_COLUMN;

	for (struct cursor rest = cur_of_text(text); rest.left;) {
		struct cursor word = cur_until(&rest, ' ');

		if (needs_new_line || column + 1 + word.left > HELP_WIDTH) {
			buffer_put_byte(out, '\n');
			column = 0;
			needs_new_line = false;
		}

		size_t blanks = column < HELP_COLUMN ? HELP_COLUMN - column : 1;

		buffer_printf(out, "%*s", (int)blanks, "");
		buffer_put(out, word.at, word.left);
		column += blanks + word.left;
	}
	buffer_put_byte(out, '\n');
}

static void put_option(struct buffer *out, const struct option *option)
{
	size_t line_start = out->len;

	if (option->letter)
		buffer_printf(out, "  -%c%s", option->letter, option->name ? ", " : "");
	else
		buffer_put_text(out, "      ");
	if (option->name)
		buffer_printf(out, "--%s", option->name);
	if (option->value_name)
		buffer_printf(out, " %s", option->value_name);
	put_wrapped(out, out->len - line_start, option->help);
}

static void put_examples(struct buffer *out, const char *examples)
{
	buffer_put_text(out, "\nExamples:\n");
	for (struct cursor rest = cur_of_text(examples); rest.left;) {
		struct cursor line = cur_until(&rest, '\n');

		cur_skip_blanks(&line);
		buffer_printf(out, "  %.*s\n", (int)line.left, (const char *)line.at);
	}
}

void options_put_help(struct buffer *out, const struct command *command)
{
	buffer_printf(out, "Usage: prof %s %s\n\n%s\n\nOptions:\n", command->name, command->usage,
	              command->summary);
	each_option(group, option, command)
		put_option(out, option);
	put_option(out, &help_option);
	if (command->examples)
		put_examples(out, command->examples);
}
