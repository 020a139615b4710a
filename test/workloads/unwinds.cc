// unwinds MODE COUNT: serves COUNT requests with handle(), and prints a sum of the answers.
// throw, longjmp: one request in four leaves that way. catch: handle() catches that itself.
// migrate: each request runs on a fiber, which two threads take turns at.
// copy: two fibers take turns on one stack, which is copied out and in.
// hop: each request moves its thread from one of two CPUs to the other.
// A nap of 1 ms follows each turn of a fiber.
#include <csetjmp>
#include <cstring>
#include <sched.h>
#include <stdexcept>
#include <string>
#include <thread>
#include <ucontext.h>

#include "workload.h"

struct Fiber {
	ucontext_t context;
	char saved_stack[65536];
};

static std::string mode;
static long count;
static unsigned long sum;
static jmp_buf on_error;
static ucontext_t scheduler;
static Fiber fibers[2];
static Fiber *running;
static char stack[sizeof(Fiber::saved_stack)];

// Runs on the first or the second of the CPUs that it had at its start.
static void move_to_cpu(long which)
{
	static cpu_set_t allowed;
	cpu_set_t chosen = {};
	int cpu = -1;

	if (!CPU_COUNT(&allowed))
		sched_getaffinity(0, sizeof(allowed), &allowed);
	for (long found = 0; found <= which; found += CPU_ISSET(cpu, &allowed))
		cpu++;
	CPU_SET(cpu, &chosen);
	require(sched_setaffinity(0, sizeof(chosen), &chosen) == 0, "sched_setaffinity");
}

NAMED long parse(long request)
{
	if (running)
		swapcontext(&running->context, &scheduler);
	else if (mode == "hop")
		move_to_cpu(1 - request % 2);
	else if (request % 4 == 0 && mode == "longjmp")
		longjmp(on_error, 1);
	else if (request % 4 == 0)
		throw std::runtime_error("bad request");
	return request * 3;
}

extern "C" NAMED long handle(long request)
{
	try {
		return parse(request) + 1;
	} catch (const std::runtime_error &error) {
		if (mode != "catch")
			throw;
		return (long)strlen(error.what());
	}
}

NAMED static void serve(long request)
{
	try {
		if (!setjmp(on_error))
			sum = sum * 31 + handle(request);
	} catch (const std::exception &) {
		sum++;
	}
}

static void serve_on_fiber(int first, int step)
{
	for (long request = first; request < count; request += step) {
		long answer = handle(request);

		sum = sum * 31 + answer;
	}
}

static void start_fiber(Fiber *fiber, int first, int step)
{
	getcontext(&fiber->context);
	fiber->context.uc_stack = { stack, 0, sizeof(stack) };
	fiber->context.uc_link = &scheduler;
	makecontext(&fiber->context, (void (*)())serve_on_fiber, 2, first, step);
	memcpy(fiber->saved_stack, stack, sizeof(stack));
}

// Runs the fiber until it is in the middle of its next request.
static void resume(Fiber *fiber)
{
	running = fiber;
	memcpy(stack, fiber->saved_stack, sizeof(stack));
	swapcontext(&scheduler, &fiber->context);
	memcpy(fiber->saved_stack, stack, sizeof(stack));
	usleep(1000);
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: unwinds MODE COUNT");
	mode = argv[1];
	count = strtol(argv[2], NULL, 10);
	begin();
	if (mode == "hop")
		move_to_cpu(0);
	if (mode == "migrate") {
		start_fiber(&fibers[0], 0, 1);
		for (long turn = 0; turn <= count; turn++) {
			if (turn % 2)
				std::thread(resume, &fibers[0]).join();
			else
				resume(&fibers[0]);
		}
	} else if (mode == "copy") {
		start_fiber(&fibers[0], 0, 2);
		start_fiber(&fibers[1], 1, 2);
		for (long turn = 0; turn < count + 2; turn++)
			resume(&fibers[turn % 2]);
	} else {
		for (long request = 0; request < count; request++)
			serve(request);
	}
	fprintf(stderr, "sum %lu\n", sum);
	return 0;
}
