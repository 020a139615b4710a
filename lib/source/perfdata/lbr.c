#include "source/perfdata/lbr.h"

#define WORD sizeof(uint64_t)

static bool is_user_address(uint64_t pc)
{
	return (int64_t)pc > 0;
}

void lbr_make_chain(struct sample_event *sample, struct cursor branches, struct buffer *room)
{
	uint64_t leaf_pc = sample->in_kernel ? cur_u64(&sample->user_chain) : sample->pc;

	room->len = 0;
	if (leaf_pc)
		buffer_put_uint(room, leaf_pc, WORD);
	while (branches.left) {
		uint64_t call_pc = cur_u64(&branches);
		uint64_t callee_pc = cur_u64(&branches);

		cur_u64(&branches); /* flags */
		if (!is_user_address(call_pc) || !is_user_address(callee_pc))
			continue;
		/* Where nothing says at which place the kernel was entered, this tells its
		 * function. */
		if (!room->len)
			buffer_put_uint(room, callee_pc, WORD);
		/* A chain holds return addresses, from which a walk steps back by one. */
		buffer_put_uint(room, call_pc + 1, WORD);
	}
	sample->user_chain = buffer_cursor(room);
	sample->has_stack = sample->is_chain_from_lbr = true;
	sample->chain_cookie = 0;
}
