#include "source/snapshot/frame_pointer.h"

#include "base/number.h"
#include "unwind/sweep.h"

#define MAX_FUNCTION_BYTES (128 * KIB)
#define RECORD_WORDS 2

bool unwalked_frame_of(const struct trace *trace, const struct maps *maps,
                       struct unwalked_frame *ret)
{
	const struct walk_frame *frame = &trace->frames[trace->depth - 1];
	const struct mapping *mapping = maps_find(maps, frame->pc);
	const struct image *image = mapping ? file_image(mapping->file) : NULL;
	struct vaddr_range function;
	uint64_t vaddr;

	if (!image || !image_vaddr_of(&image->tables, mapping_off(mapping, frame->pc), &vaddr) ||
	    !cfi_find_range(&image->tables.cfi, vaddr, &function))
		return false;
	*ret = (struct unwalked_frame){ image->tables.bare.instruction_set,
		                        frame->pc - (vaddr - function.start),
		                        function.end - function.start, frame->pc, frame->sp };
	return ret->set && ret->sp && ret->len <= MAX_FUNCTION_BYTES;
}

/* One pass does not follow every path, so such a place anywhere puts the whole function in doubt.
 */
static bool has_varying_frame(const frame_runs *runs)
{
	vec_each(run, runs) {
		if (run->state.has_record && run->state.words == DEPTH_UNKNOWN)
			return true;
	}
	return false;
}

uint64_t frame_pointer_find(struct machine *machine, uint32_t tid,
                            const struct unwalked_frame *frame)
{
	auto_free uint8_t *code = xmalloc(frame->len);
	struct sweep_request request = { frame->set, cur_make(code, frame->len),
		                         .usual.words = DEPTH_UNKNOWN };
	auto_vec frame_runs runs = { 0 };

	if (machine->read_memory(machine, tid, frame->start_pc, code, frame->len) != frame->len)
		return 0;
	sweep_code(&request, &runs, NULL);

	struct frame_state state = frame_state_at(&runs, frame->pc - frame->start_pc);

	if (!state.has_record || has_varying_frame(&runs))
		return 0;
	return frame->sp + (uint64_t)(state.words - RECORD_WORDS) * sizeof(uint64_t);
}
