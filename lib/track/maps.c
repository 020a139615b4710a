#include "track/maps.h"

#include "base/alloc.h"
#include "base/hash.h"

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
	vec_each(mapping, &maps->mappings)
		file_unref(mapping->file);
	vec_free(&maps->mappings);
	free(maps);
}

static struct maps *unshared(struct maps *maps)
{
	if (maps && maps->refs == 1)
		return maps;

	struct maps *copy = xcalloc(1, sizeof(*copy));

	copy->refs = 1;
	if (!maps)
		return copy;
	copy->history = maps->history;
	vec_each(mapping, &maps->mappings) {
		file_ref(mapping->file);
		vec_push(&copy->mappings, *mapping);
	}
	maps->refs--;
	return copy;
}

static size_t first_ending_after(const struct maps *maps, uint64_t pc)
{
	size_t low = 0;
	size_t high = maps->mappings.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (maps->mappings.items[middle].end_pc > pc)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static struct mapping part_of(const struct mapping *whole, uint64_t start_pc, uint64_t end_pc)
{
	return (struct mapping){ start_pc, end_pc, mapping_off(whole, start_pc), whole->file };
}

void maps_insert(struct maps **maps, struct mapping mapping)
{
	struct maps *own = unshared(*maps);
	const struct mapping *old = own->mappings.items;
	size_t first = first_ending_after(own, mapping.start_pc);
	size_t end = first;
	struct mapping pieces[3];
	size_t count = 0;

	while (end < own->mappings.len && old[end].start_pc < mapping.end_pc)
		end++;
	if (first < end && old[first].start_pc < mapping.start_pc)
		pieces[count++] = part_of(&old[first], old[first].start_pc, mapping.start_pc);
	pieces[count++] = mapping;
	if (first < end && old[end - 1].end_pc > mapping.end_pc)
		pieces[count++] = part_of(&old[end - 1], mapping.end_pc, old[end - 1].end_pc);
	for (size_t i = 0; i < count; i++)
		file_ref(pieces[i].file);
	for (size_t i = first; i < end; i++)
		file_unref(old[i].file);
	vec_splice(&own->mappings, first, end - first, count);
	memcpy(&own->mappings.items[first], pieces, count * sizeof(pieces[0]));
	own->history = hash_mix(own->history, mapping.file->serial);
	own->history = hash_mix(own->history, hash_bytes(&mapping, sizeof(mapping)));
	*maps = own;
}

static const struct mapping *first_overlap(const struct maps *maps, uint64_t start_pc,
                                           uint64_t last_pc)
{
	if (!maps)
		return NULL;

	size_t at = first_ending_after(maps, start_pc);

	return at < maps->mappings.len && maps->mappings.items[at].start_pc <= last_pc
	               ? &maps->mappings.items[at]
	               : NULL;
}

const struct mapping *maps_find(const struct maps *maps, uint64_t pc)
{
	return first_overlap(maps, pc, pc);
}

bool maps_overlap(const struct maps *maps, uint64_t start_pc, uint64_t end_pc)
{
	return first_overlap(maps, start_pc, end_pc - 1) != NULL;
}
