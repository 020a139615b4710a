/* The fuzz targets (docs/hacking.md), and what they share. */
#pragma once

#include <stdlib.h>

#include "base/buffer.h"
#include "elf_mini.h"

/* The option that chooses a target. libFuzzer leaves options with two dashes alone. */
#define TARGET_OPTION "--target="

/* A promise of a parser that no sanitizer can check. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

void fuzz_demangle(struct cursor input);
void fuzz_dwarf(struct cursor input);
void fuzz_elf(struct cursor input);
void fuzz_go(struct cursor input);
void fuzz_http(struct cursor input);
void fuzz_interpreter(struct cursor input);
void fuzz_jit(struct cursor input);
void fuzz_json(struct cursor input);
void fuzz_kernel(struct cursor input);
void fuzz_input(struct cursor input);
void fuzz_proc(struct cursor input);
void fuzz_recording(struct cursor input);
void fuzz_unwind(struct cursor input);
void fuzz_vm(struct cursor input);
void fuzz_xz(struct cursor input);
void fuzz_zstd(struct cursor input);

/* libFuzzer's interface, which replay.c calls too. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

/* Reads all of a string, so that ASan sees one that is unterminated or freed. Takes NULL. */
void touch_text(const char *text);
/* False if the input is no ELF file; else the caller releases `ret`. */
bool open_elf(struct cursor input, struct elf *ret);
/* Calls `visit` for a bounded number of addresses, spread over the file's code. */
void each_code_address(const struct elf *elf, void (*visit)(void *context, uint64_t vaddr),
                       void *context);

#define SCRATCH_FILE "input"

/* Makes a new directory the working one and the home, until the program exits. */
void scratch_enter(void);
int scratch_root(void);
/* Replaces the content of SCRATCH_FILE, and lends a descriptor that is at its start. */
int scratch_fill(struct cursor content);
/* Gives SCRATCH_FILE more names, up to a NULL, for parsers that open files by themselves. */
void scratch_link(const char *const *paths);
