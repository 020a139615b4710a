/* What the three extensions do in C. Each function keeps its name in a stack. */
#pragma once

#define NATIVE_TURNS 20000

static volatile unsigned long native_sum;

static __attribute__((noinline)) void native_work(void)
{
	for (int i = 0; i < NATIVE_TURNS; i++)
		native_sum += 1;
}

static __attribute__((noinline)) void work_for_left(void)
{
	native_work();
	native_sum += 2;
}

static __attribute__((noinline)) void work_for_relay(void)
{
	native_work();
	native_sum += 3;
}

static __attribute__((noinline)) void work_for_callback(void)
{
	native_work();
	native_sum += 4;
}
