/* Keeps probes on every copy of their build that a selected process maps. Nothing here reacts to
 * single events: after each round it compares what is probed with what the tasks call for.
 * Capture thread only. */
#pragma once

#include "track/hooks.h"
#include "track/samples.h"

struct probes {
	struct sampler *sampler; /* NULL if the recording has no probe */
	struct timeline *timeline;
	const struct samples *samples;
	struct hooks hooks;
	struct map copies;          /* by the hash of their content's identity */
	VEC(struct copy *) leaving; /* they stay until their successors are probed */
	struct map living_cgroups;  /* by serial: those of selected processes */
	struct buffer arguments;
	size_t pending; /* files that are being identified or checked */
	size_t foreign_copies;
	bool has_started; /* what is probed from now on has missed hits */
	bool has_stopped;
	bool has_probed;
	bool has_too_many_copies;
	bool may_retry;
	bool slows_others;
};

/* Release it with probes_deinit even on failure. */
int probes_init(struct probes *probes, struct sampler *sampler, const struct samples *samples,
                int wake_fd, struct error *err);
/* Probes the files that the definitions name, ahead of any mapping. */
void probes_pin(struct probes *probes);
void probes_follow(struct probes *probes);
/* Returns how many jobs it finished. */
size_t probes_collect(struct probes *probes);
bool probes_are_settled(const struct probes *probes);
/* Whether a hit is one to record. The timeline must have reached its time. */
bool probes_want_hit(struct probes *probes, const struct hook *hook, const struct event *hit);
/* Adds what was asked for of arguments and stack position. It is valid until the next call. */
void probes_describe_hit(struct probes *probes, const struct hook *hook,
                         struct pending_sample *sample);
/* Call it about once a second. */
void probes_tidy(struct probes *probes, uint64_t now);
void probes_stop(struct probes *probes);
/* After probes_stop and a last round, these two tell what was missed. */
uint64_t probes_lost_hits(const struct probes *probes);
void probes_add_notes(const struct probes *probes, name_list *notes);
void probes_deinit(struct probes *probes);
