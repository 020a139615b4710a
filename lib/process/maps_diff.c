#include "process/maps_diff.h"

#include "base/number.h"

/* A record with a build-id has no inode. Either sign will do then: a file can be renamed, and
 * overlayfs can show stat another inode. A record's path lacks the directory of a chroot. */
static bool is_same_file(const struct mapped_file *file, const struct mmap_event *listed)
{
	struct cursor path = cur_of_text(listed->path);

	/* overlayfs may set high inode bits. Where it gives events another number than /proc, the
	 * file cannot be proven by the event's, so it is right that a scan replaces the mapping. */
	if (file->mapping.inode)
		return (uint32_t)file->mapping.inode == (uint32_t)listed->inode;
	cur_accept_suffix(&path, DELETED_SUFFIX);
	return cur_accept_suffix(&path, file->mapping.path) ||
	       (listed->inode && file->image && file->image->identity.inode == listed->inode);
}

/* Without events, the path is no proof: another file may have been renamed to it. */
static bool is_proven(const struct mapped_file *file, const struct mmap_event *listed)
{
	return file->kind != IMAGE_FILE || !listed->inode ||
	       file_inode(file) == (uint32_t)listed->inode;
}

static bool is_same_code(const struct mapping *known, const struct mmap_event *listed)
{
	const struct mapped_file *file = known->file;
	enum image_kind kind = mapping_kind(listed->path);

	if (file->kind == IMAGE_ANONYMOUS)
		return kind == IMAGE_ANONYMOUS || listed->is_moved_text;
	if (kind == IMAGE_ANONYMOUS)
		return file->mapping.is_moved_text;
	return mapping_off(known, listed->start_pc) == listed->file_off &&
	       is_same_file(file, listed);
}

static void add_part(mapping_list *list, const struct mapping *known, uint64_t start_pc,
                     uint64_t end_pc)
{
	if (start_pc < end_pc)
		vec_push(list, mapping_part(known, start_pc, end_pc));
}

/* From `listed` to `end` lie the mappings of /proc that end after the known one's start. */
static void compare(struct maps_diff *diff, const struct mapping *known,
                    const struct mmap_event *listed, const struct mmap_event *end)
{
	uint64_t pc = known->start_pc;

	for (; listed < end && listed->start_pc < known->end_pc; listed++) {
		uint64_t start_pc = max_u64(pc, listed->start_pc);

		add_part(&diff->gone, known, pc, start_pc);
		pc = min_u64(listed->start_pc + listed->len, known->end_pc);
		if (is_same_code(known, listed)) {
			known->file->mapping.is_moved_text |= listed->is_moved_text;
			diff->confirms &= is_proven(known->file, listed);
			continue;
		}
		add_part(&diff->replaced, known, start_pc, pc);
		vec_push(&diff->unknown, (struct mapping){ .start_pc = start_pc, .end_pc = pc });
		diff->may_be_moved_text |= mapping_kind(listed->path) == IMAGE_ANONYMOUS;
	}
	add_part(&diff->gone, known, pc, known->end_pc);
}

void maps_diff_init(struct maps_diff *diff, const struct maps *known,
                    const struct proc_snapshot *listed)
{
	const struct mmap_event *next = listed->maps.items;

	*diff = (struct maps_diff){ 0 };
	/* The process is gone, or closed to us. */
	if (!listed->maps.len)
		return;

	const struct mmap_event *end = next + listed->maps.len;

	diff->confirms = true;
	maps_each(mapping, known) {
		while (next < end && next->start_pc + next->len <= mapping->start_pc)
			next++;
		compare(diff, mapping, next, end);
	}
	diff->confirms &= !diff->replaced.len;
	vec_each(part, &diff->gone)
		diff->confirms &= part->file->kind == IMAGE_ANONYMOUS;
	/* No event tells of [vsyscall] either. */
	vec_each(code, &listed->maps) {
		struct mapping range = { .start_pc = code->start_pc,
			                 .end_pc = code->start_pc + code->len };

		if (code->path[0] == '/' && !maps_overlap(known, range.start_pc, range.end_pc))
			vec_push(&diff->unknown, range);
	}
}

void maps_diff_deinit(struct maps_diff *diff)
{
	vec_free(&diff->gone);
	vec_free(&diff->replaced);
	vec_free(&diff->unknown);
}
