/* The grammar of names: nested, local, abbreviated and special ones. */
#include "demangle/cxx_parser.h"

#include "base/number.h"

static const struct abbreviation {
	const char *code;
	const char *constructor;
	const char *text;
} abbreviations[] = {
	{ "a", "allocator", "std::allocator" },
	{ "b", "basic_string", "std::basic_string" },
	{ "s", "basic_string",
	  "std::basic_string<char, std::char_traits<char>, std::allocator<char> >" },
	{ "i", "basic_istream", "std::basic_istream<char, std::char_traits<char> >" },
	{ "o", "basic_ostream", "std::basic_ostream<char, std::char_traits<char> >" },
	{ "d", "basic_iostream", "std::basic_iostream<char, std::char_traits<char> >" },
};

static const struct special {
	const char *code;
	uint8_t offsets; /* how many adjustments of `this` precede the subject */
	cxx_rule *subject;
	const char *form;
} specials[] = {
	{ "TV", 0, cxx_type, "vtable for $l" },
	{ "TT", 0, cxx_type, "VTT for $l" },
	{ "TI", 0, cxx_type, "typeinfo for $l" },
	{ "TS", 0, cxx_type, "typeinfo name for $l" },
	{ "TH", 0, cxx_name, "TLS init function for $l" },
	{ "TW", 0, cxx_name, "TLS wrapper function for $l" },
	{ "TA", 0, cxx_template_argument, "template parameter object for $l" },
	{ "Th", 1, cxx_encoding, "non-virtual thunk to $l" },
	{ "Tv", 2, cxx_encoding, "virtual thunk to $l" },
	{ "GV", 0, cxx_name, "guard variable for $l" },
	{ "GA", 0, cxx_encoding, "hidden alias for $l" },
	{ "GTt", 0, cxx_encoding, "transaction clone for $l" },
	{ "GTn", 0, cxx_encoding, "non-transaction clone for $l" },
};

static bool is_anonymous_namespace(struct cursor text)
{
	return cur_accept(&text, "_GLOBAL_") &&
	       (cur_accept(&text, "_N") || cur_accept(&text, ".N") || cur_accept(&text, "$N"));
}

struct cxx_node *cxx_identifier(struct cxx_parser *parser)
{
	struct cursor text = cur_slice(&parser->in, cxx_number(parser));

	if (!text.left)
		return cxx_fail(parser);
	if (is_anonymous_namespace(text))
		text = cur_of_text("(anonymous namespace)");
	parser->last_identifier = cxx_word(parser, text);
	return parser->last_identifier;
}

static struct cxx_node *with_abi_tags(struct cxx_parser *parser, struct cxx_node *name)
{
	struct cxx_node *identifier = parser->last_identifier;

	while (cxx_accept(parser, "B"))
		name = cxx_form(parser, "$l[abi:$r]", name, cxx_identifier(parser));
	parser->last_identifier = identifier;
	return name;
}

static struct cxx_node *earlier_node(struct cxx_parser *parser)
{
	size_t index = 0;

	if (!cxx_accept(parser, "_")) {
		do {
			bool is_digit = cxx_next_is_digit(parser);
			uint8_t letter = cur_u8(&parser->in);

			if (index > parser->substitution_count ||
			    (!is_digit && (letter < 'A' || letter > 'Z')))
				return cxx_fail(parser);
			index = index * 36 + (is_digit ? letter - '0' : letter - 'A' + 10);
		} while (!cxx_accept(parser, "_"));
		index++;
	}
	return index < parser->substitution_count ? parser->substitutions[index] : cxx_fail(parser);
}

struct cxx_node *cxx_substitution(struct cxx_parser *parser)
{
	cxx_expect(parser, "S");
	if (cxx_accept(parser, "t"))
		return cxx_form(parser, "std", NULL, NULL);
	for (size_t i = 0; i < COUNT_OF(abbreviations); i++) {
		if (!cxx_accept(parser, abbreviations[i].code))
			continue;

		struct cxx_node *name = cxx_form(parser, abbreviations[i].text, NULL, NULL);

		parser->last_identifier =
			cxx_word(parser, cur_of_text(abbreviations[i].constructor));
		return cxx_next_in(parser, "B") ? cxx_remember(parser, with_abi_tags(parser, name))
		                                : name;
	}
	return earlier_node(parser);
}

/* It tells apart local entities of one name, and is not shown. */
static void skip_discriminator(struct cxx_parser *parser)
{
	if (cxx_accept(parser, "__")) {
		if (cxx_number(parser) >= 10)
			cxx_expect(parser, "_");
	} else if (cxx_accept(parser, "_") && cxx_next_is_digit(parser)) {
		cxx_number(parser);
	}
}

static struct cxx_node *structor(struct cxx_parser *parser)
{
	const char *form = cur_u8(&parser->in) == 'D' ? "~$l" : "$l";
	bool is_inherited = cxx_accept(parser, "I");

	if (!cxx_next_in(parser, "012345"))
		return cxx_fail(parser);
	cur_u8(&parser->in);
	if (is_inherited)
		cxx_type(parser);
	if (!parser->last_identifier)
		return cxx_fail(parser);
	return cxx_as(CXX_STRUCTOR, cxx_form(parser, form, parser->last_identifier, NULL));
}

static struct cxx_node *lambda(struct cxx_parser *parser)
{
	struct cxx_node *parameters = cxx_parameters(parser);

	cxx_expect(parser, "E");
	return cxx_as(CXX_LAMBDA,
	              cxx_numbered(parser, "{lambda($l)#$n}", parameters, cxx_index(parser) + 1));
}

static struct cxx_node *untagged_name(struct cxx_parser *parser)
{
	if (cxx_next_is_digit(parser))
		return cxx_identifier(parser);
	if (cxx_accept(parser, "DC"))
		return cxx_form(parser, "[$l]", cxx_list(parser, cxx_identifier, "E"), NULL);
	if (cxx_next_in(parser, "CD"))
		return structor(parser);
	if (cxx_accept(parser, "Ul"))
		return lambda(parser);
	if (cxx_accept(parser, "Ut"))
		return cxx_remember(parser, cxx_numbered(parser, "{unnamed type#$n}", NULL,
		                                         cxx_index(parser) + 1));
	if (cxx_accept(parser, "L")) {
		struct cxx_node *name = cxx_identifier(parser);

		skip_discriminator(parser);
		return name;
	}
	cxx_accept(parser, "on");
	return cxx_operator_name(parser);
}

struct cxx_node *cxx_unqualified_name(struct cxx_parser *parser, struct cxx_node *scope)
{
	struct cxx_node *name = with_abi_tags(parser, untagged_name(parser));

	return scope ? cxx_make(parser, CXX_NESTED, scope, name) : name;
}

struct cxx_node *cxx_path(struct cxx_parser *parser, bool remembers)
{
	struct cxx_node *path = cxx_next_in(parser, "S") ? cxx_substitution(parser) : NULL;

	while (!parser->in.failed) {
		if (cxx_accept(parser, "M"))
			continue;
		if (path && cxx_next_in(parser, "I"))
			path = cxx_with_arguments(parser, path);
		else if (!path && cxx_next_in(parser, "T"))
			path = cxx_template_parameter(parser);
		else if (!path && (cxx_next_is(parser, "DT") || cxx_next_is(parser, "Dt")))
			path = cxx_type(parser);
		else
			path = cxx_unqualified_name(parser, path);
		if (cxx_accept(parser, "E"))
			return path;
		if (remembers)
			cxx_remember(parser, path);
	}
	return cxx_fail(parser);
}

static struct cxx_node *nested_name(struct cxx_parser *parser)
{
	struct cxx_node *qualifiers = cxx_qualifiers(parser);

	if (cxx_accept(parser, "R"))
		qualifiers = cxx_form(parser, "$l &", qualifiers, NULL);
	else if (cxx_accept(parser, "O"))
		qualifiers = cxx_form(parser, "$l &&", qualifiers, NULL);

	struct cxx_node *path = cxx_path(parser, true);

	return qualifiers ? cxx_make(parser, CXX_METHOD, path, qualifiers) : path;
}

static struct cxx_node *local_name(struct cxx_parser *parser)
{
	struct cxx_node *function = cxx_encoding(parser);

	cxx_expect(parser, "E");
	if (function->kind == CXX_ENCODING)
		function->right->left = NULL;
	if (cxx_accept(parser, "d")) {
		struct cxx_node *argument =
			cxx_numbered(parser, "{default arg#$n}", NULL, cxx_index(parser) + 1);

		function = cxx_make(parser, CXX_NESTED, function, argument);
	}

	struct cxx_node *entity = cxx_accept(parser, "s")
	                                  ? cxx_form(parser, "string literal", NULL, NULL)
	                                  : cxx_name(parser);

	skip_discriminator(parser);
	return cxx_make(parser, CXX_LOCAL, function, entity);
}

static struct cxx_node *any_name(struct cxx_parser *parser)
{
	if (cxx_accept(parser, "N"))
		return nested_name(parser);
	if (cxx_accept(parser, "Z"))
		return local_name(parser);

	struct cxx_node *scope = cxx_next_is(parser, "St") ? cxx_substitution(parser) : NULL;

	if (!scope && cxx_next_in(parser, "S"))
		return cxx_with_arguments(parser, cxx_substitution(parser));

	struct cxx_node *name = cxx_unqualified_name(parser, scope);

	if (cxx_next_in(parser, "I"))
		cxx_remember(parser, name);
	return cxx_with_arguments(parser, name);
}

struct cxx_node *cxx_name(struct cxx_parser *parser)
{
	return cxx_descend(parser, any_name);
}

static void skip_offsets(struct cxx_parser *parser, unsigned count)
{
	while (count--) {
		cxx_accept(parser, "n");
		cxx_index(parser);
	}
}

static struct cxx_node *covariant_thunk(struct cxx_parser *parser)
{
	for (int i = 0; i < 2; i++) {
		bool is_virtual = cxx_accept(parser, "v");

		if (!is_virtual)
			cxx_expect(parser, "h");
		skip_offsets(parser, is_virtual ? 2 : 1);
	}
	return cxx_form(parser, "covariant return thunk to $l", cxx_encoding(parser), NULL);
}

static struct cxx_node *special_name(struct cxx_parser *parser)
{
	for (size_t i = 0; i < COUNT_OF(specials); i++) {
		if (cxx_accept(parser, specials[i].code)) {
			skip_offsets(parser, specials[i].offsets);
			return cxx_form(parser, specials[i].form, specials[i].subject(parser),
			                NULL);
		}
	}
	if (cxx_accept(parser, "Tc"))
		return covariant_thunk(parser);
	if (cxx_accept(parser, "GR")) {
		struct cxx_node *name = cxx_name(parser);

		return cxx_numbered(parser, "reference temporary #$n for $l", name,
		                    cxx_next_is_digit(parser) ? cxx_number(parser) : 0);
	}
	cxx_expect(parser, "TC");

	struct cxx_node *derived = cxx_type(parser);

	skip_offsets(parser, 1);
	return cxx_form(parser, "construction vtable for $r-in-$l", derived, cxx_type(parser));
}

static bool encodes_result(struct cxx_node *name)
{
	name = cxx_entity(name);
	if (name->kind != CXX_TEMPLATE)
		return false;
	name = name->left;
	while (name->kind == CXX_NESTED || name->kind == CXX_LOCAL)
		name = name->right;
	return name->kind != CXX_STRUCTOR && name->kind != CXX_CONVERTER;
}

/* The qualifiers of `this` are encoded in the name, and belong after the parameters. */
static struct cxx_node *take_qualifiers(struct cxx_node **name)
{
	if ((*name)->kind == CXX_LOCAL)
		name = &(*name)->right;

	struct cxx_node *method = *name;

	if (method->kind != CXX_METHOD)
		return NULL;
	*name = method->left;
	return method->right;
}

struct cxx_node *cxx_encoding(struct cxx_parser *parser)
{
	if (cxx_next_in(parser, "GT"))
		return cxx_descend(parser, special_name);

	struct cxx_node *name = cxx_name(parser);

	if (!parser->in.left || cxx_next_in(parser, "E"))
		return name;

	struct cxx_node *result = encodes_result(name) ? cxx_type(parser) : NULL;
	struct cxx_node *function =
		cxx_make(parser, CXX_FUNCTION, name->kind == CXX_LOCAL ? NULL : result,
	                 cxx_parameters(parser));

	function->extra = take_qualifiers(&name);
	return cxx_make(parser, CXX_ENCODING, name, function);
}

/* What follows the name is not shown, and so is not read: its parameters, and a suffix like
 * ".cold". */
struct cxx_node *cxx_symbol(struct cxx_parser *parser)
{
	if (cxx_next_in(parser, "GT"))
		return special_name(parser);

	struct cxx_node *name = cxx_name(parser);

	take_qualifiers(&name);
	return name;
}
