/* What a reader tells of its searches for debug files, once they are over. */
#pragma once

#include "symbol/debug_files.h"
#include "view/filter.h"

/* Appends a note for each server that failed, and each --debug-dir that had nothing. A second call
 * does not repeat them. */
void search_notes_take(const struct debug_settings *settings, name_list *notes);
/* Appends the command that fetches from the servers that prof cannot ask, if a sizeable part of the
 * samples lacks a file. */
void search_notes_advise_fetch(const struct debug_reader *reader, const struct profile *profile,
                               const struct filter *filter, bool wants_lines, name_list *notes);
