/* Ids are given out in order, and /proc/loadavg ends with the latest. So it is mostly enough to ask
 * about the few since the last search, and a list of all of /proc is seldom needed. */
#include "source/ptrace/births.h"

#include "base/fields.h"
#include "base/number.h"

#define MAX_ASKED_IDS 128
#define LOADAVG_BYTES 128
#define LOADAVG_FIELDS_BEFORE_ID 4

uint32_t births_read_last_id(int loadavg)
{
	char bytes[LOADAVG_BYTES];
	struct cursor line = reread_text(loadavg, bytes, sizeof(bytes));

	for (int i = 0; i < LOADAVG_FIELDS_BEFORE_ID; i++)
		cur_word(&line);
	cur_skip_blanks(&line);
	return (uint32_t)cur_number(&line, 10);
}

static void add_if_process(struct births *births, const struct ns_home *home, uint32_t id)
{
	auto_close int task = ns_open_process(home, id);
	auto_buffer struct buffer text = { 0 };
	struct cursor status = read_text_at(task, "status", PROC_MAX_STATUS_BYTES, &text);

	if (field_number(status, "Tgid:") != id)
		return;
	map_put(&births->listed, id, births);
	vec_push(&births->found, (struct birth){ id, (uint32_t)field_number(status, "PPid:") });
}

void births_begin(struct births *births, const struct ns_home *home)
{
	auto_vec pid_list pids = { 0 };

	proc_list_processes(home, &pids);
	vec_each(pid, &pids)
		map_put(&births->listed, *pid, births);
}

static void list_all(struct births *births, const struct ns_home *home)
{
	struct map former = births->listed;
	auto_vec pid_list pids = { 0 };

	proc_list_processes(home, &pids);
	/* We are there ourselves, so the listing has failed. */
	if (!pids.len)
		return;
	births->listed = (struct map){ 0 };
	vec_each(pid, &pids) {
		if (map_get(&former, *pid))
			map_put(&births->listed, *pid, births);
		else
			add_if_process(births, home, *pid);
	}
	map_deinit(&former);
}

void births_search(struct births *births, const struct ns_home *home, uint32_t last_id,
                   bool is_thorough)
{
	uint32_t former = births->last_id;

	births->found.len = 0;
	births->last_id = last_id;
	if (is_thorough || !former || births->last_id - former > MAX_ASKED_IDS) {
		list_all(births, home);
		return;
	}
	for (uint32_t id = former + 1; id <= births->last_id; id++) {
		if (!map_get(&births->listed, id))
			add_if_process(births, home, id);
	}
}

void births_deinit(struct births *births)
{
	map_deinit(&births->listed);
	vec_free(&births->found);
}
