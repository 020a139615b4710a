/* A build-id is only a claim: Bazel gives one to all Go programs, and any linker takes a fixed one.
 * This tells such programs apart, by what strip and objcopy leave as it is. It can show that two
 * files are of different programs, never that they are of the same. */
#pragma once

#include "elf_mini.h"

/* Each is a checksum, or 0 if the file lacks that part. Recordings store them, so what goes into
 * them must never change: docs/format.md defines it. */
struct fingerprint {
	uint32_t layout; /* where code and data lie, which a debug file says too */
	uint32_t code;
	uint32_t dwarf;
};

struct known_function {
	uint64_t vaddr;
	char *name;
	bool is_local; /* known to be, so that `strip -x` removes it */
};

/* What is known of a program. A zeroed one knows nothing, and so fits every file. */
struct evidence {
	struct fingerprint fingerprint;
	VEC(struct known_function) functions;
};

/* It reads a bounded sample of each part, and all of Go's table. */
struct fingerprint fingerprint_of(struct elf *elf);

/* The file's fingerprint, and a sample of the functions that it lists. */
struct evidence evidence_of(struct elf *elf);
/* Copies the name. */
void evidence_add_function(struct evidence *evidence, uint64_t vaddr, struct cursor name,
                           bool is_local);
/* What shows that the file is of another program, such as "other code"; or NULL. */
const char *evidence_against(struct evidence *evidence, struct elf *elf);
/* The same, by the evidence of a file that is at hand. */
const char *evidence_between(struct elf *program, struct elf *elf);
void evidence_deinit(struct evidence *evidence);

#define auto_evidence __attribute__((cleanup(evidence_deinit)))
