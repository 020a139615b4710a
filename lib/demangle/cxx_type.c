/* The grammar of types and template arguments. */
#include "demangle/cxx_parser.h"

#include "base/number.h"

#define LETTERS 26

static const char *const builtins[LETTERS] = {
	['a' - 'a'] = "signed char", ['b' - 'a'] = "bool",
	['c' - 'a'] = "char",        ['d' - 'a'] = "double",
	['e' - 'a'] = "long double", ['f' - 'a'] = "float",
	['g' - 'a'] = "__float128",  ['h' - 'a'] = "unsigned char",
	['i' - 'a'] = "int",         ['j' - 'a'] = "unsigned int",
	['l' - 'a'] = "long",        ['m' - 'a'] = "unsigned long",
	['n' - 'a'] = "__int128",    ['o' - 'a'] = "unsigned __int128",
	['s' - 'a'] = "short",       ['t' - 'a'] = "unsigned short",
	['v' - 'a'] = "void",        ['w' - 'a'] = "wchar_t",
	['x' - 'a'] = "long long",   ['y' - 'a'] = "unsigned long long",
	['z' - 'a'] = "...",
};

static const char *const builtins_after_d[LETTERS] = {
	['a' - 'a'] = "auto",       ['c' - 'a'] = "decltype(auto)",    ['d' - 'a'] = "decimal64",
	['e' - 'a'] = "decimal128", ['f' - 'a'] = "decimal32",         ['h' - 'a'] = "half",
	['i' - 'a'] = "char32_t",   ['n' - 'a'] = "decltype(nullptr)", ['s' - 'a'] = "char16_t",
	['u' - 'a'] = "char8_t",
};

/* NULL if none comes next. */
static struct cxx_node *builtin(struct cxx_parser *parser)
{
	struct cursor ahead = parser->in;
	const char *const *names = cur_accept(&ahead, "D") ? builtins_after_d : builtins;
	uint8_t letter = cur_u8(&ahead);

	if (letter < 'a' || letter > 'z' || !names[letter - 'a'])
		return NULL;
	parser->in = ahead;
	return cxx_as(CXX_BUILTIN, cxx_numbered(parser, names[letter - 'a'], NULL,
	                                        names == builtins ? letter : 0));
}

struct cxx_node *cxx_template_parameter(struct cxx_parser *parser)
{
	cxx_expect(parser, "T");
	return cxx_as(CXX_PARAMETER, cxx_numbered(parser, "auto:", NULL, cxx_index(parser)));
}

struct cxx_node *cxx_template_argument(struct cxx_parser *parser)
{
	if (cxx_accept(parser, "J") || cxx_accept(parser, "I"))
		return cxx_list(parser, cxx_template_argument, "E");
	if (cxx_next_in(parser, "L"))
		return cxx_expression(parser);
	if (!cxx_accept(parser, "X"))
		return cxx_type(parser);

	struct cxx_node *value = cxx_expression(parser);

	cxx_expect(parser, "E");
	return value;
}

struct cxx_node *cxx_with_arguments(struct cxx_parser *parser, struct cxx_node *name)
{
	if (!cxx_accept(parser, "I"))
		return name;

	struct cxx_node *identifier = parser->last_identifier;
	struct cxx_node *arguments = cxx_list(parser, cxx_template_argument, "E");

	parser->last_identifier = identifier;
	return cxx_make(parser, CXX_TEMPLATE, name, arguments);
}

static bool parameters_end(const struct cxx_parser *parser)
{
	return !parser->in.left || cxx_next_in(parser, "E.") || cxx_next_is(parser, "RE") ||
	       cxx_next_is(parser, "OE");
}

struct cxx_node *cxx_parameters(struct cxx_parser *parser)
{
	struct cxx_node *first = cxx_type(parser);
	struct cxx_node *list = cxx_make(parser, CXX_LIST, first, NULL);

	if (first->kind == CXX_BUILTIN && first->number == 'v' && parameters_end(parser))
		list->left = NULL;
	for (struct cxx_node *last = list; !parameters_end(parser); last = last->right)
		last->right = cxx_make(parser, CXX_LIST, cxx_type(parser), NULL);
	return list;
}

struct cxx_node *cxx_qualifiers(struct cxx_parser *parser)
{
	static const char *const forms[][2] = {
		{ "r", " restrict$l" },  { "V", " volatile$l" },          { "K", " const$l" },
		{ "Do", " noexcept$l" }, { "Dx", " transaction_safe$l" },
	};
	struct cxx_node *qualifiers = NULL;

	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		if (cxx_accept(parser, forms[i][0]))
			qualifiers = cxx_form(parser, forms[i][1], qualifiers, NULL);
	}
	if (cxx_accept(parser, "DO")) {
		qualifiers =
			cxx_form(parser, " noexcept($r)$l", qualifiers, cxx_expression(parser));
		cxx_expect(parser, "E");
	}
	return qualifiers;
}

static bool function_comes_next(const struct cxx_parser *parser)
{
	struct cursor ahead = parser->in;

	cur_accept(&ahead, "r");
	cur_accept(&ahead, "V");
	cur_accept(&ahead, "K");
	return cur_accept(&ahead, "F") || cur_accept(&ahead, "Do") || cur_accept(&ahead, "DO") ||
	       cur_accept(&ahead, "Dx");
}

static struct cxx_node *function_type(struct cxx_parser *parser)
{
	struct cxx_node *qualifiers = cxx_qualifiers(parser);

	cxx_expect(parser, "F");
	cxx_accept(parser, "Y");

	struct cxx_node *result = cxx_type(parser);
	struct cxx_node *function = cxx_make(parser, CXX_FUNCTION, result, cxx_parameters(parser));

	if (cxx_accept(parser, "R"))
		qualifiers = cxx_form(parser, "$l &", qualifiers, NULL);
	else if (cxx_accept(parser, "O"))
		qualifiers = cxx_form(parser, "$l &&", qualifiers, NULL);
	cxx_expect(parser, "E");
	function->extra = qualifiers;
	return function;
}

/* A run of qualifiers makes one candidate for substitution. */
static struct cxx_node *qualified_type(struct cxx_parser *parser)
{
	static const char *const words[] = { " const", " volatile", " restrict" };
	bool present[3];

	present[2] = cxx_accept(parser, "r");
	present[1] = cxx_accept(parser, "V");
	present[0] = cxx_accept(parser, "K");

	struct cxx_node *type = cxx_type(parser);

	for (unsigned i = 0; i < 3; i++) {
		if (present[i])
			type = cxx_as(CXX_QUALIFIED, cxx_numbered(parser, words[i], type, 1U << i));
	}
	return type;
}

/* A type that `form` follows in a declaration. */
static struct cxx_node *derived_type(struct cxx_parser *parser, enum cxx_kind kind,
                                     const char *form, struct cxx_node *detail)
{
	return cxx_as(kind, cxx_form(parser, form, cxx_type(parser), detail));
}

static struct cxx_node *dimension(struct cxx_parser *parser)
{
	if (cxx_accept(parser, "_"))
		return NULL;

	struct cxx_node *size =
		cxx_next_is_digit(parser) ? cxx_digits(parser) : cxx_expression(parser);

	cxx_expect(parser, "_");
	return size;
}

static struct cxx_node *type_after_d(struct cxx_parser *parser)
{
	if (cxx_accept(parser, "p"))
		return cxx_make(parser, CXX_EXPANSION, cxx_type(parser), NULL);
	if (cxx_accept(parser, "v")) {
		cxx_accept(parser, "_");
		return derived_type(parser, CXX_POINTER, " __vector($r)", dimension(parser));
	}
	if (!cxx_accept(parser, "t"))
		cxx_expect(parser, "T");

	struct cxx_node *value = cxx_expression(parser);

	cxx_expect(parser, "E");
	return cxx_form(parser, "decltype ($l)", value, NULL);
}

static struct cxx_node *parameter_type(struct cxx_parser *parser)
{
	struct cxx_node *parameter = cxx_template_parameter(parser);

	/* Arguments after "operator T" are the operator's own. */
	if (parser->in_converter || !cxx_next_in(parser, "I"))
		return parameter;
	return cxx_with_arguments(parser, cxx_remember(parser, parameter));
}

static struct cxx_node *compound_type(struct cxx_parser *parser)
{
	if (function_comes_next(parser))
		return function_type(parser);
	if (cxx_next_in(parser, "rVK"))
		return qualified_type(parser);
	if (cxx_next_in(parser, "T"))
		return parameter_type(parser);
	if (cxx_next_in(parser, "NZSL") || cxx_next_is_digit(parser))
		return cxx_name(parser);
	switch (cur_u8(&parser->in)) {
	case 'P':
		return derived_type(parser, CXX_POINTER, "*", NULL);
	case 'R':
		return derived_type(parser, CXX_LVALUE, "&", NULL);
	case 'O':
		return derived_type(parser, CXX_RVALUE, "&&", NULL);
	case 'C':
		return derived_type(parser, CXX_POINTER, " _Complex", NULL);
	case 'G':
		return derived_type(parser, CXX_POINTER, " _Imaginary", NULL);
	case 'M':
		return derived_type(parser, CXX_MEMBER, "$r::*", cxx_type(parser));
	case 'A':
		return derived_type(parser, CXX_ARRAY, "[$r]", dimension(parser));
	case 'U':
		return derived_type(parser, CXX_POINTER, " $r",
		                    cxx_with_arguments(parser, cxx_identifier(parser)));
	case 'u':
		return cxx_identifier(parser);
	case 'D':
		return type_after_d(parser);
	default:
		return cxx_fail(parser);
	}
}

static struct cxx_node *any_type(struct cxx_parser *parser)
{
	struct cxx_node *type = builtin(parser);

	if (type)
		return type;
	if (cxx_accept(parser, "DF"))
		return cxx_numbered(parser, "_Float$n", NULL, cxx_index(parser) - 1);
	if (!cxx_next_in(parser, "S") || cxx_next_is(parser, "St"))
		return cxx_remember(parser, compound_type(parser));
	type = cxx_substitution(parser);
	return cxx_next_in(parser, "I") ? cxx_remember(parser, cxx_with_arguments(parser, type))
	                                : type;
}

struct cxx_node *cxx_type(struct cxx_parser *parser)
{
	return cxx_descend(parser, any_type);
}
