// Stores pointers while the collector runs, so that the write barrier's buffer is flushed often.
package main

import (
	"runtime"
	"syscall"
)

var slots [1 << 16]*int

//go:noinline
func store(value *int) {
	for i := range slots {
		slots[i] = value
	}
}

func spentMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() / 1e6
}

func main() {
	go func() {
		for {
			runtime.GC()
		}
	}()
	for spentMilliseconds() < 300 {
		store(new(int))
	}
}
