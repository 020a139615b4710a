// Known call chains in Go. As in chains.c, a thread's comm says which one it is in.
package main

import (
	"os"
	"runtime"
)

func setComm(name string) {
	if err := os.WriteFile("/proc/thread-self/comm", []byte(name), 0); err != nil {
		panic(err)
	}
}

// spin has no frame, so a walk by frame pointers skips its caller.
//
//go:noinline
func spin() (sum int) {
	for i := 0; i < 500000000; i++ {
		sum += i
	}
	return sum
}

//go:noinline
func work(chain string) {
	runtime.LockOSThread()
	setComm(chain)
	spin()
	setComm("between")
}

//go:noinline
func inGoroutine(done chan bool) {
	work("thread")
	done <- true
}

func main() {
	work("plain")
	done := make(chan bool)
	go inGoroutine(done)
	<-done
}
