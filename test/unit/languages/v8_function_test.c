/* A JavaScript function that is read while the collector moves one of its parts. What is read is
 * kept for good, so it must be right or be refused. */
#include "lang/v8/v8_function.h"

#include "check.h"

#define BASE 0x100000
#define OBJECT_WORDS 16
#define ONE_BYTE_STRING 8
#define OTHER_TYPE 131
#define SMALL(number) ((uint64_t)(number) << 32)
#define SCOPE_WITH_OWN_NAME (1 << 12)

enum part {
	SHARED,
	BYTECODE,
	SCOPE,
	NAME,
	SCRIPT,
	FILE_NAME,
	SOURCE,
	PARTS
};

/* Each part is followed by its map. */
struct fake_heap {
	struct memory memory;
	uint64_t words[PARTS][2][OBJECT_WORDS];
};

static const uint16_t layout[V8_ROWS] = {
	[TYPE_BYTECODE] = 200, [TYPE_BYTES] = 201,   [TYPE_SCOPE] = 202,
	[TYPE_SCRIPT] = 203,   [TYPE_SHARED] = 204,  [MAP_TYPE] = 8,
	[SHARED_NAME] = 16,    [SHARED_SCRIPT] = 32, [SHARED_FLAGS] = 48,
	[SCRIPT_SOURCE] = 8,   [SCRIPT_NAME] = 16,   [SCRIPT_LINE_ENDS] = 56,
	[STRING_LENGTH] = 8,   [STRING_TEXT] = 16,   [SCOPE_FIRST_VARIABLE] = 3,
};

static bool read_bytes(const struct memory *memory, uint64_t address, void *ret, size_t len)
{
	const struct fake_heap *fake = (const struct fake_heap *)memory;
	struct cursor rest = cur_from(cur_make(fake->words, sizeof(fake->words)), address - BASE);
	const uint8_t *bytes = cur_take(&rest, len);

	if (bytes)
		memcpy(ret, bytes, len);
	return bytes;
}

static uint64_t address_of(enum part part)
{
	return BASE + (uint64_t)part * 2 * OBJECT_WORDS * V8_WORD + V8_TAG;
}

static uint64_t *make_part(struct fake_heap *fake, enum part part, unsigned type)
{
	fake->words[part][0][0] = address_of(part) + (uint64_t)OBJECT_WORDS * V8_WORD;
	fake->words[part][1][1] = type;
	return fake->words[part][0];
}

static void make_string(struct fake_heap *fake, enum part part, const char *text)
{
	uint64_t *string = make_part(fake, part, ONE_BYTE_STRING);

	string[1] = strlen(text);
	memcpy(&string[2], text, strlen(text) + 1);
}

static struct v8_heap make_heap(struct fake_heap *fake)
{
	*fake = (struct fake_heap){ .memory = { read_bytes } };

	uint64_t *shared = make_part(fake, SHARED, layout[TYPE_SHARED]);
	uint64_t *scope = make_part(fake, SCOPE, layout[TYPE_SCOPE]);
	uint64_t *script = make_part(fake, SCRIPT, layout[TYPE_SCRIPT]);

	make_part(fake, BYTECODE, layout[TYPE_BYTECODE]);
	make_string(fake, NAME, "make");
	make_string(fake, FILE_NAME, "till.js");
	make_string(fake, SOURCE, "one\ntwo\n");
	shared[1] = address_of(BYTECODE);
	shared[2] = address_of(SCOPE);
	shared[4] = address_of(SCRIPT);
	scope[1] = SMALL(SCOPE_WITH_OWN_NAME);
	scope[4] = address_of(NAME);
	script[1] = address_of(SOURCE);
	script[2] = address_of(FILE_NAME);
	return (struct v8_heap){ layout, &fake->memory };
}

/* The collector leaves the new address, without a tag, in the place of the map. */
static void start_moving(struct fake_heap *fake, enum part part)
{
	fake->words[part][0][0] = (uint64_t)2 * BASE;
}

static struct js_function *read_function(struct v8_heap heap)
{
	return (struct js_function *)js_function_read(
		heap, address_of(SHARED), v8_read_function_key(heap, address_of(SHARED)));
}

static void check_names(struct v8_heap heap, const char *name, const char *file)
{
	struct js_function *function = read_function(heap);

	CHECK(function);
	CHECK_TEXT(function->name, name);
	CHECK_TEXT(function->file, file);
	fact_destroy(&function->fact);
}

TEST(v8_function_is_anonymous_only_if_it_has_no_name)
{
	struct fake_heap fake;
	struct v8_heap heap = make_heap(&fake);

	check_names(heap, "make", "till.js");
	make_string(&fake, NAME, "");
	make_part(&fake, FILE_NAME, OTHER_TYPE);
	check_names(heap, "(anonymous)", "[eval]");
	fake.words[SHARED][0][2] = SMALL(0);
	check_names(heap, "(anonymous)", "[eval]");
}

TEST(v8_function_is_not_read_while_a_part_of_it_moves)
{
	for (enum part part = SHARED; part < SOURCE; part++) {
		struct fake_heap fake;
		struct v8_heap heap = make_heap(&fake);

		start_moving(&fake, part);
		CHECK(!read_function(heap));
	}
}

TEST(v8_script_is_not_read_while_its_text_moves)
{
	struct fake_heap fake;
	struct v8_heap heap = make_heap(&fake);
	struct js_function *function = read_function(heap);
	struct fact *script = js_script_read(heap, function->script, function->script_key);

	CHECK_EQ(js_script_line((struct js_script *)script, 5), 2);
	fact_destroy(script);
	start_moving(&fake, SOURCE);
	CHECK(!js_script_read(heap, function->script, function->script_key));
	fact_destroy(&function->fact);
}
