/* The grammar of operators, literals and expressions. */
#include "demangle/cxx_parser.h"

#include "base/number.h"

enum shape {
	NAME_ONLY, /* in an expression it has a rule of its own, or is not understood */
	PREFIX,
	STEP, /* prefix or postfix */
	INFIX,
	MEMBER,
};

static const struct cxx_operator {
	const char *code;
	uint8_t shape;
	const char *symbol;
} operators[] = {
	{ "aN", INFIX, "&=" },
	{ "aS", INFIX, "=" },
	{ "aa", INFIX, "&&" },
	{ "ad", PREFIX, "&" },
	{ "an", INFIX, "&" },
	{ "aw", NAME_ONLY, " co_await" },
	{ "cl", NAME_ONLY, "()" },
	{ "cm", INFIX, "," },
	{ "co", PREFIX, "~" },
	{ "dV", INFIX, "/=" },
	{ "da", NAME_ONLY, " delete[]" },
	{ "de", PREFIX, "*" },
	{ "dl", NAME_ONLY, " delete" },
	{ "ds", INFIX, ".*" },
	{ "dt", MEMBER, "." },
	{ "dv", INFIX, "/" },
	{ "eO", INFIX, "^=" },
	{ "eo", INFIX, "^" },
	{ "eq", INFIX, "==" },
	{ "ge", INFIX, ">=" },
	{ "gt", INFIX, ">" },
	{ "ix", NAME_ONLY, "[]" },
	{ "lS", INFIX, "<<=" },
	{ "le", INFIX, "<=" },
	{ "ls", INFIX, "<<" },
	{ "lt", INFIX, "<" },
	{ "mI", INFIX, "-=" },
	{ "mL", INFIX, "*=" },
	{ "mi", INFIX, "-" },
	{ "ml", INFIX, "*" },
	{ "mm", STEP, "--" },
	{ "na", NAME_ONLY, " new[]" },
	{ "ne", INFIX, "!=" },
	{ "ng", PREFIX, "-" },
	{ "nt", PREFIX, "!" },
	{ "nw", NAME_ONLY, " new" },
	{ "oR", INFIX, "|=" },
	{ "oo", INFIX, "||" },
	{ "or", INFIX, "|" },
	{ "pL", INFIX, "+=" },
	{ "pl", INFIX, "+" },
	{ "pm", INFIX, "->*" },
	{ "pp", STEP, "++" },
	{ "ps", PREFIX, "+" },
	{ "pt", MEMBER, "->" },
	{ "rM", INFIX, "%=" },
	{ "rS", INFIX, ">>=" },
	{ "rm", INFIX, "%" },
	{ "rs", INFIX, ">>" },
	{ "ss", INFIX, "<=>" },
};

static struct cxx_node *expressions(struct cxx_parser *parser)
{
	return cxx_list(parser, cxx_expression, "E");
}

/* Expressions whose operands simply follow their code. */
static const struct construct {
	const char *code;
	const char *form;
	cxx_rule *operands[3];
} constructs[] = {
	{ "st", "sizeof ($l)", { cxx_type } },
	{ "sz", "sizeof $L", { cxx_expression } },
	{ "at", "alignof $L", { cxx_expression } },
	{ "az", "alignof $L", { cxx_expression } },
	{ "tw", "throw $L", { cxx_expression } },
	{ "tr", "throw", { NULL } },
	{ "gs", "::$l", { cxx_expression } },
	{ "dl", "delete $L", { cxx_expression } },
	{ "da", "delete[] $L", { cxx_expression } },
	{ "ix", "$L[$r]", { cxx_expression, cxx_expression } },
	{ "sc", "static_cast<$l>($r)", { cxx_type, cxx_expression } },
	{ "dc", "dynamic_cast<$l>($r)", { cxx_type, cxx_expression } },
	{ "cc", "const_cast<$l>($r)", { cxx_type, cxx_expression } },
	{ "rc", "reinterpret_cast<$l>($r)", { cxx_type, cxx_expression } },
	{ "qu", "$L?$R : $X", { cxx_expression, cxx_expression, cxx_expression } },
};

static const struct cxx_operator *accept_operator(struct cxx_parser *parser)
{
	for (size_t i = 0; i < COUNT_OF(operators); i++) {
		if (cxx_accept(parser, operators[i].code))
			return &operators[i];
	}
	return NULL;
}

struct cxx_node *cxx_operator_name(struct cxx_parser *parser)
{
	if (cxx_accept(parser, "li"))
		return cxx_form(parser, "operator\"\" $l", cxx_identifier(parser), NULL);
	if (cxx_accept(parser, "cv")) {
		bool was_in_converter = parser->in_converter;

		parser->in_converter = true;

		struct cxx_node *type = cxx_type(parser);

		parser->in_converter = was_in_converter;
		return cxx_as(CXX_CONVERTER, cxx_form(parser, "operator $l", type, NULL));
	}

	const struct cxx_operator *found = accept_operator(parser);

	if (!found)
		return cxx_fail(parser);
	return cxx_form(parser, "operator$l", cxx_word(parser, cur_of_text(found->symbol)), NULL);
}

static const char *literal_form(const struct cxx_node *type)
{
	switch (type->kind == CXX_BUILTIN ? type->number : 0) {
	case 'i':
		return "$r";
	case 'j':
		return "$ru";
	case 'l':
		return "$rl";
	case 'm':
		return "$rul";
	case 'x':
		return "$rll";
	case 'y':
		return "$rull";
	case 'd':
	case 'e':
	case 'f':
	case 'g':
		return "($l)[$r]";
	default:
		return "($l)$r";
	}
}

static struct cxx_node *literal(struct cxx_parser *parser)
{
	if (cxx_accept(parser, "_Z") || cxx_accept(parser, "Z")) {
		struct cxx_node *entity = cxx_encoding(parser);

		cxx_expect(parser, "E");
		return entity;
	}
	if (cxx_accept(parser, "b0E"))
		return cxx_form(parser, "false", NULL, NULL);
	if (cxx_accept(parser, "b1E"))
		return cxx_form(parser, "true", NULL, NULL);

	bool is_null = cxx_next_is(parser, "DnE");
	struct cxx_node *type = cxx_type(parser);
	bool is_negative = cxx_accept(parser, "n");
	struct cursor digits = cur_until(&parser->in, 'E');

	if (!digits.left)
		return is_null ? type : cxx_fail(parser);

	struct cxx_node *value = cxx_word(parser, digits);

	if (is_negative)
		value = cxx_form(parser, "-$l", value, NULL);
	return cxx_form(parser, literal_form(type), type, value);
}

static struct cxx_node *scoped_name(struct cxx_parser *parser)
{
	struct cxx_node *scope;

	if (cxx_next_is_digit(parser) && !parser->scopes_are_types) {
		parser->met_ambiguous_scope = true;
		scope = cxx_path(parser, false);
	} else {
		scope = cxx_type(parser);
	}
	return cxx_with_arguments(parser, cxx_unqualified_name(parser, scope));
}

static struct cxx_node *cast(struct cxx_parser *parser)
{
	struct cxx_node *type = cxx_type(parser);

	return cxx_form(parser, "($l)$R", type,
	                cxx_accept(parser, "_") ? expressions(parser) : cxx_expression(parser));
}

static struct cxx_node *call(struct cxx_parser *parser)
{
	struct cxx_node *callee = cxx_expression(parser);

	if (callee->kind == CXX_ENCODING)
		callee = callee->right->extra
		                 ? cxx_make(parser, CXX_METHOD, callee->left, callee->right->extra)
		                 : callee->left;
	return cxx_form(parser, "$L($r)", callee, expressions(parser));
}

static struct cxx_node *braces(struct cxx_parser *parser, struct cxx_node *type)
{
	return cxx_as(CXX_ATOM, cxx_form(parser, "$l{$r}", type, expressions(parser)));
}

static struct cxx_node *operation(struct cxx_parser *parser)
{
	const struct cxx_operator *found = accept_operator(parser);

	if (!found || found->shape == NAME_ONLY)
		return cxx_fail(parser);

	bool is_prefix =
		found->shape == PREFIX || (found->shape == STEP && cxx_accept(parser, "_"));
	struct cxx_node *left = cxx_expression(parser);
	struct cxx_node *right =
		found->shape == INFIX || found->shape == MEMBER ? cxx_expression(parser) : NULL;
	const char *form = is_prefix ? "$x$L" : "$L$x$R";

	/* The address of a member is shown without parameters, unless qualifiers follow them. */
	if (strcmp(found->code, "ad") == 0 && left->kind == CXX_ENCODING &&
	    left->left->kind == CXX_NESTED && !left->right->extra)
		left = left->left;
	/* A bare > would seem to end the template arguments. */
	if (strcmp(found->code, "gt") == 0)
		form = "($L$x$R)";

	struct cxx_node *node = cxx_form(parser, form, left, right);

	node->extra = cxx_word(parser, cur_of_text(found->symbol));
	return node;
}

static struct cxx_node *construct_or_operation(struct cxx_parser *parser)
{
	for (size_t i = 0; i < COUNT_OF(constructs); i++) {
		if (!cxx_accept(parser, constructs[i].code))
			continue;

		struct cxx_node *node = cxx_form(parser, constructs[i].form, NULL, NULL);
		struct cxx_node **children[] = { &node->left, &node->right, &node->extra };

		for (size_t at = 0; at < 3 && constructs[i].operands[at]; at++)
			*children[at] = constructs[i].operands[at](parser);
		return node;
	}
	return operation(parser);
}

static struct cxx_node *any_expression(struct cxx_parser *parser)
{
	if (cxx_accept(parser, "L"))
		return literal(parser);
	if (cxx_next_in(parser, "T"))
		return cxx_template_parameter(parser);
	if (cxx_next_is_digit(parser) || cxx_next_is(parser, "on"))
		return cxx_with_arguments(parser, cxx_unqualified_name(parser, NULL));
	if (cxx_accept(parser, "sr"))
		return scoped_name(parser);
	if (cxx_accept(parser, "sp"))
		return cxx_make(parser, CXX_EXPANSION, cxx_expression(parser), NULL);
	if (cxx_accept(parser, "sZ"))
		return cxx_make(parser, CXX_PACK_SIZE, cxx_expression(parser), NULL);
	if (cxx_accept(parser, "fpT"))
		return cxx_word(parser, cur_of_text("this"));
	if (cxx_accept(parser, "fp"))
		return cxx_as(CXX_ATOM,
		              cxx_numbered(parser, "{parm#$n}", NULL, cxx_index(parser) + 1));
	if (cxx_accept(parser, "cv"))
		return cast(parser);
	if (cxx_accept(parser, "cl"))
		return call(parser);
	if (cxx_accept(parser, "il"))
		return braces(parser, NULL);
	if (cxx_accept(parser, "tl"))
		return braces(parser, cxx_type(parser));
	return construct_or_operation(parser);
}

struct cxx_node *cxx_expression(struct cxx_parser *parser)
{
	return cxx_descend(parser, any_expression);
}
