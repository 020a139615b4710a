/* A breakpoint in data, or inside an instruction, corrupts the program, and hand-written code has
 * both where a disassembler sees instructions. So bytes count as code on one of three grounds:
 *
 * - Control reaches them from the entry, by direct jumps and by running on.
 * - The unwind table says that a frame has just been taken down there. The assembler wrote that
 *   address, and it finds the return of a catch block, which only the unwinder leads to.
 * - The function has a switch, and nothing speaks of data: it decodes evenly to its end, its jumps
 *   land on those instructions, and none of them takes an address inside it. */
#include "probe/body.h"

#include "base/alloc.h"

#define MAX_BODY_BYTES (16 * MIB)
/* On arm64 a switch adds its table's entry to the address of code, and then jumps. */
#define ARM64_SWITCH_INSTRUCTIONS 6

enum mark {
	MARK_DECODED = 1, /* decoding from the start finds an instruction here */
	MARK_JUMPED_TO = 2,
	MARK_DATA = 4, /* its address is taken */
	MARK_PROVEN = 8,
	MARK_COVERED = 16, /* by a proven instruction that starts before it */
};

/* What the instructions since the last jump or call have done. */
struct run {
	uint64_t previous_vaddr;
	uint32_t sum_registers; /* a bit for each */
	bool has_popped;
	bool follows_call;
};

typedef VEC(uint64_t) vaddr_list;

static bool contains(const struct body *body, uint64_t vaddr)
{
	return vaddr - body->range.start < body->bytes.len;
}

static uint8_t *marks_at(const struct body *body, uint64_t vaddr)
{
	return &body->marks[vaddr - body->range.start];
}

static struct transfer decode_at(const struct body *body, uint64_t vaddr)
{
	return transfer_decode(body->code->elf->machine,
	                       cur_from(buffer_cursor(&body->bytes), vaddr - body->range.start),
	                       vaddr);
}

static bool is_arm64(const struct body *body)
{
	return body->code->elf->machine == EM_AARCH64;
}

static bool leads_to_arm64_switch(const struct body *body, uint64_t vaddr)
{
	for (int i = 0; is_arm64(body) && i < ARM64_SWITCH_INSTRUCTIONS; i++) {
		struct transfer transfer = decode_at(body, vaddr);

		if (transfer.kind != TRANSFER_NEXT)
			return transfer.kind == TRANSFER_INDIRECT;
		vaddr += transfer.length;
	}
	return false;
}

static bool is_past_start(const struct body *body, uint64_t vaddr)
{
	return contains(body, vaddr) && vaddr != body->range.start;
}

static void note_references(struct body *body, uint64_t vaddr, const struct transfer *transfer)
{
	if (is_past_start(body, transfer->address) && !leads_to_arm64_switch(body, vaddr)) {
		*marks_at(body, transfer->address) |= MARK_DATA;
		body->holds_data = true;
	}
	if (transfer->kind == TRANSFER_CALL)
		body->holds_data |= is_past_start(body, transfer->target);
	else if (contains(body, transfer->target))
		*marks_at(body, transfer->target) |= MARK_JUMPED_TO;
	else if (transfer->target)
		vec_push(&body->outside_targets, transfer->target);
}

static void decode_from_start(struct body *body)
{
	body->decodes_evenly = true;
	for (uint64_t vaddr = body->range.start; contains(body, vaddr);) {
		struct transfer transfer = decode_at(body, vaddr);

		*marks_at(body, vaddr) |= MARK_DECODED;
		body->decodes_evenly &= transfer.kind != TRANSFER_INVALID;
		note_references(body, vaddr, &transfer);
		vaddr += transfer.length;
	}
	for (size_t i = 0; i < body->bytes.len; i++) {
		if ((body->marks[i] & MARK_JUMPED_TO) && !(body->marks[i] & MARK_DECODED))
			body->decodes_evenly = false;
	}
	if (!body->decodes_evenly)
		body->outside_targets.len = 0;
}

bool body_init(struct body *body, const struct program_code *code, struct vaddr_range range)
{
	uint64_t size = range.end - range.start;
	struct error ignored;
	uint64_t off;

	*body = (struct body){ .code = code, .range = range };
	if (!size || size > MAX_BODY_BYTES || !elf_off_of_vaddr(code->elf, range.start, &off) ||
	    elf_read_range(code->elf, off, size, &body->bytes, &ignored) < 0)
		return false;
	body->marks = xcalloc(size, 1);
	decode_from_start(body);
	return true;
}

void body_deinit(struct body *body)
{
	buffer_deinit(&body->bytes);
	free(body->marks);
	vec_free(&body->ways_out);
	vec_free(&body->outside_targets);
}

/* A wrong answer harms nothing. A switch that is taken for a tail call costs a trap each time, and
 * a tail call that is taken for a switch leaves its calls untimed for an unknown reason. */
static bool is_switch(const struct body *body, uint64_t vaddr, const struct transfer *jump,
                      const struct run *run)
{
	if (jump->is_marked_switch || code_is_go(body->code, vaddr))
		return true;
	if (jump->is_through_table && contains(body, code_word_at(body->code, jump->address)))
		return true;
	if (jump->address && !jump->is_through_table)
		return false;
	if (jump->jump_register != NOT_A_REGISTER && run->sum_registers >> jump->jump_register & 1)
		return true;
	/* Some compilers leave the epilogue out of the unwind table. */
	return !run->has_popped && code_frame_at(body->code, vaddr) == FRAME_BUILT;
}

static bool is_way_out(const struct body *body, uint64_t vaddr, const struct transfer *transfer,
                       const struct run *run)
{
	switch (transfer->kind) {
	case TRANSFER_RETURN:
		return true;
	case TRANSFER_INDIRECT:
		return !is_switch(body, vaddr, transfer, run);
	case TRANSFER_BRANCH:
	case TRANSFER_JUMP:
		return !is_past_start(body, transfer->target);
	default:
		return false;
	}
}

static void take_instruction(struct body *body, uint64_t vaddr, const struct transfer *transfer,
                             const struct run *run)
{
	bool leaves = is_way_out(body, vaddr, transfer, run);

	*marks_at(body, vaddr) |= MARK_PROVEN;
	for (size_t i = 1; i < transfer->length; i++)
		*marks_at(body, vaddr + i) |= MARK_COVERED;
	if (leaves)
		vec_push(&body->ways_out,
		         (struct way_out){ vaddr, run->previous_vaddr, *transfer });
	if (transfer->kind == TRANSFER_INDIRECT)
		body->has_switch |= !leaves || transfer->is_through_table;
	body->has_calls |= transfer->kind == TRANSFER_CALL;
}

static void extend_run(struct run *run, uint64_t vaddr, const struct transfer *transfer)
{
	if (transfer->kind != TRANSFER_NEXT) {
		*run = (struct run){ .follows_call = transfer->kind == TRANSFER_CALL };
		return;
	}
	run->previous_vaddr = vaddr;
	run->follows_call &= transfer->is_padding;
	run->has_popped |= transfer->sp_change > 0;
	if (transfer->sum_register != NOT_A_REGISTER)
		run->sum_registers |= 1U << transfer->sum_register;
}

static bool runs_on(const struct transfer *transfer)
{
	return transfer->kind == TRANSFER_NEXT || transfer->kind == TRANSFER_CALL ||
	       transfer->kind == TRANSFER_BRANCH;
}

/* A call need not come back, so what follows it can be data, or the end of the function. A call to
 * a later place in the function is a way to push the address of data. */
static void explore_run(struct body *body, uint64_t vaddr, vaddr_list *pending)
{
	struct run run = { 0 };

	while (contains(body, vaddr)) {
		struct transfer transfer = decode_at(body, vaddr);
		uint8_t marks = *marks_at(body, vaddr);
		bool is_call = transfer.kind == TRANSFER_CALL;

		if ((marks & MARK_PROVEN) || (run.follows_call && (marks & MARK_DATA)))
			return;
		if (transfer.kind == TRANSFER_INVALID ||
		    (is_call && transfer.target > vaddr && contains(body, transfer.target))) {
			body->is_partial = true;
			return;
		}
		take_instruction(body, vaddr, &transfer, &run);
		if (!is_call && contains(body, transfer.target))
			vec_push(pending, transfer.target);
		if (!runs_on(&transfer))
			return;
		extend_run(&run, vaddr, &transfer);
		vaddr += transfer.length;
	}
	body->is_partial |= !run.follows_call;
}

void body_explore(struct body *body, uint64_t vaddr)
{
	auto_vec vaddr_list pending = { 0 };

	vec_push(&pending, vaddr);
	while (pending.len)
		explore_run(body, pending.items[--pending.len], &pending);
}

static bool is_unexplored(const struct body *body, uint64_t vaddr)
{
	return (*marks_at(body, vaddr) & (MARK_DECODED | MARK_PROVEN | MARK_COVERED)) ==
	       MARK_DECODED;
}

static void explore_epilogues(struct body *body)
{
	bool has_popped = false;

	for (uint64_t vaddr = body->range.start; contains(body, vaddr); vaddr++) {
		if (!is_unexplored(body, vaddr))
			continue;

		struct transfer transfer = decode_at(body, vaddr);

		if (has_popped && code_frame_at(body->code, vaddr) == FRAME_EMPTY &&
		    code_frame_at(body->code, vaddr - 1) == FRAME_BUILT)
			body_explore(body, vaddr);
		has_popped = (transfer.sp_change > 0 || transfer.has_unknown_sp) &&
		             contains(body, vaddr + transfer.length) &&
		             is_unexplored(body, vaddr + transfer.length);
	}
}

/* An arm64 function with an unwind entry and calls may have catch blocks whose epilogues the table
 * leaves out. Its instructions all have one size, so even decoding proves as much as for a switch.
 */
static bool may_hide_code(const struct body *body)
{
	return body->has_switch || (is_arm64(body) && body->has_calls &&
	                            code_frame_at(body->code, body->range.start) != FRAME_UNKNOWN);
}

void body_explore_rest(struct body *body)
{
	if (!may_hide_code(body) || !body->decodes_evenly || body->holds_data) {
		explore_epilogues(body);
		body->is_partial |= body->has_switch;
		return;
	}
	for (uint64_t vaddr = body->range.start; contains(body, vaddr); vaddr++) {
		if (is_unexplored(body, vaddr) && !decode_at(body, vaddr).is_padding)
			body_explore(body, vaddr);
	}
}

bool body_has_instruction(const struct body *body, uint64_t vaddr)
{
	return contains(body, vaddr) &&
	       (*marks_at(body, vaddr) & (MARK_PROVEN | MARK_COVERED)) == MARK_PROVEN;
}

bool body_jumps_to(const struct body *body, uint64_t vaddr)
{
	return contains(body, vaddr) && (*marks_at(body, vaddr) & MARK_JUMPED_TO);
}
