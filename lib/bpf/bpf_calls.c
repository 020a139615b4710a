#include "bpf/bpf_calls.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cursor.h"

/* The kernel lets only a program that declares a GPL-compatible licence read user memory. */
#define PROGRAM_LICENCE "Dual MIT/GPL"
#define LOAD_TRIES 5

int bpf_call(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

void bpf_lift_memory_limit(void)
{
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
}

/* The kernel wants every unused byte of the union zero, which an initialiser does not promise. */
int bpf_map_create(enum bpf_map_type type, const char *name, size_t value_size, size_t entries)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = type;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = (uint32_t)value_size;
	attr.max_entries = (uint32_t)entries;
	cur_copy_text(cur_of_text(name), attr.map_name, sizeof(attr.map_name));
	return bpf_call(BPF_MAP_CREATE, &attr);
}

int bpf_map_set(int map, uint32_t key, const void *value)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = (uint32_t)map;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	return bpf_call(value ? BPF_MAP_UPDATE_ELEM : BPF_MAP_DELETE_ELEM, &attr);
}

int bpf_program_load(const char *name, const struct bpf_insn *instructions, size_t count)
{
	union bpf_attr attr;
	int fd;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (uintptr_t)instructions;
	attr.insn_cnt = (uint32_t)count;
	attr.license = (uintptr_t)PROGRAM_LICENCE;
	cur_copy_text(cur_of_text(name), attr.prog_name, sizeof(attr.prog_name));
	/* The verifier gives up when a signal is pending, as after Ctrl-Z. */
	for (int tries = 1;; tries++) {
		fd = bpf_call(BPF_PROG_LOAD, &attr);
		if (fd >= 0 || errno != EAGAIN || tries == LOAD_TRIES)
			return fd;
	}
}
