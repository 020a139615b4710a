/* Instructions that both programs need. They destroy R0 to R5. */
#pragma once

#include "source/chains/chain_maps.h"

/* A program's result says whether the kernel is to write the sample. */
#define KEEP_SAMPLE 1
#define DROP_SAMPLE 0
/* Of a field of the next item, from the place that emit_find_room gives. */
#define ITEM_AT(field) (SCRATCH_AT(out) + (int)offsetof(struct chain_item, field))

/* Leaves the value of the key in R1 in R0, or jumps. */
void emit_look_up(struct assembler *out, int map, bpf_label if_absent);
/* Sets CONTEXT and SCRATCH. */
void emit_prologue(struct assembler *out, const struct chain_maps *maps, bpf_label if_absent);
/* The same as emit_look_up, for the slot of the thread's hint. */
void emit_find_hint(struct assembler *out, const struct chain_maps *maps, bpf_label if_absent);
/* Goes on in the process's program. It falls through past the kernel's limit on tail calls. */
void emit_tail_call(struct assembler *out, const struct chain_maps *maps);
/* Points `place` so that the next item is at SCRATCH_AT(out) from it, or jumps if that has no room.
 * It destroys no other register. */
void emit_find_room(struct assembler *out, enum bpf_register place, bpf_label if_full);
/* Writes an item's header there, but for its width and length. */
void emit_item(struct assembler *out, enum bpf_register place, enum item_kind kind,
               unsigned detail);
/* Adds to a word of the scratch. */
void emit_add(struct assembler *out, int at, int32_t number);
/* Writes what the scratch holds into the ring, and empties it. If the ring is full, the kernel has
 * counted a lost record; the program then drops the sample, which so counts once. */
void emit_send(struct assembler *out, const struct chain_maps *maps);
/* Sends the rest with an end whose enum chain_end is in R9, and returns. */
void emit_finish(struct assembler *out, const struct chain_maps *maps);
