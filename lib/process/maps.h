/* The executable mappings of one process at one time. Holders share it, and a change copies what
 * it touches, so a fork is cheap and a waiting sample keeps the maps of its own time. NULL is
 * empty. */
#pragma once

#include "image/files.h"

struct mapping {
	uint64_t start_pc;
	uint64_t end_pc;
	uint64_t file_off;
	struct mapped_file *file;
};

/* Four times the kernel's default for mappings of all kinds. */
#define MAX_MAPPINGS (1U << 18)

struct maps {
	unsigned refs;
	uint32_t count;
	uint64_t history;       /* a hash of every change: equal for equal maps */
	struct maps_node *root; /* no two mappings overlap */
};

struct maps *maps_ref(struct maps *maps);
void maps_unref(struct maps *maps);
/* The kernel does not report munmap: a new mapping replaces what it overlaps. */
void maps_insert(struct maps **maps, struct mapping mapping);
void maps_remove(struct maps **maps, uint64_t start_pc, uint64_t end_pc);
const struct mapping *maps_find(const struct maps *maps, uint64_t pc);
const struct mapping *maps_first_ending_after(const struct maps *maps, uint64_t pc);
bool maps_overlap(const struct maps *maps, uint64_t start_pc, uint64_t end_pc);

/* In the order of their addresses. */
#define maps_each(name, maps)                                                                      \
	for (const struct mapping *name = maps_first_ending_after(maps, 0); name;                  \
	     name = maps_first_ending_after(maps, name->end_pc))

/* As maps_find. Most frames lie in the same mapping as the one before: `guess`, or NULL. */
static inline const struct mapping *maps_find_near(const struct maps *maps,
                                                   const struct mapping *guess, uint64_t pc)
{
	return guess && pc >= guess->start_pc && pc < guess->end_pc ? guess : maps_find(maps, pc);
}

static inline uint64_t mapping_off(const struct mapping *mapping, uint64_t pc)
{
	return pc - mapping->start_pc + mapping->file_off;
}

static inline struct mapping mapping_part(const struct mapping *whole, uint64_t start_pc,
                                          uint64_t end_pc)
{
	return (struct mapping){ start_pc, end_pc, mapping_off(whole, start_pc), whole->file };
}
