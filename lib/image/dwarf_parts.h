/* Finds the other files that an image's DWARF goes on in: dwz's shared file, and the .dwo files or
 * the package of split DWARF. */
#pragma once

#include "image/tables.h"
#include "symbol/debug_files.h"

struct parts_request {
	/* The image's own. If it has places, the host is searched, and otherwise the container. */
	const struct debug_query *query;
	const wanted_list *wanted; /* the addresses whose units matter; NULL for all */
	bool only_opens;           /* to see whether that hangs */
};

/* Adds them to the tables' lines, if there are any, and sets missing_dwarf to what then lacks. */
void image_add_dwarf_parts(struct image_tables *tables, struct parts_request request);
