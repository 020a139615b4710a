/* Poses as CPython 3.10, with frames that are sound or that are damaged in some way. It spins for
 * MILLISECONDS with each, under the damage's name as its comm. Link it with -rdynamic.
 * usage: mimic MILLISECONDS */
#include <pthread.h>
#include <string.h>

#include "workload.h"

#define DEPTH 600
#define KERNEL_ADDRESS 0xffffffff81000000
#define WILD_ADDRESS 0x10

/* Words of the structs. */
enum {
	RUNTIME_INTERPRETER = 4,
	INTERPRETER_THREAD = 1,
	THREAD_NEXT = 1,
	THREAD_FRAME = 3,
	THREAD_ID = 22,
	FRAME_PREVIOUS = 3,
	FRAME_CODE = 4,
	CODE_TYPE = 1,
	CODE_FILE = 13,
	CODE_NAME = 14,
	CODE_LINE_TABLE = 15,
	STRING_LENGTH = 2,
	STRING_STATE = 4,
	STRING_TEXT = 6,
	COMPACT_ASCII = 0x64,
	WORDS = 40,
};

typedef volatile uint64_t object[WORDS];

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
object _PyRuntime = { 1 };
object PyCode_Type = { 1 };
static object interpreter, thread, other_thread, frames[DEPTH];
static object outer_code, inner_code, outer_name, inner_name, file_name, no_lines;

NAMED void Py_InitializeEx(void)
{
	PyCode_Type[0]++;
}

NAMED void PyIter_Send(void)
{
	PyCode_Type[1]++;
}

static void make_string(volatile uint64_t *string, const char *text)
{
	string[STRING_LENGTH] = strlen(text);
	string[STRING_STATE] = COMPACT_ASCII;
	memcpy((void *)&string[STRING_TEXT], text, strlen(text));
}

static void make_code(volatile uint64_t *code, volatile uint64_t *name, const char *text)
{
	make_string(name, text);
	code[CODE_TYPE] = (uintptr_t)PyCode_Type;
	code[CODE_NAME] = (uintptr_t)name;
	code[CODE_FILE] = (uintptr_t)file_name;
	code[CODE_LINE_TABLE] = (uintptr_t)no_lines;
}

/* `outer` calls `inner`, and the thread is the second in its list. */
static void make_sound(void)
{
	make_string(file_name, "/app/mimic.py");
	make_code(outer_code, outer_name, "outer");
	make_code(inner_code, inner_name, "inner");
	for (int i = 0; i < DEPTH; i++) {
		frames[i][FRAME_CODE] = (uintptr_t)(i ? outer_code : inner_code);
		frames[i][FRAME_PREVIOUS] = i == 1 || i == DEPTH - 1 ? 0 : (uintptr_t)frames[i + 1];
	}
	thread[THREAD_ID] = (uintptr_t)pthread_self();
	thread[THREAD_FRAME] = (uintptr_t)frames[0];
	other_thread[THREAD_NEXT] = (uintptr_t)thread;
	interpreter[INTERPRETER_THREAD] = (uintptr_t)other_thread;
	_PyRuntime[RUNTIME_INTERPRETER] = (uintptr_t)interpreter;
}

static void spin_with(const char *name, volatile uint64_t *word, uint64_t value, uint64_t duration)
{
	uint64_t sound = *word;

	*word = value;
	prctl(PR_SET_NAME, name);
	burn(duration);
	prctl(PR_SET_NAME, "between");
	*word = sound;
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage: mimic MILLISECONDS");

	uint64_t duration = milliseconds(argv[1]);

	make_sound();
	/* The first samples of a process have no frames. */
	spin_with("first", &thread[THREAD_NEXT], 0, 3 * duration);
	/* It works each time that it is let through its gate. */
	do {
		spin_with("cycle", &frames[1][FRAME_PREVIOUS], (uintptr_t)frames[0], duration);
		spin_with("deep", &frames[1][FRAME_PREVIOUS], (uintptr_t)frames[2], duration);
		spin_with("wild_frame", &frames[0][FRAME_PREVIOUS], WILD_ADDRESS, duration);
		spin_with("kernel_frame", &frames[0][FRAME_PREVIOUS], KERNEL_ADDRESS, duration);
		spin_with("kernel_name", &inner_code[CODE_NAME], KERNEL_ADDRESS, duration);
		spin_with("no_code", &frames[0][FRAME_CODE], (uintptr_t)thread, duration);
		spin_with("huge_name", &inner_name[STRING_LENGTH], UINT64_MAX / 2, duration);
		spin_with("controls", &inner_name[STRING_TEXT], 0x0a4a325b1b, duration);
		other_thread[THREAD_NEXT] = (uintptr_t)other_thread;
		spin_with("thread_cycle", &thread[THREAD_ID], 0, duration);
		other_thread[THREAD_NEXT] = (uintptr_t)thread;
		spin_with("sound", &thread[THREAD_NEXT], 0, duration);
	} while (getenv("WORKLOAD_GATE") && wait_at_gate());
	return 0;
}
