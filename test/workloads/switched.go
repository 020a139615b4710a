// Spends its time in C, which Go runs on the thread's own stack and not on the goroutine's.
package main

// #include <time.h>
// __attribute__((noinline)) void in_c(void) {
//   while (clock() < CLOCKS_PER_SEC / 5)
//     for (int i = 0; i < 400000; i++) __asm__ volatile("");
// }
import "C"

func main() {
	C.in_c()
}
