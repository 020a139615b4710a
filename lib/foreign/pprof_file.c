#include "foreign/pprof_file.h"

#include "base/number.h"
#include "foreign/given_rows.h"

#define MAX_PPROF_BYTES (512 * MIB)
#define MAX_MESSAGES (1U << 24)
/* No message has so many, and the limit keeps a short file from standing for much memory. */
#define MAX_REPEATS (1U << 17)
#define READ_STEP_BYTES MIB

static bool take_field(struct cursor *message, struct proto_field *ret)
{
	uint64_t key = cur_uleb(message);

	*ret = (struct proto_field){ .number = key >> WIRE_TYPE_BITS,
		                     .type = key % (1 << WIRE_TYPE_BITS) };
	if (ret->type == WIRE_VARINT)
		ret->value = cur_uleb(message);
	else if (ret->type == WIRE_BYTES)
		ret->bytes = cur_slice(message, cur_uleb(message));
	else if (ret->type == WIRE_FIXED_64 || ret->type == WIRE_FIXED_32)
		cur_take(message, ret->type == WIRE_FIXED_64 ? 8 : 4);
	else
		cur_fail(message);
	return !message->failed && ret->number;
}

static bool is_field_of_profile(const struct proto_field *field)
{
	bool holds_bytes = field->number <= STRING_TABLE || field->number == PERIOD_TYPE;

	/* Comments may be packed. */
	return field->number == COMMENT ||
	       (field->number < PROFILE_FIELD_END &&
	        field->type == (holds_bytes ? WIRE_BYTES : WIRE_VARINT));
}

/* Some text parses as a few fields too, but it has no control byte below the bell. */
bool pprof_file_starts(struct cursor start)
{
	struct proto_field field;
	bool is_binary = false;

	for (struct cursor rest = start; rest.left && !is_binary;)
		is_binary = cur_u8(&rest) < '\a';
	for (int i = 0; i < 3; i++) {
		if (!take_field(&start, &field) || !is_field_of_profile(&field))
			return false;
	}
	return is_binary;
}

bool pprof_next_field(struct pprof_file *file, struct cursor *message, struct proto_field *ret)
{
	if (!message->left)
		return false;
	file->is_damaged |= !take_field(message, ret);
	return !file->is_damaged;
}

struct proto_numbers pprof_numbers(struct pprof_file *file, struct cursor message)
{
	struct proto_numbers numbers = { 0 };

	for (struct proto_field field; pprof_next_field(file, &message, &field);) {
		if (field.number < INNER_FIELD_END)
			numbers.of[field.number] = field.value;
	}
	return numbers;
}

void pprof_repeated(struct pprof_file *file, struct cursor message, unsigned number,
                    number_list *list)
{
	list->len = 0;
	for (struct proto_field field; pprof_next_field(file, &message, &field);) {
		if (field.number != number)
			continue;
		if (field.type == WIRE_VARINT)
			vec_push(list, field.value);
		while (field.bytes.left && list->len <= MAX_REPEATS)
			vec_push(list, cur_uleb(&field.bytes));
		file->is_damaged |= field.bytes.failed || list->len > MAX_REPEATS;
	}
}

struct cursor pprof_text(struct pprof_file *file, uint64_t index)
{
	if (index < file->lists[STRING_TABLE].len)
		return file->lists[STRING_TABLE].items[index];
	file->is_damaged = true;
	return cur_of_text("");
}

string_id pprof_string(struct pprof_file *file, struct profile *profile, uint64_t index)
{
	struct cursor text = pprof_text(file, index);

	if (text.left && !file->strings[index])
		file->strings[index] = given_string(profile, text);
	return text.left ? file->strings[index] : 0;
}

struct proto_numbers pprof_find(struct pprof_file *file, enum profile_field list, uint64_t id)
{
	const struct proto_numbers *found = id ? map_get(&file->by_id[list], id) : NULL;

	file->is_damaged |= id && !found;
	return found ? *found : (struct proto_numbers){ 0 };
}

static void index_by_id(struct pprof_file *file, enum profile_field list)
{
	vec_each(message, &file->lists[list]) {
		struct proto_numbers numbers = pprof_numbers(file, *message);
		auto_free void *earlier = map_put(&file->by_id[list], numbers.of[MESSAGE_ID],
		                                  xmemdup(&numbers, sizeof(numbers)));

		/* As in two files that were joined. */
		file->is_damaged |= earlier != NULL;
	}
}

static int refuse_size(const char *name, struct error *err)
{
	err_set(err, 0, "%s is too large", name);
	return err_fix(err, "pprof may have 512 MiB unzipped, and 16 million messages");
}

static int read_whole(struct stream *stream, const char *name, struct cursor *ret,
                      struct error *err)
{
	size_t wanted = 0;

	do {
		wanted += READ_STEP_BYTES;
		*ret = stream_peek(stream, wanted);
		if (stream_refuse_bomb(stream, name, err) < 0)
			return -1;
		if (ret->left > MAX_PPROF_BYTES)
			return refuse_size(name, err);
	} while (ret->left >= wanted);
	return stream_check_end(stream, name, err);
}

int pprof_file_init(struct pprof_file *file, struct stream *stream, const char *name,
                    struct error *err)
{
	struct cursor content;
	size_t messages = 0;

	*file = (struct pprof_file){ 0 };
	if (read_whole(stream, name, &content, err) < 0)
		return -1;
	file->checksum = (uint32_t)crc32_z(0, content.at, content.left);
	for (struct proto_field field; pprof_next_field(file, &content, &field);) {
		if (++messages > MAX_MESSAGES)
			return refuse_size(name, err);
		if (field.number >= PROFILE_FIELD_END)
			continue;
		file->is_damaged |= !is_field_of_profile(&field);
		file->numbers[field.number] = field.value;
		if (field.type == WIRE_BYTES)
			vec_push(&file->lists[field.number], field.bytes);
	}
	file->is_damaged |= pprof_text(file, 0).left != 0;
	file->strings = xcalloc(file->lists[STRING_TABLE].len, sizeof(*file->strings));
	index_by_id(file, MAPPING);
	index_by_id(file, FUNCTION);
	return pprof_file_check(file, name, err);
}

int pprof_file_check(const struct pprof_file *file, const char *name, struct error *err)
{
	if (!file->is_damaged)
		return 0;
	err_set(err, 0, "%s is pprof, but damaged or cut short", name);
	return err_fix(err, "fetch or copy it again, as a binary file");
}

void pprof_file_deinit(struct pprof_file *file)
{
	for (size_t i = 0; i < PROFILE_FIELD_END; i++) {
		vec_free(&file->lists[i]);
		map_free_values(&file->by_id[i]);
	}
	free(file->strings);
}
