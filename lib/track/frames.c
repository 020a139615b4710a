#include "track/frames.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "symbol/image_rows.h"

#define CACHE_SLOTS (HUGE_BLOCK_BYTES / sizeof(struct frame_slot))
#define KERNEL_SERIAL UINT64_MAX

/* Most addresses come again and again, and a hit here saves a search and three hash tables. */
struct frame_slot {
	uint64_t serial;
	uint64_t off;
	row_id frame;
	bool is_return;
} __attribute__((aligned(32)));

void frames_init(struct frames *frames, struct profile *profile)
{
	*frames = (struct frames){ .profile = profile, .cache = alloc_huge_block() };
}

void frames_deinit(struct frames *frames)
{
	free_huge_block(frames->cache);
	frames->cache = NULL;
}

static struct frame_slot *slot_of(const struct frames *frames, uint64_t serial, uint64_t off)
{
	return &frames->cache[hash_mix(serial << 40, off) % CACHE_SLOTS];
}

void frames_prefetch(const struct frames *frames, const struct mapping *mapping, uint64_t pc)
{
	if (mapping && mapping->file->image)
		__builtin_prefetch(
			slot_of(frames, mapping->file->image->serial, mapping_off(mapping, pc)));
}

/* The slot for this address. Its frame is 0 if it is still to be made. */
static struct frame_slot *claim_slot(const struct frames *frames, uint64_t serial, uint64_t off,
                                     bool is_return)
{
	struct frame_slot *slot = slot_of(frames, serial, off);

	if (slot->serial != serial || slot->off != off || slot->is_return != is_return)
		*slot = (struct frame_slot){ .serial = serial, .off = off, .is_return = is_return };
	return slot;
}

static struct image_row describe_image(struct profile *profile, enum image_kind kind,
                                       const char *path, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];
	struct image_row row = { .kind = kind, .path = profile_add_string(profile, path) };

	if (id)
		row.build_id = profile_add_string(profile, build_id_text(id, text));
	return row;
}

static row_id add_image(struct profile *profile, enum image_kind kind, const struct image *image,
                        bool has_bias, uint64_t bias)
{
	const struct image_tables *tables = &image->tables;
	struct image_row row =
		describe_image(profile, kind, image->path, &image->identity.build_id);

	row.gap = tables->gap;
	row.has_bias = has_bias;
	row.bias = bias;
	row.origin = profile_add_text(profile, tables->origin);
	row.debuglink = profile_add_text(profile, tables->debuglink);
	row.debuglink_crc = tables->debuglink_crc;
	return profile_add_image(profile, row);
}

/* A new address mostly lies in a known image, whose row takes five look-ups to find. */
static struct frame_row frame_in_image(struct frames *frames, enum image_kind kind,
                                       const struct image *image, uint64_t off)
{
	struct profile *profile = frames->profile;
	uint64_t vaddr = off;
	bool has_bias = image_vaddr_of(&image->tables, off, &vaddr);
	struct image_slot *slot = &frames->images[image->serial % IMAGE_SLOTS];

	if (slot->serial != image->serial || slot->bias != vaddr - off ||
	    slot->has_bias != has_bias)
		*slot = (struct image_slot){ image->serial, vaddr - off,
			                     add_image(profile, kind, image, has_bias, vaddr - off),
			                     has_bias };

	struct frame_row frame = { .off = off, .image = slot->row };

	if (has_bias) {
		frame.function =
			image_function_row(profile, frame.image, &image->tables, vaddr, slot->bias);
		frame.line = image_line_row(profile, &image->tables, vaddr);
	}
	return frame;
}

static struct frame_row frame_without_tables(struct profile *profile,
                                             const struct mapped_file *file, uint64_t off)
{
	const struct build_id *id =
		file->image ? &file->image->identity.build_id : &file->mapping.build_id;
	struct image_row row = describe_image(profile, file->kind, file->mapping.path, id);

	row.gap = file_is_pending(file) ? GAP_STALLED : file->gap;
	return (struct frame_row){ .off = off, .image = profile_add_image(profile, row) };
}

static row_id add_unmapped(struct profile *profile, enum image_gap gap, uint64_t pc, bool is_return)
{
	struct image_row row = describe_image(profile, IMAGE_UNKNOWN, "[unknown]", NULL);

	row.gap = gap;
	return profile_add_frame(profile,
	                         (struct frame_row){ .off = pc,
	                                             .image = profile_add_image(profile, row),
	                                             .is_return = is_return });
}

row_id frames_add_denied(struct frames *frames)
{
	return add_unmapped(frames->profile, GAP_DENIED, 0, false);
}

row_id frames_add_user(struct frames *frames, const struct mapping *mapping, uint64_t pc,
                       bool is_return)
{
	if (!mapping)
		return add_unmapped(frames->profile, GAP_NONE, pc, is_return);

	const struct mapped_file *file = mapping->file;
	const struct image *image = file_image(file);
	uint64_t off = file->kind == IMAGE_ANONYMOUS ? pc : mapping_off(mapping, pc);
	struct frame_slot *slot =
		claim_slot(frames, image ? image->serial : file->serial, off, is_return);

	if (!slot->frame) {
		struct frame_row frame = image ? frame_in_image(frames, file->kind, image, off)
		                               : frame_without_tables(frames->profile, file, off);

		frame.is_return = is_return;
		slot->frame = profile_add_frame(frames->profile, frame);
	}
	return slot->frame;
}

static row_id add_kernel_frame(struct profile *profile, const struct kernel_place *place,
                               uint64_t pc, bool is_return)
{
	struct image_row row = describe_image(profile, place->kind, place->path, place->build_id);
	struct frame_row frame = { .off = pc - place->base_pc, .is_return = is_return };

	row.gap = place->gap;
	frame.image = profile_add_image(profile, row);
	if (place->table)
		frame.function = symbol_row(profile, frame.image, place->table,
		                            symtab_find(place->table, pc), place->base_pc);
	if (place->function)
		frame.function = profile_add_function(
			profile, (struct function_row){ .size = place->function->len,
		                                        .image = frame.image,
		                                        .name = row.path });
	return profile_add_frame(profile, frame);
}

row_id frames_add_kernel(struct frames *frames, const struct kernel *kernel, uint64_t pc,
                         bool is_return, uint64_t time)
{
	struct kernel_place place = kernel_place_of(kernel, pc, time);
	struct frame_slot *slot = claim_slot(frames, KERNEL_SERIAL - place.serial, pc, is_return);

	if (!slot->frame || !place.serial)
		slot->frame = add_kernel_frame(frames->profile, &place, pc, is_return);
	return slot->frame;
}
