// Spins for about a tenth of a second.
package main

//go:noinline
func spin() (sum int) {
	for i := 0; i < 200000000; i++ {
		sum += i
	}
	return sum
}

func main() {
	spin()
}
