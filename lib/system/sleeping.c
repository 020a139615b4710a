#include "system/sleeping.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/fd.h"
#include "base/fields.h"
#include "base/number.h"
#include "system/procfs.h"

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

struct schedstat schedstat_parse(struct cursor text)
{
	struct schedstat found = { .cpu_ns = cur_number(&text, 10) };

	cur_skip_blanks(&text);
	found.queued_ns = cur_number(&text, 10);
	cur_skip_blanks(&text);
	found.arrivals = cur_number(&text, 10);
	found.is_known = !text.failed;
	return found;
}

struct switches switches_parse(struct cursor status)
{
	return (struct switches){ field_number(status, "voluntary_ctxt_switches:"),
		                  field_number(status, "nonvoluntary_ctxt_switches:") };
}

struct thread_queueing queueing_parse(struct cursor schedstat, struct cursor stat)
{
	struct schedstat figures = schedstat_parse(schedstat);

	return (struct thread_queueing){ figures.arrivals && stat.left, proc_stat_is_runnable(stat),
		                         figures.queued_ns };
}

/* /proc/TID/stat sums over all threads of the process, which is slow. It has to do where /proc
 * numbers them differently. */
struct thread_queueing queueing_read(const struct ns_home *home, uint32_t tid)
{
	auto_close int process = ns_open_process(home, tid);
	auto_buffer struct buffer schedstat = { 0 };
	auto_buffer struct buffer stat = { 0 };
	auto_free char *path = home->pid_depth ? xstrdup("stat") : xasprintf("task/%u/stat", tid);
	struct cursor figures = read_text_at(process, "schedstat", KIB, &schedstat);

	return queueing_parse(figures, read_text_at(process, path, 4 * KIB, &stat));
}
