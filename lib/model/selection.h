/* What --container selects, for the recorder and for every reader alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/spelling.h"

/* Strings may be NULL or empty. */
struct container_traits {
	const char *name;
	const char *pod;
	const char *image;
	const char *runtime_id;
	uint32_t cid;
};

/* The glob may match any trait, the last part of a NAMESPACE/POD/CONTAINER name, or the short form
 * of a 64-digit id. */
bool container_matches(const char *glob, const struct container_traits *traits);
/* For a glob that matches nothing: its first letters, as the word that a spelling wants. The caller
 * frees them. */
char *container_glob_word(const char *glob);
/* Offers its name, which every way to spell the container leads to. */
void container_offer(struct spelling *spelling, const struct container_traits *traits);
