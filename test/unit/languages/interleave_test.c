/* Native stacks are written outermost first, a letter for each frame: E an evaluator, i the rest of
 * the interpreter, j generated code, and x any other. Chains have a digit for each function, after
 * a "[" if it is an entry; a "." is a built-in function. In a result, X has no known caller. */
#include <ctype.h>

#include "check.h"
#include "lang/interpreted/interleave.h"

#define TOP_OF_STACK 0x10000
#define FRAME_BYTES 0x100

enum {
	WHOLE = 1,
	NO_SYMBOL = 2,
	LINKED_INSIDE = 4, /* as in Python */
};

static uint64_t sp_of(size_t from_outermost)
{
	return TOP_OF_STACK - (from_outermost + 1) * FRAME_BYTES;
}

static void make_native(const char *text, unsigned flags, struct native_stack *ret)
{
	static const char letters[] = "xjiE";

	*ret = (struct native_stack){ .is_whole = flags & WHOLE,
		                      .knows_evaluator = !(flags & NO_SYMBOL) };
	for (size_t i = strlen(text); i-- > 0;)
		vec_push(&ret->frames,
		         (struct native_frame){ sp_of(i), strchr(letters, text[i]) - letters });
}

/* `anchors` has, for each entry from the outermost, the index of its native frame; or is NULL. */
static void make_chain(const char *text, unsigned flags, const int *anchors,
                       struct frame_chain *ret)
{
	*ret = (struct frame_chain){ .end = CHAIN_WHOLE };
	for (; *text; text++) {
		struct chain_frame frame = { 0 };

		if (*text == '[') {
			frame.kept[VAR_MARKS] =
				MARK_ENTRY | (flags & LINKED_INSIDE ? MARK_HAS_BEGUN : 0);
			frame.kept[VAR_ANCHOR] = anchors ? sp_of((size_t)*anchors++) + 8 : 0;
			text++;
		}
		frame.kept[VAR_MARKS] |= *text == '.' ? MARK_HAS_BEGUN : 0;
		frame.kept[VAR_CODE] = *text == '.' ? 0 : (uint64_t)*text;
		vec_splice(&ret->frames, 0, 0, 1);
		ret->frames.items[0] = frame;
	}
}

static char *interleaved(const char *native_text, const char *chain_text, unsigned flags,
                         const int *anchors)
{
	struct native_stack native;
	struct frame_chain chain;
	struct interleaving result = { 0 };
	struct buffer text = { 0 };

	make_native(native_text, flags, &native);
	make_chain(chain_text, flags, anchors, &chain);
	interleave(&native, &chain, &result);
	CHECK_EQ(result.places.len, chain.frames.len);
	for (size_t place = native.frames.len; place > 0; place--, native_text++) {
		bool is_unplaced = place > result.first_unplaced && place <= result.end_unplaced;

		for (size_t i = chain.frames.len; i-- > 0;) {
			if (result.places.items[i] == place && chain.frames.items[i].kept[VAR_CODE])
				buffer_put_byte(&text,
				                (uint8_t)chain.frames.items[i].kept[VAR_CODE]);
		}
		buffer_put_byte(&text, is_unplaced && *native_text == 'x' ? 'X' : *native_text);
	}
	vec_free(&native.frames);
	vec_free(&chain.frames);
	vec_free(&result.places);
	return buffer_text(&text);
}

#define CHECK_MIX(native, chain, flags, anchors, wanted)                                           \
	do {                                                                                       \
		auto_free char *got = interleaved(native, chain, flags, anchors);                  \
		CHECK_TEXT(got, wanted);                                                           \
	} while (0)
#define AT(...) ((const int[]){ __VA_ARGS__ })

TEST(anchors_need_neither_symbols_nor_a_whole_stack)
{
	CHECK_MIX("xiEixiEx", "[12[34", WHOLE, AT(2, 6), "xi12Eixi34Ex");
	CHECK_MIX("xiiixiix", "[12[34", WHOLE | NO_SYMBOL, AT(2, 6), "xi12iixi34ix");
	CHECK_MIX("ixiEx", "[1[2[34", 0, AT(-9, -5, 3), "12ixi34Ex");
}

TEST(an_anchor_outside_the_interpreters_frames_is_not_believed)
{
	CHECK_MIX("iEixiEx", "[1[2", WHOLE, AT(1, 3), "i12EiXiEx");
}

TEST(whole_stacks_pair_from_the_outermost)
{
	CHECK_MIX("xiEixiEx", "[12[34", WHOLE, NULL, "xi12Eixi34Ex");
	CHECK_MIX("xiEixiE", "[12", WHOLE, NULL, "xi12EixiE");
	CHECK_MIX("xiEixi", "[12[3", WHOLE, NULL, "xi12Eixi");
}

TEST(without_a_pairing_only_the_innermost_runs_callees_keep_their_place)
{
	CHECK_MIX("xiEixiExix", "[1[2[34", 0, NULL, "1234XiEiXiExix");
	CHECK_MIX("xiExi", "[1[2[3.", 0, NULL, "123XiExi");
	CHECK_MIX("xiExi", "[1[2[3", LINKED_INSIDE, NULL, "123XiExi");
	CHECK_MIX("xiiixiix", "[12[34", WHOLE | NO_SYMBOL, NULL, "x1234iiiXiix");
}

TEST(a_run_that_may_not_have_begun_is_not_given_its_caller_as_a_callee)
{
	CHECK_MIX("iExix", "[1[2[3", 0, NULL, "123iEXix");
}

TEST(generated_code_may_stand_for_an_evaluator)
{
	CHECK_MIX("xijxijx", "[12[3.", WHOLE, NULL, "xi123jXijx");
	CHECK_MIX("xiEixijx", "[12[3.", WHOLE, NULL, "xi123EiXijx");
}

/* The truth: each run has an evaluator, which calls the next through other code. */
static void make_random_stack(struct buffer *native, struct buffer *chain, struct buffer *truth)
{
	for (char run = '1', last = (char)('1' + test_random_below(6)); run <= last; run++) {
		const char *callees =
			(const char *[]){ "", "i", "xi", "ixi", "xxii" }[test_random_below(5)];

		buffer_printf(native, "E%s", callees);
		buffer_printf(chain, "[%c", run);
		for (const char *at = callees; *at; at++)
			buffer_put_text(truth, *at == 'x' ? (char[]){ run, 0 } : "");
	}
}

TEST(wherever_a_stack_is_cut_no_native_frame_gets_a_false_caller)
{
	for (int round = 0; round < 5000; round++) {
		auto_buffer struct buffer native = { 0 };
		auto_buffer struct buffer chain = { 0 };
		auto_buffer struct buffer truth = { 0 };

		make_random_stack(&native, &chain, &truth);

		size_t cut = test_random_below(2) ? test_random_below(native.len) : 0;
		unsigned flags = (cut ? 0 : WHOLE) | (test_random_below(2) ? NO_SYMBOL : 0) |
		                 (test_random_below(2) ? LINKED_INSIDE : 0);
		auto_free char *got =
			interleaved(buffer_text(&native) + cut, buffer_text(&chain), flags, NULL);
		size_t next = truth.len;

		for (char *at = got + strlen(got); at-- > got;) {
			const char *caller = at;

			next -= tolower(*at) == 'x';
			while (*at == 'x' && caller > got && !isdigit(*caller))
				caller--;
			CHECK(*at != 'x' || *caller == buffer_text(&truth)[next]);
		}
	}
}
