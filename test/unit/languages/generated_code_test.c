/* What is worked out from the instructions of generated code: its frames, and its inlined methods.
 */
#include "base/buffer.h"
#include "base/number.h"
#include "check.h"
#include "lang/hotspot/hotspot_scopes.h"

#define BYTES(text) cur_make(text, sizeof(text) - 1)

/* For each run "OFFSET:WORDS", then s if it has saved the record, and r if it points at that. */
static void check_frames(struct sweep_request request, const char *wanted)
{
	auto_vec frame_runs runs = { 0 };
	auto_buffer struct buffer text = { 0 };

	sweep_code(&request, &runs, NULL);
	vec_each(run, &runs) {
		buffer_printf(&text, run->state.words == DEPTH_UNKNOWN ? "%u:?" : "%u:%d",
		              run->offset, run->state.words);
		buffer_printf(&text, "%s%s ", run->state.is_saved ? "s" : "",
		              run->state.has_record ? "r" : "");
	}
	CHECK_TEXT(buffer_text(&text), wanted);
}

TEST(a_sweep_follows_a_methods_prologue_and_epilogue_and_the_branch_of_its_last_poll)
{
	struct cursor code = BYTES("\x55"             /* 0: push rbp */
	                           "\x48\x83\xec\x20" /* 1: sub rsp, 32 */
	                           "\x48\x89\xc5"     /* 5: mov rbp, rax */
	                           "\x48\x83\xc4\x20" /* 8: add rsp, 32 */
	                           "\x5d"             /* 12: pop rbp */
	                           "\x77\x03"         /* 13: ja 18 */
	                           "\xc3"             /* 15: ret */
	                           "\x90\xf4"         /* 16: a slow path of the body */
	                           "\x90");           /* 18 */

	check_frames((struct sweep_request){ &x86_64_instructions, code, 0, { 6, true, false } },
	             "0:1 1:2s 5:6s 12:2s 13:1 16:6s 18:1 ");
}

TEST(a_sweep_finds_the_frame_of_a_loop_that_a_stub_reaches_only_from_behind)
{
	struct cursor code = BYTES("\x55\x48\x89\xe5" /* 0: enter */
	                           "\xeb\x03"         /* 4: jmp 9 */
	                           "\xc9\xc3"         /* 6: leave; ret */
	                           "\x90"             /* 8: the loop's body */
	                           "\x75\xfd"         /* 9: jne 8 */
	                           "\xeb\xf9");       /* 11: jmp 6 */

	check_frames((struct sweep_request){ &x86_64_instructions, code, 0, { 1, false, false } },
	             "0:1 1:2s 4:2sr 7:1 8:2sr ");
}

TEST(a_sweep_finds_a_stub_behind_constants)
{
	struct cursor code = BYTES("\x50\x50\xb8"     /* 0: two pushes, and half an instruction */
	                           "\x55\x48\x8b\xec" /* 3: enter */
	                           "\x90");

	check_frames((struct sweep_request){ &x86_64_instructions, code, 0, { 1, false, false } },
	             "0:1 1:2 2:3 3:1 4:2s 7:2sr ");
}

TEST(a_sweep_follows_an_arm64_method_from_its_second_entry)
{
	static const uint32_t code[] = {
		0xd4200000, /* 0: brk */
		0xd100c3ff, /* 4: sub sp, sp, 48 */
		0xa9027bfd, /* 8: stp x29, x30, [sp, 32] */
		0xa9427bfd, /* 12: ldp x29, x30, [sp, 32] */
		0x9100c3ff, /* 16: add sp, sp, 48 */
		0xd65f03c0, /* 20: ret */
	};

	check_frames(
		(struct sweep_request){
			&arm64_instructions, cur_make(code, sizeof(code)), 4, { 6, true, false } },
		"0:0 8:6 12:6s 16:6 20:0 ");
}

/* The method calls a at index 1, and b at index 2. Each of these has two places. */
static struct scope scopes[] = {
	{ 100, NO_SCOPE, 0, -1 }, { 100, NO_SCOPE, 0, 1 }, { 100, NO_SCOPE, 0, 2 },
	{ 'a', 1, 1, 5 },         { 'a', 1, 1, 9 },        { 'b', 2, 1, 5 },
};

enum {
	IN_A = 3,
	LATER_IN_A,
	IN_B,
};

#define LIST(...)                                                                                  \
	{                                                                                          \
		(__VA_ARGS__), COUNT_OF((__VA_ARGS__)), 0                                          \
	}
#define RECORDS(...) (record_list) LIST((struct debug_record[]){ __VA_ARGS__ })
#define SITES(...) (transfer_sites) LIST((struct transfer_site[]){ __VA_ARGS__ })
#define CALL_TO(end)                                                                               \
	{                                                                                          \
		(end) - 5, end, NO_TARGET, FLOW_CALL                                               \
	}

/* The innermost method at that offset, or '-' for the compiled one. */
static int method_at(record_list records, transfer_sites sites, uint32_t offset)
{
	auto_vec scope_runs runs = { 0 };

	scope_runs_make(&(scope_list)LIST(scopes), &records, &sites, UINT32_MAX, &runs);

	const struct scope *scope =
		&scopes[runs.items[vec_count_up_to(&runs, offset, offset) - 1].scope];

	return scope->depth ? (int)scope->method : '-';
}

TEST(between_two_records_a_place_has_what_both_agree_on)
{
	record_list records =
		RECORDS({ 10, IN_A, true }, { 30, LATER_IN_A, true }, { 50, IN_B, true });
	transfer_sites sites = SITES(CALL_TO(10), CALL_TO(30), CALL_TO(50));

	CHECK_EQ(method_at(records, sites, 2), '-');
	CHECK_EQ(method_at(records, sites, 9), 'a');
	CHECK_EQ(method_at(records, sites, 20), 'a');
	CHECK_EQ(method_at(records, sites, 40), '-');
	CHECK_EQ(method_at(records, sites, 49), 'b');
	CHECK_EQ(method_at(records, sites, 50), '-');
}

TEST(a_jump_or_another_methods_check_between_two_records_voids_their_agreement)
{
	record_list records =
		RECORDS({ 10, IN_A, true }, { 30, LATER_IN_A, true }, { 50, IN_B, true });

	CHECK_EQ(method_at(records,
	                   SITES(CALL_TO(10), { 12, 14, 60, FLOW_JUMP }, CALL_TO(30), CALL_TO(50)),
	                   20),
	         '-');
	CHECK_EQ(
		method_at(records,
	                  SITES(CALL_TO(10), { 12, 14, 40, FLOW_BRANCH }, CALL_TO(30), CALL_TO(50)),
	                  20),
		'-');
}

TEST(a_loop_belongs_to_the_method_of_its_poll_and_a_jump_back_from_a_slow_path_is_none)
{
	record_list poll = RECORDS({ 30, IN_A, true });

	CHECK_EQ(method_at(poll, SITES({ 40, 42, 10, FLOW_BRANCH }), 9), '-');
	CHECK_EQ(method_at(poll, SITES({ 40, 42, 10, FLOW_BRANCH }), 10), 'a');
	CHECK_EQ(method_at(poll, SITES({ 40, 42, 10, FLOW_BRANCH }), 41), 'a');
	CHECK_EQ(method_at(poll, SITES({ 40, 42, 10, FLOW_BRANCH }), 42), '-');
	CHECK_EQ(method_at(poll,
	                   SITES({ 35, 36, NO_TARGET, FLOW_RETURN }, { 40, 42, 10, FLOW_JUMP }),
	                   20),
	         '-');
}

TEST(a_loop_without_a_poll_does_not_take_that_of_a_loop_inside_it)
{
	transfer_sites sites = SITES({ 35, 37, 25, FLOW_BRANCH }, { 40, 42, 10, FLOW_BRANCH });

	CHECK_EQ(method_at(RECORDS({ 30, IN_A, true }), sites, 26), 'a');
	CHECK_EQ(method_at(RECORDS({ 30, IN_A, true }), sites, 20), '-');
}

TEST(with_records_between_safepoints_a_place_has_the_next_one)
{
	record_list records = RECORDS({ 10, IN_A, false }, { 20, IN_B, false }, { 30, IN_A, false },
	                              { 40, IN_B, false });

	CHECK_EQ(method_at(records, (transfer_sites){ 0 }, 10), 'b');
	CHECK_EQ(method_at(records, (transfer_sites){ 0 }, 29), 'a');
}
