/* Source lines of one image's sampled addresses, for --lines. DWARF is parsed unit by unit when an
 * address first falls into it, which can take long, so a job looks up the new addresses and the
 * answers are kept. Main thread only. */
#pragma once

#include "dwarf/lines.h"
#include "machine/machine.h"
#include "machine/pending.h"

struct source_lines;

/* Takes `dwarf`. NULL if that is. */
struct source_lines *source_lines_create(struct machine *machine, struct dwarf_lines *dwarf,
                                         uint32_t container);
struct pending *source_lines_fetch(struct source_lines *lines, uint64_t vaddr);
/* NULL while the address has no answer. */
const place_list *source_lines_at(const struct source_lines *lines, uint64_t vaddr);
/* Takes NULL. */
void source_lines_destroy(struct source_lines *lines);
