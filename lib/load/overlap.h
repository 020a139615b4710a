/* Counts once what several inputs hold: a file that is named twice, a copy, or a recording beside a
 * merge of it. Set `profile`, which must be empty, in a zeroed struct. Call overlap_end_part after
 * each recording, and overlap_remove after the last; until then the profile lacks its spans. */
#pragma once

#include "base/error.h"
#include "load/repeats.h"

/* A stretch of one run that a part covers without a gap. */
struct stretch {
	uint64_t begin_time;
	uint64_t end_time;
	row_id host;
	uint32_t part; /* an index into `parts` */
};

struct overlap {
	struct profile *profile;
	part_list parts;
	VEC(struct stretch) stretches;
	struct row_set spans;   /* of the parts that have ended */
	struct sample_log past; /* the profile's log when the last part ended; owns nothing */
};

/* What the profile has gained since the last call is one part, from the input called `name`. Fails
 * if there are too many. */
int overlap_end_part(struct overlap *overlap, const char *name, struct error *err);
/* Appends a sentence to `note` if any sample was dropped. */
void overlap_remove(struct overlap *overlap, struct buffer *note);
void overlap_deinit(struct overlap *overlap);
