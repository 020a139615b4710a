/* A name comes without its language, so it is read by what C++, Rust, Java and Go have in common:
 * it is a list of scopes that ends in the function, and a bracket that follows a word holds
 * arguments. A name that is read wrongly is only cut in a worse place. */
#include "view/text/shorten.h"

#include <ctype.h>
#include <string.h>

#include "base/escape.h"
#include "base/number.h"
#include "base/vec.h"

#define ELLIPSIS "…"
#define OPERATOR "operator"
#define OPENERS "<([{"
#define CLOSERS ">)]}"

/* A namespace, class or function within a name. */
struct scope {
	const char *separator; /* before it; empty for the first */
	const char *start;
};

typedef VEC(struct scope) scope_list;

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static size_t width_between(const char *start, const char *end)
{
	auto_buffer struct buffer part = { 0 };

	buffer_put(&part, start, (size_t)(end - start));
	return display_width(buffer_text(&part));
}

/* Where the longest start of the text that fits ends. Takes its width from `*room`. */
static const char *end_of_head(const char *text, size_t *room)
{
	while (*text) {
		const char *next = text + 1;

		while (is_continuation(*next))
			next++;

		size_t width = width_between(text, next);

		if (width > *room)
			break;
		*room -= width;
		text = next;
	}
	return text;
}

/* The longest end of the text that fits. It does not begin with a combining mark. */
static const char *start_of_tail(const char *text, size_t room)
{
	size_t excess = display_width(text) - room;
	const char *tail = end_of_head(text, &excess);
	size_t wide = 2;

	return excess ? end_of_head(tail, &wide) : tail;
}

void shorten_middle(struct buffer *out, const char *escaped, size_t width)
{
	if (display_width(escaped) <= width) {
		buffer_put_text(out, escaped);
	} else if (width) {
		size_t spare = width / 2;

		buffer_put(out, escaped, (size_t)(end_of_head(escaped, &spare) - escaped));
		buffer_put_text(out, ELLIPSIS);
		buffer_put_text(out, start_of_tail(escaped, (width - 1) / 2 + spare));
	}
}

static bool is_word_byte(char byte)
{
	return isalnum((uint8_t)byte) || byte == '_' || byte == '$' || byte & 0x80;
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_operator(const char *text)
{
	return starts_with(text, OPERATOR) && !is_word_byte(text[strlen(OPERATOR)]);
}

/* Past a word, an arrow, an operator's name or else one byte. So the brackets of "operator<<" and
 * "operator()" open nothing. */
static const char *next_token(const char *text)
{
	if (is_operator(text)) {
		text += strlen(OPERATOR);
		if (starts_with(text, "()") || starts_with(text, "[]"))
			return text + 2;
		text += strspn(text, "<>=!+-*/%&|^~");
		return text + starts_with(text, " <");
	}
	if (!is_word_byte(*text))
		return text + 1 + starts_with(text, "->");
	while (is_word_byte(*text))
		text++;
	return text;
}

/* Past the bracket that closes the one at `text`, or the end. In parentheses, "<" and ">" may be
 * comparisons. */
static const char *end_of_brackets(const char *text)
{
	char opener = *text;
	char closer = CLOSERS[strchr(OPENERS, opener) - OPENERS];
	size_t depth = 0;

	while (*text) {
		if (opener == '<' && *text == '(') {
			text = end_of_brackets(text);
			continue;
		}
		depth += *text == opener;
		if (*text == closer && --depth == 0)
			return text + 1;
		text = next_token(text);
	}
	return text;
}

/* Other brackets are a part of the name: "<T as Trait>", "(*T)", "(anonymous namespace)". */
static bool opens_arguments(const char *previous, const char *text)
{
	if (!previous || !strchr("<([", *text))
		return false;
	return is_word_byte(*previous) || strchr("<([", *previous) ||
	       (*previous == ':' && *text == '<');
}

/* With `drops_paths`, the types of "<T as Trait>" lose their modules too. */
static void collapse_arguments(struct buffer *out, const char *text, bool drops_paths)
{
	const char *previous = NULL; /* a token or a list of arguments */
	const char *end_of_types = drops_paths && *text == '<' ? end_of_brackets(text) : text;
	size_t path_start = 0;

	while (*text) {
		bool is_list = opens_arguments(previous, text);
		const char *end = is_list ? end_of_brackets(text) : next_token(text);

		if (is_list && end - text > 3) {
			buffer_printf(out, "%c" ELLIPSIS "%c", *text,
			              CLOSERS[strchr(OPENERS, *text) - OPENERS]);
		} else if (text < end_of_types && starts_with(text, "::")) {
			out->len = path_start;
			buffer_put_text(out, ELLIPSIS);
			end++;
		} else {
			buffer_put(out, text, (size_t)(end - text));
			if (!is_word_byte(*text))
				path_start = out->len;
		}
		previous = is_list || !strchr("<([", *text) ? text : NULL;
		text = end;
	}
}

/* A space divides a return type from its function. Any other space, or a path as JITs add it,
 * begins a remark such as "const" or "[clone .cold]". */
static bool begins_remark(const char *name, const char *text)
{
	if (*text != ' ')
		return starts_with(text, ":/");
	return text > name && !strstr(text, "::") && (text[-1] == ')' || !strchr(text, '('));
}

/* Returns where the last scope ends. */
static const char *split_scopes(const char *name, scope_list *scopes)
{
	const char *text = name;

	vec_push(scopes, ((struct scope){ name, name }));
	while (*text && !begins_remark(name, text)) {
		size_t separator = starts_with(text, "::") ? 2 : strchr("./#\\", *text) != NULL;

		if (separator) {
			vec_push(scopes, ((struct scope){ text, text + separator }));
			text += separator;
		} else if (starts_with(text, OPERATOR " ")) {
			return text + strlen(text);
		} else {
			text = strchr(OPENERS, *text) ? end_of_brackets(text) : next_token(text);
		}
	}
	return text;
}

/* Lambdas, closures and a compiler's clones are known by the function that they are in. */
static bool has_own_name(const scope_list *scopes, size_t at)
{
	static const char *const clones[] = { "cold", "constprop", "isra",
		                              "llvm", "lto_priv",  "part" };
	const struct scope *scope = &scopes->items[at];
	const char *start = scope->start;

	if (!*start || strchr("{<", *start) || isdigit((uint8_t)*start))
		return false;
	if (starts_with(start, OPERATOR "()"))
		return *scopes->items[at - 1].start != '{';
	if (*scope->separator != '.')
		return true;
	for (size_t i = 0; i < COUNT_OF(clones); i++) {
		if (starts_with(start, clones[i]) && !is_word_byte(start[strlen(clones[i])]))
			return false;
	}
	return !starts_with(start, "func") || !isdigit((uint8_t)start[strlen("func")]);
}

/* The function's own name does not fit with all that follows it. */
static void keep_own_name(struct buffer *out, const char *own, const char *end, size_t width)
{
	auto_buffer struct buffer bare = { 0 };
	const char *word_end = *own ? next_token(own) : own;

	if (width_between(own, end) > width && word_end + strlen("<" ELLIPSIS ">") <= end &&
	    starts_with(word_end + 1, ELLIPSIS))
		end = word_end;
	buffer_put(&bare, own, (size_t)(end - own));
	if (*end && width_between(own, end) < width)
		buffer_put_text(&bare, ELLIPSIS);
	shorten_middle(out, buffer_text(&bare), width);
}

static void drop_outer_scopes(struct buffer *out, const char *name, size_t width)
{
	scope_list scopes = { 0 };
	const char *end = split_scopes(name, &scopes);
	size_t own = scopes.len - 1;
	const char *kept = start_of_tail(name, width ? width - 1 : 0);
	size_t first = 1;

	for (; own && !has_own_name(&scopes, own); own--)
		end = scopes.items[own].separator;
	while (first <= own && scopes.items[first].separator < kept)
		first++;
	if (first <= own)
		buffer_printf(out, ELLIPSIS "%s", scopes.items[first].separator);
	else if (own && width && scopes.items[own].start >= kept)
		buffer_printf(out, ELLIPSIS "%s", scopes.items[own].start);
	else
		keep_own_name(out, scopes.items[own].start, end, width);
	vec_free(&scopes);
}

void shorten_name(struct buffer *out, const char *escaped, size_t width)
{
	auto_buffer struct buffer collapsed = { 0 };
	const char *name = escaped;

	for (int drops_paths = 0; drops_paths <= 1 && display_width(name) > width; drops_paths++) {
		collapsed.len = 0;
		collapse_arguments(&collapsed, escaped, drops_paths);
		name = buffer_text(&collapsed);
	}
	if (display_width(name) <= width)
		buffer_put_text(out, name);
	else
		drop_outer_scopes(out, name, width);
}
