// Stores pointers while the collector runs, so that the write barrier's buffer is flushed often.
package main

import (
	"runtime"
	"syscall"
)

type link struct{ next *link }

var slots [1 << 14][4]*link

// Before Go 1.21, a value in any register but the first goes through a stub without a frame.
//
//go:noinline
func store(a, b, c, d *link) {
	for i := range slots {
		slots[i][0], slots[i][1], slots[i][2], slots[i][3] = a, b, c, d
	}
}

func spentMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() / 1e6
}

func main() {
	// A list takes long to mark, and the barrier is on meanwhile.
	var list *link
	for i := 0; i < 500000; i++ {
		list = &link{list}
	}
	go func() {
		for {
			runtime.GC()
		}
	}()
	for spentMilliseconds() < 300 {
		store(list, list, list, list)
	}
}
