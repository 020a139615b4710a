#include "fake_python.h"

#include "check.h"
#include "lang/chain/plan.h"
#include "lang/python/python.h"
#include "lang/python/python_layout.h"

#define OBJECT_BYTES 256
#define RUNTIME FAKE_PYTHON_BASE
#define CODE_TYPE (RUNTIME + OBJECT_BYTES)
#define COMPACT_ASCII 0x64
#define OWNED_BY_C_STACK 3

static bool read_bytes(const struct memory *memory, uint64_t address, void *ret, size_t len)
{
	const struct fake_python *python = (const struct fake_python *)memory;
	struct cursor rest = cur_from(cur_make(python->bytes, sizeof(python->bytes)),
	                              address - FAKE_PYTHON_BASE);
	const uint8_t *bytes = cur_take(&rest, len);

	if (bytes)
		memcpy(ret, bytes, len);
	return bytes;
}

static uint64_t make_object(struct fake_python *python)
{
	python->used += OBJECT_BYTES;
	CHECK(python->used <= FAKE_PYTHON_BYTES);
	return FAKE_PYTHON_BASE + python->used - OBJECT_BYTES;
}

static void put(struct fake_python *python, uint64_t object, enum python_row row,
                struct cursor bytes)
{
	if (bytes.left)
		memcpy(python->bytes + (object - FAKE_PYTHON_BASE) + python->build.layout[row],
		       bytes.at, bytes.left);
}

static void set(struct fake_python *python, uint64_t object, enum python_row row, size_t size,
                uint64_t value)
{
	put(python, object, row, cur_make(&value, size));
}

static uint64_t get(const struct fake_python *python, uint64_t object, enum python_row row)
{
	return memory_word(&python->memory, object + python->build.layout[row]);
}

static uint64_t fill_string(struct fake_python *python, uint64_t string, const char *text)
{
	set(python, string, STRING_LENGTH, 8, strlen(text));
	set(python, string, STRING_STATE, 1, COMPACT_ASCII);
	put(python, string, STRING_ASCII_TEXT, cur_of_text(text));
	return string;
}

struct interpreter fake_python_build(unsigned version)
{
	struct interpreter build = { &python_kind, "Python 3.12.0", .root_vaddr = RUNTIME,
		                     .known_object_vaddr = CODE_TYPE };

	interpreter_use_layout(&build, version, version - 308);
	return build;
}

void fake_python_init(struct fake_python *python, unsigned version)
{
	*python = (struct fake_python){ { read_bytes },
		                        fake_python_build(version),
		                        .used = 2ULL * OBJECT_BYTES };

	uint64_t interpreter = make_object(python);

	python->thread = make_object(python);
	set(python, RUNTIME, RUNTIME_FIRST_INTERPRETER, 8, interpreter);
	set(python, interpreter, INTERPRETER_FIRST_THREAD, 8, python->thread);
	set(python, python->thread, THREAD_ID, 8, FAKE_PYTHON_TID);
	set(python, python->thread, THREAD_FRAME, 8, make_object(python));
}

void fake_python_reuse(struct fake_python *python, uint64_t code, const char *name,
                       struct cursor line_table)
{
	uint64_t table = get(python, code, CODE_LINE_TABLE);

	fill_string(python, get(python, code, CODE_NAME), name);
	set(python, table, BYTES_LENGTH, 8, line_table.left);
	put(python, table, BYTES_CONTENT, line_table);
}

uint64_t fake_python_code(struct fake_python *python, const char *name, int first_line,
                          struct cursor line_table)
{
	uint64_t code = make_object(python);

	set(python, code, OBJECT_TYPE, 8, CODE_TYPE);
	set(python, code, CODE_FIRST_LINE, 4, (uint64_t)first_line);
	set(python, code, CODE_FILE, 8, fill_string(python, make_object(python), "/app/till.py"));
	set(python, code, CODE_NAME, 8, make_object(python));
	set(python, code, CODE_LINE_TABLE, 8, make_object(python));
	fake_python_reuse(python, code, name, line_table);
	return code;
}

static void set_innermost(struct fake_python *python, uint64_t frame)
{
	python->frame = frame;
	set(python, get(python, python->thread, THREAD_FRAME), CFRAME_FRAME, 8, frame);
}

void fake_python_call(struct fake_python *python, uint64_t code, uint64_t position)
{
	uint64_t frame = make_object(python);

	set(python, frame, FRAME_PREVIOUS, 8, python->frame);
	set(python, frame, FRAME_CODE, 8, code);
	set(python, frame, FRAME_INSTRUCTION, 8,
	    code + python->build.layout[CODE_BYTECODE] + position);
	set(python, frame, FRAME_OWNER, 1, code ? 0 : OWNED_BY_C_STACK);
	set_innermost(python, frame);
}

void fake_python_return(struct fake_python *python)
{
	set_innermost(python, get(python, python->frame, FRAME_PREVIOUS));
}

void fake_python_read(const struct fake_python *python, uint64_t instance, struct buffer *out)
{
	struct chain_start start = { instance, RUNTIME, CODE_TYPE, FAKE_PYTHON_TID,
		                     .tid = FAKE_PYTHON_TID };
	auto_plan struct chain_plan plan = { 0 };

	python_kind.plan(&python->build, &plan);
	chain_read(&plan, &python->memory, &start, out);
}
