#include "source/ptrace/code_watch.h"

#include "base/fields.h"
#include "image/files.h"

#define RESTS_WITHOUT_FAULTS 10

static const struct mmap_event *find(const struct proc_snapshot *maps, uint64_t pc)
{
	size_t count = vec_count_up_to(&maps->maps, start_pc, pc);
	const struct mmap_event *last = count ? &maps->maps.items[count - 1] : NULL;

	return last && pc - last->start_pc < last->len ? last : NULL;
}

static bool has(const struct proc_snapshot *maps, const struct mmap_event *wanted)
{
	const struct mmap_event *found = find(maps, wanted->start_pc);

	return found && found->start_pc == wanted->start_pc && found->len == wanted->len &&
	       found->file_off == wanted->file_off && found->inode == wanted->inode &&
	       found->device == wanted->device;
}

static uint64_t vdso_of(const struct proc_snapshot *maps)
{
	vec_each(mapping, &maps->maps) {
		if (mapping_kind(mapping->path) == IMAGE_VDSO)
			return mapping->start_pc;
	}
	return 0;
}

/* Where addresses are not randomised, an exec shows in the lowest file, which is the program. */
static bool is_of_other_program(const struct code_watch *watch, const struct proc_snapshot *now)
{
	uint64_t former = watch->known.maps.len ? watch->known.maps.items->inode : 0;
	uint64_t lowest = now->maps.items->inode;

	return vdso_of(now) != watch->vdso_pc || (former && lowest && former != lowest);
}

/* A JIT's anonymous mappings change all the time, and their names do not depend on them. */
static enum code_change compare(const struct code_watch *watch, const struct proc_snapshot *now)
{
	if (is_of_other_program(watch, now))
		return CODE_OF_NEW_PROGRAM;
	vec_each(mapping, &watch->known.maps) {
		if (mapping->inode && !has(now, mapping))
			return CODE_REPLACED;
	}
	return CODE_KEPT;
}

enum code_change code_watch_update(struct code_watch *watch, struct machine *machine,
                                   struct code_signs signs, mmap_list *ret_new)
{
	uint64_t code_kib =
		field_number(signs.status, "VmExe:") + field_number(signs.status, "VmLib:");
	struct proc_snapshot now = { .pid = watch->known.pid };

	if (watch->is_settled && code_kib == watch->code_kib && find(&watch->known, signs.pc) &&
	    machine_now(machine) - watch->read_at <
	            watch->rest_ns * (signs.has_faulted ? 1 : RESTS_WITHOUT_FAULTS))
		return CODE_KEPT;

	size_t text_len = machine->read_maps(machine, false, &now);

	/* It has ended meanwhile. */
	if (!now.maps.len)
		return CODE_KEPT;

	enum code_change change = compare(watch, &now);

	vec_each(mapping, &now.maps) {
		if (change == CODE_OF_NEW_PROGRAM || !has(&watch->known, mapping))
			vec_push(ret_new, mapping);
	}
	code_watch_deinit(watch);
	*watch = (struct code_watch){ now,
		                      vdso_of(&now),
		                      code_kib,
		                      machine_now(machine),
		                      text_len * MAPS_REST_NS_PER_BYTE,
		                      change == CODE_KEPT };
	return change;
}

void code_watch_deinit(struct code_watch *watch)
{
	proc_snapshot_deinit(&watch->known);
}
