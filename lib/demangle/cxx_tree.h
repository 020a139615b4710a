/* A name of the Itanium C++ ABI as a graph. Substitutions share nodes, so a short name can stand
 * for an enormous text, and template parameters can close a cycle: every walk is bounded. */
#pragma once

#include "base/buffer.h"

enum cxx_kind {
	CXX_WORD,      /* text */
	CXX_BUILTIN,   /* text; number: the letter that encodes it, if one letter does */
	CXX_FORM,      /* text, with the fields that are described below */
	CXX_ATOM,      /* a form that needs no parentheses as an operand */
	CXX_NESTED,    /* left::right */
	CXX_LOCAL,     /* left::right, where left is a function */
	CXX_TEMPLATE,  /* left<right> */
	CXX_STRUCTOR,  /* the form of a constructor or destructor */
	CXX_CONVERTER, /* operator left */
	CXX_LAMBDA,    /* a form; left: parameters */
	CXX_METHOD,    /* left: a name; right: the qualifiers of `this` */
	CXX_ENCODING,  /* left: a name; right: its function type */
	CXX_LIST,      /* left: an item, or NULL in an empty list; right: the rest, or NULL */
	CXX_PARAMETER, /* number: which template argument */
	CXX_EXPANSION, /* left... */
	CXX_PACK_SIZE, /* sizeof...(left) */
	CXX_QUALIFIED, /* left text; number: a bit that tells the qualifier */
	CXX_POINTER,   /* left, then the form text */
	CXX_MEMBER,    /* left right::* */
	CXX_LVALUE,    /* left& */
	CXX_RVALUE,    /* left&& */
	CXX_FUNCTION,  /* left: the result, or NULL; right: parameters; extra: qualifiers */
	CXX_ARRAY,     /* left [right] */
};

/* In a form, $l, $r and $x stand for left, right and extra, $L, $R and $X for the same as operands,
 * and $n for the number. A missing child prints nothing. */
struct cxx_node {
	enum cxx_kind kind;
	uint32_t number;
	struct cursor text;
	struct cxx_node *left;
	struct cxx_node *right;
	struct cxx_node *extra;
	/* The printer's notes. */
	struct cxx_node *first_scope;
	bool has_first_scope;
	uint16_t open_visits;
};

struct cxx_arena {
	struct cxx_node *nodes;
	size_t count;
	size_t cap;
};

/* NULL once the arena is full. */
static inline struct cxx_node *cxx_arena_add(struct cxx_arena *arena, enum cxx_kind kind,
                                             struct cxx_node *left, struct cxx_node *right)
{
	if (arena->count == arena->cap)
		return NULL;
	arena->nodes[arena->count] =
		(struct cxx_node){ .kind = kind, .left = left, .right = right };
	return &arena->nodes[arena->count++];
}

/* The last part of a name, inside any functions and without the qualifiers of `this`. */
static inline struct cxx_node *cxx_entity(struct cxx_node *name)
{
	while (name->kind == CXX_LOCAL || name->kind == CXX_METHOD)
		name = name->kind == CXX_LOCAL ? name->right : name->left;
	return name;
}

/* Appends the text, or returns false and leaves `out` as it was. */
bool cxx_print(struct cxx_node *root, struct cxx_arena *arena, struct buffer *out);
