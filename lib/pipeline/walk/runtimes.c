#include "pipeline/walk/runtimes.h"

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

static struct runtime_slot find_runtime(const struct maps *maps)
{
	struct runtime_slot found = { maps->history, FRAMING_UNKNOWN, 0 };
	size_t searched = 0;

	maps_each(mapping, maps) {
		/* OpenJ9 has a libjvm.so too, and quite different frames. */
		if (is_named(mapping->file, "libj9vm"))
			return (struct runtime_slot){ maps->history, FRAMING_UNKNOWN, 0 };
		if (is_named(mapping->file, "libjvm.so"))
			found = (struct runtime_slot){ maps->history, FRAMING_HOTSPOT,
				                       mapping->start_pc };
		else if (found.framing == FRAMING_UNKNOWN && holds_v8(mapping->file))
			found.framing = FRAMING_OWN;
		if (++searched == MAX_SEARCHED_MAPPINGS)
			break;
	}
	return found;
}

static const struct runtime_slot *slot_of(struct runtimes *runtimes, const struct maps *maps)
{
	struct runtime_slot *slot = &runtimes->slots[maps->history % RUNTIME_SLOTS];

	if (slot->maps_history != maps->history)
		*slot = find_runtime(maps);
	return slot;
}

static const struct image_tables *tables_of_vm(const struct mapping *mapping)
{
	const struct image *image = file_image(mapping->file);
	const struct interpreter_kind *kind = image ? image->tables.interpreter.kind : NULL;

	return kind && kind->vm ? &image->tables : NULL;
}

static bool is_built_in(const struct mapping *mapping, uint64_t pc)
{
	const struct image_tables *tables = tables_of_vm(mapping);
	uint64_t vaddr;

	return tables && image_vaddr_of(tables, mapping_off(mapping, pc), &vaddr) &&
	       vaddr >= tables->interpreter.built_ins.start &&
	       vaddr < tables->interpreter.built_ins.end;
}

/* A walk cannot leave a JVM's code without its tables, so it would never come to their file. Every
 * stack of V8's does. */
static struct vm_process *find_jvm(struct runtimes *runtimes, const struct address_space *space,
                                   struct vm_needs *needs)
{
	const struct mapping *runtime =
		maps_find(space->maps, slot_of(runtimes, space->maps)->runtime_pc);

	if (runtime && !file_image(runtime->file))
		needs->missing = runtime->file;
	return runtime && tables_of_vm(runtime) ? vms_add(runtimes->vms, space, runtime) : NULL;
}

struct vm_process *runtimes_find_vm(struct runtimes *runtimes, const struct address_space *space,
                                    const struct mapping *mapping, uint64_t pc,
                                    struct vm_needs *needs)
{
	bool is_generated = mapping->file->kind == IMAGE_ANONYMOUS;

	if (!runtimes->vms || (!is_generated && !is_built_in(mapping, pc)))
		return NULL;
	if (!needs->process)
		needs->process = is_generated ? vms_get(runtimes->vms, space)
		                              : vms_add(runtimes->vms, space, mapping);
	if (!needs->process && is_generated)
		needs->process = find_jvm(runtimes, space, needs);
	return needs->process;
}

enum framing runtimes_framing(struct runtimes *runtimes, const struct maps *maps,
                              const struct mapped_file *file)
{
	/* V8's built-in functions are generated too, but ahead of time and into its own file. */
	if (file->kind != IMAGE_ANONYMOUS)
		return holds_v8(file) ? FRAMING_OWN : FRAMING_UNKNOWN;
	return slot_of(runtimes, maps)->framing;
}
