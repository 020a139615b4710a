/* What -e names: perf's generic and cache events, raw ones, PMUs' own and tracepoints. */
#pragma once

#include "source/events/event_spec.h"

/* `text` must outlive the spec. */
int event_spec_parse(const char *text, struct event_spec *ret, struct error *err);
/* The same with sys/ and proc/ below the directory `root`. */
int event_spec_parse_at(int root, const char *text, struct event_spec *ret, struct error *err);
/* What -e would call an event, with its modifiers; or "TYPE:CONFIG". The caller frees it. */
char *event_name_of(const struct perf_event_attr *attr);
/* Of the first name in a list. Commas separate events, except inside pmu/.../ or the brackets of a
 * C++ name. */
size_t event_name_length(const char *text);
