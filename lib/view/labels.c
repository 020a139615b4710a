#include "view/labels.h"

#include "base/alloc.h"

/* Real chains are as long as cgroups are deep. A damaged recording can hold a loop. */
#define MAX_OWNERS 64

row_id *labels_of_groups(const struct profile *profile)
{
	row_id *latest = xcalloc(profile_count(profile, TABLE_CONTAINER), sizeof(*latest));

	for (row_id label = 1; label < profile_count(profile, TABLE_LABEL); label++) {
		row_id group = profile_label(profile, label)->container;

		if (group && label_is_newer(profile, label, latest[group]))
			latest[group] = label;
	}
	return latest;
}

static row_id *latest_of_hosts(const struct profile *profile, const row_id *latest)
{
	row_id *labels = xcalloc(profile_count(profile, TABLE_HOST), sizeof(*labels));

	for (row_id group = 1; group < profile_count(profile, TABLE_CONTAINER); group++) {
		const struct container_row *row = profile_container(profile, group);

		if (!row->serial)
			labels[row->host] = latest[group];
	}
	return labels;
}

/* 0 if the chain ends without a name, or does not end. */
static row_id follow_owners(const struct profile *profile, const row_id *latest, row_id group)
{
	for (unsigned step = 0; step <= MAX_OWNERS; step++) {
		const struct label_row *label = profile_label(profile, latest[group]);

		if (!label->owner)
			return label->name ? latest[group] : 0;
		group = label->owner;
	}
	return 0;
}

row_id *labels_resolve(const struct profile *profile)
{
	row_id count = profile_count(profile, TABLE_CONTAINER);
	auto_free row_id *latest = labels_of_groups(profile);
	auto_free row_id *of_host = latest_of_hosts(profile, latest);
	row_id *labels = xcalloc(count, sizeof(*labels));

	for (row_id group = 0; group < count; group++) {
		row_id label = follow_owners(profile, latest, group);

		labels[group] = label ? label : of_host[profile_container(profile, group)->host];
	}
	return labels;
}

struct container_traits label_traits(const struct profile *profile, row_id label)
{
	const struct label_row *row = profile_label(profile, label);

	return (struct container_traits){
		.name = row->name ? profile_string(profile, row->name) : "host",
		.pod = profile_string(profile, row->pod),
		.image = profile_string(profile, row->image),
		.runtime_id = profile_string(profile, row->runtime_id),
		.cid = label_cid(profile, label),
	};
}
