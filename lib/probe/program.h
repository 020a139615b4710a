/* The file that probes are defined on, opened as a target process sees it. */
#pragma once

#include "probe/probe.h"
#include "symbol/debug_files.h"

struct program {
	struct ns_home home;
	struct ns_root target; /* NS_NO_ROOT in our own mount namespace */
	char *path;            /* absolute */
	int fd;
	struct elf elf; /* with its sections */
	uint32_t crc;   /* only if it has no build-id */
};

/* For --target-ns. Gives the process's directory in /proc. */
int program_open_target(const struct ns_home *home, uint64_t pid, struct ns_root *ret_root,
                        struct error *err);
/* A `file` without a slash is looked for among the target's mappings. Release the program after a
 * failure too. */
int program_open(struct program *program, uint32_t target_pid, const char *file, struct error *err);
void program_deinit(struct program *program);

#define auto_program __attribute__((cleanup(program_deinit)))

/* Appends a probe without sites. It takes over the name. */
struct probe *program_new_probe(const struct program *program, char *name, enum probe_kind kind,
                                probe_list *probes);
bool program_has_code_at(const struct program *program, uint64_t vaddr);
int program_add_site(const struct program *program, uint64_t vaddr, struct probe *probe,
                     struct error *err);
