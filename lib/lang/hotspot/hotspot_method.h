/* A Java method's names and lines. */
#pragma once

#include "lang/hotspot/hotspot_layout.h"

#define NO_SOURCE "[no source]"

struct java_method {
	struct fact fact;
	uint64_t names_key; /* equal for equal names and files */
	uint64_t bytecode;  /* its address */
	uint32_t bytecode_size;
	uint32_t first_line;
	struct code_details details; /* its lines by bytecode index */
	const char *file;            /* it lies after the name */
	char name[];
};

/* For a job. NULL unless there is a method at the address. */
struct fact *java_method_read(const struct vm_build *build, const struct memory *memory,
                              uint64_t address);
