#include "process/maps.h"

#include "base/alloc.h"
#include "base/hash.h"

/* A treap: ordered by address, and balanced because no node outranks its parent. Versions of the
 * maps share nodes, and a change copies only those on its way down. */
struct maps_node {
	struct mapping mapping;
	struct maps_node *lower;
	struct maps_node *higher;
	unsigned refs;
	uint32_t rank;
};

static struct maps_node *node_ref(struct maps_node *node)
{
	if (node)
		node->refs++;
	return node;
}

static void node_unref(struct maps_node *node)
{
	if (!node || --node->refs)
		return;
	file_unref(node->mapping.file);
	node_unref(node->lower);
	node_unref(node->higher);
	free(node);
}

static uint32_t node_count(const struct maps_node *node)
{
	return node ? 1 + node_count(node->lower) + node_count(node->higher) : 0;
}

static struct maps_node *node_create(struct mapping mapping, uint32_t rank)
{
	struct maps_node node = { .mapping = mapping, .refs = 1, .rank = rank };

	file_ref(mapping.file);
	return xmemdup(&node, sizeof(node));
}

static struct maps_node *unshared(struct maps_node *node)
{
	if (node->refs == 1)
		return node;

	struct maps_node *copy = node_create(node->mapping, node->rank);

	copy->lower = node_ref(node->lower);
	copy->higher = node_ref(node->higher);
	node->refs--;
	return copy;
}

/* Leaves in `tree` what starts below `pc`, and returns the rest. */
static struct maps_node *split_off(struct maps_node **tree, uint64_t pc)
{
	if (!*tree)
		return NULL;

	struct maps_node *top = unshared(*tree);

	if (top->mapping.start_pc < pc) {
		*tree = top;
		return split_off(&top->higher, pc);
	}
	*tree = top->lower;
	top->lower = split_off(tree, pc);
	return top;
}

static struct maps_node *join(struct maps_node *lower, struct maps_node *higher)
{
	if (!lower || !higher)
		return lower ? lower : higher;
	if (lower->rank > higher->rank) {
		lower = unshared(lower);
		lower->higher = join(lower->higher, higher);
		return lower;
	}
	higher = unshared(higher);
	higher->lower = join(lower, higher->lower);
	return higher;
}

struct maps *maps_ref(struct maps *maps)
{
	if (maps)
		maps->refs++;
	return maps;
}

void maps_unref(struct maps *maps)
{
	if (!maps || --maps->refs)
		return;
	node_unref(maps->root);
	free(maps);
}

static struct maps *own_version(struct maps *maps)
{
	struct maps own = { .refs = 1 };

	if (maps && maps->refs == 1)
		return maps;
	if (maps) {
		own.count = maps->count;
		own.history = maps->history;
		own.root = node_ref(maps->root);
		maps->refs--;
	}
	return xmemdup(&own, sizeof(own));
}

static void append_part(struct maps *maps, const struct mapping *whole, uint64_t start_pc,
                        uint64_t end_pc)
{
	struct mapping part = mapping_part(whole, start_pc, end_pc);

	if (start_pc >= end_pc)
		return;
	maps->history = hash_mix(maps->history, hash_bytes(&part, sizeof(part)));
	/* The hole that maps_remove leaves. */
	if (!part.file)
		return;
	maps->count++;
	maps->history = hash_mix(maps->history, part.file->serial);
	maps->root = join(maps->root, node_create(part, (uint32_t)(maps->history >> 32)));
}

static struct mapping mapping_at_or(const struct maps *maps, uint64_t pc, struct mapping otherwise)
{
	const struct mapping *found = maps_find(maps, pc);

	return found ? *found : otherwise;
}

void maps_insert(struct maps **maps, struct mapping mapping)
{
	if (mapping.start_pc >= mapping.end_pc)
		return;

	struct maps *own = own_version(*maps);
	struct mapping first = mapping_at_or(own, mapping.start_pc, mapping);
	struct mapping last = mapping_at_or(own, mapping.end_pc - 1, mapping);
	struct maps_node *above = split_off(&own->root, mapping.end_pc);
	struct maps_node *overlapped = split_off(&own->root, first.start_pc);

	append_part(own, &first, first.start_pc, mapping.start_pc);
	append_part(own, &mapping, mapping.start_pc, mapping.end_pc);
	append_part(own, &last, mapping.end_pc, last.end_pc);
	own->root = join(own->root, above);
	own->count -= node_count(overlapped);
	node_unref(overlapped);
	*maps = own;
}

void maps_remove(struct maps **maps, uint64_t start_pc, uint64_t end_pc)
{
	maps_insert(maps, (struct mapping){ .start_pc = start_pc, .end_pc = end_pc });
}

const struct mapping *maps_first_ending_after(const struct maps *maps, uint64_t pc)
{
	const struct mapping *first = NULL;

	for (const struct maps_node *node = maps ? maps->root : NULL; node;) {
		if (node->mapping.end_pc <= pc) {
			node = node->higher;
			continue;
		}
		first = &node->mapping;
		node = first->start_pc > pc ? node->lower : NULL;
	}
	return first;
}

const struct mapping *maps_find(const struct maps *maps, uint64_t pc)
{
	const struct mapping *first = maps_first_ending_after(maps, pc);

	return first && first->start_pc <= pc ? first : NULL;
}

bool maps_overlap(const struct maps *maps, uint64_t start_pc, uint64_t end_pc)
{
	const struct mapping *first = maps_first_ending_after(maps, start_pc);

	return first && first->start_pc < end_pc;
}
