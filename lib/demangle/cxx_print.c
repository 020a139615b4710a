/* Prints the graph in c++filt's notation. A type surrounds what it declares, as in "int (*) [3]",
 * so each node has a head and a tail. Template parameters are looked up while printing, because a
 * substitution can carry one into another template. */
#include "demangle/cxx_tree.h"

#define MAX_DEPTH 256
#define MAX_STEPS (256 * 1024)
#define MAX_OUTPUT_BYTES (64 * 1024)

struct printer {
	struct buffer *out;
	size_t start;
	struct cxx_arena *arena;
	struct cxx_node *scope;    /* a list of argument lists, innermost first */
	struct cxx_node *template; /* the one whose name is being printed */
	uint32_t pack_index;
	unsigned depth;
	unsigned steps;
	uint8_t last; /* it outlives a comma that is taken back, as in c++filt */
	bool in_lambda;
	bool failed;
};

enum side {
	HEAD,
	TAIL,
};

static void print_side(struct printer *printer, struct cxx_node *node, enum side side,
                       unsigned outer_qualifiers);

static bool step(struct printer *printer)
{
	if (++printer->steps > MAX_STEPS || printer->depth >= MAX_DEPTH)
		printer->failed = true;
	return !printer->failed;
}

static void put_bytes(struct printer *printer, struct cursor text)
{
	if (printer->out->len - printer->start + text.left > MAX_OUTPUT_BYTES)
		printer->failed = true;
	if (printer->failed || !text.left)
		return;
	buffer_put(printer->out, text.at, text.left);
	printer->last = printer->out->bytes[printer->out->len - 1];
}

static void put(struct printer *printer, const char *text)
{
	put_bytes(printer, cur_of_text(text));
}

static void put_number(struct printer *printer, uint32_t number)
{
	const char digit[] = { (char)('0' + number % 10), 0 };

	if (number >= 10)
		put_number(printer, number / 10);
	put(printer, digit);
}

static void print(struct printer *printer, struct cxx_node *node)
{
	print_side(printer, node, HEAD, 0);
	print_side(printer, node, TAIL, 0);
}

static void print_operand(struct printer *printer, struct cxx_node *node)
{
	bool is_bare = !node || node->kind == CXX_WORD || node->kind == CXX_NESTED ||
	               node->kind == CXX_ATOM;

	put(printer, is_bare ? "" : "(");
	print(printer, node);
	put(printer, is_bare ? "" : ")");
}

static void print_form(struct printer *printer, const struct cxx_node *node)
{
	struct cursor form = node->text;

	while (form.left) {
		put_bytes(printer, cur_until(&form, '$'));

		uint8_t field = cur_u8(&form);
		struct cxx_node *child = node->extra;

		if (field == 'l' || field == 'L')
			child = node->left;
		else if (field == 'r' || field == 'R')
			child = node->right;
		if (field == 'n')
			put_number(printer, node->number);
		else if (field >= 'a')
			print(printer, child);
		else if (field)
			print_operand(printer, child);
	}
}

/* Empty packs at the end take their commas with them. */
static void print_list(struct printer *printer, struct cxx_node *list)
{
	size_t end = printer->out->len;

	for (struct cxx_node *cell = list; cell && step(printer); cell = cell->right) {
		put(printer, cell == list ? "" : ", ");

		size_t before = printer->out->len;

		print(printer, cell->left);
		if (printer->out->len > before)
			end = printer->out->len;
	}
	printer->out->len = end;
}

static struct cxx_node *item_at(struct printer *printer, struct cxx_node *list, uint32_t index)
{
	for (; list && index && step(printer); index--)
		list = list->right;
	if (list && list->left)
		return list->left;
	printer->failed = true;
	return NULL;
}

static struct cxx_node *argument_for(struct printer *printer, const struct cxx_node *parameter)
{
	return item_at(printer, printer->scope ? printer->scope->left : NULL, parameter->number);
}

/* Follows template parameters, and moves to the scope that the result was written in. */
static struct cxx_node *resolve(struct printer *printer, struct cxx_node *node)
{
	while (node && node->kind == CXX_PARAMETER && !printer->in_lambda && step(printer)) {
		node = argument_for(printer, node);
		if (node && node->kind == CXX_LIST)
			node = item_at(printer, node, printer->pack_index);
		if (node)
			printer->scope = printer->scope->right;
	}
	return node;
}

static void enter_scope(struct printer *printer, const struct cxx_node *template)
{
	if (!template || template->kind != CXX_TEMPLATE)
		return;
	printer->scope = cxx_arena_add(printer->arena, CXX_LIST, template->right, printer->scope);
	if (!printer->scope)
		printer->failed = true;
}

static struct cxx_node *find_pack(struct printer *printer, struct cxx_node *node)
{
	if (!node || printer->in_lambda || !step(printer) || node->kind == CXX_EXPANSION ||
	    node->kind == CXX_LAMBDA)
		return NULL;
	if (node->kind == CXX_PARAMETER) {
		node = argument_for(printer, node);
		return node && node->kind == CXX_LIST ? node : NULL;
	}
	printer->depth++;

	struct cxx_node *pack = find_pack(printer, node->left);

	if (!pack)
		pack = find_pack(printer, node->right);
	if (!pack)
		pack = find_pack(printer, node->extra);
	printer->depth--;
	return pack;
}

static uint32_t count_items(struct printer *printer, const struct cxx_node *list)
{
	uint32_t count = 0;

	for (; list && list->left && step(printer); list = list->right)
		count++;
	return count;
}

static void print_expansion(struct printer *printer, struct cxx_node *pattern)
{
	struct cxx_node *pack = find_pack(printer, pattern);
	uint32_t count = count_items(printer, pack);
	uint32_t outer_index = printer->pack_index;

	if (!pack) {
		print_operand(printer, pattern);
		put(printer, "...");
	}
	for (uint32_t i = 0; i < count && step(printer); i++) {
		put(printer, i ? ", " : "");
		printer->pack_index = i;
		print(printer, pattern);
	}
	printer->pack_index = outer_index;
}

static void print_template(struct printer *printer, struct cxx_node *node)
{
	struct cxx_node *outer = printer->template;

	printer->template = node;
	print(printer, node->left);
	put(printer, printer->last == '<' ? " <" : "<");
	print(printer, node->right);
	put(printer, printer->last == '>' ? " >" : ">");
	printer->template = outer;
}

static bool is_reference(const struct cxx_node *node)
{
	return node->kind == CXX_LVALUE || node->kind == CXX_RVALUE;
}

/* What a pointer to the type has to be put in parentheses for: CXX_FUNCTION or CXX_ARRAY. With
 * `through_pointers`, what gives the type a tail. Any other kind means nothing does. */
static enum cxx_kind core_kind(struct printer *printer, struct cxx_node *type,
                               bool through_pointers)
{
	struct cxx_node *scope = printer->scope;
	bool is_qualified = false;

	while ((type = resolve(printer, type)) && step(printer)) {
		bool is_pointer =
			type->kind == CXX_POINTER || type->kind == CXX_MEMBER || is_reference(type);

		if (type->kind != CXX_QUALIFIED && !(is_pointer && through_pointers))
			break;
		is_qualified = true;
		type = type->left;
	}
	printer->scope = scope;
	/* A qualifier on a function has opened the parentheses already. */
	if (!type || (type->kind == CXX_FUNCTION && is_qualified && !through_pointers))
		return CXX_WORD;
	return type->kind;
}

static void print_function(struct printer *printer, struct cxx_node *function, enum side side)
{
	if (side == TAIL) {
		put(printer, "(");
		print(printer, function->right);
		put(printer, ")");
		print(printer, function->extra);
	}
	print_side(printer, function->left, side, 0);
	if (side == HEAD && function->left) {
		enum cxx_kind core = core_kind(printer, function->left, true);

		if (core != CXX_FUNCTION && core != CXX_ARRAY)
			put(printer, " ");
	}
}

static void print_encoding(struct printer *printer, struct cxx_node *node)
{
	struct cxx_node *outer = printer->scope;

	enter_scope(printer, cxx_entity(node->left));

	struct cxx_node *inner = printer->scope;

	print_function(printer, node->right, HEAD);
	printer->scope = outer;
	print(printer, node->left);
	printer->scope = inner;
	print_function(printer, node->right, TAIL);
}

/* Prints `node`, a pointer, reference or qualifier, around `target`. */
static void print_modifier(struct printer *printer, const struct cxx_node *node,
                           struct cxx_node *target, enum side side, unsigned qualifiers)
{
	enum cxx_kind core = core_kind(printer, target, false);
	bool is_qualifier = node->kind == CXX_QUALIFIED;
	bool is_enclosed = core == CXX_FUNCTION || (core == CXX_ARRAY && !is_qualifier);

	if (side == TAIL && is_enclosed)
		put(printer, ")");
	print_side(printer, target, side, qualifiers);
	if (side == TAIL)
		return;
	if (is_enclosed) {
		bool is_tight = core == CXX_FUNCTION &&
		                (printer->last == ' ' ||
		                 (printer->last == '*' && node->kind != CXX_MEMBER));

		put(printer, is_tight ? "(" : " (");
	} else if (node->kind == CXX_MEMBER) {
		put(printer, " ");
	}
	print_form(printer, node);
}

static void print_reference(struct printer *printer, struct cxx_node *node, enum side side)
{
	struct cxx_node *target = node->left;

	/* c++filt binds a parameter under a reference to the template that it first met it in. */
	if (target->kind == CXX_PARAMETER && !printer->in_lambda) {
		if (!target->has_first_scope)
			target->first_scope = printer->scope;
		else if (!target->open_visits && node->open_visits == 1)
			printer->scope = target->first_scope;
		target->has_first_scope = true;
	}

	struct cxx_node *scope = printer->scope;
	struct cxx_node *inner = resolve(printer, target);

	/* Two references collapse into one, which is && only if both are. */
	if (inner && is_reference(inner)) {
		print_modifier(printer, inner->kind == CXX_LVALUE ? inner : node, inner->left, side,
		               0);
	} else {
		printer->scope = scope;
		print_modifier(printer, node, target, side, 0);
	}
}

static void print_name(struct printer *printer, struct cxx_node *node)
{
	bool was_in_lambda = printer->in_lambda;

	switch (node->kind) {
	case CXX_WORD:
		put_bytes(printer, node->text);
		break;
	case CXX_NESTED:
	case CXX_LOCAL:
	case CXX_METHOD:
		print(printer, node->left);
		put(printer, node->kind == CXX_METHOD ? "" : "::");
		print(printer, node->right);
		break;
	case CXX_TEMPLATE:
		print_template(printer, node);
		break;
	case CXX_CONVERTER:
		enter_scope(printer, printer->template);
		print_form(printer, node);
		break;
	case CXX_LAMBDA:
		printer->in_lambda = true;
		print_form(printer, node);
		printer->in_lambda = was_in_lambda;
		break;
	case CXX_PARAMETER:
		put(printer, "auto:");
		put_number(printer, node->number + 1);
		break;
	case CXX_ENCODING:
		print_encoding(printer, node);
		break;
	case CXX_LIST:
		print_list(printer, node);
		break;
	case CXX_EXPANSION:
		print_expansion(printer, node->left);
		break;
	case CXX_PACK_SIZE:
		put_number(printer, count_items(printer, find_pack(printer, node->left)));
		break;
	default:
		print_form(printer, node);
	}
}

/* `outer_qualifiers` are about to be printed, so the type does not repeat them. */
static void print_side(struct printer *printer, struct cxx_node *node, enum side side,
                       unsigned outer_qualifiers)
{
	struct cxx_node *scope = printer->scope;

	if (!node || !step(printer))
		return;
	printer->depth++;
	node->open_visits++;
	if (node->kind == CXX_PARAMETER && !printer->in_lambda) {
		print_side(printer, resolve(printer, node), side, outer_qualifiers);
	} else if (node->kind == CXX_QUALIFIED && (node->number & outer_qualifiers)) {
		print_side(printer, node->left, side, outer_qualifiers);
	} else if (node->kind == CXX_QUALIFIED) {
		print_modifier(printer, node, node->left, side, outer_qualifiers | node->number);
	} else if (node->kind == CXX_POINTER || node->kind == CXX_MEMBER) {
		print_modifier(printer, node, node->left, side, 0);
	} else if (is_reference(node)) {
		print_reference(printer, node, side);
	} else if (node->kind == CXX_FUNCTION) {
		print_function(printer, node, side);
	} else if (node->kind == CXX_ARRAY) {
		if (side == TAIL) {
			put(printer, printer->last == ']' ? "" : " ");
			print_form(printer, node);
		}
		print_side(printer, node->left, side, outer_qualifiers);
	} else if (side == HEAD) {
		print_name(printer, node);
	}
	node->open_visits--;
	printer->depth--;
	printer->scope = scope;
}

bool cxx_print(struct cxx_node *root, struct cxx_arena *arena, struct buffer *out)
{
	struct printer printer = { .out = out, .start = out->len, .arena = arena };

	print(&printer, root);
	if (printer.failed)
		out->len = printer.start;
	return !printer.failed;
}
