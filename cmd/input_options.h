/* The options of every command that reads recordings, and what such a command says on stderr. */
#pragma once

#include "cmd/debug_options.h"
#include "load/input.h"
#include "view/notes/cpu_notes.h"

#define NATIVE_HELP "Also show the C and C++ frames of interpreters and VMs"

extern const struct option input_options[];
extern const struct option naming_options[];

/* The settings, with this run's one debug_reader. Only with that is any server asked. */
struct debug_settings debug_settings_for_reader(const struct debug_settings *given);
/* input_load, with its log on stderr. It may ask debuginfod servers, and has notes on how that
 * and the search in each --debug-dir went. */
int input_init(struct input *input, const struct input_settings *settings,
               const struct naming_settings *naming, const word_list *operands, struct error *err);
/* The same in two steps, for a command with several inputs. The notes wait until all are loaded,
 * since a --debug-dir may serve only the last. */
int input_init_part(struct input *input, const struct input_settings *settings,
                    const struct naming_settings *naming, const word_list *operands,
                    struct error *err);
void input_note_searches(struct input *input, const struct naming_settings *naming);
/* For commands whose output has no place for notes: says on stderr what is missing. */
void input_warn_if_incomplete(const struct input *input);
/* For a command that shows the CPU time of functions. `ignored` is a set of enum doubt. */
void input_warn_of_estimates(const struct input *input, unsigned ignored);
/* For outputs that hold one event: keeps the first, and says so if there were others. */
void input_keep_one_event(struct input *input);
