/* The kernel's records, parsed. Live rings and /proc both speak in struct event, so everything
 * after this point can be tested with no kernel. */
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"

#define COMM_SIZE 16

enum event_type {
	EVENT_OTHER,
	EVENT_SAMPLE,
	EVENT_MMAP,
	EVENT_COMM,
	EVENT_FORK,
	EVENT_EXIT,
	EVENT_NAMESPACES,
	EVENT_CGROUP,
	EVENT_SWITCH,
	EVENT_LOST,
	EVENT_THROTTLE,
	EVENT_KERNEL_CODE, /* a BPF function or a trampoline came or went */
	EVENT_BPF_LOAD,
};

struct sample_event {
	uint64_t pc;
	uint64_t period;
	uint64_t cgroup_id; /* 0 if the kernel does not say */
	bool in_kernel;
	struct cursor callchain; /* 64-bit words, innermost first, with context markers */
	uint64_t regs_abi;
	struct cursor user_regs;
	struct cursor user_stack; /* the valid part, from the stack pointer up */
};

struct mmap_event {
	uint64_t start_pc;
	uint64_t len;
	uint64_t file_off;
	uint64_t device;
	uint64_t inode; /* 0 if there is a build-id instead, or if the kernel gives neither */
	struct build_id build_id;
	const char *path;
	bool is_moved_text; /* an anonymous copy of that part of the file */
};

/* Inode numbers; 0 where unknown. */
struct namespaces {
	uint32_t mnt;
	uint32_t pid;
	uint32_t cgroup;
};

/* Its pointers borrow from the record that it was parsed from. */
struct event {
	enum event_type type;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t time;
	uint64_t id;
	union {
		struct sample_event sample;
		struct mmap_event mmap;
		struct {
			const char *name;
			bool is_exec;
		} comm;
		struct {
			uint32_t pid;
			uint32_t tid;
		} parent; /* of a fork */
		struct namespaces namespaces;
		struct {
			uint64_t id;
			const char *path;
		} cgroup;
		struct {
			bool is_out;
			bool is_preempted;
		} context_switch;
		struct {
			uint64_t start_pc;
			uint32_t len;
			bool is_unloaded;
			const char *name;
		} code;
		uint32_t bpf_program_id;
		uint64_t lost;
	};
};

/* The parts of the accepted perf_event_attr that decide how records are laid out. */
struct event_layout {
	uint64_t sample_type;
	uint64_t user_regs_mask;
	uint64_t read_format;
	uint64_t branch_sample_type;
	uint64_t interrupt_regs_mask;
	bool lacks_trailer; /* no sample_id_all */
	bool has_build_ids;
	bool lacks_exec_flag; /* an exec looks like a rename */
};

/* `record` starts at the header. Returns false if it is malformed. */
bool event_parse(const struct event_layout *layout, struct cursor record, struct event *ret);
