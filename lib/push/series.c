#include "push/series.h"

#include <ctype.h>

#include "base/escape.h"
#include "view/labels.h"

/* Pyroscope takes 30 labels, of which it adds four and we add five. */
#define MAX_GIVEN_LABELS 20
/* It takes values of 2,048 bytes, and escaping makes at most four of one. */
#define MAX_VALUE_BYTES 500
#define SERVICE_PUNCTUATION "-./"

void series_put_word(struct buffer *out, const char *text, const char *others)
{
	for (size_t i = 0; text[i] && i < MAX_VALUE_BYTES; i++) {
		uint8_t byte = (uint8_t)text[i];

		buffer_put_byte(out, isalnum(byte) || strchr(others, byte) ? byte : '_');
	}
}

/* Leaves out a label that is empty, or whose key is given. No value has a comma, so none can pass
 * for a key. */
static void put_label(struct buffer *out, struct given_labels *given, const char *key,
                      const char *value)
{
	auto_buffer struct buffer escaped = { 0 };
	size_t start = out->len;
	char cut[MAX_VALUE_BYTES + 1];

	buffer_put_byte(out, ',');
	series_put_word(out, key, "");
	buffer_put_byte(out, '=');
	if (!*value || strstr(buffer_text(&given->others), buffer_text(out) + start)) {
		out->len = start;
		return;
	}
	cur_copy_text(cur_of_text(value), cut, sizeof(cut));
	escape_for_terminal(&escaped, cut);
	for (const char *at = buffer_text(&escaped); *at; at++)
		buffer_printf(out, strchr(",{}", *at) ? "\\x%02x" : "%c", *at);
}

/* A label is good if sending would not change it. Keys that start with "__" are the store's own. */
static bool take_label(struct given_labels *given, const char *word)
{
	auto_buffer struct buffer sent = { 0 };
	struct cursor rest = cur_of_text(word);
	auto_free char *key = cur_dup(cur_until(&rest, '='));
	const char *value = (const char *)rest.at;

	if (!*key || !rest.left || isdigit((uint8_t)*key) || strncmp(key, "__", 2) == 0)
		return false;
	if (strcmp(key, "service_name") == 0) {
		bool is_first = !given->service;

		given->service = value;
		series_put_word(&sent, value, SERVICE_PUNCTUATION);
		return is_first && strcmp(buffer_text(&sent), value) == 0;
	}
	put_label(&sent, given, key, value);
	buffer_put_text(&given->others, buffer_text(&sent));
	return sent.len && strcmp(buffer_text(&sent) + 1, word) == 0;
}

int given_labels_init(struct given_labels *given, const word_list *words, struct error *err)
{
	for (size_t i = 0; i < words->len; i++) {
		if (i == MAX_GIVEN_LABELS || !take_label(given, words->items[i]))
			return err_usage(
				err,
				"bad --label '%.99s'; give up to %d, each with a key of its "
				"own, as in zone_id=eu-1",
				words->items[i], MAX_GIVEN_LABELS);
	}
	return 0;
}

/* Takes the namespace and the pod off "NAMESPACE/POD/CONTAINER". The caller frees the result, which
 * is the namespace, or empty outside Kubernetes. */
static char *take_namespace(struct container_traits *traits)
{
	struct cursor rest = cur_of_text(traits->name);
	struct cursor space = cur_until(&rest, '/');

	if (*traits->pod && cur_equals(cur_until(&rest, '/'), traits->pod) && rest.left)
		traits->name = (const char *)rest.at;
	else
		space.left = 0;
	return cur_dup(space);
}

/* Pyroscope makes the label service_name of what precedes the braces, and some of its versions
 * refuse a second one. Grafana's guides to Kubernetes give it NAMESPACE/CONTAINER. */
void series_name(const struct profile *profile, row_id label, struct given_labels *given,
                 struct buffer *out)
{
	struct container_traits traits = label_traits(profile, label);
	auto_free char *space = take_namespace(&traits);
	auto_free char *service = xasprintf("%s/%s", space, traits.name);

	series_put_word(out, given->service ? given->service : service + !*space,
	                SERVICE_PUNCTUATION);

	size_t first_comma = out->len;

	/* A period is of one run. */
	put_label(out, given, "host", profile_string(profile, profile_host(profile, 1)->name));
	put_label(out, given, "namespace", space);
	put_label(out, given, "pod", traits.pod);
	put_label(out, given, "container", traits.name);
	put_label(out, given, "image", traits.image);
	buffer_printf(out, "%s}", buffer_text(&given->others));
	out->bytes[first_comma] = '{';
}
