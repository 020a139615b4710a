/* A class keeps its name, and a singleton class the object that it is attached to, under some key:
 * a hidden instance variable up to 3.2, and a field from 3.3 on. Neither key is exported or stable.
 * So both are learnt from the class Object: one is what holds "Object" in it, and the other is what
 * holds it in its own singleton class. */
#include "lang/ruby/ruby_layout.h"

#define WORD sizeof(uint64_t)
#define OBJECT_CLASS 8
#define MAX_SLOTS 256
#define NO_KEY UINT64_MAX
/* 3.1: the class has an extension, and that a table. */
#define CLASS_EXTENSION 24
#define EXTENSION_TABLE 8
#define TABLE_END 40
#define TABLE_ENTRIES 48
/* 3.2: the class has an array of values, and a shape in its flags. Shapes form a tree. */
#define CLASS_VALUES 32
#define SHAPE_SHIFT 32
#define SHAPE_BYTES 32
#define SHAPE_NAME 8
#define SHAPE_COUNT 16
#define SHAPE_TYPE 24
#define SHAPE_PARENT 28
#define SHAPE_OF_VARIABLE 1
#define SEARCHED_VM_BYTES 1024
/* From 3.3 on. */
#define FIRST_FIELD 32
#define CLASS_BYTES 160

struct slot {
	uint64_t key;
	uint64_t value;
};

typedef VEC(struct slot) slot_list;

struct classes {
	const struct interpreter *ruby;
	const struct memory *memory;
	uint64_t shapes;
};

static uint64_t word_at(const struct classes *classes, uint64_t address)
{
	return memory_word(classes->memory, address);
}

static void list_table(const struct classes *classes, uint64_t class, slot_list *ret)
{
	uint64_t table =
		word_at(classes, word_at(classes, class + CLASS_EXTENSION) + EXTENSION_TABLE);
	uint64_t count = min_u64(word_at(classes, table + TABLE_END), MAX_SLOTS);
	auto_buffer struct buffer storage = { 0 };
	struct cursor entries =
		memory_read(classes->memory, word_at(classes, table + TABLE_ENTRIES),
	                    count * 3 * WORD, &storage);

	while (entries.left) {
		bool is_deleted = cur_u64(&entries) == UINT64_MAX; /* that is its hash */
		uint64_t key = cur_u64(&entries);

		vec_push(ret, (struct slot){ is_deleted ? NO_KEY : key, cur_u64(&entries) });
	}
}

static void list_shape(const struct classes *classes, uint64_t class, slot_list *ret)
{
	const struct memory *memory = classes->memory;
	uint64_t values = word_at(classes, class + CLASS_VALUES);
	uint64_t id = word_at(classes, class) >> SHAPE_SHIFT;

	for (size_t i = 0; id && i < MAX_SLOTS; i++) {
		uint64_t shape = classes->shapes + id * SHAPE_BYTES;
		uint64_t count = memory_uint(memory, shape + SHAPE_COUNT, sizeof(uint32_t));

		if (memory_uint(memory, shape + SHAPE_TYPE, 1) == SHAPE_OF_VARIABLE)
			vec_push(ret,
			         (struct slot){ word_at(classes, shape + SHAPE_NAME),
			                        word_at(classes, values + (count - 1) * WORD) });
		id = count ? memory_uint(memory, shape + SHAPE_PARENT, sizeof(uint32_t)) : 0;
	}
}

static void list_fields(const struct classes *classes, uint64_t class, slot_list *ret)
{
	auto_buffer struct buffer storage = { 0 };
	struct cursor fields = memory_read(classes->memory, class + FIRST_FIELD,
	                                   CLASS_BYTES - FIRST_FIELD, &storage);

	for (uint64_t key = 0; fields.left; key++)
		vec_push(ret, (struct slot){ key, cur_u64(&fields) });
}

/* Empty for what is no class or module. The caller frees it. */
static slot_list slots_of(const struct classes *classes, uint64_t class)
{
	uint64_t type = word_at(classes, class) & TYPE_MASK;
	slot_list slots = { 0 };

	if (type != TYPE_CLASS && type != TYPE_MODULE)
		return slots;
	if (classes->ruby->version == 301)
		list_table(classes, class, &slots);
	else if (classes->ruby->version == 302)
		list_shape(classes, class, &slots);
	else
		list_fields(classes, class, &slots);
	return slots;
}

static uint64_t value_in(const struct classes *classes, uint64_t class, uint64_t key)
{
	auto_vec slot_list slots = slots_of(classes, class);

	vec_each(slot, &slots) {
		if (slot->key == key && key != NO_KEY)
			return slot->value;
	}
	return 0;
}

/* Empty for what is no string. */
static struct cursor read_string(const struct classes *classes, uint64_t string,
                                 struct buffer *storage)
{
	const uint16_t *at = classes->ruby->layout;
	uint64_t flags = string ? word_at(classes, string) : 0;

	if ((flags & TYPE_MASK) != TYPE_STRING)
		return cur_make(NULL, 0);

	bool is_embedded = !(flags & STRING_IS_NOT_EMBEDDED);
	uint64_t text = is_embedded ? string + at[STRING_EMBEDDED]
	                            : word_at(classes, string + at[STRING_POINTER]);
	uint64_t len = is_embedded && classes->ruby->version == 301
	                       ? flags >> EMBEDDED_LENGTH_SHIFT & EMBEDDED_LENGTH_MASK
	                       : word_at(classes, string + at[STRING_LENGTH]);

	return memory_read(classes->memory, text, len <= MAX_TEXT_BYTES ? len : 0, storage);
}

static uint64_t learn_name_key(const struct classes *classes, uint64_t object)
{
	auto_vec slot_list slots = slots_of(classes, object);
	auto_buffer struct buffer storage = { 0 };

	vec_each(slot, &slots) {
		if (cur_equals(read_string(classes, slot->value, &storage), "Object"))
			return slot->key;
	}
	return NO_KEY;
}

static uint64_t learn_attached_key(const struct classes *classes, uint64_t object)
{
	auto_vec slot_list slots = slots_of(classes, word_at(classes, object + OBJECT_CLASS));

	vec_each(slot, &slots) {
		if (slot->value == object)
			return slot->key;
	}
	return NO_KEY;
}

/* The VM has the list of shapes beside the root shape, which is the first of them. Their place
 * depends on the C library. Empty lists are pairs of equal words too, but point into the VM. */
static void find_shapes(struct classes *classes, uint64_t vm, uint64_t object)
{
	auto_buffer struct buffer storage = { 0 };
	struct cursor words = memory_read(classes->memory, vm, SEARCHED_VM_BYTES, &storage);

	for (uint64_t former = 0; words.left; former = classes->shapes) {
		classes->shapes = cur_u64(&words);
		if (former && classes->shapes == former && former - vm >= SEARCHED_VM_BYTES &&
		    learn_name_key(classes, object) != NO_KEY)
			return;
	}
}

char *ruby_read_prefix(const struct interpreter *ruby, const struct memory *memory, uint64_t bias,
                       uint64_t method)
{
	struct classes classes = { ruby, memory, 0 };
	uint64_t object = memory_word(memory, bias + ruby->known_object_vaddr);
	uint64_t owner = memory_word(memory, method + ruby->layout[METHOD_OWNER]);
	auto_buffer struct buffer storage = { 0 };

	if (ruby->version == 302)
		find_shapes(&classes, memory_word(memory, bias + ruby->root_vaddr), object);

	uint64_t key = learn_name_key(&classes, object);
	struct cursor name = read_string(&classes, value_in(&classes, owner, key), &storage);
	bool is_singleton = !name.left;

	if (is_singleton) {
		owner = value_in(&classes, owner, learn_attached_key(&classes, object));
		name = read_string(&classes, value_in(&classes, owner, key), &storage);
	}
	/* A class within an anonymous one has an address in its name. */
	if (!name.left || cur_peek(&name) == '#')
		return NULL;
	return xasprintf("%.*s%c", CUR_ARGS(name), is_singleton ? '.' : '#');
}
