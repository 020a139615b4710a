#include "cmd/options.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/decimal.h"
#include "base/number.h"
#include "check.h"

struct settings {
	bool all;
	bool graph;
	const char *output;
	word_list events;
	word_list keys;
	struct numbers {
		uint64_t frequency;
		uint64_t duration;
		double limit;
	} numbers;
};

static const struct option plain_options[] = {
	{ 'a', NULL, NULL, OPTION_FLAG, offsetof(struct settings, all), "Every CPU" },
	{ 'g', "graph", NULL, OPTION_FLAG, offsetof(struct settings, graph), "Stacks" },
	{ 'o', "output", "FILE", OPTION_TEXT, offsetof(struct settings, output), "Where to" },
	{ 'e', NULL, "EVENT", OPTION_WORDS, offsetof(struct settings, events), "Events" },
	{ 0, "sort", "KEYS", OPTION_LIST, offsetof(struct settings, keys), "Keys" },
	{ 0, "stdio", NULL, OPTION_IGNORED, 0, "Ignored" },
	{ 0 },
};

static const struct option number_options[] = {
	{ 'F', NULL, "HZ", OPTION_COUNT, offsetof(struct numbers, frequency), "Rate" },
	{ 'd', NULL, "TIME", OPTION_DURATION, offsetof(struct numbers, duration), "Time" },
	{ 0, "limit", "P", OPTION_DECIMAL, offsetof(struct numbers, limit), "Limit" },
	{ 0 },
};

static const struct option_group groups[] = {
	{ plain_options, 0 },
	{ number_options, offsetof(struct settings, numbers) },
	{ 0 },
};

static const struct command example = {
	.name = "try",
	.summary = "Try things",
	.usage = "[FILE...]",
	.examples = "prof try -a\n",
	.groups = groups,
	.settings_size = sizeof(struct settings),
};

static void put_words(struct buffer *out, const char *label, const word_list *words)
{
	vec_each(word, words)
		buffer_printf(out, " %s:%s", label, *word);
}

static void describe(struct buffer *out, const struct arguments *arguments)
{
	const struct settings *settings = arguments->settings;
	const struct numbers *numbers = &settings->numbers;

	buffer_printf(out, "%s%s%s", settings->all ? " all" : "", settings->graph ? " graph" : "",
	              arguments->wants_help ? " help" : "");
	if (settings->output)
		buffer_printf(out, " output:%s", settings->output);
	put_words(out, "event", &settings->events);
	put_words(out, "key", &settings->keys);
	if (numbers->frequency)
		buffer_printf(out, " %dHz %dms %g%%", (int)numbers->frequency,
		              (int)(numbers->duration / NS_PER_MS), numbers->limit);
	put_words(out, "operand", &arguments->operands);
	CHECK(!arguments->operands.items[arguments->operands.len]);
}

/* `want` describes the settings, or is the error. */
static void check_line(const struct command *command, const char *line, const char *want)
{
	auto_free char *copy = xstrdup(line);
	auto_buffer struct buffer got = { 0 };
	word_list words = { 0 };
	struct arguments arguments;
	struct error err;

	for (char *rest = copy; rest;)
		vec_push(&words, strsep(&rest, " "));
	vec_push(&words, NULL);
	if (options_parse(command, words.items, &arguments, &err) == 0) {
		describe(&got, &arguments);
		CHECK_TEXT(buffer_text(&got) + 1, want);
	} else {
		CHECK(err.is_usage);
		CHECK_TEXT(err.text, want);
	}
	arguments_deinit(&arguments, command);
	vec_free(&words);
}

TEST(options_take_every_form)
{
	check_line(&example, "-o out", "output:out");
	check_line(&example, "-oout", "output:out");
	check_line(&example, "--output=a=b", "output:a=b");
	check_line(&example, "-o first --output -", "output:-");
	check_line(&example, "-ago out", "all graph output:out");
	check_line(&example, "one --graph --stdio - -a", "all graph operand:one operand:-");
	check_line(&example, "-a -- -g --", "all operand:-g operand:--");
	check_line(&example, "-ea,b -e c --sort=x,,y --sort z",
	           "event:a,b event:c key:x key:y key:z");
	check_line(&example, "-F99 -d 0.25 --limit=1.5", "99Hz 250ms 1.5%");
	check_line(&example, "-ah --wrong", "all help");
	check_line(&example, "--help", "help");
}

TEST(options_end_at_a_program)
{
	struct command runner = example;

	runner.takes_program = true;
	check_line(&runner, "-a ls -g --help --",
	           "all operand:ls operand:-g operand:--help operand:--");
}

TEST(options_name_the_mistake)
{
	check_line(&example, "-ax", "try has no option -x; see prof try --help");
	check_line(&example, "--out=x", "try has no option --out; did you mean --output?");
	check_line(&example, "-ao", "-o needs a value; type -o FILE");
	check_line(&example, "--graph=no", "--graph takes no value; leave out =no");
	check_line(&example, "-F0", "-F cannot be '0'; give a whole number above zero");
	check_line(&example, "-F9x", "-F cannot be '9x'; give a whole number above zero");
	check_line(&example, "--limit -1",
	           "--limit cannot be '-1'; give a number such as 2 or 0.5");
	check_line(&example, "-d0",
	           "-d cannot be '0'; give a time above zero, such as 5, 0.5, 500ms, 2m or 1h");
}

TEST(options_parse_durations)
{
	static const struct {
		const char *text;
		uint64_t ms;
	} good[] = { { "5", 5000 },     { "0.3", 300 },    { "500ms", 500 }, { "30s", 30000 },
		     { "1.5m", 90000 }, { "1h", 3600000 }, { "0", 0 } };
	static const char *const bad[] = { "", ".", "s", "-1", "1e3", "inf", "1.2.3", "9999999h" };
	uint64_t ns;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		CHECK(parse_duration(good[i].text, &ns));
		CHECK_EQ(ns, good[i].ms * NS_PER_MS);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		CHECK(!parse_duration(bad[i], &ns));
}

TEST(options_help_comes_from_the_tables)
{
	auto_buffer struct buffer help = { 0 };

	options_put_help(&help, &example);
	CHECK(strstr(buffer_text(&help), "Usage: prof try [FILE...]\n"));
	CHECK(strstr(buffer_text(&help), "\n  -o, --output FILE           Where to\n"));
	CHECK(strstr(buffer_text(&help), "\n      --limit P               Limit\n"));
	CHECK(strstr(buffer_text(&help), "\nExamples:\n  prof try -a\n"));
}

TEST(options_choice_takes_only_its_own_words)
{
	static const struct option order[] = {
		{ 'g', "graph", "[up|down]", OPTION_CHOICE, 0, "Order" },
		{ 0 },
	};
	static const struct option_group choices[] = { { order, 0 }, { 0 } };
	const struct command command = { .groups = choices, .settings_size = sizeof(char *) };
	struct {
		char *words[3];
		const char *value; /* NULL: refused */
		size_t operands;
	} cases[] = {
		{ { "-g" }, "", 0 },
		{ { "-g", "upper" }, "", 1 },
		{ { "-g", "down" }, "down", 0 },
		{ { "-gup", "down" }, "up", 1 },
		{ { "--graph=left" }, NULL, 0 },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		struct arguments arguments;
		struct error err;

		CHECK_EQ(options_parse(&command, cases[i].words, &arguments, &err),
		         cases[i].value ? 0 : -1);
		if (cases[i].value)
			CHECK_TEXT(*(const char **)arguments.settings, cases[i].value);
		CHECK_EQ(arguments.operands.len, cases[i].operands);
		arguments_deinit(&arguments, &command);
	}
}
