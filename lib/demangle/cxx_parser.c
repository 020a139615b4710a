/* The entry point, and what all rules of the grammar share. A mangled name is parsed into a
 * graph of nodes (cxx_tree.h), which cxx_print.c then prints. It is a graph and no tree because
 * a name can refer back to an earlier part of itself, which the ABI calls a substitution. */
#include "demangle/cxx_parser.h"

#include "base/alloc.h"
#include "demangle/demangle.h"

#define MAX_NAME_BYTES (32 * 1024)
#define MAX_DEPTH 192
#define MAX_NUMBER (1U << 30)
#define NODES_PER_BYTE 2
#define SPARE_NODES 256

/* Kept between names, because musl would map and unmap it for each one. */
static _Thread_local struct buffer scratch;

struct cxx_node *cxx_fail(struct cxx_parser *parser)
{
	cur_fail(&parser->in);
	parser->placeholder = (struct cxx_node){ .kind = CXX_WORD };
	return &parser->placeholder;
}

bool cxx_accept(struct cxx_parser *parser, const char *prefix)
{
	return cur_peek(&parser->in) == (uint8_t)prefix[0] && cur_accept(&parser->in, prefix);
}

void cxx_expect(struct cxx_parser *parser, const char *prefix)
{
	if (!cxx_accept(parser, prefix))
		cxx_fail(parser);
}

bool cxx_next_in(const struct cxx_parser *parser, const char *letters)
{
	uint8_t next = cur_peek(&parser->in);

	return next && strchr(letters, next);
}

bool cxx_next_is(const struct cxx_parser *parser, const char *prefix)
{
	struct cursor ahead = parser->in;

	return cur_accept(&ahead, prefix);
}

bool cxx_next_is_digit(const struct cxx_parser *parser)
{
	uint8_t next = cur_peek(&parser->in);

	return next >= '0' && next <= '9';
}

uint32_t cxx_number(struct cxx_parser *parser)
{
	uint64_t number = cur_number(&parser->in, 10);

	if (number <= MAX_NUMBER)
		return (uint32_t)number;
	cxx_fail(parser);
	return 0;
}

uint32_t cxx_index(struct cxx_parser *parser)
{
	uint32_t index = cxx_next_is_digit(parser) ? cxx_number(parser) + 1 : 0;

	cxx_expect(parser, "_");
	return index;
}

struct cxx_node *cxx_make(struct cxx_parser *parser, enum cxx_kind kind, struct cxx_node *left,
                          struct cxx_node *right)
{
	struct cxx_node *node = cxx_arena_add(&parser->arena, kind, left, right);

	return node ? node : cxx_fail(parser);
}

struct cxx_node *cxx_word(struct cxx_parser *parser, struct cursor text)
{
	struct cxx_node *node = cxx_make(parser, CXX_WORD, NULL, NULL);

	node->text = text;
	return node;
}

struct cxx_node *cxx_digits(struct cxx_parser *parser)
{
	struct cursor start = parser->in;

	cur_number(&parser->in, 10);
	return cxx_word(parser, cur_slice(&start, start.left - parser->in.left));
}

struct cxx_node *cxx_form(struct cxx_parser *parser, const char *form, struct cxx_node *left,
                          struct cxx_node *right)
{
	struct cxx_node *node = cxx_make(parser, CXX_FORM, left, right);

	node->text = cur_of_text(form);
	return node;
}

struct cxx_node *cxx_numbered(struct cxx_parser *parser, const char *form, struct cxx_node *left,
                              uint32_t number)
{
	struct cxx_node *node = cxx_form(parser, form, left, NULL);

	node->number = number;
	return node;
}

struct cxx_node *cxx_as(enum cxx_kind kind, struct cxx_node *node)
{
	node->kind = kind;
	return node;
}

struct cxx_node *cxx_descend(struct cxx_parser *parser, cxx_rule *rule)
{
	if (parser->in.failed || parser->depth == MAX_DEPTH)
		return cxx_fail(parser);
	parser->depth++;

	struct cxx_node *node = rule(parser);

	parser->depth--;
	return node;
}

struct cxx_node *cxx_list(struct cxx_parser *parser, cxx_rule *item, const char *end)
{
	struct cxx_node *list = cxx_make(parser, CXX_LIST, NULL, NULL);
	struct cxx_node *last = list;

	while (!parser->in.failed && !cxx_accept(parser, end)) {
		if (last->left) {
			last->right = cxx_make(parser, CXX_LIST, NULL, NULL);
			last = last->right;
		}
		last->left = cxx_descend(parser, item);
	}
	return list;
}

struct cxx_node *cxx_remember(struct cxx_parser *parser, struct cxx_node *node)
{
	if (parser->substitution_count == parser->arena.cap)
		return cxx_fail(parser);
	parser->substitutions[parser->substitution_count++] = node;
	return node;
}

bool demangle_cxx(struct cursor name, struct buffer *out)
{
	if (name.left > MAX_NAME_BYTES || !cur_accept(&name, "_Z"))
		return false;

	size_t cap = name.left * NODES_PER_BYTE + SPARE_NODES;
	struct cxx_node *nodes =
		(void *)buffer_room(&scratch, cap * (sizeof(*nodes) + sizeof(struct cxx_node *)));
	struct cxx_node **substitutions = (void *)(nodes + cap);
	const struct cxx_parser start = {
		.in = name,
		.arena = { .nodes = nodes, .cap = cap },
		.substitutions = substitutions,
	};
	struct cxx_parser parser = start;
	struct cxx_node *root = cxx_symbol(&parser);

	if (parser.in.failed && parser.met_ambiguous_scope) {
		parser = start;
		parser.scopes_are_types = true;
		root = cxx_symbol(&parser);
	}
	return !parser.in.failed && cxx_print(root, &parser.arena, out);
}
