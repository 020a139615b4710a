#include "pipeline/namer.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/number.h"
#include "image/tables.h"

#define FRAME_SLOTS (HUGE_BLOCK_BYTES / 2 / sizeof(struct frame_slot))
#define STACK_SLOTS (HUGE_BLOCK_BYTES / 2 / sizeof(struct stack_slot))
#define KERNEL_SERIAL UINT64_MAX
#define SOURCE_SERIAL (UINT64_MAX / 2)

/* Most addresses come again and again, and a hit here saves a search and three hash tables. */
struct frame_slot {
	uint64_t serial;
	uint64_t off;
	row_id frame;
	bool is_return;
} __attribute__((aligned(32)));

/* Most stacks share all but a few frames with an earlier one, and only those few are interned. */
struct stack_slot {
	uint64_t key; /* of a struct call_path */
	row_id stack;
};

struct namer_caches {
	struct frame_slot frames[FRAME_SLOTS];
	struct stack_slot stacks[STACK_SLOTS];
};

static struct frame_slot *slot_of(const struct namer *namer, uint64_t serial, uint64_t off)
{
	return &namer->caches->frames[hash_mix(serial << 40, off) % FRAME_SLOTS];
}

/* The slot for this address. Its frame is 0 if it is still to be made. */
static struct frame_slot *claim_slot(const struct namer *namer, uint64_t serial, uint64_t off,
                                     bool is_return)
{
	struct frame_slot *slot = slot_of(namer, serial, off);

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

static void add_marks(struct profile *profile, const struct image_marks *marks,
                      struct image_row *row)
{
	row->go_id = profile_add_string(profile, marks->go_id);
	row->layout_sum = marks->fingerprint.layout;
	row->code_sum = marks->fingerprint.code;
	row->dwarf_sum = marks->fingerprint.dwarf;
	row->names_sum = marks->names_sum;
	row->line_source = marks->line_source;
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
	row.flags = image_took_lines(tables) ? IMAGE_HAS_LINES : 0;
	row.refused = profile_add_text(profile, tables->refused);
	row.missing_dwarf = profile_add_text(profile, tables->missing_dwarf);
	row.missing_dwarf_count = tables->missing_dwarf_count;
	add_marks(profile, &tables->marks, &row);
	if (tables->interpreter.kind) {
		row.language = tables->interpreter.kind->language;
		row.release = profile_add_string(profile, tables->interpreter.release);
	}
	return profile_add_image(profile, row);
}

/* Go's own table is quick to search, and serves where DWARF says nothing. */
static row_id line_row(struct profile *profile, const struct image *image, uint64_t vaddr)
{
	const place_list *places = image->lines ? source_lines_at(image->lines, vaddr) : NULL;

	return places && places->len ? places_row(profile, places)
	                             : image_line_row(profile, &image->tables, vaddr);
}

/* A new address mostly lies in a known image, whose row takes five look-ups to find. */
static struct frame_row frame_in_image(struct namer *namer, enum image_kind kind,
                                       const struct image *image, uint64_t off)
{
	struct profile *profile = namer->segment->profile;
	uint64_t vaddr = off;
	bool has_bias = image_vaddr_of(&image->tables, off, &vaddr);
	struct image_slot *slot = &namer->images[image->serial % IMAGE_SLOTS];

	if (slot->serial != image->serial || slot->bias != vaddr - off ||
	    slot->has_bias != has_bias)
		*slot = (struct image_slot){ image->serial, vaddr - off,
			                     add_image(profile, kind, image, has_bias, vaddr - off),
			                     has_bias };

	struct frame_row frame = { .off = off, .image = slot->row };

	if (has_bias) {
		frame.function =
			image_function_row(profile, frame.image, &image->tables, vaddr, slot->bias);
		frame.line = line_row(profile, image, vaddr);
	}
	return frame;
}

static struct image_row describe_file(struct profile *profile, struct mapped_file *file)
{
	const struct build_id *id =
		file->image ? &file->image->identity.build_id : &file->mapping.build_id;
	struct image_row row = describe_image(profile, file->kind, file->mapping.path, id);

	row.gap = file_gap(file);
	if (file->image)
		add_marks(profile, &file->image->tables.marks, &row);
	return row;
}

static struct frame_row frame_without_tables(struct profile *profile, struct mapped_file *file,
                                             uint64_t off)
{
	return (struct frame_row){
		.off = off, .image = profile_add_image(profile, describe_file(profile, file))
	};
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

static row_id add_guest_frame(struct profile *profile, uint64_t pc)
{
	row_id image = profile_add_image(profile,
	                                 describe_image(profile, IMAGE_UNKNOWN, GUEST_PATH, NULL));

	return profile_add_frame(profile, (struct frame_row){ .off = pc, .image = image });
}

row_id namer_add_run_queue(struct namer *namer)
{
	struct profile *profile = namer->segment->profile;
	row_id image = profile_add_image(profile,
	                                 describe_image(profile, IMAGE_UNKNOWN, "[unknown]", NULL));
	struct function_row function = { .image = image,
		                         .name = profile_add_string(profile, "[run queue]") };
	struct frame_row frame = { .image = image,
		                   .function = profile_add_function(profile, function) };

	return profile_add_stack(profile,
	                         (struct stack_row){ 0, profile_add_frame(profile, frame) });
}

/* Whether the frame's row will never change. Tables or a source line may be yet to come. */
static bool is_final(const struct namer *namer, const struct image *image, row_id frame)
{
	return image && (!image->lines || profile_frame(namer->segment->profile, frame)->line);
}

static uint64_t offset_in(const struct mapping *mapping, uint64_t pc)
{
	return mapping->file->kind == IMAGE_ANONYMOUS ? pc : mapping_off(mapping, pc);
}

static row_id add_native_frame(struct namer *namer, const struct address_space *space,
                               const struct mapping *mapping, struct walk_frame frame)
{
	struct profile *profile = namer->segment->profile;

	if (space->is_guest)
		return add_guest_frame(profile, frame.pc);
	/* If we may not read a process's maps, its addresses are not ours to keep either. */
	if (!mapping)
		return space->is_denied
		               ? add_unmapped(profile, GAP_DENIED, 0, false)
		               : add_unmapped(profile, GAP_NONE, frame.pc, frame.is_return);

	struct mapped_file *file = mapping->file;
	const struct image *image = file_image(file);
	uint64_t off = offset_in(mapping, frame.pc);
	struct frame_slot *slot =
		claim_slot(namer, image ? image->serial : file->serial, off, frame.is_return);

	if (!slot->frame || (image && !is_final(namer, image, slot->frame))) {
		struct frame_row row = image ? frame_in_image(namer, file->kind, image, off)
		                             : frame_without_tables(profile, file, off);

		row.is_return = frame.is_return;
		slot->frame = profile_add_frame(profile, row);
	}
	return slot->frame;
}

static row_id make_kernel_frame(struct profile *profile, const struct kernel_place *place,
                                uint64_t pc, bool is_return)
{
	struct image_row row = describe_image(profile, place->kind, place->path, place->build_id);
	struct frame_row frame = { .off = pc - place->base_pc, .is_return = is_return };

	row.gap = place->gap;
	row.bias = place->bias;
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

static row_id add_kernel_frame(struct namer *namer, struct walk_frame frame, uint64_t time)
{
	struct kernel_place place = kernel_place_of(namer->kernel, frame.pc, time);
	struct frame_slot *slot =
		claim_slot(namer, KERNEL_SERIAL - place.serial, frame.pc, frame.is_return);

	if (!slot->frame || !place.serial)
		slot->frame = make_kernel_frame(namer->segment->profile, &place, frame.pc,
		                                frame.is_return);
	return slot->frame;
}

/* Each key covers the maps, the addresses from the outermost frame down to this one, and the source
 * frames among them. */
static void hash_paths(struct namer *namer, const struct trace *trace,
                       const struct source_stack *source, const struct maps *maps)
{
	size_t depth = trace->depth - trace->kernel_depth;
	size_t left = source->frames.len;
	uint64_t key = maps ? maps->history : 0;

	vec_reserve(&namer->paths, depth);
	for (size_t index = depth; index-- > 0;) {
		const struct walk_frame *frame = &trace->frames[trace->kernel_depth + index];
		bool is_unplaced = index >= source->first_unplaced && index < source->end_unplaced;
		uint64_t role = source->vm ? source->roles.items[index] : GENERATED_UNKNOWN;

		for (; left && source->frames.items[left - 1].place > index; left--)
			key = hash_mix(key + source->frames.items[left - 1].line,
			               source->frames.items[left - 1].key);
		key = hash_mix(key,
		               frame->pc << 4 | role << 2 | is_unplaced << 1 | frame->is_return);
		namer->paths.items[index] = (struct call_path){ key, left };
	}
}

static struct stack_slot *stack_slot_of(const struct namer *namer, size_t index)
{
	return &namer->caches->stacks[namer->paths.items[index].key % STACK_SLOTS];
}

/* The index of the innermost user frame whose path has a row already; else their number. It starts
 * to fetch the cache lines that the frames inside that one will need. */
static size_t find_known_path(const struct namer *namer, const struct trace *trace,
                              const struct maps *maps)
{
	size_t depth = trace->depth - trace->kernel_depth;
	const struct mapping *mapping = NULL;

	for (size_t index = 0; index < depth; index++) {
		uint64_t pc = trace->frames[trace->kernel_depth + index].pc;
		const struct stack_slot *slot = stack_slot_of(namer, index);

		if (slot->key == namer->paths.items[index].key && slot->stack)
			return index;
		mapping = maps_find_near(maps, mapping, pc);

		const struct image *image = mapping ? file_image(mapping->file) : NULL;

		if (image)
			__builtin_prefetch(slot_of(namer, image->serial, mapping_off(mapping, pc)));
	}
	return depth;
}

/* Generated code that no map names. Readers hide what its VM has explained, and say why the rest
 * has no name. */
static row_id add_unnamed_frame(struct profile *profile, struct language *language,
                                const struct address_space *space, const struct mapping *mapping,
                                struct walk_frame frame, const struct source_stack *source,
                                size_t index)
{
	struct image_row image = describe_file(profile, mapping->file);
	struct frame_row row = { .off = offset_in(mapping, frame.pc),
		                 .is_return = frame.is_return };

	if (source->vm) {
		image.language = source->vm->kind->language;
		image.release = profile_add_string(profile, source->vm->release);
	}
	if (!source->vm || source->roles.items[index] == GENERATED_UNKNOWN)
		row.ticket = language->explain(language, space, mapping->file, frame.pc, &image);
	row.image = profile_add_image(profile, image);
	return profile_add_frame(profile, row);
}

/* Returns the new stack. */
static row_id add_generated_frame(struct profile *profile, struct language *language,
                                  const struct address_space *space, const struct mapping *mapping,
                                  struct walk_frame frame, const struct source_stack *source,
                                  size_t index, row_id caller)
{
	if (source->vm && source->roles.items[index] == GENERATED_REPLACED)
		return caller;

	row_id stack = language->name(language, space, frame, profile, caller);

	if (stack)
		return stack;
	return profile_add_stack(
		profile,
		(struct stack_row){ caller, add_unnamed_frame(profile, language, space, mapping,
	                                                      frame, source, index) });
}

/* Adds those of the first `*left` frames that lie outside `place` native ones, and counts them off.
 * Returns the new stack. */
static row_id add_source_frames(struct namer *namer, const struct source_stack *source,
                                size_t *left, size_t place, row_id stack)
{
	struct profile *profile = namer->segment->profile;

	for (; *left && source->frames.items[*left - 1].place >= place; --*left) {
		const struct source_frame *frame = &source->frames.items[*left - 1];
		struct frame_slot *slot =
			claim_slot(namer, SOURCE_SERIAL, hash_mix(frame->key, frame->line), false);

		if (!slot->frame)
			slot->frame = source_frame_row(profile, frame);
		stack = profile_add_stack(profile, (struct stack_row){ stack, slot->frame });
	}
	return stack;
}

static row_id mark_if_unplaced(struct profile *profile, const struct source_stack *source,
                               size_t index, row_id id)
{
	if (index < source->first_unplaced || index >= source->end_unplaced)
		return id;

	struct frame_row frame = *profile_frame(profile, id);

	frame.is_unplaced = true;
	return profile_add_frame(profile, frame);
}

static row_id add_user_part(struct namer *namer, const struct trace *trace,
                            const struct source_stack *source, const struct address_space *space)
{
	struct profile *profile = namer->segment->profile;
	size_t known = find_known_path(namer, trace, space->maps);
	bool has_known = trace->kernel_depth + known < trace->depth;
	size_t sources = has_known ? namer->paths.items[known].sources_left : source->frames.len;
	row_id stack = has_known ? stack_slot_of(namer, known)->stack : 0;
	const struct mapping *mapping = NULL;
	bool is_lasting = true;

	for (size_t index = known; index-- > 0;) {
		struct walk_frame frame = trace->frames[trace->kernel_depth + index];

		stack = add_source_frames(namer, source, &sources, index + 1, stack);
		mapping = maps_find_near(space->maps, mapping, frame.pc);

		struct language *language = language_of(namer->languages, space, mapping);

		if (language) {
			stack = add_generated_frame(profile, language, space, mapping, frame,
			                            source, index, stack);
			/* A map's names change with time, and so do the stacks below them. */
			is_lasting &= source->vm && source->roles.items[index] >= GENERATED_STUB;
		} else {
			row_id row =
				mark_if_unplaced(profile, source, index,
			                         add_native_frame(namer, space, mapping, frame));

			stack = profile_add_stack(profile, (struct stack_row){ stack, row });
			is_lasting &= mapping && is_final(namer, file_image(mapping->file), row);
		}
		if (is_lasting)
			*stack_slot_of(namer, index) =
				(struct stack_slot){ namer->paths.items[index].key, stack };
	}
	return add_source_frames(namer, source, &sources, 0, stack);
}

row_id namer_add_stack(struct namer *namer, const struct trace *trace,
                       const struct source_stack *source, const struct address_space *space)
{
	if (!namer->caches)
		namer->caches = alloc_huge_block();
	hash_paths(namer, trace, source, space->maps);

	row_id stack = add_user_part(namer, trace, source, space);

	for (size_t i = trace->kernel_depth; i-- > 0;) {
		struct stack_row row = { stack,
			                 add_kernel_frame(namer, trace->frames[i], space->time) };

		stack = profile_add_stack(namer->segment->profile, row);
	}
	return stack;
}

void namer_forget(struct namer *namer)
{
	free_huge_block(namer->caches);
	vec_free(&namer->paths);
	*namer = (struct namer){ .segment = namer->segment,
		                 .kernel = namer->kernel,
		                 .languages = namer->languages };
}
