/* What holds a container back, in a sentence. A finding stands above everything else in a report,
 * so there is one only where the counters prove it and it matters. A healthy machine has none. */
#pragma once

#include "view/containers/containers.h"

enum finding_kind {
	FINDING_THROTTLED,
	FINDING_STARVED,
	FINDING_MEMORY_GROWTH,
};

struct finding {
	enum finding_kind kind;
	row_id label;
	string_id unit_cgroup;
	double size; /* orders those of one kind */
	char *name;  /* of the container or the service; both are not yet escaped */
	char *text;  /* what follows that name */
};

typedef VEC(struct finding) finding_list;

/* The worst first. Services have their own, whether or not `containers` is split by service. */
finding_list findings_of(const struct containers *containers);
void findings_deinit(finding_list *findings);
/* Its name in JSON. */
const char *finding_kind_name(enum finding_kind kind);
