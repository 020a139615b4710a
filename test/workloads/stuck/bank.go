// It waits for a lock on a file that it holds itself. A goroutine that waits for a sync.Mutex
// would have no thread.
package main

import (
	"fmt"
	"os"
	"syscall"
)

//go:noinline
func take_both(first, second *os.File) {
	syscall.Flock(int(first.Fd()), syscall.LOCK_EX)
	fmt.Println("ready")
	syscall.Flock(int(second.Fd()), syscall.LOCK_EX)
	first.Close()
}

//go:noinline
func transfer() {
	first, _ := os.Create("accounts")
	second, _ := os.Create("accounts")
	take_both(first, second)
}

func main() {
	transfer()
}
