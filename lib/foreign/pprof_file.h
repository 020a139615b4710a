/* The messages of a pprof file. They may come in any order and refer to each other, so the file is
 * held whole. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "codec/pprof_fields.h"
#include "model/profile.h"
#include "store/stream.h"

/* prof uses no field of an inner message with a higher number. */
#define INNER_FIELD_END 7

struct proto_field {
	uint64_t number;
	uint64_t value;      /* of a varint */
	struct cursor bytes; /* of a text, a message or a packed list */
	enum wire_type type;
};

/* The varints of one message, by their fields' numbers. */
struct proto_numbers {
	uint64_t of[INNER_FIELD_END];
};

typedef VEC(uint64_t) number_list;

struct pprof_file {
	VEC(struct cursor) lists[PROFILE_FIELD_END]; /* by field: its messages or texts */
	uint64_t numbers[PROFILE_FIELD_END];         /* by field: its varint */
	struct map by_id[PROFILE_FIELD_END];         /* by field: the proto_numbers of each id */
	string_id *strings; /* for each text: the profile's, once it is used */
	uint32_t checksum;
	bool is_damaged; /* sticky, as a cursor's failure is */
};

bool pprof_file_starts(struct cursor start);
/* The file borrows the stream's bytes. It must be released after a failure too. */
int pprof_file_init(struct pprof_file *file, struct stream *stream, const char *name,
                    struct error *err);
int pprof_file_check(const struct pprof_file *file, const char *name, struct error *err);
void pprof_file_deinit(struct pprof_file *file);

/* Takes a message's next field. False at its end. */
bool pprof_next_field(struct pprof_file *file, struct cursor *message, struct proto_field *ret);
struct proto_numbers pprof_numbers(struct pprof_file *file, struct cursor message);
/* Fills the list with the varints of a repeated field, packed or not. */
void pprof_repeated(struct pprof_file *file, struct cursor message, unsigned number,
                    number_list *list);
struct cursor pprof_text(struct pprof_file *file, uint64_t index);
/* The same text in the profile, which must be the same in every call. */
string_id pprof_string(struct pprof_file *file, struct profile *profile, uint64_t index);
/* The mapping or function with this id. All is 0 for the id 0. */
struct proto_numbers pprof_find(struct pprof_file *file, enum profile_field list, uint64_t id);
