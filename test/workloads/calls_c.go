// Calls C, so that the system's linker puts other code before Go's.
package main

// int twice(int n) { return 2 * n; }
import "C"

func main() {
	println(C.twice(21))
}
