/* The bpf() system call. Functions that return -1 leave the cause in errno. All that is made here
 * lives only as long as its descriptor, or an event that it is attached to. */
#pragma once

#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>

int bpf_call(enum bpf_cmd command, union bpf_attr *attr);
/* Before Linux 5.11, maps and programs count as locked memory, of which even root has little. This
 * lifts the limit if we may. */
void bpf_lift_memory_limit(void);
/* Returns the descriptor of a map whose keys have 32 bits. */
int bpf_map_create(enum bpf_map_type type, const char *name, size_t value_size, size_t entries);
/* A NULL value deletes the key. */
int bpf_map_set(int map, uint32_t key, const void *value);
/* Returns the descriptor of a program for perf events. */
int bpf_program_load(const char *name, const struct bpf_insn *instructions, size_t count);
