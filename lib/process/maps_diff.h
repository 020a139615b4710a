/* How the maps that events have told differ from those that /proc lists. */
#pragma once

#include "process/maps.h"

typedef VEC(struct mapping) mapping_list;

/* The first two lists hold parts of the known maps, and borrow their files. */
struct maps_diff {
	mapping_list gone;      /* /proc has no code there */
	mapping_list replaced;  /* it has other code there */
	mapping_list unknown;   /* that other code, and code where none was known; without files */
	bool may_be_moved_text; /* anonymous code has replaced a file's, and may be a copy of it */
	bool confirms;          /* /proc has each known file in its place, by its inode */
};

/* A file whose text the snapshot proves to be moved is marked so, and needs no second proof. */
void maps_diff_init(struct maps_diff *diff, const struct maps *known,
                    const struct proc_snapshot *listed);
void maps_diff_deinit(struct maps_diff *diff);
