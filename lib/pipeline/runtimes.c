#include "pipeline/runtimes.h"

#include <ctype.h>

#include "base/fd.h"

/* A process chooses how many mappings it has, and how often they change. */
#define MAX_SEARCHED_MAPPINGS 2048

static bool is_named(const struct mapped_file *file, const char *prefix)
{
	struct cursor name = cur_of_text(base_name(file->mapping.path));

	return cur_accept(&name, prefix);
}

/* A version may follow the name, as in node-20, but no word, as in node_exporter. */
static bool holds_v8(const struct mapped_file *file)
{
	struct cursor name = cur_of_text(base_name(file->mapping.path));

	if (!cur_accept(&name, "nodejs") && !cur_accept(&name, "node"))
		return is_named(file, "libnode.so");
	if (!cur_accept(&name, "-"))
		cur_accept(&name, "_");
	return !isalpha(cur_u8(&name));
}

static enum framing framing_of_generated_code(const struct maps *maps)
{
	enum framing framing = FRAMING_UNKNOWN;
	size_t searched = 0;

	maps_each(mapping, maps) {
		/* OpenJ9 has a libjvm.so too, and quite different frames. */
		if (is_named(mapping->file, "libj9vm"))
			return FRAMING_UNKNOWN;
		if (is_named(mapping->file, "libjvm.so"))
			framing = FRAMING_HOTSPOT;
		else if (framing == FRAMING_UNKNOWN && holds_v8(mapping->file))
			framing = FRAMING_OWN;
		if (++searched == MAX_SEARCHED_MAPPINGS)
			break;
	}
	return framing;
}

enum framing runtimes_framing(struct runtimes *runtimes, const struct maps *maps,
                              const struct mapped_file *file)
{
	/* V8's built-in functions are generated too, but ahead of time and into its own file. */
	if (file->kind != IMAGE_ANONYMOUS)
		return holds_v8(file) ? FRAMING_OWN : FRAMING_UNKNOWN;

	struct runtime_slot *slot = &runtimes->slots[maps->history % RUNTIME_SLOTS];

	if (slot->maps_history != maps->history)
		*slot = (struct runtime_slot){ maps->history, framing_of_generated_code(maps) };
	return slot->framing;
}
