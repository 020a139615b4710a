/* Unwind rules from Go's frame sizes, which say how far the stack pointer has moved since the
 * function's entry. With a size of n:
 *
 *            CFA         return address                 caller's frame pointer
 *   x86-64   sp + n + 8  CFA - 8                        CFA - 16
 *   arm64    sp + n      sp, or the link register if 0  sp - 8
 *
 * The table does not say whether a function saves the frame pointer, or when: that is read from
 * each prologue while the file is open. */
#include "base/number.h"
#include "lang/go/go_record.h"
#include "lang/go/go_table.h"

#define WORD 8
#define MAX_FRAME_BYTES (1 << 30)
#define CODE_WINDOW_BYTES 65536
/* What is looked at on each side of the place where a frame first exists. */
#define PROLOGUE_SIDE_BYTES 8

#define X86_PUSH_RBP 0x55
#define X86_STORE_RBP 0x8948     /* mov %rbp, followed by one of: */
#define X86_AT_RSP 0x242c        /* (%rsp) */
#define X86_AT_RSP_DISP8 0x246c  /* disp8(%rsp) */
#define X86_AT_RSP_DISP32 0x24ac /* disp32(%rsp) */

#define ARM64_STORE_FP 0xf81f83fd        /* stur x29, [sp, #-8] */
#define ARM64_STORE_FP_AND_LR 0xa93ffa9d /* stp x29, x30, [x20, #-8], before mov sp, x20 */
/* To fake a call, the signal handler pushes the interrupted code's link register. */
#define ARM64_FAKE_CALL_BYTES 16

#define NOT_SAVED (-1)

/* Lists of names in package runtime, separated by spaces. */
#define TOP_FRAMES "goexit mstart rt0_go"
#define FRESH_STACKS "mcall morestack"
#define SIGNAL_ENTRIES "sigtramp"
#define FAKE_CALLEES "asyncPreempt sigpanic sigpanic0"
/* For the releases that have no flag to say it. */
#define OLD_STACK_SWITCHERS                                                                        \
	"systemstack onM gogo jmpdefer asmcgocall cgocallback cgocallback_gofunc clone "           \
	"nanotime nanotime1 walltime walltime1"

struct code_window {
	const struct elf *elf;
	uint64_t off;
	struct buffer bytes;
};

/* At least `len` bytes, or a failed cursor. Fastest with rising addresses. */
static struct cursor code_at(struct code_window *window, uint64_t vaddr, size_t len)
{
	const struct elf *elf = window->elf;
	struct error ignored;
	uint64_t off;

	if (!elf_off_of_vaddr(elf, vaddr, &off) || off > elf->source.size)
		return (struct cursor){ .failed = true };

	struct cursor code = cur_from(buffer_cursor(&window->bytes), off - window->off);

	if (code.left >= len)
		return code;
	window->off = off;
	if (elf_read_range(elf, off, min_u64(CODE_WINDOW_BYTES, elf->source.size - off),
	                   &window->bytes, &ignored) < 0)
		window->bytes.len = 0;
	return buffer_cursor(&window->bytes);
}

/* Both give how many bytes of code run between the frame's creation and the save's end. */
static int x86_save_delay(struct cursor code, int32_t frame_size)
{
	cur_take(&code, PROLOGUE_SIDE_BYTES - 1);
	if (cur_u8(&code) == X86_PUSH_RBP && frame_size == WORD)
		return 0;
	if (cur_u16(&code) != X86_STORE_RBP)
		return NOT_SAVED;

	uint16_t operand = cur_u16(&code);
	int32_t slot = frame_size - WORD;

	if (operand == X86_AT_RSP && slot == 0)
		return 4;
	if (operand == X86_AT_RSP_DISP8 && (int8_t)cur_u8(&code) == slot)
		return 5;
	if (operand == X86_AT_RSP_DISP32 && (int32_t)cur_u32(&code) == slot)
		return 8;
	return NOT_SAVED;
}

static int arm64_save_delay(struct cursor code)
{
	if (cur_u32(&code) == ARM64_STORE_FP_AND_LR)
		return 0;
	cur_u32(&code);
	return cur_u32(&code) == ARM64_STORE_FP ? 4 : NOT_SAVED;
}

static uint8_t find_save(const struct go_table *table, const struct go_record *record,
                         struct code_window *window)
{
	struct go_values sizes = go_values_of(table, record, record->frame_sizes);

	if (!go_values_next(&sizes) || sizes.value != 0 || !go_values_next(&sizes) ||
	    sizes.value <= 0)
		return 0;

	struct cursor code =
		code_at(window, sizes.range.start - PROLOGUE_SIDE_BYTES, 2UL * PROLOGUE_SIDE_BYTES);
	int delay = table->machine == EM_X86_64 ? x86_save_delay(code, sizes.value)
	                                        : arm64_save_delay(code);

	if (delay == NOT_SAVED)
		return 0;

	uint64_t saved_at = sizes.range.start - record->range.start + (uint64_t)delay;

	return saved_at <= UINT8_MAX ? (uint8_t)saved_at : 0;
}

static bool has_rules(const struct go_table *table)
{
	return table->word_size == WORD &&
	       (table->machine == EM_X86_64 || table->machine == EM_AARCH64);
}

void go_read_prologues(struct go_table *table, const struct elf *elf)
{
	struct code_window window = { .elf = elf };
	struct go_record record;
	bool any_saves = false;

	for (uint32_t i = 0; has_rules(table) && go_record_at(table, i, &record); i++) {
		uint8_t saved_at = find_save(table, &record, &window);

		vec_push(&table->frame_pointer_saved_at, saved_at);
		any_saves |= saved_at != 0;
	}
	if (!any_saves)
		vec_free(&table->frame_pointer_saved_at);
	buffer_deinit(&window.bytes);
}

static bool is_one_of(const struct go_record *record, const char *names)
{
	struct cursor name = cur_of_text(record->name);

	if (!cur_accept(&name, "runtime."))
		return false;
	for (struct cursor list = cur_of_text(names); list.left;) {
		if (cur_equals(cur_word(&list), (const char *)name.at))
			return true;
	}
	return false;
}

static bool switches_stacks(const struct go_table *table, const struct go_record *record)
{
	return record->flags & GO_WRITES_SP ||
	       (table->format < GO_1_18 && is_one_of(record, OLD_STACK_SWITCHERS));
}

static enum saved_how locate_frame_pointer(const struct go_table *table,
                                           const struct go_record *record, uint64_t vaddr,
                                           int32_t frame_size)
{
	/* Before Go kept frame pointers, any function was free to use the register. */
	if (record->index >= table->frame_pointer_saved_at.len)
		return SAVED_UNDEFINED;
	if (frame_size == 0)
		return SAVED_SAME;

	uint8_t saved_at = table->frame_pointer_saved_at.items[record->index];

	if (!saved_at)
		return SAVED_UNDEFINED;
	return vaddr - record->range.start < saved_at ? SAVED_SAME : SAVED_AT_CFA;
}

static void set_slot(struct unwind_rule *rule, enum saved_slot slot, enum saved_how how,
                     int32_t offset)
{
	rule->how[slot] = (uint8_t)how;
	rule->value[slot] = how == SAVED_AT_CFA ? offset : 0;
}

static void lay_out_x86(struct unwind_rule *rule, int32_t frame_size, enum saved_how frame_pointer)
{
	rule->cfa_register = X86_64_RSP;
	rule->cfa_offset = frame_size + WORD;
	set_slot(rule, SLOT_RETURN, SAVED_AT_CFA, -WORD);
	set_slot(rule, SLOT_FRAME_POINTER, frame_pointer, -2 * WORD);
}

static void lay_out_arm64(struct unwind_rule *rule, int32_t frame_size,
                          enum saved_how frame_pointer)
{
	rule->cfa_register = ARM64_SP;
	rule->cfa_offset = frame_size;
	if (rule->flags & RULE_SIGNAL_FRAME)
		rule->cfa_offset += ARM64_FAKE_CALL_BYTES;
	set_slot(rule, SLOT_RETURN, frame_size ? SAVED_AT_CFA : SAVED_SAME, -rule->cfa_offset);
	set_slot(rule, SLOT_FRAME_POINTER, frame_pointer, -rule->cfa_offset - WORD);
}

bool go_table_find_rule(const struct go_table *table, uint64_t vaddr, struct unwind_rule *ret)
{
	struct go_record record;

	if (!has_rules(table) || !go_find_record(table, vaddr, &record))
		return false;

	struct go_values sizes = go_values_of(table, &record, record.frame_sizes);
	bool is_outermost =
		record.flags & GO_TOP_FRAME || is_one_of(&record, TOP_FRAMES " " FRESH_STACKS);

	if (!is_outermost && switches_stacks(table, &record))
		return false;
	if (!go_values_seek(&sizes, vaddr) || sizes.value < 0 || sizes.value > MAX_FRAME_BYTES)
		return false;

	enum saved_how frame_pointer = locate_frame_pointer(table, &record, vaddr, sizes.value);

	/* Go's calling convention preserves no other register. */
	*ret = (struct unwind_rule){ .how[SLOT_BASE] = SAVED_UNDEFINED };
	if (is_one_of(&record, FAKE_CALLEES))
		ret->flags = RULE_SIGNAL_FRAME;
	/* Go handles signals on a stack of their own. */
	if (is_one_of(&record, SIGNAL_ENTRIES))
		ret->flags = RULE_OTHER_STACK;
	if (table->machine == EM_X86_64)
		lay_out_x86(ret, sizes.value, frame_pointer);
	else
		lay_out_arm64(ret, sizes.value, frame_pointer);
	if (is_outermost && !(ret->flags & RULE_OTHER_STACK))
		set_slot(ret, SLOT_RETURN, SAVED_UNDEFINED, 0);
	return true;
}

enum framing go_table_find_framing(const struct go_table *table, uint64_t vaddr)
{
	struct go_record record;

	if (!has_rules(table) || !go_find_record(table, vaddr, &record))
		return FRAMING_UNKNOWN;

	struct go_values sizes = go_values_of(table, &record, record.frame_sizes);

	if (!go_values_seek(&sizes, vaddr))
		return FRAMING_UNKNOWN;
	switch (locate_frame_pointer(table, &record, vaddr, sizes.value)) {
	case SAVED_AT_CFA:
		return FRAMING_OWN;
	case SAVED_SAME:
		return FRAMING_CALLERS;
	default:
		return FRAMING_UNKNOWN;
	}
}
