// Spends its time in C, for which Go's own table has no lines.
package main

// void spin_in_c(void) { for (int i = 0; i < 200000000; i++) __asm__ volatile(""); }
import "C"

func main() {
	C.spin_in_c()
}
