// Functions with each kind of frame that Go makes: none, small, large and very large.
package main

import "os"

//go:noinline
func frameless(n int) int {
	return n*n + 1
}

//go:noinline
func leafWithFrame(n int) int {
	var values [8]int
	values[n&7] = n
	return values[n>>3&7]
}

//go:noinline
func small(n int) int {
	return frameless(n) + leafWithFrame(n)
}

//go:noinline
func large(n int) int {
	var values [100]int
	values[n&63] = small(n)
	return values[n>>6&63]
}

//go:noinline
func huge(n int) int {
	var values [10000]int
	values[n&4095] = large(n)
	return values[n>>12&4095]
}

func main() {
	println(huge(len(os.Args)))
}
