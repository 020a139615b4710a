/* Why a file has no source lines or no names, and what would give it some. The advice follows from
 * what the recorder saw of the file, what the reader's search found, and the options of both. */
#pragma once

#include "view/filter.h"

/* It ends the sentence about a stripped file. */
#define DEBUG_DIR_COMMAND "prof report FILE --debug-dir DIR"
#define DEBUGINFOD_COMMAND "debuginfod-find "

/* Adds a sentence for each file that was refused, where the samples that pass lack names for it, or
 * lines if they are wanted. In that case it also adds one for each object without lines, if a
 * sizeable share of those samples has none. */
void file_notes_add(const struct profile *profile, const struct filter *filter, bool wants_lines,
                    struct string_set *notes);
/* Appends a sentence on why an image has no lines, and what would give it some. */
void file_notes_explain_lines(const struct profile *profile, row_id id, struct buffer *note);
/* Ends a sentence about an image's unnamed code, and returns true, if another file is the fix. */
bool file_notes_explain_gap(const struct profile *profile, const struct image_row *image,
                            struct buffer *note);
