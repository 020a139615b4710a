/* Recursive descent over the ABI's grammar. Failure is the cursor's, and sticky. A rule that fails
 * still returns a node, so only loops have to check. */
#pragma once

#include "demangle/cxx_tree.h"

struct cxx_parser {
	struct cursor in;
	struct cxx_arena arena;
	struct cxx_node **substitutions; /* as many places as the arena has */
	size_t substitution_count;
	struct cxx_node *last_identifier; /* what a constructor is named after */
	struct cxx_node placeholder;      /* what a failed rule returns */
	unsigned depth;
	bool in_converter;
	/* "sr" before an identifier has two grammars, and only trying tells them apart. */
	bool met_ambiguous_scope;
	bool scopes_are_types;
};

typedef struct cxx_node *cxx_rule(struct cxx_parser *parser);

/* cxx_parser.c */
struct cxx_node *cxx_fail(struct cxx_parser *parser);
bool cxx_accept(struct cxx_parser *parser, const char *prefix);
void cxx_expect(struct cxx_parser *parser, const char *prefix);
bool cxx_next_in(const struct cxx_parser *parser, const char *letters);
bool cxx_next_is(const struct cxx_parser *parser, const char *prefix);
bool cxx_next_is_digit(const struct cxx_parser *parser);
uint32_t cxx_number(struct cxx_parser *parser);
/* "_" is 0, "0_" is 1, and so on. */
uint32_t cxx_index(struct cxx_parser *parser);
struct cxx_node *cxx_make(struct cxx_parser *parser, enum cxx_kind kind, struct cxx_node *left,
                          struct cxx_node *right);
struct cxx_node *cxx_word(struct cxx_parser *parser, struct cursor text);
struct cxx_node *cxx_digits(struct cxx_parser *parser);
struct cxx_node *cxx_form(struct cxx_parser *parser, const char *form, struct cxx_node *left,
                          struct cxx_node *right);
struct cxx_node *cxx_numbered(struct cxx_parser *parser, const char *form, struct cxx_node *left,
                              uint32_t number);
struct cxx_node *cxx_as(enum cxx_kind kind, struct cxx_node *node);
/* Applies a rule one level deeper. Every cycle of the grammar passes through here. */
struct cxx_node *cxx_descend(struct cxx_parser *parser, cxx_rule *rule);
/* Items up to and including `end`. */
struct cxx_node *cxx_list(struct cxx_parser *parser, cxx_rule *item, const char *end);
/* Makes the node a candidate for substitution. */
struct cxx_node *cxx_remember(struct cxx_parser *parser, struct cxx_node *node);

/* cxx_name.c */
cxx_rule cxx_symbol, cxx_encoding, cxx_name, cxx_identifier, cxx_substitution;
struct cxx_node *cxx_unqualified_name(struct cxx_parser *parser, struct cxx_node *scope);
/* The parts of a nested name, up to and including its "E". */
struct cxx_node *cxx_path(struct cxx_parser *parser, bool remembers);

/* cxx_type.c */
cxx_rule cxx_type, cxx_parameters, cxx_template_parameter, cxx_template_argument;
/* Those of a function; NULL if it has none. */
cxx_rule cxx_qualifiers;
/* Applies the template arguments that come next, if any do. */
struct cxx_node *cxx_with_arguments(struct cxx_parser *parser, struct cxx_node *name);

/* cxx_expression.c */
cxx_rule cxx_expression, cxx_operator_name;
