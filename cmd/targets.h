/* What every command that samples shares: whom to record and for how long, and how it talks. */
#pragma once

#include "cmd/debug_options.h"
#include "probe/events.h"
#include "record/recorder.h"

struct target_settings {
	bool all_cpus;
	word_list pids;
	word_list tids;
	const char *cpus;
	word_list cgroups;
	word_list containers;
	uint64_t duration_ns;
	uint64_t target_pid;
	bool is_forced;
	bool skips_languages;
	const char *sampler;
	struct debug_settings debug;
};

extern const struct option target_options[];
/* --no-languages. */
extern const struct option language_options[];
/* --sampler. */
extern const struct option sampler_options[];
/* --target-ns and --force. They fill the same struct. */
extern const struct option probe_target_options[];

/* A recording's options, and what they point to. It must not move. */
struct plan {
	struct recorder_options recording;
	struct probe_context probing;
	probe_list probes;
	name_list event_names; /* the events point into them */
	struct cpu_set cpus;
	char *container_cgroup;
};

/* `command` may be empty. Release the plan with plan_deinit even on failure. */
int plan_init(struct plan *plan, const struct target_settings *settings, const word_list *command,
              struct error *err);
/* For the commands that take sampler_options. Call it once the other options are
 * in. Other plans use perf events. */
int plan_choose_sampler(struct plan *plan, const char *name, struct error *err);
/* Appends the events that -e names, probes among them. Call it once. */
int plan_add_events(struct plan *plan, const word_list *names, struct error *err);
/* Makes events of plan->probes. Call it once, and not beside plan_add_events. */
int plan_use_probes(struct plan *plan, struct error *err);
/* Records, with a progress line and a closing one. Returns what recorder_run does. */
int plan_record(struct plan *plan, struct error *err);
void plan_deinit(struct plan *plan);

/* Prints "prof: TEXT" on stderr, escaped. */
void show_note(const char *text);
