/* A loaded copy of Go's table, and where its parts lie. go_table.h has the functions on it. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

/* Each is named after the first release that wrote it. */
enum go_format {
	GO_1_2,
	GO_1_16,
	GO_1_18,
	GO_1_20,
};

struct go_table {
	struct buffer bytes;
	uint32_t function_count;
	enum go_format format;
	uint16_t machine;
	uint8_t pc_quantum;
	uint8_t word_size;
	uint64_t table_vaddr;
	uint64_t text_vaddr; /* what entries count from; 0 before Go 1.18 */
	/* Where the parts start in `bytes`. */
	uint64_t names_off;
	uint64_t units_off;
	uint64_t files_off;
	uint64_t values_off;
	uint64_t index_off;
	uint64_t records_off;
	/* For each function, how far into it the frame pointer has been saved; 0 if it is not
	 * known to be. Empty if no function saves it. */
	VEC(uint8_t) frame_pointer_saved_at;
	struct buffer inline_trees; /* empty until go_table_load_inlines */
};
