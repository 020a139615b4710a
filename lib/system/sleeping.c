#include "system/sleeping.h"

#include "base/buffer.h"
#include "base/fd.h"
#include "base/number.h"

/* The line is "running", or it ends with the stack pointer and the pc. */
struct user_place sleeper_parse(struct cursor line)
{
	struct user_place place = { 0 };

	cur_word(&line);
	for (struct cursor word = cur_word(&line); cur_accept(&word, "0x"); word = cur_word(&line))
		place = (struct user_place){ .sp = place.pc, .pc = cur_number(&word, 16) };
	return place;
}

struct user_place sleeper_find(const struct ns_home *home, uint32_t tid)
{
	auto_close int thread = ns_open_process(home, tid);
	auto_buffer struct buffer text = { 0 };

	return sleeper_parse(read_text_at(thread, "syscall", KIB, &text));
}
