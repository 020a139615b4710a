/* The rows of a profile. They refer to each other by index; 0 is unknown. A table holds equal rows
 * once, so a row does not change while a profile is recorded or read. After that, some passes of
 * the loader edit rows in place: lib/load/input.c says which, and in what order.
 * A row refers only to tables listed before its own in enum table, or to earlier rows of its own.
 * Times are nanoseconds since the Unix epoch. The numbers in the enums are stored in recordings:
 * add to them, and change none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t string_id;
typedef uint32_t row_id;

/* Rows are interned as bytes, so padding would make equal rows differ. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/* What was in force in a run, so that a report does not advise it. */
enum run_trait {
	RUN_SEES_PROCESSES = 1 << 0,  /* /proc is there, and CAP_SYS_PTRACE opens it */
	RUN_READS_ALL_FILES = 1 << 1, /* whatever their owner and mode */
	RUN_READS_DELETED_FILES = 1 << 2,
	RUN_HAS_SYSLOG = 1 << 3, /* the capability that shows the kernel's addresses */
	RUN_KEEPS_LINES = 1 << 4,
	RUN_HAS_ONE_PROCESS = 1 << 5, /* -p or -t chose it */
	RUN_HAS_PROBES = 1 << 6,
	RUN_HAS_SEVERAL_TARGETS = 1 << 7, /* processes, threads or cgroups */
	RUN_USES_PTRACE = 1 << 8,         /* and no perf events */
	RUN_FOLLOWS_MEMORY = 1 << 9,
	RUN_HAS_ONLY_SUMS = 1 << 10, /* pprof: its samples all bear the time of its start */
};

/* One run of the recorder on one machine. */
struct host_row {
	uint64_t start_time;
	uint64_t start_monotonic; /* the same instant on the machine's CLOCK_MONOTONIC */
	uint64_t traits;          /* bits of enum run_trait */
	string_id name;
	string_id kernel;
	string_id arch;
	string_id boot_id;
	uint32_t cpus;
	uint32_t recorder_pid;
};

enum weight_unit {
	UNIT_COUNT,       /* occurrences of the event */
	UNIT_NANOSECONDS, /* cpu-clock and task-clock */
	UNIT_CYCLES,      /* account rows say how much CPU time they took */
	UNIT_WAITING,     /* nanoseconds off the CPU */
	UNIT_BRANCH, /* one taken branch; its stack is the target, with the source as its parent */
	UNIT_BYTES,  /* that page faults made resident; page rows say which still are */
	UNIT_VALUE,  /* one of the values of a probe's hit, or of a sample in pprof */
};

/* --memory samples one fault in this many. A prime falls in step with few loops. */
#define FAULTS_FOR_EACH_SAMPLE 251
#define MEMORY_EVENT "memory"
/* The loader gives this event to the samples whose pages are PAGE_FILE. */
#define FILE_MEMORY_EVENT "file-memory"

struct event_row {
	uint64_t period;    /* 0 when sampled by frequency */
	uint32_t frequency; /* 0 when sampled by period */
	string_id name;
	uint32_t unit;         /* enum weight_unit */
	uint32_t user_only;    /* the kernel was not sampled */
	uint32_t stack_method; /* enum stack_method */
	uint32_t stack_bytes;  /* the size of the copy, if there is one */
	uint32_t kernel_only;
	uint32_t was_cycles;    /* the loader turned its weights from cycles into nanoseconds */
	string_id unit_name;    /* another tool's word for the unit, if `unit` has none */
	uint32_t has_fractions; /* its weights are in millionths */
};

/* The event of a profile that has nothing but counts. */
#define COUNTS_EVENT "samples"
#define MILLIONTHS 1000000
#define MILLIONTHS_NAME "millionths"

static inline bool event_counted_cycles(const struct event_row *event)
{
	return event->unit == UNIT_CYCLES || event->was_cycles;
}

static inline bool event_has_one_mode(const struct event_row *event)
{
	return event->user_only || event->kernel_only;
}

static inline bool event_is_clock_of_one_mode(const struct event_row *event)
{
	return event->unit == UNIT_NANOSECONDS && event_has_one_mode(event);
}

/* A stretch of a run and what went missing in it. The spans of a run do not overlap. */
struct span_row {
	uint64_t begin_time;
	uint64_t end_time;
	uint64_t lost_samples;
	uint64_t lost_records;     /* of mappings, forks and exits */
	uint64_t dropped_branches; /* for a kernel address */
	uint64_t branch_gaps;
	uint64_t detachments;     /* processes that the kernel stopped following */
	uint64_t skipped_samples; /* at most; the kernel does not run one BPF program within another
	                           */
	uint32_t throttles;       /* times the kernel paused an event for sampling too fast */
	row_id host;
};

/* Something that the recorder had to do without, and the fix, as one sentence for the user. */
struct note_row {
	row_id host;
	string_id text;
};

/* The IMAGE_UNKNOWN of a virtual machine's addresses. */
#define GUEST_PATH "[guest]"
/* These two are spelled as in perf. */
#define KERNEL_PATH "[kernel.kallsyms]"
#define UNKNOWN_NAME "[unknown]"

enum image_kind {
	IMAGE_UNKNOWN, /* the address was in no known mapping */
	IMAGE_FILE,
	IMAGE_VDSO,
	IMAGE_ANONYMOUS,
	IMAGE_KERNEL,
	IMAGE_MODULE,
	IMAGE_SOURCE, /* a source file of an interpreted language */
};

enum language_id {
	LANGUAGE_NATIVE,
	LANGUAGE_PYTHON,
	LANGUAGE_RUBY,
	LANGUAGE_PHP,
	LANGUAGE_JAVA,
	LANGUAGE_JS,
};

/* Why a sample of an interpreter or a VM has none of its language's frames. */
enum language_gap {
	LANGUAGE_GAP_NONE,
	LANGUAGE_GAP_UNKNOWN_BUILD, /* prof has no table for this version or kind of build */
	LANGUAGE_GAP_DENIED,        /* bpf() was refused */
	LANGUAGE_GAP_KERNEL,        /* the kernel lacks something that the program needs */
	LANGUAGE_GAP_EVENT,         /* a probe or a tracepoint, which takes no such program */
	LANGUAGE_GAP_EARLY,         /* prof had not yet told the program of the process */
	LANGUAGE_GAP_UNREADABLE,    /* the frames were not where, or what, the table says */
	LANGUAGE_GAP_NO_ROOT,       /* a stripped interpreter's state was not found in its memory */
	LANGUAGE_GAP_SHORTAGE,      /* of memory or descriptors, or too many such processes */
	LANGUAGE_GAP_NO_MEMORY,     /* prof may not read a VM's memory */
	/* With these two, a sample may have some of its language's frames. */
	LANGUAGE_GAP_CHANGED, /* its code may have been freed before it was read, or its VM ended */
	LANGUAGE_GAP_YOUNG,   /* V8 may have moved a function, and no chain tells what it was */
};

/* Why an image may lack names. */
enum image_gap {
	GAP_NONE,
	GAP_STRIPPED,    /* no full symbol table: exported functions at most */
	GAP_GONE,        /* it went away, or was replaced, before it could be read */
	GAP_DENIED,      /* the recorder lacked the privilege to open it */
	GAP_MALFORMED,   /* not ELF, damaged, or past a limit */
	GAP_STALLED,     /* reading it took too long */
	GAP_RESTRICTED,  /* the kernel hid its addresses */
	GAP_UNPROVEN,    /* imported, and no file here has a build-id that the recording gives */
	GAP_OVER_BUDGET, /* its container's other tables left no room for its own */
	GAP_DISPUTED,    /* different programs have its build-id, and nothing says which one ran */
	GAP_GIVEN,       /* another profiler named its code, and told nothing to find its file by */
};

/* The best that the files of an image offer for source lines, least first. */
enum line_source {
	LINES_UNKNOWN,   /* no file was read */
	LINES_STRIPPED,  /* debug information was removed, if there ever was any */
	LINES_NOT_BUILT, /* the compiler made none */
	LINES_GO_TABLE,  /* Go's own table, and no DWARF */
	LINES_DWARF,
	LINES_UNREADABLE, /* DWARF that prof tried to read, and could not */
};

enum image_flag {
	IMAGE_HAS_LINES = 1 << 0, /* they were taken from its line_source, as far as that has any */
	/* A reader sets these two, for its own search. */
	IMAGE_HAD_DEBUG_DIR = 1 << 1,
	IMAGE_HAS_STRIPPED_COPY = 1 << 2,
};

/* The IMAGE_ANONYMOUS of code that a perf map or a jitdump names. */
#define JIT_PATH "[jit]"

/* What made code at run time. */
enum jit_runtime {
	JIT_OTHER,
	JIT_NODE,
	JIT_HOTSPOT,
	JIT_OPENJ9,
	JIT_DOTNET,
	JIT_ERLANG,
	JIT_WASMTIME,
};

/* Why such code has no name. "Map" stands for a perf map or a jitdump. */
enum jit_gap {
	JIT_GAP_NONE,
	JIT_GAP_NO_MAP,
	JIT_GAP_NOT_LISTED,
	JIT_GAP_GONE, /* the process ended before prof could look */
	JIT_GAP_DENIED,
	JIT_GAP_NOT_A_FILE,
	JIT_GAP_OTHER_OWNER,
	JIT_GAP_STALE,
	JIT_GAP_TOO_LARGE,
	JIT_GAP_DAMAGED,
	JIT_GAP_STALLED,
	JIT_GAP_OVER_BUDGET,
	/* These are about asking a JVM for its map. */
	JIT_GAP_JVM_NOT_ASKED,
	JIT_GAP_JVM_NOT_READY,  /* it is gone, is no JVM, or ignores the signal; nothing was done */
	JIT_GAP_JVM_DISABLED,   /* nothing was done */
	JIT_GAP_JVM_DENIED,     /* no trigger file or no signal was possible */
	JIT_GAP_JVM_UNANSWERED, /* it may have printed a thread dump instead */
	JIT_GAP_JVM_REFUSED,
	JIT_GAP_JVM_WROTE_NONE,
	/* Too many samples waited, as for a large program's tables, for this one to wait too. */
	JIT_GAP_EARLY,
	JIT_GAP_INHERITED, /* a forebear has a map, which is not proven to describe the code */
	JIT_GAP_NOT_LEFT,  /* of a perf.data file: no map on the reader's machine is proven */
};

/* A file whose executable segments differ in bias has a row for each. */
struct image_row {
	uint64_t bias;      /* link-time address minus file offset, modulo 2^64 */
	string_id path;     /* as its process saw it; "[kernel.kallsyms]", "[vdso]", "[ext4]" */
	string_id build_id; /* lower-case hex */
	uint32_t kind;      /* enum image_kind */
	uint32_t gap;       /* enum image_gap */
	uint32_t has_bias;  /* 0: the program headers were never read */
	uint32_t debuglink_crc;
	string_id debuglink; /* the name in .gnu_debuglink */
	string_id origin;    /* where the names came from, for the user; see load/namesakes.h too */
	string_id go_id;     /* Go's own build id, if there is no GNU one */
	uint32_t layout_sum; /* these three are a struct fingerprint */
	uint32_t code_sum;
	uint32_t dwarf_sum;
	uint32_t names_sum; /* of its full table of names; only to keep two programs' rows apart */
	uint32_t line_source; /* enum line_source */
	uint32_t flags;       /* enum image_flag */
	string_id refused;    /* "PATH has WHAT": a file with its build-id, of another program */
	uint32_t jit_runtime; /* enum jit_runtime */
	uint32_t jit_gap;     /* enum jit_gap */
	uint32_t language; /* enum language_id, of a source file or of an interpreter's own file */
	string_id release; /* of an interpreter: "Python 3.11.2" */
	/* Files with parts of its DWARF that were not found: the first one's path, and their
	 * number. */
	string_id missing_dwarf;
	uint32_t missing_dwarf_count;
};

/* The start of a function row that stands for inlined code, which has no bounds of its own. */
#define INLINED_START_OFF UINT64_MAX
/* Likewise, of one that stands for all generated code without a name. */
#define GENERATED_START_OFF (UINT64_MAX - 1)
/* Likewise, of one that another profiler named without its bounds. */
#define UNKNOWN_START_OFF (UINT64_MAX - 2)

/* Without a name, it only groups the addresses of one function. */
struct function_row {
	uint64_t start_off;
	uint64_t size;
	row_id image;
	string_id name; /* mangled */
};

/* A place in the source. Where `function` was inlined, `caller` is the place of that call. */
struct line_row {
	row_id caller;
	string_id function; /* mangled */
	string_id file;
	uint32_t line;
};

/* `off` is a file offset; an offset from the start of the text for the kernel and its modules; a
 * run-time address for anonymous and unknown memory, and for a kernel with GAP_RESTRICTED; and 0
 * in a source file. */
struct frame_row {
	uint64_t off;
	row_id image;
	row_id function;
	uint32_t is_return; /* off is a return address less one, so it lies in the call */
	row_id line;
	uint32_t is_unplaced; /* native, and called by any one of the language's frames above it */
	uint32_t ticket;      /* of generated code whose name may follow: see tickets.h */
};

/* `frame` is the innermost frame, and `parent` the stack of its callers. */
struct stack_row {
	row_id parent;
	row_id frame;
};

/* A group of tasks on one host, such as a cgroup. Whether it is a container, and which, is often
 * known only after its first samples, so that is left to label rows. */
struct container_row {
	row_id host;
	uint32_t serial; /* unique in its run; 0 is everything outside containers */
};

#define CID_UNKNOWN UINT32_MAX

/* A group's latest label holds. A group that has neither a name nor an owner is outside
 * containers, and has the cid of its host's group 0; its label tells only its cgroup and limit. */
struct label_row {
	uint64_t time;
	uint64_t memory_limit; /* with --memory: the tightest at or above its cgroup; 0: none */
	row_id container;
	row_id owner; /* the container that it is a part of, whose label holds instead; or 0 */
	uint32_t cid;
	string_id name;
	string_id runtime_id;
	string_id pod;
	string_id image;
	string_id cgroup;
	uint32_t limit_millicores; /* the tightest at or above its cgroup; 0: none */
	uint32_t has_exited;
	string_id limit_cgroup; /* whose limit that is, if it is above its own */
	uint32_t reserved;
};

enum usage_flag {
	USAGE_HAS_QUEUE = 1 << 0,
	USAGE_HAS_RSS = 1 << 1,
};

/* What a group's counters did up to `time`. A row has what its CPU limit did since the previous
 * such row, or else the figures that its flags name, over `span_ns`. */
struct usage_row {
	uint64_t time;
	uint64_t periods;
	uint64_t throttled_periods;
	uint64_t throttled_ns;
	uint64_t span_ns;
	uint64_t queued_ns;  /* its threads could have run, but had no CPU */
	uint64_t rss_change; /* in two's complement */
	uint64_t rss_bytes;
	row_id container;
	uint32_t flags; /* enum usage_flag */
};

/* Whose CPU time an account has. */
enum account_scope {
	ACCOUNT_TARGET,    /* the tasks or cgroups that the run follows */
	ACCOUNT_CPUS,      /* everything that ran on the run's CPUs */
	ACCOUNT_CONTAINER, /* one container, with its parts */
};

/* The CPU time that the kernel accounted after one time and up to another, and the weight of the
 * samples that were taken of it. A sample stands for a part of that time, by its weight. The
 * accounts of one scope and container do not overlap. */
struct account_row {
	uint64_t begin_time;
	uint64_t end_time;
	uint64_t cpu_ns;
	uint64_t weight;
	uint64_t missed_ns;  /* of cpu_ns: between threads' last samples and their ends */
	row_id container;    /* the host's group 0, unless the scope is a container */
	row_id event;        /* of the samples; a run has accounts for one */
	uint32_t scope;      /* enum account_scope */
	uint32_t is_partial; /* the profile holds only some of those samples */
	uint32_t is_rough;   /* cpu_ns lacks what many threads took to exit */
	uint32_t is_cut;     /* it has no samples, and a window of time took only a part of it */
};

enum page_state {
	PAGE_ANONYMOUS = 1,
	PAGE_FILE, /* or shared memory */
	PAGE_FREED,
};

/* What a check found of a sampled fault's page. It is resident if it has been found, and not freed.
 * The sample may be in an earlier segment or file. */
struct page_row {
	uint64_t page;
	uint64_t state; /* enum page_state */
};

/* As many as a marker can have. */
#define MAX_VALUES 12
#define VALUE_FORM_BITS 4

enum value_form {
	VALUE_NONE,
	VALUE_UNKNOWN,  /* the hit did not hold it */
	VALUE_REGISTER, /* nothing declares a function's types, so it is the whole register */
	VALUE_UNSIGNED,
	VALUE_SIGNED,
	VALUE_FLOAT,
	VALUE_DOUBLE,
};

/* The arguments of a probe's hit, or its result. See hit_values.h. */
struct values_row {
	uint64_t bits[MAX_VALUES];
	uint64_t forms; /* an enum value_form for each, the first in the lowest bits */
	uint64_t is_result;
};

/* An exec, a rename or a move makes a new row. */
struct task_row {
	row_id container;
	uint32_t pid;
	uint32_t tid;
	uint32_t inner_pid; /* in the task's own pid namespace */
	string_id comm;
	string_id cgroup;
};

/* Why the walk up a stack ended. */
enum walk_end {
	WALK_NOT_TRIED, /* stacks were off */
	WALK_COMPLETE,
	WALK_FRAME_POINTERS, /* the kernel's chain of frame pointers, which proves nothing */
	WALK_SPLICED,        /* whole; beyond the copy it follows proven frame pointers */
	WALK_COPY_EXHAUSTED, /* the stack is deeper than the copy of it */
	WALK_NO_RULE,        /* code with no rule and no frame pointer */
	WALK_IMAGE_MISSING,  /* the file with the rules could not be read */
	WALK_NO_PROGRESS,    /* a rule led nowhere, or to an address outside all code */
	WALK_NO_COPY, /* the kernel could not read the stack: an exec, an exit or a page fault */
	WALK_TOO_DEEP,
	WALK_TOO_SLOW,     /* its unwind tables took more steps than one walk may */
	WALK_OUT_OF_REACH, /* it goes on where no copy would reach, as on another stack */
	WALK_UNPROVEN,     /* whole, unless a frame pointer on the way skipped a caller */
	WALK_JVM_UNFRAMED, /* cut at a method that HotSpot compiled without a frame pointer */
	WALK_GO_UNFRAMED,  /* lacks only the caller of a Go function that switches stacks */
	WALK_NEEDS_STOP,   /* it was found asleep, and /proc did not tell enough */
};

/* Stands in for the missing callers of a cut stack. */
#define CUT_FRAME_NAME "[cut]"

/* How an event's stacks were taken. */
enum stack_method {
	METHOD_UNKNOWN,
	METHOD_NONE,
	METHOD_FRAME_POINTERS,
	METHOD_COPY,
	METHOD_CAPPED_COPY, /* the rings had no room for a larger one */
	METHOD_LBR,         /* the CPU's records of calls, in a perf.data */
};

static inline bool event_takes_copies(const struct event_row *event)
{
	return event->stack_method == METHOD_COPY || event->stack_method == METHOD_CAPPED_COPY;
}

/* The most that the kernel copies of a stack. */
#define MAX_STACK_BYTES 65528

/* The weight of a sample that is not running is the time that its thread stayed off the CPU. */
enum thread_state {
	STATE_RUNNING,
	STATE_RUNNABLE, /* preempted, throttled, or woken and not yet running */
	STATE_BLOCKED,
};

enum wait_reason {
	REASON_NONE, /* it is no wait */
	REASON_CPU,  /* these two are for STATE_RUNNABLE, and the others for STATE_BLOCKED */
	REASON_THROTTLED,
	REASON_LOCK,
	REASON_DISK,
	REASON_NETWORK,
	REASON_TIMER,
	REASON_POLL,
	REASON_OTHER,
	REASON_COUNT,
};

enum branch_kind {
	BRANCH_UNKNOWN, /* no branch, or its code could not be read */
	BRANCH_JUMP,
	BRANCH_CALL,
	BRANCH_RETURN,
};

/* What a probe's hit means for a call; see open_calls.h. */
enum site_role {
	SITE_ENTRY = 1 << 0,
	SITE_RETURN = 1 << 1,
	SITE_SHARED_RETURN = 1 << 2, /* of a tail call's target, which has other callers too */
	SITE_JUMP_TO_TARGET = 1 << 3,
	SITE_ARRIVAL = 1 << 4, /* such a target's first instruction */
	SITE_JUMP_TO_ENTRY = 1 << 5,
	SITE_JUMP_AWAY = 1 << 6,         /* to code without probes */
	SITE_RESTART = 1 << 7,           /* a jump to the entry that is no new call */
	SITE_NOT_TAKEN = 1 << 8,         /* what follows a conditional one of these jumps */
	SITE_PANIC = 1 << 9,             /* a goroutine starts to unwind */
	SITE_IN_GOROUTINE = 1 << 10,     /* the caller's mark is the goroutine */
	SITE_HAS_TRAMPOLINE = 1 << 11,   /* the returns come from the kernel's return probe */
	SITE_HAS_UNSEEN_EXITS = 1 << 12, /* on an entry: some exits have no site */
	SITE_BEFORE_RESTORE = 1 << 13,   /* the preserved registers are not the caller's */
	SITE_BEFORE_RESULT = 1 << 14,    /* the result may not be in its register yet */
	SITE_UNSELECTED = 1 << 15,       /* hit by a thread, or on a CPU, that was not asked for */
	SITE_IN_LATE_THREAD = 1 << 16,   /* hit by a thread that ran for a while without probes */
};

struct sample {
	uint64_t time;
	uint64_t weight; /* in the event's unit */
	row_id event;
	row_id task;
	row_id stack;
	uint32_t cpu;
	uint32_t walk_end;     /* enum walk_end */
	uint32_t state;        /* enum thread_state */
	string_id arguments;   /* a thread's state; in older recordings, a hit's values as text */
	uint32_t stack_mark;   /* pairs an entry with its return; see probe/call_marks.h */
	uint32_t branch;       /* enum branch_kind */
	uint32_t follows_gap;  /* branches of its thread before it went unrecorded */
	uint32_t caller_mark;  /* tells apart the calls that share a stack_mark */
	uint32_t site_roles;   /* enum site_role */
	uint32_t language_gap; /* enum language_gap */
	row_id values;
	uint64_t page;        /* of a fault: an id that no other run has */
	uint64_t is_estimate; /* a runnable wait whose wake-up was not seen, but worked out */
	uint64_t count;       /* of the samples that an input had summed into it; 0 is one */
	/* These are not stored. The loader gives them to each wait: see load/explain_waits.h. */
	uint64_t whole_wait; /* the weight of all its parts, which have one state */
	uint32_t reason;     /* enum wait_reason */
	uint32_t is_idle;    /* it waits for work or for time to pass, and nothing holds it up */
};

static inline uint64_t sample_count(const struct sample *sample)
{
	return sample->count ? sample->count : 1;
}

#pragma GCC diagnostic pop
