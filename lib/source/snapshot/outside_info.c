#include "source/snapshot/outside_info.h"

#include <inttypes.h>

/* Such a source reads each chain itself while its thread is still, so there is nothing to prepare.
 */
static enum language_gap start_taker(struct chain_taker *taker)
{
	(void)taker;
	return LANGUAGE_GAP_NONE;
}

static enum language_gap load_plan(const struct chain_taker *taker, const struct chain_plan *plan,
                                   uint32_t number)
{
	(void)taker;
	(void)plan;
	(void)number;
	return LANGUAGE_GAP_NONE;
}

static bool follow(struct chain_taker *taker, uint32_t key, const struct chain_target *target)
{
	(void)taker;
	(void)key;
	(void)target;
	return true;
}

static void cover(struct chain_taker *taker, uint32_t tid)
{
	(void)taker;
	(void)tid;
}

static int add_processes(struct source_info *info, const struct ns_home *home, const pid_list *ids,
                         const char *kind, struct error *err)
{
	vec_each(id, ids) {
		uint32_t pid = proc_process_of(home, *id);

		if (pid_is_unused(*id))
			return err_set(err, 0,
			               "there is no %s %" PRIu32
			               "; check the number with ps, in this pid namespace",
			               kind, *id);
		if (!pid_list_has(&info->processes, pid))
			vec_push(&info->processes, pid);
	}
	return 0;
}

int outside_info_init(struct source_info *info, const struct sampler_options *options,
                      const struct ns_home *home, struct error *err)
{
	static struct chain_taker taker = { true, start_taker, load_plan, follow, cover };

	info->chain_taker = &taker;
	info->follows_tasks = options->pids.len || options->tids.len;
	if (home->proc < 0)
		return err_set(err, 0, "threads are found in /proc, which is not there; mount it");
	if (add_processes(info, home, &options->pids, "process", err) < 0)
		return -1;
	return add_processes(info, home, &options->tids, "thread", err);
}
