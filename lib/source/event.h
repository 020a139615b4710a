/* What a source tells the pipeline. Nothing here depends on perf's attributes or record layouts.
 *
 * Side-band events say how processes change: MMAP, COMM, FORK, EXIT, NAMESPACES, CGROUP, MOVE,
 * GAP and the two about the kernel's code. They may come in any order, but before the samples that
 * they led to. Samples, branches, switches and wake-ups come in the order of time.
 *
 * An event's pointers are valid until the sink returns. Whoever keeps one longer copies it. */
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "model/rows.h"

#define COMM_SIZE 16
/* Ends the path of a mapping whose file has lost its name. */
#define DELETED_SUFFIX " (deleted)"

enum event_type {
	EVENT_OTHER,
	EVENT_SAMPLE,
	EVENT_BRANCHES,
	EVENT_SWITCH,
	EVENT_WAKEUP, /* `tid` has joined a run queue; it may be any thread of the machine */
	EVENT_MMAP,
	EVENT_COMM,
	EVENT_FORK,
	EVENT_EXIT,
	EVENT_NAMESPACES,
	EVENT_CGROUP,
	EVENT_MOVE,        /* of `tid` to another cgroup, from a source that sees only some */
	EVENT_KERNEL_CODE, /* a BPF function or a trampoline came or went */
	EVENT_BPF_LOAD,
	EVENT_GAP,  /* side-band events went missing; `lost` is 0 if their number is not known */
	EVENT_LOST, /* samples went missing */
	EVENT_THROTTLE, /* the kernel paused an event for sampling too fast */
	EVENT_CLOCK,    /* tells or changes the wall clock's distance from the events' clock */
	EVENT_ROUND,    /* everything up to its time has been told */
};

/* Where a thread is in its user code. Both are 0 if that is not known. */
struct user_place {
	uint64_t sp;
	uint64_t pc;
};

/* It means something only in a sample whose unit is UNIT_BYTES. */
struct page_fault {
	uint64_t address;
	uint64_t physical_address; /* 0 if it is not known */
	uint64_t page_bytes;       /* more than a page's usual size if it is a huge one */
};

struct sample_event {
	uint64_t pc;
	uint64_t period;
	uint64_t cgroup_id; /* 0 if the source does not say */
	bool in_kernel;
	bool in_guest;      /* its addresses are a virtual machine's, and not its process's */
	bool has_stack;     /* stacks were asked for */
	bool has_user_part; /* the source knows it to be no kernel thread */
	bool is_copy_short; /* the kernel copied less of the stack than it had room for */
	bool is_from_proc;  /* it was found asleep, and lacks most registers */
	bool is_user_chain_withheld; /* it was excluded, or is deferred */
	bool is_chain_from_lbr;      /* the user chain: true calls, but perhaps not all */
	uint64_t chain_cookie;       /* names the later record that has a deferred chain; or 0 */
	/* 64-bit words, innermost first: the pc, then return addresses found by frame pointers. */
	struct cursor kernel_chain;
	struct cursor user_chain;
	const struct registers *registers; /* of 64-bit user code, by DWARF number; may be NULL */
	struct cursor user_stack;          /* from the stack pointer up */
	struct user_place user_place;
	struct cursor walked; /* what a walker has made of the above, as in struct walk_ahead */
	struct cursor language_chain;    /* an interpreter's frames, as in lang/chain/chain.h */
	const char *thread_state;        /* in a snapshot, and never freed; else NULL */
	const struct values_row *values; /* of a probe's hit; may be NULL */
	struct page_fault fault;
	uint32_t stack_mark;
	uint32_t caller_mark;
	uint32_t site_roles;
};

/* Consecutive branches of one thread. The event's time is not before the last of them. */
struct branches_event {
	struct cursor records; /* in BTS's layout, and not yet filtered; may be empty */
	bool follows_gap;      /* branches of this thread before these went unrecorded */
	bool has_steady_maps; /* all of them ran under the mappings that hold at the event's time */
};

struct mmap_event {
	uint64_t start_pc;
	uint64_t len;
	uint64_t file_off;
	uint64_t device;
	uint64_t inode; /* 0 if there is a build-id instead, or if the kernel gives neither */
	struct build_id build_id;
	const char *path;
	bool is_moved_text;  /* an anonymous copy of that part of the file */
	bool is_shared;      /* MAP_SHARED; false if the kernel does not say */
	uint32_t generation; /* of the inode; 0 if it is not known */
};

/* Inode numbers; 0 where unknown. */
struct namespaces {
	uint32_t mnt;
	uint32_t pid;
	uint32_t cgroup;
};

struct event {
	enum event_type type;
	uint32_t pid; /* for branches, 0 if only the thread is known */
	uint32_t tid;
	uint32_t cpu;
	uint64_t time;
	uint64_t id;   /* the source's own name for whatever produced it */
	uint32_t kind; /* of a sample or of branches: an index into the source's kinds */
	union {
		struct sample_event sample;
		struct branches_event branches;
		struct mmap_event mmap;
		struct {
			const char *name;
			bool is_exec;
			bool may_be_exec; /* an old kernel reports an exec like a rename */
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
		bool is_inside; /* of a move: its new cgroup is sampled */
		uint32_t bpf_program_id;
		uint64_t lost;
		uint64_t wall_offset;
		bool keeps_exited; /* of a round: events may follow long after a thread's exit */
	};
};

struct event_sink {
	void (*take)(void *context, struct event *event);
	void *context;
};

static inline void event_send(struct event_sink sink, struct event *event)
{
	sink.take(sink.context, event);
}
