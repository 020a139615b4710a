/* The file is closed by the time that a rule is needed, so its bare code is copied at load: each
 * gap between the entries of its call frame information becomes a piece. Such code often has no
 * symbols either. So it is decoded once from end to end, and the targets of its calls and the
 * addresses that it takes are marked as the starts of functions. */
#include "unwind/bare_text.h"

#include "base/alloc.h"
#include "isa/instruction.h"

#define MAX_BYTES (4 << 20)
#define MAX_ENTRY_INSTRUCTIONS 40

struct cursor bare_text_at(const struct bare_code *code, uint64_t vaddr)
{
	size_t low = 0;
	size_t high = code->pieces.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct bare_piece *piece = &code->pieces.items[middle];

		if (vaddr < piece->range.start)
			high = middle;
		else if (vaddr >= piece->range.end)
			low = middle + 1;
		else
			return cur_make(code->bytes.bytes + piece->position +
			                        (vaddr - piece->range.start),
			                piece->range.end - vaddr);
	}
	return cur_make(NULL, 0);
}

static void copy_gap(struct bare_code *code, const struct elf *elf, struct vaddr_range gap,
                     uint64_t off)
{
	uint64_t size = gap.end - gap.start;
	size_t count = code->pieces.len;
	bool is_in_order = !count || code->pieces.items[count - 1].range.end <= gap.start;

	if (!is_in_order || size > MAX_BYTES - code->bytes.len || off > elf->source.size ||
	    size > elf->source.size - off ||
	    elf->source.read_at(&elf->source, buffer_room(&code->bytes, size), size, off) < 0) {
		code->is_partial = true;
		return;
	}
	vec_push(&code->pieces, (struct bare_piece){ gap, code->bytes.len });
	code->bytes.len += size;
}

/* An executable segment can hold data too. Its sections tell where the code is. */
static struct vaddr_range code_in_segment(const struct elf *elf, const struct elf_segment *segment)
{
	struct vaddr_range whole = { segment->vaddr, segment->vaddr + segment->file_size };
	struct vaddr_range found = { whole.end, whole.start };

	vec_each(section, &elf->sections) {
		if (!(section->flags & SHF_EXECINSTR) || section->vaddr < whole.start ||
		    section->vaddr >= whole.end || section->size > whole.end - section->vaddr)
			continue;
		if (section->vaddr < found.start)
			found.start = section->vaddr;
		if (section->vaddr + section->size > found.end)
			found.end = section->vaddr + section->size;
	}
	return found.start < found.end ? found : whole;
}

static void copy_segment(struct bare_code *code, const struct elf *elf, const struct cfi *cfi,
                         const struct elf_segment *segment)
{
	range_list gaps = { 0 };

	if (segment->vaddr + segment->file_size <= segment->vaddr)
		return;
	cfi_list_gaps(cfi, code_in_segment(elf, segment), &gaps);
	vec_each(gap, &gaps)
		copy_gap(code, elf, *gap, segment->off + (gap->start - segment->vaddr));
	vec_free(&gaps);
}

static void mark(struct bare_code *code, uint64_t vaddr, enum start_mark how)
{
	struct cursor text = bare_text_at(code, vaddr);

	if (!text.left)
		return;

	size_t position = text.at - code->bytes.bytes;

	code->marks.bytes[position / MARKS_PER_BYTE] |= how << position % MARKS_PER_BYTE * 2;
}

static void mark_starts(struct bare_code *code, struct vaddr_range range)
{
	const struct instruction_set *set = code->instruction_set;
	struct cursor text = bare_text_at(code, range.start);
	struct instruction instruction;

	mark(code, range.start, START_POSSIBLE);
	for (; text.left; cur_take(&text, instruction.length)) {
		if (set->skip_plain)
			cur_take(&text, set->skip_plain(text));
		set->decode(text, range.end - text.left, &instruction);
		if (instruction.target && instruction.flow == FLOW_CALL)
			mark(code, instruction.target, START_CALLED);
		else if (instruction.target && instruction.flow == FLOW_NEXT)
			mark(code, instruction.target, START_POSSIBLE);
	}
}

/* The straight run of code at the entry point. A library's entry point can be any function, so the
 * run must call or jump before it has saved anything. */
static struct vaddr_range find_entry_code(const struct bare_code *code, uint64_t entry)
{
	struct vaddr_range run = { entry, entry };
	struct instruction instruction = { .flow = FLOW_NEXT };
	bool has_left = false;

	for (int i = 0; i < MAX_ENTRY_INSTRUCTIONS && instruction.flow <= FLOW_CALL; i++) {
		struct cursor text = bare_text_at(code, run.end);

		if (!text.left || (bare_text_marks(code, text) & START_CALLED))
			break;
		code->instruction_set->decode(text, run.end, &instruction);
		if (!has_left && instruction.effect_count &&
		    instruction.effects[0].kind == EFFECT_STORE &&
		    instruction.effects[0].reg < TRACKED_STACK)
			break;
		has_left |= instruction.flow == FLOW_CALL || instruction.flow == FLOW_JUMP;
		run.end += instruction.length;
	}
	return has_left ? run : (struct vaddr_range){ 0 };
}

void bare_code_load(struct bare_code *code, struct elf *elf, const struct cfi *cfi)
{
	struct error ignored = { 0 };

	if (elf->is_64 && elf->machine == EM_X86_64)
		code->instruction_set = &x86_64_instructions;
	else if (elf->is_64 && elf->machine == EM_AARCH64)
		code->instruction_set = &arm64_instructions;
	else
		return;
	elf_read_sections(elf, &ignored);
	vec_each(segment, &elf->segments)
		if (segment->type == PT_LOAD && (segment->flags & PF_X))
			copy_segment(code, elf, cfi, segment);
	code->marks.len = code->bytes.len / MARKS_PER_BYTE + 1;
	code->marks.cap = code->marks.len;
	code->marks.bytes = xcalloc(code->marks.len, 1);
	vec_each(piece, &code->pieces)
		mark_starts(code, piece->range);
	code->entry_code = find_entry_code(code, elf->entry_vaddr);
}

size_t bare_code_bytes(const struct bare_code *code)
{
	return code->bytes.cap + code->marks.cap + code->pieces.cap * sizeof(struct bare_piece);
}

void bare_code_deinit(struct bare_code *code)
{
	vec_free(&code->pieces);
	buffer_deinit(&code->bytes);
	buffer_deinit(&code->marks);
	*code = (struct bare_code){ 0 };
}
