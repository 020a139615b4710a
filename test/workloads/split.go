// Spends 60, 30 and 10% of each 2.5 seconds in three functions, as split.c does, and never ends.
package main

import "time"

var result int

func burn(duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; {
		for i := 0; i < 1000000; i++ {
			result = result*31 + i
		}
	}
}

//go:noinline
func sixty() { burn(1500 * time.Millisecond) }

//go:noinline
func thirty() { burn(750 * time.Millisecond) }

//go:noinline
func ten() { burn(250 * time.Millisecond) }

func main() {
	for {
		sixty()
		thirty()
		ten()
	}
}
