#include "source/chains/bpf_taker.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "source/perf/refusal.h"

#define MAX_COVERED_THREADS 4096
/* A sample shows that a process is an interpreter, and its samples until that round lack frames. */
#define QUICK_ROUND_NS (4 * NS_PER_MS)

static enum language_gap gap_of(int errnum)
{
	if (is_denial(errnum))
		return LANGUAGE_GAP_DENIED;
	return is_shortage(errnum) ? LANGUAGE_GAP_SHORTAGE : LANGUAGE_GAP_KERNEL;
}

static int create_maps(struct chain_maps *maps, size_t cpus)
{
	const struct {
		int *fd;
		enum bpf_map_type type;
		const char *name;
		size_t value_size;
		size_t entries;
	} wanted[] = {
		{ &maps->processes, BPF_MAP_TYPE_HASH, "prof_processes",
		  sizeof(struct chain_target), MAX_FOLLOWED_PROCESSES },
		{ &maps->programs, BPF_MAP_TYPE_PROG_ARRAY, "prof_programs", sizeof(int),
		  MAX_CHAIN_PROGRAMS },
		{ &maps->scratch, BPF_MAP_TYPE_PERCPU_ARRAY, "prof_scratch", sizeof(struct scratch),
		  1 },
		{ &maps->hints, BPF_MAP_TYPE_ARRAY, "prof_hints", sizeof(struct hint), HINT_SLOTS },
		{ &maps->outputs, BPF_MAP_TYPE_PERF_EVENT_ARRAY, "prof_outputs", sizeof(int),
		  cpus },
	};

	*maps = (struct chain_maps){ -1, -1, -1, -1, -1 };
	for (size_t i = 0; i < COUNT_OF(wanted); i++) {
		*wanted[i].fd = bpf_map_create(wanted[i].type, wanted[i].name, wanted[i].value_size,
		                               wanted[i].entries);
		if (*wanted[i].fd < 0)
			return -1;
	}
	return 0;
}

static void close_maps(struct chain_maps *maps)
{
	close_fd(&maps->processes);
	close_fd(&maps->programs);
	close_fd(&maps->scratch);
	close_fd(&maps->hints);
	close_fd(&maps->outputs);
}

static int open_outputs(struct bpf_taker *bpf)
{
	struct sampler *sampler = bpf->sampler;

	for (size_t at = 0; at < sampler->cpus.len; at++) {
		int fd = sampler_open_chain_output(sampler, at);

		if (fd < 0 || bpf_map_set(bpf->maps.outputs,
		                          (uint32_t)sampler->cpus.items[at].number, &fd) < 0)
			return -1;
	}
	return 0;
}

static int attach(struct bpf_taker *bpf)
{
	struct sampler *sampler = bpf->sampler;
	size_t cpus = (size_t)sampler->cpus.items[sampler->cpus.len - 1].number + 1;
	struct stat pid_namespace;

	if (fstatat(sampler->home->proc, "self/ns/pid", &pid_namespace, 0) < 0 ||
	    create_maps(&bpf->maps, cpus) < 0)
		return -1;

	auto_close int program =
		entry_program_load(&bpf->maps, pid_namespace.st_dev, !bpf->taker.keys_are_pids);

	if (program < 0 || open_outputs(bpf) < 0)
		return -1;
	sampler_attach_program(sampler, take_fd(&program));
	return 0;
}

static enum language_gap start(struct chain_taker *taker)
{
	struct bpf_taker *bpf = (struct bpf_taker *)taker;
	struct source_info *info = &bpf->sampler->info;

	if (attach(bpf) < 0) {
		close_maps(&bpf->maps);
		return gap_of(errno);
	}
	if (bpf->sampler->options->is_always_on)
		return LANGUAGE_GAP_NONE;
	info->news_round_ns = QUICK_ROUND_NS;
	/* Then even an old process has to wait for its first sample, which tells its key. */
	if (!taker->keys_are_pids)
		info->idle_round_ns = info->busy_round_ns = QUICK_ROUND_NS;
	return LANGUAGE_GAP_NONE;
}

static enum language_gap load(const struct chain_taker *taker, const struct chain_plan *plan,
                              uint32_t number)
{
	const struct chain_maps *maps = &((const struct bpf_taker *)taker)->maps;
	auto_close int program = chain_program_load(maps, plan);

	if (program < 0 || bpf_map_set(maps->programs, number, &program) < 0)
		return errno == EACCES ? LANGUAGE_GAP_KERNEL : gap_of(errno);
	return LANGUAGE_GAP_NONE;
}

static bool follow(struct chain_taker *taker, uint32_t key, const struct chain_target *target)
{
	return bpf_map_set(((struct bpf_taker *)taker)->maps.processes, key, target) == 0;
}

static void cover(struct chain_taker *taker, uint32_t tid)
{
	struct bpf_taker *bpf = (struct bpf_taker *)taker;

	if (bpf->covered.len < MAX_COVERED_THREADS && !map_put(&bpf->covered, tid, bpf))
		sampler_cover_thread(bpf->sampler, tid);
}

void bpf_taker_init(struct bpf_taker *taker, struct sampler *sampler, uint32_t own_pid_inode)
{
	*taker = (struct bpf_taker){ .taker = { .keys_are_pids =
		                                        own_pid_inode == INITIAL_PID_NAMESPACE,
		                                .start = start,
		                                .load = load,
		                                .follow = follow,
		                                .cover = cover },
		                     .sampler = sampler };
	sampler->info.chain_taker = &taker->taker;
}

enum language_gap bpf_taker_probe(void)
{
	struct chain_maps maps;
	auto_close int program =
		create_maps(&maps, 1) < 0 ? -1 : entry_program_load(&maps, 0, true);

	close_maps(&maps);
	return program < 0 ? gap_of(errno) : LANGUAGE_GAP_NONE;
}
