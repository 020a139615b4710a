#include "source/step_call.h"

#include <sys/stat.h>

#include "source/procfs.h"

/* Inodes repeat among file systems, and paths among containers, so the code must agree too. Its
 * first byte or word may be under someone's uprobe. Code that cannot be read is given the benefit
 * of the doubt, so that the trace is not silently empty. */
static bool has_code_of(const struct probe_site *site, uint32_t tid, uint64_t pc)
{
	size_t skipped = sizeof(uint32_t);
	uint64_t word;

	return !trace_read_word(tid, pc + skipped, &word) ||
	       memcmp(&word, site->code + skipped, sizeof(word)) == 0;
}

int step_call_find_entries(const struct ns_home *home, const struct probe *function, uint32_t pid,
                           uint32_t tid, uint64_t ret_pcs[MAX_BREAKPOINTS])
{
	struct proc_snapshot snapshot = { 0 };
	struct stat file;
	bool has_inode = stat(function->path, &file) == 0;
	int count = 0;

	proc_snapshot_read(home, pid, &snapshot);
	if (!snapshot.maps.len)
		count = -1;
	vec_each(mapping, &snapshot.maps) {
		if (strcmp(mapping->path, function->path) != 0 &&
		    !(has_inode && mapping->inode == file.st_ino))
			continue;
		vec_each(site, &function->sites) {
			uint64_t distance = site->off - mapping->file_off;
			uint64_t pc = mapping->start_pc + distance;

			if (distance < mapping->len && count < MAX_BREAKPOINTS &&
			    has_code_of(site, tid, pc))
				ret_pcs[count++] = pc;
		}
	}
	proc_snapshot_deinit(&snapshot);
	return count;
}

bool step_call_is_over(struct step_call *call, const struct step_registers *registers,
                       bool enters_handler)
{
	bool is_above = registers->sp > call->entry_sp;

	call->is_on_signal_stack = is_above && (enters_handler || call->is_on_signal_stack);
	if (is_above)
		return !call->is_on_signal_stack;
	return registers->sp == call->entry_sp && registers->pc == call->link_pc;
}
