/* What every command that samples shares: whom to record and for how long, and how it talks. */
#pragma once

#include "cmd/debug_options.h"
#include "probe/events.h"
#include "track/recorder.h"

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
	struct debug_settings debug;
};

extern const struct option target_options[];
/* --target-ns and --force. They fill the same struct. */
extern const struct option probe_target_options[];

/* A recording's options, and what they point to. It must not move. */
struct session {
	struct recorder_options recording;
	struct probe_context probing;
	probe_list probes;
	name_list event_names; /* the events point into them */
	struct cpu_set cpus;
	char *container_cgroup;
};

/* `command` may be empty. Release the session with session_deinit even on failure. */
int session_init(struct session *session, const struct target_settings *settings,
                 const word_list *command, struct error *err);
/* Appends the events that -e names, probes among them. Call it once. */
int session_add_events(struct session *session, const word_list *names, struct error *err);
/* Makes events of session->probes. Call it once, and not beside session_add_events. */
void session_use_probes(struct session *session);
/* Records, with a progress line and a closing one. Returns what recorder_run does. */
int session_record(struct session *session, struct error *err);
void session_deinit(struct session *session);

/* Prints "prof: TEXT" on stderr, escaped. */
void show_note(const char *text);
