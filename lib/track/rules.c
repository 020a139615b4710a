#include "track/rules.h"

#include "base/alloc.h"
#include "base/hash.h"

#define CACHE_SLOTS (HUGE_BLOCK_BYTES / sizeof(struct rule_slot))

struct rule_slot {
	uint64_t serial;
	uint64_t key;
	struct code_info code;
} __attribute__((aligned(64)));

struct code_info rules_find(struct rules *rules, const struct mapping *mapping,
                            struct walk_frame frame)
{
	if (!mapping)
		return (struct code_info){ .kind = CODE_NONE };

	const struct image *image = file_image(mapping->file);

	if (!image)
		return (struct code_info){ .kind = mapping->file->kind == IMAGE_FILE
			                                   ? CODE_UNREADABLE
			                                   : CODE_NO_RULE };
	if (!rules->cache)
		rules->cache = alloc_huge_block();

	uint64_t off = mapping_off(mapping, frame.pc);
	uint64_t key = off << 1 | frame.is_return;
	struct rule_slot *slot = &rules->cache[hash_mix(image->serial << 40, key) % CACHE_SLOTS];

	if (slot->serial != image->serial || slot->key != key)
		*slot = (struct rule_slot){ image->serial, key,
			                    image_find_code(&image->tables, off, frame.is_return) };
	return slot->code;
}

void rules_deinit(struct rules *rules)
{
	free_huge_block(rules->cache);
}
