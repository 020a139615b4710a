#include "lang/v8/v8_heap.h"

/* A string's type is below this, and tells its form. */
#define FIRST_OTHER_TYPE 128
#define FORM_BITS 7
#define IS_ONE_BYTE 8
#define HAS_NO_POINTER 16 /* of an external string */
#define MAX_PIECES 4096
#define MAX_PENDING_PIECES 64
#define PIECE_UNITS (128 * KIB)

enum string_form {
	FORM_FLAT,
	FORM_PAIR,
	FORM_EXTERNAL,
	FORM_SLICE,
	FORM_ALIAS = 5,
};

struct piece {
	uint64_t string;
	uint64_t first;
	uint64_t length;
};

uint64_t v8_field(struct v8_heap heap, uint64_t object, uint64_t offset)
{
	return v8_is_object(object) ? memory_word(heap.memory, object - V8_TAG + offset) : 0;
}

unsigned v8_type(struct v8_heap heap, uint64_t object)
{
	uint64_t map = v8_field(heap, object, 0);
	uint16_t type;

	if (!v8_is_object(map) ||
	    !heap.memory->read(heap.memory, map - V8_TAG + heap.at[MAP_TYPE], &type, sizeof(type)))
		return NO_TYPE;
	return type;
}

bool v8_is_moving(struct v8_heap heap, uint64_t word)
{
	return v8_is_object(word) && v8_type(heap, word) == NO_TYPE;
}

uint64_t v8_read_function_key(struct v8_heap heap, uint64_t shared)
{
	uint32_t first = heap.at[SHARED_SCRIPT];
	uint32_t number_at = heap.at[SHARED_FLAGS] + NUMBER_AFTER_FLAGS;
	auto_buffer struct buffer storage = { 0 };
	struct cursor fields =
		memory_read(heap.memory, shared - V8_TAG, number_at + sizeof(uint32_t), &storage);
	struct cursor script = cur_from(fields, first);
	struct cursor number = cur_from(fields, number_at);
	uint64_t id =
		v8_field(heap, cur_u64(&script), heap.at[SCRIPT_LINE_ENDS] + ID_AFTER_LINE_ENDS);

	return fields.failed ? 0 : v8_function_key(shared, id ^ cur_u32(&number));
}

struct cursor v8_read_bytes(struct v8_heap heap, uint64_t array, size_t most,
                            struct buffer *storage)
{
	unsigned type = v8_type(heap, array);
	uint32_t length = (uint32_t)v8_small_integer(v8_field(heap, array, ARRAY_LENGTH_AT));

	if ((type != heap.at[TYPE_BYTES] && (!type || type != heap.at[TYPE_TRUSTED_BYTES])) ||
	    length > most)
		return cur_make(NULL, 0);
	return memory_read(heap.memory, array - V8_TAG + ARRAY_ITEMS_AT, length, storage);
}

static uint64_t length_of(struct v8_heap heap, uint64_t string)
{
	return memory_uint(heap.memory, string - V8_TAG + heap.at[STRING_LENGTH], sizeof(uint32_t));
}

struct string_reader {
	struct v8_heap heap;
	void (*take)(void *context, struct cursor units, size_t width);
	void *context;
	struct piece pending[MAX_PENDING_PIECES]; /* the last is next */
	size_t count;
};

static bool take_units(struct string_reader *reader, uint64_t address, struct piece piece,
                       size_t width)
{
	auto_buffer struct buffer storage = { 0 };

	for (uint64_t done = 0; done < piece.length; done += PIECE_UNITS) {
		struct cursor units =
			memory_read(reader->heap.memory, address + (piece.first + done) * width,
		                    min_u64(piece.length - done, PIECE_UNITS) * width, &storage);

		if (units.failed)
			return false;
		reader->take(reader->context, units, width);
	}
	return true;
}

static bool postpone(struct string_reader *reader, struct piece piece)
{
	if (reader->count == MAX_PENDING_PIECES)
		return false;
	reader->pending[reader->count] = piece;
	reader->count += piece.length > 0;
	return true;
}

/* A slice's parent is never a pair, so a piece of a pair starts where that does. */
static bool read_piece(struct string_reader *reader, struct piece piece)
{
	struct v8_heap heap = reader->heap;
	unsigned type = v8_type(heap, piece.string);
	size_t width = type & IS_ONE_BYTE ? 1 : 2;

	if (type >= FIRST_OTHER_TYPE)
		return false;
	if ((type & FORM_BITS) == FORM_FLAT)
		return take_units(reader, piece.string - V8_TAG + heap.at[STRING_TEXT], piece,
		                  width);

	uint64_t first = v8_field(heap, piece.string, heap.at[STRING_TEXT]);
	uint64_t second = v8_field(heap, piece.string, heap.at[STRING_TEXT] + V8_WORD);
	uint64_t in_first;

	switch (type & FORM_BITS) {
	case FORM_EXTERNAL:
		return !(type & HAS_NO_POINTER) && take_units(reader, second, piece, width);
	case FORM_SLICE:
		piece.first += (uint32_t)v8_small_integer(second);
		return postpone(reader, (struct piece){ first, piece.first, piece.length });
	case FORM_PAIR:
		in_first = min_u64(length_of(heap, first), piece.length);
		return postpone(reader, (struct piece){ second, 0, piece.length - in_first }) &&
		       postpone(reader, (struct piece){ first, piece.first, in_first });
	default:
		return postpone(reader, (struct piece){ first, piece.first, piece.length });
	}
}

bool v8_read_string(struct v8_heap heap, uint64_t string, uint64_t most,
                    void (*take)(void *context, struct cursor units, size_t width), void *context)
{
	struct string_reader reader = { heap, take, context, .count = 1 };

	reader.pending[0] = (struct piece){ string, 0, min_u64(length_of(heap, string), most) };
	for (size_t pieces = 0; reader.count; pieces++) {
		if (pieces == MAX_PIECES || !read_piece(&reader, reader.pending[--reader.count]))
			return false;
	}
	return true;
}

static bool is_surrogate(uint64_t unit, uint32_t first)
{
	return unit >= first && unit < first + 0x400;
}

static void put_units(void *out, struct cursor units, size_t width)
{
	while (units.left) {
		uint64_t point = cur_uint(&units, width);
		struct cursor rest = units;
		uint64_t next = cur_uint(&rest, width);

		if (is_surrogate(point, 0xd800) && is_surrogate(next, 0xdc00)) {
			point = 0x10000 + ((point - 0xd800) << 10) + (next - 0xdc00);
			units = rest;
		}
		buffer_put_utf8(out, point ? (uint32_t)point : ' ');
	}
}

bool v8_put_string(struct v8_heap heap, uint64_t string, struct buffer *out)
{
	unsigned type = v8_type(heap, string);

	if (!v8_is_object(string) || (type >= FIRST_OTHER_TYPE && type != NO_TYPE))
		return true;
	return v8_read_string(heap, string, MAX_NAME_BYTES, put_units, out);
}
