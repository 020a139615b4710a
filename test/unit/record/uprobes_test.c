#include "source/uprobes/uprobes.h"

#include "check.h"

static bool is_hit(struct uprobes *uprobes, uint64_t time)
{
	return uprobes_receive(uprobes, &(struct event){ .id = 7, .time = time });
}

TEST(uprobes_report_hits_only_while_their_whole_set_is_in_place)
{
	struct uprobe uprobe = { .id = 7, .added_at = 100 };
	struct uprobes uprobes = { 0 };

	map_put(&uprobes.by_id, uprobe.id, &uprobe);
	CHECK(!is_hit(&uprobes, 99));
	CHECK(is_hit(&uprobes, 100));
	uprobe.removed_at = 200;
	CHECK(is_hit(&uprobes, 199));
	CHECK(!is_hit(&uprobes, 200));
	CHECK_EQ(uprobes.delivered, 4); /* none of them was lost */
	map_deinit(&uprobes.by_id);
}
