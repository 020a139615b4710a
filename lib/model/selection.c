#include "model/selection.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/number.h"

#define LONG_ID_DIGITS 64
#define SHORT_ID_DIGITS 12

static bool matches(const char *glob, const char *text)
{
	return text && *text && fnmatch(glob, text, 0) == 0;
}

bool container_matches(const char *glob, const struct container_traits *traits)
{
	const char *slash = traits->name ? strrchr(traits->name, '/') : NULL;
	char short_id[SHORT_ID_DIGITS + 1] = "";
	char cid[16];

	if (traits->runtime_id && strlen(traits->runtime_id) == LONG_ID_DIGITS)
		memcpy(short_id, traits->runtime_id, SHORT_ID_DIGITS);
	snprintf(cid, sizeof(cid), "%u", traits->cid);
	return matches(glob, traits->name) || (slash && matches(glob, slash + 1)) ||
	       matches(glob, traits->pod) || matches(glob, traits->image) ||
	       matches(glob, traits->runtime_id) || matches(glob, short_id) || matches(glob, cid);
}

char *container_glob_word(const char *glob)
{
	const char *unstarred = glob + strspn(glob, "*");

	return xstrndup(unstarred, strcspn(unstarred, "*?["));
}

void container_offer(struct spelling *spelling, const struct container_traits *traits)
{
	const char *texts[] = { traits->name, traits->pod, traits->image };

	for (size_t i = 0; traits->name && i < COUNT_OF(texts); i++) {
		for (const char *at = texts[i]; at && *at;) {
			size_t len = strcspn(at, "/-:_");
			auto_free char *word = xstrndup(at, len);

			spelling_offer_as(spelling, at, traits->name);
			spelling_offer_as(spelling, word, traits->name);
			at += len + (at[len] != 0);
		}
	}
}
