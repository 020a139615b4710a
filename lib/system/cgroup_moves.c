#include "system/cgroup_moves.h"

#include "system/tracefs.h"

#define V2_HIERARCHY 0

bool move_layout_init(struct move_layout *layout, struct cursor format)
{
	*layout =
		(struct move_layout){ tracefs_field_offset(format, "int dst_root"),
		                      tracefs_field_offset(format, "int pid"),
		                      tracefs_field_offset(format, "__data_loc char[] dst_path") };
	return layout->hierarchy_at && layout->tid_at && layout->path_at;
}

static uint32_t field_at(struct cursor record, uint64_t offset)
{
	struct cursor field = cur_from(record, offset);

	return cur_u32(&field);
}

char *move_parse(const struct move_layout *layout, struct cursor record, uint32_t *ret_tid)
{
	*ret_tid = field_at(record, layout->tid_at);
	if (field_at(record, layout->hierarchy_at) != V2_HIERARCHY)
		return NULL;
	/* The field has the text's offset in its lower half. */
	return cur_dup(cur_from(record, (uint16_t)field_at(record, layout->path_at)));
}
