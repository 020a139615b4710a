/* KASLR moves the kernel's code at each boot by a secret distance, the slide. The slide is a
 * multiple of a large alignment, so a run-time return address has only a few possible places in
 * vmlinux. It votes for each slide that puts it behind a call.
 *
 * The true slide gets nearly all votes, and a false one those of chance. Not even the true one
 * gets them all: a stack also holds addresses at which an interrupt came, and the kernel
 * rewrites some calls as it boots. */
#include "kernel/slide.h"

#include <elf.h>

#include "base/number.h"
#include "base/sort.h"
#include "base/vec.h"

#define X86_64_ALIGN (2 * MIB)
#define ARM64_ALIGN (64 * KIB)
#define MIN_VOTES 8
/* More add nothing to the proof, and each can have hundreds of places. */
#define MAX_VOTERS 4096

#define X86_CALL_DIRECT 0xe8
#define X86_CALL_DIRECT_BYTES 5
#define X86_GROUP_5 0xff
#define X86_CALL_REGISTER 0xd0

typedef VEC(uint64_t) vote_list;

static bool follows_x86_64_call(struct cursor bytes, uint64_t off)
{
	struct cursor direct = cur_from(bytes, off - X86_CALL_DIRECT_BYTES);
	struct cursor indirect = cur_from(bytes, off - 2);

	if (cur_u8(&direct) == X86_CALL_DIRECT && off + (int32_t)cur_u32(&direct) < bytes.left)
		return true;
	return cur_u8(&indirect) == X86_GROUP_5 && (cur_u8(&indirect) & 0xf8) == X86_CALL_REGISTER;
}

static bool follows_arm64_call(struct cursor bytes, uint64_t off)
{
	struct cursor before = cur_from(bytes, off - sizeof(uint32_t));
	uint32_t word = cur_u32(&before);
	bool is_bl = (word & 0xfc000000) == 0x94000000;
	bool is_blr = (word & 0xfffffc1f) == 0xd63f0000;

	return is_bl || is_blr;
}

static void cast_votes(const struct kernel_code *code, uint64_t pc, vote_list *votes)
{
	bool is_arm64 = code->machine == EM_AARCH64;
	uint64_t align = is_arm64 ? ARM64_ALIGN : X86_64_ALIGN;

	for (uint64_t off = (pc - code->vaddr) % align; off < code->bytes.left; off += align) {
		if ((is_arm64 ? follows_arm64_call : follows_x86_64_call)(code->bytes, off))
			vec_push(votes, pc - code->vaddr - off);
	}
}

static int by_value(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Returns the votes of the runner-up. */
static size_t elect(vote_list *votes, struct slide *ret)
{
	size_t runner_up = 0;
	size_t run = 0;

	vec_sort(votes, by_value, NULL);
	for (size_t i = 0; i < votes->len; i++) {
		run++;
		if (i + 1 < votes->len && votes->items[i + 1] == votes->items[i])
			continue;
		runner_up = max_u64(runner_up, min_u64(run, ret->fitting));
		if (run > ret->fitting)
			*ret = (struct slide){ .distance = votes->items[i], .fitting = run };
		run = 0;
	}
	return runner_up;
}

bool slide_find(const struct kernel_code *code, const uint64_t *return_pcs, size_t count,
                struct slide *ret)
{
	size_t step = count / MAX_VOTERS + 1;
	vote_list votes = { 0 };

	*ret = (struct slide){ 0 };
	if (code->machine != EM_X86_64 && code->machine != EM_AARCH64)
		return false;
	for (size_t i = 0; i < count; i += step)
		cast_votes(code, return_pcs[i], &votes);

	size_t runner_up = elect(&votes, ret);

	vec_free(&votes);
	for (size_t i = 0; i < count; i += step)
		ret->inside += return_pcs[i] - ret->distance - code->vaddr < code->bytes.left;
	return ret->fitting >= MIN_VOTES && 2 * ret->fitting > ret->inside &&
	       ret->fitting >= 2 * runner_up;
}
