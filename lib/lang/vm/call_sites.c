#include "lang/vm/call_sites.h"

#include "base/hash.h"

#define CALL_SITE_SLOTS 1024
#define MAX_KEPT_CALLS 4096

/* A key or an address of 0 marks an empty slot. */
struct call_site {
	uint64_t key;
	uint16_t first_call;
	uint16_t call_count;
	bool needs_read;
};

struct kept_rule {
	uint64_t pc;
	struct unwind_rule rule;
	uint8_t framing;
};

struct site_slots {
	struct call_site sites[CALL_SITE_SLOTS];
	struct kept_rule rules[CALL_SITE_SLOTS];
};

static void empty(struct call_sites *sites, uint64_t version)
{
	if (!sites->slots)
		sites->slots = xmalloc(sizeof(*sites->slots));
	memset(sites->slots, 0, sizeof(*sites->slots));
	sites->calls.len = 0;
	sites->version = version;
}

static inline struct site_slots *slots_of(struct call_sites *sites, const struct facts *facts)
{
	if (!sites->slots || sites->version != facts->version || sites->calls.len > MAX_KEPT_CALLS)
		empty(sites, facts->version);
	return sites->slots;
}

/* Two frames of one stack that took turns in a slot would both miss every time. */
static size_t choose_slot(size_t at, uint64_t key_there, uint64_t key)
{
	return key_there && key_there != key ? at ^ 1 : at;
}

static bool serves(struct facts *facts, uint64_t time, bool needs_read)
{
	facts->needed_read |= needs_read;
	return time >= facts->all_true_from && (!needs_read || time <= facts->read_at);
}

void call_sites_step(struct call_sites *sites, struct vm *vm, const struct vm_walk *walk,
                     struct walk_frame *frame, struct code_info *code)
{
	const struct vm_kind *kind = vm->build.interpreter.kind->vm;

	/* Without a stamp, nothing about code outlasts a read. */
	if (!frame->is_return || !frame->sp || !kind->read_stamp) {
		kind->step(vm, walk, frame, code);
		return;
	}

	struct kept_rule *rules = slots_of(sites, &vm->facts)->rules;
	size_t at = hash_mix(0, frame->pc) % CALL_SITE_SLOTS;
	struct kept_rule *site = &rules[choose_slot(at, rules[at].pc, frame->pc)];

	if (site->pc == frame->pc && serves(&vm->facts, walk->time, true)) {
		code->kind = CODE_RULE;
		code->framing = site->framing;
		code->rule = site->rule;
		return;
	}
	vm->facts.lasting = LASTS_UNTIL_DOUBTED;
	if (!kind->step(vm, walk, frame, code) || vm->facts.lasting == LASTS_NOT)
		return;
	site->pc = frame->pc;
	site->framing = code->framing;
	site->rule = code->rule;
}

/* Each call of a function may have a new closure, and a compiled frame anything in its slots. */
static uint64_t key_of(const struct vm_frame *frame)
{
	const struct walk_frame *walked = frame->walked;
	const struct chain_frame *taken = frame->taken;
	uint64_t key = hash_mix(walked->pc << 2, frame->shares_record << 1 | !walked->fp);

	if (!taken || chain_frame_is_unnamed(taken))
		return hash_mix(hash_mix(key + !!taken, walked->function),
		                (uint64_t)walked->bytecode << 16 | walked->position);
	key = hash_mix(hash_mix(key, taken->kept[VAR_METHOD]), taken->kept[VAR_TAG]);
	return frame->is_generated ? key : hash_mix(key + !walked->function, walked->position);
}

enum expansion call_sites_expand(struct call_sites *sites, struct vm *vm,
                                 const struct vm_frame *frame, const struct vm_call **ret_calls,
                                 size_t *ret_count)
{
	uint64_t key = key_of(frame);
	struct call_site *all = slots_of(sites, &vm->facts)->sites;
	size_t at = key % CALL_SITE_SLOTS;
	struct call_site *site = &all[choose_slot(at, all[at].key, key)];
	size_t first = sites->calls.len;

	if (frame->walked->is_return && site->key == key &&
	    serves(&vm->facts, frame->time, site->needs_read)) {
		*ret_calls = sites->calls.items + site->first_call;
		*ret_count = site->call_count;
		return EXPANDED;
	}
	vec_reserve(&sites->calls, first + 1);
	vm->facts.lasting = LASTS_UNTIL_DOUBTED;

	enum expansion result = vm->build.interpreter.kind->vm->expand(vm, frame, &sites->calls);

	*ret_calls = sites->calls.items + first;
	*ret_count = sites->calls.len - first;
	if (result != EXPANDED || !frame->walked->is_return || vm->facts.lasting == LASTS_NOT) {
		sites->calls.len = first;
		return result;
	}
	site->key = key;
	site->first_call = (uint16_t)first;
	site->call_count = (uint16_t)*ret_count;
	site->needs_read = vm->facts.lasting == LASTS_UP_TO_EACH_READ;
	return EXPANDED;
}

void call_sites_deinit(struct call_sites *sites)
{
	free(sites->slots);
	vec_free(&sites->calls);
	*sites = (struct call_sites){ 0 };
}
