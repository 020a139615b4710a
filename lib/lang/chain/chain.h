/* An interpreter's chain of frames as a plan's readers write it, and its decoding.
 *
 * Names are copied together with the frames, and not read later from their addresses: a function
 * can be freed, and another made at its address, within microseconds. Only what is too large to
 * copy each time is read later, and the frame's digest then proves it. */
#pragma once

#include "base/buffer.h"
#include "base/number.h"
#include "base/vec.h"

#define MAX_CHAIN_FRAMES 512
#define MAX_CHAIN_BYTES (96 * KIB)
#define MAX_SEARCHED_THREADS 1024
#define MAX_TEXT_BYTES 1024

/* Those of a plan; see plan.h. */
enum variable {
	/* What is kept of a frame. All but the first start as 0 in each. */
	VAR_ADDRESS,
	VAR_MARKS,    /* enum frame_mark */
	VAR_ANCHOR,   /* with MARK_ENTRY: an address in the evaluator's native frame, if known */
	VAR_CODE,     /* the function's object; 0 for a frame that is not shown */
	VAR_METHOD,   /* a second object, that leads to its class */
	VAR_POSITION, /* in the function's line table; the line itself if there is no table */
	VAR_TAG,      /* what tells these objects from later ones at their addresses */
	KEPT_VARIABLES,

	/* Given. */
	VAR_ROOT = KEPT_VARIABLES, /* these two as in struct interpreter, with the load bias */
	VAR_KNOWN_OBJECT,
	VAR_PID, /* these two in the process's own pid namespace */
	VAR_TID,
	VAR_FRAME_REGISTER, /* r14 and r15, or x27 and x28; 0 for a thread in the kernel */
	VAR_POSITION_REGISTER,
	VAR_USER_PC, /* these three are 0 for a thread in a kernel that lacks BTF, or is before 5.15
	              */
	VAR_USER_SP,
	VAR_USER_FP,

	/* What the loops go by. */
	VAR_HAS_MORE, /* starts as 1 */
	VAR_THREAD,   /* is 0 before next_thread */
	VAR_FRAME,    /* `frame` moves it on to the caller's */

	FIRST_OWN_VARIABLE, /* a language's own start as 0, and last for the whole chain */
	VARIABLE_COUNT = FIRST_OWN_VARIABLE + 16,
};

enum frame_mark {
	MARK_ENTRY = 1 << 0,   /* the outermost frame of one call of the native evaluator */
	MARK_UNNAMED = 1 << 1, /* VAR_TAG is the address that faulted */
	/* The evaluator of its run has been entered. Ruby and PHP link a run's first frame before
	 * that, so they keep an innermost built-in function, without code, to show it. */
	MARK_HAS_BEGUN = 1 << 2,
};

/* A text holds for every later frame too, until it is replaced. */
enum text_slot {
	TEXT_NAME,
	TEXT_CLASS,
	TEXT_FILE,
	TEXT_SLOTS,
};

struct chain_plan;

/* A chain is a series of items. Each is this header, and its bytes padded to whole words. */
struct chain_item {
	uint8_t kind;
	uint8_t detail; /* the slot of a text, or an enum chain_end */
	uint16_t width; /* of a text */
	uint32_t len;
};

enum item_kind {
	ITEM_BEGIN = 1, /* two words, as in struct frame_chain; whatever came before it is void */
	ITEM_TEXT,
	ITEM_FRAME, /* the kept variables */
	ITEM_END,
};

enum chain_end {
	CHAIN_BROKEN,
	CHAIN_WHOLE,    /* also an empty one, of a thread that runs none of the language's code */
	CHAIN_TOO_DEEP, /* its outer frames are missing */
};

struct chain_text {
	struct cursor bytes;
	unsigned width;
};

struct chain_frame {
	uint64_t kept[KEPT_VARIABLES];
	struct chain_text texts[TEXT_SLOTS];
	uint64_t digest; /* of its texts, its code's address and its tag */
};

struct frame_chain {
	uint64_t kernel_ids; /* the process's and the thread's in the first pid namespace; or 0 */
	uint64_t instance;   /* the interpreter that it was read as; 0 if it was not read */
	enum chain_end end;
	VEC(struct chain_frame) frames; /* innermost first; none if it is broken */
};

static inline bool chain_frame_is_unnamed(const struct chain_frame *frame)
{
	return frame->kept[VAR_MARKS] & MARK_UNNAMED;
}

/* Replaces the chain's content. Its texts point into `bytes`. */
void chain_decode(struct cursor bytes, struct frame_chain *ret);
/* Appends it as UTF-8, up to a NUL. */
void chain_text_put(struct chain_text text, struct buffer *out);
void chain_put_item(struct buffer *out, struct chain_item item, const void *bytes);
